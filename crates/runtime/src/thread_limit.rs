//! How many threads a job may use when its caller names no number.
//!
//! Tools that run many jobs side by side, such as joblib and Dask, share out the cores through
//! OpenMP's environment variables and through threadpoolctl. Boskage has no OpenMP, but obeys both.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The value given to [`set_thread_limit`], or 0 if there is none.
static LIMIT: AtomicUsize = AtomicUsize::new(0);

/// The cores that the process may run on, or fewer if the environment or [`set_thread_limit`] says so.
pub fn thread_limit() -> usize {
    match LIMIT.load(Ordering::Relaxed) {
        0 => limit_from_environment(),
        limit => limit.min(cores()),
    }
}

/// Sets the limit for the whole process. As in OpenMP, it takes the place of `OMP_NUM_THREADS`.
pub fn set_thread_limit(threads: usize) {
    // threadpoolctl restores the value that it found. That must leave no limit behind, so that
    // later changes to the environment still count.
    let limit = if threads == limit_from_environment() { 0 } else { threads };
    LIMIT.store(limit, Ordering::Relaxed);
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

fn limit_from_environment() -> usize {
    let settings = ["OMP_NUM_THREADS", "OMP_THREAD_LIMIT"].map(std::env::var);
    settings.iter().flatten().filter_map(|text| first_count(text)).fold(cores(), usize::min)
}

/// OpenMP takes a list, with a count for each level of nesting. It ignores what is not a count.
fn first_count(text: &str) -> Option<usize> {
    text.split(',').next()?.trim().parse().ok().map(NonZero::get)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_count_of_a_list_is_the_limit() {
        let counts = ["3", " 4 ,2", "", "0", "-1", "all"].map(first_count);
        assert_eq!(counts, [Some(3), Some(4), None, None, None, None]);
    }
}
