//! What a run did and how long it took.

use std::collections::BTreeMap;
use std::time::Duration;

use gpukiln_base::Outcome;
use serde_json::{Value, json};

use super::done::Done;
use crate::step::Step;

#[derive(Debug, Default)]
pub struct Report {
    /// Steps that were up to date.
    pub fresh: usize,
    /// The others, in the order that they finished.
    pub timings: Vec<Timing>,
}

#[derive(Debug)]
pub struct Timing {
    pub id: String,
    pub verb: &'static str,
    pub subject: String,
    /// The whole that it is a piece of, such as a compile that is done in several steps.
    pub unit: Option<String>,
    pub outcome: Outcome,
    /// All that it printed.
    pub log: String,
    /// Why it will run again in the next build.
    pub doubt: Option<String>,
    /// Since the runner was made.
    pub start: Duration,
    pub time: Duration,
    pub lane: usize,
    pub peak_memory: u64,
}

impl Timing {
    pub(super) fn of(step: &Step, done: Done) -> Self {
        let Done { outcome, log, doubt, start, time, lane, peak_memory, .. } = done;
        let (id, subject) = (step.id.clone(), step.subject.clone());
        let (verb, unit) = (step.verb, step.unit.as_deref().map(str::to_owned));
        Self { id, verb, subject, unit, outcome, log, doubt, start, time, lane, peak_memory }
    }
}

impl Report {
    /// What was printed, in the order of these steps.
    pub fn log_of(&self, steps: &[Step]) -> String {
        let mut timings = Vec::from_iter(&self.timings);
        timings.sort_by_key(|timing| steps.iter().position(|step| step.id == timing.id));
        timings.iter().map(|timing| timing.log.as_str()).collect()
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.timings.iter().filter(|timing| timing.outcome == outcome).count()
    }

    /// The files that took longest, with all the steps of each added up.
    pub fn slowest(&self, count: usize) -> Vec<(&str, Duration)> {
        let mut totals: BTreeMap<&str, (&str, Duration)> = BTreeMap::new();
        for timing in self.timings.iter().filter(|timing| timing.outcome == Outcome::Ran) {
            let total = totals
                .entry(timing.unit.as_ref().unwrap_or(&timing.id))
                .or_insert((&timing.subject, Duration::ZERO));
            // The pieces are named after the whole, with something added.
            *total = (total.0.min(&timing.subject), total.1 + timing.time);
        }
        let mut totals: Vec<_> = totals.into_values().collect();
        totals.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
        totals.truncate(count);
        totals
    }

    /// The commands that ran, in the Trace Event format that Perfetto opens.
    pub fn trace(&self) -> Value {
        let events = self.timings.iter().filter(|timing| timing.outcome == Outcome::Ran).map(|timing| {
            json!({
                "name": timing.subject, "cat": timing.verb, "ph": "X", "pid": 1, "tid": timing.lane + 1,
                "ts": timing.start.as_micros() as u64, "dur": timing.time.as_micros() as u64,
                "args": { "step": timing.id, "peak_memory": timing.peak_memory },
            })
        });
        json!({ "displayTimeUnit": "ms", "traceEvents": events.collect::<Vec<_>>() })
    }
}
