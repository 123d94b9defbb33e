//! The threads that a call may use beside its own.

use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The stack of every thread that runs a call. Walks recurse once for each level, up to their limit.
pub const STACK_BYTES: usize = 32 << 20;
const MOST_THREADS: usize = 12;
const MOST_IDLE_POOLS: usize = 2;

/// Runs `work` on threads of its own. In a shared pool a short walk would wait for a long one.
pub fn in_parallel<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static IDLE: Mutex<Vec<ThreadPool>> = Mutex::new(Vec::new());
    let build = || {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
        ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build().ok()
    };
    let idle = IDLE.lock().pop();
    let Some(pool) = idle.or_else(build) else { return work() };
    let result = pool.install(work);
    let mut idle = IDLE.lock();
    if idle.len() < MOST_IDLE_POOLS {
        idle.push(pool);
    }
    result
}

/// Runs a job that the reply need not wait for. When too many are waiting, the caller runs it.
pub fn in_background(job: impl FnOnce() + Send + 'static) {
    type Job = Box<dyn FnOnce() + Send>;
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
