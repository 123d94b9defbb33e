//! Claude Code and Gemini CLI paste the file after an `@path` in their instructions into the prompt. Bringing one
//! together with a path that the agent may not read would show that file, so it needs `change_rules`.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::locate::Located;
use super::{Content, Session};
use crate::policy::{Action, Entry, RuleKind, Rules, is_markdown};
use crate::printable::excerpt;
use crate::sandbox::{Kind, LastLink, Place, expand_home, normalize};
use crate::text::MAX_TEXT_BYTES;

/// Each way in which a client might read the word after an `@`. True where it is clearly meant as a path, and false
/// where it counts only if there is such a file, as with `@media`, `@alice` or `"@scope/package"`.
type Mentions = BTreeMap<String, bool>;

fn mentions(text: &[u8]) -> Mentions {
    const LONGEST: usize = 4096;
    let mut found = Mentions::new();
    for at in memchr::memchr_iter(b'@', text) {
        // A client wants white space or the end of some markup before it, which e-mail addresses and code lack.
        let follows_space = match &text[..at] {
            [] | [.., b' ' | b'\t'..=b'\r'] => true,
            [.., b'*' | b'_' | b'~' | b'`' | b'[' | b']' | b')' | b'>' | b'|' | b';' | 0x80..] | [.., b'\\', _] => {
                false
            }
            _ => continue,
        };
        let rest = text.get(at + 1..).unwrap_or_default();
        let is_end = |(index, byte): (usize, &u8)| byte.is_ascii_whitespace() && !rest[..index].ends_with(b"\\");
        let length = rest.iter().enumerate().take(LONGEST).position(is_end).unwrap_or(rest.len().min(LONGEST));
        let word = String::from_utf8_lossy(&rest[..length]).replace("\\ ", " ");
        let word = word.split(|c: char| c != ' ' && c.is_whitespace()).next().unwrap_or_default();
        let before_markup = word.split(['#', '`', '*', '<', '>', '[', ']', '(', ')', '"', '\'', ',', '|', '\\']).next();
        let likely = before_markup.unwrap_or(word).trim_end_matches(['.', ';', ':', '!', '?', '_', '~']);
        for reading in [Some(word), word.split('#').next(), before_markup, Some(likely)].into_iter().flatten() {
            *found.entry(reading.to_owned()).or_default() |=
                reading == likely && follows_space && likely.contains(['.', '/']);
        }
    }
    found.retain(|word, _| !word.is_empty() && !word.contains('\0'));
    found
}

fn mentions_in(file: &Place) -> io::Result<Mentions> {
    let mut bytes = Vec::new();
    file.open()?.take(MAX_TEXT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(mentions(&bytes))
}

/// What the entry at `from` would import as `to`. A link with a Markdown name imports its target.
fn mentions_as(from: &Place, to: &Entry) -> io::Result<Mentions> {
    Ok(match to.kind {
        Kind::File if is_markdown(&to.name) => mentions_in(from)?,
        Kind::Link if is_markdown(&to.name) => [(from.read_link()?.to_string_lossy().into_owned(), true)].into(),
        _ => Mentions::new(),
    })
}

fn resolve(directory: &Path, word: &str) -> PathBuf {
    normalize(&directory.join(expand_home(word.as_ref())))
}

/// Why an import needs `change_rules`.
fn because_of(word: &str) -> String {
    format!(
        "clients paste in the file after `@{}`, which may not be read (without the `@` it is plain text)",
        excerpt(word)
    )
}

impl Session<'_> {
    /// `linked_from` are the folders in which a link with a Markdown name leads to the file.
    pub(super) fn import_in_write(
        &self,
        rules: &Rules<'_>,
        (file, linked_from): (&Located, Vec<PathBuf>),
        new: &dyn Content,
    ) -> io::Result<Option<String>> {
        let own_names = file.spellings.iter().chain([&file.end]).filter(|name| is_markdown(&name.name));
        let directories: Vec<PathBuf> = own_names.map(|name| name.parent.folder.path()).chain(linked_from).collect();
        let mut added = if directories.is_empty() { Mentions::new() } else { mentions(&new.start(MAX_TEXT_BYTES)?) };
        if file.exists && !added.is_empty() {
            let old = mentions_in(&file.end.place())?;
            added.retain(|word, is_clear| old.get(word).is_none_or(|was_clear| was_clear < is_clear));
        }
        for (word, is_clear) in added {
            self.control.check().map_err(io::Error::other)?;
            if directories.iter().any(|directory| self.is_unreadable(rules, directory, &word, is_clear)) {
                return Ok(Some(because_of(&word)));
            }
        }
        Ok(None)
    }

    /// What the entry `from` would import as `to` that it does not now. A link imports its target. `tops` are the two
    /// ends of the move or copy that it is part of.
    pub(super) fn import_in_transfer(
        &self,
        from: &Entry,
        to: &Entry,
        tops: (&Path, &Path),
    ) -> io::Result<Option<String>> {
        if !is_markdown(&to.name) {
            return Ok(None);
        }
        let words = mentions_as(&from.place(), to)?;
        let (rules, here, there) = (self.rules(), from.parent.folder.path(), to.parent.folder.path());
        let is_unchanged = |word: &str| {
            let (old, new) = (resolve(&here, word), resolve(&there, word));
            let goes_along = old.strip_prefix(tops.0).is_ok_and(|below| tops.1.join(below) == new);
            from.name == to.name && (old == new || goes_along)
        };
        let mut changed = words.iter().filter(|(word, _)| !is_unchanged(word));
        Ok(changed
            .find(|(word, is_clear)| self.is_unreadable(&rules, &there, word, **is_clear))
            .map(|(word, _)| because_of(word)))
    }

    /// What an undo would import by bringing back what is `staged` as `to`.
    pub(super) fn import_in_restore(
        &self,
        after: &Rules<'_>,
        staged: &Place,
        to: &Entry,
    ) -> io::Result<Option<String>> {
        let (words, directory) = (mentions_as(staged, to)?, to.parent.folder.path());
        let unreadable = words.iter().find(|(word, is_clear)| self.is_unreadable(after, &directory, word, **is_clear));
        Ok(unreadable.map(|(word, _)| because_of(word)))
    }

    /// An `@path` that already waits where a move would put a file that may not be read.
    pub(super) fn import_at_destination(
        &self,
        rules: &Rules<'_>,
        from: &Path,
        to: &Path,
    ) -> io::Result<Option<String>> {
        let files = self.authorizer.tracker.markdown_files().into_iter().filter(|path| !path.starts_with(from));
        for file in files.filter_map(|path| rules.entry_at(&path)).filter(|file| file.kind == Kind::File) {
            self.control.check().map_err(io::Error::other)?;
            for word in mentions_in(&file.place()).unwrap_or_default().into_keys() {
                let named = resolve(&file.parent.folder.path(), &word);
                let arriving = named.strip_prefix(to).ok().and_then(|below| rules.entry_at(&from.join(below)));
                if arriving.is_some_and(|entry| entry.kind == Kind::File && !self.allows(&entry, Action::Read)) {
                    return Ok(Some(format!(
                        "an `@` in {} would then name a file that may not be read",
                        self.name_if_listed(&file)
                    )));
                }
            }
        }
        Ok(None)
    }

    fn is_unreadable(&self, rules: &Rules<'_>, directory: &Path, word: &str, is_clear: bool) -> bool {
        let path = resolve(directory, word);
        let located = self.locate(rules, &self.target_at(path.clone()), LastLink::Follow, Kind::File);
        // `@/components/Button` and `@~/lib` are a bundler's aliases. Only the top of such a path is looked at, so that
        // a refusal tells little of what lies outside.
        let has_real_top = || match Path::new(word).iter().next().and_then(|first| first.to_str()) {
            Some("~") => expand_home(&Path::new(word).iter().take(2).collect::<PathBuf>()).exists(),
            _ => !Path::new(word).has_root() || path.iter().take(3).collect::<PathBuf>().exists(),
        };
        let counts = match located.end.by_root.is_empty() {
            true => (word.contains('/') || !located.spellings.is_empty()) && has_real_top(),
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
