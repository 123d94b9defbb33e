//! One thread for work that a reply should not wait for.

use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};

type Job = Box<dyn FnOnce() + Send>;

/// Runs `job` soon. When too many are waiting, the caller runs it.
pub fn aside(job: impl FnOnce() + Send + 'static) {
    static JOBS: LazyLock<SyncSender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = sync_channel::<Job>(4);
        // Without the thread the channel is closed, and every job comes back.
        let _ = std::thread::Builder::new().spawn(move || jobs.into_iter().for_each(|job| job()));
        sender
    });
    if let Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) = JOBS.try_send(Box::new(job)) {
        job();
    }
}
