//! The threads that a call may use beside its own.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::control::{Control, Stopped};

/// The stack of every thread that runs a call. Walks recurse once for each level, up to their limit.
pub const STACK_BYTES: usize = 32 << 20;
const MOST_THREADS: usize = 12;
/// How many pools may have a thread for each core. Each thread holds a few files open, and descriptors are few.
const MOST_FULL_POOLS: usize = 2;
/// How often a call that waits for another thread looks whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

static MAY_REUSE_POOLS: AtomicBool = AtomicBool::new(true);

/// A thread has the restrictions of the one that started it. Once those differ, each call must start its own.
pub fn stop_reusing_pools() {
    MAY_REUSE_POOLS.store(false, Relaxed);
}

/// Runs `work` on threads of its own. In a shared pool a short walk would wait for a long one.
///
/// When all the full pools are taken, every core is busy already, and `work` gets one thread.
pub fn in_parallel<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static FULL_POOLS: [Mutex<Option<ThreadPool>>; MOST_FULL_POOLS] = [const { Mutex::new(None) }; MOST_FULL_POOLS];
    let build = |threads| ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build().ok();
    let run = |pool: Option<&ThreadPool>| match pool {
        // A thread of one pool would do its pool's other jobs while it waits, and those may need a lock that it holds.
        Some(pool) if rayon::current_thread_index().is_some() => {
            std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join()).unwrap_or_else(|it| resume_unwind(it))
        }
        Some(pool) => pool.install(work),
        None => work(),
    };
    let Some(mut pool) = FULL_POOLS.iter().find_map(Mutex::try_lock) else { return run(build(1).as_ref()) };
    if pool.is_none() || !MAY_REUSE_POOLS.load(Relaxed) {
        *pool = build(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS)));
    }
    run(pool.as_ref())
}

/// Runs `work` on another thread, and stops waiting for it when `control` says so.
///
/// This is for a library call that cannot be interrupted. Abandoned work runs on until it next checks the control that
/// it was given, and its result is dropped. So it must change nothing.
pub fn abandon_when_stopped<T: Send + 'static>(
    control: &Control,
    work: impl Fn(&Control) -> T + Clone + Send + 'static,
) -> Result<T, Stopped> {
    control.check()?;
    let (sender, results) = sync_channel(1);
    let work_control = Arc::new(Control::default());
    let (job, job_control) = (work.clone(), work_control.clone());
    let spawned = std::thread::Builder::new().spawn(move || {
        let _ = sender.send(catch_unwind(AssertUnwindSafe(|| job(&job_control))));
    });
    if spawned.is_err() {
        return Ok(work(control));
    }
    loop {
        if let Ok(result) = results.recv_timeout(POLL_INTERVAL) {
            return Ok(result.unwrap_or_else(|panic| resume_unwind(panic)));
        }
        control.advance(1).inspect_err(|_| work_control.cancel())?;
    }
}

/// Runs a job that the caller need not wait for now. When too many are waiting, the caller runs it.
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use rayon::prelude::*;

    use super::*;

    #[test]
    fn a_thread_starts_no_other_job_while_it_waits_for_nested_work() {
        thread_local!(static IS_WAITING: Cell<bool> = const { Cell::new(false) });
        in_parallel(|| {
            (0..32).into_par_iter().for_each(|_| {
                assert!(!IS_WAITING.replace(true));
                in_parallel(|| std::thread::sleep(Duration::from_millis(2)));
                IS_WAITING.set(false);
            })
        });
    }
}
