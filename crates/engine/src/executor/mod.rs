//! Runs one command, and learns what it read.

mod crew;
#[cfg(feature = "remote-cache")]
mod farm;
mod local;
mod memory;
mod pool;
mod trouble;

use std::fmt;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Observer, Result, size};

pub use self::crew::Crew;
#[cfg(feature = "remote-cache")]
pub use self::farm::{Farm, FarmTrial, try_farm};
pub use self::local::LocalExecutor;
pub use self::memory::{Memory, Need, Share};
pub use self::pool::{Pool, Slot};
use crate::habits::Habits;
use crate::site::Site;
use crate::step::Step;
use crate::watch::Trace;

/// A place where commands run. It knows nothing of caches, or of what is up to date.
pub trait Executor: Send + Sync {
    /// Whether it sees what a command reads. If not, it has the command's tool say so.
    fn can_watch(&self) -> bool;

    /// Waits for its turn, and leaves the step's outputs in their places. An error is trouble of the
    /// machine's; the command's own failure is part of the [`Execution`].
    fn execute(&self, request: &Request<'_>) -> Result<Execution>;

    /// Ends all that is running.
    fn kill(&self);

    /// How many commands it can run at once on other machines.
    fn remote_jobs(&self) -> usize {
        0
    }

    /// Puts a file that it left at a server in its place. Returns whether it could.
    fn fetch(&self, _path: &Utf8Path) -> bool {
        false
    }

    /// Says what is left to say at the end of a build.
    fn settle(&self) {}
}

/// How a build uses the server that the environment names for running steps.
#[derive(Clone, Copy, Debug)]
pub struct Farming {
    /// How many steps may be there at once.
    pub jobs: usize,
    /// An idle job of this machine takes a step that would have to wait there.
    pub has_local_help: bool,
}

pub struct Request<'a> {
    pub step: &'a Step,
    /// Has the step's command.
    pub site: &'a Site<'a>,
    pub habits: &'a Habits,
    pub need: Need,
    pub crew: &'a Crew,
    pub observer: &'a dyn Observer,
    /// Gets the inputs that were left at a server, for a run on this machine.
    pub bring_inputs: &'a dyn Fn() -> Result<()>,
    /// Is told when the command leaves this machine, and when it is back.
    pub on_away: &'a dyn Fn(bool),
}

/// A command that has ended.
#[derive(Default)]
pub struct Execution {
    /// Its own failure, which to a check is an answer.
    pub failure: Option<Error>,
    pub log: String,
    pub trace: Trace,
    /// Why its result must not be kept, beyond what the trace says.
    pub doubt: Option<String>,
    /// Files that only served to run it.
    pub scratch: Vec<Utf8PathBuf>,
    /// Set if it was not watched.
    pub began: Option<SystemTime>,
    pub usage: Usage,
    /// Receipts stand in for the command's relayed outputs.
    pub has_receipts: bool,
}

/// When a process ran, and what it took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// By the build's [`Clock`](crate::clock::Clock).
    pub start: Duration,
    pub time: Duration,
    /// Which of the jobs it had, from 0.
    pub lane: usize,
    pub peak_memory: u64,
    /// Set if it ran on another machine. Its lane is then one of the farm's.
    pub trip: Option<Trip>,
}

/// Where the time of a command went that ran on another machine, in this order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trip {
    /// Finding and hashing what it needs.
    pub packing: Duration,
    pub sending: Duration,
    /// All of its time at the server in which no worker had it.
    pub queued: Duration,
    pub working: Duration,
    pub receiving: Duration,
    /// Bytes of files.
    pub sent: u64,
    pub received: u64,
}

impl Trip {
    pub fn and(self, other: Self) -> Self {
        Self {
            packing: self.packing + other.packing,
            sending: self.sending + other.sending,
            queued: self.queued + other.queued,
            working: self.working + other.working,
            receiving: self.receiving + other.receiving,
            sent: self.sent + other.sent,
            received: self.received + other.received,
        }
    }
}

impl fmt::Display for Trip {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [pack, upload, queue, work, download] =
            [self.packing, self.sending, self.queued, self.working, self.receiving]
                .map(|it| it.as_secs_f64());
        let [sent, received] = [self.sent, self.received].map(size::show);
        write!(formatter, "pack {pack:.2}s, upload {upload:.2}s ({sent}), queue {queue:.2}s, ")?;
        write!(formatter, "work {work:.2}s, download {download:.2}s ({received})")
    }
}

impl Execution {
    fn doubt(&mut self, why: impl Into<String>) {
        self.doubt.get_or_insert_with(|| why.into());
    }
}
