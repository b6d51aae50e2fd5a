//! What is learnt of a step while it is brought up to date.

use std::time::Duration;

use gpukiln_base::Outcome;

use crate::executor::{Trip, Usage};
use crate::ledger::{Record, Seen, Signature};
use crate::step::Step;

pub struct Done {
    pub outcome: Outcome,
    pub log: String,
    /// The step's inputs come first.
    pub read: Vec<Seen>,
    pub written: Vec<Seen>,
    /// Why the result may rest on more than `read`, or on something that changed meanwhile.
    pub doubt: Option<String>,
    pub was_asked: bool,
    pub start: Duration,
    pub time: Duration,
    pub lane: usize,
    pub trip: Option<Trip>,
    /// What running it takes, even where it came from the cache.
    pub millis: u32,
    pub peak_memory: u64,
}

impl Done {
    pub fn new(start: Duration) -> Self {
        Self {
            outcome: Outcome::Written,
            log: String::new(),
            read: vec![],
            written: vec![],
            doubt: None,
            was_asked: false,
            start,
            time: Duration::ZERO,
            lane: 0,
            trip: None,
            millis: 0,
            peak_memory: 0,
        }
    }

    pub fn doubt(&mut self, why: impl Into<String>) {
        self.doubt.get_or_insert_with(|| why.into());
    }

    pub fn ran(&mut self, Usage { start, time, lane, peak_memory, trip }: Usage) {
        (self.outcome, self.start, self.time, self.lane) = (Outcome::Ran, start, time, lane);
        let work = trip.map_or(time, |trip| trip.working);
        (self.millis, self.peak_memory, self.trip) =
            (work.as_millis().try_into().unwrap_or(u32::MAX), peak_memory, trip);
    }

    /// Takes out what the ledger keeps of it.
    pub fn take_record(&mut self, step: &Step) -> Record {
        let mut read = std::mem::take(&mut self.read);
        // The inputs stay first, so that `-v` blames one of those if it can.
        read.get_mut(step.inputs.len()..).unwrap_or_default().sort_unstable();
        read.dedup();
        Record {
            signature: self.doubt.clone().map_or_else(|| Ok(Signature::of(step)), Err),
            was_asked: self.was_asked,
            read,
            written: std::mem::take(&mut self.written),
            millis: self.millis,
            peak_memory: self.peak_memory,
        }
    }

    /// Counts a command that a script ran, with its first `inputs` files, as part of the script.
    /// A later command does the work of an earlier one again, so its log takes that one's place.
    pub fn absorb(&mut self, inner: Self, inputs: usize) {
        if inner.outcome == Outcome::Ran && self.outcome != Outcome::Ran {
            (self.start, self.lane, self.time) = (inner.start, inner.lane, Duration::ZERO);
        }
        self.outcome = self.outcome.max(inner.outcome);
        self.log = inner.log;
        self.read.extend_from_slice(&inner.read[inputs..]);
        self.doubt = self.doubt.take().or(inner.doubt);
        self.was_asked |= inner.was_asked;
        self.time += inner.time;
        self.trip = self.trip.into_iter().chain(inner.trip).reduce(Trip::and);
        self.millis += inner.millis;
        self.peak_memory = self.peak_memory.max(inner.peak_memory);
    }
}
