//! `gpukiln launch`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use gpukiln_base::{Error, ErrorKind, IoContext, Result};
use gpukiln_engine::{Caching, Runner};
use gpukiln_foreign::{Call, Launcher, Reply};

use crate::cli::App;
use crate::cli::terminal::Terminal;

/// As a shell ends when it finds no such program.
const NO_PROGRAM: u8 = 127;

#[derive(clap::Args)]
pub struct Args {
    /// The compiler and its arguments
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "COMMAND"
    )]
    pub command: Vec<OsString>,
}

/// No trouble of gpukiln's own fails a compile, not even one that left it without an `app`.
pub fn run(app: Result<&App>, terminal: &Terminal, args: &Args) -> ExitCode {
    match app.and_then(|app| compile(app, &args.command)) {
        Ok(Reply { stdout, stderr, status, doubt }) => {
            doubt.inspect(|why| terminal.explain(&format!("the result is not cached: {why}")));
            _ = io::stdout().write_all(&stdout).and_then(|()| io::stdout().flush());
            _ = io::stderr().write_all(stderr.as_bytes());
            return ExitCode::from(status as u8);
        }
        // The thread that caught the signal is about to exit with it.
        Err(error) if error.kind() == ErrorKind::Interrupted => return ExitCode::from(130),
        Err(error) => terminal.explain(&format!("the compiler runs alone: {}", error.message())),
    }
    let failure = Command::new(&args.command[0]).args(&args.command[1..]).exec();
    _ = Err::<(), _>(failure)
        .cannot("run", args.command[0].display())
        .inspect_err(|it| terminal.error(it));
    ExitCode::from(NO_PROGRAM)
}

fn compile(app: &App, words: &[OsString]) -> Result<Reply> {
    let env = &app.context.env;
    let words: Option<Vec<String>> =
        words.iter().map(|word| word.to_str().map(String::from)).collect();
    let words = words.filter(|_| env.is_whole);
    let words =
        words.ok_or_else(|| Error::unavailable("an argument or a variable is not UTF-8"))?;
    let call = Call::parse(&words, env).map_err(Error::unavailable)?;
    let jobs = app.shared.jobs.map(usize::from).or_else(|| env.get("GPUKILN_JOBS")?.parse().ok());
    let caching = if app.shared.no_cache { Caching::Off } else { Caching::Local };
    let launcher = Launcher {
        context: &app.context,
        runner: &Runner::new(&app.context, jobs, caching)?,
        shares_cicc: !app.shared.no_shared_cicc,
        has_terminal: io::stderr().is_terminal(),
    };
    launcher.compile(&call)
}
