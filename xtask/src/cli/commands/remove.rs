//! `gpukiln remove`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use gpukiln_base::{Error, Result};
use serde_json::json;

use super::lock;
use crate::cli::App;
use crate::cli::terminal::GOOD;
use crate::editing::ManifestText;

#[derive(clap::Args)]
pub struct Args {
    /// The dependencies, which also go from every `uses`
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let project = app.project()?;
    let manifest = &project.manifest;
    let used = manifest.uses_where(&|_| true).into_iter();
    let used = used.filter(|name| !manifest.builds(name) && !manifest.cmake.contains_key(*name));
    let present =
        BTreeSet::from_iter(used.chain(manifest.dependencies.keys()).map(|it| it.as_str()));
    if let Some(name) = args.names.iter().find(|name| !present.contains(name.as_str())) {
        return Err(Error::unknown("dependency of this project", name, present));
    }
    let mut text = ManifestText::read(&project.manifest_path)?;
    args.names.iter().for_each(|name| text.forget(name));
    project.lock.undo_on_error(|| {
        lock::lock_all(app, &text.project()?, &lock::Args::default(), false)?;
        text.save()
    })?;
    args.names.iter().for_each(|name| app.terminal.line(GOOD, "Removed", name));
    app.terminal.json(|| json!({ "removed": args.names }));
    Ok(ExitCode::SUCCESS)
}
