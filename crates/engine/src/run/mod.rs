//! Runs the steps that are out of date, in parallel, through the cache.

mod bundle;
mod cached;
mod conditions;
mod done;
mod expectation;
mod footprint;
mod key;
mod lender;
mod receipts;
mod schedule;
mod subbuild;
mod timings;
mod uncommented;
mod worker;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex};

use camino::Utf8PathBuf;
use gpukiln_base::{Context, Digest, Observer, Result, Variables, process};
use rustc_hash::FxHashSet;

pub use self::timings::{Report, Timing};
use self::uncommented::Uncommented;
use crate::cache::{self, Cache, Caching};
use crate::clock::Clock;
use crate::executor::{Executor, Farming, LocalExecutor, Memory, Pool};
use crate::habits::Habits;
use crate::ledger::{Hashes, Ledger};
use crate::roots::Roots;
use crate::step::Step;
use crate::watch::NO_WATCH;

/// The jobs, the memory and the cache that any number of plans share, also at the same time.
pub struct Runner {
    local: Arc<LocalExecutor>,
    /// Where commands run. Subbuilds always run on this machine.
    executor: Arc<dyn Executor>,
    cache: Box<dyn Cache>,
    cache_has_failed: AtomicBool,
    /// What leads a gpukiln that a subbuild starts to the same cache.
    cache_variables: Variables,
    /// The keys of the commands that are running, and the signal that one is no longer.
    in_flight: (Mutex<FxHashSet<Digest>>, Condvar),
    hashes: Hashes,
    uncommented: Uncommented,
    /// The user's.
    home: Option<Utf8PathBuf>,
    clock: Clock,
    /// A failure stops only the steps that need its result.
    keeps_going: bool,
}

/// The steps of one build folder.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub steps: &'a [Step],
    pub roots: &'a Roots,
    pub habits: &'a Habits,
    pub ledger: &'a Ledger,
    pub observer: &'a dyn Observer,
}

impl Runner {
    /// `jobs` defaults to the number of processors. A jobserver in the environment limits it further.
    pub fn new(context: &Context, jobs: Option<usize>, caching: Caching) -> Result<Self> {
        Self::with_farm(context, jobs, caching, None)
    }

    /// With `farming`, commands may run on the server that the environment names for that.
    pub fn with_farm(
        context: &Context,
        jobs: Option<usize>,
        caching: Caching,
        farming: Option<Farming>,
    ) -> Result<Self> {
        let (env, clock) = (&context.env, Clock::start());
        let settings = env.all().iter().filter(|(name, _)| {
            ["GPUKILN_CACHE_SIZE", "GPUKILN_MEMORY", NO_WATCH].contains(&name.as_str())
        });
        let mut cache_variables: Variables =
            settings.map(|(name, value)| (name.clone(), value.clone())).collect();
        match caching {
            Caching::Off => cache_variables.insert("GPUKILN_NO_CACHE".into(), "1".into()),
            _ => cache_variables.insert("GPUKILN_CACHE_DIR".into(), env.cache_dir()?.into()),
        };
        let local = Arc::new(LocalExecutor::new(context, jobs, clock)?);
        let (cache, executor) = connect(context, &local, caching, farming)?;
        Ok(Self {
            local,
            executor,
            cache,
            cache_has_failed: AtomicBool::new(false),
            cache_variables,
            in_flight: Default::default(),
            hashes: Hashes::new(&context.probes),
            uncommented: Uncommented::default(),
            home: env.path("HOME"),
            clock,
            keeps_going: false,
        })
    }

    pub fn keep_going(self, keeps_going: bool) -> Self {
        Self { keeps_going, ..self }
    }

    /// Brings the job's outputs up to date. What succeeded is remembered even if the rest fails.
    pub fn run(&self, job: Job<'_>) -> Result<Report> {
        let _unfinished = process::Unfinished::begin();
        let result = schedule::run(self, job, None, &|| false);
        let saved = job.ledger.save();
        self.settle(job.observer);
        result.and_then(|report| saved.map(|()| report))
    }

    /// An empty ledger for a job that is given to [`Self::serve`].
    pub fn ledger(&self, roots: &Roots) -> Ledger {
        Ledger::in_memory(roots, &self.hashes)
    }

    /// Runs one of many small jobs, after which [`Self::settle`] is due. Its processes are stopped
    /// once it `is_abandoned`.
    pub fn serve(&self, job: Job<'_>, is_abandoned: &dyn Fn() -> bool) -> Result<Report> {
        schedule::run(self, job, None, is_abandoned)
    }

    /// Like [`Self::serve`], for steps of which only the outputs and lists of `whole` are wanted. Its
    /// command is never run, but must have all that decides what they do; its inputs are all theirs
    /// from outside the build folder, which is empty.
    pub fn serve_as_one(
        &self,
        job: Job<'_>,
        whole: &Step,
        is_abandoned: &dyn Fn() -> bool,
    ) -> Result<Report> {
        bundle::run(self, job, whole, is_abandoned)
    }

    /// Waits for uploads, and keeps the cache within its size.
    pub fn settle(&self, observer: &dyn Observer) {
        self.executor.settle();
        self.tolerate(self.cache.settle(), observer);
    }

    pub fn memory(&self) -> &Memory {
        &self.local.memory
    }

    pub fn can_watch(&self) -> bool {
        self.executor.can_watch()
    }

    /// The jobs of this machine, for work that is no step.
    pub fn pool(&self) -> &Pool {
        &self.local.pool
    }

    /// How many commands may run at once, here and elsewhere.
    pub fn width(&self) -> usize {
        self.pool().jobs + self.executor.remote_jobs()
    }

    /// A cache that cannot be written costs one warning, not the build.
    fn tolerate(&self, result: Result<()>, observer: &dyn Observer) {
        if let Err(error) = result
            && !self.cache_has_failed.swap(true, Relaxed)
        {
            observer.warn(&format!("results are not being cached: {}", error.message()));
        }
    }
}

/// Puts the servers that the environment names behind this machine's cache and executor.
#[cfg(feature = "remote-cache")]
fn connect(
    context: &Context,
    local: &Arc<LocalExecutor>,
    caching: Caching,
    farming: Option<Farming>,
) -> Result<(Box<dyn Cache>, Arc<dyn Executor>)> {
    use crate::cache::RemoteCache;
    use crate::executor::Farm;
    use crate::remote::Servers;

    let (env, disk) = (&context.env, cache::open(context, caching)?);
    let is_shared = caching == Caching::Shared;
    let servers =
        if is_shared || farming.is_some() { Servers::named(context)? } else { Servers::default() };
    let cache: Box<dyn Cache> = match servers.cache.filter(|_| is_shared) {
        Some(server) => Box::new(RemoteCache::open(env, server, disk)?),
        None => Box::new(disk),
    };
    let executor: Arc<dyn Executor> = match servers.executor.zip(farming) {
        Some((server, options)) => {
            Arc::new(Farm::new(env, local, server, options, caching == Caching::Off)?)
        }
        None => local.clone(),
    };
    Ok((cache, executor))
}

#[cfg(not(feature = "remote-cache"))]
fn connect(
    context: &Context,
    local: &Arc<LocalExecutor>,
    caching: Caching,
    _: Option<Farming>,
) -> Result<(Box<dyn Cache>, Arc<dyn Executor>)> {
    Ok((Box::new(cache::open(context, caching)?), local.clone()))
}
