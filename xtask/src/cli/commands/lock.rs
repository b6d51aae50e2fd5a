//! `gpukiln lock`.

use std::process::ExitCode;

use gpukiln_base::{ErrorKind, Result, Text};
use gpukiln_project::Supply;
use gpukiln_toolchains::Shelf;
use indexmap::IndexSet;
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::GOOD;
use crate::matrix;

#[derive(clap::Args)]
pub struct Args {
    /// Take the newest packages that the manifest allows, instead of keeping the locked ones
    #[arg(long)]
    update: bool,
}

/// Locks the given target; or else the default one, those of the matrix, and all that are locked.
pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (project, host) = (app.project()?, app.context.env.host());
    let mut names =
        IndexSet::from([project.target(app.shared.selection().target.as_ref(), host)?.name]);
    if app.shared.target.is_none() {
        if project.manifest.matrix.is_some() {
            names.extend(
                matrix::expand(&project, Some(host))?.into_iter().map(|it| it.facts.target),
            );
        }
        let known = project.recipes.names(Shelf::Toolchains);
        names.extend(project.lock.targets(host)?.into_iter().filter(|name| known.contains(name)));
    }
    // A manifest that builds nothing is there for `exec`, which takes all of its dependencies.
    let manifest = &project.manifest;
    let is_for_exec = manifest.products().next().is_none() && manifest.cmake.is_empty();
    let spare = if is_for_exec { manifest.spare_dependencies() } else { vec![] };
    let mut locked = Vec::new();
    for name in names {
        let target = project.target(Some(&Text::nowhere(name.clone())), host)?;
        match Supply::new(&app.context, &project, &target, &spare)
            .and_then(|supply| supply.lock(args.update))
        {
            Err(error) if error.kind() == ErrorKind::Unavailable && app.shared.target.is_none() => {
                app.terminal.line(GOOD, "Skipped", error.message())
            }
            sets => {
                let is_needed = sets? > 0;
                app.terminal.line(
                    GOOD,
                    "Locked",
                    &if is_needed {
                        name.clone()
                    } else {
                        format!("{name}, which installs nothing")
                    },
                );
                locked.push(name);
            }
        }
    }
    app.terminal.json(|| json!({ "targets": locked }));
    Ok(ExitCode::SUCCESS)
}
