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
/// Work that takes less is done before another thread could have fetched its share of the data.
const MIN_SHARED_NANOSECONDS: f64 = 20_000.0;

thread_local! {
    static WORKER: Cell<Worker> = const { Cell::new(Worker { pool: std::ptr::null(), index: 0 }) };
}

/// The pool whose loop a thread is running, and the thread's index there. The calling thread's is 0.
#[derive(Clone, Copy)]
struct Worker {
    /// Only ever compared.
    pool: *const ThreadPool,
    index: usize,
}

/// Makes a thread the [`Worker`] that it was before, when dropped.
struct RestoreWorker(Worker);

impl Drop for RestoreWorker {
    fn drop(&mut self) {
        WORKER.set(self.0);
    }
}

/// The running thread's index in its pool.
pub fn thread_index() -> usize {
    WORKER.get().index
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
    pub const fn new(count: usize) -> Self {
        let is_interrupted = AtomicBool::new(false);
        Self {
            count: if count == 0 { 1 } else { count },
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

    /// As [`for_job`](Self::for_job), for several independent `jobs`, such as folds.
    pub fn for_independent_jobs(requested: usize, cells: usize, jobs: usize) -> Self {
        /// A thread that has a job to itself rarely synchronises, so it pays off with this many times
        /// fewer cells.
        const CELLS_DISCOUNT: usize = 8;
        let one_for_each = Self::for_job(requested, cells * CELLS_DISCOUNT).count.min(jobs);
        Self::new(one_for_each.max(Self::for_job(requested, cells * jobs).count))
    }

    /// This pool, unless one thread needs so few `nanoseconds` for a loop that it should work alone.
    pub fn for_work(&self, nanoseconds: f64) -> &Self {
        static ONE_THREAD: ThreadPool = ThreadPool::new(1);
        if nanoseconds < MIN_SHARED_NANOSECONDS { &ONE_THREAD } else { self }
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
            && thread_index() == 0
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

    /// Applies `task` to every item, and returns the results in order.
    ///
    /// A task should take well under a second, so that an interrupt is noticed soon. It may start a
    /// loop of its own, which the idle threads then help with.
    ///
    /// Item `i` is offered first to thread `i`. So a series of loops over the same few items
    /// tends to find each item's data in the cache of the right core.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let with_home = |(index, item)| (item, (index < self.count).then_some(index));
        self.map_with_affinity(items.into_iter().enumerate().map(with_home), task)
    }

    /// [`map`](Self::map) for items that each come with the [index](thread_index) of the thread that
    /// they prefer, if any. A thread starts those that prefer it, and then any others, both in order.
    pub fn map_with_affinity<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = (T, Option<usize>)>,
        task: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        let run_alone = |item| self.check_interrupt().map(|()| task(item));
        if self.count == 1 {
            return items.into_iter().map(|(item, _)| run_alone(item)).collect();
        }
        let (items, homes): (Vec<T>, Vec<Option<usize>>) = items.into_iter().unzip();
        if items.len() <= 1 {
            return items.into_iter().map(run_alone).collect();
        }

        // Each slot holds an item until some thread takes it, and then its result.
        let slots = Vec::from_iter(items.into_iter().map(|item| Mutex::new((Some(item), None))));
        let next = AtomicUsize::new(0);
        let job = |index: usize| {
            let _restore = RestoreWorker(WORKER.replace(Worker { pool: self, index }));
            let own = slots.iter().zip(&homes).filter(|&(_, &home)| home == Some(index));
            let any = std::iter::from_fn(|| slots.get(next.fetch_add(1, Ordering::Relaxed)));
            for slot in own.map(|(slot, _)| slot).chain(any) {
                if self.check_interrupt().is_err() {
                    break;
                }
                // A slot is locked only by a thread that has taken its item, or finds it gone.
                if let Ok(mut slot) = slot.try_lock()
                    && let Some(item) = slot.0.take()
                {
                    slot.1 = Some(task(item));
                }
            }
        };
        let helpers = || if has_room_for_threads(self.count - 1, 0) { self.count - 1 } else { 0 };
        let worker = WORKER.get();
        let within_job = std::ptr::eq(worker.pool, self).then_some(worker.index);
        self.helper_threads.get_or_init(|| HelperThreads::new(helpers())).run(&job, within_job);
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
        self.of_thread(thread_index())
    }

    pub fn of_thread(&self, index: usize) -> MutexGuard<'_, T> {
        self.0[index % self.0.len()].0.lock().unwrap()
    }

    /// Locks each thread's value in turn, starting with the running thread's.
    pub fn all(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        (thread_index()..).take(self.0.len()).map(|index| self.of_thread(index))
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
    fn independent_jobs_get_threads_that_one_of_them_could_not_use() {
        let count = |cells, jobs| ThreadPool::for_independent_jobs(0, cells, jobs).count();
        assert_eq!(count(CELLS_PER_THREAD / 2, 1), 1);
        assert_eq!(count(CELLS_PER_THREAD / 2, 3), thread_limit().min(3));
    }

    #[test]
    fn loops_can_be_nested_to_any_depth() {
        let thread_pool = ThreadPool::new(5);
        let sum = |count, term: &(dyn Fn(usize) -> usize + Sync)| -> usize {
            thread_pool.map(0..count, term).unwrap().into_iter().sum()
        };
        for _ in 0..50 {
            assert_eq!(sum(3, &|a| sum(20, &|b| sum(4, &|c| a * b * c))), 3 * 190 * 6);
        }
    }

    #[test]
    fn idle_threads_join_a_nested_loop() {
        let (thread_pool, all_here) = (ThreadPool::new(3), std::sync::Barrier::new(3));
        // The second item prefers a helper, so the calling thread usually has to join from outside.
        let meet = |count| thread_pool.map(0..count, |_| (all_here.wait(), thread_index()).1);
        let mut indices = thread_pool.try_map([0, 3], meet).unwrap().concat();
        indices.sort_unstable();
        assert_eq!(indices, [0, 1, 2]);
    }
}
