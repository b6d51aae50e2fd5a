//! GCC's C++ runtime. A process has one, and whichever is loaded first serves all of its libraries.

pub mod backports;

use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Fingerprint, IoContext, Probes, Result, Version};
use memchr::memmem;

pub const SONAME: &str = "libstdc++.so.6";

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
