//! The steps of a plan: what the runner runs and what exporters write out.

use std::any::Any;
use std::fmt::Debug;
use std::sync::{Arc, LazyLock};

use camino::{Utf8Path, Utf8PathBuf};

use crate::document::Place;
use crate::env::Variables;
use crate::error::Result;
use crate::event::Observer;
use crate::files::Digest;
use crate::look::Aspect;
use crate::probe::Probes;
use crate::roots::Roots;

/// One node of the build graph. Its paths are relative to the project's root, or absolute.
#[derive(Clone, Debug)]
pub struct Step {
    /// Unique in its plan, and the same from one build to the next.
    pub id: String,
    /// What progress shows: "Compiling" and "src/a.cu".
    pub verb: &'static str,
    pub subject: String,
    pub action: Action,
    /// Files whose contents decide the result. A step that makes one of them runs first.
    pub inputs: Vec<Utf8PathBuf>,
    /// Outputs of other steps that must exist first, but count as inputs only if they are read.
    pub after: Arc<[Utf8PathBuf]>,
    pub outputs: Vec<Utf8PathBuf>,
    /// A warning is shown once for each unit: the parts of one compile, or a whole CMake project.
    pub unit: Option<Arc<str>>,
    /// The place in the manifest to blame.
    pub origin: Option<Place>,
    /// A guess at its milliseconds, to order the steps that have never been timed.
    pub estimate: u32,
}

impl Step {
    pub fn new(
        id: impl Into<String>,
        verb: &'static str,
        subject: impl Into<String>,
        action: Action,
    ) -> Self {
        Self {
            id: id.into(),
            verb,
            subject: subject.into(),
            action,
            inputs: vec![],
            after: Arc::default(),
            outputs: vec![],
            unit: None,
            origin: None,
            estimate: 1,
        }
    }

    pub fn command(&self) -> Option<&Command> {
        match &self.action {
            Action::Run(command) | Action::Check(command) => Some(command),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Run(Command),
    /// Runs a command whose failure is an answer: the one output becomes `1` or `0`.
    Check(Command),
    /// Writes the one output.
    Write(Vec<u8>),
    /// Makes the one output a link to the one input.
    Symlink,
    /// Work that gpukiln does itself.
    Task(Arc<dyn Task>),
    /// Work that decides, as it goes, which commands to run.
    Script(Arc<dyn Script>),
    /// Another build system's run.
    Subbuild(Arc<dyn Subbuild>),
}

/// Work that is done in process. It is redone when its `Debug` text or a file that it read changes.
pub trait Task: Any + Debug + Send + Sync {
    /// Writes the step's outputs, whose folders exist. Returns the files that it read or looked for
    /// beyond the step's inputs.
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>>;
}

/// Like a [`Task`], but it hands commands to `run`, which caches them as it does any other step.
pub trait Script: Debug + Send + Sync {
    fn run(&self, step: &Step, root: &Utf8Path, run: &mut RunStep<'_>) -> Result<()>;
}

pub type RunStep<'a> = dyn FnMut(&Step) -> Result<()> + 'a;

/// Like a [`Task`], but its commands do much, in parallel, and are never cached as a whole.
pub trait Subbuild: Any + Debug + Send + Sync {
    /// What it may run, each with a name.
    fn commands(&self) -> Vec<(&'static str, &Command)>;

    /// Whether it joins a jobserver. If not, it is told a number of jobs.
    fn takes_job_tokens(&self) -> bool;

    /// How far it has come, if this line of its output says.
    fn progress<'l>(&self, line: &'l str) -> Option<&'l str>;

    /// The folder that is its alone.
    fn folder(&self) -> &Utf8Path;

    fn run(
        &self,
        step: &Step,
        root: &Utf8Path,
        observer: &dyn Observer,
        commands: &mut dyn Commands,
    ) -> Result<SubbuildEnd>;
}

/// How a [`Subbuild`] has its commands run.
pub trait Commands {
    /// Returns what it printed.
    fn run(&mut self, command: &Command) -> Result<String>;

    /// Runs the command whose work later runs of the step may keep.
    fn configure(&mut self, command: &Command) -> Result<String>;

    /// Keeps the last configuration, unless something that it was seen to read has changed.
    fn keep_configuration(&mut self) -> bool;
}

pub struct SubbuildEnd {
    /// The files that its tools say they read, beyond the step's inputs.
    pub consulted: Vec<Utf8PathBuf>,
    /// What is worth showing of its output.
    pub log: String,
}

/// Looks at a command that has just run, and may fail it or replace its failure with a clearer one.
/// Its `Debug` text is part of the cache key, so a cached result has passed it.
pub trait Guard: Debug + Send + Sync {
    fn inspect(&self, run: &Inspection<'_>) -> Result<()>;
}

pub struct Inspection<'a> {
    pub step: &'a Step,
    pub command: &'a Command,
    pub root: &'a Utf8Path,
    /// Every file in its depfile, which a failed command may not have written.
    pub headers: &'a [Utf8PathBuf],
    /// What it printed, if it failed.
    pub failure: Option<&'a str>,
}

/// A program, and what stands for its behaviour in a cache key.
#[derive(Debug)]
pub struct Tool {
    pub path: Utf8PathBuf,
    /// Arguments that are part of its name, as in `CC="gcc -m32"` or a cross compiler's `--target`.
    pub args: Vec<String>,
    /// Covers the programs that it starts in turn, and not where any of them lies.
    pub identity: Digest,
    /// Where a compiler looks for headers by itself, in order.
    pub include_dirs: Vec<Utf8PathBuf>,
    /// Where a compiler looks for libraries by itself.
    pub library_dirs: Vec<Utf8PathBuf>,
}

impl Tool {
    pub fn new(path: impl Into<Utf8PathBuf>, identity: Digest) -> Self {
        Self {
            path: path.into(),
            args: vec![],
            identity,
            include_dirs: vec![],
            library_dirs: vec![],
        }
    }
}

/// An argument vector with an explicit environment. No shell ever reads it.
#[derive(Clone, Debug)]
pub struct Command {
    pub tool: Arc<Tool>,
    /// What follows the tool's own arguments.
    pub args: Vec<String>,
    /// Every variable here is part of the cache key, except those that only say where things are:
    /// `PATH`, `HOME` and `TMPDIR`.
    pub env: Arc<Variables>,
    /// The rest of its environment. It counts only if the command runs a script or `heeds_ambient`.
    pub ambient: Arc<Variables>,
    pub heeds_ambient: bool,
    /// What else decides its result, and no argument, variable or file shows.
    pub circumstances: Vec<String>,
    /// The project's root if `None`. Relative paths in `args` start here.
    pub cwd: Option<Utf8PathBuf>,
    /// It runs among intermediate files, and gives the same result whichever folder holds those.
    pub is_placeless: bool,
    pub reads: Reads,
    /// Where it lists its headers for the guards, in make's syntax.
    pub depfile: Option<Utf8PathBuf>,
    /// Texts that it writes and that name files. From the cache, they come with this build's folders.
    pub file_lists: Vec<Utf8PathBuf>,
    pub finisher: Option<Arc<dyn Finisher>>,
    pub guards: Vec<Arc<dyn Guard>>,
    /// The output that receives what the command prints.
    pub stdout: Option<Utf8PathBuf>,
}

/// What is known, without watching, of the files that a command reads beyond its step's inputs.
#[derive(Clone, Copy, Debug)]
pub enum Reads {
    InputsOnly,
    /// Its tool can be asked.
    Asked(&'static dyn Inquiry),
    /// Unless it is watched, it runs in every build and is never cached.
    Unknown,
}

/// What is known about a kind of tool. A failure says why nothing is; "it" is the command.
pub trait Inquiry: Debug + Sync {
    /// For a command that is about to run unwatched.
    fn before(&self, asking: &Asking<'_>) -> Result<Forecast, String>;

    /// What it reported, if it ran with the forecast's arguments and succeeded.
    fn after(&self, asking: &Asking<'_>) -> Result<Vec<(Utf8PathBuf, Aspect)>, String>;

    /// What else the result rests on, by the command and the files that it `read`.
    fn unseen(&self, command: &Command, roots: &Roots, read: &[&Utf8Path]) -> Unseen;

    /// Files that such a tool opens and whose contents change nothing.
    fn irrelevant(&self) -> &'static [&'static str];
}

pub struct Asking<'a> {
    pub command: &'a Command,
    pub roots: &'a Roots,
    pub probes: &'a Probes,
    pub cwd: &'a Utf8Path,
    /// An empty folder for the tool's reports.
    pub scratch: &'a Utf8Path,
    /// Runs the command's program with other arguments. Returns what it printed, if it succeeds.
    pub ask: &'a dyn Fn(Vec<String>) -> Option<String>,
}

#[derive(Default)]
pub struct Forecast {
    /// What the command will ask, of absolute paths.
    pub questions: Vec<(Utf8PathBuf, Aspect)>,
    /// Arguments that make it report the rest.
    pub args: Vec<String>,
}

/// What a program can learn without touching a file.
#[derive(Default)]
pub struct Unseen {
    pub processor: bool,
    /// Where the project lies.
    pub project: bool,
    /// Set for what no key can hold, such as the time.
    pub doubt: Option<String>,
}

/// Works on what a command has written, before that is hashed.
pub trait Finisher: Debug + Send + Sync {
    /// All that decides what it does. Folders in these words count by their stable names.
    fn settings(&self) -> Vec<&str>;

    fn finish(&self, step: &Step, root: &Utf8Path) -> Result<()>;
}

impl Command {
    pub fn new(tool: &Arc<Tool>, args: Vec<String>, env: &Arc<Variables>) -> Self {
        static NONE: LazyLock<Arc<Variables>> = LazyLock::new(Arc::default);
        Self {
            tool: tool.clone(),
            args,
            env: env.clone(),
            ambient: NONE.clone(),
            heeds_ambient: false,
            circumstances: vec![],
            cwd: None,
            is_placeless: false,
            reads: Reads::InputsOnly,
            depfile: None,
            file_lists: vec![],
            finisher: None,
            guards: vec![],
            stdout: None,
        }
    }

    /// The program and all of its arguments.
    pub fn argv(&self) -> impl Iterator<Item = &str> {
        let args = self.tool.args.iter().chain(&self.args).map(String::as_str);
        std::iter::once(self.tool.path.as_str()).chain(args)
    }
}
