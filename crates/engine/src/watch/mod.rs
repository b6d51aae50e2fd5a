//! Runs a process and sees what it and its children open, look for, list, run and write.
//!
//! On Linux the kernel stops each such call until we have made a note of it. That takes no
//! privileges, works for static programs, and leaves debuggers and `strace` free to attach.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "seccomp/mod.rs"]
mod kernel;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub mod noise;
mod relay;

use std::io;

use camino::Utf8PathBuf;
use gpukiln_base::Env;
use gpukiln_base::process::{Finished, Group, Launch};
use serde::{Deserialize, Serialize};

pub use self::relay::Relay;
use crate::executor::Need;
use crate::look::Look;
use crate::roots::Roots;

/// Turns watching off.
pub const NO_WATCH: &str = "GPUKILN_NO_WATCH";

pub enum Watcher {
    Here,
    /// This process is itself being watched, so the gpukiln at this socket starts its children.
    Through(Utf8PathBuf),
}

/// What is worth noting of a process. All paths are absolute.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    pub project: Utf8PathBuf,
    /// Files and folders that never change, or that cannot change the result.
    pub ignored: Vec<Utf8PathBuf>,
    /// A folder that is the process's alone. Only links that lead out of it count.
    pub private: Option<Utf8PathBuf>,
    /// A folder in which only gpukiln's steps write, one after the other.
    pub orderly: Option<Utf8PathBuf>,
    /// To `stat` a file is only to ask whether it is there, and not for its size or time.
    pub stat_only_finds: bool,
}

impl Scope {
    /// What is worth noting of any step of a build.
    pub fn of(roots: &Roots) -> Self {
        let prefixes = roots.all().iter().filter(|root| root.immutable);
        Self {
            project: roots.project.clone(),
            ignored: prefixes.map(|root| root.real.clone()).collect(),
            orderly: Some(roots.absolute(&roots.build)),
            ..Self::default()
        }
    }
}

/// What a process and its children did.
#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    pub looks: Vec<Look>,
    /// The files that are not as they were. The paths have no links in them.
    pub changes: Vec<(Utf8PathBuf, Change)>,
    /// The programs that were started, also those that are ignored.
    pub programs: Vec<Utf8PathBuf>,
    /// One of those is a script, which may read any variable.
    pub ran_script: bool,
    /// A server may have read files on its behalf.
    pub has_connected: bool,
    /// Why this is not the whole story. "It" is the process.
    pub doubt: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// Written whole, whatever was there.
    Replaced,
    /// Written whole, after a look at whether it was there.
    ReplacedAfterLook {
        was_there: bool,
    },
    /// Made, in a way that would have added to a file that was there.
    Begun,
    /// What it holds now depends on what it held.
    Edited,
    Removed,
}

impl Watcher {
    /// Fails with the reason that nothing can be watched here.
    pub fn find(env: &Env) -> Result<Self, String> {
        if env.get(NO_WATCH).is_some_and(|value| !["0", "false"].contains(&value)) {
            return Err(format!("{NO_WATCH} is set"));
        }
        let outer =
            || env.path(Relay::VARIABLE).filter(|socket| socket.exists()).map(Self::Through);
        kernel::check().map(|()| Self::Here).or_else(|why| outer().ok_or(why))
    }

    /// Runs a process in `group` to its end, and shows each line of its log to `on_line`. `need`
    /// is for the gpukiln above, if that starts it.
    pub fn run(
        &self,
        group: &Group,
        launch: &Launch,
        scope: &Scope,
        need: &Need,
        on_line: &dyn Fn(&str),
    ) -> io::Result<(Finished, Trace)> {
        match self {
            Self::Here => kernel::run(group, launch, scope, on_line),
            Self::Through(socket) => relay::ask(socket, launch, scope, need),
        }
    }
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod kernel {
    use super::{Finished, Group, Launch, Scope, Trace, io};

    pub fn check() -> Result<(), String> {
        Err("it takes Linux on x86-64 or 64-bit Arm".into())
    }

    pub fn run(
        _: &Group,
        _: &Launch,
        _: &Scope,
        _: &dyn Fn(&str),
    ) -> io::Result<(Finished, Trace)> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
