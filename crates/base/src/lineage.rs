//! A process together with all that it has started: what they hold, and ending them.

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use crate::platform;
use crate::process::POLL;

/// How long processes get to tidy up before they are killed.
const GRACE: Duration = Duration::from_secs(1);

/// Names a process for as long as it runs, to threads that did not start it.
#[derive(Clone, Debug, Default)]
pub struct Handle(Arc<AtomicI32>);

impl Handle {
    pub fn set(&self, id: Option<u32>) {
        self.0.store(id.map_or(0, u32::cast_signed), SeqCst);
    }

    pub fn lineage(&self) -> Lineage {
        Lineage::below(Some(self.0.load(SeqCst)).filter(|&id| id > 0))
    }
}

/// The processes of one moment, parents first.
#[derive(Default)]
pub struct Lineage(Vec<i32>);

impl Lineage {
    pub fn of(id: u32) -> Self {
        Self::below(Some(id.cast_signed()).filter(|&id| id > 0))
    }

    fn below(roots: impl IntoIterator<Item = i32>) -> Self {
        let (mut all, mut next) = (Vec::from_iter(roots), 0);
        while let Some(&id) = all.get(next) {
            let children = platform::children(id);
            let new = Vec::from_iter(children.into_iter().filter(|child| !all.contains(child)));
            all.extend(new);
            next += 1;
        }
        Self(all)
    }

    /// Bytes.
    pub fn memory(&self) -> u64 {
        self.0.iter().filter_map(|&id| platform::resident_memory(id)).sum()
    }

    /// Lets compilers remove their temporary files, and make its half-written targets.
    pub fn ask_to_stop(&self) {
        self.signal(libc::SIGTERM);
    }

    pub fn kill(&self) {
        self.signal(libc::SIGKILL);
    }

    /// Returns when they are gone, with whatever they start meanwhile.
    pub fn end(mut self) {
        // While they stand still, none can start a process that we would miss.
        self.signal(libc::SIGSTOP);
        self = Self::below(self.0);
        self.ask_to_stop();
        self.signal(libc::SIGCONT);
        let start = Instant::now();
        while start.elapsed() < GRACE && self.memory() > 0 {
            thread::sleep(POLL);
            self = Self::below(self.0.into_iter().filter(|&id| is_running(id.cast_unsigned())));
        }
        self.kill();
    }

    fn signal(&self, signal: i32) {
        // SAFETY: each id is positive, and so names one process.
        self.0.iter().for_each(|&id| _ = unsafe { libc::kill(id, signal) });
    }
}

/// One that has ended, and that its parent has yet to hear of, is not.
pub fn is_running(id: u32) -> bool {
    platform::resident_memory(id.cast_signed()).is_some_and(|bytes| bytes > 0)
}
