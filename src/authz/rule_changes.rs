//! Finds what a plan does to the rules, and asks for `change_rules` where it needs that.
//!
//! What counts as a rule source is what the loader reports. The rules of every folder whose sources the plan touches
//! are read again through an overlay of the plan, and compared with the rules now.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::authorize::ResolvedOperation;
use super::comparison::{Comparison, Owner};
use super::locate::Located;
use super::tree::{TreeJob, TreePass};
use super::{Content, Denial, Operation, Refusal, Session};
use crate::policy::{Action, DirRules, Entry, LinkedFolder, Overlay, Planned, Present, RULE_FILE_LIMIT, Rules, Source};
use crate::sandbox::{Kind, moved_along, names};

pub(super) const CHANGES_RULES: &str = "it changes the rules in a file's frontmatter";

/// A path that a plan makes, replaces or takes away.
struct Effect<'s> {
    located: &'s Located,
    result: NewState<'s>,
}

enum NewState<'s> {
    /// `None` while the content is not known.
    Written(Option<&'s dyn Content>),
    /// The content will never be known.
    Unseen,
    Other(Planned),
}

fn effects<'s>(steps: &'s [ResolvedOperation<'s>]) -> impl Iterator<Item = Effect<'s>> {
    steps.iter().flat_map(|ResolvedOperation { operation, target, destination, .. }| {
        let at_target = match operation {
            Operation::Write { content, .. } => Some(NewState::Written(*content)),
            Operation::WriteUnseen => Some(NewState::Unseen),
            Operation::CreateDirectory if !target.exists => Some(NewState::Other(Planned::NewDirectory)),
            Operation::Restore { staged, .. } => staged.map(|staged| NewState::Other(Planned::Like(staged.path()))),
            Operation::Modify | Operation::HardLink(_) => Some(NewState::Written(None)),
            Operation::CreateLink(leads_to) => Some(NewState::Other(Planned::Link(leads_to.into()))),
            Operation::CreateSpecial => Some(NewState::Other(Planned::Special)),
            Operation::Delete(_)
            | Operation::Move(_)
            | Operation::RemoveParentOfMove
            | Operation::Unlink
            | Operation::Rename { is_exchange: false, .. } => Some(NewState::Other(Planned::Nothing)),
            _ => None,
        };
        let effect = |located, result| Effect { located, result };
        let arrival = destination.as_ref().map(|to| effect(to, NewState::Other(Planned::Like(target.end.path()))));
        arrival.into_iter().chain(at_target.map(|result| effect(target, result)))
    })
}

impl Effect<'_> {
    fn failed(&self, problem: &dyn std::fmt::Display) -> Refusal {
        Refusal::failed("check", &self.located.shown, problem)
    }
}

impl Session<'_> {
    /// The folders whose rules come from elsewhere, for a plan that changes anything.
    pub(super) fn linked_folders_for(
        &self,
        rules: &Rules<'_>,
        steps: &[ResolvedOperation<'_>],
    ) -> Result<Arc<[LinkedFolder]>, Refusal> {
        let Some(effect) = effects(steps).next() else { return Ok(Arc::default()) };
        self.authorizer.tracker.linked_folders(rules).map_err(|stopped| effect.failed(&stopped))
    }

    /// Each source that a change at `path`, in or below `directory`, touches, with the owner of the rules that it feeds.
    pub(super) fn for_each_touched(
        &self,
        rules: &Rules<'_>,
        (directory, path): (&Arc<DirRules>, &Path),
        linked: &[LinkedFolder],
        mut visit: impl FnMut(Owner, &Source),
    ) {
        let path = names::fold_path(path);
        let is_touched = |source: &&Source| source.is_touched_by(&path);
        for root in self.authorizer.roots().ids().map(|id| rules.root(id)) {
            root.sources.iter().filter(is_touched).for_each(|source| visit(Owner::Root(root.id), source));
        }
        for directory in std::iter::successors(Some(directory), |directory| directory.parent.as_ref()) {
            directory
                .sources()
                .filter(is_touched)
                .for_each(|source| visit(Owner::Folder(directory.folder.clone()), source));
        }
        for LinkedFolder { folder, sources } in linked {
            sources.iter().filter(is_touched).for_each(|source| visit(Owner::Folder(folder.clone()), source));
        }
    }

    pub(super) fn judge_guarded_paths(
        &self,
        rules: &Rules<'_>,
        steps: &[ResolvedOperation<'_>],
        linked: &[LinkedFolder],
    ) -> Result<(), Refusal> {
        for Effect { located, result } in effects(steps) {
            let Located { spellings, end, shown, .. } = located;
            let mut why = spellings.iter().chain([end]).find_map(Entry::guarded_because);
            why = why.or_else(|| self.guard_in_git(end));
            // A question about writing a directory is one about writing in it, not about replacing it.
            let is_inside = end.kind == Kind::Directory && matches!(result, NewState::Written(_) | NewState::Unseen);
            let path = if is_inside { end.path().join("") } else { end.path() };
            self.for_each_touched(rules, (&end.parent, &path), linked, |_, source| {
                why = why.or_else(|| self.guard_of(source, end))
            });
            let log = self.authorizer.audit.as_ref().map(|log| (&log.source, "it is the audit log"));
            let mut own_files =
                log.into_iter().chain(self.command_run().map(|run| (&run.binary, "it is Palisade's binary")));
            let own_file = own_files.find(|(source, _)| source.is_touched_by(&names::fold_path(&path)));
            if let Some(why) = why.or(own_file.map(|(_, why)| why)) {
                self.require_rule_change(end, end, shown, why)?;
            }
            if let NewState::Written(_) = result {
                self.judge_other_names(rules, located, linked)?;
            }
        }
        Ok(())
    }

    /// Gives the number of entries that the plan hides.
    pub(super) fn judge_result(
        &self,
        rules: &Rules<'_>,
        steps: &[ResolvedOperation<'_>],
        linked: &[LinkedFolder],
    ) -> Result<usize, Refusal> {
        let (mut planned, mut owners, mut case_matters) = (Vec::new(), BTreeMap::new(), false);
        for effect in effects(steps) {
            let (Located { end, missing_parents, .. }, mut touched) = (effect.located, Vec::new());
            for entry in missing_parents.iter().chain([end]).filter(|entry| !Present::of(&entry.name).is_empty()) {
                touched.push(Owner::Folder(entry.parent.folder.clone()));
                case_matters |= !Present::NAMES.iter().any(|name| entry.name == *name);
            }
            let mut linked_from = Vec::new();
            let first_new = missing_parents.first().unwrap_or(end).path();
            self.for_each_touched(rules, (&end.parent, &first_new), linked, |owner, source| {
                linked_from.push(owner.key(rules).0);
                touched.push(owner);
                case_matters |= !source.path.starts_with(end.path());
            });
            let result = match effect.result {
                // What is ignored is ordinary to another program, and so is an ignore file.
                NewState::Unseen if !touched.is_empty() && Present::of(&end.name) != Present::GITIGNORE => {
                    let why = "it can hold rules, and its new content cannot be known beforehand";
                    self.require_rule_change(end, end, &effect.located.shown, why)?;
                    continue;
                }
                NewState::Written(None) | NewState::Unseen => continue,
                NewState::Written(Some(content)) => {
                    let import = self.import_in_write(rules, (effect.located, linked_from), content);
                    if let Some(why) = import.map_err(|error| effect.failed(&error))? {
                        self.require_rule_change(end, end, &effect.located.shown, &why)?;
                    }
                    // No rule depends on the content of any other file.
                    let bytes =
                        if touched.is_empty() { Ok(Cow::default()) } else { content.start(RULE_FILE_LIMIT + 1) };
                    Planned::Bytes(bytes.map_err(|error| effect.failed(&error))?.into_owned())
                }
                NewState::Other(ref planned) => {
                    if let Planned::Link(leads_to) = planned
                        && let Some(why) =
                            self.import_in_link(rules, end, leads_to).map_err(|error| effect.failed(&error))?
                    {
                        self.require_rule_change(end, end, &effect.located.shown, &why)?;
                    }
                    planned.clone()
                }
            };
            planned.extend(missing_parents.iter().map(|parent| (parent.path(), Planned::NewDirectory)));
            planned.push((end.path(), result));
            owners.extend(touched.into_iter().map(|owner| (owner.key(rules), (owner, effect.located))));
        }
        let brings_entries = |step: &ResolvedOperation<'_>| {
            step.destination.is_some() || matches!(step.operation, Operation::Restore { staged: Some(_), .. })
        };
        let brings_rule_files =
            |step: &ResolvedOperation<'_>| brings_entries(step) && step.target.end.kind == Kind::Directory;
        if owners.is_empty() && !steps.iter().any(brings_rule_files) {
            return steps.iter().try_for_each(|step| self.judge_destination_tree(rules, step)).map(|()| 0);
        }
        planned.extend(steps.iter().flat_map(left_out_at_destination).map(|path| (path, Planned::Nothing)));
        let judge = |folds_case: bool| {
            let after = rules.after(Overlay::new(&planned, folds_case));
            let newly_hidden = Comparison::new(self, rules, &after).run(owners.values())?;
            steps.iter().try_for_each(|step| self.judge_destination_tree(&after, step)).map(|()| newly_hidden)
        };
        // Whether `agents.md` stands for `AGENTS.md` depends on the filesystem, so the plan must hold either way.
        case_matters.then(|| judge(true)).transpose()?;
        judge(false)
    }

    fn judge_destination_tree(&self, after: &Rules<'_>, step: &ResolvedOperation<'_>) -> Result<(), Refusal> {
        if let Operation::Restore { kind, staged: Some(staged) } = step.operation {
            return self.judge_restored(after, &step.target, staged, *kind);
        }
        let (Some(job), Some(tree), Some(to)) = (TreeJob::of(step.operation), &step.tree, &step.destination) else {
            return Ok(());
        };
        let arrived = after.inside(&to.end.parent.folder).entry(to.end.name.clone(), step.target.end.kind);
        let (top, tops) = (&step.target, (step.target.end.path(), to.end.path()));
        TreePass { session: self, rules: after, job, top }.judge_arrival(&tree.top, &arrived, (&tops.0, &tops.1))?;
        let waiting = self.import_at_destination(&self.rules(), job, (&tops.0, &tops.1));
        let waiting = waiting.map_err(|error| Refusal::failed("check", &top.shown, &error))?;
        waiting.map_or(Ok(()), |why| self.require_rule_change(&to.end, &to.end, &to.shown, &why))
    }

    /// `judged` is `entry`, or what it would become.
    pub(super) fn require_rule_change(
        &self,
        judged: &Entry,
        entry: &Entry,
        shown: &str,
        why: &str,
    ) -> Result<(), Refusal> {
        let ruling = self.ruling(judged, Action::ChangeRules);
        self.record(shown, &ruling, entry);
        if ruling.decision.allowed {
            Ok(())
        } else {
            Err(Denial::new(format!("change {shown}, since {why}"), ruling, false).into())
        }
    }
}

fn left_out_at_destination(step: &ResolvedOperation<'_>) -> Vec<PathBuf> {
    let Some((tree, to)) = step.tree.as_ref().zip(step.destination.as_ref()) else { return Vec::new() };
    let (from, to) = (step.target.end.path(), to.end.path());
    tree.left_out.iter().filter_map(|path| moved_along(path, &from, &to)).collect()
}
