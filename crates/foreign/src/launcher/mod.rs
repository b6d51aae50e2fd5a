//! One compile that another build system asks for, done through our cache and nvcc splitter.
//!
//! It must leave what the compiler would leave. So the compiler gets the call's own words and the
//! caller's environment, and writes its own depfile. Whatever is in doubt is left to it.

mod intake;
mod place;
mod split;

use std::fs;
use std::sync::Arc;

use camino::Utf8Path;
use gpukiln_base::{
    Context, Error, Fingerprint, Result, Scratch, Silent, Text, Variables, files, process,
};
use gpukiln_compilers::options::{Driver, Role};
use gpukiln_compilers::{HABITS, ask, lto, render};
use gpukiln_engine::{
    Action, Command, Job, LOCATIONS, Ledger, Relay, Report, Runner, Step, Tool, look,
};
use gpukiln_toolchains::{
    CompilerRules, CudaKeys, Recipes, Target, ToolPaths, Toolchain, Workshop,
};

pub use self::intake::Call;
use self::place::{BASE_DIR, Place};

/// What the compiler said, and how it ended.
#[derive(Default)]
pub struct Reply {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub status: i32,
    /// Why the result was not cached.
    pub doubt: Option<String>,
}

pub struct Launcher<'a> {
    pub context: &'a Context,
    pub runner: &'a Runner,
    pub shares_cicc: bool,
    /// Messages go to a terminal, so the compiler would colour them.
    pub has_terminal: bool,
}

/// One call, with all that is known about it before it runs.
struct Compile<'a> {
    launcher: &'a Launcher<'a>,
    call: &'a Call,
    place: Place,
    /// `None` for a wrapper.
    driver: Option<Driver>,
    /// `None` for a wrapper that we need to know nothing about.
    toolchain: Option<Toolchain>,
}

impl Launcher<'_> {
    /// After an error, which says why, the caller must run the compiler itself.
    pub fn compile(&self, call: &Call) -> Result<Reply> {
        // So that a signal waits for the scratch folder to be removed.
        let _unfinished = process::Unfinished::begin();
        let scratch = Scratch::new()?;
        let place = Place::find(self.context, call, &scratch);
        let driver = Driver::of(&call.compiler, &self.context.probes);
        let must_be_known = driver.is_some() || call.is_nvcc || place.is_relocatable;
        let toolchain = must_be_known.then(|| probe(self.context, call)).transpose()?;
        let compile = Compile { launcher: self, call, place, driver, toolchain };
        let reply = match compile.split()? {
            Some(reply) => reply,
            None => compile.whole()?,
        };
        // Logs are kept as text.
        match reply.stderr.contains(char::REPLACEMENT_CHARACTER) {
            true => Err(Error::unavailable("its messages are not UTF-8")),
            false => Ok(reply),
        }
    }
}

impl Compile<'_> {
    fn whole(&self) -> Result<Reply> {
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
        let mut command =
            self.command([self.renames(), self.colours(), call.args.clone()].concat());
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
        let reply = match self.run(&[step]) {
            Ok(mut report) => {
                let timing = report.timings.remove(0);
                Reply { stderr: timing.log, doubt: timing.doubt, ..Reply::default() }
            }
            Err(error) => {
                let status = error.status().ok_or_else(|| error.clone())?;
                Reply { stderr: error.log().into(), status, ..Reply::default() }
            }
        };
        Ok(Reply { stdout: fs::read(stdout).unwrap_or_default(), ..reply })
    }

    fn absolute(&self, name: &str) -> camino::Utf8PathBuf {
        look::tidy(&self.launcher.context.env.cwd.join(name))
    }

    fn step(&self, command: Command, outputs: Vec<camino::Utf8PathBuf>) -> Step {
        let step = Step::new("compile", "Compiling", &self.call.source, Action::Run(command));
        Step { inputs: vec![self.absolute(&self.call.source)], outputs, ..step }
    }

    fn run(&self, steps: &[Step]) -> Result<Report> {
        let (launcher, roots) = (self.launcher, &self.place.roots);
        let ledger = Ledger::in_memory(roots, &launcher.context.probes);
        launcher.runner.run(Job {
            steps,
            roots,
            habits: &HABITS,
            ledger: &ledger,
            observer: &Silent,
        })
    }

    /// The caller's compiler, in the caller's folder and environment.
    fn command(&self, args: Vec<String>) -> Command {
        let (env, roots) = (&self.launcher.context.env, &self.place.roots);
        // A shell sets `_` to the program that it starts, which was gpukiln.
        let variables =
            env.all().iter().filter(|(name, _)| !["_", Relay::VARIABLE].contains(&&name[..]));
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
            identity
                .add(toolchain.cuda.as_ref().map_or(compiler, |it| &it.nvcc).identity.as_bytes());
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

    fn renames_of(&self, is_renamed: impl Fn(&Utf8Path) -> bool) -> Vec<String> {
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

/// Asks the call's compilers what they are. None of the answer's arguments or variables is used.
fn probe(context: &Context, call: &Call) -> Result<Toolchain> {
    let recipes = Recipes::default();
    let mut target = Target::load(&recipes, &Text::nowhere("host".into()), context.env.host())?;
    let named = |path: String| Some(Text::nowhere(path));
    let compiler = || call.compiler.to_string();
    let host = named(if call.is_nvcc { call.host_compiler(&context.env) } else { compiler() });
    let nvcc = named(compiler()).filter(|_| call.is_nvcc);
    target.recipe.tools = ToolPaths { cc: host.clone(), cxx: host, nvcc, ..ToolPaths::default() };
    target.recipe.cuda = CudaKeys::default();
    let rules = CompilerRules::load(&recipes)?;
    let workshop = Workshop {
        context,
        project: &context.env.cwd,
        recipes: &recipes,
        target: &target,
        rules: &rules,
        prefixes: &[],
    };
    workshop.probe(&mut target.declared_facts())
}
