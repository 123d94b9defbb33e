//! Recognises content that carries marks of a reply rather than of the file.
//!
//! Such content is refused and never repaired. A mark that the replaced text already holds is the file's own.

use bstr::ByteSlice;

use super::anchor::Anchor;
use super::error::EditProblem;
use super::render::{CUT_CLOSING, CUT_OPENING, FOOTER_KEYS, PAGE_OPENING, STAND_INS};
use crate::text::{CR_ENDINGS_NOTICE, NOT_UTF8_NOTICE, Text, line_tag};

/// Checks `content` that is to take the place of `replaced` in `file`.
pub(super) fn check_content(content: &str, replaced: &[u8], file: &Text) -> Result<(), EditProblem> {
    if is_tagged_reply(content) && !replaced.to_str().is_ok_and(is_tagged_reply) {
        return Err(EditProblem::PastedTags);
    }
    if count_notices(content.as_bytes()).checked_sub(1).is_some_and(|allowed| count_notices(replaced) <= allowed) {
        return Err(EditProblem::PastedNotice);
    }
    check_stand_ins(content.as_bytes(), replaced)?;
    Ok(file.check_can_hold(content)?)
}

/// Refuses to write a stand-in over the bytes it was shown for.
pub(super) fn check_stand_ins(content: &[u8], replaced: &[u8]) -> Result<(), EditProblem> {
    if content.is_ascii() {
        return Ok(());
    }
    let count = |bytes: &[u8], character: char| bytes.find_iter(character.encode_utf8(&mut [0; 4])).count();
    let adds = |shown| count(content, shown).checked_sub(1).is_some_and(|allowed| count(replaced, shown) <= allowed);
    let hides = |hidden| replaced.lines().any(|line| line.find_char(hidden).is_some());
    if adds(char::REPLACEMENT_CHARACTER) && !replaced.is_utf8() {
        return Err(EditProblem::StandIn(char::REPLACEMENT_CHARACTER));
    }
    match STAND_INS.iter().find(|&&(hidden, shown)| adds(shown) && hides(hidden)) {
        Some(&(_, shown)) => Err(EditProblem::StandIn(shown)),
        None => Ok(()),
    }
}

fn is_tagged_reply(content: &str) -> bool {
    let is_frame = |line: &str| {
        matches!(line, "" | "---" | "...")
            || [NOT_UTF8_NOTICE, CR_ENDINGS_NOTICE].iter().any(|notice| line == notice.trim_end())
            || FOOTER_KEYS.iter().any(|key| line.starts_with(key))
    };
    let mut lines = content.lines().filter(|line| !is_frame(line)).peekable();
    lines.peek().is_some() && lines.all(is_tagged_line)
}

fn is_tagged_line(line: &str) -> bool {
    // The tag of a line with a stand-in is over bytes that the reply did not show, so it cannot be checked.
    let is_stand_in = |c| c == char::REPLACEMENT_CHARACTER || STAND_INS.iter().any(|&(_, shown)| shown == c);
    line.split_once('|').is_some_and(|(anchor, text)| {
        Anchor::parse(anchor)
            .is_some_and(|anchor| anchor.tag == line_tag(text.as_bytes()) || text.contains(is_stand_in))
    })
}

/// Counts notices where a reply puts them. Prose that mentions one in mid-line does not count.
fn count_notices(bytes: &[u8]) -> usize {
    let after = |at: usize| bytes.get(at..).unwrap_or_default();
    let cuts = bytes.find_iter(CUT_OPENING).filter(|at| {
        let rest = after(at + CUT_OPENING.len());
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let closed = rest.get(digits..).and_then(|rest| rest.strip_prefix(CUT_CLOSING.as_bytes()));
        digits > 0 && matches!(closed, Some([] | [b'\r' | b'\n', ..]))
    });
    let pages = bytes.find_iter(PAGE_OPENING).filter(|&at| {
        let starts_line = at == 0 || after(at - 1).starts_with(b"\n");
        starts_line && after(at + PAGE_OPENING.len()).first().is_some_and(u8::is_ascii_digit)
    });
    cuts.count() + pages.count()
}
