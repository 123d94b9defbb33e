//! Tells the person why something was refused. The command itself gets only an error number.

use foldhash::HashSet;
use parking_lot::Mutex;
use rustix::termios::LocalModes;

use crate::authz::{Refusal, Session};
use crate::journal::Digest;

/// Past this many, refusals are no longer told.
const MOST_TOLD: usize = 10_000;

pub(super) struct Reporter {
    pub tell: fn(&str),
    told: Mutex<HashSet<Digest>>,
}

impl Reporter {
    pub fn new(tell: fn(&str)) -> Self {
        Self { tell, told: Mutex::default() }
    }

    /// Once for each path.
    pub fn report(&self, session: &Session<'_>, refusal: &Refusal) {
        let message = refusal.to_string();
        let subject = match refusal {
            Refusal::Denied(denial) => Digest::of(denial.ruling.entry.path().as_os_str().as_encoded_bytes()),
            Refusal::Failed(_) => Digest::of(message.as_bytes()),
        };
        let mut told = self.told.lock();
        if told.len() == MOST_TOLD || !told.insert(subject) {
            return;
        }
        drop(told);
        // A line would garble the screen of an editor or an agent client.
        let terminal = rustix::termios::tcgetattr(std::io::stderr());
        if terminal.map_or(true, |settings| settings.local_modes.contains(LocalModes::ICANON)) {
            (self.tell)(&message);
        }
        session.note_denial(message);
    }
}
