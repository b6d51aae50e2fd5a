//! `gpukiln env`.

use std::process::ExitCode;

use gpukiln_base::Result;
use gpukiln_compilers::render::quote;
use gpukiln_foreign::exec;
use gpukiln_project::{Project, Session};
use gpukiln_toolchains::handoff::Additions;
use serde_json::json;

use crate::cli::App;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Dependencies and tools to have besides the manifest's, as in `boost,openmp,cmake`
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    with: Vec<String>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let project = app.project_or_empty()?;
    let session = args.open(app, &project, &[])?;
    let changes = Additions::of_all(session.setup()).variables(&app.context)?;
    app.terminal.json(|| json!({ "target": session.facts().target, "variables": changes }));
    let lines = changes.iter().map(|(name, value)| match value {
        Some(value) => format!("export {name}={}", quote(value)),
        None => format!("unset {name}"),
    });
    app.terminal.print(&lines.collect::<Vec<_>>().join("\n"));
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// The session for another build system, which will run `command` if that is known.
    pub(super) fn open<'a>(
        &self,
        app: &'a App,
        project: &'a Project,
        command: &[String],
    ) -> Result<Session<'a>> {
        exec::session(&app.context, project, app.shared.selection(), &self.with, command)
    }
}
