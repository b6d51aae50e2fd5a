//! GCC's C++ runtime. A process has one, and whichever is loaded first serves all of its libraries.

pub mod backports;

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Probes, Result, Version, folders};
use memchr::memmem;

pub const SONAME: &str = "libstdc++.so.6";

/// The one that this machine's own programs load.
pub fn of_machine() -> Option<Utf8PathBuf> {
    let dirs = ["/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib"].into_iter().flat_map(folders);
    dirs.map(|dir| dir.join(SONAME)).find(|file| file.is_file())
}

/// The newest `GLIBCXX_` version that a file names: the one that a libstdc++ offers, or that a
/// library needs.
pub fn newest_version(probes: &Probes, file: &Utf8Path) -> Result<Option<Version>> {
    const MARK: &[u8] = b"\0GLIBCXX_";
    probes.remember("GLIBCXX version", Fingerprint::default().add(file.as_str()), || {
        let bytes = fs::read(file).cannot("read", file)?;
        let versions = memmem::find_iter(&bytes, MARK).filter_map(|at| {
            let name = bytes[at + MARK.len()..].split(|&byte| byte == 0).next()?;
            str::from_utf8(name).ok()?.parse::<Version>().ok()
        });
        Ok((versions.max(), vec![file.to_owned()]))
    })
}
