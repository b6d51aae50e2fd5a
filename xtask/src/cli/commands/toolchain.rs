//! `gpukiln toolchain`.

use std::process::ExitCode;

use gpukiln_base::{Error, Result, size};
use gpukiln_toolchains::{Installed, Store};
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::{DOUBTFUL, GOOD};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Name the installed compilers, toolkits and dependencies, with their sizes and last use
    List,

    /// Remove some of them; a build that needs one installs it again
    Remove(Choice),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Choice {
    /// As `gpukiln toolchain list` names them
    names: Vec<String>,

    /// Those that nothing has used for this many days
    #[arg(long, value_name = "DAYS")]
    unused_for: Option<u64>,

    /// All of them
    #[arg(long)]
    all: bool,
}

pub fn run(app: &App, command: &Command) -> Result<ExitCode> {
    let store = Store::new(&app.context);
    match command {
        Command::List => list(app, &store.list()),
        Command::Remove(choice) => return remove(app, &store, choice),
    }
    Ok(ExitCode::SUCCESS)
}

fn list(app: &App, all: &[Installed]) {
    let width = all.iter().map(|it| it.name.chars().count()).max().unwrap_or_default();
    for Installed { name, package, bytes, days_unused, .. } in all {
        let used = match days_unused {
            None => "incomplete".to_owned(),
            Some(0) => "used today".to_owned(),
            Some(1) => "used yesterday".to_owned(),
            Some(days) => format!("used {days} days ago"),
        };
        let row = format!("{name:width$}  {:>8}  {used:17}  {package}", size::show(*bytes));
        app.terminal.print(row.trim_end());
    }
    app.terminal.line(GOOD, "Found", &format!("{} in {}", all.len(), app.context.home));
    app.terminal.json(|| json!({ "installed": all }));
}

fn remove(app: &App, store: &Store<'_>, choice: &Choice) -> Result<ExitCode> {
    let all = store.list();
    let known = || all.iter().map(|it| &it.name);
    if let Some(name) = choice.names.iter().find(|name| !known().any(|known| known == *name)) {
        return Err(Error::unknown("installed toolchain", name, known()));
    }
    let is_old = |it: &Installed| {
        choice.unused_for.is_some_and(|limit| it.days_unused.is_none_or(|days| days >= limit))
    };
    let chosen =
        all.iter().filter(|it| choice.all || is_old(it) || choice.names.contains(&it.name));

    let (mut removed, mut in_use, mut freed) = (Vec::new(), Vec::new(), 0);
    for prefix in chosen {
        if let Some(bytes) = store.remove(prefix)? {
            app.terminal.line(GOOD, "Removed", &prefix.name);
            removed.push(&prefix.name);
            freed += bytes;
        } else {
            app.terminal.line(DOUBTFUL, "Kept", &format!("{}, which is in use", prefix.name));
            in_use.push(&prefix.name);
        }
    }
    freed += store.remove_unused_packages()?;
    app.terminal.line(GOOD, "Freed", &size::show(freed));
    app.terminal.json(|| json!({ "removed": removed, "in_use": in_use, "bytes": freed }));
    let is_done = in_use.is_empty() || choice.unused_for.is_some();
    Ok(if is_done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
