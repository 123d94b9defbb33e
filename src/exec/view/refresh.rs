//! Tells the kernel what to forget, after another program has changed a file or a rule, or when it remembers too much.
//!
//! The command's own changes cause events too. They are told apart by comparing the disk with the nodes.

use std::ffi::OsStr;
use std::sync::Arc;

use foldhash::HashSet;
use fuser::INodeNo;

use super::nodes::{Name, Nodes, Watch};
use super::{View, metadata_at};
use crate::authz::EXEC;
use crate::control::Control;
use crate::policy::Present;
use crate::sandbox::{Changed, Kind};

/// About 60 MB here, and a few times that in the kernel.
const MOST_NODES: usize = 200_000;

/// What the kernel is to forget.
#[derive(Default)]
struct Outdated {
    names: HashSet<Name>,
    attributes: HashSet<INodeNo>,
    content: HashSet<INodeNo>,
    /// The directories below which the rules may be others now.
    to_judge: HashSet<INodeNo>,
}

impl View {
    pub fn is_of_rule_file(change: &Changed) -> bool {
        change.path.file_name().is_some_and(|name| Present::of(name) == Present::AGENTS)
    }

    /// `changes` is `None` if anything may have changed.
    pub fn refresh(&self, changes: Option<&[Changed]>, has_new_rules: bool) {
        let (mut outdated, mut names) = (Outdated::default(), HashSet::<Name>::default());
        outdated.to_judge.extend(has_new_rules.then_some(INodeNo::ROOT));
        let mut directories = HashSet::default();
        let mut nodes = self.nodes.lock();
        nodes.batches += u64::from(changes.is_none_or(|changes| !changes.is_empty()));
        for change in changes.unwrap_or_default() {
            let Some(&directory) = nodes.by_watch.get(&change.watch) else { continue };
            outdated.attributes.insert(directory);
            outdated.to_judge.extend(Self::is_of_rule_file(change).then_some(directory));
            match change.path.file_name().filter(|_| !change.is_of_watched) {
                Some(name) => names.insert((directory, name.into())),
                None => directories.insert(directory),
            };
        }
        if changes.is_none() {
            directories.extend(nodes.all().filter(|(_, node)| node.is_watched()).map(|(number, _)| *number));
            outdated.attributes.extend(&directories);
        }
        drop(nodes);
        for (parent, name) in names {
            self.compare_name(parent, &name, &mut outdated);
        }
        // Another directory may have taken the name and the number of one that was removed.
        for directory in directories {
            let children = {
                let (_requests, mut nodes) = (self.run.requests.read(), self.nodes.lock());
                let is_unknown = self.watch(&mut nodes, directory) || changes.is_none();
                if is_unknown { children_of(&mut nodes, directory) } else { Vec::new() }
            };
            children.iter().for_each(|(name, _)| self.compare_name(directory, name, &mut outdated));
        }
        self.judge_again(&mut outdated);
        self.notify(outdated);
    }

    fn compare_name(&self, parent: INodeNo, name: &Arc<OsStr>, outdated: &mut Outdated) {
        // The disk is read under the locks, so that no change of the command comes between it and the nodes.
        let (_requests, mut nodes) = (self.run.requests.read(), self.nodes.lock());
        let Some(directory) = nodes.path(parent) else { return };
        let (found, known) = (metadata_at(&directory.join(&**name)).ok(), nodes.child(parent, name));
        let now = found.as_ref().map(|found| (nodes.number_of(found), found));
        match known.and_then(|number| Some((number, nodes.get(number)?))) {
            Some((number, node))
                if now.is_some_and(|(now, found)| now == number && node.kind == found.file_type().into()) =>
            {
                found.iter().for_each(|found| node.observe(found));
                if node.kind == Kind::Directory {
                    // A lookup may have found it at its new place before the event of its move came.
                    outdated.to_judge.insert(number);
                    outdated.attributes.insert(number);
                } else if node.is_stale {
                    outdated.content.insert(number);
                    outdated.names.insert((parent, name.clone()));
                }
                return;
            }
            Some((number, _)) => {
                nodes.remove_name(parent, name);
                outdated.attributes.insert(number);
                outdated.names.insert((parent, name.clone()));
            }
            None => {}
        }
        if let Some((moved, found)) = now
            && let Some(old_names) = nodes.follow_move(parent, name, found)
        {
            outdated.names.extend(old_names);
            outdated.to_judge.insert(moved);
            if nodes.directory(moved).is_some_and(|it| it.watch != Watch::NotTried) {
                self.watch(&mut nodes, moved);
            }
            self.run.note_relink();
        }
    }

    /// Finds the nodes that the kernel may remember, though they may no longer be seen or read.
    fn judge_again(&self, outdated: &mut Outdated) {
        let (mut to_visit, mut visited) = (Vec::from_iter(outdated.to_judge.drain()), HashSet::default());
        while let Some(number) = to_visit.pop() {
            if !visited.insert(number) {
                continue;
            }
            let (_requests, control) = (self.run.requests.read(), Control::default());
            let session = self.run.authorizer.session(EXEC, &control);
            let (paths, children) = {
                let mut nodes = self.nodes.lock();
                (nodes.paths(number), children_of(&mut nodes, number))
            };
            for path in paths {
                match session.look_up(path) {
                    Ok(entry) if !children.is_empty() => self.run.rule_sources.add(entry.rule_sources(&session)),
                    Ok(entry) if session.may_read(&entry) => {}
                    _ => {
                        outdated.content.insert(number);
                        outdated
                            .names
                            .extend(self.nodes.lock().get(number).into_iter().flat_map(|node| node.names.clone()));
                    }
                }
            }
            to_visit.extend(children.into_iter().map(|(_, child)| child));
        }
    }

    /// No lock may be held, since the kernel may wait for a request to end first.
    fn notify(&self, Outdated { names, attributes, content, .. }: Outdated) {
        let Some(notifier) = self.notifier.get() else { return };
        attributes.into_iter().for_each(|number| self.drop_cached_attributes(number));
        content.into_iter().for_each(|number| self.drop_cached_content(number));
        for (parent, name) in names {
            // Expiring, from Linux 6.2 on, keeps what a sandbox has mounted on a name that is still the same file.
            let _ = notifier.expire_entry(parent, &name).or_else(|_| notifier.inval_entry(parent, &name));
        }
    }

    /// This never waits for a request.
    pub(super) fn drop_cached_attributes(&self, number: INodeNo) {
        let _ = self.notifier.get().map(|notifier| notifier.inval_inode(number, -1, 0));
    }

    pub(super) fn drop_cached_content(&self, number: INodeNo) {
        let stamp = self.nodes.lock().get(number).map(|node| node.stamp);
        let _ = self.notifier.get().map(|notifier| notifier.inval_inode(number, 0, 0));
        // Only now, or an open in between would keep the old pages.
        self.nodes
            .lock()
            .get(number)
            .filter(|node| Some(node.stamp) == stamp)
            .into_iter()
            .for_each(|node| node.is_stale = false);
    }

    pub(super) fn wake_if_too_large(&self, nodes: usize) {
        if nodes > MOST_NODES && nodes.is_multiple_of(1024) {
            self.run.authorizer.watcher().inspect(|watcher| watcher.wake());
        }
    }

    /// The kernel forgets on its own only when memory is short.
    pub fn shrink(&self) {
        let (nodes, Some(notifier)) = (self.nodes.lock(), self.notifier.get()) else { return };
        if nodes.all().len() <= MOST_NODES {
            return;
        }
        let is_leaf = |node: &super::nodes::Node| node.directory.as_ref().is_none_or(|it| it.children.is_empty());
        let unused = nodes.all().filter(|(_, node)| node.handles.is_empty() && is_leaf(node));
        let chosen = unused.take(nodes.all().len() - MOST_NODES * 3 / 4);
        let chosen: Vec<_> = chosen
            .map(|(number, node)| (*number, node.names.first().filter(|_| node.kind == Kind::File).cloned()))
            .collect();
        drop(nodes);
        for batch in chosen.chunks(512) {
            // Before Linux 6.18 there is only dropping a name, which would also cut off a working directory.
            if notifier.prune(&batch.iter().map(|(number, _)| *number).collect::<Vec<_>>()).is_err() {
                batch
                    .iter()
                    .flat_map(|(_, name)| name)
                    .for_each(|(parent, name)| _ = notifier.inval_entry(*parent, name));
            }
        }
    }
}

fn children_of(nodes: &mut Nodes, directory: INodeNo) -> Vec<(Arc<OsStr>, INodeNo)> {
    nodes
        .directory(directory)
        .into_iter()
        .flat_map(|it| &it.children)
        .map(|(name, child)| (name.clone(), *child))
        .collect()
}
