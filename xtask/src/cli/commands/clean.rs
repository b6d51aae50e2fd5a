//! `gpukiln clean`.

use std::process::ExitCode;

use camino::Utf8PathBuf;
use gpukiln_base::Result;
use gpukiln_project::clean;
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::GOOD;

#[derive(clap::Args)]
pub struct Args {
    /// Also remove what `build --out DIR` installed there
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
}

/// Cleans every target and profile, unless the flags name one.
pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let project = app.project()?;
    let target = app
        .shared
        .selection()
        .target
        .map(|name| project.target(Some(&name), app.context.env.host()))
        .transpose()?;
    project.manifest.tuning(app.shared.selection().profile.as_ref())?;
    let cleaned = clean(
        &project,
        target.as_ref().map(|target| target.name.as_str()),
        app.shared.profile.as_deref(),
        args.out.as_ref().map(|out| app.context.env.absolute(out)),
    )?;
    for dir in &cleaned {
        app.terminal.line(GOOD, "Cleaned", &app.show(dir));
    }
    app.terminal.json(|| json!({ "cleaned": cleaned }));
    Ok(ExitCode::SUCCESS)
}
