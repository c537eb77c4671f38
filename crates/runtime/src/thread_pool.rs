//! Parallel loops that the caller can interrupt.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use crate::helper_threads::HelperThreads;
use crate::{Result, ensure, ensure_memory, has_room_for_threads, thread_limit};

/// Polled on the calling thread. It returns true to interrupt the work.
pub type StopCheck = Arc<dyn Fn() -> bool + Send + Sync>;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// A thread pays for its start-up once it has this many table cells to work on.
const CELLS_PER_THREAD: usize = 1 << 15;

thread_local! {
    /// The running thread's index in its pool. The calling thread's is 0.
    static THREAD_INDEX: Cell<usize> = const { Cell::new(0) };
}

/// The threads of one fit or prediction. They start with the first loop that can use them.
pub struct ThreadPool {
    count: usize,
    helper_threads: OnceLock<HelperThreads>,
    /// With the time when it was last polled.
    stop_check: Option<(StopCheck, Mutex<Instant>)>,
    is_interrupted: AtomicBool,
}

impl ThreadPool {
    /// The most threads that a user may ask for.
    pub const MAX_THREADS: usize = 1024;

    /// `count` threads, of which the caller is one.
    pub fn new(count: usize) -> Self {
        let is_interrupted = AtomicBool::new(false);
        Self {
            count: count.max(1),
            helper_threads: OnceLock::new(),
            stop_check: None,
            is_interrupted,
        }
    }

    /// A pool of `requested` threads. For 0, it has as many as a job of this many table `cells` can
    /// use, up to [`thread_limit()`].
    pub fn for_job(requested: usize, cells: usize) -> Self {
        match (requested, cells / CELLS_PER_THREAD) {
            (0, 0 | 1) => Self::new(1),
            (0, useful) => Self::new(thread_limit().min(useful)),
            _ => Self::new(requested),
        }
    }

    /// A pool that runs each of several `jobs`, such as folds, on a thread of its own. `None` if a
    /// job of this many `cells` is large enough to be split among threads instead.
    pub fn for_independent_jobs(requested: usize, cells: usize, jobs: usize) -> Option<Self> {
        /// Threads that rarely synchronise pay off with this many times fewer cells.
        const CELLS_DISCOUNT: usize = 8;
        if cells / CELLS_PER_THREAD > jobs {
            return None;
        }
        let count = Self::for_job(requested, cells * CELLS_DISCOUNT).count.min(jobs);
        (count > 1).then(|| Self::new(count))
    }

    #[must_use]
    pub fn with_stop_check(mut self, check: Option<StopCheck>) -> Self {
        self.stop_check = check.map(|check| (check, Mutex::new(Instant::now())));
        self
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// As [`ensure_memory`], for a job that these threads are to do. If a limit on the address space
    /// leaves room for the job but not for the threads as well, the caller will work alone.
    pub fn ensure_memory(&self, bytes: usize, purpose: impl Display) -> Result<()> {
        if self.count > 1
            && self.helper_threads.get().is_none()
            && !has_room_for_threads(self.count - 1, bytes)
        {
            self.helper_threads.get_or_init(|| HelperThreads::new(0));
        }
        ensure_memory(bytes, purpose)
    }

    /// Fails once the caller has asked to stop. Any thread may call it; only the calling thread
    /// polls the [`StopCheck`].
    pub fn check_interrupt(&self) -> Result<()> {
        if let Some((check, last_polled)) = &self.stop_check
            && THREAD_INDEX.get() == 0
        {
            let mut last_polled = last_polled.lock().unwrap();
            if last_polled.elapsed() >= STOP_CHECK_INTERVAL {
                self.is_interrupted.fetch_or(check(), Ordering::Relaxed);
                *last_polled = Instant::now();
            }
        }
        ensure!(!self.is_interrupted.load(Ordering::Relaxed), Interrupted, "interrupted");
        Ok(())
    }

    /// Applies `task` to every item, starting them in order, and returns the results in order.
    ///
    /// A task should take well under a second, so that an interrupt is noticed soon. It may start a
    /// nested loop only on a pool of one thread.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let items: Vec<T> = items.into_iter().collect();
        if self.count == 1 || items.len() <= 1 {
            return items
                .into_iter()
                .map(|item| self.check_interrupt().map(|()| task(item)))
                .collect();
        }
        // Each slot holds an item until some thread takes it, and then its result.
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        let next = AtomicUsize::new(0);
        let helpers = || if has_room_for_threads(self.count - 1, 0) { self.count - 1 } else { 0 };
        self.helper_threads.get_or_init(|| HelperThreads::new(helpers())).run(&|thread_index| {
            THREAD_INDEX.set(thread_index);
            while self.check_interrupt().is_ok()
                && let Some(slot) = slots.get(next.fetch_add(1, Ordering::Relaxed))
            {
                let (item, result) = &mut *slot.lock().unwrap();
                *result = item.take().map(&task);
            }
        });
        self.check_interrupt()?;
        Ok(slots.into_iter().filter_map(|slot| slot.into_inner().unwrap().1).collect())
    }

    /// [`map`](Self::map) for a task that can fail. The error is that of the first item to fail.
    pub fn try_map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map(items, task)?.into_iter().collect()
    }
}

/// Scratch space with one value for each thread of a [`ThreadPool`].
pub struct PerThread<T>(Vec<CachePadded<Mutex<T>>>);

/// Prevents false sharing. Processors fetch cache lines in pairs, hence 128 bytes.
#[repr(align(128))]
struct CachePadded<T>(T);

impl<T: Default> PerThread<T> {
    pub fn new(thread_pool: &ThreadPool) -> Self {
        Self((0..thread_pool.count).map(|_| CachePadded(Mutex::default())).collect())
    }

    /// The running thread's value.
    pub fn local(&self) -> MutexGuard<'_, T> {
        self.0[THREAD_INDEX.get() % self.0.len()].0.lock().unwrap()
    }
}

/// `range` cut into consecutive pieces of `length`; the last may be shorter.
pub fn chunk_ranges(
    range: Range<usize>,
    length: usize,
) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = range.end;
    range.step_by(length).map(move |start| start..end.min(start + length))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn results_keep_the_order_of_the_items() {
        let thread_pool = ThreadPool::new(7);
        for length in (0..300).chain([10_000]) {
            let doubled: Vec<usize> = (0..length).map(|i| 2 * i).collect();
            assert_eq!(thread_pool.map(0..length, |i| 2 * i).unwrap(), doubled);
        }
    }

    #[test]
    fn every_thread_takes_part() {
        let all_here = std::sync::Barrier::new(3);
        let leaders = ThreadPool::new(3).map(0..3, |_| all_here.wait().is_leader()).unwrap();
        assert_eq!(leaders.iter().filter(|&&leader| leader).count(), 1);
    }

    #[test]
    #[should_panic(expected = "item 40")]
    fn a_panic_reaches_the_caller() {
        let _ = ThreadPool::new(3).map(0..100, |i| assert!(i != 40, "item {i}"));
    }

    #[test]
    fn a_stop_request_ends_the_loop_early() {
        for count in [1, 3] {
            let thread_pool = ThreadPool::new(count).with_stop_check(Some(Arc::new(|| true)));
            let started = AtomicUsize::new(0);
            let outcome = thread_pool.map(0..10_000, |_| {
                started.fetch_add(1, Ordering::Relaxed);
                std::thread::sleep(Duration::from_millis(5));
            });
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Interrupted);
            assert!(started.into_inner() < 10_000);
        }
    }

    #[test]
    fn small_jobs_get_one_thread_unless_more_are_asked_for() {
        assert_eq!(ThreadPool::for_job(0, 1000).count(), 1);
        assert_eq!(ThreadPool::for_job(5, 1000).count(), 5);
    }

    #[test]
    fn only_several_small_jobs_get_a_thread_each() {
        let count =
            |cells, jobs| ThreadPool::for_independent_jobs(4, cells, jobs).map(|pool| pool.count());
        assert_eq!([count(1000, 3), count(1000, 9)], [Some(3), Some(4)]);
        assert_eq!([count(1000, 1), count(1_000_000, 3)], [None, None]);
    }
}
