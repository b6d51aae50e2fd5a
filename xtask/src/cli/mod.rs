//! The `gpukiln` command. This is the only layer that prints or exits.

mod args;
mod commands;
mod rounds;
mod serving;
mod tee;
mod terminal;
mod undertaker;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};
use gpukiln_base::lineage::Lineage;
use gpukiln_base::{Context, Env, Error, ErrorKind, Result, files, process};
use gpukiln_diagnose::needs::devices;
use gpukiln_engine::{Caching, Runner};
use gpukiln_project::{Project, link_launcher};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::args::Shared;
use self::terminal::Terminal;

const EXAMPLES: &str = "\
Examples:
  gpukiln build                         install the locked toolchain, and build
  gpukiln test --features mpi           build, then run the tests
  gpukiln run demo --watch              build and run, and again after every edit
  gpukiln build --target mac-clang      macOS libraries, on a Mac or from Linux
  gpukiln build --cuda-archs 86 -v      one GPU architecture; say why each step ran
  gpukiln wheel --python .venv          a Python extension, with the CUDA of its torch
  gpukiln inspect libdemo.so            its kernels, and the GPUs and drivers that run it
  make 2>&1 | gpukiln explain           the cause and the fix for any failed build";

/// Builds CUDA, OpenCL, C and C++ code reproducibly, with toolchains that it installs and locks.
#[derive(Parser)]
#[command(name = "gpukiln", bin_name = "gpukiln", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    /// Build the project and lay out its install tree
    Build(commands::build::Args),

    /// Build the project and run its tests
    Test(commands::test::Args),

    /// Build one program and run it
    Run(commands::run::Args),

    /// Add dependencies to the manifest and the lock
    Add(commands::add::Args),

    /// Take dependencies out of the manifest and the lock
    Remove(commands::remove::Args),

    /// Say what a library, program, object or wheel holds, and what it needs to run
    Inspect(commands::inspect::Args),

    /// Build, and write the install tree as an archive with checksums and licences
    Package(commands::package::Args),

    /// Install a target's toolchain and dependencies
    Setup,

    /// Write or refresh gpukiln.lock
    Lock(commands::lock::Args),

    /// List the targets, and whether each can be built here
    Targets,

    /// Print every command of a build, and run none
    Plan(commands::plan::Args),

    /// Say what was found where, and whether the build can work
    Doctor(commands::doctor::Args),

    /// Name the cause and the fix of a failed build, from any log
    Explain(commands::explain::Args),

    /// Run a build, such as make or cmake, with a target's toolchain, the cache and one pool of jobs
    Exec(commands::exec::Args),

    /// Print the environment that `exec` gives
    Env(commands::env::Args),

    /// Build a Python project's wheel, and make it fit to hand on
    Wheel(commands::wheel::Args),

    /// Build twice, differently placed and uncached, and compare
    Repro(commands::repro::Args),

    /// Build and test every combination of [matrix]
    Matrix(commands::matrix::Args),

    /// Write files for people and tools that do not run gpukiln
    Export(commands::export::Args),

    /// Write a manifest for the sources here, or start a new project
    Init(commands::init::Args),

    /// Compile one file through the cache, as CMake's compiler launcher
    Launch(commands::launch::Args),

    /// Remove what builds wrote
    Clean(commands::clean::Args),

    /// Look at the build cache, or shrink it
    #[command(subcommand)]
    Cache(commands::cache::Command),

    /// List the installed toolchains, or remove old ones
    #[command(subcommand)]
    Toolchain(commands::toolchain::Command),

    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },

    /// The child process in which `test` and `doctor` load a driver
    #[command(name = devices::COMMAND, hide = true)]
    SurveyDevices { survey: devices::Survey },

    /// Ends the command of an `exec` that was killed
    #[command(name = undertaker::COMMAND, hide = true)]
    EndProcesses { id: u32 },

    /// Stands before each link of a CMake part
    #[command(name = link_launcher::COMMAND, hide = true)]
    LinkPart { program: String, args: Vec<String> },
}

/// What every command has at hand.
struct App {
    context: Context,
    terminal: Arc<Terminal>,
    shared: Shared,
}

impl App {
    fn project(&self) -> Result<Project> {
        match &self.shared.manifest_path {
            Some(path) => Project::load(&self.context.env.absolute(path)),
            None => Project::discover(&self.context.env.cwd),
        }
    }

    /// For commands that also work where there is no manifest.
    fn project_or_empty(&self) -> Result<Project> {
        if self.shared.manifest_path.is_some() {
            self.project()
        } else {
            Project::discover_or_empty(&self.context)
        }
    }

    fn runner(&self) -> Result<Runner> {
        self.runner_in(&self.context)
    }

    fn runner_in(&self, context: &Context) -> Result<Runner> {
        let caching = if self.shared.no_cache { Caching::Off } else { Caching::Shared };
        let jobs = self.shared.jobs.map(usize::from);
        Runner::with_farm(context, jobs, caching, Some(self.shared.farming()))
    }

    /// A path as the user would type it from here.
    fn show(&self, path: &camino::Utf8Path) -> String {
        files::normalize(path.strip_prefix(&self.context.env.cwd).unwrap_or(path)).into()
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let (env, words) = (Env::capture(), arguments());
    // SAFETY: no thread has been started yet.
    env.iter().for_each(|env| unsafe { env.withhold_secrets() });
    // Every compile under `exec` comes this way, so nothing is set up that it does not need.
    if let (Ok(env), [_, launch, dashes, command @ ..]) = (&env, &words[..])
        && (launch == "launch" && dashes == "--" && !command.is_empty())
        && let Some(code) = commands::launch::through_pool(env, command)
    {
        return code;
    }
    let Cli { command, shared } = Cli::parse_from(words);
    let terminal = Arc::new(Terminal::new(&shared));
    let app = env.and_then(|env| {
        let context = Context {
            launcher: std::env::current_exe().ok().and_then(|path| path.try_into().ok()),
            locked: shared.locked,
            offline: shared.offline,
            ..Context::new(env, terminal.clone())?
        };
        Ok(App { context, terminal: terminal.clone(), shared })
    });
    stop_on_signals();
    if let Command::Launch(args) = &command {
        return commands::launch::run(app.as_ref().map_err(Error::clone), &terminal, args);
    }
    let error = match app.as_ref().map_err(Error::clone).and_then(|app| dispatch(command, app)) {
        Ok(code) => return code,
        Err(error) => error,
    };
    terminal.error(&error);
    let diagnoses = app
        .ok()
        .filter(|_| !error.log().is_empty())
        .map_or(json!([]), |app| commands::explain::diagnose(&app, error.log()));
    terminal.json(|| failure_json(&error, diagnoses));
    ExitCode::from(match error.kind() {
        ErrorKind::Invalid => 2,
        ErrorKind::Interrupted => 130,
        _ => 1,
    })
}

fn failure_json(error: &Error, diagnoses: serde_json::Value) -> serde_json::Value {
    let described =
        json!({ "message": error.message(), "log": error.log(), "hints": error.hints() });
    json!({ "error": described, "diagnoses": diagnoses })
}

/// The command line. One that starts with a compiler's path is a launch, so that the bare program
/// serves as `CMAKE_CUDA_COMPILER_LAUNCHER`. None of a compiler's arguments is ours.
fn arguments() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let first = words.get(1).map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
    let is_option =
        |word: Option<&OsString>| word.is_none_or(|word| word.as_encoded_bytes().starts_with(b"-"));
    if first.contains('/') && !first.starts_with('-') {
        words.splice(1..1, ["launch".into(), "--".into()]);
    } else if first == "launch" && !is_option(words.get(2)) {
        words.insert(2, "--".into());
    }
    words
}

fn dispatch(command: Command, app: &App) -> Result<ExitCode> {
    match command {
        Command::Build(commands::build::Args { common, .. })
        | Command::Test(commands::test::Args { common, .. })
        | Command::Run(commands::run::Args { common, .. })
            if common.watch =>
        {
            rounds::repeat(app)
        }
        Command::Build(args) => commands::build::run(app, &args),
        Command::Test(args) => commands::test::run(app, &args),
        Command::Run(args) => commands::run::run(app, &args),
        Command::Add(args) => commands::add::run(app, &args),
        Command::Remove(args) => commands::remove::run(app, &args),
        Command::Inspect(args) => commands::inspect::run(app, &args),
        Command::Package(args) => commands::package::run(app, &args),
        Command::Setup => commands::setup::run(app),
        Command::Lock(args) => commands::lock::run(app, &args),
        Command::Targets => commands::targets::run(app),
        Command::Plan(args) => commands::plan::run(app, &args),
        Command::Doctor(args) => commands::doctor::run(app, &args),
        Command::Explain(args) => commands::explain::run(app, &args),
        Command::Exec(args) => commands::exec::run(app, &args),
        Command::Env(args) => commands::env::run(app, &args),
        Command::Wheel(args) => commands::wheel::run(app, &args),
        Command::Repro(args) => commands::repro::run(app, &args),
        Command::Matrix(args) => commands::matrix::run(app, &args),
        Command::Export(args) => commands::export::run(app, &args),
        Command::Init(args) => commands::init::run(app, &args),
        Command::Launch(args) => Ok(commands::launch::run(Ok(app), &app.terminal, &args)),
        Command::Clean(args) => commands::clean::run(app, &args),
        Command::Cache(command) => commands::cache::run(app, &command),
        Command::Toolchain(command) => commands::toolchain::run(app, &command),
        Command::SurveyDevices { survey } => {
            app.terminal.print(&survey.answer());
            Ok(ExitCode::SUCCESS)
        }
        Command::EndProcesses { id } => {
            Lineage::of(id).end();
            Ok(ExitCode::SUCCESS)
        }
        Command::LinkPart { program, args } => {
            let status = link_launcher::run(&app.context.env, &program, &args)?;
            Ok(ExitCode::from(status.code().map_or(1, |code| code as u8)))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "gpukiln", &mut script);
            app.terminal.print(String::from_utf8_lossy(&script).trim_end());
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Lets a running build kill its children and save what it has done, and then exits.
fn stop_on_signals() {
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP]) else {
        return;
    };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            process::interrupt();
            std::process::exit(128 + signal);
        }
    });
}
