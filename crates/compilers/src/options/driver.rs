//! Tells a true compiler, whose ways the tables describe, from a wrapper that may do anything.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Probes, files};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::render;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Driver {
    Gcc,
    Clang,
    Nvcc,
}

/// A driver has one of these in its name, and that text in its file. Apple's /usr/bin/clang only
/// starts the one in Xcode.
const SIGNS: &[(Driver, &[&str], &str)] = &[
    (Driver::Nvcc, &["nvcc"], "nvcc.profile"),
    (Driver::Clang, &["clang"], "CCC_OVERRIDE_OPTIONS"),
    (Driver::Clang, &["clang", "cc", "++"], "libxcselect"),
    (Driver::Gcc, &["cc", "++"], "COLLECT_GCC_OPTIONS"),
];

/// The starts of the variables' names that can change what a true compiler makes.
const VARIABLES: &[&str] = &[
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_",
    "COLLECT_",
    "CCC_",
    "CLANG_",
    "LLVM_",
    "LD_",
    "DYLD_",
    "GNUTARGET",
    "LDEMULATION",
    "SOURCE_DATE_EPOCH",
    "TZ",
    "ZERO_AR_DATE",
    "SDKROOT",
    "DEVELOPER_DIR",
    "TOOLCHAINS",
    "MACOSX_DEPLOYMENT_TARGET",
    "IPHONEOS_DEPLOYMENT_TARGET",
    "TVOS_DEPLOYMENT_TARGET",
    "WATCHOS_DEPLOYMENT_TARGET",
    "XROS_DEPLOYMENT_TARGET",
    "RC_DEBUG_",
    "AS_",
    "CL_CONFIG_",
    "HIP_",
    "ROCM_",
    "NVCC_",
    "NVVM",
    "LIBNVVM_",
    "CICC_",
    "CUDAFE_FLAGS",
    "PTXAS_",
    "OCG_FLAGS",
    "OPENCC_FLAGS",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
];

impl Driver {
    /// `None` for a wrapper.
    pub fn of(program: &Utf8Path, probes: &Probes) -> Option<Self> {
        let identify = || {
            let mut path = program.to_owned();
            let mut sources = vec![path.clone()];
            let mut bytes = fs::read(&path).unwrap_or_default();
            if let Some(target) = forwarded_to(&bytes) {
                (bytes, path) = (fs::read(&target).unwrap_or_default(), target);
                sources.push(path.clone());
            }
            Ok((Self::recognize(&files::real_path(&path), &bytes), sources))
        };
        probes.remember("driver", Fingerprint::default().add(program.as_str()), identify).ok()?
    }

    fn recognize(path: &Utf8Path, bytes: &[u8]) -> Option<Self> {
        let name = path.file_name().filter(|name| !name.contains("cache"))?;
        let sign = SIGNS.iter().find(|(_, names, text)| {
            names.iter().any(|part| name.contains(part))
                && memmem::find(bytes, text.as_bytes()).is_some()
        });
        sign.filter(|_| !bytes.starts_with(b"#!")).map(|(driver, ..)| *driver)
    }

    pub fn heeds(variable: &str) -> bool {
        VARIABLES.iter().any(|start| variable.starts_with(start))
    }
}

/// The program behind a script that is nothing but `exec /PATH "$@"`, as Debian's nvcc is.
fn forwarded_to(script: &[u8]) -> Option<Utf8PathBuf> {
    let text = str::from_utf8(script.strip_prefix(b"#!/bin/sh\n")?).ok()?;
    let mut lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let path = lines.next()?.strip_prefix("exec ")?.strip_suffix(" \"$@\"")?;
    let is_plain = path.starts_with('/') && render::quote(path) == path;
    (is_plain && lines.next().is_none()).then(|| path.into())
}
