//! `gpukiln targets`.

use std::process::ExitCode;

use gpukiln_base::{ErrorKind, Result, Text};
use gpukiln_project::{Project, Provision, Supply};
use gpukiln_toolchains::{Prefix, Shelf, Source, Target};
use serde::Serialize;
use serde_json::json;

use crate::cli::App;

#[derive(Serialize)]
struct Row {
    name: String,
    description: String,
    source: Source,
    /// It can be built on this machine.
    available: bool,
    /// What it builds also runs here.
    runs_here: bool,
    status: String,
}

pub fn run(app: &App) -> Result<ExitCode> {
    let project = app.project_or_empty()?;
    let mut rows = Vec::new();
    for name in project.recipes.names(Shelf::Toolchains) {
        let target = project.target(Some(&Text::nowhere(name.clone())), app.context.env.host())?;
        let (available, mut status) = match status(app, &project, &target) {
            Ok(status) => (true, status.to_owned()),
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                (false, format!("unavailable: {}", error.message()))
            }
            Err(error) => return Err(error),
        };
        let runs_here = available && target.platform == target.host;
        status += if available && !runs_here { "; builds here, but cannot run here" } else { "" };
        rows.push(Row {
            name,
            description: target.recipe.description.unwrap_or_default(),
            source: target.source,
            available,
            runs_here,
            status,
        });
    }
    let width = rows.iter().map(|row| row.name.chars().count()).max().unwrap_or_default();
    for Row { name, description, status, .. } in &rows {
        app.terminal.print(&format!("{name:width$}  {description}\n{:width$}  {status}", ""));
    }
    app.terminal.json(|| json!({ "targets": rows }));
    Ok(ExitCode::SUCCESS)
}

fn status(app: &App, project: &Project, target: &Target) -> Result<&'static str> {
    let mut supply = Supply::new(&app.context, project, target, &[])?;
    let prefixes = supply.toolchain(Provision::Assume)?;
    if !prefixes.iter().all(Prefix::is_installed) {
        return Ok("installs on first use");
    }
    supply.workshop(&prefixes).probe(&mut target.declared_facts())?;
    Ok(if target.source == Source::Managed { "installed" } else { "found on this machine" })
}
