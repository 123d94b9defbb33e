//! Makes a call wait for the changes to its paths that arrived before it. Calls on other paths do not wait.

use std::path::PathBuf;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::tools::{Effect, Reach, Tool};

struct Claim {
    paths: Vec<PathBuf>,
    /// False for a replacement across a tree, which may search for a long time before it changes anything.
    holds_up_reads: bool,
    /// Closes when the call is done.
    done: watch::Receiver<()>,
}

/// The changing calls that have arrived and are not done.
#[derive(Default)]
pub(super) struct Order(Mutex<Vec<Claim>>);

/// A call's place in line, held until the call is done.
#[derive(Default)]
pub(super) struct Ticket {
    ahead: Vec<watch::Receiver<()>>,
    _running: Option<watch::Sender<()>>,
}

impl Order {
    pub fn join(&self, tool: &Tool, paths: impl FnOnce() -> Vec<PathBuf>) -> Ticket {
        let mut claims = self.0.lock();
        claims.retain(|claim| claim.done.has_changed().is_ok());
        let changes = tool.effect != Effect::Reads;
        if !changes && claims.is_empty() {
            return Ticket::default();
        }
        let paths = paths();
        let is_ahead = |claim: &&Claim| {
            (changes || claim.holds_up_reads)
                && claim
                    .paths
                    .iter()
                    .any(|earlier| paths.iter().any(|path| path.starts_with(earlier) || earlier.starts_with(path)))
        };
        let ahead = claims.iter().filter(is_ahead).map(|claim| claim.done.clone()).collect();
        let running = changes.then(|| {
            let (running, done) = watch::channel(());
            claims.push(Claim {
                paths,
                holds_up_reads: !(tool.effect == Effect::Edits && tool.reach == Reach::Open),
                done,
            });
            running
        });
        Ticket { ahead, _running: running }
    }

    /// Waits for every change that has arrived.
    pub async fn settled(&self) {
        let ahead = self.0.lock().iter().map(|claim| claim.done.clone()).collect();
        Ticket { ahead, _running: None }.turn().await;
    }
}

impl Ticket {
    pub fn is_first(&self) -> bool {
        self.ahead.is_empty()
    }

    pub async fn turn(&mut self) {
        for earlier in &mut self.ahead {
            let _closed = earlier.changed().await;
        }
    }
}
