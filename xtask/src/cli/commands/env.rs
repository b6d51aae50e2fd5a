//! `gpukiln env`.

use std::process::ExitCode;

use gpukiln_base::Result;
use gpukiln_compilers::render::quote;
use gpukiln_foreign::exec;
use gpukiln_project::{Project, Session};
use gpukiln_toolchains::handoff::{Additions, Changes};
use serde_json::json;

use crate::cli::App;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Dependencies and tools to have besides the manifest's, as in `zlib,boost:thread,conda:libpng`
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    with: Vec<String>,

    /// Replace the GPU architectures that the build names with those of --cuda-archs or the target
    #[arg(long)]
    pub force_archs: bool,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let project = args.project(app)?;
    let session = args.open(app, &project, &[])?;
    let changes = args.variables(app, &session)?;
    app.terminal.json(|| json!({ "target": session.facts().target, "variables": changes }));
    let lines = changes.iter().map(|(name, value)| match value {
        Some(value) => format!("export {name}={}", quote(value)),
        None => format!("unset {name}"),
    });
    app.terminal.print(&lines.collect::<Vec<_>>().join("\n"));
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// The project, with the dependencies of `--with` among its own.
    pub(super) fn project(&self, app: &App) -> Result<Project> {
        let mut project = app.project_or_empty()?;
        self.with.iter().try_for_each(|wish| exec::declare(&mut project.manifest, wish))?;
        Ok(project)
    }

    pub(super) fn variables(&self, app: &App, session: &Session<'_>) -> Result<Changes> {
        let additions = Additions::of_all(session.setup()).forcing_archs(self.force_archs);
        let mut changes = additions.variables(&app.context)?;
        let switches = app.shared.shortcuts().switches().map(|(_, name)| name);
        let set = switches.chain(app.shared.no_cache.then_some("GPUKILN_NO_CACHE"));
        changes.extend(set.map(|name| (name.to_owned(), Some("1".to_owned()))));
        Ok(changes)
    }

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
