//! `gpukiln setup`.

use std::process::ExitCode;

use gpukiln_base::Result;
use gpukiln_project::{Provision, Session};
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::GOOD;

pub fn run(app: &App) -> Result<ExitCode> {
    let project = app.project_or_empty()?;
    let session =
        Session::open(&app.context, &project, &app.shared.selection(), Provision::Install)?;
    for name in session.setup().dependencies.keys() {
        session.test_support(name)?;
    }
    let facts = session.facts();
    let versions: Vec<String> =
        facts.versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
    app.terminal.line(GOOD, "Ready", &format!("{}: {}", facts.target, versions.join(", ")));
    let toolchain = &session.setup().toolchain;
    let prefixes: serde_json::Map<_, _> =
        session.prefixes().map(|prefix| (prefix.name.clone(), json!(prefix.path))).collect();
    app.terminal.json(|| {
        json!({
            "target": facts.target,
            "versions": facts.versions,
            "tools": {
                "cc": toolchain.cc.path,
                "cxx": toolchain.cxx.path,
                "ar": toolchain.ar.path,
                "nvcc": toolchain.cuda.as_ref().map(|cuda| &cuda.nvcc),
            },
            "prefixes": prefixes,
        })
    });
    Ok(ExitCode::SUCCESS)
}
