//! Answers a client's hooks: before one of its own tools runs, and before a prompt goes to the model.
//!
//! An event becomes a list of *uses* of paths, and each use a plan for `authz`. The hook sees only what a call names, so
//! a script can still reach any file. It never allows and never rewrites: it denies, asks, or has no objection.

mod arguments;
mod branches;
mod event;
mod patch;
mod paths;
mod programs;
mod shell;
mod words;

use std::path::{Component, Path, PathBuf};

pub use self::event::{Client, Event, EventError};
use crate::authz::{Content, Deletion, Expects, Operation, Refusal, Search, Session};
use crate::fs::{self, MOST_DIFF_BYTES};
use crate::policy::Action;
use crate::printable;
use crate::sandbox::{Obstacle, normalize, real_path};
use crate::text::Text;

/// What a client's tool is about to do to an absolute path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    path: PathBuf,
    how: How,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum How {
    /// Reads a file, or lists a directory.
    Read,
    /// The same for a word that need not be meant as a path. It counts if it leads to something, and to a directory
    /// only if `is_likely_path`: the `secrets` of `kubectl get secrets` is no folder.
    Word {
        is_likely_path: bool,
    },
    Search(Search),
    /// `None` if the content is not known.
    Write(Option<String>),
    Edit(Vec<Replacement>),
    /// Changes its times or its mode, or makes an empty file.
    Touch,
    MakeDirectory,
    Delete,
    /// Runs Palisade itself so that it may change the rules.
    ChangeRules,
    MoveTo(PathBuf),
    CopyTo(PathBuf),
    /// Copies each entry of a directory into this one.
    CopyContentsTo(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Replacement {
    old: String,
    new: String,
    is_for_all: bool,
}

/// Gives the requests that a person must approve first, in words.
pub fn judge(session: &Session<'_>, uses: &[Use]) -> Result<Vec<String>, Refusal> {
    for Use { path, how } in uses {
        if session.authorizer.roots().is_on_other_share(path) {
            return Err(Refusal::failed("use", &printable::name(path), &Obstacle::OtherShare));
        }
        // A program follows a link before it takes a `..`, and a client's own tool may do the opposite.
        let has_way_up = path.components().any(|part| part == Component::ParentDir);
        for path in std::iter::once(path.components().collect()).chain(has_way_up.then(|| normalize(path))) {
            Judge { session, path: &path }.judge(how)?;
        }
        session.control.check().map_err(|stopped| Refusal::failed("judge", "the call", &stopped))?;
    }
    let mut to_approve: Vec<_> =
        session.take_assumed_approvals().iter().map(|it| session.request_in_words(it)).collect();
    to_approve.sort();
    to_approve.dedup();
    Ok(to_approve)
}

struct Judge<'j> {
    session: &'j Session<'j>,
    path: &'j Path,
}

impl Judge<'_> {
    fn judge(&self, how: &How) -> Result<(), Refusal> {
        let (path, target) = (self.path, |path: &Path| self.session.target_at(path.into()));
        let (exists, is_served) = (path.symlink_metadata().is_ok(), self.is_served(path));
        match how {
            How::MoveTo(to) | How::CopyTo(to) if !(is_served && exists) => {
                Judge { path: to, ..*self }.judge(&How::Write(None))
            }
            How::CopyContentsTo(to) if self.is_served(to) => self.copy_contents(to),
            How::Search(search) if !is_served => self.session.judge_search(path, search),
            _ if !is_served => Ok(()),
            How::Read => self.authorize(if path.is_dir() { Operation::List } else { Operation::Read }),
            How::Word { is_likely_path } if exists && (*is_likely_path || !path.is_dir()) => self.judge(&How::Read),
            How::Word { is_likely_path } => match path.ancestors().find(|folder| folder.is_dir()) {
                Some(folder) if *is_likely_path => Judge { path: folder, ..*self }.judge(&How::Read),
                _ => Ok(()),
            },
            How::Search(_) if !path.is_dir() => self.judge(&How::Read),
            How::Search(search) => self.judge(&How::Read).and_then(|()| self.session.judge_search(path, search)),
            How::Write(Some(content)) => self.write(content.clone()),
            How::Write(None) => self.authorize(Operation::WriteUnseen),
            How::Edit(replacements) => self.edit(replacements),
            How::Touch if exists => self.authorize(Operation::Modify),
            How::Touch => self.write(String::new()),
            How::MakeDirectory if exists => Ok(()),
            How::MakeDirectory => self.authorize(Operation::CreateDirectory),
            How::ChangeRules => self.authorize(Operation::ChangeRules),
            How::Delete if !exists => Ok(()),
            How::Delete => self.authorize(Operation::Delete(Deletion::Anything)),
            How::MoveTo(to) if !self.is_served(to) => self.judge(&How::Delete),
            How::MoveTo(to) => self.authorize(Operation::Rename { to: target(to), is_exchange: false }),
            How::CopyContentsTo(_) => self.judge(&How::Read),
            How::CopyTo(to) if !self.is_served(to) => self.judge(&How::Read),
            How::CopyTo(to) if path.is_dir() => self.authorize(Operation::Copy(target(to))),
            How::CopyTo(to) => {
                self.judge(&How::Read).and_then(|()| Judge { path: to, ..*self }.judge(&How::Write(self.content())))
            }
        }
    }

    #[expect(clippy::disallowed_methods, reason = "each name is judged before it is used")]
    fn copy_contents(&self, to: &Path) -> Result<(), Refusal> {
        let Ok(entries) = std::fs::read_dir(self.path) else {
            return Judge { path: &to.join("*"), ..*self }.judge(&How::Write(None));
        };
        entries
            .flatten()
            .try_for_each(|it| Judge { path: &it.path(), ..*self }.judge(&How::CopyTo(to.join(it.file_name()))))
    }

    fn is_served(&self, path: &Path) -> bool {
        [normalize(path), real_path(path)].iter().any(|path| self.session.authorizer.roots().holding(path).is_some())
    }

    /// Passes on a denial, unless the path is outside the roots, or is ignored and lacks only a flag. Other failures are
    /// left to the client's tool.
    fn authorize(&self, operation: Operation<'_>) -> Result<(), Refusal> {
        match self.session.judge_other_tool(self.path.into(), operation) {
            Err(Refusal::Denied(denial)) => {
                let (entry, decision) = (&denial.ruling.entry, &denial.ruling.decision);
                let lacks_flag = denial.ruling.action != Action::ChangeRules && decision.reasons.is_empty();
                let is_left_alone = entry.by_root.is_empty() || (entry.is_ignored_or_on_request() && lacks_flag);
                if is_left_alone && decision.error.is_none() { Ok(()) } else { Err(Refusal::Denied(denial)) }
            }
            Ok(()) | Err(Refusal::Failed(_)) => Ok(()),
        }
    }

    fn write(&self, content: String) -> Result<(), Refusal> {
        let content = Text::new(content.into_bytes());
        self.authorize(Operation::Write { expects: Expects::Either, content: Some(&content as &dyn Content) })
    }

    /// `None` if it is no text of an ordinary size.
    fn content(&self) -> Option<String> {
        let (file, size) = fs::open(&self.session.read(self.session.target_at(self.path.into())).ok()?).ok()?;
        String::from_utf8(fs::read_all(&file, size, MOST_DIFF_BYTES).ok()??).ok()
    }

    /// Clients also match loosely, each in its own way. Then only the text that is added is known.
    fn edit(&self, replacements: &[Replacement]) -> Result<(), Refusal> {
        self.judge(&How::Read)?;
        let old = if self.path.exists() { self.content() } else { Some(String::new()) };
        let old = old.map(|text| text.replace("\r\n", "\n"));
        let replace = |text: String, Replacement { old, new, is_for_all }: &Replacement| {
            let places = text.matches(old.as_str()).count();
            (places == 1 || (places > 1 && *is_for_all && !old.is_empty())).then(|| text.replace(old.as_str(), new))
        };
        if let Some(new) = old.clone().and_then(|old| replacements.iter().try_fold(old, replace)) {
            return self.write(new);
        }
        self.authorize(Operation::WriteUnseen)?;
        self.write(replacements.iter().fold(old.unwrap_or_default(), |text, it| text + "\n" + &it.new))
    }
}
