//! How much memory Linux could still give the process, by `/proc` and its cgroups.

use std::fs;
use std::path::Path;

/// An upper bound, reached with every cache emptied and all swap in use. `None` on other systems.
pub(crate) fn free_bytes() -> Option<u64> {
    free_bytes_under(Path::new("/proc"), Path::new("/sys/fs/cgroup"))
}

fn free_bytes_under(proc: &Path, cgroups: &Path) -> Option<u64> {
    let meminfo = fs::read_to_string(proc.join("meminfo")).ok()?;
    let bytes = |name| field(&meminfo, name).map(|kib| kib * 1024);
    let free_swap = bytes("SwapFree:")?;
    let in_machine = (bytes("MemTotal:")? + free_swap).saturating_sub(bytes("AnonPages:")?);

    // Each line is `id:controllers:path`. The line of cgroup v2 lists no controllers.
    let memberships = fs::read_to_string(proc.join("self/cgroup")).unwrap_or_default();
    let in_cgroups = memberships.lines().filter_map(|line| {
        let (_id, rest) = line.split_once(':')?;
        let (controllers, group) = rest.split_once(':')?;
        let free_in = |group: &Path| match controllers {
            "" => free_in_cgroup_v2(&cgroups.join(group), free_swap),
            "memory" => free_in_cgroup_v1(&cgroups.join("memory").join(group), free_swap),
            _ => None,
        };
        // A parent's limit applies too. In a container, the root may be the only visible group.
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(free_in).min()
    });
    Some(in_cgroups.fold(in_machine, u64::min))
}

fn free_in_cgroup_v2(group: &Path, free_swap: u64) -> Option<u64> {
    let limit = number_in(&group.join("memory.max"))?;
    let swap = number_in(&group.join("memory.swap.max")).unwrap_or(u64::MAX).min(free_swap);
    let used = field(&fs::read_to_string(group.join("memory.stat")).ok()?, "anon")?;
    Some(limit.saturating_add(swap).saturating_sub(used))
}

fn free_in_cgroup_v1(group: &Path, free_swap: u64) -> Option<u64> {
    let limit = number_in(&group.join("memory.limit_in_bytes"))?.saturating_add(free_swap);
    let with_swap = number_in(&group.join("memory.memsw.limit_in_bytes")).unwrap_or(u64::MAX);
    let used = field(&fs::read_to_string(group.join("memory.stat")).ok()?, "total_rss")?;
    Some(limit.min(with_swap).saturating_sub(used))
}

/// The number that a file holds. `None` for the word "max" too, which means no limit.
fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

/// The number on the line that starts with the word `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        if words.next()? == name { words.next()?.parse().ok() } else { None }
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
        free_bytes_under(&root.path().join("proc"), &root.path().join("cgroup"))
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
}
