//! What a reply says about how the document was read.

use crate::xml::{Job, notice};

/// How far reading got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    MaxBytes(u64),
    Interrupted(u64),
}

/// What was read although XML 1.0 forbids it. Programs write such files, and their meaning is not in doubt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerated {
    pub blanks_before_declaration: bool,
    /// The first control character that was written as a reference, such as `&#27;`.
    pub control_character: Option<char>,
}

#[derive(Clone, Copy, Debug)]
pub struct ReadReport {
    pub extent: Extent,
    pub tolerated: Tolerated,
}

impl ReadReport {
    pub fn notice(self, job: &Job<'_>) -> Option<String> {
        notice([self.extent.notice(job), self.tolerated.notice()])
    }
}

impl Extent {
    fn notice(self, job: &Job<'_>) -> Option<String> {
        let size = job.size;
        match self {
            Self::Whole => None,
            Self::MaxBytes(read) => Some(format!(
                "Partial: only the first {read} of {size} bytes were read, and open elements were closed. \
                 Leave out maxBytes to read it all."
            )),
            Self::Interrupted(read) => Some(format!(
                "Partial: the call was stopped or ran out of time with {read} of {size} bytes read. This is what was found so far; \
                 ask for less to get a full answer."
            )),
        }
    }
}

impl Tolerated {
    fn notice(self) -> Option<String> {
        let blanks = self.blanks_before_declaration.then(|| "white space before its XML declaration".to_owned());
        let control =
            self.control_character.map(|first| format!("references to control characters (&#{};)", u32::from(first)));
        let found = blanks.into_iter().chain(control).reduce(|first, second| format!("{first} and {second}"))?;
        Some(format!("Note: the file has {found}, which strict XML 1.0 parsers refuse."))
    }
}
