//! The clock, the stop button and the progress count of one call, shared with whoever waits for it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Why a call gave up before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stopped {
    #[error("the call was cancelled")]
    Cancelled,
    #[error("the limit of 30 s for one call was reached")]
    TimeLimit,
}

#[derive(Debug, Default)]
pub struct Control {
    deadline: std::sync::OnceLock<Instant>,
    cancelled: AtomicBool,
    progress: AtomicU64,
    /// The call runs on the transport's thread, where it must not wait.
    is_quick: bool,
}

impl Control {
    /// For a command that a person waits for, and can interrupt.
    pub fn unlimited() -> Self {
        Self { deadline: (Instant::now() + Duration::from_secs(u32::MAX.into())).into(), ..Self::default() }
    }

    pub fn quick() -> Self {
        Self { is_quick: true, ..Self::default() }
    }

    /// Waits, and says whether to go on. A quick call is cancelled instead, to be run again on a thread of its own.
    pub fn pause(&self, time: Duration) -> bool {
        if self.is_quick {
            self.cancel()
        } else {
            std::thread::sleep(time)
        }
        !self.is_cancelled()
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Whether to go on. The clock starts at the first check, so time spent queueing does not count.
    pub fn check(&self) -> Result<(), Stopped> {
        let now = Instant::now();
        if self.cancelled.load(Relaxed) {
            Err(Stopped::Cancelled)
        } else if now > *self.deadline.get_or_init(|| now + TIME_LIMIT) {
            Err(Stopped::TimeLimit)
        } else {
            Ok(())
        }
    }

    /// Counts work done, in entries or blocks, and says whether to go on.
    pub fn advance(&self, work: usize) -> Result<(), Stopped> {
        self.progress.fetch_add(work as u64, Relaxed);
        self.check()
    }

    pub fn progress(&self) -> u64 {
        self.progress.load(Relaxed)
    }

    #[cfg(test)]
    pub fn expired() -> Self {
        Self { deadline: (Instant::now() - Duration::from_millis(1)).into(), ..Self::default() }
    }
}

/// Checks a [`Control`] from a tight loop, in which reading the clock at each step would cost more than the step.
#[derive(Debug)]
pub struct PeriodicCheck<'a> {
    control: &'a Control,
    steps: u32,
}

impl<'a> PeriodicCheck<'a> {
    pub fn new(control: &'a Control) -> Self {
        Self { control, steps: 0 }
    }

    /// Counts one short step, and says whether to go on.
    pub fn step(&mut self) -> Result<(), Stopped> {
        self.steps = self.steps.wrapping_add(1);
        if self.steps.is_multiple_of(1024) { self.control.check() } else { Ok(()) }
    }
}
