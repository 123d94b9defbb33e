//! The tools. Each is declared once, and the listing, dispatch, `palisade call` and the reference page come from that.

mod arguments;
mod change_view;
mod changes;
mod content_search;
mod declaration;
mod edit;
mod encoding;
mod entries;
mod info;
mod line_selection;
mod list;
mod media;
mod name_search;
mod omissions;
mod pattern;
mod read;
mod read_plain;
mod reference;
mod replace;
mod reply;
mod switches;
#[cfg(test)]
mod tests;
mod tree;
mod walking;
mod write;
mod xml;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::{Map, Value};

use self::arguments::Checked;
pub use self::arguments::has_too_many_values;
pub use self::change_view::{ChangeView, change_heading};
pub use self::changes::{LIST_CHANGES, UNDO_CHANGE};
pub use self::declaration::{Effect, Group, Reach, Tool};
pub use self::info::{SYSTEM_RESOURCE, system_summary};
pub use self::reference::reference;
use self::reply::Failure;
pub use self::reply::{Block, MIN_BUDGET, Reply, WIRE_LIMIT};
pub use self::switches::{SwitchError, UnknownTool, switches};
use crate::authz::{Approver, Authorizer, Operation, Outcome, Plan, Session, Target};
use crate::budget::Budget;
use crate::control::Control;
use crate::fs::{self, Applied, Staged};
use crate::hashline::Memory;
use crate::index::{Index, Limits};
use crate::printable::count;
use crate::sandbox::Confinement;

pub static TOOLS: [&Tool; 31] = [
    &read::READ_TEXT_FILE,
    &edit::EDIT_TEXT_FILE,
    &write::WRITE_TEXT_FILE,
    &read::READ_FILE,
    &read::READ_MULTIPLE_FILES,
    &media::READ_MEDIA_FILE,
    &write::WRITE_FILE,
    &write::CREATE_FILE,
    &write::MODIFY_FILE,
    &edit::EDIT_FILE,
    &replace::REPLACE_IN_FILES,
    &entries::CREATE_DIRECTORY,
    &list::LIST_DIRECTORY,
    &list::LIST_DIRECTORY_WITH_SIZES,
    &tree::DIRECTORY_TREE,
    &name_search::SEARCH_FILES,
    &name_search::FIND_FILES_BY_EXTENSION,
    &content_search::REGEX_SEARCH_CONTENT,
    &entries::MOVE_FILE,
    &entries::COPY_FILE,
    &entries::DELETE_FILE,
    &entries::DELETE_DIRECTORY,
    &LIST_CHANGES,
    &UNDO_CHANGE,
    &info::GET_FILE_INFO,
    &info::GET_PERMISSIONS,
    &info::LIST_ALLOWED_DIRECTORIES,
    &xml::XML_TO_JSON,
    &xml::XML_TO_JSON_STRING,
    &xml::XML_QUERY,
    &xml::XML_STRUCTURE,
];

pub fn find(name: &str) -> Result<&'static Tool, UnknownTool> {
    TOOLS.iter().copied().find(|tool| tool.name == name).ok_or_else(|| UnknownTool::new(name))
}

/// All that the tools share from call to call.
pub struct Toolbox {
    pub authorizer: Authorizer,
    pub confinement: Confinement,
    pub index: Index,
    budget: Budget,
    memory: Memory,
}

/// One call in progress.
struct Call<'a> {
    toolbox: &'a Toolbox,
    session: &'a Session<'a>,
    budget: Budget,
    quick_limit: u64,
    /// What there is to say about a change, whichever tool made it. It follows the tool's own reply.
    remarks: Mutex<Vec<String>>,
}

impl Call<'_> {
    /// Fails if `work`, in bytes of a file, is too much for the transport's thread. Call it before recording anything as shown.
    fn require_quick(&self, work: u64) -> Result<(), Failure> {
        if work <= self.quick_limit { Ok(()) } else { Err(Failure::NotQuick) }
    }

    fn commit(&self, operations: Vec<(Target, Operation<'_>)>, files: &[Staged]) -> Result<Applied, Failure> {
        let applied = fs::commit(self.session, operations, files)?;
        self.take_note_of(&applied);
        Ok(applied)
    }

    /// What follows every change, an undo too.
    fn take_note_of(&self, applied: &Applied) {
        applied.moved.iter().for_each(|(from, to)| self.toolbox.memory.record_move(from, to));
        self.remark_on_hidden(applied.newly_hidden, "entry is now", "entries are now");
        self.remarks.lock().extend(applied.remarks.iter().cloned());
    }

    /// Judges the plan of a dry run as the real one would be.
    fn authorize_dry_run<'p>(
        &self,
        operations: impl IntoIterator<Item = (Target, Operation<'p>)>,
    ) -> Result<(), Failure> {
        let permit = self.session.authorize(&Plan::to_judge(operations))?;
        self.remark_on_hidden(permit.newly_hidden, "entry would be", "entries would be");
        Ok(())
    }

    fn remark_on_hidden(&self, hidden: usize, one: &str, many: &str) {
        let entries = count(hidden, &format!("existing {one}"), &format!("existing {many}"));
        self.remarks.lock().extend((hidden > 0).then(|| format!("{entries} hidden.")));
    }
}

impl Toolbox {
    pub fn new(authorizer: Authorizer, budget: Budget, confinement: Confinement) -> Self {
        Self { authorizer, confinement, index: Index::new(Limits::DEFAULT), budget, memory: Memory::default() }
    }

    /// The tools that are switched on, and whose action a flag or a `--policy` permit covers.
    pub fn listed(&self) -> Vec<&'static Tool> {
        let control = Control::default();
        let session = self.authorizer.session("", &control);
        let is_off =
            |tool: &Tool| self.authorizer.flags().switched_off.iter().any(|switch| switch.tools.contains(&tool.name));
        let is_covered =
            |tool: &Tool| tool.needs.is_empty() || tool.needs.iter().any(|action| session.may_ever(*action));
        TOOLS.iter().copied().filter(|tool| !is_off(tool) && is_covered(tool)).collect()
    }

    pub fn call(&self, tool: &'static Tool, arguments: Map<String, Value>, by: Approver, control: &Control) -> Reply {
        self.run(tool, arguments, by, control, u64::MAX).unwrap_or_default()
    }

    /// Runs a call that only reads a little, and so is done about as soon as another thread could have taken it.
    /// Any other gives `None`, and leaves no trace.
    pub fn call_if_quick(&self, tool: &'static Tool, arguments: &Map<String, Value>, by: &Approver) -> Option<Reply> {
        const LITTLE: u64 = 1 << 20;
        let may_be = tool.reach == Reach::Named && tool.effect == Effect::Reads;
        may_be.then(|| self.run(tool, arguments.clone(), by.clone(), &Control::quick(), LITTLE)).flatten()
    }

    fn run(
        &self,
        tool: &'static Tool,
        arguments: Map<String, Value>,
        approver: Approver,
        control: &Control,
        quick_limit: u64,
    ) -> Option<Reply> {
        let session = self.authorizer.session(tool.name, control).with_approver(approver);
        let run = || {
            session.admit()?;
            let arguments = Checked::new(tool, arguments)?;
            let budget =
                arguments.max_response_bytes().map_or(self.budget, |asked| self.budget.at_most(asked.max(MIN_BUDGET)));
            let call = Call { toolbox: self, session: &session, budget, quick_limit, remarks: Mutex::default() };
            let mut reply = (tool.handler.run)(&call, arguments)?;
            reply.blocks.extend(call.remarks.into_inner().into_iter().map(Block::Text));
            Ok(reply)
        };
        let result = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
            Err(Failure::Partial("Palisade hit an internal error, and this call may not have finished. Check the result, and report the error.".into()))
        });
        session.finish(match &result {
            // It met a rule file that is being saved, and could not wait.
            _ if quick_limit < u64::MAX && control.is_cancelled() => return None,
            Ok(_) => Outcome::Ok,
            Err(Failure::Denied(_)) => Outcome::Denied,
            Err(Failure::NotQuick) => return None,
            Err(_) => Outcome::Failed,
        });
        let question = session.take_question().filter(|_| result.is_err() || tool.effect == Effect::Reads);
        if let (Err(Failure::Denied(message)), None) = (&result, &question) {
            session.note_denial(message.clone());
        }
        Some(Reply { question, ..result.unwrap_or_else(|failure| failure.into_reply(tool.effect, self.budget)) })
    }

    /// Where a call's path arguments lead for now, for putting calls in order.
    pub fn guess_paths(&self, tool: &Tool, arguments: &Map<String, Value>) -> Vec<PathBuf> {
        // These depend on every change that was sent before them.
        if [LIST_CHANGES.name, UNDO_CHANGE.name].contains(&tool.name) {
            return self
                .authorizer
                .roots()
                .iter()
                .flat_map(|root| self.authorizer.roots().guess(&root.path.to_string_lossy()))
                .collect();
        }
        let paths = arguments::paths_in(tool.fields(), arguments, read::MOST_PATHS);
        paths.iter().flat_map(|path| self.authorizer.roots().guess(path)).collect()
    }
}
