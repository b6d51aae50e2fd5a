//! `gpukiln explain`, and the diagnoses that follow a failed command.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use gpukiln_base::{Error, Event, Observer, Result};
use gpukiln_diagnose::doctor;
use gpukiln_diagnose::explain::{Diagnosis, Explainer, under_exec};
use gpukiln_project::{Project, Session};
use gpukiln_toolchains::{Facts, Recipes, Shelf};
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::{BAD, DOUBTFUL, GOOD};

#[derive(clap::Args)]
pub struct Args {
    /// The log of any build system or program [default: standard input]
    log: Option<PathBuf>,

    /// Run the examples in the project's own recipes/fixes, instead of reading a log
    #[arg(long, conflicts_with = "log")]
    check: bool,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let recipes = recipes(app);
    let explainer = Explainer::new(&recipes)?;
    if args.check {
        let is_own = |id: &str| recipes.own(Shelf::Fixes, id).is_ok_and(|own| own.is_some());
        let count = explainer.check_examples(is_own)?;
        app.terminal.print(&match count {
            0 => format!("{} has no examples to check", Shelf::Fixes.folder()),
            _ => format!("all examples are right ({count})"),
        });
        app.terminal.json(|| json!({ "examples": count }));
        return Ok(ExitCode::SUCCESS);
    }
    let diagnoses = match args.log.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => {
            let name = path.display().to_string();
            let file = if path.is_dir() {
                Err(io::ErrorKind::IsADirectory.into())
            } else {
                File::open(path)
            };
            let file = file.map_err(|cause| {
                Error::invalid(format!("cannot read {name}: {cause}")).hint(HOW_TO_GIVE_A_LOG)
            })?;
            explainer.explain(file, &name, None)?
        }
        None if args.log.is_none() && io::stdin().is_terminal() => {
            return Err(Error::invalid("there is no log to explain").hint(HOW_TO_GIVE_A_LOG));
        }
        None => explainer.explain(io::stdin().lock(), "standard input", None)?,
    };
    let shown = diagnoses.iter().map(|found| render(found, &format!("line {}", found.line)));
    app.terminal.print(&if diagnoses.is_empty() {
        "no known toolchain failure is in this log; start from its first error".to_owned()
    } else {
        shown.collect::<Vec<_>>().join("\n\n")
    });
    app.terminal.json(|| json!({ "diagnoses": diagnoses }));
    Ok(ExitCode::SUCCESS)
}

const HOW_TO_GIVE_A_LOG: &str = "name a log file, or pipe one in: `make 2>&1 | gpukiln explain`";

/// Shows what is known about the failure in `log`, and returns that for `--json`.
pub fn diagnose(app: &App, log: &str) -> serde_json::Value {
    let project = app.project_or_empty().ok();
    let facts = project.and_then(|it| doctor::facts(&app.context, &it, &app.shared.selection()));
    show(app, &known_failures(app, facts.as_ref(), log))
}

/// The same, with the flags that `exec` and `wheel` share for cures.
pub fn diagnose_under(
    app: &App,
    command: &str,
    session: &Session<'_>,
    log: &str,
) -> serde_json::Value {
    let known = known_failures(app, Some(session.facts()), log);
    let mut found = under_exec::advise(session, log, known);
    let named = format!("`gpukiln {command}`");
    found.iter_mut().for_each(|it| it.fix = it.fix.replace("`gpukiln exec`", &named));
    show(app, &found)
}

fn known_failures(app: &App, facts: Option<&Facts>, log: &str) -> Vec<Diagnosis> {
    let explain =
        |recipes: &Recipes| Explainer::new(recipes)?.explain(log.as_bytes(), "the log", facts);
    // A faulty recipe must not take the place of the failure that the user is here for.
    let diagnoses = explain(&recipes(app)).or_else(|error| {
        let warning = format!("{}; `gpukiln explain --check` shows where", error.message());
        app.terminal.notify(Event::Warning(&warning));
        explain(&Recipes::default())
    });
    diagnoses.unwrap_or_default()
}

fn show(app: &App, diagnoses: &[Diagnosis]) -> serde_json::Value {
    for found in diagnoses {
        app.terminal.say(&format!("\n{}", render(found, "known failure")));
    }
    json!(diagnoses)
}

/// The manifest is not read: a log can be explained even where that is broken.
fn recipes(app: &App) -> Recipes {
    let env = &app.context.env;
    let named = app.shared.manifest_path.as_ref().map(|path| env.absolute(path));
    let manifest = named.or_else(|| Project::find(&env.cwd));
    Recipes::of_project(manifest.as_ref().and_then(|path| path.parent()).unwrap_or(&env.cwd))
}

fn render(found: &Diagnosis, label: &str) -> String {
    let Diagnosis { id, title, cause, fix, text, count, .. } = found;
    let (style, doubt) = if found.weak { (DOUBTFUL, "possibly: ") } else { (BAD, "") };
    let repeats = match *count {
        1 => String::new(),
        Diagnosis::MOST_REPEATS => format!(" ({count} or more lines)"),
        _ => format!(" ({count} lines)"),
    };
    format!(
        "{style}{label}{style:#}: {doubt}{title} [{id}]{repeats}\n  | {text}\n  \
         {DOUBTFUL}cause{DOUBTFUL:#}: {cause}\n    {GOOD}fix{GOOD:#}: {fix}"
    )
}
