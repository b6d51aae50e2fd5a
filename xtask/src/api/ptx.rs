//! The PTX of a few sources, for a build script that has no manifest.

use std::sync::Arc;

use camino::Utf8Path;
use gpukiln_base::{Error, IoContext, Located, Result, Text, files};
use gpukiln_project::manifest::{FILE_NAME, Form, Manifest, Settings};
use gpukiln_project::{Project, Provision, Selection, Session};
use gpukiln_toolchains::LockFile;

use super::cargo::Warnings;

/// Names the project and its one product.
const NAME: &str = "ptx";
/// The oldest architecture that every managed toolkit has.
const USUAL_ARCH: &str = "75";

/// Compiles CUDA sources to PTX, which the driver compiles for whichever GPU it has. `src/saxpy.cu`
/// becomes `saxpy.ptx` in cargo's `OUT_DIR`.
///
/// ```no_run
/// print!("{}", gpukiln::Ptx::new("src/saxpy.cu").build().unwrap());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Ptx {
    settings: Settings,
    arch: String,
    target: Option<String>,
}

impl Ptx {
    /// `sources` is a path from the crate's folder, or a pattern such as `kernels/*.cu`.
    pub fn new(sources: impl Into<String>) -> Self {
        let settings = Settings {
            sources: vec![Text::nowhere(sources.into())],
            kind: Some(Located::nowhere(vec![Located::nowhere(Form::Ptx)])),
            ..Settings::default()
        };
        Self { settings, arch: USUAL_ARCH.into(), target: None }
    }

    /// The oldest GPU architecture that is to run it, such as `80`. The default is 75.
    pub fn arch(self, arch: impl Into<String>) -> Self {
        Self { arch: arch.into(), ..self }
    }

    /// The toolchain, such as `linux-cuda12.0` for older drivers, or `host`. Whoever runs cargo can
    /// overrule it with `GPUKILN_TARGET`.
    pub fn target(self, name: impl Into<String>) -> Self {
        Self { target: Some(name.into()), ..self }
    }

    /// Adds `NAME` or `NAME=VALUE`.
    pub fn define(mut self, define: impl Into<String>) -> Self {
        self.settings.defines.push(Text::nowhere(define.into()));
        self
    }

    /// Adds a folder of headers.
    pub fn include(mut self, folder: impl Into<String>) -> Self {
        self.settings.include.push(Text::nowhere(folder.into()));
        self
    }

    /// Adds a word for nvcc, such as `--use_fast_math`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.settings.cudaflags.push(Text::nowhere(flag.into()));
        self
    }

    /// Installs the toolchain if need be, and compiles. Returns the lines for the script to print,
    /// which make cargo run it again when a source or a header changes.
    pub fn build(&self) -> Result<String> {
        let warnings = Arc::new(Warnings::default());
        let context = super::context(warnings.clone())?;
        let env = &context.env;
        let out = env.path("OUT_DIR").ok_or_else(|| {
            Error::invalid("OUT_DIR is not set").hint("call this from a crate's build.rs")
        })?;
        let mut manifest = Manifest::default();
        manifest.project.name = Text::nowhere(NAME.into());
        manifest.device.insert(Text::nowhere(NAME.into()), self.settings.clone());
        let mut project = Project::at(&env.cwd.join(FILE_NAME), manifest)?;
        // A build script may not add a file to its crate.
        if !project.root.join("gpukiln.lock").exists() {
            project.lock = LockFile::in_folder(&context.home);
        }

        let own = (!cfg!(feature = "managed")).then_some("host");
        let target = env.get("GPUKILN_TARGET").or(self.target.as_deref()).or(own);
        let dir = files::real_path(&out).join("gpukiln").join(NAME);
        let selection = Selection {
            target: target.map(|name| Text::nowhere(name.to_owned())),
            cuda_archs: vec![self.arch.parse().map_err(Error::invalid)?],
            dir: Some(dir.strip_prefix(&project.root).unwrap_or(&dir).to_owned()),
            ..Selection::default()
        };
        let session = Session::open(&context, &project, &selection, Provision::Install)?;
        let artifacts = super::run(&session, &warnings)?;
        for file in files::children(&dir.join("out/share").join(NAME)) {
            // It is named as in `saxpy.compute_75.ptx`.
            let name = file.file_stem().filter(|_| file.extension() == Some(NAME));
            if let Some(name) = name.map(|it| Utf8Path::new(it).with_extension(NAME)) {
                files::write_if_changed(
                    &out.join(name),
                    std::fs::read(&file).cannot("read", &file)?,
                )?;
            }
        }
        Ok(artifacts.with_reruns(vec![]))
    }
}
