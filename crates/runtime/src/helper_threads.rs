//! Threads that help with the jobs of other threads: the fork-join core of a
//! [`ThreadPool`](crate::ThreadPool).
//!
//! A job is *posted*, and any idle thread may join it. The outermost job has one post, and each thread
//! has another for a job that it starts from within that. So the folds of a cross-validation can each
//! have a thread, and the threads that are left over help with the folds' own loops.
//!
//! Growing a tree takes dozens of parallel steps, some only microseconds long, so helpers spin
//! briefly between jobs before they sleep. Unlike a global pool such as Rayon's, they live only as
//! long as one fit or prediction, so a process that forks later loses no threads.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Runs on several threads at once, and takes the index of its thread. When it returns on one, it has
/// no work left to give to any other.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

const SPINS_BEFORE_YIELD: u32 = 512;
const YIELD_BEFORE_SLEEP: Duration = Duration::from_micros(500);
/// How often a thread that has waited that long for its helpers looks whether they are done.
const POLL_INTERVAL: Duration = Duration::from_micros(50);

pub(crate) struct HelperThreads {
    shared: Arc<Shared>,
    helpers: Vec<Thread>,
}

struct Shared {
    /// The post of the outermost job, and then one for each thread.
    posts: Vec<Post>,
    /// Incremented whenever the helpers should look at `posts` and `is_shut_down` again.
    generation: AtomicU64,
    sleepers: AtomicUsize,
    is_shut_down: AtomicBool,
}

/// Aligned so that no two posts share a pair of cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Post {
    is_taken: AtomicBool,
    /// Whether the job may still have work to give.
    is_open: AtomicBool,
    /// A helper holds the read lock for as long as it runs the job.
    job: RwLock<Option<Job<'static>>>,
    first_panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl HelperThreads {
    /// Starts `count` threads, or as many of them as the system allows. Their indices start at 1.
    pub(crate) fn new(count: usize) -> Self {
        let shared = Arc::new(Shared {
            posts: (0..count + 2).map(|_| Post::default()).collect(),
            generation: AtomicU64::new(0),
            sleepers: AtomicUsize::new(0),
            is_shut_down: AtomicBool::new(false),
        });
        let spawn = |thread_index| {
            let shared = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("boskage-{thread_index}"));
            let handle = builder.spawn(move || shared.helper_loop(thread_index)).ok()?;
            Some(handle.thread().clone())
        };
        let helpers = (1..=count).map_while(spawn).collect();
        Self { shared, helpers }
    }

    /// Runs `job` on this thread, and on each other that is idle before this one has finished. Returns
    /// when all of them have. A panic on any thread is resumed on this one.
    ///
    /// `within_job` is this thread's index, if it is already running one of our jobs.
    pub(crate) fn run(&self, job: Job<'_>, within_job: Option<usize>) {
        let posts = &self.shared.posts;
        let (post, thread_index) = match within_job {
            None => (&posts[0], 0),
            Some(thread_index) => (&posts[1 + thread_index], thread_index),
        };
        if post.is_taken.swap(true, Ordering::Acquire) {
            return job(thread_index);
        }
        // SAFETY: helpers use the job only under the read lock. `replace_job(None, ..)` below takes the
        // write lock and removes it before this function returns or unwinds.
        let unbounded = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) };
        post.replace_job(Some(unbounded), || false);
        post.is_open.store(true, Ordering::Release);
        self.wake_helpers();
        post.run_and_close(job, thread_index);
        // Only the outermost job's thread helps while it waits. Any other is in the middle of a task.
        post.replace_job(None, || within_job.is_none() && help_any(&posts[1..], thread_index));
        let first_panic = post.first_panic.lock().unwrap().take();
        post.is_taken.store(false, Ordering::Release);
        if let Some(payload) = first_panic {
            panic::resume_unwind(payload);
        }
    }

    /// A helper counts itself as asleep before it reads the generation for the last time. So either it
    /// sees the new generation, or it is seen here.
    fn wake_helpers(&self) {
        self.shared.generation.fetch_add(1, Ordering::SeqCst);
        if self.shared.sleepers.load(Ordering::SeqCst) > 0 {
            self.helpers.iter().for_each(Thread::unpark);
        }
    }
}

impl Drop for HelperThreads {
    fn drop(&mut self) {
        self.shared.is_shut_down.store(true, Ordering::Release);
        self.wake_helpers();
    }
}

impl Shared {
    fn helper_loop(&self, thread_index: usize) {
        loop {
            let generation = self.generation.load(Ordering::SeqCst);
            if self.is_shut_down.load(Ordering::Acquire) {
                return;
            }
            if !help_any(&self.posts, thread_index) {
                self.wait_for_change(generation);
            }
        }
    }

    fn wait_for_change(&self, generation: u64) {
        let is_unchanged = || self.generation.load(Ordering::SeqCst) == generation;
        let mut backoff = Backoff::default();
        while is_unchanged() {
            if !backoff.spin() {
                self.sleepers.fetch_add(1, Ordering::SeqCst);
                if is_unchanged() {
                    thread::park();
                }
                self.sleepers.fetch_sub(1, Ordering::SeqCst);
            }
        }
    }
}

/// Joins the first open job. Returns false if there is none.
fn help_any(posts: &[Post], thread_index: usize) -> bool {
    for post in posts.iter().filter(|post| post.is_open.load(Ordering::Acquire)) {
        // If the lock is held for writing, this job is already over.
        if let Ok(current) = post.job.try_read()
            && let Some(job) = *current
        {
            post.run_and_close(job, thread_index);
            return true;
        }
    }
    false
}

impl Post {
    /// Waits until no helper runs the current job, and replaces it. Meanwhile it calls `other_work`,
    /// which returns whether it found any.
    fn replace_job(&self, job: Option<Job<'static>>, other_work: impl Fn() -> bool) {
        let mut backoff = Backoff::default();
        let mut current = loop {
            match self.job.try_write() {
                Ok(current) => break current,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(TryLockError::WouldBlock) if other_work() => backoff = Backoff::default(),
                Err(TryLockError::WouldBlock) if backoff.spin() => {}
                Err(TryLockError::WouldBlock) => thread::sleep(POLL_INTERVAL),
            }
        };
        *current = job;
    }

    fn run_and_close(&self, job: Job<'_>, thread_index: usize) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| job(thread_index))) {
            self.first_panic.lock().unwrap().get_or_insert(payload);
        }
        self.is_open.store(false, Ordering::Release);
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
