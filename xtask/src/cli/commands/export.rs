//! `gpukiln export`.

use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, ErrorKind, Result, files};
use gpukiln_project::export::{self, Export};
use gpukiln_project::{Project, Provision, Selection, Session, plan};
use gpukiln_toolchains::Source;
use gpukiln_toolchains::handoff::Additions;
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::GOOD;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    format: Format,

    /// Where to write [default: the project's root, or `make`, `consumer` or `schemas` in it]
    #[arg(long, global = true, value_name = "DIR")]
    out: Option<Utf8PathBuf>,

    /// Write nothing, and fail if the files in the folder are out of date
    #[arg(long, global = true)]
    check: bool,
}

#[derive(clap::Subcommand)]
enum Format {
    #[command(flatten)]
    OfTarget(TargetFormat),

    /// JSON schemas of the manifest and recipes, for completion and checks in an editor
    Schema,
}

#[derive(clap::Subcommand)]
enum TargetFormat {
    /// A Makefile that builds, tests and installs the project without gpukiln
    Make {
        /// Instead, a starter Makefile for a C program that uses the install tree
        #[arg(long)]
        consumer: bool,
    },

    /// toolchain.cmake, with the target's compilers, dependencies and fixes
    CmakeToolchain,

    /// compile_commands.json for clangd and other tools; later builds keep it up to date
    CompileCommands,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    match &args.format {
        Format::OfTarget(format) => export_target(app, args, format)?,
        Format::Schema => {
            // The manifest is not read, as one with a mistake in it is when schemas help most.
            let env = &app.context.env;
            let named = app.shared.manifest_path.as_ref().map(|path| env.absolute(path));
            let manifest = named.or_else(|| Project::find(&env.cwd));
            let root = manifest.as_ref().and_then(|path| path.parent()).unwrap_or(&env.cwd);
            deliver(app, args, &export::schemas(), &args.out(app, root.join("schemas")), None)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn out(&self, app: &App, usual: Utf8PathBuf) -> Utf8PathBuf {
        files::real_path(&self.out.as_ref().map_or(usual, |out| app.context.env.absolute(out)))
    }
}

fn export_target(app: &App, args: &Args, format: &TargetFormat) -> Result<()> {
    let is_for_other_builds = matches!(format, TargetFormat::CmakeToolchain);
    let project = if is_for_other_builds { app.project_or_empty()? } else { app.project()? };
    let usual = match format {
        TargetFormat::Make { consumer: true } => "consumer",
        TargetFormat::Make { consumer: false } => "make",
        _ => "",
    };
    let out = args.out(app, project.root.join(usual));
    let session =
        open(app, &project, &Selection { is_for_other_builds, ..app.shared.selection() })?;

    let export = match format {
        TargetFormat::Make { consumer: true } => export::starter(&session, &out)?,
        TargetFormat::Make { consumer: false } => export::makefile(&session, &out)?,
        TargetFormat::CmakeToolchain => {
            session.setup().target.check_single("`gpukiln export cmake-toolchain`")?;
            let additions = Additions::of_all(session.setup());
            Export::single("toolchain.cmake", additions.cmake_toolchain_file())
        }
        TargetFormat::CompileCommands => {
            let plan = plan(&session)?;
            if !args.check {
                export::keep_fresh(session.setup(), &plan, &out)?;
            }
            export::compile_commands(session.setup(), &plan)
        }
    };
    deliver(app, args, &export, &out, Some(&session.facts().target))
}

/// Writes the files, or with `--check` compares them, and reports.
fn deliver(
    app: &App,
    args: &Args,
    export: &Export,
    out: &Utf8Path,
    target: Option<&str>,
) -> Result<()> {
    if args.check {
        let outdated: Vec<String> =
            export.outdated(out).iter().map(|path| app.show(path)).collect();
        if !outdated.is_empty() {
            return Err(Error::failed(format!("out of date: {}", outdated.join(", ")))
                .hint("run this command without `--check`"));
        }
        app.terminal.line(GOOD, "Fresh", &app.show(out));
    } else {
        export.write(out)?;
        for name in export.names().filter(|name| name.parent().is_some_and(|dir| dir == "")) {
            app.terminal.line(GOOD, "Wrote", &app.show(&out.join(name)));
        }
    }
    app.terminal.json(
        || json!({ "target": target, "out": out, "files": export.names().collect::<Vec<_>>() }),
    );
    Ok(())
}

/// Installs what can be installed. For the absent tools of another system, its recipe serves.
fn open<'a>(app: &'a App, project: &'a Project, selection: &Selection) -> Result<Session<'a>> {
    let target = project.target(selection.target.as_ref(), app.context.env.host())?;
    let open = |provision| Session::open(&app.context, project, selection, provision);
    match open(Provision::Install) {
        Err(error) if error.kind() == ErrorKind::Unavailable && target.source == Source::System => {
            open(Provision::Assume)
        }
        result => result,
    }
}
