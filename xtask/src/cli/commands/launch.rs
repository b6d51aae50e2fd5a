//! `gpukiln launch`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use gpukiln_base::{Env, Error, IoContext, Result};
use gpukiln_engine::{Caching, Runner};
use gpukiln_foreign::service::client;
use gpukiln_foreign::{Compilers, Launcher, Reply, Rest, Served};
use gpukiln_toolchains::handoff::{CLIENT, SCRIPT};

use crate::cli::App;
use crate::cli::terminal::{Explanations, Terminal};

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

/// Has the pool of an `exec` above do the call, if there is one that will.
pub fn through_pool(env: &Env, command: &[OsString]) -> Option<ExitCode> {
    let (reply, _connection) =
        client::ask(env, &text_of(env, command).ok()?, io::stderr().is_terminal())?;
    Some(follow(&reply, command, |mut compiler| Err(compiler.exec())))
}

/// No trouble of gpukiln's own fails a compile, not even one that left it without an `app`.
pub fn run(app: Result<&App>, terminal: &Terminal, args: &Args) -> ExitCode {
    let served = app.and_then(|app| serve(app, &args.command));
    let served = served.inspect_err(|error| {
        terminal.explain(&format!("the compiler runs alone: {}", error.message()))
    });
    let alone = Reply { stdout: vec![], stderr: String::new(), rest: Rest::Compile };
    let reply = served.as_ref().map_or(&alone, |served| &served.reply);
    follow(reply, &args.command, |mut compiler| match reply.rest {
        // Its objects are ours to remove afterwards.
        Rest::Link(_) => compiler.status().map(|status| status.code().unwrap_or(1)),
        _ => Err(compiler.exec()),
    })
}

/// Prints what a reply holds, and has `start` run the compiler for what is left.
fn follow(
    reply: &Reply,
    command: &[OsString],
    start: impl FnOnce(Command) -> io::Result<i32>,
) -> ExitCode {
    _ = io::stdout().write_all(&reply.stdout).and_then(|()| io::stdout().flush());
    _ = io::stderr().write_all(reply.stderr.as_bytes());
    let mut compiler = Command::new(&command[0]);
    // The host compiler that nvcc starts is part of this call.
    match &reply.rest {
        Rest::Exit(status) => return ExitCode::from(*status as u8),
        Rest::Compile => compiler.args(&command[1..]).env(CLIENT, ""),
        Rest::Link(args) => compiler.args(args).env(CLIENT, ""),
        Rest::Script => compiler.args(&command[1..]),
    };
    compiler.env_remove(SCRIPT);
    ExitCode::from(match start(compiler).cannot("run", command[0].display()) {
        Ok(status) => status as u8,
        Err(error) => {
            eprintln!("error: {}", error.message());
            NO_PROGRAM
        }
    })
}

fn text_of(env: &Env, words: &[OsString]) -> Result<Vec<String>> {
    let words: Option<Vec<String>> =
        words.iter().map(|word| word.to_str().map(String::from)).collect();
    words
        .filter(|_| env.is_whole)
        .ok_or_else(|| Error::unavailable("an argument or a variable is not UTF-8"))
}

fn serve(app: &App, command: &[OsString]) -> Result<Served> {
    let env = &app.context.env;
    let words = text_of(env, command)?;
    let jobs = app.shared.jobs.map(usize::from).or_else(|| env.get("GPUKILN_JOBS")?.parse().ok());
    let caching = if app.shared.no_cache { Caching::Off } else { Caching::Local };
    let launcher = Launcher {
        context: &app.context,
        runner: &Runner::new(&app.context, jobs, caching)?,
        compilers: &Compilers::default(),
        top: None,
        shortcuts: app.shared.shortcuts(),
        has_terminal: io::stderr().is_terminal(),
        notes: &Explanations(&app.terminal),
        is_abandoned: &|| false,
    };
    let served = launcher.serve(&words);
    launcher.runner.settle(launcher.notes);
    Ok(served)
}
