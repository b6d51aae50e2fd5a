/// The variable that the dynamic loader searches, after a file's own run paths.
pub const LIBRARY_PATH: &str = "DYLD_FALLBACK_LIBRARY_PATH";
/// macOS has no path that leads every process to its own working folder.
pub const WORKING_FOLDER: Option<&str> = None;
pub(super) const MAXRSS_UNIT: u64 = 1;

/// Text that differs between processors for which `-march=native` does.
pub fn processor_model() -> String {
    let answer = std::process::Command::new("/usr/sbin/sysctl").arg("machdep.cpu").output();
    String::from_utf8_lossy(&answer.map(|output| output.stdout).unwrap_or_default()).into_owned()
}

pub fn memory_limit() -> Option<u64> {
    super::physical_memory()
}

/// macOS compresses and swaps until none is left, so no figure says how much is.
pub fn free_memory() -> Option<u64> {
    None
}

pub fn children(process: i32) -> Vec<i32> {
    let mut ids = vec![0; 4096];
    let bytes = size_of_val(&ids[..]) as i32;
    // SAFETY: the buffer has that many bytes.
    unsafe { libc::proc_listchildpids(process, ids.as_mut_ptr().cast(), bytes) };
    ids.retain(|&id| id > 0);
    ids
}

pub fn resident_memory(process: i32) -> Option<u64> {
    let bytes = size_of::<libc::proc_taskinfo>() as i32;
    // SAFETY: `proc_taskinfo` is plain numbers, and has that many bytes.
    unsafe {
        let mut task: libc::proc_taskinfo = std::mem::zeroed();
        let place = (&raw mut task).cast();
        let filled = libc::proc_pidinfo(process, libc::PROC_PIDTASKINFO, 0, place, bytes);
        (filled == bytes).then_some(task.pti_resident_size)
    }
}
