//! The `exec` process's side: does the compiles of its command.

use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::lineage::{self, Handle};
use gpukiln_base::process::{self, POLL};
use gpukiln_base::{Context, Env, Event, IoContext, Observer, Outcome, Result, Scratch, temporary};
use gpukiln_compilers::CudaArch;
use gpukiln_compilers::nvcc::Shortcuts;
use gpukiln_engine::{Appetite, Need, Runner};
use rustix::net::{RecvFlags, recv};

use super::Tally;
use super::wire::{self, Answer, Order, Standing};
use crate::launcher::{Compilers, Launcher};

/// A call with other values of these wants another cache, or another way to fill it.
const SETTINGS: &[&str] = &[
    "GPUKILN_CACHE_DIR",
    "GPUKILN_NO_CACHE",
    "GPUKILN_NO_SHARED_CICC",
    "GPUKILN_NO_HOST_REUSE",
    "GPUKILN_NO_WATCH",
];

/// How often a long command, such as a shell, has the cache brought within its size.
const UPKEEP: Duration = Duration::from_secs(30);

pub struct Server<'a> {
    /// Has the variables that the command is started with.
    pub context: &'a Context,
    pub runner: &'a Runner,
    /// Where the command is started.
    pub top: &'a Utf8Path,
    pub shortcuts: Shortcuts,
    /// Empty if the user has not said.
    pub archs: &'a [CudaArch],
    /// Hears, as notes, why a call was not cached.
    pub notes: &'a dyn Observer,
    /// Hears of each source that is done.
    pub progress: &'a dyn Observer,
}

/// What the threads that serve calls share.
struct Desk<'a> {
    server: &'a Server<'a>,
    standing: Standing,
    compilers: Compilers,
    tally: Mutex<Tally>,
    settled: Mutex<Instant>,
}

impl Server<'_> {
    /// `work` gets the path of the socket. Calls that have begun when it returns are finished.
    pub fn serve_during<T>(&self, work: impl FnOnce(&Utf8Path) -> T) -> Result<(T, Tally)> {
        temporary::sweep();
        // Whoever can reach the socket can run commands, and its path must be short.
        let (_folder, socket, listener) =
            listen(Scratch::new()?).or_else(|_| listen(Scratch::inside("/tmp")?))?;
        let desk = Desk {
            server: self,
            standing: Standing::of_this_process(),
            compilers: Compilers::default(),
            tally: Mutex::default(),
            settled: Mutex::new(Instant::now()),
        };
        // Enough to keep every job busy. The other calls of an unbounded `make -j` wait in the
        // socket's queue, where they take no thread and no scratch folder.
        let (clerks, is_over) =
            (self.runner.width() + self.runner.pool().jobs + 2, AtomicBool::new(false));
        let result = thread::scope(|threads| {
            let clerk = || {
                for stream in listener.incoming().take_while(|_| !is_over.load(SeqCst)).flatten() {
                    // The client does without a server that fails it.
                    _ = catch_unwind(AssertUnwindSafe(|| desk.attend(&stream)));
                }
            };
            let clerks = Vec::from_iter((0..clerks).map(|_| threads.spawn(clerk)));
            let result = work(&socket);
            is_over.store(true, SeqCst);
            clerks.iter().for_each(|_| _ = UnixStream::connect(&socket));
            result
        });
        self.runner.settle(&*self.context.observer);
        Ok((result, desk.tally.into_inner().unwrap()))
    }
}

fn listen(folder: Scratch) -> Result<(Scratch, Utf8PathBuf, UnixListener)> {
    let socket = folder.join("pool");
    let listener = UnixListener::bind(&socket).cannot("listen at", &socket)?;
    Ok((folder, socket, listener))
}

impl Desk<'_> {
    fn attend(&self, stream: &UnixStream) -> io::Result<()> {
        let Server { context, runner, top, shortcuts, archs, notes, progress } = *self.server;
        let order: Order = wire::receive(stream)?;
        let env = Env::of_another(order.variables, order.cwd);
        let is_alike = order.standing == self.standing
            && order.cwd_identity == wire::identity(&env.cwd)
            && SETTINGS.iter().all(|name| env.get(name) == context.env.get(name));
        if !is_alike || process::is_interrupted() {
            notes.notify(Event::Note(
                "a call does without the pool: it has another user, umask, limit or cache",
            ));
            return wire::send(stream, &Answer::None);
        }
        let launcher = Launcher {
            context: &context.for_env(env),
            runner,
            compilers: &self.compilers,
            top: Some(top),
            shortcuts,
            has_terminal: order.has_terminal,
            notes,
            is_abandoned: &|| has_hung_up(stream),
        };
        let start = Instant::now();
        let served = launcher.serve(&order.words);
        for (source, outcome) in &served.sources {
            let source =
                Utf8Path::new(source.as_str().rsplit("/site-packages/").next().unwrap_or_default());
            let (source, time) =
                (source.strip_prefix(top).unwrap_or(source), start.elapsed().as_secs_f64());
            match outcome {
                Outcome::Ran => progress.status("Compiled", &format!("{source} ({time:.1}s)")),
                _ => progress.status("Cached", source.as_str()),
            }
        }
        let send = || wire::send(stream, &Some(&served.reply));
        if let Some(appetite) = &served.appetite {
            self.lend_job(stream, order.process, appetite, send)?;
            self.count(Tally::of(&served, archs));
        } else {
            // Once it has its reply, the build may move the output.
            self.count(Tally::of(&served, archs));
            send()?;
        }
        Ok(())
    }

    /// Lets the client `start` the compiler when that fits, and returns when it has ended.
    fn lend_job(
        &self,
        mut stream: &UnixStream,
        client: u32,
        Appetite { kind, bytes }: &Appetite,
        start: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let (runner, handle) = (self.server.runner, Handle::default());
        let need = Need { bytes: *bytes, kind: kind.clone(), is_guess: true, may_repeat: false };
        let (_slot, share) = (runner.pool().acquire(), runner.memory().reserve(&need, &handle));
        handle.set(Some(client));
        stream.set_read_timeout(Some(POLL))?;
        start()?;
        // A server that the compiler starts may keep the connection.
        while stream.read(&mut [0]).is_err() && lineage::is_running(client) {}
        share.end(0);
        Ok(())
    }

    fn count(&self, tally: Tally) {
        self.tally.lock().unwrap().add(tally);
        if let Ok(mut settled) = self.settled.try_lock()
            && settled.elapsed() > UPKEEP
        {
            self.server.runner.settle(&*self.server.context.observer);
            *settled = Instant::now();
        }
    }
}

fn has_hung_up(stream: &UnixStream) -> bool {
    matches!(recv(stream, &mut [0], RecvFlags::DONTWAIT | RecvFlags::PEEK), Ok((0, _)))
}
