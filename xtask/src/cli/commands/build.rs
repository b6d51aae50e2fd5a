//! `gpukiln build`.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Instant;

use camino::Utf8PathBuf;
use gpukiln_base::{Outcome, Result, files};
use gpukiln_engine::{Runner, Trip};
use gpukiln_project::{Build, Goal, Options, Project, Provision, Selection, Session, build};
use serde_json::{Value, json};

use crate::cli::terminal::GOOD;
use crate::cli::{App, rounds, serving};

#[derive(clap::Args)]
pub struct Args {
    /// Build only these products, and what they need
    #[arg(value_name = "NAME", conflicts_with = "tests")]
    names: Vec<String>,

    #[command(flatten)]
    pub common: Common,

    /// Build the tests as well
    #[arg(long)]
    tests: bool,
}

/// What `build`, `test` and `run` share.
#[derive(Default, clap::Args)]
pub struct Common {
    /// Where to lay out the results [default: target/gpukiln/TARGET/PROFILE/out]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,

    /// Where the tree will be installed, for CMake parts that compile that folder in
    #[arg(long, value_name = "DIR")]
    prefix: Option<Utf8PathBuf>,

    /// Go on after an error, to show all of them at once
    #[arg(long, short)]
    keep_going: bool,

    /// Name the slowest files, and write a trace that Perfetto opens
    #[arg(long)]
    timings: bool,

    /// Write, as JSON, the files that each step read, looked for and wrote
    #[arg(long, value_name = "FILE")]
    inputs: Option<Utf8PathBuf>,

    /// Do it again whenever an input changes
    #[arg(long)]
    pub watch: bool,

    /// Makes this one round of a `--watch`, which is told there what the build rests on
    #[arg(long = rounds::FLAG, hide = true)]
    round: Option<Utf8PathBuf>,
}

impl Common {
    pub fn for_prefix(prefix: Option<Utf8PathBuf>) -> Self {
        Self { prefix, ..Self::default() }
    }

    pub fn runner(&self, app: &App) -> Result<Runner> {
        Ok(app.runner()?.keep_going(self.keep_going))
    }

    pub fn open<'a>(&self, app: &'a App, project: &'a Project) -> Result<Session<'a>> {
        let install_prefix = self.prefix.as_ref().map(|dir| app.context.env.absolute(dir));
        let selection = Selection { install_prefix, ..app.shared.selection() };
        Session::open(&app.context, project, &selection, Provision::Install)
    }
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (start, runner, project) = (Instant::now(), args.common.runner(app)?, app.project()?);
    let session = args.common.open(app, &project)?;
    let goal = match &args.names[..] {
        [] if args.tests => Goal::AllAndTests,
        [] => Goal::All,
        names => Goal::Products(names.to_vec()),
    };
    let build = perform(app, &session, &runner, &args.common, goal, start)?;
    app.terminal.json(|| summary(&session, &build));
    Ok(ExitCode::SUCCESS)
}

/// Builds, and says how it went.
pub fn perform(
    app: &App,
    session: &Session<'_>,
    runner: &Runner,
    args: &Common,
    goal: Goal,
    start: Instant,
) -> Result<Build> {
    let options = Options { out: args.out.as_ref().map(|out| app.context.env.absolute(out)), goal };
    let build = build(session, runner, &options)?;
    let report = &build.report;
    if args.timings {
        let path = build.plan.roots.absolute(&build.plan.roots.build).join("trace.json");
        files::write_atomically(&path, report.trace().to_string())?;
        for (subject, time) in report.slowest(5) {
            app.terminal.say(&format!("{:>11.2}s {subject}", time.as_secs_f64()));
        }
        if let Some(all) = report.timings.iter().filter_map(|it| it.trip).reduce(Trip::and) {
            let steps = report.remote().count();
            app.terminal
                .say(&format!("{GOOD}{:>12}{GOOD:#} {steps} steps in all: {all}", "Remote"));
        }
        app.terminal.say(&format!(
            "{GOOD}{:>12}{GOOD:#} {} (open it in Perfetto)",
            "Trace",
            app.show(&path)
        ));
    }
    if let Some(path) = &args.inputs {
        let ids = build.steps.iter().map(|step| &step.id);
        let accounts: BTreeMap<_, _> = ids.map(|id| (id, build.ledger.account_of(id))).collect();
        files::write_for_user(&app.context.env.absolute(path), format!("{:#}\n", json!(accounts)))?;
    }
    args.round.iter().try_for_each(|list| rounds::tell(list, session, &build))?;
    let work = match (report.count(Outcome::Ran), report.count(Outcome::Cached)) {
        _ if report.timings.is_empty() => "up to date".to_owned(),
        (ran, cached) => serving::work_done(ran, report.remote().count(), cached),
    };
    let (facts, seconds) = (session.facts(), start.elapsed().as_secs_f64());
    app.terminal.line(
        GOOD,
        "Finished",
        &format!(
            "{} {} in {seconds:.2}s ({work}): {}",
            facts.target,
            facts.profile,
            app.show(&build.out)
        ),
    );
    Ok(build)
}

pub fn summary(session: &Session<'_>, build: &Build) -> Value {
    let ids = |outcome| {
        build
            .report
            .timings
            .iter()
            .filter(|timing| timing.outcome == outcome)
            .map(|timing| &timing.id)
            .collect::<Vec<_>>()
    };
    json!({
        "target": session.facts().target,
        "profile": session.facts().profile.name(),
        "features": session.facts().features,
        "out": build.out,
        "files": build.record.files.keys().collect::<Vec<_>>(),
        "ran": ids(Outcome::Ran),
        "cached": ids(Outcome::Cached),
        "remote": Vec::from_iter(build.report.remote().map(|timing| &timing.id)),
        "fresh": build.report.fresh,
    })
}
