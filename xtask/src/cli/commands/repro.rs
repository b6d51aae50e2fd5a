//! `gpukiln repro`.

use std::process::ExitCode;

use gpukiln_base::Result;
use gpukiln_project::manifest::FILE_NAME;
use gpukiln_project::{Provision, Session};
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::{BAD, GOOD};
use crate::repro;

/// A library can differ in thousands of sections; `--json` has them all.
const PLACES_SHOWN: usize = 6;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(app: &App, _: &Args) -> Result<ExitCode> {
    let project = app.project()?;
    // Opened first, so that both copies get the same lock.
    let session =
        Session::open(&app.context, &project, &app.shared.selection(), Provision::Install)?;
    let name = app.shared.manifest_path.as_ref().and_then(|path| path.file_name());
    let manifest = project.root.join(name.unwrap_or(FILE_NAME));
    let verdict = repro::check(&session, &manifest, app.shared.jobs.map(usize::from))?;

    let is_reproducible = verdict.differences.is_empty();
    app.terminal.json(|| {
        let mut object = json!(verdict);
        object["reproducible"] = is_reproducible.into();
        object
    });
    for difference in &verdict.differences {
        app.terminal.print(&format!("{} differs in:{}", difference.file, list(&difference.places)));
        if let Some(step) = &difference.first_step {
            app.terminal.print(&format!(
                "  The first step that diverged is `{}`, whose {} differs in:{}",
                step.id,
                step.output,
                list(&step.places)
            ));
        }
    }
    let (facts, files) = (session.facts(), verdict.files);
    let build = format!("{} {}", facts.target, facts.profile);
    if is_reproducible {
        app.terminal.line(
            GOOD,
            "Reproducible",
            &format!("{build}: all {files} files are identical"),
        );
        return Ok(ExitCode::SUCCESS);
    }
    let count = verdict.differences.len();
    app.terminal.line(BAD, "Different", &format!("{build}: {count} of {files} files"));
    verdict.kept.iter().for_each(|tree| app.terminal.line(BAD, "Kept", &app.show(tree)));
    Ok(ExitCode::FAILURE)
}

fn list(places: &[String]) -> String {
    let rest = places.len().checked_sub(PLACES_SHOWN).filter(|&rest| rest > 0);
    let lines =
        places.iter().take(PLACES_SHOWN).cloned().chain(rest.map(|rest| format!("{rest} more")));
    lines.map(|line| format!("\n    {line}")).collect()
}
