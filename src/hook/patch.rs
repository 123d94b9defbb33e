//! The files that a patch in Codex's format adds, changes, moves and deletes.

use std::path::Path;

use super::event::resolve;
use super::{How, Replacement, Use};

pub(super) fn uses(patch: &str, directory: &Path) -> Vec<Use> {
    let (mut uses, mut moves) = (Vec::<Use>::new(), Vec::new());
    for line in patch.lines() {
        let after = |marker: &str| line.trim().strip_prefix(marker).map(|path| resolve(directory, path.trim()));
        if let Some(path) = after("*** Add File:") {
            uses.push(Use { path, how: How::Write(Some(String::new())) });
        } else if let Some(path) = after("*** Delete File:") {
            uses.push(Use { path, how: How::Delete });
        } else if let Some(path) = after("*** Update File:") {
            uses.push(Use { path, how: How::Edit(Vec::new()) });
        } else if let Some((to, from)) = after("*** Move to:").zip(uses.last()) {
            // It arrives with its changes, which the move alone does not show.
            moves.push(Use { path: from.path.clone(), how: How::MoveTo(to.clone()) });
            moves.push(Use { path: to, how: How::Write(None) });
        } else if let Some(file) = uses.last_mut().filter(|_| !line.starts_with("*** ")) {
            add_line(&mut file.how, line);
        }
    }
    [uses, moves].concat()
}

fn add_line(how: &mut How, line: &str) {
    let (mark, text) = line.split_at_checked(1).unwrap_or((" ", line));
    match how {
        How::Write(Some(content)) => content.extend([text, "\n"]),
        How::Edit(hunks) => {
            if mark == "@" || hunks.is_empty() {
                hunks.push(Replacement::default());
            }
            let Some(Replacement { old, new, .. }) = hunks.last_mut().filter(|_| mark != "@") else { return };
            old.extend([text, "\n"].into_iter().filter(|_| mark != "+"));
            new.extend([text, "\n"].into_iter().filter(|_| mark != "-"));
        }
        _ => {}
    }
}
