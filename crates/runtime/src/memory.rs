//! Checks that a job fits in memory before it starts.
//!
//! A failed allocation aborts a Rust program, and a container that outgrows its cgroup is killed.
//! Neither can be caught afterwards, so each large step first asks for what it will need.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use memmap2::MmapMut;

use crate::{Error, Result};

/// A smaller job is not worth the system calls.
const SMALLEST_TRIED: usize = 1 << 18;
/// Nor is a smaller one worth reading the system's accounts for.
const SMALLEST_ACCOUNTED: usize = 1 << 24;
/// For the small allocations that go with any job.
const SLACK: usize = 4 << 20;

/// Fails unless the process can have `bytes` more for `purpose`.
pub fn ensure_memory(bytes: usize, purpose: impl Display) -> Result<()> {
    let fits_machine = || free_bytes().is_none_or(|free| bytes as u64 <= free);
    if bytes < SMALLEST_TRIED || (can_map(bytes) && (bytes < SMALLEST_ACCOUNTED || fits_machine()))
    {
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

/// Whether any limit on the address space leaves room for so many more `threads`, beside `bytes`. A
/// thread that starts without room aborts the process.
pub fn has_room_for_threads(threads: usize, bytes: usize) -> bool {
    /// A thread's stack, and the arena that glibc's allocator reserves for it.
    const THREAD_BYTES: usize = 66 << 20;
    !is_address_space_limited() || can_map(bytes.saturating_add(threads * THREAD_BYTES))
}

/// Whether the process's own limits, such as `ulimit -v`, leave room. No page is touched.
fn can_map(bytes: usize) -> bool {
    MmapMut::map_anon(bytes.saturating_add(SLACK)).is_ok()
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

/// The most that Linux could still give the process, with every cache emptied and all swap in use.
/// `None` on other systems.
fn free_bytes() -> Option<u64> {
    free_bytes_by(Path::new("/proc"), Path::new("/sys/fs/cgroup"))
}

fn free_bytes_by(proc: &Path, cgroups: &Path) -> Option<u64> {
    let machine = fs::read_to_string(proc.join("meminfo")).ok()?;
    let bytes = |name| field(&machine, name).map(|kib| kib * 1024);
    let swap = bytes("SwapFree:")?;
    let in_machine = (bytes("MemTotal:")? + swap).saturating_sub(bytes("AnonPages:")?);

    let memberships = fs::read_to_string(proc.join("self/cgroup")).unwrap_or_default();
    let in_cgroups = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, free_in): (_, fn(&Path, u64) -> Option<u64>) = match controllers {
            "" => (cgroups.to_owned(), free_in_cgroup_v2),
            "memory" => (cgroups.join("memory"), free_in_cgroup_v1),
            _ => return None,
        };
        // A parent's limit holds too. In a container, the root may be the only group that is shown.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| free_in(&root.join(group), swap)).min()
    });
    Some(in_cgroups.fold(in_machine, u64::min))
}

fn free_in_cgroup_v2(group: &Path, free_swap: u64) -> Option<u64> {
    let limit = number_in(&group.join("memory.max"))?;
    let swap = number_in(&group.join("memory.swap.max")).map_or(free_swap, |it| it.min(free_swap));
    let used = field(&fs::read_to_string(group.join("memory.stat")).ok()?, "anon")?;
    Some(limit.saturating_add(swap).saturating_sub(used))
}

fn free_in_cgroup_v1(group: &Path, free_swap: u64) -> Option<u64> {
    let limit = number_in(&group.join("memory.limit_in_bytes"))?.saturating_add(free_swap);
    let with_swap = number_in(&group.join("memory.memsw.limit_in_bytes")).unwrap_or(u64::MAX);
    let used = field(&fs::read_to_string(group.join("memory.stat")).ok()?, "total_rss")?;
    Some(limit.min(with_swap).saturating_sub(used))
}

/// `None` also for the word "max", which means no limit.
fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

/// The number on the line that starts with the word `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let machine = ("proc/meminfo", "MemTotal: 100 kB\nSwapFree: 1 kB\nAnonPages: 41 kB\n");
        for (name, text) in files.iter().chain([&machine]) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        free_bytes_by(&root.path().join("proc"), &root.path().join("cgroup"))
    }

    #[test]
    fn the_tightest_of_the_machine_and_the_cgroups_decides() {
        assert_eq!(free_with(&[]), Some(60 * 1024));
        let nested = [
            ("proc/self/cgroup", "0::/jobs/one\n"),
            ("cgroup/jobs/one/memory.max", "max\n"),
            ("cgroup/jobs/memory.max", "5000\n"),
            ("cgroup/jobs/memory.swap.max", "0\n"),
            ("cgroup/jobs/memory.stat", "anon_thp 7\nanon 2000\nfile 2900\n"),
        ];
        assert_eq!(free_with(&nested), Some(3000));
        let container = [
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/abc\n"),
            ("cgroup/memory/memory.limit_in_bytes", "5000\n"),
            ("cgroup/memory/memory.stat", "rss 10\ntotal_rss 1000\n"),
        ];
        assert_eq!(free_with(&container), Some(4000 + 1024));
    }

    #[test]
    fn an_impossible_size_is_refused() {
        assert!(ensure_memory(1 << 20, "little").is_ok());
        assert!(ensure_memory(usize::MAX, "much").unwrap_err().is_out_of_memory());
    }
}
