//! Runs the commands that can travel on other machines, and the rest on this one.
//!
//! Whatever goes wrong there, the command runs here instead. That includes its own failure, so an
//! error reads as it always does, and a bad worker cannot fail a build.

mod journey;
mod merkle;
mod scout;
mod trial_run;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use gpukiln_base::process::POLL;
use gpukiln_base::temporary::Draft;
use gpukiln_base::{Env, Error, Event, Result, Scratch, files};

use self::journey::{Courier, Return};
use self::merkle::read_receipt;
pub use self::trial_run::{FarmTrial, try_farm};
use super::{Execution, Executor, Farming, LocalExecutor, Request, Slot, Usage, trouble};
use crate::parcel::{self, Packer};
use crate::remote::{Endpoint, Fault, Grpc, Stage};
use crate::step::Action;

/// A step that has been in the server's queue for this long may be taken back by an idle job.
const GRACE: Duration = Duration::from_secs(2);
/// After this many steps that it mishandled, a server gets no more.
const MOST_BUNGLES: usize = 3;
/// A server that runs none of our steps for this many times its timeout is taken to have no worker.
const IDLE_TIMEOUTS: u32 = 8;
const UNSTARTED: &str = "starts none of our steps: it is full, or has no worker for their platform";
const RUN_HERE: &str = "steps run on this machine";

pub struct Farm {
    local: Arc<LocalExecutor>,
    courier: Courier,
    options: Farming,
    /// For each step that may be there at once, whether one is.
    lanes: Mutex<Vec<bool>>,
    is_given_up: AtomicBool,
    bungles: AtomicUsize,
    /// When a worker was last known to have a step of ours.
    last_work: Mutex<Option<Instant>>,
    taken_back: AtomicUsize,
}

/// The right to have one step at the server.
struct Lane<'a>(&'a Farm, usize);

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.0.lanes.lock().unwrap()[self.1] = false;
    }
}

/// What has come of trying to run a command there.
enum Verdict<'a> {
    Done(Box<Execution>),
    /// This job of ours is idle, and will do it sooner.
    TakenBack(Slot<'a>),
    /// It cannot travel, for this reason.
    Homebound(String),
    /// It failed there, and this is the first thing that it said.
    Failed(String),
    Unwanted,
}

impl Executor for Farm {
    fn can_watch(&self) -> bool {
        self.local.can_watch()
    }

    fn execute(&self, request: &Request<'_>) -> Result<Execution> {
        let Request { step, site, habits, observer, .. } = request;
        let travels = |packer: &&dyn Packer| {
            matches!(step.action, Action::Run(_)) && packer.is_worth_sending(site.command)
        };
        let Some(packer) = habits.packer.filter(|_| self.is_open()).filter(travels) else {
            return self.local.execute(request);
        };
        match self.try_there(packer, request) {
            Ok(Verdict::Done(run)) => return Ok(*run),
            Ok(Verdict::TakenBack(slot)) => return self.local.execute_in(slot, request),
            Ok(Verdict::Failed(words)) => return self.try_again_here(request, &words),
            Ok(Verdict::Homebound(why)) => observer
                .notify(Event::Detail(&format!("{} runs on this machine: {why}", step.subject))),
            Ok(Verdict::Unwanted) => {}
            Err(fault) => self.suffer(&fault),
        }
        if request.crew.is_open() { self.local.execute(request) } else { Err(Error::interrupted()) }
    }

    fn kill(&self) {
        self.local.kill();
    }

    fn remote_jobs(&self) -> usize {
        if self.is_open() { self.options.jobs } else { 0 }
    }

    fn fetch(&self, path: &Utf8Path) -> bool {
        let fetch = || {
            let (id, draft) = (read_receipt(path)?, Draft::of(path)?);
            let is_there = self.courier.server.receive(id, draft.file())?.is_some();
            Ok(is_there && draft.finish(0o644).is_ok())
        };
        !self.courier.server.is_lost() && fetch().inspect_err(|it| self.suffer(it)).unwrap_or(false)
    }

    fn settle(&self) {
        if self.taken_back.load(Relaxed) > 0 && self.last_work.lock().unwrap().is_none() {
            self.courier.server.complain(&Fault::Bungled(UNSTARTED.into()), RUN_HERE);
        }
    }
}

impl Farm {
    /// With `is_afresh`, the server may not answer from its own cache. Nothing is sent yet.
    pub fn new(
        env: &Env,
        local: &Arc<LocalExecutor>,
        (server, grpc): (Arc<Endpoint>, Arc<Grpc>),
        options: Farming,
        is_afresh: bool,
    ) -> Result<Self> {
        Ok(Self {
            local: local.clone(),
            courier: Courier::new(env, &local.probes, server, grpc, is_afresh)?,
            options,
            lanes: Mutex::new(vec![false; options.jobs]),
            is_given_up: false.into(),
            bungles: 0.into(),
            last_work: Mutex::default(),
            taken_back: 0.into(),
        })
    }

    fn is_open(&self) -> bool {
        !self.is_given_up.load(Relaxed) && !self.courier.server.is_lost()
    }

    fn try_there(&self, packer: &dyn Packer, request: &Request<'_>) -> Result<Verdict<'_>, Fault> {
        let Request { step, site, habits, crew, .. } = request;
        let (roots, command) = (site.roots, site.command);
        self.courier.check()?;
        // To help with such a step, we would have to download what it needs.
        let is_fed_there = step.inputs.iter().any(|it| parcel::file_behind(it) != *it);
        let idle_job =
            || (self.options.has_local_help && !is_fed_there).then(|| self.local.pool.spare())?;
        let is_wanted = || crew.is_open() && self.is_open();
        let lane = loop {
            if !is_wanted() {
                return Ok(Verdict::Unwanted);
            } else if let Some(lane) = self.free_lane() {
                break lane;
            } else if let Some(slot) = idle_job() {
                return Ok(Verdict::TakenBack(slot));
            }
            thread::sleep(POLL);
        };

        let (start, scratch) = (self.local.clock.elapsed(), Scratch::new()?);
        // What an earlier run left must not pass for this run's work.
        step.outputs.iter().chain(&command.depfile).try_for_each(|path| roots.clear(path))?;
        let (parcel, trace) = match scout::pack(&self.local, packer, request, &scratch) {
            Ok(packed) => packed,
            Err(why) => return Ok(Verdict::Homebound(why)),
        };
        let packing = self.local.clock.elapsed() - start;

        let (mut helper, mut queued_at, mut is_stuck) = (None, None, false);
        let mut stays = |stage| {
            if stage == Stage::Running {
                *self.last_work.lock().unwrap() = Some(Instant::now());
            }
            queued_at = (stage == Stage::Queued).then(|| queued_at.unwrap_or_else(Instant::now));
            if let Some(since) = queued_at.filter(|since| since.elapsed() > GRACE) {
                let last_work = self.last_work.lock().unwrap().unwrap_or(since).max(since);
                is_stuck = last_work.elapsed() > self.courier.grpc.timeout() * IDLE_TIMEOUTS;
                helper = idle_job();
            }
            is_wanted() && helper.is_none() && !is_stuck
        };
        let relayed = Vec::from_iter(command.relayed.iter().map(|it| roots.absolute(it)));
        (request.on_away)(true);
        let returned = self.courier.run(&parcel, &relayed, &scratch, lane.1, &mut stays);
        (request.on_away)(false);
        let Some(Return { status, stdout, stderr, left, mut trip }) = returned? else {
            self.taken_back.fetch_add(helper.is_some().into(), Relaxed);
            return match helper {
                Some(slot) => Ok(Verdict::TakenBack(slot)),
                None if is_stuck => Err(Fault::Unfit(UNSTARTED.into())),
                None => Ok(Verdict::Unwanted),
            };
        };
        *self.last_work.lock().unwrap() = Some(Instant::now());

        let (output, said) = match command.stdout {
            Some(_) => (stdout, stderr),
            None => (vec![], [stdout, stderr].concat()),
        };
        let log = String::from_utf8_lossy(&said).into_owned();
        if status != 0 || trouble::sign_in(&log, habits).is_some() {
            let first = log.lines().next().map(String::from);
            return Ok(Verdict::Failed(first.unwrap_or(format!("exit status {status}"))));
        }
        let log = match (parcel.accept)(log, &scratch) {
            Ok(log) => roots.to_real(&log).into(),
            Err(why) => return Ok(Verdict::Homebound(why)),
        };
        journey::unpack(&parcel, &scratch, &left)?;
        if let Some(path) = &command.stdout {
            files::replace(&roots.absolute(path), &mut &output[..], false)?;
        }
        trip.packing += packing;
        let time = self.local.clock.elapsed() - start;
        Ok(Verdict::Done(Box::new(Execution {
            log,
            trace,
            scratch: command.depfile.iter().map(|path| roots.absolute(path)).collect(),
            usage: Usage { start, time, lane: lane.1, peak_memory: 0, trip: Some(trip) },
            has_receipts: !left.is_empty(),
            ..Execution::default()
        })))
    }

    fn free_lane(&self) -> Option<Lane<'_>> {
        let mut lanes = self.lanes.lock().unwrap();
        let free = lanes.iter().position(|is_taken| !is_taken)?;
        lanes[free] = true;
        Some(Lane(self, free))
    }

    /// Finds out whose fault it was that a command failed there with these `words`.
    fn try_again_here(&self, request: &Request<'_>, words: &str) -> Result<Execution> {
        let run = self.local.execute(request)?;
        if run.failure.is_none() {
            let subject = &request.step.subject;
            self.suffer(&Fault::Bungled(format!(
                "failed on {subject}, which works here ({words})"
            )));
        }
        Ok(run)
    }

    fn suffer(&self, fault: &Fault) {
        let is_last = match fault {
            Fault::Local => return,
            Fault::Bungled(_) | Fault::TooLarge => {
                self.bungles.fetch_add(1, Relaxed) + 1 >= MOST_BUNGLES
            }
            _ => true,
        };
        self.is_given_up.fetch_or(is_last, Relaxed);
        self.courier.server.complain(fault, if is_last { RUN_HERE } else { "that step ran here" });
    }
}
