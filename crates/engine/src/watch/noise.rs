//! What nearly every process touches and no result depends on. Were it recorded, no two machines
//! would share a result.

use camino::Utf8Path;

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

/// Where conda-forge built its compilers, which still look there.
const FEEDSTOCK: &str = "/home/conda/feedstock_root/";

/// The folders of the C library.
const SYSTEM_LIBRARIES: &[&str] =
    &["/lib", "/lib32", "/lib64", "/usr/lib", "/usr/lib32", "/usr/lib64"];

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

pub fn is_noise(path: &str, project: &Utf8Path) -> bool {
    let has_folder = |name| path.split('/').any(|part| part == name);
    let is_below = |folder: &str| Utf8Path::new(path).starts_with(folder);
    let is_character_set = || has_folder("gconv") && SYSTEM_LIBRARIES.iter().any(|it| is_below(it));
    // These go by names that a project may use as well.
    let is_guessed =
        has_folder("glibc-hwcaps") || is_character_set() || path.starts_with(FEEDSTOCK);
    is_of_the_machine(path)
        || has_folder(BYTECODE_FOLDER)
        || is_guessed && !is_below(project.as_str())
}

pub fn is_of_the_machine(path: &str) -> bool {
    ["/proc", "/sys", "/dev"].contains(&path) || PLACES.iter().any(|start| path.starts_with(start))
}

/// Only the loader's opening these is noise. A linker that reads them depends on them.
pub fn is_c_runtime(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| C_RUNTIME.contains(&name))
}
