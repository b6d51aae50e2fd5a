//! Watching for a gpukiln that is itself being watched, as the launcher in a CMake part is.
//!
//! A process can have only one listener. So the inner gpukiln hands each command to the outer one,
//! which runs it under a listener of its own and within its own memory, and sends back what it saw.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::process::{Finished, Group, Launch};
use gpukiln_base::sealed;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Scope, Trace, Watcher};
use crate::executor::{Memory, Need};

/// The status, log, peak memory and trace of a process, or the number of an error.
type Reply = Result<(i32, String, u64, Trace), i32>;

pub struct Relay {
    pub socket: Utf8PathBuf,
    listener: UnixListener,
}

impl Relay {
    /// Names the socket to the processes below.
    pub const VARIABLE: &str = "GPUKILN_WATCHER";

    /// Whoever can reach the socket can run commands, so `dir` must be ours alone.
    pub fn open(dir: &Utf8Path) -> io::Result<Self> {
        let socket = dir.join("watcher");
        Ok(Self { listener: UnixListener::bind(&socket)?, socket })
    }

    pub fn serve_during<T>(
        &self,
        watcher: &Watcher,
        group: &Group,
        memory: &Memory,
        work: impl FnOnce() -> T,
    ) -> T {
        let is_done = AtomicBool::new(false);
        thread::scope(|threads| {
            threads.spawn(|| {
                for stream in
                    self.listener.incoming().take_while(|_| !is_done.load(SeqCst)).flatten()
                {
                    threads.spawn(move || serve(stream, watcher, group, memory));
                }
            });
            let result = work();
            is_done.store(true, SeqCst);
            _ = UnixStream::connect(&self.socket);
            result
        })
    }
}

fn serve(
    mut stream: UnixStream,
    watcher: &Watcher,
    group: &Group,
    memory: &Memory,
) -> io::Result<()> {
    let (launch, scope, need): (Launch, Scope, Need) = receive(&mut stream)?;
    let (ended, peak) = memory.govern(&need, &launch.handle, &|_| {}, || {
        let ended = watcher.run(group, &launch, &scope, &need, &|_| {});
        let peak = ended.as_ref().map_or(0, |(end, _)| end.peak_memory);
        (ended, peak)
    });
    let reply: Reply = match ended {
        Ok((end, trace)) => Ok((end.status.into_raw(), end.log, peak, trace)),
        Err(error) => Err(error.raw_os_error().unwrap_or(libc::EIO)),
    };
    send(&mut stream, &reply)
}

pub fn ask(
    socket: &Utf8Path,
    launch: &Launch,
    scope: &Scope,
    need: &Need,
) -> io::Result<(Finished, Trace)> {
    let mut stream = UnixStream::connect(socket)?;
    send(&mut stream, &(launch, scope, need))?;
    let reply: Reply = receive(&mut stream)?;
    let (status, log, peak_memory, trace) = reply.map_err(io::Error::from_raw_os_error)?;
    Ok((
        Finished { status: ExitStatus::from_raw(status), log, peak_memory, timed_out: false },
        trace,
    ))
}

fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&sealed::encode(message))?;
    stream.shutdown(Shutdown::Write)
}

fn receive<T: DeserializeOwned>(stream: &mut UnixStream) -> io::Result<T> {
    let mut bytes = vec![];
    stream.read_to_end(&mut bytes)?;
    sealed::decode(&bytes).ok_or(io::ErrorKind::InvalidData.into())
}
