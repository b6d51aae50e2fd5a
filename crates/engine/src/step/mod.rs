//! The steps of a plan: what the runner runs and what exporters write out.

mod command;
mod graph;
mod inquiry;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Place, Result};

pub use self::command::{Command, Finisher, Gist, Guard, Inspection, LOCATIONS, Tool};
pub use self::graph::Graph;
pub use self::inquiry::{Asking, Forecast, Inquiry, Reads, Unseen};

/// One node of the build graph. Its paths are relative to the project's root, or absolute.
#[derive(Clone)]
pub struct Step<Kind = ()> {
    /// What it is for, in the terms of whoever planned it. Running it does not take that.
    pub kind: Kind,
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
    /// A warning is shown once for each unit: the steps of one compile, or a whole CMake project.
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
            kind: (),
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
}

impl<Kind> Step<Kind> {
    pub fn with_kind<Other>(self, kind: Other) -> Step<Other> {
        let Self {
            id, verb, subject, action, inputs, after, outputs, unit, origin, estimate, ..
        } = self;
        Step { kind, id, verb, subject, action, inputs, after, outputs, unit, origin, estimate }
    }

    pub fn command(&self) -> Option<&Command> {
        match &self.action {
            Action::Run(command) | Action::Check(command) => Some(command),
            _ => None,
        }
    }
}

#[derive(Clone)]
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

/// Work that is not one command. It is redone when its description or a file that it read changes.
pub trait Work: Send + Sync {
    /// Adds all that decides its result, but for the files that it reads.
    fn describe(&self, hash: &mut Fingerprint);
}

/// Work that is done in process.
pub trait Task: Work {
    /// Writes the step's outputs, whose folders exist. Returns the files that it read or looked for
    /// beyond the step's inputs.
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>>;
}

/// Like a [`Task`], but it hands commands to `run`, which caches them as it does any other step.
pub trait Script: Work {
    fn run(&self, step: &Step, root: &Utf8Path, run: &mut RunStep<'_>) -> Result<()>;
}

pub type RunStep<'a> = dyn FnMut(&Step) -> Result<()> + 'a;

/// Like a [`Task`], but its commands do much, in parallel, and are never cached as a whole.
pub trait Subbuild: Work {
    /// What it may run, each with a name.
    fn commands(&self) -> Vec<(&'static str, &Command)>;

    /// Whether it joins a jobserver. If not, it is told a number of jobs.
    fn takes_job_tokens(&self) -> bool;

    /// How far it has come, if this line of its output says.
    fn progress<'l>(&self, line: &'l str) -> Option<&'l str>;

    /// The folder that is its alone.
    fn folder(&self) -> &Utf8Path;

    fn run(&self, step: &Step, root: &Utf8Path, commands: &mut dyn Commands)
    -> Result<SubbuildEnd>;
}

/// How a [`Subbuild`] has its commands run.
pub trait Commands {
    /// Returns what it printed.
    fn run(&mut self, command: &Command) -> Result<String>;

    /// Runs the command whose work later runs of the step may keep.
    fn configure(&mut self, command: &Command) -> Result<String>;

    /// Keeps the last configuration, unless something that it was seen to read has changed.
    fn keep_configuration(&mut self) -> bool;

    /// Whether the user wants all that can be built, also after an error.
    fn keeps_going(&self) -> bool;
}

pub struct SubbuildEnd {
    /// The files that its tools say they read, beyond the step's inputs.
    pub consulted: Vec<Utf8PathBuf>,
    /// What is worth showing of its output.
    pub log: String,
}
