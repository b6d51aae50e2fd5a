//! Walks the graph: passes over what is up to date, and starts the rest, longest path first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;

use gpukiln_base::process::{self, POLL};
use gpukiln_base::{Error, ErrorKind, Event, Outcome, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bundle::Bundle;
use super::done::Done;
use super::worker::Worker;
use super::{Job, Report, Runner, Timing};
use crate::executor::Crew;
use crate::ledger::Signature;
use crate::step::{Graph, Step};

enum Message {
    Finished(usize, Box<Result<Done>>),
    /// A step waits for an equal one or for a server, and another may have its place meanwhile.
    Idle(bool),
}

struct Schedule<'a> {
    job: Job<'a>,
    graph: Graph<'a>,
    /// For each step, how many of those that it needs are not finished.
    waiting: Vec<usize>,
    /// Steps whose needs are met, not yet checked.
    ready: Vec<usize>,
    finished: usize,
    report: Report,
    /// For each step that has been redone, its place in the report.
    reported: FxHashMap<usize, usize>,
    /// Diagnostics that have been shown, each with the unit that printed it.
    shown: FxHashSet<(&'a str, String)>,
    failures: Vec<(&'a Step, Error)>,
}

pub fn run(
    runner: &Runner,
    job: Job<'_>,
    bundle: Option<&Bundle<'_>>,
    is_abandoned: &dyn Fn() -> bool,
) -> Result<Report> {
    let graph = Graph::new(job.steps)?;
    let waiting: Vec<usize> = graph.needs.iter().map(Vec::len).collect();
    let ready = (0..waiting.len()).filter(|&index| waiting[index] == 0).collect();
    let mut schedule = Schedule {
        job,
        graph,
        waiting,
        ready,
        finished: 0,
        report: Report::default(),
        reported: FxHashMap::default(),
        shown: FxHashSet::default(),
        failures: vec![],
    };

    let crew = &Crew::default();
    let (sender, receiver) = mpsc::channel();
    let (mut stale, mut priorities) = (BinaryHeap::new(), None);
    let (mut started, mut idle) = (0, 0);
    thread::scope(|scope| {
        loop {
            while let Some(index) = schedule.ready.pop().filter(|_| crew.is_open()) {
                let signature = Signature::of(&job.steps[index]);
                match job.ledger.staleness(&job.steps[index].id, &signature, || runner.can_watch())
                {
                    Some(why) => stale.push((
                        priorities.get_or_insert_with(|| schedule.priorities())[index],
                        Reverse(index),
                        why,
                    )),
                    None => {
                        schedule.report.fresh += 1;
                        schedule.release(index);
                    }
                }
            }
            // With a farm, a step spends much of its time here on waiting for answers.
            let places = runner.width().min(2 * runner.pool().jobs);
            while started - idle < places && crew.is_open() {
                let Some((_, Reverse(index), why)) = stale.pop() else { break };
                let (step, sender) = (&job.steps[index], sender.clone());
                let argv: Vec<&str> =
                    step.command().into_iter().flat_map(|command| command.argv()).collect();
                job.observer.notify(Event::StepStarted {
                    verb: step.verb,
                    subject: &step.subject,
                    why: &why,
                    argv: &argv,
                });
                started += 1;
                scope.spawn(move || {
                    let on_idle = |is_idle| _ = sender.send(Message::Idle(is_idle));
                    let worker = Worker { runner, job, crew, on_idle: &on_idle, bundle };
                    // A thread that ended without a word would be waited for forever.
                    let result = catch_unwind(AssertUnwindSafe(|| worker.update(step)))
                        .unwrap_or_else(|_| {
                            Err(Error::failed(format!("a bug in gpukiln stopped `{}`", step.id)))
                        });
                    _ = sender.send(Message::Finished(index, result.into()));
                });
            }
            if started == 0 {
                break;
            }
            job.observer
                .notify(Event::Progress { done: schedule.finished, total: job.steps.len() });
            let message = loop {
                if process::is_interrupted() {
                    runner.executor.kill();
                }
                if let Ok(message) = receiver.recv_timeout(POLL) {
                    break message;
                }
                if is_abandoned() {
                    crew.dismiss();
                }
            };
            match message {
                Message::Idle(true) => idle += 1,
                Message::Idle(false) => idle -= 1,
                Message::Finished(index, result) => {
                    started -= 1;
                    if result.is_err() && !runner.keeps_going {
                        crew.close();
                    }
                    schedule.finish(index, *result);
                }
            }
        }
    });
    job.observer.notify(Event::Progress { done: job.steps.len(), total: job.steps.len() });
    schedule.conclude()
}

impl<'a> Schedule<'a> {
    /// For each step, the milliseconds from its start to the end of the longest chain behind it.
    fn priorities(&self) -> Vec<u64> {
        let mut priorities = vec![0; self.job.steps.len()];
        for &index in self.graph.order.iter().rev() {
            let step = &self.job.steps[index];
            let own = self.job.ledger.cost(&step.id).map_or(step.estimate, |(millis, _)| millis);
            priorities[index] = u64::from(own)
                + self.graph.users[index].iter().map(|&user| priorities[user]).max().unwrap_or(0);
        }
        priorities
    }

    fn release(&mut self, index: usize) {
        self.finished += 1;
        for &user in &self.graph.users[index] {
            self.waiting[user] -= 1;
            self.ready.extend((self.waiting[user] == 0).then_some(user));
        }
    }

    fn finish(&mut self, index: usize, result: Result<Done>) {
        let (step, observer) = (&self.job.steps[index], self.job.observer);
        let (verb, subject) = (step.verb, step.subject.as_str());
        let mut done = match result {
            Ok(done) => done,
            Err(error) if error.kind() == ErrorKind::Interrupted => return,
            Err(error) => {
                observer.notify(Event::StepFinished {
                    verb,
                    subject,
                    outcome: Outcome::Failed,
                    time: Default::default(),
                    log: "",
                });
                // The steps of one unit meet the same mistake.
                let is_repeat = |(other, known): &(&Step, Error)| {
                    step.unit.is_some() && other.unit == step.unit
                        || !error.log().is_empty() && known.log() == error.log()
                };
                if !self.failures.iter().any(is_repeat) {
                    self.failures.push((step, error));
                }
                return;
            }
        };
        let log = self.job.roots.shorten_paths(&done.log);
        let mut messages = (self.job.habits.messages)(&log);
        if let Some(unit) = &step.unit {
            messages.retain(|message| self.shown.insert((unit, message.trim().to_owned())));
        }
        observer.notify(Event::StepFinished {
            verb,
            subject,
            outcome: done.outcome,
            time: done.time,
            log: &messages.concat(),
        });

        self.job.ledger.record(&step.id, done.take_record(step));
        let place = self.report.timings.len();
        let redone = self.graph.needs[index].iter().filter_map(|need| self.reported.get(need));
        let needs = redone.map(|earlier| place - earlier).collect();
        self.reported.insert(index, place);
        self.report.timings.push(Timing::of(step, done, needs));
        self.release(index);
    }

    /// The first failure, with the logs of all that failed beside it.
    fn conclude(self) -> Result<Report> {
        let was_cut_short = self.failures.is_empty() && self.finished < self.job.steps.len();
        if process::is_interrupted() || was_cut_short {
            return Err(Error::interrupted());
        }
        let mut errors = self.failures.into_iter().map(|(_, error)| error);
        let Some(first) = errors.next() else { return Ok(self.report) };
        Err(errors.fold(first, Error::along_with))
    }
}
