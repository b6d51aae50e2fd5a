//! Runs one command, and learns what it read.

mod crew;
mod local;
mod memory;
mod pool;
mod trouble;

use std::time::{Duration, SystemTime};

use camino::Utf8PathBuf;
use gpukiln_base::{Error, Observer, Result};

pub use self::crew::Crew;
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
}

pub struct Request<'a> {
    pub step: &'a Step,
    /// Has the step's command.
    pub site: &'a Site<'a>,
    pub habits: &'a Habits,
    pub need: Need,
    pub crew: &'a Crew,
    pub observer: &'a dyn Observer,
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
}

impl Execution {
    fn doubt(&mut self, why: impl Into<String>) {
        self.doubt.get_or_insert_with(|| why.into());
    }
}
