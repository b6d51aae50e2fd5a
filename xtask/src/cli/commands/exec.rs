//! `gpukiln exec`.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitCode;

use gpukiln_base::{IoContext, Result};
use gpukiln_foreign::exec;
use gpukiln_toolchains::handoff::Additions;
use serde_json::json;

use super::explain;
use crate::cli::{App, tee};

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
    let project = app.project_or_empty()?;
    let session = args.environment.open(app, &project, &args.command)?;
    let changes = Additions::of_all(session.setup()).variables(&app.context)?;
    let mut command = exec::command(&app.context.env, session.facts(), &args.command, &changes)?;
    let program = &args.command[0];
    let name = program.rsplit('/').next().unwrap_or(program);
    if args.command.len() == 1 && SHELLS.contains(&name) && !app.terminal.is_json {
        // An interactive shell needs the terminal itself.
        return Err(command.exec()).cannot("run", program);
    }

    let (status, log) = tee::run(command, app.terminal.is_json).cannot("run", program)?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    let diagnoses = if code == 0 { json!([]) } else { explain::diagnose(app, &log) };
    app.terminal.json(|| json!({ "status": code, "diagnoses": diagnoses }));
    Ok(ExitCode::from(u8::try_from(code).unwrap_or(1)))
}
