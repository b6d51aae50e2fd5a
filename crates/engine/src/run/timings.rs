//! What a run did and how long it took.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpukiln_base::Outcome;
use serde_json::{Value, json};

use super::done::Done;
use crate::executor::Trip;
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
    /// Set if it ran on another machine.
    pub trip: Option<Trip>,
    /// The steps that it waited for, by how far before it they stand, so that reports can be joined.
    needs: Vec<usize>,
}

impl Timing {
    pub(super) fn of(step: &Step, done: Done, needs: Vec<usize>) -> Self {
        let Done { outcome, log, doubt, start, time, lane, peak_memory, trip, .. } = done;
        let (id, subject) = (step.id.clone(), step.subject.clone());
        let (verb, unit) = (step.verb, step.unit.as_deref().map(str::to_owned));
        Self {
            id,
            verb,
            subject,
            unit,
            outcome,
            log,
            doubt,
            start,
            time,
            lane,
            peak_memory,
            trip,
            needs,
        }
    }

    /// One for the step, and within it one for each leg of its trip.
    fn events(&self, needs: &[&str]) -> Vec<Value> {
        let event = |name: &str, category: &str, start: Duration, time: Duration, args: Value| {
            json!({
                "name": name, "cat": category, "ph": "X", "args": args,
                "pid": 1 + u8::from(self.trip.is_some()), "tid": self.lane + 1,
                "ts": start.as_micros() as u64, "dur": time.as_micros() as u64,
            })
        };
        let args = json!({ "step": self.id, "needs": needs, "peak_memory": self.peak_memory });
        let mut events = vec![event(&self.subject, self.verb, self.start, self.time, args)];
        let Some(trip) = self.trip else { return events };
        let mut start = self.start;
        for (name, time, bytes) in [
            ("pack", trip.packing, 0),
            ("upload", trip.sending, trip.sent),
            ("queue", trip.queued, 0),
            ("work", trip.working, 0),
            ("download", trip.receiving, trip.received),
        ] {
            events.push(event(
                name,
                "Remote",
                start,
                time,
                json!({ "step": self.id, "bytes": bytes }),
            ));
            start += time;
        }
        events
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

    /// The steps that ran on other machines.
    pub fn remote(&self) -> impl Iterator<Item = &Timing> {
        self.timings.iter().filter(|timing| timing.trip.is_some())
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

    /// The commands that ran, in the Trace Event format that Perfetto opens. Those on other machines
    /// are a second process.
    pub fn trace(&self) -> Value {
        let mut events = vec![];
        // For each step, the commands that a wait for it is a wait for: itself, if it ran.
        let mut commands = Vec::<BTreeSet<usize>>::new();
        for (place, timing) in self.timings.iter().enumerate() {
            let awaited = timing.needs.iter().flat_map(|distance| &commands[place - distance]);
            let awaited = BTreeSet::from_iter(awaited.copied());
            if timing.outcome == Outcome::Ran {
                let ids = Vec::from_iter(awaited.iter().map(|&it| self.timings[it].id.as_str()));
                events.extend(timing.events(&ids));
                commands.push([place].into());
            } else {
                commands.push(awaited);
            }
        }
        json!({ "displayTimeUnit": "ms", "traceEvents": events })
    }
}
