//! `gpukiln lock`.

use std::process::ExitCode;

use gpukiln_base::{ErrorKind, PlatformName, Result, Text};
use gpukiln_project::{Project, Supply};
use gpukiln_toolchains::Shelf;
use indexmap::IndexSet;
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::GOOD;
use crate::matrix::{self, emit::Emitter};

#[derive(Default, clap::Args)]
pub struct Args {
    /// Take the newest packages that the manifest allows, instead of keeping the locked ones
    #[arg(long)]
    update: bool,
    /// Lock for builds on these kinds of machine: linux-64, linux-aarch64, osx-64, osx-arm64
    /// [default: this one, those that the matrix sends jobs to, and those that are locked]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    platform: Vec<PlatformName>,
}

/// A target, and the kind of machine that builds it.
type Build = (String, PlatformName);

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let locked = lock_all(app, &app.project()?, args, false)?;
    app.terminal.json(|| {
        let targets: IndexSet<&String> = locked.iter().map(|(name, _)| name).collect();
        let entries = locked.iter().map(|(name, host)| json!({ "target": name, "platform": host }));
        json!({ "targets": Vec::from_iter(targets), "entries": Vec::from_iter(entries) })
    });
    Ok(ExitCode::SUCCESS)
}

/// Passes over a target that cannot be had, unless it is named, or is the first and `needs_first`.
pub fn lock_all(
    app: &App,
    project: &Project,
    args: &Args,
    needs_first: bool,
) -> Result<Vec<Build>> {
    let (manifest, here) = (&project.manifest, app.context.env.host().name());
    // A manifest that builds nothing is there for `exec`, which takes all of its dependencies.
    let is_for_exec = manifest.products().next().is_none() && manifest.cmake.is_empty();
    let spare = if is_for_exec { manifest.spare_dependencies() } else { vec![] };
    let mut locked = Vec::new();
    for (name, host) in builds(app, project, &args.platform)? {
        let target = project.target(Some(&Text::nowhere(name.clone())), host.into())?;
        let shown = if host == here { name.clone() } else { format!("{name} on {host}") };
        let is_needed = app.shared.target.is_some() || needs_first && locked.is_empty();
        match Supply::new(&app.context, project, &target, &spare)
            .and_then(|supply| supply.lock(args.update))
        {
            Err(error) if error.kind() == ErrorKind::Unavailable && !is_needed => {
                app.terminal.line(GOOD, "Skipped", &format!("{shown}: {}", error.message()))
            }
            sets => {
                let remark = if sets? > 0 { "" } else { ", which installs nothing" };
                app.terminal.line(GOOD, "Locked", &format!("{shown}{remark}"));
                locked.push((name, host));
            }
        }
    }
    Ok(locked)
}

/// The given target; or else the default one, those of the matrix, and all that are locked.
fn builds(app: &App, project: &Project, asked: &[PlatformName]) -> Result<IndexSet<Build>> {
    let (chosen, here) = (app.shared.selection().target, [app.context.env.host().name()]);
    let has_matrix = project.manifest.matrix.is_some();
    let mut builds = IndexSet::new();
    for &host in if asked.is_empty() { &here } else { asked } {
        builds.insert((project.target(chosen.as_ref(), host.into())?.name, host));
        if has_matrix && chosen.is_none() {
            let cells = matrix::expand(project, Some(host.into()))?;
            builds.extend(cells.into_iter().map(|cell| (cell.facts.target, host)));
        }
    }
    let mut others = Vec::new();
    if has_matrix {
        let emitter = Emitter::new(project, &[])?;
        for cell in matrix::expand(project, None)? {
            others.extend(emitter.platforms(&cell).map(|host| (cell.facts.target.clone(), host)));
        }
    }
    let known = project.recipes.names(Shelf::Toolchains);
    others.extend(project.lock.targets()?.into_iter().filter(|(name, _)| known.contains(name)));
    builds.extend(others.into_iter().filter(|(name, host)| {
        chosen.as_ref().is_none_or(|chosen| chosen.as_str() == name)
            && (asked.is_empty() || asked.contains(host))
    }));
    Ok(builds)
}
