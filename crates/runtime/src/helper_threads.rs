//! Threads that help the calling thread with one job at a time: the fork-join core of a
//! [`ThreadPool`](crate::ThreadPool).
//!
//! Growing a tree takes dozens of parallel steps, some only microseconds long, so helpers spin
//! briefly between jobs before they sleep. Unlike a global pool such as Rayon's, they live only as
//! long as one fit or prediction, so a process that forks later loses no threads.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Runs on several threads at once, and takes the index of its thread. The caller's index is 0.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

const SPINS_BEFORE_YIELD: u32 = 128;
const YIELD_BEFORE_SLEEP: Duration = Duration::from_micros(500);

pub(crate) struct HelperThreads {
    shared: Arc<Shared>,
    helpers: Vec<Thread>,
    is_busy: AtomicBool,
}

#[derive(Default)]
struct Shared {
    /// A helper holds the read lock for as long as it runs the job.
    job: RwLock<Option<Job<'static>>>,
    /// Incremented whenever the helpers should look at `job` and `is_shut_down` again.
    generation: AtomicU64,
    is_shut_down: AtomicBool,
    first_panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl HelperThreads {
    /// Starts `count` threads, or as many of them as the system allows.
    pub(crate) fn new(count: usize) -> Self {
        let shared = Arc::new(Shared::default());
        let spawn = |thread_index| {
            let shared = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("boskage-{thread_index}"));
            let handle = builder.spawn(move || shared.helper_loop(thread_index)).ok()?;
            Some(handle.thread().clone())
        };
        let helpers = (1..=count).map_while(spawn).collect();
        Self { shared, helpers, is_busy: AtomicBool::new(false) }
    }

    /// Runs `job` on this thread, and on each helper that wakes up before this thread has finished.
    /// Returns when all of them have. A panic on any thread is resumed on this one.
    pub(crate) fn run(&self, job: Job<'_>) {
        assert!(!self.is_busy.swap(true, Ordering::Acquire), "helpers run one job at a time");
        // SAFETY: helpers use the job only under the read lock. `set_job(None)` below takes the write
        // lock and removes it before this function returns or unwinds.
        let unbounded = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) };
        self.shared.set_job(Some(unbounded));
        self.wake_helpers();
        self.shared.run_catching_panic(job, 0);
        self.shared.set_job(None);
        self.is_busy.store(false, Ordering::Release);
        let first_panic = self.shared.first_panic.lock().unwrap().take();
        if let Some(payload) = first_panic {
            panic::resume_unwind(payload);
        }
    }

    fn wake_helpers(&self) {
        self.shared.generation.fetch_add(1, Ordering::Release);
        self.helpers.iter().for_each(Thread::unpark);
    }
}

impl Drop for HelperThreads {
    fn drop(&mut self) {
        self.shared.is_shut_down.store(true, Ordering::Release);
        self.wake_helpers();
    }
}

impl Shared {
    /// Waits until no helper runs the current job, and replaces it.
    fn set_job(&self, job: Option<Job<'static>>) {
        let mut backoff = Backoff::default();
        let mut current = loop {
            match self.job.try_write() {
                Ok(current) => break current,
                Err(TryLockError::WouldBlock) if backoff.spin() => {}
                Err(_) => break self.job.write().unwrap(),
            }
        };
        *current = job;
    }

    fn helper_loop(&self, thread_index: usize) {
        let mut last_generation = 0;
        loop {
            let mut backoff = Backoff::default();
            while self.generation.load(Ordering::Acquire) == last_generation {
                if !backoff.spin() {
                    thread::park();
                }
            }
            last_generation = self.generation.load(Ordering::Acquire);
            if self.is_shut_down.load(Ordering::Acquire) {
                return;
            }
            // If the lock is held for writing, this job is already over.
            if let Ok(current) = self.job.try_read()
                && let Some(job) = *current
            {
                self.run_catching_panic(job, thread_index);
            }
        }
    }

    fn run_catching_panic(&self, job: Job<'_>, thread_index: usize) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| job(thread_index))) {
            self.first_panic.lock().unwrap().get_or_insert(payload);
        }
    }
}

/// A busy wait that first spins, then yields, and at last tells its caller to block.
#[derive(Default)]
struct Backoff {
    spins: u32,
    yielding_since: Option<Instant>,
}

impl Backoff {
    /// Waits for an instant. Returns false once the caller should block instead.
    fn spin(&mut self) -> bool {
        if self.spins < SPINS_BEFORE_YIELD {
            self.spins += 1;
            std::hint::spin_loop();
            return true;
        }
        // Yielding keeps a machine with more threads than cores moving.
        thread::yield_now();
        self.yielding_since.get_or_insert_with(Instant::now).elapsed() < YIELD_BEFORE_SLEEP
    }
}
