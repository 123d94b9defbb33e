//! `xml_structure`: which names a document uses, how often, and how they nest.
//!
//! A section stops taking new names once it has more than a reply could show, so memory does not grow with the file.

use std::io::Read;

use super::json::{cut, quoted};
use super::name_map::NameMap;
use super::read::{Sink, Tag, read};
use super::{Answer, Attributes, Job, XmlError, notice, room_beside};

#[derive(Clone, Copy, Debug)]
pub struct StructureOptions {
    /// How many levels below the root element the hierarchy shows.
    pub depth: usize,
    pub attributes: Attributes,
}

impl Default for StructureOptions {
    fn default() -> Self {
        Self { depth: 2, attributes: Attributes::Include }
    }
}

/// Counts the elements and attributes, and lists the namespaces and the hierarchy.
pub fn structure(source: impl Read, options: &StructureOptions, job: &Job<'_>) -> Result<Answer, XmlError> {
    let mut survey = Survey::new(*options, job.budget);
    let report = read(source, job, &mut survey)?;
    let mut sections = vec![("rootElement", survey.root()), ("elements", survey.elements.object(u64::to_string))];
    if options.attributes == Attributes::Include {
        sections.push(("attributes", survey.attributes.object(u64::to_string)));
    }
    sections.push(("namespaces", survey.namespaces.object(|uri| quoted(uri))));
    let mut hierarchy = String::new();
    survey.write_branch(0, &mut hierarchy);
    sections.push(("hierarchy", hierarchy));
    Ok(fit(sections, report.notice(job), job.budget))
}

/// The short form that `xml_query` gives for `structureOnly`.
pub(super) fn tags(source: impl Read, job: &Job<'_>) -> Result<Answer, XmlError> {
    let mut survey = Survey::new(StructureOptions { depth: 0, attributes: Attributes::Omit }, job.budget);
    let report = read(source, job, &mut survey)?;
    let tags: Vec<_> = survey.elements.names.iter().map(|(name, _)| quoted(name)).collect();
    let tags = format!("[{}]", tags.join(","));
    let sections = vec![("rootElement", survey.root()), ("tags", tags), ("count", survey.total.to_string())];
    Ok(fit(sections, report.notice(job), job.budget))
}

/// An object of the `sections`, the longest of which are cut to equal shares if they do not all fit.
fn fit(mut sections: Vec<(&str, String)>, partial: Option<String>, budget: usize) -> Answer {
    let frame = 1 + sections.iter().map(|(key, _)| key.len() + r#""":,"#.len()).sum::<usize>();
    let mut notice = partial;
    if frame + sections.iter().map(|(_, json)| json.len()).sum::<usize>() > room_beside(notice.as_deref(), budget) {
        let advice = |cut: &[&str]| {
            let advice = format!(
                "Cut to fit the reply: {}. Lower the depth, leave out attributes, or look at one part with xml_query.",
                cut.join(", ")
            );
            self::notice([notice.clone(), Some(advice)])
        };
        let mut shortest_first: Vec<_> = sections.iter_mut().collect();
        shortest_first.sort_by_key(|(_, json)| json.len());
        let longest_notice = advice(&shortest_first.iter().map(|(key, _)| *key).collect::<Vec<_>>());
        let mut room = room_beside(longest_notice.as_deref(), budget).saturating_sub(frame);
        let mut were_cut = Vec::new();
        for (remaining, (key, json)) in (1..=shortest_first.len()).rev().zip(shortest_first) {
            if json.len() > room / remaining {
                *json = cut(json, room / remaining);
                were_cut.push(*key);
            }
            room = room.saturating_sub(json.len());
        }
        notice = advice(&were_cut);
    }
    let members: Vec<_> = sections.iter().map(|(key, json)| format!(r#""{key}":{json}"#)).collect();
    Answer { json: format!("{{{}}}", members.join(",")), notice }
}

/// The bytes of reply that a section may still fill. It overdraws once, so a section that lost a name never fits.
struct Allowance(Option<usize>);

impl Allowance {
    fn take(&mut self, bytes: usize) -> bool {
        let granted = self.0.is_some();
        self.0 = self.0.and_then(|left| left.checked_sub(bytes));
        granted
    }
}

struct Section<T> {
    names: NameMap<T>,
    allowance: Allowance,
}

impl<T> Section<T> {
    fn new(budget: usize) -> Self {
        Self { names: NameMap::default(), allowance: Allowance(Some(budget)) }
    }

    fn object(&self, render: impl Fn(&T) -> String) -> String {
        let members: Vec<_> =
            self.names.iter().map(|(name, value)| format!("{}:{}", quoted(name), render(value))).collect();
        format!("{{{}}}", members.join(","))
    }
}

impl Section<u64> {
    fn count(&mut self, name: &str) {
        if let Some(count) = self.names.get_or_insert(name, || self.allowance.take(name.len() + 3).then_some(0)) {
            *count += 1;
        }
    }
}

/// All the elements that one path of names leads to.
struct Branch {
    name: String,
    /// Indices into `Survey::branches`.
    children: NameMap<usize>,
    has_children: bool,
}

struct Survey {
    options: StructureOptions,
    total: u64,
    elements: Section<u64>,
    attributes: Section<u64>,
    namespaces: Section<String>,
    branches: Vec<Branch>,
    branch_allowance: Allowance,
    /// The branch of each open element that has one.
    open: Vec<Option<usize>>,
    key: String,
}

impl Survey {
    fn new(options: StructureOptions, budget: usize) -> Self {
        Self {
            options,
            total: 0,
            elements: Section::new(budget),
            attributes: Section::new(budget),
            namespaces: Section::new(budget),
            branches: Vec::new(),
            branch_allowance: Allowance(Some(budget)),
            open: Vec::new(),
            key: String::new(),
        }
    }

    fn root(&self) -> String {
        quoted(self.branches.first().map_or("", |root| &root.name))
    }

    fn branch_for(&mut self, name: &str) -> Option<usize> {
        let unused = self.branches.len();
        let mut index = unused;
        if let Some(&parent) = self.open.last() {
            let parent = self.branches.get_mut(parent?)?;
            parent.has_children = true;
            let shown = self.open.len() <= self.options.depth;
            let least_bytes = name.len() + r#"{"name":"","children":[]}"#.len();
            index = *parent
                .children
                .get_or_insert(name, || (shown && self.branch_allowance.take(least_bytes)).then_some(unused))?;
        }
        if index == unused {
            self.branches.push(Branch { name: name.to_owned(), children: NameMap::default(), has_children: false });
        }
        Some(index)
    }

    /// Recurses no deeper than elements may nest.
    fn write_branch(&self, index: usize, json: &mut String) {
        let Some(branch) = self.branches.get(index) else { return };
        json.extend([r#"{"name":"#, &quoted(&branch.name), r#","children":["#]);
        for (at, (_, &child)) in branch.children.iter().enumerate() {
            json.push_str(if at == 0 { "" } else { "," });
            self.write_branch(child, json);
        }
        json.push_str(if branch.has_children && branch.children.is_empty() {
            r#"],"hasChildren":true}"#
        } else {
            "]}"
        });
    }
}

impl Sink for Survey {
    fn start(&mut self, tag: &Tag<'_>) -> Result<(), XmlError> {
        self.total += 1;
        self.elements.count(tag.name);
        for attribute in tag.attributes() {
            if let Some(prefix) = attribute.declared_prefix() {
                let (Section { names, allowance }, uri) = (&mut self.namespaces, attribute.value);
                let prefix = if prefix.is_empty() { "default" } else { prefix };
                let new = || (!uri.is_empty() && allowance.take(prefix.len() + uri.len())).then(|| uri.to_owned());
                names.get_or_insert(prefix, new);
            } else if self.options.attributes == Attributes::Include {
                self.key.clear();
                self.key.extend([tag.name, "@", attribute.name]);
                self.attributes.count(&self.key);
            }
        }
        let branch = self.branch_for(tag.name);
        self.open.push(branch);
        Ok(())
    }

    fn end(&mut self) -> Result<(), XmlError> {
        self.open.pop();
        Ok(())
    }
}
