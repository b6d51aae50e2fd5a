//! Runs the steps that are out of date, in parallel, through the cache.

mod cached;
mod conditions;
mod diagnostics;
mod execute;
mod footprint;
mod launch;
mod ledger;
mod pool;
mod schedule;
mod signature;
mod site;
mod subbuild;
mod trace;
mod tracked;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Instant;

use camino::Utf8PathBuf;
use rustc_hash::FxHashSet;

pub use self::conditions::LOCATIONS;
pub use self::diagnostics::shorten_paths;
pub use self::ledger::Ledger;
use self::pool::Pool;
pub use self::trace::{Report, Timing};
use crate::cache::{Cache, parse_size};
use crate::context::Context;
use crate::env::{Env, Variables};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::files::Digest;
use crate::platform;
use crate::probe::Probes;
use crate::process::{self, Finished, Group, Launch};
use crate::roots::Roots;
use crate::step::Step;
use crate::watch::{NO_WATCH, Scope, Trace, Watcher};

/// The jobs, the memory and the cache that any number of plans share, also at the same time.
pub struct Runner {
    pub pool: Pool,
    cache: Cache,
    /// What leads a gpukiln that a subbuild starts to the same cache.
    cache_variables: Variables,
    /// The keys of the commands that are running, and the signal that one is no longer.
    in_flight: (Mutex<FxHashSet<Digest>>, Condvar),
    children: OnceLock<Result<Group>>,
    /// Found when it is first needed, which a build with nothing to do never does.
    watcher: OnceLock<Option<Watcher>>,
    env: Env,
    home: Option<Utf8PathBuf>,
    probes: Probes,
    cache_has_failed: AtomicBool,
    started: Instant,
}

/// The steps of one build folder.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub steps: &'a [Step],
    pub roots: &'a Roots,
    pub ledger: &'a Ledger,
    pub observer: &'a dyn Observer,
}

impl Runner {
    /// `jobs` defaults to the number of processors. A jobserver in the environment limits it further.
    pub fn new(context: &Context, jobs: Option<usize>, use_cache: bool) -> Result<Self> {
        let env = &context.env;
        let jobs =
            jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let given = env.get("GPUKILN_MEMORY").map(parse_size).transpose();
        let given =
            given.map_err(|message| Error::invalid(format!("GPUKILN_MEMORY: {message}")))?;
        // The rest of the machine needs some too.
        let memory = given.or_else(|| Some(platform::memory_limit()? / 10 * 9)).unwrap_or(u64::MAX);
        let settings = env.all().iter().filter(|(name, _)| {
            ["GPUKILN_CACHE_SIZE", "GPUKILN_MEMORY", NO_WATCH].contains(&name.as_str())
        });
        let mut cache_variables: Variables =
            settings.map(|(name, value)| (name.clone(), value.clone())).collect();
        match use_cache {
            true => cache_variables.insert("GPUKILN_CACHE_DIR".into(), env.cache_dir()?.into()),
            false => cache_variables.insert("GPUKILN_NO_CACHE".into(), "1".into()),
        };
        Ok(Self {
            cache_variables,
            pool: Pool::new(jobs, memory, env.jobserver()),
            cache: if use_cache { Cache::open(env)? } else { Cache::scratch()? },
            in_flight: Default::default(),
            children: OnceLock::new(),
            watcher: OnceLock::new(),
            env: env.clone(),
            home: env.path("HOME"),
            probes: context.probes.clone(),
            cache_has_failed: AtomicBool::new(false),
            started: Instant::now(),
        })
    }

    /// Adds the remote cache, if the environment names one.
    pub fn with_remote_cache(mut self, context: &Context) -> Result<Self> {
        self.cache.connect(context).map(|()| self)
    }

    /// Brings the job's outputs up to date. What succeeded is remembered even if the rest fails.
    pub fn run(&self, job: Job<'_>) -> Result<Report> {
        let _unfinished = process::Unfinished::begin();
        let result = schedule::run(self, job);
        let saved = job.ledger.save();
        self.tolerate(self.cache.settle(), job.observer);
        result.and_then(|report| saved.map(|()| report))
    }

    pub fn can_watch(&self) -> bool {
        self.watcher().is_some()
    }

    fn watcher(&self) -> Option<&Watcher> {
        self.watcher.get_or_init(|| Watcher::find(&self.env).ok()).as_ref()
    }

    fn group(&self) -> Result<&Group> {
        self.children.get_or_init(Group::new).as_ref().map_err(Error::clone)
    }

    /// The trace is empty where nothing can be watched.
    fn run_process(
        &self,
        group: &Group,
        launch: &Launch,
        scope: &Scope,
        on_line: &dyn Fn(&str),
    ) -> io::Result<(Finished, Trace)> {
        match self.watcher() {
            Some(watcher) => watcher.run(group, launch, scope, on_line),
            None => Ok((group.watch(launch, on_line, process::spawn)?, Trace::default())),
        }
    }

    /// A cache that cannot be written costs one warning, not the build.
    fn tolerate(&self, result: Result<()>, observer: &dyn Observer) {
        if let Err(error) = result
            && !self.cache_has_failed.swap(true, std::sync::atomic::Ordering::Relaxed)
        {
            observer.warn(&format!("results are not being cached: {}", error.message()));
        }
    }
}
