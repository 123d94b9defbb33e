//! A look at all the rules and all the paths, for the people who audit them. No tool uses it.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;

use super::resource::Resource;
use super::rule_changes::{is_markdown, is_named};
use super::{DEPTH_LIMIT, Decision, Ruling, Session};
use crate::policy::{Action, Handwritten, Key, Mark, RuleFile, Source, Statement};
use crate::sandbox::{Kind, LastLink};

/// A source of policies.
#[derive(Debug)]
pub struct Sourced<T> {
    pub file: Arc<T>,
    /// Every clone of the repository has it.
    pub is_shared: bool,
    /// It lies above the root, and sees paths relative to its own folder.
    pub is_above: bool,
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub rule_files: Vec<Sourced<RuleFile>>,
    pub handwritten: Vec<Sourced<Handwritten>>,
    /// The ids of the patterns that match something.
    pub matched: HashSet<String>,
    pub trees: Vec<Sighting>,
}

/// Which directories an inventory enters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Roots,
    /// Those that a call could list.
    Reachable,
    /// Hidden ones too, but for `.git`.
    Everything,
}

/// A path, hidden or not.
#[derive(Debug)]
pub struct Sighting {
    resource: Resource,
    pub children: Vec<Sighting>,
}

impl Sighting {
    pub fn name(&self) -> &std::ffi::OsStr {
        &self.resource.name
    }

    pub fn path(&self) -> PathBuf {
        self.resource.path()
    }

    pub fn kind(&self) -> Kind {
        self.resource.kind
    }
}

impl Inventory {
    pub fn mistakes(&self) -> impl Iterator<Item = &Arc<Statement>> {
        let of_rules = self.rule_files.iter().filter_map(|sourced| sourced.file.broken.as_ref());
        self.handwritten.iter().filter_map(|sourced| sourced.file.broken.as_ref()).chain(of_rules)
    }

    fn add(&mut self, file: &Arc<RuleFile>, is_shared: bool) {
        let is_shared = is_shared && file.source != Source::GitExclude;
        self.rule_files.push(Sourced { file: file.clone(), is_shared, is_above: false });
    }
}

impl Session<'_> {
    /// The sources above the roots and in them.
    pub fn inventory(&self, extent: Extent) -> Inventory {
        let mut inventory = Inventory::default();
        inventory.add(self.authorizer.store.built_in(), true);
        for file in self.given_policies() {
            let is_shared = !self.views.is_empty() && file.path.starts_with(&self.view(0).top);
            inventory.handwritten.push(Sourced { file: file.clone(), is_shared, is_above: false });
        }
        for (index, root) in self.authorizer.roots.0.iter().enumerate() {
            let view = self.view(index);
            for (dir, file) in &view.files_above {
                inventory.add(file, dir.starts_with(&view.top));
                inventory.rule_files.last_mut().into_iter().for_each(|added| added.is_above = true);
            }
            for (number, group) in view.groups.iter().enumerate() {
                let own = group.files.iter().filter(|file| !file.label.starts_with("--policy "));
                let is_shared = group.base.starts_with(&view.top);
                inventory.handwritten.extend(own.map(|file| Sourced {
                    file: file.clone(),
                    is_shared,
                    is_above: number > 0,
                }));
            }
            let Ok(top) = self.locate_path(&root.path, LastLink::Keep, root.kind).into_grant::<()>("list") else {
                continue;
            };
            let opened = top.existing().and_then(|at| self.open(&top.resource, at)).ok();
            let mut resource = top.resource;
            // Its own mistakes come back when it is entered.
            resource
                .sides
                .iter_mut()
                .filter(|side| side.root == index)
                .for_each(|side| side.standing = view.standing.clone());
            let tree = self.sight(resource, opened, index, (extent, 0), &mut inventory);
            inventory.trees.push(tree);
        }
        inventory
    }

    fn sight(
        &self,
        resource: Resource,
        opened: Option<super::listing::Opened>,
        root: usize,
        (extent, depth): (Extent, usize),
        inventory: &mut Inventory,
    ) -> Sighting {
        let Some(opened) = opened else { return Sighting { resource, children: Vec::new() } };
        let side = resource.sides.iter().position(|side| side.root == root);
        let files = side.and_then(|side| opened.files.get(side)).map(|found| found.files.clone()).unwrap_or_default();
        let children: Vec<Resource> =
            self.children(&resource, opened).filter(|child| !child.has(Mark::Temporary)).collect();
        for file in files {
            // A rule file that git ignores is this machine's own, like the `*` that a tool drops into its cache.
            // Projects that ignore all dotfiles commit their `.gitignore` by force, so any other counts as shared.
            let is_local = |child: &Resource| {
                let mut covers = child.sides.iter().flat_map(|side| &side.standing.covers);
                file.label.rsplit(['/', ' ']).next().is_some_and(|name| child.name == name)
                    && covers.any(|cover| cover.is_from_git())
            };
            let may_be_forced =
                file.source == Source::Gitignore && file.rules.iter().any(|rule| rule.statement.pattern() != Some("*"));
            let is_in_git =
                !resource.sides.iter().flat_map(|side| &side.standing.covers).any(|cover| cover.is_from_git());
            inventory.add(&file, may_be_forced && is_in_git || !children.iter().any(is_local));
        }
        let sight = |mut child: Resource| {
            for (_, scope) in child.parent.scopes.iter().filter(|(index, _)| *index == root) {
                inventory.matched.extend(scope.matching(child.name.as_encoded_bytes(), child.kind));
            }
            self.mark_as_named(&mut child);
            let is_hidden =
                (child.is(Key::Ignore) && !child.has(Mark::Named) || child.is(Key::Forbidden)) && !child.is_passage();
            let is_within = match extent {
                Extent::Roots => false,
                Extent::Reachable => !is_hidden,
                Extent::Everything => true,
            };
            let enters = child.kind == Kind::Directory && is_within && !child.has(Mark::Git) && depth < DEPTH_LIMIT;
            let opened = enters.then(|| self.open_entry(&child).ok()).flatten();
            self.sight(child, opened, root, (extent, depth + 1), inventory)
        };
        Sighting { children: children.into_iter().map(sight).collect(), resource }
    }

    /// For each action, the action that decided (it may be `change_rules`) and the decision.
    pub fn decisions_on<const N: usize>(
        &self,
        sighting: &Sighting,
        actions: [Action; N],
    ) -> [(Action, Cow<'_, Decision>); N] {
        let is_guarded = std::cell::LazyCell::new(|| self.why_guarded(&sighting.path(), sighting.kind()).is_some());
        let resource = &sighting.resource;
        // Only the files that are named for it are opened to look for rules.
        let removes_rules = |action| {
            (is_markdown(&resource.name) || is_named(&resource.name, ".gitignore"))
                && resource.parent.handle.as_ref().is_some_and(|dir| self.removes_rules(action, resource, dir))
        };
        let decide = |action| (action, self.decide(&sighting.resource, action, self.tool).0);
        actions.map(decide).map(|(action, decision)| {
            match action.is_write() && decision.allowed && (*is_guarded || removes_rules(action)) {
                true => {
                    Some(decide(Action::ChangeRules)).filter(|(_, rules)| !rules.allowed).unwrap_or((action, decision))
                }
                false => (action, decision),
            }
        })
    }

    /// The mistakes in the hand-written policies, which stop start-up.
    pub fn policy_mistakes(&self) -> Vec<Arc<Statement>> {
        let of_roots = (0..self.views.len()).flat_map(|root| &self.view(root).groups).flat_map(|group| &group.files);
        let mut seen = HashSet::default();
        let files = self.given_policies().iter().chain(of_roots).filter(|file| seen.insert(&file.path));
        files.filter_map(|file| file.broken.clone()).collect()
    }

    /// Every policy that the ruling's request could meet, whether or not the server's shortcuts gave it to Cedar.
    pub fn policies_behind(&self, ruling: &Ruling<'_>) -> Vec<Arc<Statement>> {
        let (side, group) = ruling.seat;
        let Some(side) = ruling.resource.sides.get(side) else { return self.authorizer.fixed().to_vec() };
        let written = self.view(side.root).groups[group].files.iter().flat_map(|file| &file.statements);
        let scopes = ruling.resource.parent.scopes.iter().filter(|(root, _)| *root == side.root);
        let patterns = scopes.flat_map(|(_, scope)| scope.patterns());
        let covering = side.standing.broken.iter().chain(side.standing.covers.iter().map(|cover| &cover.statement));
        let mut seen = HashSet::default();
        let all = self.authorizer.fixed().iter().chain(patterns).chain(covering).chain(written);
        all.filter(|statement| seen.insert(statement.serial)).cloned().collect()
    }
}
