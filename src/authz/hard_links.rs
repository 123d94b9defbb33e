//! A command writes into a file itself, where a tool replaces it. That changes the file under all its names, so each
//! protected one must allow it.

use std::path::PathBuf;
use std::sync::Arc;

use cap_fs_ext::MetadataExt;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::locate::Located;
use super::{Denial, Refusal, Session};
use crate::policy::{Action, DEPTH_LIMIT, Entry, Facts, LinkedFolder, Rules, is_instructions};
use crate::sandbox::platform::FileId;
use crate::sandbox::{Kind, file_id, file_id_at};

type ByFile = HashMap<FileId, Vec<Entry>>;

/// The protected entries whose file has several names. One walk finds them, when such a file is first changed.
#[derive(Default)]
pub(super) struct ProtectedLinks(Mutex<Option<Arc<ByFile>>>);

impl ProtectedLinks {
    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

impl Session<'_> {
    pub(super) fn judge_other_names(
        &self,
        rules: &Rules<'_>,
        file: &Located,
        linked: &[LinkedFolder],
    ) -> Result<(), Refusal> {
        let metadata = self.command_run().and(file.metadata()).filter(|it| it.is_file() && it.nlink() > 1);
        let Some(id) = metadata.map(file_id) else { return Ok(()) };
        let is_other_name = |path: &PathBuf| *path != file.end.path() && file_id_at(path) == Some(id);
        // The command's own links were judged when it made them.
        let protected = if file.end.has(Facts::MADE_BY_COMMAND) { Arc::default() } else { self.protected_links(rules) };
        let others: Vec<&Entry> =
            protected.get(&id).into_iter().flatten().filter(|it| is_other_name(&it.path())).collect();
        if let Some(other) = others.iter().find(|other| !self.allows(other, Action::Edit)) {
            let ruling = self.ruling(other, Action::Edit);
            self.record(&file.shown, &ruling, other);
            let attempt = format!("edit {}, which is a hard link to {}", file.shown, self.name_if_listed(other));
            return Err(Denial::new(attempt, ruling, false).into());
        }
        let roots: Vec<_> = self.authorizer.roots().ids().map(|id| rules.root(id)).collect();
        let sources = roots.iter().flat_map(|root| &root.sources).chain(linked.iter().flat_map(|it| &it.sources));
        let imported = self.loaded_imports(rules).map_err(|error| Refusal::failed("check", &file.shown, &error))?;
        if !others.is_empty() || sources.map(|source| &source.path).chain(imported.files.keys()).any(is_other_name) {
            self.require_rule_change(&file.end, &file.end, &file.shown, "it is a hard link to rules or configuration")?;
        }
        Ok(())
    }

    fn protected_links(&self, rules: &Rules<'_>) -> Arc<ByFile> {
        let survey = || {
            let mut found = ByFile::default();
            for root in self.authorizer.roots().iter().filter_map(|root| rules.entry_at(&root.path)) {
                self.find_protected_links(rules, root, 0, &mut found);
            }
            Arc::new(found)
        };
        self.authorizer.surveys.hard_links.0.lock().get_or_insert_with(survey).clone()
    }

    fn find_protected_links(&self, rules: &Rules<'_>, entry: Entry, depth: usize, found: &mut ByFile) {
        let is_protected = || {
            !self.allows(&entry, Action::Edit)
                || entry.guarded_because().or_else(|| self.guard_in_git(&entry)).is_some()
                || (!entry.is_ignored_or_on_request() && is_instructions(&entry.path()))
        };
        match entry.kind {
            Kind::Directory if depth <= DEPTH_LIMIT => {
                let Ok((inside, entries)) = rules.open(&entry) else { return };
                for child in entries {
                    self.find_protected_links(rules, inside.entry(child.name, child.kind), depth + 1, found);
                }
            }
            Kind::File if is_protected() => {
                if let Some(metadata) = entry.place().metadata().ok().filter(|it| it.nlink() > 1) {
                    found.entry(file_id(&metadata)).or_default().push(entry);
                }
            }
            _ => {}
        }
    }
}
