//! `gpukiln add`.

use std::process::ExitCode;

use gpukiln_base::Result;
use serde_json::json;

use super::lock;
use crate::cli::App;
use crate::cli::terminal::GOOD;
use crate::editing::{self, ManifestText, Wish};

#[derive(clap::Args)]
pub struct Args {
    /// A recipe or a conda-forge package: `zlib`, `fmt@11`, `boost:filesystem+thread`
    #[arg(required = true, value_name = "NAME")]
    wishes: Vec<Wish>,

    /// The product that uses it [default: the only one, tests aside]
    #[arg(long, value_name = "PRODUCT")]
    to: Option<String>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (project, target) = (app.project()?, app.shared.selection().target);
    let user = editing::user(&project.manifest, args.to.as_deref())?;
    let mut text = ManifestText::read(&project.manifest_path)?;
    project.lock.undo_on_error(|| {
        for wish in &args.wishes {
            editing::add(&app.context, &mut text, wish, user, target.as_ref())?;
        }
        lock::lock_all(app, &text.project()?, &lock::Args::default(), true)?;
        text.save()
    })?;
    let (names, to) = (args.wishes.iter().map(|wish| &wish.name), user.map(|id| id.join(".")));
    for name in names.clone() {
        app.terminal.line(
            GOOD,
            "Added",
            &format!("{name} to {}", to.as_deref().unwrap_or("[dependencies]")),
        );
    }
    app.terminal.json(|| json!({ "added": Vec::from_iter(names), "to": to }));
    Ok(ExitCode::SUCCESS)
}
