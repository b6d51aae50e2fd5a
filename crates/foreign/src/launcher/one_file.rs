//! One compile, done through our cache and nvcc splitter.
//!
//! It must leave what the compiler would leave. So the compiler gets the call's own words and the
//! caller's environment, and writes its own depfile.

use std::fs;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, Outcome, Result, Variables, files};
use gpukiln_compilers::options::{Driver, Goal, Role};
use gpukiln_compilers::{HABITS, ask, lto, offload, render};
use gpukiln_engine::{Action, Command, Job, LOCATIONS, Relay, Report, Step, Tool, look};
use gpukiln_toolchains::Toolchain;
use gpukiln_toolchains::handoff::{CLIENT, SCRIPT};

use super::Launcher;
use super::intake::Call;
use super::place::{BASE_DIR, Place};
use crate::service::POOL;

/// What a compile printed, and how it went.
#[derive(Default)]
pub struct Compiled {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub status: i32,
    /// The id of each of its steps, and whether that ran or came from the cache.
    pub steps: Vec<(String, Outcome)>,
    /// The ids of those that ran on another machine.
    pub remote: Vec<String>,
    /// Why the result was not cached.
    pub doubt: Option<String>,
}

/// One call, with all that is known about it before it runs.
pub(super) struct Compile<'a> {
    pub launcher: &'a Launcher<'a>,
    pub call: &'a Call,
    pub place: Place,
    /// `None` for a wrapper.
    driver: Option<Driver>,
    /// `None` for a wrapper that we need to know nothing about.
    pub toolchain: Option<Arc<Toolchain>>,
}

/// After an error, which says why, the compiler must do the work itself.
pub fn compile(launcher: &Launcher<'_>, call: &Call, scratch: &Utf8Path) -> Result<Compiled> {
    let context = launcher.context;
    let place = Place::find(context, launcher.top, call, scratch);
    let driver = Driver::of(&call.compiler, &context.probes);
    let must_be_known = driver.is_some() || call.is_nvcc || place.is_relocatable;
    let toolchain = must_be_known.then(|| launcher.compilers.of(context, call)).transpose()?;
    let compile = Compile { launcher, call, place, driver, toolchain };
    let split = if call.is_nvcc { compile.split()? } else { compile.split_offload()? };
    let compiled = match split {
        Some(compiled) => compiled,
        None => compile.whole()?,
    };
    // Logs are kept as text.
    match compiled.stderr.contains(char::REPLACEMENT_CHARACTER) {
        true => Err(Error::unavailable("its messages are not UTF-8")),
        false => Ok(compiled),
    }
}

impl Compiled {
    pub(super) fn after(report: &Report) -> Self {
        let timings = || report.timings.iter();
        Self {
            steps: timings().map(|timing| (timing.id.clone(), timing.outcome)).collect(),
            remote: report.remote().map(|timing| timing.id.clone()).collect(),
            doubt: timings().find_map(|timing| timing.doubt.clone()),
            ..Self::default()
        }
    }
}

impl Compile<'_> {
    fn whole(&self) -> Result<Compiled> {
        let (call, roots) = (self.call, &self.place.roots);
        if !self.launcher.runner.can_watch() {
            let unknown = call.line.unaccounted().map(|arg| format!("`{}`", arg.text()));
            let is_asked = matches!(self.driver, Some(Driver::Gcc | Driver::Clang));
            if let Some(what) = unknown.or((!is_asked).then(|| call.compiler.to_string())) {
                return Err(Error::unavailable(format!(
                    "only watching could tell what {what} does"
                )));
            }
        }
        let stdout = roots.build.join("stdout");
        let mut command = self.command(self.args());
        if self.place.is_relocatable
            && self.driver == Some(Driver::Gcc)
            && lto::is_asked_for(&call.args)
        {
            lto::make_reproducible(&mut command, &roots.to_stable(&call.output));
            // No option keeps the source's path out of such an object. Another spelling shows in
            // messages, so it takes the user's own wish for results that can move.
            let env = &self.launcher.context.env;
            if env.get(BASE_DIR).is_some() {
                let relative =
                    render::operand(&files::relative(&self.absolute(&call.source), &env.cwd));
                let sources = command.args.iter_mut().filter(|arg| **arg == call.source);
                sources.for_each(|arg| arg.clone_from(&relative));
            }
        }
        command.file_lists.extend(call.depfile.iter().map(|name| self.absolute(name)));
        command.stdout = Some(stdout.clone());
        let knows_folder =
            |role| matches!(role, Role::RecordsFolder | Role::OtherFiles | Role::Unknown);
        if !self.place.is_relocatable
            && (self.driver.is_none() || call.line.all().any(|it| knows_folder(it.role)))
        {
            let env = &self.launcher.context.env;
            command.circumstances =
                vec![env.cwd.to_string(), env.get("PWD").unwrap_or_default().into()];
        }
        let step = self.step(command, vec![self.absolute(&call.output), stdout.clone()]);
        let id = step.id.clone();
        let compiled = match self.run(&[step], None) {
            Ok(report) => {
                Compiled { stderr: report.timings[0].log.clone(), ..Compiled::after(&report) }
            }
            Err(error) => {
                let status = error.status().ok_or_else(|| error.clone())?;
                let steps = vec![(id, Outcome::Ran)];
                Compiled { stderr: error.log().into(), status, steps, ..Compiled::default() }
            }
        };
        Ok(Compiled { stdout: fs::read(stdout).unwrap_or_default(), ..compiled })
    }

    /// The call's own, after what makes its result the same anywhere. Its own then win.
    pub fn args(&self) -> Vec<String> {
        [self.renames(), self.colours(), Vec::from_iter(self.unit_id()), self.call.args.clone()]
            .concat()
    }

    /// Left to itself, Clang names a unit of GPU code after its path and all of its options.
    pub fn unit_id(&self) -> Option<String> {
        let (call, roots) = (self.call, &self.place.roots);
        let is_for_gpus = self.driver == Some(Driver::Clang) && call.line.gpu_language().is_some();
        let names = [&call.source, &call.output]
            .map(|it| roots.to_stable(self.absolute(it).as_str()).into_owned());
        (is_for_gpus && self.place.is_relocatable).then(|| offload::unit_id(&names.join(" ")))
    }

    pub fn absolute(&self, name: &str) -> Utf8PathBuf {
        look::tidy(&self.launcher.context.env.cwd.join(name))
    }

    pub fn step(&self, command: Command, outputs: Vec<Utf8PathBuf>) -> Step {
        let (call, roots) = (self.call, &self.place.roots);
        // An object that only serves a link goes by its source.
        let named = [&call.output, &call.source].map(|name| files::normalize(&self.absolute(name)));
        let named = named.iter().find(|path| !roots.is_built(path));
        let named = named.map_or_else(
            || Utf8Path::new(&call.source).file_name().unwrap_or_default(),
            |it| roots.spelling(it).as_str(),
        );
        let word = if call.line.goal() == Goal::DeviceLink { "device-link" } else { "compile" };
        let step =
            Step::new(format!("{word}:{named}"), "Compiling", &call.source, Action::Run(command));
        Step { inputs: call.inputs.iter().map(|it| self.absolute(it)).collect(), outputs, ..step }
    }

    /// `whole` is the call that the steps stand for, if its result can be cached as one.
    pub fn run(&self, steps: &[Step], whole: Option<&Step>) -> Result<Report> {
        let (launcher, roots) = (self.launcher, &self.place.roots);
        let ledger = launcher.runner.ledger(roots);
        let job = Job { steps, roots, habits: &HABITS, ledger: &ledger, observer: launcher.notes };
        match whole {
            Some(whole) => launcher.runner.serve_as_one(job, whole, launcher.is_abandoned),
            None => launcher.runner.serve(job, launcher.is_abandoned),
        }
    }

    /// The caller's compiler, in the caller's folder and environment.
    pub fn command(&self, args: Vec<String>) -> Command {
        let (env, roots) = (&self.launcher.context.env, &self.place.roots);
        // A shell sets `_` to the program that it starts, which was gpukiln.
        let ours = ["_", Relay::VARIABLE, POOL, SCRIPT];
        let env = env.with([(CLIENT, "")]);
        let variables = env.all().iter().filter(|(name, _)| !ours.contains(&&name[..]));
        let (mut heeded, ambient): (Variables, Variables) = variables
            .map(|(name, value)| (name.clone(), value.clone()))
            .partition(|(name, _)| Driver::heeds(name) || LOCATIONS.contains(&&name[..]));
        if self.place.is_relocatable {
            heeded.entry("SOURCE_DATE_EPOCH".into()).or_insert_with(|| "0".into());
        }
        let mut identity = Fingerprint::default();
        identity.add(&*roots.to_stable(self.call.compiler.as_str()));
        if let Some(toolchain) = &self.toolchain {
            let compiler = toolchain.host_compiler(self.call.language());
            identity.add(
                toolchain
                    .cuda
                    .as_ref()
                    .map_or(compiler, |it| it.compiler.tool())
                    .identity
                    .as_bytes(),
            );
        }
        let tool = Arc::new(Tool::new(&self.call.compiler, identity.finish()));
        Command {
            ambient: Arc::new(ambient),
            heeds_ambient: self.driver.is_none(),
            cwd: Some(env.cwd.clone()),
            reads: ask::COMPILER,
            ..Command::new(&tool, args, &Arc::new(heeded))
        }
    }

    /// The flags that keep the folders' locations out of the object.
    fn renames(&self) -> Vec<String> {
        let scratch = &self.place.roots.build;
        self.renames_of(|folder| self.place.is_relocatable && folder != scratch)
    }

    pub fn renames_of(&self, is_renamed: impl Fn(&Utf8Path) -> bool) -> Vec<String> {
        let option = self.toolchain.as_ref().and_then(|toolchain| toolchain.prefix_map.as_ref());
        let Some(option) = option else { return vec![] };
        let maps = self.place.roots.prefix_maps(|root| is_renamed(&root.real));
        let words = maps.into_iter().map(|map| format!("{option}={map}"));
        match self.call.is_nvcc {
            true => words.flat_map(|word| render::through_nvcc(&word)).collect(),
            false => words.collect(),
        }
    }

    /// We read the messages from a pipe. The call's own choice comes later, and so wins.
    fn colours(&self) -> Vec<String> {
        let env = &self.launcher.context.env;
        let is_wanted = self.launcher.has_terminal
            && matches!(self.driver, Some(Driver::Gcc | Driver::Clang))
            && env.get("TERM").is_some_and(|name| name != "dumb")
            && env.get("NO_COLOR").is_none()
            && self.call.line.all().all(|arg| !arg.text().contains("record-"));
        Vec::from_iter(is_wanted.then(|| "-fdiagnostics-color=always".to_owned()))
    }
}
