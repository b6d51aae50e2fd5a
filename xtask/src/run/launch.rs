//! Starts a step's process when the pool allows, and makes sense of how it ended.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::Relaxed;

use camino::Utf8PathBuf;

use super::execute::{Done, Executor};
use crate::error::{Error, IoContext, Result};
use crate::event::{Event, Outcome};
use crate::files;
use crate::process::{self, Finished, Group};
use crate::step::{Command, Reads, Step};

/// How drivers report that a program of theirs was killed or could get no memory.
const OUT_OF_MEMORY: &[&str] = &[
    "Killed signal terminated",
    "error: Killed",
    "command: Killed",
    "died due to signal 9",
    "virtual memory exhausted",
    "out of memory allocating",
    "ERROR: out of memory",
];

impl Executor<'_> {
    /// Runs the command. Returns its own failure, which to a check is an answer, apart from others.
    pub(super) fn launch(
        &self,
        step: &Step,
        command: &Command,
        memory: u64,
        done: &mut Done,
    ) -> Result<Option<Error>> {
        let mut finished = self.attempt(step, command, memory, false, done)?;
        if lacked_memory(&finished) {
            self.job.observer.notify(Event::Note(&format!(
                "{} was killed, probably for lack of memory; trying it again alone",
                step.subject
            )));
            finished = self.attempt(step, command, memory, true, done)?;
        }
        done.log = self.job.roots.to_real(&finished.log).into();
        if finished.status.success() {
            return Ok(None);
        }
        let tool = command.tool.path.file_name().unwrap_or_default();
        let error = Error::failed(format!(
            "{} {} failed: {tool} ended with {}",
            step.verb.to_lowercase(),
            step.subject,
            finished.status
        ))
        .with_log(&done.log);
        match (lacked_memory(&finished), finished.status.signal()) {
            (true, _) => Err(error.hint(
                "it was killed even when it ran alone: give the machine more memory, or split the \
                 file",
            )),
            (false, Some(_)) => Err(error),
            (false, None) => Ok(Some(error)),
        }
    }

    fn attempt(
        &self,
        step: &Step,
        command: &Command,
        memory: u64,
        alone: bool,
        done: &mut Done,
    ) -> Result<Finished> {
        let (runner, roots) = (self.runner, self.job.roots);
        let slot = runner.pool.acquire(memory, alone);
        if self.stop.load(Relaxed) || process::is_interrupted() {
            return Err(Error::interrupted());
        }
        // What an earlier run left must not pass for this run's work.
        let depfile = if let Reads::Depfile(path) = &command.reads { Some(path) } else { None };
        step.outputs.iter().chain(depfile).try_for_each(|path| roots.clear(path))?;

        let children = runner.children.get_or_init(Group::new).as_ref().map_err(Error::clone)?;
        let start = runner.started.elapsed();
        let mut finished = self.start(children, command, &command.args)?;
        // A generator is the user's own program, and might take `@FILE` for anything.
        if was_too_long(&finished) && !step.id.starts_with("generate:") {
            finished = self.start(children, command, &self.response_file(step, command)?)?;
        }
        if process::is_interrupted() {
            return Err(Error::interrupted());
        }
        let finished = finished.map_err(|cause| {
            Error::failed(format!("cannot run {} for {}: {cause}", command.tool.path, step.subject))
                .at(&step.origin)
                .hint(match cause.kind() {
                    io::ErrorKind::ArgumentListTooLong => {
                        "run it with `per-input = true`, or let it read its arguments from a file"
                    }
                    _ => "check that it is installed and executable",
                })
        })?;
        let time = runner.started.elapsed() - start;
        (done.outcome, done.start, done.time, done.lane) = (Outcome::Ran, start, time, slot.lane);
        (done.millis, done.peak_memory) =
            (time.as_millis().try_into().unwrap_or(u32::MAX), finished.peak_memory);
        Ok(finished)
    }

    fn start(
        &self,
        children: &Group,
        command: &Command,
        args: &[String],
    ) -> Result<io::Result<Finished>> {
        let (roots, tool) = (self.job.roots, &command.tool);
        let program = if tool.path.as_str().contains('/') {
            roots.absolute(&tool.path)
        } else {
            tool.path.clone()
        };
        let mut process = std::process::Command::new(program);
        process.args(&tool.args).args(args).env_clear().envs(command.env.iter());
        process.current_dir(
            command.cwd.as_ref().map_or_else(|| roots.project.clone(), |cwd| roots.absolute(cwd)),
        );
        let stdout = command
            .stdout
            .as_ref()
            .map(|path| File::create(roots.absolute(path)).cannot("create", path))
            .transpose()?;
        Ok(children.run(process, stdout))
    }

    /// Writes the arguments as compilers and archivers read them. Returns those that name the file.
    fn response_file(&self, step: &Step, command: &Command) -> Result<Vec<String>> {
        let path = self.job.roots.absolute(Utf8PathBuf::from(format!("{}.rsp", step.outputs[0])));
        let lines = command
            .args
            .iter()
            .map(|arg| format!("\"{}\"\n", arg.replace('\\', "\\\\").replace('"', "\\\"")));
        files::write_atomically(&path, lines.collect::<String>())?;
        Ok(match command.tool.path.file_name() {
            // NVIDIA's tools take a list here, in which quotes protect a comma.
            Some("nvcc" | "nvlink" | "fatbinary" | "ptxas") => {
                vec!["--options-file".into(), format!("\"{path}\"")]
            }
            _ => vec![format!("@{path}")],
        })
    }
}

/// A line that just fits is too long for the linker once GCC has added its own arguments.
fn was_too_long(finished: &io::Result<Finished>) -> bool {
    match finished {
        Ok(ran) => !ran.status.success() && ran.log.contains("Argument list too long"),
        Err(error) => error.kind() == io::ErrorKind::ArgumentListTooLong,
    }
}

fn lacked_memory(finished: &Finished) -> bool {
    let was_killed = finished.status.signal() == Some(libc::SIGKILL)
        || finished.status.code() == Some(128 + libc::SIGKILL);
    was_killed
        || !finished.status.success()
            && OUT_OF_MEMORY.iter().any(|sign| finished.log.contains(sign))
}
