//! Writes a first manifest: for the sources that a folder holds, or with a small new project.

mod cmake_needs;
mod directives;
mod for_cmake;
mod for_sources;
mod layout;
mod omissions;
mod survey;

use std::fs::File;
use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Os, Result, Text, files};
use gpukiln_foreign::python::SourceTree;
use gpukiln_project::manifest::FILE_NAME;
use gpukiln_toolchains::Recipes;

use self::omissions::Omissions;
use self::survey::Survey;

const PYTHON_NOTES: [&str; 3] = [
    "this is a Python extension, which needs no manifest, so nothing was written",
    "`gpukiln wheel` builds a wheel to hand on; `gpukiln exec -- pip install --no-build-isolation .` \
     installs it here",
    "`gpukiln init --no-python` writes a manifest for its C, C++ and CUDA code all the same",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Template {
    Cuda,
    Opencl,
}

pub struct Options<'a> {
    /// The default is the folder's.
    pub name: Option<&'a str>,
    /// Starts a new project, whatever is there.
    pub template: Option<Template>,
    /// Lists the sources even where there is a `CMakeLists.txt`.
    pub no_cmake: bool,
    /// Writes a manifest even for a Python extension.
    pub no_python: bool,
    pub host: Os,
}

#[derive(Default)]
pub struct Outcome {
    pub name: String,
    /// Relative to the folder; the manifest comes last.
    pub files: Vec<(Utf8PathBuf, String)>,
    /// What was recognised, such as `cuda` or `openmp`.
    pub found: Vec<String>,
    /// What the user should look at.
    pub notes: Vec<String>,
}

pub fn init(root: &Utf8Path, options: &Options<'_>) -> Result<Outcome> {
    refuse_existing(&root.join(FILE_NAME))?;
    let name = match options.name {
        Some(name) => Text::nowhere(name.to_owned()).check_file_name().map(|()| name.to_owned())?,
        None => plain_name(root.file_name().unwrap_or_default()),
    };
    let is_left_open = options.template.is_none() && !options.no_cmake && !options.no_python;
    if is_left_open && SourceTree::read(root).ok().flatten().is_some_and(|it| it.is_extension()) {
        let notes = PYTHON_NOTES.map(String::from).into();
        return Ok(Outcome { name, files: vec![], found: vec!["python".into()], notes });
    }
    let survey = options.template.is_none().then(|| Survey::of(root)).transpose()?;
    let omissions = Omissions::new(&Recipes::of_project(root))?;
    let outcome = match survey {
        Some(survey) if survey.has_cmake && !options.no_cmake => {
            for_cmake::describe(root, &survey, name, omissions)
        }
        Some(survey) if survey.sources().next().is_some() => {
            for_sources::describe(&survey, name, omissions)
        }
        Some(survey) if survey.kernels().next().is_some() => {
            return Err(Error::invalid(format!(
                "{root} has OpenCL kernels, but no source that runs them"
            ))
            .hint("`gpukiln init --opencl` adds a small library to start from"));
        }
        // No Mac of today has CUDA.
        _ if options.host == Os::Macos => {
            new_project(root, options.template.unwrap_or(Template::Opencl), name)
        }
        _ => new_project(root, options.template.unwrap_or(Template::Cuda), name),
    };
    outcome.files.iter().try_for_each(|(path, _)| refuse_existing(&root.join(path)))?;
    for (path, text) in &outcome.files {
        let path = root.join(path);
        files::create_parent(&path)?;
        File::create_new(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .cannot("write", &path)?;
    }
    Ok(outcome)
}

fn refuse_existing(path: &Utf8Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(_) => Err(Error::invalid(format!("{path} exists already, and `init` never overwrites"))
            .hint("move it away, or name another folder")),
    }
}

/// `text` as a name that a manifest accepts, and that needs no quotes in a table's header.
fn plain_name(text: &str) -> String {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_'));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if name.is_empty() { "project".into() } else { name }
}

fn new_project(root: &Utf8Path, template: Template, name: String) -> Outcome {
    let mut files = vec![
        ("include/saxpy.h", include_str!("new/saxpy.h")),
        ("tests/saxpy.c", include_str!("new/test.c")),
    ];
    if root.join(".gitignore").symlink_metadata().is_err() {
        files.push((".gitignore", "/target\n"));
    }
    let manifest = match template {
        Template::Cuda => {
            files.push(("src/saxpy.cu", include_str!("new/saxpy.cu")));
            include_str!("new/cuda.toml")
        }
        Template::Opencl => {
            files.push(("src/saxpy.c", include_str!("new/saxpy.c")));
            files.push(("src/saxpy.cl", include_str!("new/saxpy.cl")));
            include_str!("new/opencl.toml")
        }
    };
    files.push((FILE_NAME, manifest));
    let library = layout::library_name(&name);
    let digit = if library.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    let header = digit.to_owned() + &library.replace('-', "_");
    let fill = |text: &str| {
        text.replace("@NAME@", &name).replace("@LIBRARY@", &library).replace("@HEADER@", &header)
    };
    let files = files.into_iter().map(|(path, text)| (path.into(), fill(text))).collect();
    Outcome { name, files, ..Outcome::default() }
}
