use std::fs;
use std::path::Path;

/// The variable that the dynamic loader searches.
pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// A path that leads every process to its own working folder.
pub const WORKING_FOLDER: Option<&str> = Some("/proc/self/cwd");
pub(super) const MAXRSS_UNIT: u64 = 1024;

/// Text that differs between processors for which `-march=native` does.
pub fn processor_model() -> String {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let fixed = ["model", "cpu family", "cache size", "flags", "Features", "CPU "];
    let first = processors.lines().take_while(|line| !line.is_empty());
    first.filter(|line| fixed.iter().any(|name| line.starts_with(name))).collect()
}

/// The machine's memory, or the tightest limit of the cgroups that this process is in.
pub fn memory_limit() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    cgroup_limit(&groups, "/sys/fs/cgroup".as_ref())
        .into_iter()
        .chain(super::physical_memory())
        .min()
}

pub fn free_memory() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

pub fn children(process: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

pub fn resident_memory(process: i32) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    // SAFETY: `sysconf` only reads its argument.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.unsigned_abs();
    Some(text.split(' ').nth(1)?.parse::<u64>().ok()? * page)
}

fn cgroup_limit(groups: &str, mount: &Path) -> Option<u64> {
    let files =
        groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => Some((mount.to_owned(), group, "memory.max")),
            [_, "memory", group] => Some((mount.join("memory"), group, "memory.limit_in_bytes")),
            _ => None,
        });
    let limits = files.flat_map(|(mount, group, file)| {
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(move |group| {
            fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok()
        })
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_cgroup_can_be_the_tightest() {
        let mount = tempfile::tempdir().unwrap();
        fs::create_dir_all(mount.path().join("ci/job")).unwrap();
        fs::write(mount.path().join("ci/memory.max"), "4096\n").unwrap();
        fs::write(mount.path().join("ci/job/memory.max"), "max\n").unwrap();
        assert_eq!(cgroup_limit("0::/ci/job\n", mount.path()), Some(4096));
        assert_eq!(cgroup_limit("0::/\n", mount.path()), None);
    }
}
