//! `gpukiln explain`, and the diagnoses that follow a failed command.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use gpukiln_base::{Error, Event, Observer, Result};
use gpukiln_diagnose::doctor;
use gpukiln_diagnose::explain::{
    Diagnosis, Explainer, Explanation, FirstError, Scene, cure_command, under_exec,
};
use gpukiln_project::{Project, Session};
use gpukiln_toolchains::{Facts, Recipes, Shelf};
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::{BAD, DOUBTFUL, GOOD};

#[derive(clap::Args)]
pub struct Args {
    /// The log of any build system or program [default: standard input]
    log: Option<PathBuf>,

    /// The log was written on this machine and in this folder: check its likely causes here
    #[arg(long)]
    here: bool,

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
    let scene = Scene { facts: None, here: args.here.then_some(&app.context.env) };
    let Explanation { diagnoses, first_error } =
        match args.log.as_ref().filter(|path| path.as_os_str() != "-") {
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
                explainer.explain(file, &name, scene)?
            }
            None if args.log.is_none() && io::stdin().is_terminal() => {
                return Err(Error::invalid("there is no log to explain").hint(HOW_TO_GIVE_A_LOG));
            }
            None => explainer.explain(io::stdin().lock(), "standard input", scene)?,
        };
    let shown = diagnoses.iter().map(|found| render(found, &format!("line {}", found.line)));
    let nothing =
        diagnoses.is_empty().then(|| "no known toolchain failure is in this log".to_owned());
    let parts = shown.chain(nothing).chain(first_error.iter().map(render_first));
    app.terminal.print(&parts.collect::<Vec<_>>().join("\n\n"));
    app.terminal.json(|| json!({ "diagnoses": diagnoses, "first_error": first_error }));
    Ok(ExitCode::SUCCESS)
}

const HOW_TO_GIVE_A_LOG: &str = "name a log file, or pipe one in: `make 2>&1 | gpukiln explain`";

/// Shows what is known about the failure in `log`, and returns that for `--json`.
pub fn diagnose(app: &App, log: &str) -> serde_json::Value {
    let project = app.project_or_empty().ok();
    let facts = project.and_then(|it| doctor::facts(&app.context, &it, &app.shared.selection()));
    let mut found = known_failures(app, facts.as_ref(), log).diagnoses;
    for diagnosis in &mut found {
        // What `exec` takes as other flags, a build takes from its manifest.
        diagnosis.flags.take_if(|flags| flags.len() != 2 || flags[0] != "--target");
    }
    show(app, found, &[])
}

/// The same, with the flags that `exec` and `wheel` share for cures. `name` is one of those two, and
/// `command` what the former ran.
pub fn diagnose_under(
    app: &App,
    name: &str,
    command: &[String],
    session: &Session<'_>,
    log: &str,
) -> serde_json::Value {
    let known = known_failures(app, Some(session.facts()), log);
    let mut found = under_exec::advise(session, log, known.diagnoses);
    let named = format!("`gpukiln {name}`");
    for diagnosis in &mut found {
        diagnosis.fix = diagnosis.fix.replace("`gpukiln exec`", &named);
        diagnosis.flags.take_if(|flags| flags.contains(&session.facts().target));
    }
    if let Some(first) = known.first_error.filter(|it| found.is_empty() && it.file.is_some()) {
        app.terminal.say(&format!("\n{}", render_first(&first)));
    }
    show(app, found, command)
}

fn known_failures(app: &App, facts: Option<&Facts>, log: &str) -> Explanation {
    let scene = Scene { facts, here: Some(&app.context.env) };
    let explain =
        |recipes: &Recipes| Explainer::new(recipes)?.explain(log.as_bytes(), "the log", scene);
    // A faulty recipe must not take the place of the failure that the user is here for.
    let diagnoses = explain(&recipes(app)).or_else(|error| {
        let warning = format!("{}; `gpukiln explain --check` shows where", error.message());
        app.terminal.notify(Event::Warning(&warning));
        explain(&Recipes::default())
    });
    diagnoses.unwrap_or_default()
}

/// Their commands become this very call, with the flags that cure it.
fn show(app: &App, mut diagnoses: Vec<Diagnosis>, command: &[String]) -> serde_json::Value {
    let args =
        Vec::from_iter(std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()));
    let args = args.strip_suffix(command).unwrap_or(&args);
    for found in &mut diagnoses {
        found.command = found.flags.as_ref().and_then(|it| cure_command::repeat(args, it, command));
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
    let here = String::from_iter(
        found.here.iter().map(|it| format!("\n   {DOUBTFUL}here{DOUBTFUL:#}: {it}")),
    );
    let run =
        String::from_iter(found.command.iter().map(|it| format!("\n     {GOOD}or{GOOD:#}: {it}")));
    format!(
        "{style}{label}{style:#}: {doubt}{title} [{id}]{repeats}\n  | {text}\n  \
         {DOUBTFUL}cause{DOUBTFUL:#}: {cause}{here}\n    {GOOD}fix{GOOD:#}: {fix}{run}"
    )
}

fn render_first(first: &FirstError) -> String {
    let FirstError { line, text, file, file_line, own } = first;
    let number = file_line.map(|it| format!(":{it}")).unwrap_or_default();
    let place = file.as_ref().map(|file| format!(", at {file}{number}")).unwrap_or_default();
    let verdict = match (file, own) {
        (None, _) => "",
        (_, true) => "\n  It looks like a mistake of the project's own.",
        (_, false) => {
            "\n  That file is not the project's: check that the project supports its version."
        }
    };
    format!("{BAD}first error{BAD:#}: line {line} of the log{place}\n  | {text}{verdict}")
}
