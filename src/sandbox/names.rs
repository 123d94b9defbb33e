//! When two spellings are one name.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use unicode_normalization::UnicodeNormalization;

use super::{Folder, Metadata, Stamp, file_id, platform};

/// A name without regard to letter case and Unicode form.
pub fn fold(name: &[u8]) -> Cow<'_, [u8]> {
    // Without an early exit the loop is vectorised, which makes it the quickest test for the usual name.
    if name.iter().fold(true, |plain, byte| plain & byte.is_ascii() & !byte.is_ascii_uppercase()) {
        Cow::Borrowed(name)
    } else if !name.is_ascii() {
        let mut folded = Vec::with_capacity(name.len());
        for chunk in name.utf8_chunks() {
            folded.extend(fold_text(chunk.valid()).bytes());
            folded.extend(chunk.invalid());
        }
        Cow::Owned(folded)
    } else {
        Cow::Owned(name.to_ascii_lowercase())
    }
}

pub fn fold_path(path: &Path) -> Vec<u8> {
    fold(path.as_os_str().as_encoded_bytes()).into_owned()
}

/// Going through upper case joins the letters that have two lower-case forms (σ and ς, s and ſ).
pub fn fold_text(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfc().collect()
}

/// A recent listing. Without it, a call on each file of a directory would list that directory once for each.
#[derive(Debug)]
pub(super) struct StoredNames {
    names: HashSet<OsString>,
    listed_at: Instant,
}

impl StoredNames {
    fn has(&self, name: &OsStr) -> bool {
        self.listed_at.elapsed() < Duration::from_secs(1) && self.names.contains(name)
    }
}

/// How a name that `dir` answers to is stored there. It differs on filesystems that disregard case or form.
pub(super) fn stored(dir: &Folder, name: OsString, found: &Metadata) -> std::io::Result<OsString> {
    if dir.stored_names.lock().as_ref().is_some_and(|stored| stored.has(&name)) {
        return Ok(name);
    }
    if !may_answer_to_another(dir, &name, found) && !platform::may_be_alias(&name) {
        return Ok(name);
    }
    let (_, entries) = platform::list(&*dir.handle()?, ".".as_ref())?;
    let names = entries.iter().map(|entry| entry.name.clone()).collect();
    *dir.stored_names.lock() = Some(Box::new(StoredNames { names, listed_at: Instant::now() }));
    let folded = fold(name.as_encoded_bytes());
    let exact = entries.iter().find(|entry| entry.name == name);
    let entry = exact.or_else(|| entries.iter().find(|entry| fold(entry.name.as_encoded_bytes()) == folded));
    // A short name looks like no stored one. It could belong to any of a file's hard links, so there must be just one.
    let mut same_file =
        entries.iter().filter(|it| dir.metadata(&it.name).is_ok_and(|it| file_id(&it) == file_id(found)));
    let entry = entry.or_else(|| same_file.next().filter(|_| same_file.next().is_none()));
    entry.map(|entry| entry.name.clone()).ok_or_else(|| std::io::Error::other("this is not the name that is stored"))
}

fn may_answer_to_another(dir: &Folder, name: &OsStr, found: &Metadata) -> bool {
    let is_ascii = name.is_ascii();
    if is_ascii && dir.tells_case_apart.load(Relaxed) {
        return false;
    }
    let is_missing = |other: String| dir.metadata(other.as_ref()).is_err();
    let mut others = other_spellings(name).peekable();
    let has_case = is_ascii && others.peek().is_some();
    let stands_alone = others.all(is_missing);
    // The entry must have been there all along, or its going away would pass for proof.
    if has_case && stands_alone && dir.metadata(name).is_ok_and(|now| Stamp::of(&now) == Stamp::of(found)) {
        dir.tells_case_apart.store(true, Relaxed);
    }
    !stands_alone
}

/// Tried on a name in the nearest directory that has one with letters. True if there is none.
pub fn disregards_case(folder: &Arc<Folder>) -> bool {
    let in_folder = |dir: &Arc<Folder>| {
        let (_, entries) = platform::list(&*dir.handle().ok()?, ".".as_ref()).ok()?;
        let other = entries.iter().filter(|it| it.name.is_ascii()).find_map(|it| other_spellings(&it.name).next())?;
        Some(dir.metadata(other.as_ref()).is_ok() && entries.iter().all(|it| it.name != *other))
    };
    folder.ancestors().filter(|dir| dir.is_opened()).find_map(in_folder).unwrap_or(true)
}

fn other_spellings(name: &OsStr) -> impl Iterator<Item = String> {
    let text = name.to_str().unwrap_or_default();
    let upper = text.to_uppercase();
    let case = if upper == text { text.to_lowercase() } else { upper };
    let forms = (!text.is_ascii()).then(|| [text.nfc().collect(), text.nfd().collect()]);
    std::iter::once(case).chain(forms.into_iter().flatten()).filter(move |other| other != text)
}

/// The only entry of `dir` that looks the same as a missing name.
pub(super) fn look_alike(dir: &Folder, name: &OsStr) -> Option<OsString> {
    let appearance = |text: &str| -> String {
        text.nfc().map(|c| if matches!(c, '\u{a0}' | '\u{202f}' | '\u{2007}') { ' ' } else { c }).collect()
    };
    let wanted = appearance(name.to_str().filter(|text| !text.is_ascii() || text.contains(' '))?);
    let (_, entries) = platform::list(&*dir.handle().ok()?, ".".as_ref()).ok()?;
    let mut alike = entries.into_iter().filter(|entry| entry.name.to_str().is_some_and(|n| appearance(n) == wanted));
    alike.next().filter(|_| alike.next().is_none()).map(|entry| entry.name)
}
