//! Runs the commands that can travel on other machines, and the rest on this one.
//!
//! Whatever goes wrong there, the command runs here instead. That includes its own failure, so an
//! error reads as it always does, and a bad worker cannot fail a build.

mod journey;
mod lanes;
mod merkle;
mod scout;
mod trial_run;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use camino::Utf8Path;
use gpukiln_base::process::POLL;
use gpukiln_base::temporary::Draft;
use gpukiln_base::{Env, Error, Event, Result, Scratch, files};
use rustix::process::{Resource, getrlimit};

use self::journey::{Courier, Return};
use self::lanes::{Lane, Lanes};
use self::merkle::read_receipt;
pub use self::trial_run::{FarmTrial, try_farm};
use super::{Execution, Executor, Farming, LocalExecutor, Request, Slot, Usage, trouble};
use crate::parcel::{self, Packer, Parcel};
use crate::remote::{Endpoint, Fault, Grpc};
use crate::step::Action;

/// After this many steps that it mishandled, a server gets no more.
const MOST_BUNGLES: usize = 3;
/// A server that runs none of our steps for this many times its timeout is taken to have no worker.
const IDLE_TIMEOUTS: u32 = 8;
/// A step that takes this many times the timeout is taken to hang.
const HANG_TIMEOUTS: u32 = 240;
/// How many files a step that is away may have open here.
const FILES_PER_STEP: u64 = 8;
const UNSTARTED: &str = "starts none of our steps: it is full, or has no worker for their platform";
const RUN_HERE: &str = "steps run on this machine";

pub struct Farm {
    local: Arc<LocalExecutor>,
    courier: Courier,
    options: Farming,
    lanes: Lanes,
    is_given_up: AtomicBool,
    bungles: AtomicUsize,
    has_taken_back: AtomicBool,
}

/// Why a command has no result from there.
enum Setback<'a> {
    /// This job of ours is idle, and will do it sooner.
    TakenBack(Slot<'a>),
    /// It cannot travel, for this reason.
    Homebound(String),
    /// It failed there, and this is the first thing that it said.
    Failed(String),
    Unwanted,
    Fault(Fault),
}

impl<T: Into<Fault>> From<T> for Setback<'_> {
    fn from(fault: T) -> Self {
        Self::Fault(fault.into())
    }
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
            Ok(run) => return Ok(run),
            Err(Setback::TakenBack(slot)) => return self.local.execute_in(slot, request),
            Err(Setback::Failed(words)) => return self.try_again_here(request, &words),
            Err(Setback::Homebound(why)) => observer
                .notify(Event::Detail(&format!("{} runs on this machine: {why}", step.subject))),
            Err(Setback::Unwanted) => {}
            Err(Setback::Fault(fault)) => self.suffer(&fault),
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
        if self.has_taken_back.load(Relaxed) && !self.lanes.has_seen_work() {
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
        let room = getrlimit(Resource::Nofile).current.map(|files| files / FILES_PER_STEP);
        let room = room.and_then(|it| usize::try_from(it).ok()).unwrap_or(usize::MAX);
        let options = Farming { jobs: options.jobs.min(room).max(1), ..options };
        Ok(Self {
            local: local.clone(),
            courier: Courier::new(env, &local.probes, server, grpc, is_afresh)?,
            options,
            lanes: Lanes::new(options.jobs),
            is_given_up: false.into(),
            bungles: 0.into(),
            has_taken_back: false.into(),
        })
    }

    fn is_open(&self) -> bool {
        !self.is_given_up.load(Relaxed) && !self.courier.server.is_lost()
    }

    /// Whether the command is still to run there.
    fn is_wanted(&self, request: &Request<'_>) -> bool {
        request.crew.is_open() && self.is_open()
    }

    fn idle_job(&self, request: &Request<'_>) -> Option<Slot<'_>> {
        // To help with such a step, we would have to download what it needs.
        let is_fed_there = request.step.inputs.iter().any(|it| parcel::file_behind(it) != *it);
        (self.options.has_local_help && !is_fed_there).then(|| self.local.pool.spare())?
    }

    fn try_there(
        &self,
        packer: &dyn Packer,
        request: &Request<'_>,
    ) -> Result<Execution, Setback<'_>> {
        let (step, roots, command) = (request.step, request.site.roots, request.site.command);
        self.courier.check()?;
        let mut lane = self.wait_for_lane(request)?;
        let (start, scratch) = (self.local.clock.elapsed(), Scratch::new()?);
        // What an earlier run left must not pass for this run's work.
        step.outputs.iter().chain(&command.depfile).try_for_each(|path| roots.clear(path))?;
        let (parcel, trace) =
            scout::pack(&self.local, packer, request, &scratch).map_err(Setback::Homebound)?;
        let packing = self.local.clock.elapsed() - start;
        let Return { status, stdout, stderr, left, mut trip } =
            self.dispatch(&parcel, request, &scratch, &mut lane)?;

        let (output, said) = match command.stdout {
            Some(_) => (stdout, stderr),
            None => (vec![], [stdout, stderr].concat()),
        };
        let log = String::from_utf8_lossy(&said).into_owned();
        if status != 0 || trouble::sign_in(&log, request.habits).is_some() {
            let first = log.lines().next().map(String::from);
            return Err(Setback::Failed(first.unwrap_or(format!("exit status {status}"))));
        }
        let log = (parcel.accept)(log, &scratch).map_err(Setback::Homebound)?;
        journey::unpack(&parcel, &scratch, &left)?;
        if let Some(path) = &command.stdout {
            files::replace(&roots.absolute(path), &mut &output[..], false)?;
        }
        trip.packing += packing;
        let time = self.local.clock.elapsed() - start;
        Ok(Execution {
            log: roots.to_real(&log).into(),
            trace,
            scratch: command.depfile.iter().map(|path| roots.absolute(path)).collect(),
            usage: Usage { start, time, lane: lane.number, peak_memory: 0, trip: Some(trip) },
            has_receipts: !left.is_empty(),
            ..Execution::default()
        })
    }

    fn wait_for_lane(&self, request: &Request<'_>) -> Result<Lane<'_>, Setback<'_>> {
        while self.is_wanted(request) {
            if let Some(lane) = self.lanes.try_take() {
                return Ok(lane);
            } else if let Some(slot) = self.idle_job(request) {
                return Err(Setback::TakenBack(slot));
            }
            thread::sleep(POLL);
        }
        Err(Setback::Unwanted)
    }

    /// The outputs come into `folder`.
    fn dispatch(
        &self,
        parcel: &Parcel,
        request: &Request<'_>,
        folder: &Utf8Path,
        lane: &mut Lane<'_>,
    ) -> Result<Return, Setback<'_>> {
        let (site, number, timeout) = (request.site, lane.number, self.courier.grpc.timeout());
        let mut setback = None;
        let mut stays = |stage| {
            lane.observe(stage);
            setback = if !self.is_wanted(request) {
                Some(Setback::Unwanted)
            } else if lane.neglect() > timeout * IDLE_TIMEOUTS {
                Some(Fault::Unfit(UNSTARTED.into()).into())
            } else if lane.time_there() > timeout * HANG_TIMEOUTS {
                Some(Fault::Bungled(format!("does not finish {}", request.step.subject)).into())
            } else {
                lane.is_waiting().then(|| self.idle_job(request)).flatten().map(Setback::TakenBack)
            };
            setback.is_none()
        };
        let relayed = Vec::from_iter(site.command.relayed.iter().map(|it| site.roots.absolute(it)));
        (request.on_away)(true);
        let returned = self.courier.run(parcel, &relayed, folder, number, &mut stays);
        (request.on_away)(false);
        if matches!(setback, Some(Setback::TakenBack(_))) {
            self.has_taken_back.store(true, Relaxed);
        }
        let back = returned?.ok_or_else(|| setback.unwrap_or(Setback::Unwanted))?;
        lane.finish(back.trip.queued);
        Ok(back)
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
