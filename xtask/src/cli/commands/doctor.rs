//! `gpukiln doctor`.

use std::process::ExitCode;

use gpukiln_base::Result;
use gpukiln_diagnose::doctor::{self, Report, Section, Severity};
use gpukiln_engine::roots::replace_folder;
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::{BAD, DOUBTFUL, GOOD};

#[derive(clap::Args)]
pub struct Args {
    /// In a Python project: the Python to check, as `wheel` takes it
    #[arg(long, value_name = "PATH")]
    python: Option<String>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (project, selection) = (app.project_or_empty()?, app.shared.selection());
    let report = doctor::examine(&app.context, &project, &selection, args.python.as_deref())?;
    let mut text = render(&report);
    // The report is for pasting in public, where a user's name is nobody's business.
    if let Some(home) = app.context.env.get("HOME").filter(|home| home.len() > 1) {
        text = replace_folder(text.into(), home.trim_end_matches('/'), "~").into();
    }
    app.terminal.print(&text);
    app.terminal.json(|| {
        let mut value = json!(report);
        value["ok"] = report.can_build().into();
        value
    });
    Ok(if report.can_build() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn render(report: &Report) -> String {
    let mut parts: Vec<String> = report.sections.iter().map(render_section).collect();
    for problem in &report.problems {
        let style = if problem.severity == Severity::Error { BAD } else { DOUBTFUL };
        let hints: String = problem.hints.iter().map(|hint| format!("\nhint: {hint}")).collect();
        parts.push(format!("{style}{}{style:#}: {}{hints}", problem.severity, problem.message));
    }
    parts.push(match (report.can_build(), report.problems.is_empty()) {
        (true, true) => format!("{GOOD}No problems found.{GOOD:#}"),
        (true, false) => format!("{GOOD}Nothing found stops a build.{GOOD:#}"),
        (false, _) => format!("{BAD}A build for {} cannot work yet.{BAD:#}", report.target),
    });
    parts.join("\n\n")
}

fn render_section(section: &Section) -> String {
    let width = section.entries.iter().map(|entry| entry.name.chars().count()).max().unwrap_or(0);
    let entries = section.entries.iter().map(|it| format!("\n  {:width$}  {}", it.name, it.value));
    format!("{GOOD}{}{GOOD:#}{}", section.title, entries.collect::<String>())
}
