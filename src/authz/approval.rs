//! Lets a person approve what Cedar denies, but would allow with `context.approved`.
//!
//! A call never waits for the person. It ends with a [`Question`], and is run again from its start with the answer. A
//! yes holds only for the very thing that was asked about, so a plan that comes out differently the second time is
//! refused. Walks never ask: an entry that needs approval to be seen stays hidden.

use parking_lot::Mutex;
use serde::Serialize;

use super::{Denial, Refusal, Ruling, Session};
use crate::journal::Digest;
use crate::policy::Action;

/// What a person's approval has to do with a ruling or a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// The verdict is the same with it and without.
    #[default]
    Irrelevant,
    /// It would allow the request, but there is nobody to ask.
    Missing,
    Asked,
    Refused,
    Given,
}

/// Who can approve the requests of a call.
#[derive(Clone, Debug, Default)]
pub enum Approver {
    #[default]
    Nobody,
    /// All counts as approved: a person has typed the command, or the session only finds out what needs approval.
    Assumed,
    /// A person, with what they have answered about this call so far.
    Person(Vec<Answer>),
}

/// What a call needs approved before it can go on.
#[derive(Clone, Debug)]
pub struct Question {
    /// Safe to print.
    pub text: String,
    subjects: Vec<Subject>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    subjects: Vec<Subject>,
    is_yes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    /// Reading or listing one path.
    Look(Digest),
    /// A whole plan, with its content and the state of its files.
    Plan(Digest),
}

#[derive(Debug, Default)]
pub(super) struct Approvals {
    approver: Approver,
    /// The denials that approval was assumed to lift, while a plan was judged.
    assumed: Mutex<Vec<Ruling>>,
    question: Mutex<Option<Question>>,
    /// For the audit log and the journal.
    pub outcome: Mutex<Approval>,
}

impl Question {
    pub fn answered(self, is_yes: bool) -> Answer {
        Answer { subjects: self.subjects, is_yes }
    }
}

impl Approvals {
    pub fn by(approver: Approver) -> Self {
        Self { approver, ..Self::default() }
    }

    pub fn is_by_nobody(&self) -> bool {
        matches!(self.approver, Approver::Nobody)
    }

    /// Gives the answer, or else adds `text` to the call's question.
    fn ask(&self, answers: &[Answer], subject: Subject, text: impl FnOnce() -> String) -> Approval {
        let approval = match answers.iter().find(|answer| answer.subjects.contains(&subject)) {
            Some(Answer { is_yes: true, .. }) => Approval::Given,
            Some(_) => Approval::Refused,
            None => Approval::Asked,
        };
        if approval == Approval::Asked {
            let mut question = self.question.lock();
            let question = question.get_or_insert(Question { text: String::new(), subjects: Vec::new() });
            if !question.subjects.contains(&subject) {
                question.text += &text();
                question.subjects.push(subject);
            }
        }
        let mut outcome = self.outcome.lock();
        *outcome = if *outcome == Approval::Asked { Approval::Asked } else { approval };
        approval
    }
}

impl Session<'_> {
    pub fn with_approver(self, approver: Approver) -> Self {
        Self { approvals: Approvals::by(approver), ..self }
    }

    /// What a person must answer before the call is run again. Its reply is then void.
    pub fn take_question(&self) -> Option<Question> {
        self.approvals.question.lock().take()
    }

    /// The client is to ask the person itself.
    pub fn note_question(&self) {
        *self.approvals.outcome.lock() = Approval::Asked;
    }

    /// The requests that were allowed only on the assumption of approval, since this was last called.
    pub fn take_assumed_approvals(&self) -> Vec<Ruling> {
        std::mem::take(&mut self.approvals.assumed.lock())
    }

    /// Whether a request that `denied` refuses only for want of approval has that.
    ///
    /// A change is assumed to have it until its whole plan is known. What is read cannot be taken back, so a read has
    /// a question of its own.
    pub(super) fn approval_of(&self, denied: &Ruling) -> Approval {
        let only_looks = matches!(denied.action, Action::Read | Action::List);
        match &self.approvals.approver {
            Approver::Nobody => return Approval::Missing,
            Approver::Person(answers) if only_looks => {
                let path = denied.entry.path();
                let subject = Subject::Look(Digest::of(path.as_os_str().as_encoded_bytes()));
                return self.approvals.ask(answers, subject, || format!("{}\n", self.request_in_words(denied)));
            }
            // Otherwise a failure of the change could tell whether the path exists.
            Approver::Person(_) => match self.ruling(&denied.entry, Action::List).approval {
                withheld @ (Approval::Asked | Approval::Refused) => return withheld,
                Approval::Irrelevant | Approval::Missing | Approval::Given => {}
            },
            Approver::Assumed => {}
        }
        self.approvals.assumed.lock().push(denied.clone());
        Approval::Given
    }

    /// The last word on a plan that is about to be applied. `describe` gives it in words, and a digest of all about it.
    pub fn require_approval(
        &self,
        describe: impl FnOnce(&[Ruling]) -> Result<(String, Digest), Refusal>,
    ) -> Result<(), Refusal> {
        let assumed = self.take_assumed_approvals();
        let Approver::Person(answers) = &self.approvals.approver else { return Ok(()) };
        let was_asked = answers.iter().flat_map(|answer| &answer.subjects).any(|it| matches!(it, Subject::Plan(_)));
        let Some(first) = assumed.first() else { return Ok(()) };
        let ((text, digest), shown) = (describe(&assumed)?, self.name_if_listed(&first.entry));
        let subject = Subject::Plan(digest);
        if was_asked && !answers.iter().any(|answer| answer.subjects.contains(&subject)) {
            let problem = "the files changed while the person was asked, so the answer is void. Make the call again";
            return Err(Refusal::failed(first.action.name(), &shown, &problem));
        }
        match self.approvals.ask(answers, subject, || text) {
            Approval::Given => Ok(()),
            approval => {
                let ruling = Ruling { approval, ..first.clone() };
                self.trace.forget_approved();
                self.record(&shown, &ruling, &ruling.entry);
                Err(Denial::new(format!("{} {shown}", ruling.action.name()), ruling, false).into())
            }
        }
    }

    /// Such as `edit db/a.sql, under ask_before_change db/** (AGENTS.md:2)`. It is for the person, who may see any name.
    pub fn request_in_words(&self, denied: &Ruling) -> String {
        let (action, path) = (denied.action, self.authorizer.roots().shown(&denied.entry.path()));
        format!("{} {path}: {}", action.name(), denied.decision.summary(action))
    }
}
