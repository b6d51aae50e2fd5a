//! `gpukiln package`.

use std::process::ExitCode;
use std::time::Instant;

use camino::Utf8PathBuf;
use gpukiln_base::{Result, size};
use gpukiln_project::Goal;
use serde_json::json;

use super::build::{self, Common};
use crate::cli::App;
use crate::cli::terminal::GOOD;
use crate::shipment::{Shipment, pack};

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the archive [default: dist, beside the manifest]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,

    /// Where the tree will be installed, for CMake parts that compile that folder in
    #[arg(long, value_name = "DIR")]
    prefix: Option<Utf8PathBuf>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let common = Common::for_prefix(args.prefix.clone());
    let (start, runner, project) = (Instant::now(), common.runner(app)?, app.project()?);
    let session = common.open(app, &project)?;
    let build = build::perform(app, &session, &runner, &common, Goal::All, start)?;
    let named = args.out.as_ref().map(|dir| app.context.env.absolute(dir));
    let Shipment { archive, sha256, bytes, checksum, components } =
        pack(&session, &build, &named.unwrap_or_else(|| project.root.join("dist")))?;
    app.terminal.line(GOOD, "Packed", &format!("{} ({})", app.show(&archive), size::show(bytes)));
    app.terminal.json(|| {
        let mut summary = build::summary(&session, &build);
        summary["archive"] = json!(archive);
        summary["sha256"] = json!(sha256);
        summary["checksum"] = json!(checksum);
        summary["sbom"] = json!(components);
        summary
    });
    Ok(ExitCode::SUCCESS)
}
