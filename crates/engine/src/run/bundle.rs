//! Caches the steps that stand for one command also as a whole, so that a hit need not put their
//! intermediate files back.

use std::sync::Mutex;

use gpukiln_base::Result;

use super::conditions::Judge;
use super::done::Done;
use super::worker::Worker;
use super::{Job, Report, Runner, Timing, key, schedule};
use crate::cache::{Condition, Stored, Subject};
use crate::executor::Crew;
use crate::site::Site;
use crate::step::{Command, LOCATIONS, Step};

/// Gathers what the steps' results rest on outside the build folder.
pub struct Bundle<'a> {
    whole: &'a Command,
    /// `None` once a step had a result that the whole cannot stand for.
    conditions: Mutex<Option<Vec<Condition>>>,
}

impl Bundle<'_> {
    /// `stored` is `None` for a result that was not fit to keep.
    pub fn add(&self, site: &Site<'_>, stored: Option<&Stored>) {
        // Conditions will be tested against the variables of the whole.
        let is_alike =
            LOCATIONS.iter().all(|&it| site.command.env.get(it) == self.whole.env.get(it));
        let fits = |stored: &&Stored| is_alike && stored.side_outputs.is_empty();
        let is_outside = |it: &&Condition| match &it.subject {
            Subject::File(name, _) => name.is_empty() || !site.roots.is_built(&site.path_of(name)),
            _ => true,
        };
        let mut conditions = self.conditions.lock().unwrap();
        match (&mut *conditions, stored.filter(fits)) {
            (Some(all), Some(stored)) => {
                all.extend(stored.conditions.iter().filter(is_outside).cloned())
            }
            _ => *conditions = None,
        }
    }
}

/// See [`Runner::serve_as_one`].
pub fn run(
    runner: &Runner,
    job: Job<'_>,
    whole: &Step,
    is_abandoned: &dyn Fn() -> bool,
) -> Result<Report> {
    let (seen, contents): (Vec<_>, Vec<_>) =
        whole.inputs.iter().map(|input| job.ledger.see_again(input)).unzip();
    let (Some(command), Some(contents)) = (whole.command(), Option::<Vec<_>>::from_iter(contents))
    else {
        return schedule::run(runner, job, None, is_abandoned);
    };
    let worker = Worker { runner, job, crew: &Crew::default(), on_idle: &|_| {}, bundle: None };
    let site = Site::new(job.roots, command, runner.home.as_deref());
    let key = key::all(whole, &site, job.habits, &contents, !runner.can_watch()).usual;
    let mut done = Done { read: seen, ..Done::new(runner.clock.elapsed()) };
    if worker.restore(whole, key, &Judge { site: &site, worker: &worker }, &mut done)?.is_some() {
        return Ok(Report { fresh: 0, timings: vec![Timing::of(whole, done, vec![])] });
    }

    let bundle = Bundle { whole: command, conditions: Mutex::new(Some(vec![])) };
    let report = schedule::run(runner, job, Some(&bundle), is_abandoned)?;
    worker.check_inputs(whole, None, &mut done);
    done.log = report.log_of(job.steps);
    let blobs = worker.collect_outputs(whole, &mut done)?;
    if let Some(mut conditions) = bundle.conditions.into_inner().unwrap()
        && done.doubt.is_none()
        && report.timings.iter().all(|timing| timing.doubt.is_none())
        && let Some(draft) = worker.draft(command, blobs, &done)
    {
        conditions.sort_by(|a, b| a.subject.cmp(&b.subject));
        conditions.dedup();
        let outputs = Vec::from_iter(whole.outputs.iter().map(|it| job.roots.absolute(it)));
        runner.tolerate(
            runner.cache.store(key, Stored { conditions, ..draft }, &outputs),
            job.observer,
        );
    }
    Ok(report)
}
