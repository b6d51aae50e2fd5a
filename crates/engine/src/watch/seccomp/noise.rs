//! What nearly every process touches and no result depends on. Were it recorded, no two machines
//! would share a result.

use std::path::Path;
use std::sync::LazyLock;

use crate::look::BYTECODE_FOLDER;

/// Starts of paths.
const PLACES: &[&str] = &[
    "/proc/",
    "/sys/",
    // The dynamic loader, the allocator, and the names of users.
    "/etc/ld.so.",
    "/etc/malloc.conf",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/group",
    "/run/nscd/",
    "/var/run/nscd/",
    "/run/systemd/userdb",
    "/var/lib/sss/",
    // Languages, time zones and terminals.
    "/usr/lib/locale",
    "/usr/share/locale",
    "/etc/locale.alias",
    "/etc/localtime",
    "/usr/share/zoneinfo",
    "/etc/terminfo",
    "/lib/terminfo",
    "/usr/share/terminfo",
    // Devices that hold nothing.
    "/dev/null",
    "/dev/zero",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/pts",
    "/dev/log",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd/",
    "/dev/shm/sem.",
];

/// Where conda-forge built its compilers, which still look there. On its own machines, the project lies
/// in that folder.
const FEEDSTOCK: &str = "/home/conda/feedstock_root/";
static HAS_FEEDSTOCK: LazyLock<bool> = LazyLock::new(|| Path::new(FEEDSTOCK).exists());

/// Folders, wherever they are.
const FOLDERS: &[&str] = &[BYTECODE_FOLDER, "glibc-hwcaps"];

/// What every program is loaded with.
const C_RUNTIME: &[&str] = &[
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libnss_files.so.2",
    "libnss_systemd.so.2",
    "libnss_sss.so.2",
];

pub fn is_noise(path: &str) -> bool {
    ["/proc", "/sys", "/dev"].contains(&path)
        || PLACES.iter().any(|start| path.starts_with(start))
        || path.split('/').any(|part| FOLDERS.contains(&part))
        || is_character_set(path)
        || path.starts_with(FEEDSTOCK) && !*HAS_FEEDSTOCK
}

/// The C library's converters, whose folder differs by distribution. A project may have a `gconv` too.
fn is_character_set(path: &str) -> bool {
    ["/usr/lib", "/lib"].iter().any(|start| path.starts_with(start))
        && path.split('/').any(|part| part == "gconv")
}

/// Only the loader's opening these is noise. A linker that reads them depends on them.
pub fn is_c_runtime(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| C_RUNTIME.contains(&name))
}
