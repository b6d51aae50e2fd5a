//! The systems that gpukiln runs on and builds for, and what differs between them.

#[cfg(not(target_os = "macos"))]
#[path = "linux.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod system;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

use serde::{Deserialize, Serialize};

pub use self::system::{
    LIBRARY_PATH, WORKING_FOLDER, children, free_memory, memory_limit, processor_model,
    resident_memory,
};
use crate::words;

words!(Os { Linux = "linux", Macos = "macos" });
words!(Arch { X86_64 = "x86_64", Aarch64 = "aarch64" | "arm64" });
words! {
    /// A platform by conda's name for it.
    PlatformName { Linux64 = "linux-64", LinuxArm = "linux-aarch64", Osx64 = "osx-64", OsxArm = "osx-arm64" }
}

/// An operating system on a processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Platform {
    pub os: Os,
    pub arch: Arch,
}

impl Platform {
    /// The machine that gpukiln was compiled for.
    pub const NATIVE: Self = Self {
        os: if cfg!(target_os = "macos") { Os::Macos } else { Os::Linux },
        arch: if cfg!(target_arch = "aarch64") { Arch::Aarch64 } else { Arch::X86_64 },
    };

    pub fn name(self) -> PlatformName {
        match (self.os, self.arch) {
            (Os::Linux, Arch::X86_64) => PlatformName::Linux64,
            (Os::Linux, Arch::Aarch64) => PlatformName::LinuxArm,
            (Os::Macos, Arch::X86_64) => PlatformName::Osx64,
            (Os::Macos, Arch::Aarch64) => PlatformName::OsxArm,
        }
    }

    pub fn subdir(self) -> &'static str {
        self.name().as_str()
    }
}

impl From<PlatformName> for Platform {
    fn from(name: PlatformName) -> Self {
        let (os, arch) = match name {
            PlatformName::Linux64 => (Os::Linux, Arch::X86_64),
            PlatformName::LinuxArm => (Os::Linux, Arch::Aarch64),
            PlatformName::Osx64 => (Os::Macos, Arch::X86_64),
            PlatformName::OsxArm => (Os::Macos, Arch::Aarch64),
        };
        Self { os, arch }
    }
}

/// Waits for a child. Returns its status and the most bytes that it or a descendant held.
pub fn wait(child: Child) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, for which all zeros are valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values, and the child is ours and not yet waited for.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss.unsigned_abs() * system::MAXRSS_UNIT))
}

fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` only reads its argument.
    let (pages, size) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    u64::try_from(pages).ok()?.checked_mul(size.try_into().ok()?)
}
