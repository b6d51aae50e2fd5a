//! `--watch`: repeats a command whenever one of its inputs changes.
//!
//! Each round is a process of its own, so it knows nothing stale and a program that it runs can be
//! ended. When its build is done, it lists what that rested on.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Child, Command, ExitCode};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::lineage::Lineage;
use gpukiln_base::process::{self, POLL, Unfinished};
use gpukiln_base::{Error, IoContext, Result, Scratch, Stamp, TICK, files};
use gpukiln_compilers::{Language, is_header};
use gpukiln_project::{Build, Content, Project, Session};
use walkdir::WalkDir;

use super::App;
use super::terminal::GOOD;
use super::undertaker::Undertaker;

/// The hidden flag that names the file for a round's list.
pub const FLAG: &str = "round-of-watch";

/// The least time between two looks. It also lets an editor finish saving.
const PAUSE: Duration = Duration::from_millis(100);

type Stamps = BTreeMap<Utf8PathBuf, Option<Stamp>>;

/// Writes a round's list.
pub fn tell(list: &Utf8Path, session: &Session<'_>, build: &Build) -> Result<()> {
    let roots = &build.plan.roots;
    let accounts = build.steps.iter().map(|step| build.ledger.account_of(&step.id));
    let read = accounts.flat_map(|it| [it.read, it.missed].concat());
    let copied = build.contents.values().filter_map(|content| match content {
        Content::File(file) => Some(file.clone()),
        _ => None,
    });
    let scripts = build.plan.tests.iter().map(|test| test.program.clone());
    let own = [roots.absolute(session.dir()), build.out.clone()];
    let all = read.chain(copied).chain(scripts);
    let inputs =
        BTreeSet::from_iter(all.map(|file| roots.absolute(file)).filter(|file| {
            !roots.is_immutable(file) && !own.iter().any(|dir| file.starts_with(dir))
        }));
    files::write_atomically(list, serde_json::json!(inputs).to_string())
}

/// Ends only by a signal.
pub fn repeat(app: &App) -> Result<ExitCode> {
    let env = &app.context.env;
    let named = app.shared.manifest_path.as_ref().map(|path| env.absolute(path));
    // A manifest with a mistake is worth waiting for; one that is not there is not.
    let manifest = match named.or_else(|| Project::find(&env.cwd)).filter(|it| it.is_file()) {
        Some(path) => files::real_path(path.parent().unwrap_or(&path))
            .join(path.file_name().unwrap_or_default()),
        None => app.project()?.manifest_path,
    };
    let _unfinished = Unfinished::begin();
    let scratch = Scratch::new()?;
    let mut watcher = Watcher { manifest, inputs: BTreeSet::new(), sources: Stamps::new() };
    loop {
        let changed = watcher.round(app, &scratch.join("inputs"))?;
        app.terminal.line(GOOD, "Changed", &app.show(&changed));
        thread::sleep(PAUSE);
    }
}

struct Watcher {
    manifest: Utf8PathBuf,
    /// Those of the last build that succeeded.
    inputs: BTreeSet<Utf8PathBuf>,
    /// The project's sources and settings when this round began.
    sources: Stamps,
}

impl Watcher {
    /// Returns the file whose change ended it.
    fn round(&mut self, app: &App, list: &Utf8Path) -> Result<Utf8PathBuf> {
        let began = SystemTime::now();
        self.sources = self.survey();
        let mut stamps = Stamps::from_iter(self.inputs.iter().map(|it| stamped(it.clone())));
        stamps.extend(self.sources.clone());
        files::remove_file(list)?;
        let mut round = Round::start(app, list)?;
        while round.is_running() && !list.exists() {
            pause(POLL)?;
        }
        // A failed build has not said what it read, so any source may be the cure.
        let told = fs::read(list).ok().and_then(|text| serde_json::from_slice(&text).ok());
        if let Some(inputs) = told {
            self.inputs = inputs;
            stamps.retain(|file, _| {
                self.inputs.contains(file) || is_setting(file) || *file == self.manifest
            });
            for file in &self.inputs {
                // One that is new to us may have been edited since the build read it.
                let is_older = |stamp: &Stamp| stamp.settled_at() < began + TICK;
                stamps.entry(file.clone()).or_insert_with(|| Stamp::of(file).filter(is_older));
            }
            // The build itself may have written this.
            stamps.extend([stamped(self.manifest.with_file_name("gpukiln.lock"))]);
        }
        let mut is_idle = false;
        loop {
            if !is_idle && !round.is_running() {
                is_idle = true;
                app.terminal.line(GOOD, "Watching", "for changes; Ctrl-C stops");
            }
            let start = Instant::now();
            let edited = stamps.iter().find(|(file, stamp)| Stamp::of(file) != **stamp);
            if let Some(file) = edited.map(|(file, _)| file.clone()).or_else(|| self.newcomer()) {
                return Ok(file);
            }
            // In a large project, looking takes no more than a tenth of a processor.
            pause(PAUSE.max(start.elapsed() * 9))?;
        }
    }

    /// A source that has appeared, and that a pattern may match.
    fn newcomer(&self) -> Option<Utf8PathBuf> {
        self.survey().into_keys().find(|file| !self.sources.contains_key(file))
    }

    fn survey(&self) -> Stamps {
        let root = self.manifest.parent().unwrap_or(&self.manifest);
        let is_projects = |entry: &walkdir::DirEntry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0 || !is_hidden && entry.path() != root.join("target")
        };
        let entries = WalkDir::new(root).into_iter().filter_entry(is_projects).flatten();
        let entries = entries.filter(|entry| !entry.file_type().is_dir());
        let paths = entries.filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
        let watched = paths.filter(|file| is_source(file) || is_setting(file));
        watched.chain([self.manifest.clone()]).map(stamped).collect()
    }
}

fn stamped(file: Utf8PathBuf) -> (Utf8PathBuf, Option<Stamp>) {
    let stamp = Stamp::of(&file);
    (file, stamp)
}

fn is_source(file: &Utf8Path) -> bool {
    Language::of_file(file).is_some()
        || is_header(file)
        || matches!(file.extension(), Some("cl" | "cmake" | "in" | "py" | "sh"))
        || file.file_name() == Some("CMakeLists.txt")
}

/// The manifest, or a recipe.
fn is_setting(file: &Utf8Path) -> bool {
    file.extension() == Some("toml")
}

fn pause(time: Duration) -> Result<()> {
    let end = Instant::now() + time;
    while Instant::now() < end && !process::is_interrupted() {
        thread::sleep(POLL);
    }
    if process::is_interrupted() { Err(Error::interrupted()) } else { Ok(()) }
}

/// Our own command line, run once. It ends when this is dropped, or when we are killed.
struct Round {
    child: Child,
    undertaker: Option<Undertaker>,
}

impl Round {
    fn start(app: &App, list: &Utf8Path) -> Result<Self> {
        let mut words = Vec::from_iter(std::env::args_os().skip(1));
        let flag = words.iter_mut().find(|word| *word == "--watch");
        flag.into_iter().for_each(|word| *word = format!("--{FLAG}={list}").into());
        let mut command = Command::new(std::env::current_exe().cannot("find", "gpukiln itself")?);
        command.args(words).envs(app.context.env.secrets());
        let child = command.spawn().cannot("run", "gpukiln")?;
        Ok(Self { undertaker: Undertaker::hire(child.id()).ok(), child })
    }

    fn is_running(&mut self) -> bool {
        let is_running = matches!(self.child.try_wait(), Ok(None));
        // Its number may now be another process's.
        self.undertaker.take_if(|_| !is_running);
        is_running
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        if self.is_running() {
            let lineage = Lineage::of(self.child.id());
            // Until it is waited for, it would count as alive.
            thread::scope(|scope| {
                scope.spawn(|| lineage.end());
                _ = self.child.wait();
            });
        }
    }
}
