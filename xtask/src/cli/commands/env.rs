//! `gpukiln env`.

use std::process::ExitCode;

use gpukiln_base::Result;
use gpukiln_compilers::render::quote;
use gpukiln_foreign::exec::{self, Stage, Wishes};
use gpukiln_foreign::python::PythonBuild;
use gpukiln_project::Project;
use gpukiln_toolchains::handoff::Changes;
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
    force_archs: bool,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let project = args.declare(app.project_or_empty()?)?;
    let (Stage { session, .. }, changes) = args.open(app, &project, &[])?;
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
    pub(super) fn declare(&self, mut project: Project) -> Result<Project> {
        self.with.iter().try_for_each(|wish| exec::declare(&mut project.manifest, wish))?;
        Ok(project)
    }

    pub(super) fn wishes<'a>(&'a self, app: &App, command: &'a [String]) -> Wishes<'a> {
        let selection = app.shared.selection();
        Wishes { selection, with: &self.with, command, forces_archs: self.force_archs }
    }

    /// The stage for a build that will run `command`, if that is known, and its variables.
    pub(super) fn open<'a>(
        &self,
        app: &'a App,
        project: &'a Project,
        command: &[String],
    ) -> Result<(Stage<'a>, Changes)> {
        let python = PythonBuild::of_command(&app.context, &project.recipes, command)?;
        let stage = Stage::new(&app.context, project, self.wishes(app, command), python)?;
        let changes = with_switches(app, stage.variables(&stage.additions()?)?);
        Ok((stage, changes))
    }
}

/// Adds the variables that carry gpukiln's own flags to the compiles.
pub(super) fn with_switches(app: &App, mut changes: Changes) -> Changes {
    let switches = app.shared.shortcuts().switches().map(|(_, name)| name);
    let set = switches.chain(app.shared.no_cache.then_some("GPUKILN_NO_CACHE"));
    changes.extend(set.map(|name| (name.to_owned(), Some("1".to_owned()))));
    changes
}
