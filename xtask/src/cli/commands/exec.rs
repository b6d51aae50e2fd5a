//! `gpukiln exec`.

use std::process::ExitCode;
use std::time::Instant;

use gpukiln_base::process::Unfinished;
use gpukiln_base::{IoContext, Result, Silent};
use gpukiln_foreign::exec;
use serde_json::json;

use super::explain;
use crate::cli::terminal::{BAD, GOOD};
use crate::cli::{App, serving, tee};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "fish", "ksh", "nu"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    environment: super::env::Args,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (start, project) = (Instant::now(), args.environment.declare(app.project_or_empty()?)?);
    let (stage, changes) = args.environment.open(app, &project, &args.command)?;
    let (session, program) = (&stage.session, &args.command[0]);
    let name = program.rsplit('/').next().unwrap_or(program);
    let is_shell = args.command.len() == 1 && SHELLS.contains(&name) && !app.terminal.is_json;
    // A signal ends the command, and we have its folders to remove then.
    let _unfinished = (!is_shell).then(Unfinished::begin);
    let (ended, tally) = serving::serve(app, &stage, changes, &Silent, |changes| {
        let command = exec::command(&app.context.env, session.facts(), &args.command, changes)?;
        let ended = if is_shell {
            tee::run_directly(command)
        } else {
            tee::run(command, app.terminal.is_json)
        };
        ended.cannot("run", program)
    })?;
    let (status, log) = ended?;
    let code = tee::shell_code(status);

    let diagnoses = if code == 0 {
        json!([])
    } else {
        explain::diagnose_under(app, "exec", &args.command, session, &log)
    };
    let (style, verb) = if code == 0 { (GOOD, "Finished") } else { (BAD, "Failed") };
    let counts = serving::counts(start.elapsed().as_secs_f64(), &tally);
    app.terminal.line(style, verb, &format!("{name} in {counts}"));
    app.terminal.json(|| {
        json!({
            "status": code,
            "target": session.facts().target,
            "diagnoses": diagnoses,
            "ran": tally.ran,
            "cached": tally.cached,
            "remote": tally.remote,
        })
    });
    Ok(code.into())
}
