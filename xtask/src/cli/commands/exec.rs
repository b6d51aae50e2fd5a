//! `gpukiln exec`.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Instant;

use gpukiln_base::process::Unfinished;
use gpukiln_base::{IoContext, Result};
use gpukiln_compilers::{CudaArch, gpu_code};
use gpukiln_engine::Runner;
use gpukiln_foreign::exec;
use gpukiln_foreign::service::{POOL, Server, Tally};
use gpukiln_toolchains::handoff::CLIENT;
use serde_json::json;

use super::explain;
use crate::cli::terminal::{BAD, Explanations, GOOD};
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
    let (start, project) = (Instant::now(), args.environment.project(app)?);
    let session = args.environment.open(app, &project, &args.command)?;
    let mut changes = args.environment.variables(app, &session)?;
    changes.insert(CLIENT.into(), app.context.launcher.clone().map(Into::into));
    let mut command = exec::command(&app.context.env, session.facts(), &args.command, &changes)?;

    // Each compiler holds a token of its make while it waits for the pool, so the pool takes none.
    let set = changes.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)));
    let context = app.context.for_env(app.context.env.without_jobserver().with(set));
    let is_asked =
        !app.shared.cuda_archs.is_empty() || project.manifest.project.cuda_archs.is_some();
    let archs =
        if is_asked || args.environment.force_archs { &session.setup().archs[..] } else { &[] };
    let server = Server {
        context: &context,
        runner: &Runner::new(&context, app.shared.jobs.map(usize::from), app.caching())?,
        top: &app.context.env.cwd,
        shortcuts: app.shared.shortcuts(),
        archs,
        notes: &Explanations(&app.terminal),
    };

    let program = &args.command[0];
    let name = program.rsplit('/').next().unwrap_or(program);
    let is_shell = args.command.len() == 1 && SHELLS.contains(&name) && !app.terminal.is_json;
    // A signal ends the command, and we have its folders to remove then.
    let _unfinished = (!is_shell).then(Unfinished::begin);
    let (ended, tally) = server.serve_during(|socket| {
        command.env(POOL, socket);
        if is_shell { tee::run_directly(command) } else { tee::run(command, app.terminal.is_json) }
    })?;
    let (status, log) = ended.cannot("run", program)?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);

    let diagnoses =
        if code == 0 { json!([]) } else { explain::diagnose_under_exec(app, &session, &log) };
    warn_of_other_archs(app, &tally, archs, args.environment.force_archs);
    let Tally { ran, cached, missed, .. } = &tally;
    let (style, verb) = if code == 0 { (GOOD, "Finished") } else { (BAD, "Failed") };
    let others =
        if *missed > 0 { format!(", {missed} left to the compiler") } else { String::new() };
    let (seconds, counts) = (start.elapsed().as_secs_f64(), (ran.len(), cached.len()));
    let line = format!("{name} in {seconds:.2}s ({} ran, {} cached{others})", counts.0, counts.1);
    app.terminal.line(style, verb, &line);
    app.terminal
        .json(|| json!({ "status": code, "diagnoses": diagnoses, "ran": ran, "cached": cached }));
    Ok(ExitCode::from(u8::try_from(code).unwrap_or(1)))
}

fn warn_of_other_archs(app: &App, tally: &Tally, asked: &[CudaArch], are_forced: bool) {
    let cure = match are_forced {
        true => "the build names them in a file of options, which `--force-archs` does not read",
        false => "the build names its own, and `--force-archs` replaces those",
    };
    for (built, sources) in &tally.strays {
        let first = sources.first().map_or("", String::as_str);
        let more = if sources.len() > 1 {
            format!(" and {} more", sources.len() - 1)
        } else {
            String::new()
        };
        let (built, asked) = (gpu_code::list(built), gpu_code::list(asked));
        app.context.observer.warn(&format!(
            "{first}{more}: the GPU architectures are {built} and not {asked}; {cure}"
        ));
    }
}
