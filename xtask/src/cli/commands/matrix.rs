//! `gpukiln matrix`.

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Observer, Result, files};
use gpukiln_project::Project;
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::{BAD, DOUBTFUL, GOOD};
use crate::matrix::emit::{self, Emitter, Service};
use crate::matrix::formats::{console, github, junit, markdown};
use crate::matrix::{self, Campaign, Cell, CellResult, Filter, Report, Shard, Status};

#[derive(clap::Args)]
#[command(after_help = "--target, --profile and --features choose among the cells. With \
    --no-default-features, a cell must have exactly the given features.")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Take only the cells whose names contain one of these
    filters: Vec<String>,

    /// Take only the cell of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    cell: Vec<String>,

    /// Take only the Ith of N even shards of the cells
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// Name the cells, and build none
    #[arg(long, conflicts_with_all = ["emit", "report", "junit", "markdown"])]
    list: bool,

    /// Print the cells as the jobs of `github` or `gitlab`, and build none
    #[arg(long, value_name = "SERVICE", conflicts_with_all = ["report", "junit", "markdown"])]
    emit: Option<Service>,

    /// Start no further cell once one has failed
    #[arg(long)]
    fail_fast: bool,

    /// Fail if a cell is unavailable
    #[arg(long, global = true)]
    strict: bool,

    /// Write the results as JSON, which `merge` reads
    #[arg(long, global = true, value_name = "FILE")]
    report: Option<Utf8PathBuf>,

    /// Write the results as JUnit XML
    #[arg(long, global = true, value_name = "FILE")]
    junit: Option<Utf8PathBuf>,

    /// Write a support table in Markdown
    #[arg(long, global = true, value_name = "FILE")]
    markdown: Option<Utf8PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Join the JSON reports of several shards or machines
    Merge {
        #[arg(required = true, value_name = "REPORT")]
        reports: Vec<Utf8PathBuf>,
    },
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let env = &app.context.env;
    if let Some(Command::Merge { reports }) = &args.command {
        let reports = reports.iter().map(|path| Report::read(path)).collect::<Result<_>>()?;
        let manifest = Project::find(&env.cwd);
        let root = manifest.as_deref().and_then(Utf8Path::parent).unwrap_or(&env.cwd);
        return conclude(app, args, &Report::merge(reports)?, root);
    }

    let (project, selection) = (app.project()?, app.shared.selection());
    let filter = Filter {
        names: &args.cell,
        words: &args.filters,
        target: app.shared.target.as_deref(),
        profile: app.shared.profile.clone(),
        features: &selection.features,
        is_exact: selection.no_default_features,
    };
    let cells = matrix::expand(&project, args.emit.is_none().then(|| env.host()))?;
    let (mut cells, mut shard) = (filter.apply(&project.manifest, cells)?, args.shard.clone());
    if let Some(shard) = &mut shard {
        cells = shard.take(cells);
    }
    if args.list {
        list(app, &cells);
    } else if let Some(service) = args.emit {
        emit(app, args, &project, &cells, service)?;
    } else {
        let campaign = Campaign {
            context: &app.context,
            project: &project,
            runner: &app.runner()?,
            selection,
            flags: &common_flags(app),
            fail_fast: args.fail_fast,
            shows_steps: app.shared.verbose > 0,
            on_result: &|cell| announce(app, cell),
        };
        return conclude(app, args, &Report { shard, ..campaign.run(&cells)? }, &project.root);
    }
    Ok(ExitCode::SUCCESS)
}

fn list(app: &App, cells: &[Cell]) {
    cells.iter().for_each(|cell| app.terminal.print(&cell.name));
    let entry = |cell: &Cell| {
        let Cell { name, facts, .. } = cell;
        let features = cell.feature_names();
        json!({ "name": name, "target": facts.target, "profile": facts.profile.name(), "features": features })
    };
    app.terminal.json(|| json!({ "cells": cells.iter().map(entry).collect::<Vec<_>>() }));
}

fn emit(app: &App, args: &Args, project: &Project, cells: &[Cell], service: Service) -> Result<()> {
    let mut flags = common_flags(app);
    flags.extend(given([("--locked", app.shared.locked), ("--strict", args.strict)]));
    let emitter = Emitter::new(project, &flags)?;
    let jobs = match service {
        Service::Github => emitter.github(cells)?,
        Service::Gitlab => emitter.gitlab(cells)?,
    };
    app.terminal.print(&match service {
        // On one line, as a step's output must be.
        Service::Github => jobs.to_string(),
        Service::Gitlab => emit::to_yaml(&jobs),
    });
    app.terminal.json(|| jobs);
    Ok(())
}

/// The flags of this call that bear on what each cell builds.
fn common_flags(app: &App) -> Vec<String> {
    let shared = &app.shared;
    let archs: Vec<String> = shared.cuda_archs.iter().map(ToString::to_string).collect();
    let hip_archs: Vec<String> = shared.hip_archs.iter().map(ToString::to_string).collect();
    let values = [
        ("--manifest-path", shared.manifest_path.as_ref().map(Utf8PathBuf::to_string)),
        ("--cuda-archs", Some(archs.join(",")).filter(|archs| !archs.is_empty())),
        ("--hip-archs", Some(hip_archs.join(",")).filter(|archs| !archs.is_empty())),
    ];
    let switches = given([("--allow-unsupported", shared.allow_unsupported)])
        .chain(shared.shortcuts().switches().map(|(flag, _)| flag.to_owned()));
    let values = values.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
    values.flatten().chain(switches).collect()
}

fn given<const N: usize>(switches: [(&str, bool); N]) -> impl Iterator<Item = String> {
    switches.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag.to_owned())
}

fn announce(app: &App, cell: &CellResult) {
    let style = match cell.status {
        Status::Passed => GOOD,
        Status::Built | Status::Unavailable => DOUBTFUL,
        Status::Failed => BAD,
    };
    app.terminal.line(
        style,
        cell.status.as_str(),
        &format!("{} ({:.1}s)", cell.name, cell.seconds),
    );
    if app.shared.verbose > 0 && cell.status != Status::Failed && !cell.log.is_empty() {
        app.terminal.say(&console::log(&cell.log));
    }
}

/// Shows the report, writes the files that were asked for, and decides the exit status.
fn conclude(app: &App, args: &Args, report: &Report, root: &Utf8Path) -> Result<ExitCode> {
    for (name, account) in console::failures(report) {
        app.terminal.say(&format!("\n{BAD}error{BAD:#}: the cell {name} failed\n{account}\n"));
    }
    app.terminal.print(&console::table(report));
    let is_success = report.is_success(args.strict);
    let times = format!("{:.1}s, {:.2}s of it building", report.seconds, report.build_seconds);
    let style = if is_success { GOOD } else { BAD };
    app.terminal.line(style, "Finished", &format!("{} ({times})", report.tally()));
    match report.count(Status::Unavailable) {
        0 => {}
        count if args.strict => app.terminal.say(&format!(
            "{BAD}error{BAD:#}: --strict allows no unavailable cell, and this run has {count}"
        )),
        count if count == report.cells.len() => {
            app.terminal.warn("no cell could be built here; --strict makes that a failure");
        }
        _ => {}
    }

    // One file that cannot be written does not cost the others.
    let mut written = vec![
        write(args.report.as_deref(), || format!("{:#}\n", json!(report))),
        write(args.junit.as_deref(), || junit::render(report)),
        write(args.markdown.as_deref(), || markdown::support_table(report)),
    ];
    if app.context.env.get("GITHUB_ACTIONS") == Some("true") {
        written.push(tell_github(app, report, root, args.strict));
    }
    app.terminal.json(|| json!(report));
    written.into_iter().collect::<Result<()>>()?;
    Ok(if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// In place and not by renaming, so that a link or `/dev/stdout` serves as a file.
fn write(path: Option<&Utf8Path>, text: impl FnOnce() -> String) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    files::create_parent(path)?;
    std::fs::write(path, text()).cannot("write", path)
}

fn tell_github(app: &App, report: &Report, root: &Utf8Path, is_strict: bool) -> Result<()> {
    let env = &app.context.env;
    let workspace = env.path("GITHUB_WORKSPACE").unwrap_or_else(|| env.cwd.clone());
    let project = files::relative(root, &files::real_path(&workspace));
    for command in github::annotations(report, &project, is_strict) {
        // The runner reads both streams.
        if app.terminal.is_json { app.terminal.say(&command) } else { app.terminal.print(&command) }
    }
    let Some(path) = env.path("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    let mut file = File::options().create(true).append(true).open(&path).cannot("open", &path)?;
    file.write_all(github::summary(report).as_bytes()).cannot("write", &path)
}
