//! `gpukiln wheel`.

use std::process::ExitCode;
use std::time::Instant;

use camino::Utf8PathBuf;
use gpukiln_base::process::Unfinished;
use gpukiln_base::{Error, ErrorKind, Result, Text, files};
use gpukiln_foreign::exec::Stage;
use gpukiln_foreign::python::PythonBuild;
use gpukiln_foreign::wheel::{self, Needs, Workbench};
use gpukiln_project::Project;
use serde_json::json;

use super::{env, explain};
use crate::cli::terminal::GOOD;
use crate::cli::{App, failure_json, serving};

#[derive(clap::Args)]
pub struct Args {
    /// The folder with pyproject.toml or setup.py
    #[arg(default_value = ".")]
    dir: Utf8PathBuf,

    /// The Python to build for, or its environment's folder [default: the active environment, DIR/.venv, or python3]
    #[arg(long, value_name = "PATH")]
    python: Option<String>,

    /// Where the wheel goes [default: DIR/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,

    /// A setting for the project's back end, as pip's flag of this name takes it
    #[arg(long, short = 'C', value_name = "KEY=VALUE", value_parser = setting)]
    config_settings: Vec<(String, String)>,

    #[command(flatten)]
    environment: env::Args,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (start, here) = (Instant::now(), &app.context.env);
    let dir = files::real_path(&here.absolute(&args.dir));
    let out = args.out.as_ref().map_or(dir.join("dist"), |out| here.absolute(out));
    if out.exists() && !out.is_dir() {
        return Err(Error::invalid(format!("{out} is no folder")).hint("name another with `--out`"));
    }
    let mut context = app.context.for_env(here.clone());
    context.env.cwd = dir;
    let tree = wheel::source_tree(&context)?;
    let project = match app.shared.manifest_path {
        Some(_) => app.project()?,
        None => Project::discover_or_empty(&context)?,
    };
    let project = args.environment.declare(project)?;
    let python =
        PythonBuild::of_tree(&app.context, &project.recipes, tree, args.python.as_deref())?;
    context.env = python.interpreter.activate(&context.env);

    let mut wishes = args.environment.wishes(app, &[]);
    wishes.selection.with.push(Text::nowhere(wheel::TOOLS.into()));
    let stage = Stage::new(&context, &project, wishes, Some(python))?;
    // A signal ends the tool that is running, and we have the scratch folder to remove then.
    let _unfinished = Unfinished::begin();
    let bench = Workbench::new(&stage)?;
    let changes = env::with_switches(app, bench.variables()?);
    let build = |changes: &_| bench.build(changes, &args.config_settings);
    let (built, tally) = serving::serve(app, &stage, changes, &*app.terminal, build)?;
    let wheel = match built.and_then(|built| bench.finish(&built, &out)) {
        Err(error) if error.kind() == ErrorKind::Failed => {
            app.terminal.error(&error);
            let diagnoses = explain::diagnose_under(app, "wheel", &[], &stage.session, error.log());
            app.terminal.json(|| failure_json(&error, diagnoses));
            return Ok(ExitCode::FAILURE);
        }
        other => other?,
    };

    for (verb, names) in [("Bundled", &wheel.bundled), ("Imported", &wheel.imported)] {
        if !names.is_empty() {
            app.terminal.line(GOOD, verb, &names.join(", "));
        }
    }
    let counts = serving::counts(start.elapsed().as_secs_f64(), &tally);
    app.terminal.line(GOOD, "Finished", &format!("in {counts}"));
    app.terminal.print(&format!("{} needs\n{}", app.show(&wheel.file), render(&wheel.needs)));
    app.terminal.json(|| {
        json!({
            "wheel": wheel.file,
            "target": stage.session.facts().target,
            "needs": wheel.needs,
            "bundled": wheel.bundled,
            "imported": wheel.imported,
            "ran": tally.ran,
            "cached": tally.cached,
            "remote": tally.remote,
        })
    });
    Ok(ExitCode::SUCCESS)
}

fn render(needs: &Needs) -> String {
    let torch = needs.torch.as_ref().map(|torch| match &needs.torch_cuda {
        Some(cuda) => format!("{torch}, for CUDA {cuda} or a later {}.x", cuda.major()),
        None => torch.to_string(),
    });
    let mut gpus = Vec::new();
    if !needs.machine_code.is_empty() {
        gpus.push(format!("sm_{}", needs.machine_code.join(", sm_")));
    }
    if let Some(oldest) = needs.ptx.first() {
        let driver = needs.driver_for_ptx.as_ref().map(|it| format!(", with driver {it} or later"));
        gpus.push(format!("any from sm_{oldest} on through PTX{}", driver.unwrap_or_default()));
    }
    let rows = [
        ("Python", Some(needs.python.clone())),
        ("torch", torch),
        ("glibc", needs.glibc.as_ref().map(|it| format!("{it} or later"))),
        ("driver", needs.driver.as_ref().map(|it| format!("{it} or later"))),
        ("GPUs", (!gpus.is_empty()).then(|| gpus.join("; "))),
    ];
    let rows =
        rows.map(|(name, need)| format!("  {name:6}  {}", need.as_deref().unwrap_or("none")));
    rows.join("\n")
}
