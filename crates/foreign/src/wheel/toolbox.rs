//! Runs the Python programs that make a wheel.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, Error, Result, files, process};

/// 1980, the first time that a ZIP file can hold.
const FIRST_TIME: &str = "315532800";

/// The prefix with auditwheel, patchelf, pip and wheel.
pub struct Toolbox<'a> {
    pub env: &'a Env,
    pub root: &'a Utf8Path,
}

impl Toolbox<'_> {
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.root.join("bin").join(name));
        let path = format!("{}/bin:{}", self.root, self.env.get("PATH").unwrap_or_default());
        let time = self.env.get("SOURCE_DATE_EPOCH").unwrap_or(FIRST_TIME);
        command.env("PATH", path).env("SOURCE_DATE_EPOCH", time);
        command
    }

    /// Its own Python, which sees nothing of the user's.
    pub fn python(&self, args: &[&str]) -> Command {
        let mut command = self.program("python");
        command.arg("-I").args(args);
        command
    }

    pub fn pack(&self, contents: &Utf8Path, into: &Utf8Path) -> Result<Utf8PathBuf> {
        let args = ["-m", "wheel", "pack", "--dest-dir", into.as_str(), contents.as_str()];
        run(self.python(&args), "the wheel cannot be packed")?;
        only_entry(into)
    }

    /// Returns the folder that it has made in `into`.
    pub fn unpack(&self, wheel: &Utf8Path, into: &Utf8Path) -> Result<Utf8PathBuf> {
        let args = ["-m", "wheel", "unpack", "--dest", into.as_str(), wheel.as_str()];
        run(self.python(&args), "the back end's wheel cannot be read")?;
        only_entry(into)
    }
}

/// Returns what it printed. `failure` is the message if it fails.
pub fn run(command: Command, failure: &str) -> Result<String> {
    run_showing(command, failure, &|_| {})
}

pub fn run_showing(
    command: Command,
    failure: &str,
    on_line: &(dyn Fn(&str) + Sync),
) -> Result<String> {
    match process::run_showing(command, None, on_line)? {
        finished if finished.status.success() => Ok(finished.log),
        _ if process::is_interrupted() => Err(Error::interrupted()),
        finished => Err(Error::failed(failure).with_log(finished.log)),
    }
}

/// What a tool has left in an empty folder.
pub fn only_entry(dir: &Utf8Path) -> Result<Utf8PathBuf> {
    files::children(dir).pop().ok_or_else(|| Error::failed(format!("a tool left nothing in {dir}")))
}
