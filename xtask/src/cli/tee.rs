//! Runs the user's command as if gpukiln were not there, while keeping a copy of what it prints.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use gpukiln_base::lineage::Lineage;
use gpukiln_base::process::{POLL, Unfinished};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{OutputModes, tcgetattr, tcgetwinsize};
use rustix_openpty::openpty;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::undertaker::Undertaker;

/// The copy has this many bytes of the start of the output, and at least as many of its end.
const KEPT: usize = 8 << 20;

/// How long output may stay open after the command has ended, as a server that it started keeps it.
const GRACE: Duration = Duration::from_secs(1);

/// With `spare_stdout`, all of the command's output goes to standard error.
pub fn run(mut command: Command, spare_stdout: bool) -> io::Result<(ExitStatus, String)> {
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut sinks = vec![File::from(io::stderr().as_fd().try_clone_to_owned()?)];
    // Streams that end in the same place share a channel, which keeps their order.
    let place = |file: &File| file.metadata().map(|it| (it.dev(), it.ino())).ok();
    if !spare_stdout && place(&stdout) != place(&sinks[0]) {
        sinks.push(stdout);
    }
    let (sender, chunks) = mpsc::sync_channel(16);
    for (index, sink) in sinks.iter().enumerate() {
        let (mut reader, writer) = channel(sink)?;
        if index == 0 {
            command.stderr(writer.try_clone()?);
        }
        command.stdout(writer);
        let sender = sender.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send((index, buffer[..count].to_vec())).is_ok()
            {}
        });
    }
    let _unfinished = Unfinished::begin();
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let mut child = command.spawn()?;
    let _undertaker = Undertaker::hire(child.id());
    drop((command, sender));

    let (mut log, mut chunks, mut waited) = (Vec::new(), Some(chunks), Duration::ZERO);
    // What was running when a signal came does not outlive the command.
    let mut doomed = None;
    loop {
        let status = child.try_wait()?;
        match (status, &chunks) {
            (None, _) => signals.pending().for_each(|signal| {
                doomed = Some(Lineage::of(child.id()));
                forward(signal, &child);
            }),
            (Some(_), _) if doomed.is_some() => doomed.take().into_iter().for_each(Lineage::end),
            (Some(_), Some(_)) if waited < GRACE => {}
            (Some(status), _) => return Ok((status, String::from_utf8_lossy(&log).into_owned())),
        }
        let Some(receiver) = &chunks else {
            thread::sleep(POLL / 10);
            continue;
        };
        let start = Instant::now();
        let received = receiver.recv_timeout(POLL);
        waited += if status.is_some() { start.elapsed() } else { Duration::ZERO };
        match received {
            Err(RecvTimeoutError::Timeout) => {}
            Ok((index, bytes)) if sinks[index].write_all(&bytes).is_ok() => keep(&mut log, &bytes),
            // When our reader has gone, closing the channels tells the command so.
            Ok(_) | Err(RecvTimeoutError::Disconnected) => chunks = None,
        }
    }
}

/// Runs a command that needs the terminal itself, as an interactive shell does.
pub fn run_directly(mut command: Command) -> io::Result<(ExitStatus, String)> {
    let mut child = command.spawn()?;
    let _undertaker = Undertaker::hire(child.id());
    Ok((child.wait()?, String::new()))
}

/// The number that a shell gives for it.
pub fn shell_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}

fn keep(log: &mut Vec<u8>, bytes: &[u8]) {
    log.extend_from_slice(bytes);
    if log.len() > 3 * KEPT {
        log.drain(KEPT..log.len() - KEPT);
    }
}

fn forward(signal: i32, child: &Child) {
    // A terminal sends Ctrl-C to the command itself.
    if signal != SIGINT || !io::stdin().is_terminal() {
        // The child has not been waited for, so the id is still its own.
        _ = Signal::from_named_raw(signal)
            .map(|signal| kill_process(Pid::from_child(child), signal));
    }
}

/// Our end and the command's: a terminal where `sink` is one, so that colours and progress stay.
fn channel(sink: &File) -> io::Result<(File, OwnedFd)> {
    pseudo_terminal(sink).map(Ok).unwrap_or_else(|| {
        let (reader, writer) = io::pipe()?;
        Ok((OwnedFd::from(reader).into(), writer.into()))
    })
}

/// `None` unless `like` is a terminal.
fn pseudo_terminal(like: &File) -> Option<(File, OwnedFd)> {
    let mut modes = tcgetattr(like).ok()?;
    // The real terminal translates line ends; doing it here as well would double them.
    modes.output_modes.remove(OutputModes::OPOST);
    let pair = openpty(Some(&modes), tcgetwinsize(like).ok().as_ref()).ok()?;
    Some((pair.controller.into(), pair.user))
}
