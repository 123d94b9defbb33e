//! Compares two versions of the rules by what they allow on each path that exists, for `palisade policy diff`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use super::{EXEC, Ruling, Session, Verdict};
use crate::policy::{
    Action, DEPTH_LIMIT, Entry, Facts, Loosening, Overlay, Present, Rules, Statement, loosened_files, loosened_policies,
};
use crate::sandbox::{Kind, LastLink};

const COMPARED: [Action; 6] = [Action::Read, Action::List, Action::Create, Action::Edit, Action::Move, Action::Delete];

/// How the access to a path differs, for one reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessChange {
    pub before: Verdict,
    pub after: Verdict,
    pub why: String,
    /// Set if it differs only for this tool, or only under `exec`.
    pub only_for: Option<&'static str>,
    pub actions: Vec<&'static str>,
    /// The ids of the rules that `why` names.
    cited: Vec<String>,
}

#[derive(Debug)]
pub struct ChangedPath {
    pub path: PathBuf,
    pub kind: Kind,
    /// How many entries are below it, if the same holds for them all.
    pub entries_below: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Difference {
    pub paths: BTreeMap<AccessChange, Vec<ChangedPath>>,
    /// What is looser, though no path shows it today.
    pub rules: Vec<Loosening>,
    /// Those of the newer rules. They deny everything below them, and so hide what else has changed.
    pub mistakes: Vec<Arc<Statement>>,
}

/// What was found at and below one entry.
#[derive(Default)]
struct Found {
    own: Vec<AccessChange>,
    /// Set if all below it has changed in the same way. `rest` then has no paths.
    entries_below: Option<usize>,
    rest: Difference,
}

struct Comparer<'c> {
    before: Rules<'c>,
    after: Rules<'c>,
    /// One for each context that can make a difference, the plainest first.
    askers: Vec<Session<'c>>,
    have_policies_changed: bool,
}

impl Difference {
    fn add(&mut self, entry: &Entry, Found { own, entries_below, rest }: Found) {
        for change in own {
            self.paths.entry(change).or_default().push(ChangedPath {
                path: entry.path(),
                kind: entry.kind,
                entries_below,
            });
        }
        rest.paths.into_iter().for_each(|(change, paths)| self.paths.entry(change).or_default().extend(paths));
        self.rules.extend(rest.rules);
        self.mistakes.extend(rest.mistakes);
    }
}

impl Session<'_> {
    /// `earlier` has the rule files of the older version, in the place of today's. `moved` has the old and the new path of
    /// each file that was moved since.
    pub fn difference_from(&self, earlier: Overlay, moved: &[(PathBuf, PathBuf)]) -> Difference {
        let (after, store) = (self.rules(), self.authorizer.store());
        let (before, mut difference) = (after.after(earlier), Difference::default());
        for id in self.authorizer.roots().ids() {
            let (was, is) = (before.root(id), after.root(id));
            let (loosened, have_policies_changed) = loosened_policies(&was.layers, &is.layers);
            difference.rules.extend(loosened);
            for ((_, was), (_, is)) in was.files_above.iter().zip(&is.files_above) {
                difference.rules.extend(loosened_files(&was.files, &is.files));
                difference.mistakes.extend(is.files.iter().filter_map(|file| file.mistake.clone()));
            }
            let mut layers = was.layers.iter().chain(&is.layers);
            let tell_tools_apart =
                layers.any(|it| COMPARED.iter().any(|action| it.policies(*action, store).inputs.tool));
            let tools = store.flags.tools.iter().filter(|tool| tell_tools_apart && **tool != EXEC);
            let asker = |tool: &&'static str| self.authorizer.session(tool, self.control);
            let askers = ["", EXEC].iter().chain(tools).map(asker).collect();
            let comparer = Comparer { before: before.clone(), after: after.clone(), askers, have_policies_changed };
            let (place, kind) =
                (after.snapshot.resolver.resolve(&is.path, LastLink::Keep).end, store.roots.by_id(id).kind);
            let (was, is) = (before.entry(&place, kind), after.entry(&place, kind));
            difference.add(&is, crate::threads::in_parallel(|| comparer.compare(&was, &is, 0)));
            for (from, to) in moved.iter().filter(|(_, to)| store.roots.by_id(id).contains(to)) {
                let entry = |rules: &Rules<'_>, path| {
                    rules.entry(&after.snapshot.resolver.resolve(path, LastLink::Keep).end, Kind::File)
                };
                let (was, is) = (entry(&before, from), entry(&after, to));
                let mut own = if was.by_root.is_empty() { Vec::new() } else { comparer.changes(&was, &is) };
                own.retain(|change| change.after > change.before);
                difference.add(&is, Found { own, entries_below: Some(0), ..Found::default() });
            }
        }
        let widened = difference.paths.keys().filter(|change| change.after > change.before);
        let cited: Vec<String> = widened.flat_map(|change| change.cited.clone()).collect();
        difference.rules.retain(|rule| !cited.contains(&rule.id));
        difference.rules.sort();
        difference.rules.dedup();
        difference
    }
}

impl Comparer<'_> {
    fn compare(&self, was: &Entry, is: &Entry, depth: usize) -> Found {
        let mut found = Found { own: self.changes(was, is), entries_below: Some(0), ..Found::default() };
        let is_entered = is.kind == Kind::Directory && !is.has(Facts::GIT) && depth <= DEPTH_LIMIT;
        let Some((inside, entries)) = is_entered.then(|| self.after.open(is).ok()).flatten() else { return found };
        let inside_before = self.before.enter(was, inside.folder.clone(), Present::among(&entries));
        let [files_before, files] = [&inside_before, &inside].map(|it| it.own_files().cloned().collect::<Vec<_>>());
        found.rest.rules = loosened_files(&files_before, &files);
        found.rest.rules.retain(|rule| rule.may_matter((&self.before, &inside_before), (&self.after, &inside)));
        // A package may ship a file that only looks like rules.
        let is_new =
            |mistake: &&Arc<Statement>| !is.is_hidden() && !inside_before.mistakes().any(|it| it.id == mistake.id);
        found.rest.mistakes = inside.mistakes().filter(is_new).cloned().collect();
        let of_child = |child: crate::sandbox::DirEntry| {
            let (was, is) = (inside_before.entry(child.name.clone(), child.kind), inside.entry(child.name, child.kind));
            let found = self.compare(&was, &is, depth + 1);
            (is, found)
        };
        let children: Vec<(Entry, Found)> = entries.into_par_iter().map(of_child).collect();
        let with_own_changes =
            |(_, child): &(Entry, Found)| Some(1 + child.entries_below.filter(|_| child.own == found.own)?);
        found.entries_below = children.iter().map(with_own_changes).sum();
        for (entry, mut child) in children {
            child.own.retain(|_| found.entries_below.is_none());
            found.rest.add(&entry, child);
        }
        found
    }

    fn changes(&self, was: &Entry, is: &Entry) -> Vec<AccessChange> {
        let mut changes: Vec<AccessChange> = Vec::new();
        let has_moved =
            was.name != is.name || !Arc::ptr_eq(&was.parent.folder, &is.parent.folder) && was.path() != is.path();
        if !self.have_policies_changed && !has_moved && was.has_the_facts_of(is) {
            return changes;
        }
        for (asker, action) in self.askers.iter().flat_map(|asker| COMPARED.map(|action| (asker, action))) {
            // A listing is a walk. All else names its path.
            let entry =
                |entry: &Entry| if action == Action::List { entry.clone() } else { asker.as_named(entry.clone()) };
            let (before, after) = (asker.ruling(&entry(was), action), asker.ruling(&entry(is), action));
            let (from, to) = (before.verdict(), after.verdict());
            let is_known =
                |it: &AccessChange| (it.after > it.before) == (to > from) && it.actions.contains(&action.name());
            if from == to || changes.iter().any(is_known) {
                continue;
            }
            let (why, cited) = match to > from {
                true if has_moved => (format!("moved out from under {}", before.decision.summary(action)), Vec::new()),
                true => why_wider(&before, &after),
                false => (after.decision.summary(action), Vec::new()),
            };
            let only_for = Some(asker.tool).filter(|tool| !tool.is_empty());
            match changes
                .iter_mut()
                .find(|it| (it.before, it.after, &it.why, it.only_for) == (from, to, &why, only_for))
            {
                Some(same) => same.actions.push(action.name()),
                None => changes.push(AccessChange {
                    before: from,
                    after: to,
                    why,
                    only_for,
                    actions: vec![action.name()],
                    cited,
                }),
            }
        }
        changes
    }
}

/// What has become of the rule that denied, in words, and the ids of the rules that this names.
fn why_wider(before: &Ruling, after: &Ruling) -> (String, Vec<String>) {
    let Some(gone) = before.decision.reasons.first() else {
        return (format!("permitted by {}", after.decision.summary(after.action)), Vec::new());
    };
    let (mut how, mut cited) = (None, vec![gone.id.clone()]);
    // The entry, and each directory above it.
    let (mut directory, mut name, mut kind) = (Some(&after.entry.parent), &after.entry.name, after.entry.kind);
    while let Some(inside) = directory.filter(|_| how.is_none()) {
        for under_root in &inside.scopes {
            under_root.scope.facts_with_lifts(name.as_encoded_bytes(), kind, |lift, covering| {
                if covering.statement.id == gone.id {
                    how = Some(format!("is lifted by {}", lift.statement.summary()));
                    cited.push(lift.statement.id.clone());
                }
            });
        }
        if let Some(file) =
            inside.agents_file().filter(|file| how.is_none() && file.replaces && gone.pattern().is_some())
            && file.label != gone.origin.rsplit_once(':').unwrap_or_default().0
        {
            how = Some(format!("is cancelled by `inherit: false` in {}", file.label));
            cited.push(file.label.clone());
        }
        (directory, name, kind) = (inside.parent.as_ref(), &inside.folder.name, Kind::Directory);
    }
    (format!("{} {}", gone.summary(), how.as_deref().unwrap_or("no longer holds")), cited)
}
