//! Helper threads that join the calling thread in one job at a time.
//!
//! Growing a tree takes dozens of parallel steps, some only microseconds long, so helpers spin for
//! a moment between jobs before they sleep. A team lives only as long as the fit or prediction that
//! made it, which leaves no threads to go missing in a forked child.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Runs on any number of members at once, and is told which one it is on. The caller is member 0.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

const SPIN_BEFORE_SLEEP: Duration = Duration::from_micros(500);

pub(crate) struct HelperThreads {
    board: Arc<Board>,
    helpers: Vec<Thread>,
    busy: AtomicBool,
}

#[derive(Default)]
struct Board {
    /// A helper holds the read lock for as long as it runs the job.
    job: RwLock<Option<Job<'static>>>,
    postings: AtomicU64,
    disbanded: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl HelperThreads {
    /// A team with as many of `helpers` threads as the system grants.
    pub(crate) fn new(helpers: usize) -> Self {
        let board = Arc::new(Board::default());
        let spawn = |member| {
            let board = Arc::clone(&board);
            let builder = thread::Builder::new().name(format!("boskage-{member}"));
            builder.spawn(move || board.serve(member)).ok().map(|handle| handle.thread().clone())
        };
        let helpers = (1..=helpers).map_while(spawn).collect();
        Self { board, helpers, busy: AtomicBool::new(false) }
    }

    /// Runs `job` here, and on each helper that wakes before it ends here.
    pub(crate) fn run(&self, job: Job<'_>) {
        assert!(!self.busy.swap(true, Ordering::Acquire), "a team runs one job at a time");
        // SAFETY: helpers use the job only under the read lock. `post(None)` below takes the write
        // lock and removes it before this function returns or unwinds.
        let posted = unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) };
        self.board.post(Some(posted));
        self.wake();
        self.board.work(job, 0);
        self.board.post(None);
        self.busy.store(false, Ordering::Release);
        let panic = self.board.panic.lock().unwrap().take();
        if let Some(payload) = panic {
            panic::resume_unwind(payload);
        }
    }

    fn wake(&self) {
        self.board.postings.fetch_add(1, Ordering::Release);
        self.helpers.iter().for_each(Thread::unpark);
    }
}

impl Drop for HelperThreads {
    fn drop(&mut self) {
        self.board.disbanded.store(true, Ordering::Release);
        self.wake();
    }
}

impl Board {
    fn post(&self, job: Option<Job<'static>>) {
        let mut waiting = Backoff::default();
        let mut slot = loop {
            match self.job.try_write() {
                Err(TryLockError::WouldBlock) if waiting.spin() => {}
                Ok(slot) => break slot,
                Err(_) => break self.job.write().unwrap(),
            }
        };
        *slot = job;
    }

    fn serve(&self, member: usize) {
        let mut seen = 0;
        loop {
            let mut waiting = Backoff::default();
            while self.postings.load(Ordering::Acquire) == seen {
                if !waiting.spin() {
                    thread::park();
                }
            }
            seen = self.postings.load(Ordering::Acquire);
            if self.disbanded.load(Ordering::Acquire) {
                return;
            }
            // A lock held for writing means that this job is over.
            if let Ok(slot) = self.job.try_read()
                && let Some(job) = *slot
            {
                self.work(job, member);
            }
        }
    }

    fn work(&self, job: Job<'_>, member: usize) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| job(member))) {
            self.panic.lock().unwrap().get_or_insert(payload);
        }
    }
}

#[derive(Default)]
struct Backoff {
    spins: u32,
    since: Option<Instant>,
}

impl Backoff {
    /// Waits for an instant; false once it is time to sleep instead.
    fn spin(&mut self) -> bool {
        if self.spins < 128 {
            self.spins += 1;
            std::hint::spin_loop();
            return true;
        }
        // Yielding keeps a machine with more threads than cores moving.
        thread::yield_now();
        self.since.get_or_insert_with(Instant::now).elapsed() < SPIN_BEFORE_SLEEP
    }
}
