//! Checks that a job fits in memory before it starts.
//!
//! A failed allocation aborts a Rust program, and a container that outgrows its cgroup is killed.
//! Neither can be caught afterwards, so each large step first asks for what it will need.

use std::fmt::Display;

use memmap2::MmapMut;

use crate::free_memory::free_bytes;
use crate::{Error, Result};

/// A smaller job is not worth a trial mapping.
const MIN_BYTES_TO_MAP: usize = 1 << 18;
/// A smaller job is not worth reading `/proc` and the cgroup files.
const MIN_BYTES_TO_READ_PROC: usize = 1 << 24;
/// Headroom for the small allocations that come with any job.
const SLACK_BYTES: usize = 4 << 20;

/// Fails unless the process can have `bytes` more for `purpose`.
pub fn ensure_memory(bytes: usize, purpose: impl Display) -> Result<()> {
    let fits_address_space = || bytes < MIN_BYTES_TO_MAP || can_map(bytes);
    let fits_machine =
        || bytes < MIN_BYTES_TO_READ_PROC || free_bytes().is_none_or(|free| bytes as u64 <= free);
    if fits_address_space() && fits_machine() {
        return Ok(());
    }
    let size = match bytes as f64 / f64::from(1 << 20) {
        mib @ ..1024.0 => format!("{mib:.1} MiB"),
        mib => format!("{:.1} GiB", mib / 1024.0),
    };
    Err(Error::out_of_memory(format!(
        "{purpose} would take {size}, which is more memory than the system grants; use fewer rows \
         or columns at a time, or allow the process more"
    )))
}

/// Whether the address space has room for this many more `threads`, as well as `bytes`. A thread
/// that starts without room aborts the process.
pub fn has_room_for_threads(threads: usize, bytes: usize) -> bool {
    /// A thread's stack, and the arena that glibc's allocator reserves for it.
    const THREAD_BYTES: usize = 66 << 20;
    !is_address_space_limited() || can_map(bytes.saturating_add(threads * THREAD_BYTES))
}

/// Whether the process's own limits, such as `ulimit -v`, leave room. No page is touched.
fn can_map(bytes: usize) -> bool {
    MmapMut::map_anon(bytes.saturating_add(SLACK_BYTES)).is_ok()
}

/// Whether the process has a limit on its address space.
#[cfg(target_os = "linux")]
fn is_address_space_limited() -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it only fills in the struct.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur != libc::RLIM_INFINITY
}

#[cfg(not(target_os = "linux"))]
fn is_address_space_limited() -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_size_is_refused() {
        assert!(ensure_memory(1 << 20, "little").is_ok());
        assert!(ensure_memory(usize::MAX, "much").unwrap_err().is_out_of_memory());
    }
}
