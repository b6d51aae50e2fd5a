//! Child processes that do not outlive gpukiln, and stopping on request.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::environment::Variables;
use crate::error::{IoContext, Result};
use crate::lineage::Handle;
use crate::platform;

/// How often a wait looks for an interrupt.
pub const POLL: Duration = Duration::from_millis(20);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

/// Asks all work to stop, and returns when what must not be cut short is done.
pub fn interrupt() {
    INTERRUPTED.store(true, SeqCst);
    while UNFINISHED.load(SeqCst) > 0 {
        thread::sleep(POLL);
    }
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(SeqCst)
}

/// While one of these lives, [`interrupt`] waits.
pub struct Unfinished(());

impl Unfinished {
    pub fn begin() -> Self {
        UNFINISHED.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        UNFINISHED.fetch_sub(1, SeqCst);
    }
}

/// A process group whose leader ends it when a pipe from us closes. That happens however gpukiln
/// ends, `kill -9` included, so no orphaned compiler is left to write into the next build.
pub struct Group {
    id: i32,
    leader: Mutex<Child>,
}

/// A line says that all has finished. Otherwise the group is asked to stop before it is killed:
/// Ninja puts each command in a group of its own, and only it can stop those.
const LEADER: &str = "trap '' TERM; read _ || { kill -s TERM 0; sleep 1; }; kill -s KILL 0";

/// All that it takes to start a process.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
    pub env: Variables,
    pub cwd: Utf8PathBuf,
    /// The file that gets standard output. The log then has standard error alone.
    pub stdout: Option<Utf8PathBuf>,
    /// Is told of the process.
    #[serde(skip)]
    pub handle: Handle,
}

pub struct Finished {
    pub status: ExitStatus,
    /// Standard output and standard error, in the order that they were written.
    pub log: String,
    /// Bytes.
    pub peak_memory: u64,
    pub timed_out: bool,
}

impl Group {
    pub fn new() -> Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", LEADER]).env_clear().process_group(0);
        let leader = leader
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .cannot("run", "/bin/sh")?;
        Ok(Self { id: leader.id().cast_signed(), leader: Mutex::new(leader) })
    }

    /// Runs a process in this group to its end, and shows each line of its log to `on_line`.
    /// `start` is [`spawn`], or something that calls it.
    pub fn watch(
        &self,
        launch: &Launch,
        on_line: &dyn Fn(&str),
        start: impl FnOnce(Command) -> io::Result<Child>,
    ) -> io::Result<Finished> {
        let mut command = Command::new(&launch.program);
        command.args(&launch.args).env_clear().envs(&launch.env).current_dir(&launch.cwd);
        let stdout = launch.stdout.as_ref().map(File::create).transpose()?;
        let start = |command| start(command).inspect(|child| launch.handle.set(Some(child.id())));
        let finished = self.run(command, stdout, on_line, start);
        launch.handle.set(None);
        finished
    }

    fn run(
        &self,
        mut command: Command,
        stdout: Option<File>,
        on_line: &dyn Fn(&str),
        start: impl FnOnce(Command) -> io::Result<Child>,
    ) -> io::Result<Finished> {
        let (reader, writer) = io::pipe()?;
        let stdout =
            stdout.map_or_else(|| writer.try_clone().map(Stdio::from), |file| Ok(file.into()))?;
        command.stdin(Stdio::null()).stdout(stdout).stderr(writer).process_group(self.id);
        // The command goes, with our ends of the pipe, which would keep it open.
        let child = start(command)?;
        let (mut reader, mut log, mut line) = (BufReader::new(reader), String::new(), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            let text = String::from_utf8_lossy(&line);
            on_line(text.trim_end());
            log += &text;
            line.clear();
        }
        let (status, peak_memory) = platform::wait(child)?;
        Ok(Finished { status, log, peak_memory, timed_out: false })
    }

    pub fn kill(&self) {
        drop(self.leader.lock().unwrap().stdin.take());
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let leader = self.leader.get_mut().unwrap();
        if let Some(mut pipe) = leader.stdin.take() {
            _ = pipe.write_all(b"\n");
            _ = leader.wait();
        }
    }
}

/// Runs a program in a group of its own, which ends at the time limit or on an interrupt.
pub fn run_limited(command: Command, limit: Option<Duration>) -> Result<Finished> {
    run_showing(command, limit, &|_| {})
}

/// The same, and each line of its log is shown to `on_line` as it comes.
pub fn run_showing(
    command: Command,
    limit: Option<Duration>,
    on_line: &(dyn Fn(&str) + Sync),
) -> Result<Finished> {
    let program = command.get_program().display().to_string();
    let (group, start) = (Group::new()?, Instant::now());
    let (sender, receiver) = mpsc::channel();
    let mut timed_out = false;
    let finished = thread::scope(|scope| {
        scope.spawn(|| _ = sender.send(group.run(command, None, on_line, spawn)));
        loop {
            if let Ok(finished) = receiver.recv_timeout(POLL) {
                return finished;
            }
            timed_out = limit.is_some_and(|limit| start.elapsed() > limit);
            if timed_out || is_interrupted() {
                group.kill();
            }
        }
    });
    Ok(Finished { timed_out, ..finished.cannot("run", program)? })
}

/// A program that we have just written is "busy" while a child that another thread is starting
/// still has our handle to it.
pub fn spawn(mut command: Command) -> io::Result<Child> {
    for _ in 0..50 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => thread::sleep(POLL),
            result => return result,
        }
    }
    command.spawn()
}
