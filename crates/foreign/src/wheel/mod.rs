//! A Python project's wheel: built by its own back end, made fit to hand on, and tried.

mod backend;
mod build_requirements;
mod import_check;
mod repair;
mod summary;
mod toolbox;
mod unpacked;

use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Error, IoContext, Os, Result, Scratch, files};
use gpukiln_toolchains::handoff::Changes;

pub use self::summary::Needs;
use self::toolbox::Toolbox;
use crate::exec::Stage;
use crate::python::{PythonBuild, SourceTree};

/// The dependency that has auditwheel and the other tools.
pub const TOOLS: &str = "auditwheel";

/// The work on one wheel.
pub struct Workbench<'a> {
    context: &'a Context,
    stage: &'a Stage<'a>,
    python: &'a PythonBuild,
    tree: &'a SourceTree,
    toolbox: Toolbox<'a>,
    scratch: Scratch,
}

pub struct Wheel {
    pub file: Utf8PathBuf,
    /// The names of the libraries that were put into it.
    pub bundled: Vec<String>,
    /// The modules and libraries that were loaded from it.
    pub imported: Vec<String>,
    pub needs: Needs,
}

/// The project in the context's folder.
pub fn source_tree(context: &Context) -> Result<SourceTree> {
    let dir = &context.env.cwd;
    if context.env.host().os != Os::Linux {
        return Err(Error::unavailable(
            "`wheel` makes manylinux wheels, and so runs on Linux only",
        )
        .hint("on a Mac, run `gpukiln exec -- pip wheel .`, and then delocate"));
    }
    SourceTree::read(dir)?.ok_or_else(|| {
        Error::invalid(format!("{dir} is no Python project"))
            .hint("name a folder that has a setup.py, or a pyproject.toml with [build-system] or [project]")
    })
}

impl<'a> Workbench<'a> {
    /// The stage is for a Python and one project, and has [`TOOLS`].
    pub fn new(stage: &'a Stage<'a>) -> Result<Self> {
        let (context, python) =
            (stage.session.context(), stage.python.as_ref().expect("it is for a Python"));
        let root = stage.session.setup().dependencies[TOOLS].root.as_deref().ok_or_else(|| {
            Error::invalid(format!("`wheel` needs conda-forge's {TOOLS}"))
                .hint(format!("remove `{TOOLS}` from the manifest's [dependencies]"))
        })?;
        let toolbox = Toolbox { env: &context.env, root };
        Ok(Self {
            context,
            stage,
            python,
            tree: &python.trees[0],
            toolbox,
            scratch: Scratch::new()?,
        })
    }

    /// The variables that the back end is to run with.
    pub fn variables(&self) -> Result<Changes> {
        let mut additions = self.stage.additions()?;
        additions.is_for_elsewhere = true;
        let mut changes = self.stage.variables(&additions)?;
        self.steer_backends(&mut changes)?;
        Ok(changes)
    }

    /// Repairs and tries the wheel that the back end has `built`, and only then puts it into `out`.
    pub fn finish(&self, built: &Utf8Path, out: &Utf8Path) -> Result<Wheel> {
        let repaired = self.repair(built)?;
        self.warn_of_local_paths(&repaired.contents)?;
        let imported = self.check_import(&repaired)?;
        let name = repaired.file.file_name().unwrap_or_default();
        let (needs, file) = (self.needs(name, &repaired)?, out.join(name));
        files::create_parent(&file)?;
        files::check_replaceable(&file)?;
        files::replace(
            &file,
            &mut File::open(&repaired.file).cannot("read", &repaired.file)?,
            false,
        )?;
        Ok(Wheel { file, bundled: repaired.bundled, imported, needs })
    }

    /// A new folder among the scratch files.
    fn folder(&self, name: &str) -> Result<Utf8PathBuf> {
        let dir = self.scratch.join(name);
        std::fs::create_dir_all(&dir).cannot("create", &dir).map(|()| dir)
    }
}
