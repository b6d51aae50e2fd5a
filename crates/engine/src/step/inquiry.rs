//! How a tool that cannot be watched is asked what it reads.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Probes;

use super::Command;
use crate::look::Aspect;
use crate::roots::Roots;

/// What is known, without watching, of the files that a command reads beyond its step's inputs.
#[derive(Clone, Copy)]
pub enum Reads {
    InputsOnly,
    /// Its tool can be asked.
    Asked(&'static dyn Inquiry),
    /// Unless it is watched, it runs in every build and is never cached.
    Unknown,
}

/// What is known about a kind of tool. A failure says why nothing is; "it" is the command.
pub trait Inquiry: Sync {
    /// For a command that is about to run unwatched.
    fn before(&self, asking: &Asking<'_>) -> Result<Forecast, String>;

    /// What it reported, if it ran with the forecast's arguments and succeeded.
    fn after(&self, asking: &Asking<'_>) -> Result<Vec<(Utf8PathBuf, Aspect)>, String>;

    /// What else the result rests on, by the command and the files that it `read`.
    fn unseen(&self, command: &Command, roots: &Roots, read: &[&Utf8Path]) -> Unseen;

    /// Files that such a tool opens and whose contents change nothing.
    fn irrelevant(&self) -> &'static [&'static str];
}

pub struct Asking<'a> {
    pub command: &'a Command,
    pub roots: &'a Roots,
    pub probes: &'a Probes,
    pub cwd: &'a Utf8Path,
    /// An empty folder for the tool's reports.
    pub scratch: &'a Utf8Path,
    /// Runs the command's program with other arguments. Returns what it printed, if it succeeds.
    pub ask: &'a dyn Fn(Vec<String>) -> Option<String>,
}

#[derive(Default)]
pub struct Forecast {
    /// What the command will ask, of absolute paths.
    pub questions: Vec<(Utf8PathBuf, Aspect)>,
    /// Arguments that make it report the rest.
    pub args: Vec<String>,
}

/// What a program can learn without touching a file.
#[derive(Default)]
pub struct Unseen {
    pub processor: bool,
    /// Where the project lies.
    pub project: bool,
    /// Set for what no key can hold, such as the time.
    pub doubt: Option<String>,
}
