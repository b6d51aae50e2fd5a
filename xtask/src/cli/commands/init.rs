//! `gpukiln init`.

use std::process::ExitCode;

use camino::Utf8PathBuf;
use gpukiln_base::{Event, Observer, Result};
use serde_json::json;

use crate::cli::App;
use crate::cli::terminal::GOOD;
use crate::init::{self, Options, Template};

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder, which need not exist
    #[arg(default_value = ".")]
    dir: Utf8PathBuf,

    /// The project's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,

    /// Start a new CUDA project, as on Linux in a folder with no sources
    #[arg(long, group = "what")]
    cuda: bool,

    /// Start a new OpenCL project
    #[arg(long, group = "what")]
    opencl: bool,

    /// List the sources, even though there is a CMakeLists.txt
    #[arg(long, group = "what")]
    no_cmake: bool,

    /// Write a manifest, even though the folder is a Python extension
    #[arg(long)]
    no_python: bool,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let root = app.context.env.absolute(&args.dir);
    let options = Options {
        name: args.name.as_deref(),
        template: args.cuda.then_some(Template::Cuda).or(args.opencl.then_some(Template::Opencl)),
        no_cmake: args.no_cmake,
        no_python: args.no_python,
        host: app.context.env.host().os,
    };
    let outcome = init::init(&root, &options)?;
    if !outcome.found.is_empty() {
        app.terminal.line(GOOD, "Found", &outcome.found.join(", "));
    }
    let files: Vec<&Utf8PathBuf> = outcome.files.iter().map(|(path, _)| path).collect();
    files.iter().for_each(|path| app.terminal.line(GOOD, "Wrote", &app.show(&root.join(path))));
    let next =
        "`gpukiln build` installs the toolchain and builds; `gpukiln test` also runs the tests";
    let notes = outcome.notes.iter().map(String::as_str).chain((!files.is_empty()).then_some(next));
    notes.for_each(|note| app.terminal.notify(Event::Note(note)));
    app.terminal.json(|| {
        json!({
            "dir": root,
            "name": outcome.name,
            "files": files,
            "found": outcome.found,
            "notes": outcome.notes,
        })
    });
    Ok(ExitCode::SUCCESS)
}
