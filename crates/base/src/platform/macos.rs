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
