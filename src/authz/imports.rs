//! Claude Code and Gemini CLI paste the file after an `@path` in their instructions into the prompt. Adding one for a
//! path that the agent may not read would show that file, so it needs `change_rules`.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::locate::Located;
use super::rule_changes::start_of;
use super::{Content, Session};
use crate::policy::{Action, Entry, Rules};
use crate::sandbox::{Kind, LastLink, Place, expand_home, normalize};
use crate::text::MAX_TEXT_BYTES;

pub(super) const IMPORTS: &str = "an `@` in it names a path that may not be read, and clients paste such files in";
const MARKDOWN: [&str; 6] = ["md", "markdown", "mdx", "mdc", "mdown", "mkd"];

fn is_markdown(file: &Entry) -> bool {
    Path::new(&file.name).extension().is_some_and(|it| MARKDOWN.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

/// What a client would read if the entry at `from` became `to`. `None` unless that is a Markdown file, or a link
/// named like one, which stands for an import of its target.
fn text_as_markdown(from: &Place, to: &Entry) -> io::Result<Option<Vec<u8>>> {
    let mut text = Vec::new();
    match to.kind {
        Kind::File if is_markdown(to) => drop(from.open()?.take(MAX_TEXT_BYTES as u64).read_to_end(&mut text)?),
        Kind::Link if is_markdown(to) => {
            text = format!("@./{}", from.read_link()?.display()).replace(' ', "\\ ").replace("@.//", "@/").into_bytes()
        }
        _ => return Ok(None),
    }
    Ok(Some(text))
}

/// Each way in which a client might read the words after an `@`, and whether that reading is the likely one.
fn mentions(text: &[u8]) -> BTreeSet<(String, bool)> {
    const LONGEST: usize = 4096;
    let mut found = BTreeSet::new();
    for at in memchr::memchr_iter(b'@', text) {
        // An e-mail address or a version has a letter or a digit before it.
        if at.checked_sub(1).and_then(|before| text.get(before)).is_some_and(u8::is_ascii_alphanumeric) {
            continue;
        }
        let rest = text.get(at + 1..).unwrap_or_default();
        let is_end = |(index, byte): (usize, &u8)| byte.is_ascii_whitespace() && !rest[..index].ends_with(b"\\");
        let length = rest.iter().enumerate().take(LONGEST).position(is_end).unwrap_or(rest.len().min(LONGEST));
        let word = String::from_utf8_lossy(&rest[..length]).replace("\\ ", " ");
        let word = word.split(|c: char| c != ' ' && c.is_whitespace()).next().unwrap_or_default();
        let before_markup = word.split(['#', '`', '*', '<', '>', '[', ']', '(', ')', '"', '\'', ',', '|', '\\']).next();
        let likely = before_markup.unwrap_or(word).trim_end_matches(['.', ';', ':', '!', '?', '_', '~']);
        let others = [Some(word), word.split('#').next(), before_markup].into_iter().flatten();
        found.extend(others.filter(|other| *other != likely).map(|other| (other.to_owned(), false)));
        found.insert((likely.to_owned(), likely.contains(['.', '/'])));
    }
    found.retain(|(word, _)| !word.is_empty() && !word.contains('\0'));
    found
}

impl Session<'_> {
    /// `is_instructions` says that the file is one whatever its name, as the target of a linked AGENTS.md is.
    pub(super) fn adds_imports(
        &self,
        rules: &Rules<'_>,
        file: &Located,
        new: &dyn Content,
        is_instructions: bool,
    ) -> io::Result<bool> {
        let names = || file.spellings.iter().chain([&file.end]);
        if !names().any(is_markdown) && !(is_instructions && file.end.name != ".gitignore") {
            return Ok(false);
        }
        let imports = |text: &[u8]| {
            let each = names().map(|name| self.unreadable_imports(rules, name, text));
            each.collect::<io::Result<Vec<_>>>().map(|sets| sets.into_iter().flatten().collect::<BTreeSet<_>>())
        };
        let after = imports(&new.start(MAX_TEXT_BYTES)?)?;
        Ok(!after.is_empty() && (!file.exists || !after.is_subset(&imports(&start_of(&file.end, MAX_TEXT_BYTES)?)?)))
    }

    /// Whether the file `from` would import more as `to`. A link stands for its target.
    pub(super) fn brings_imports(&self, from: &Entry, to: &Entry) -> io::Result<bool> {
        let Some(text) = text_as_markdown(&from.place(), to)? else { return Ok(false) };
        let rules = self.rules();
        let after = self.unreadable_imports(&rules, to, &text)?;
        Ok(!after.is_empty()
            && (!is_markdown(from) || after.len() > self.unreadable_imports(&rules, from, &text)?.len()))
    }

    /// Whether what is `staged` would import something that may not be read as `to`.
    pub(super) fn restores_imports(&self, after: &Rules<'_>, staged: &Place, to: &Entry) -> io::Result<bool> {
        let Some(text) = text_as_markdown(staged, to)? else { return Ok(false) };
        Ok(!self.unreadable_imports(after, to, &text)?.is_empty())
    }

    fn unreadable_imports(&self, rules: &Rules<'_>, file: &Entry, text: &[u8]) -> io::Result<BTreeSet<PathBuf>> {
        let (directory, mut found) = (file.parent.folder.path(), BTreeSet::new());
        for (word, is_likely) in mentions(text) {
            self.control.check().map_err(io::Error::other)?;
            let path = normalize(&directory.join(expand_home(word.as_ref())));
            let located = self.locate(rules, &self.target_at(path.clone()), LastLink::Follow, Kind::File);
            let counts = match located.end.by_root.is_empty() {
                // `@/components/Button` is a bundler's alias. Only the top of a path is looked at, to tell little.
                true if Path::new(&word).has_root() => is_likely && path.iter().take(3).collect::<PathBuf>().exists(),
                true => is_likely,
                // `@media` and `@alice` are no paths, unless there is such a file.
                false if located.exists => located.end.kind != Kind::Directory,
                false => is_likely,
            };
            let mut entries = located.spellings.iter().chain([&located.end]);
            if counts && entries.any(|entry| !self.allows(entry, Action::Read)) {
                found.insert(path);
            }
        }
        Ok(found)
    }
}
