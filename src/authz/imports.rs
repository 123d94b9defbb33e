//! Claude Code and Gemini CLI paste the file after an `@path` in their instructions into the prompt. Bringing one
//! together with a path that the agent may not read would show that file, so it needs `change_rules`. They follow
//! the imports of an imported file too, whatever its name.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::locate::Located;
use super::mentions::{Mentions, mentions, words_after_at};
use super::tree::TreeJob;
use super::{Content, Session};
use crate::policy::{Action, Entry, RuleKind, Rules, is_instructions, is_markdown};
use crate::printable::excerpt;
use crate::sandbox::{Kind, LastLink, Place, expand_home, moved_along, normalize, platform};
use crate::text::MAX_TEXT_BYTES;

fn content_of(file: &Place) -> io::Result<Vec<u8>> {
    let file = file.open()?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(MAX_TEXT_BYTES as u64) as usize + 1);
    file.take(MAX_TEXT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn mentions_in(file: &Entry) -> io::Result<Mentions> {
    content_of(&file.place()).map(|bytes| mentions(&bytes))
}

/// Those that writing `new` adds to a file, or makes clearer.
fn added_mentions(file: &Located, new: &[u8]) -> io::Result<Mentions> {
    let has_any = words_after_at(new).next().is_some();
    let old = if file.exists && has_any { content_of(&file.end.place())? } else { Vec::new() };
    if words_after_at(&old).eq(words_after_at(new)) {
        return Ok(Mentions::new());
    }
    let (old, mut added) = (mentions(&old), mentions(new));
    added.retain(|word, is_clear| old.get(word).is_none_or(|was_clear| was_clear < is_clear));
    Ok(added)
}

fn resolve(directory: &Path, word: &str) -> PathBuf {
    normalize(&platform::join_as_others_do(directory, &expand_home(word.as_ref())))
}

/// An `@word` in a file.
struct Import {
    file: Entry,
    /// Of the name by which the file was reached.
    directory: PathBuf,
    word: String,
}

impl Import {
    fn named(&self) -> PathBuf {
        resolve(&self.directory, &self.word)
    }
}

/// What a client pastes in when it starts.
#[derive(Default)]
pub(super) struct Loaded {
    /// The files that it starts from.
    instructions: Vec<PathBuf>,
    imports: Vec<Import>,
    /// By the real path of each imported file, which need not exist: the directories of the names that lead to it.
    pub files: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

/// With the serial of the snapshot that lasts as long as it is true. A command asks at each change that it makes.
pub(super) type LastLoaded = Mutex<Option<(u64, Arc<Loaded>)>>;

/// Why an import needs `change_rules`.
fn because_of(word: &str) -> String {
    format!(
        "clients paste in the file after `@{}`, which may not be read (without the `@` it is plain text)",
        excerpt(word)
    )
}

impl Session<'_> {
    /// Clients load nothing from a hidden folder unasked, and packages ship many documents. But a personal file such as
    /// CLAUDE.local.md is ignored too, and another program can write it.
    pub(super) fn counts_imports_in(&self, entry: &Entry) -> bool {
        !entry.is_hidden() || (self.is_other_program && is_instructions(&entry.path()))
    }

    /// What a new link would import, by having a Markdown name or by being imported itself.
    pub(super) fn import_in_link(
        &self,
        rules: &Rules<'_>,
        link: &Entry,
        leads_to: &Path,
    ) -> io::Result<Option<String>> {
        let is_loaded = (is_markdown(&link.name) && self.counts_imports_in(link))
            || self.loaded_imports(rules)?.files.keys().any(|file| file.starts_with(link.path()));
        let words = is_loaded.then(|| (leads_to.to_string_lossy().into_owned(), true));
        self.first_leak(rules, &link.parent.folder.path(), words.into_iter().collect())
    }

    /// `linked_from` are the folders in which a link with a Markdown name leads to the file.
    pub(super) fn import_in_write(
        &self,
        rules: &Rules<'_>,
        (file, linked_from): (&Located, Vec<PathBuf>),
        new: &dyn Content,
    ) -> io::Result<Option<String>> {
        let own_names = file
            .spellings
            .iter()
            .chain([&file.end])
            .filter(|name| is_markdown(&name.name) && self.counts_imports_in(name));
        let mut directories: Vec<PathBuf> =
            own_names.map(|name| name.parent.folder.path()).chain(linked_from).collect();
        // Any other file counts only if it is imported. For a large one, that is quicker to learn than what it adds.
        const LARGE: usize = 1 << 20;
        let may_add_any =
            |start: &[u8]| io::Result::Ok(start.len() == LARGE || !added_mentions(file, start)?.is_empty());
        if directories.is_empty() && may_add_any(&new.start(LARGE)?)? {
            directories.extend(self.loaded_imports(rules)?.files.get(&file.end.path()).into_iter().flatten().cloned());
        }
        if directories.is_empty() {
            return Ok(None);
        }
        let added = added_mentions(file, &new.start(MAX_TEXT_BYTES)?)?;
        directories
            .iter()
            .find_map(|directory| self.first_leak(rules, directory, added.clone()).transpose())
            .transpose()
    }

    /// Why the first of `words` that leads to an unreadable path needs `change_rules`.
    fn first_leak(&self, rules: &Rules<'_>, directory: &Path, words: Mentions) -> io::Result<Option<String>> {
        let mut seen = BTreeSet::new();
        for (word, is_clear) in words {
            let further = self.imports_from(rules, vec![resolve(directory, &word)], &mut seen)?;
            if self.is_unreadable(rules, directory, &word, is_clear) {
                return Ok(Some(because_of(&word)));
            } else if let Some(it) = further.iter().find(|it| self.is_unreadable(rules, &it.directory, &it.word, false))
            {
                return Ok(Some(format!("{} imports more, and {}", excerpt(&word), because_of(&it.word))));
            }
        }
        Ok(None)
    }

    fn follow(&self, rules: &Rules<'_>, path: &Path) -> Located {
        self.locate(rules, &self.target_at(path.into()), LastLink::Follow, Kind::File)
    }

    /// The imports in those of `files` that can be read, in the files that these name, and so on.
    fn imports_from(
        &self,
        rules: &Rules<'_>,
        mut files: Vec<PathBuf>,
        seen: &mut BTreeSet<PathBuf>,
    ) -> io::Result<Vec<Import>> {
        let mut found = Vec::new();
        while let Some(path) = files.pop() {
            self.control.check().map_err(io::Error::other)?;
            let Some(directory) = path.parent().filter(|_| seen.insert(path.clone())) else { continue };
            if self.command_run().is_some() && self.authorizer.roots().holding(&path).is_some() {
                rules.depend_on(&path);
            }
            let Located { end: file, exists, .. } = self.follow(rules, &path);
            if exists && file.kind == Kind::File && self.allows(&file, Action::Read) {
                let words = mentions_in(&file).unwrap_or_default().into_keys();
                let imports = words.map(|word| Import { file: file.clone(), directory: directory.into(), word });
                found.extend(imports.inspect(|import| files.push(import.named())));
            }
        }
        Ok(found)
    }

    pub(super) fn loaded_imports(&self, rules: &Rules<'_>) -> io::Result<Arc<Loaded>> {
        let (instructions, last) = (self.authorizer.tracker.instruction_files(), &self.authorizer.surveys.imports);
        if let Some((serial, loaded)) = &*last.lock()
            && *serial == rules.snapshot.serial
            && loaded.instructions == instructions
        {
            return Ok(loaded.clone());
        }
        let imports = self.imports_from(rules, instructions.clone(), &mut BTreeSet::new())?;
        let mut loaded = Loaded { instructions, imports, ..Loaded::default() };
        for named in loaded.imports.iter().map(Import::named).collect::<BTreeSet<_>>() {
            loaded
                .files
                .entry(self.follow(rules, &named).end.path())
                .or_default()
                .extend(named.parent().map(Into::into));
        }
        let loaded = Arc::new(loaded);
        *last.lock() = self.command_run().map(|_| (rules.snapshot.serial, loaded.clone()));
        Ok(loaded)
    }

    /// What the entry `from` would import as `to` that it does not now. A link imports its target. `tops` are the two
    /// ends of the move or copy that it is part of.
    pub(super) fn import_in_transfer(
        &self,
        from: &Entry,
        to: &Entry,
        tops: (&Path, &Path),
    ) -> io::Result<Option<String>> {
        let mut words = match from.kind {
            Kind::File if is_markdown(&to.name) => mentions_in(from)?,
            Kind::Link if is_markdown(&to.name) => {
                [(from.place().read_link()?.to_string_lossy().into_owned(), true)].into()
            }
            _ => return Ok(None),
        };
        let (rules, here, there) = (self.rules(), from.parent.folder.path(), to.parent.folder.path());
        let is_unchanged = |word: &str| {
            let (old, new) = (resolve(&here, word), resolve(&there, word));
            let goes_along = moved_along(&old, tops.0, tops.1).as_ref() == Some(&new);
            from.name == to.name && (old == new || goes_along)
        };
        // A command saves a file by renaming a new one over it.
        let replaced =
            (self.is_other_program && !words.is_empty()).then(|| mentions_in(to).ok()).flatten().unwrap_or_default();
        words.retain(|word, _| !is_unchanged(word) && !replaced.contains_key(word));
        self.first_leak(&rules, &there, words)
    }

    /// The paths that a client would paste in when it starts, whether or not they exist.
    pub(super) fn imported_paths(&self) -> io::Result<BTreeSet<PathBuf>> {
        Ok(self.loaded_imports(&self.rules())?.imports.iter().map(Import::named).collect())
    }

    /// What an undo would import by bringing back what is `staged` as `to`. `is_imported` says that an `@path` already
    /// waits for it.
    pub(super) fn import_in_restore(
        &self,
        staged: &Place,
        to: &Entry,
        is_imported: bool,
    ) -> io::Result<Option<String>> {
        let words = match to.kind {
            _ if to.is_hidden() => return Ok(is_imported.then(|| "an `@` would then lead to a hidden file".into())),
            _ if !is_imported && !is_markdown(&to.name) => return Ok(None),
            Kind::Link => [(staged.read_link()?.to_string_lossy().into_owned(), true)].into(),
            _ => mentions(&content_of(staged)?),
        };
        self.first_leak(&self.rules(), &to.parent.folder.path(), words)
    }

    /// An `@path` that already waits where a move or a copy would put a file that may not be read, or that imports one.
    pub(super) fn import_at_destination(
        &self,
        rules: &Rules<'_>,
        job: TreeJob,
        (from, to): (&Path, &Path),
    ) -> io::Result<Option<String>> {
        for import in &self.loaded_imports(rules)?.imports {
            let named = import.named();
            let source = moved_along(&named, to, from);
            let Some((source, there)) = source.zip(named.parent()) else { continue };
            let arriving = self.follow(rules, &source);
            if !arriving.exists || arriving.end.kind != Kind::File {
                continue;
            }
            let leaks = match self.allows(&arriving.end, Action::Read) {
                true => self.first_leak(rules, there, mentions_in(&arriving.end)?)?.is_some(),
                // A copy leaves such a file out, but not a link to it.
                false => job == TreeJob::Move || !arriving.spellings.is_empty(),
            };
            if leaks {
                let file = self.name_if_listed(&import.file);
                return Ok(Some(format!("an `@` in {file} would then lead to a file that may not be read")));
            }
        }
        Ok(None)
    }

    fn is_unreadable(&self, rules: &Rules<'_>, directory: &Path, word: &str, is_clear: bool) -> bool {
        let path = resolve(directory, word);
        let located = self.follow(rules, &path);
        // `@/components/Button` and `@~/lib` are a bundler's aliases. Only the top of such a path is looked at, so that
        // a refusal tells little of what lies outside.
        let has_real_top = || match Path::new(word).iter().next().and_then(|first| first.to_str()) {
            Some("~") => expand_home(&Path::new(word).iter().take(2).collect::<PathBuf>()).exists(),
            _ if self.authorizer.roots().is_on_other_share(&path) => true,
            _ => !Path::new(word).has_root() || path.iter().take(3).collect::<PathBuf>().exists(),
        };
        let counts = match located.end.by_root.is_empty() {
            // Another program reads outside the roots in any case.
            true if self.is_other_program => false,
            true => (word.contains(std::path::is_separator) || !located.spellings.is_empty()) && has_real_top(),
            false if located.exists => located.end.kind != Kind::Directory,
            false => {
                is_clear
                    || (located.end.is(RuleKind::Forbidden)
                        && word.contains(['.', '/'])
                        && !word.ends_with(|c: char| c.is_ascii_punctuation()))
            }
        };
        counts && located.spellings.iter().chain([&located.end]).any(|entry| !self.allows(entry, Action::Read))
    }
}
