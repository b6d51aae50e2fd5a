//! Readies a target for another build system, and that build's own command.

use std::process::Command;

use camino::Utf8Path;
use gpukiln_base::{Context, Env, Error, Os, Result, Text, Version};
use gpukiln_project::manifest::Manifest;
use gpukiln_project::{Project, Provision, Selection, Session};
use gpukiln_toolchains::handoff::{Additions, ArchRule, Changes};
use gpukiln_toolchains::{Facts, Source, Target};
use walkdir::WalkDir;

use crate::python::{Obstacle, PythonBuild};
use crate::wheel;

/// How many files to look through for a CUDA source, where no manifest says whether there is one.
const MAX_FILES: usize = 20_000;
/// Before a colon, it says that a package follows.
const CONDA: &str = "conda";

/// The dependency's name in an item of `--with`, and what follows its colon.
fn read_wish(wish: &str) -> (String, Option<&str>) {
    match wish.split_once(':') {
        Some((CONDA, spec)) => {
            let name =
                spec.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c)).next();
            (format!("{CONDA}-{}", name.unwrap_or_default()), Some(spec))
        }
        Some((name, components)) => (name.to_owned(), Some(components)),
        None => (wish.to_owned(), None),
    }
}

/// Enters `conda:SPEC` or `NAME:COMPONENT+COMPONENT` in the manifest's `[dependencies]`.
pub fn declare(manifest: &mut Manifest, wish: &str) -> Result<()> {
    let (name, Some(rest)) = read_wish(wish) else { return Ok(()) };
    if name.ends_with('-') || rest.split('+').any(str::is_empty) {
        return Err(Error::invalid(format!("`--with {wish}` lacks a name"))
            .hint("write it as `conda:libpng`, `conda:libpng=1.6` or `boost:filesystem+thread`"));
    }
    let text = |text: &str| Text::nowhere(text.to_owned());
    let spec = manifest.dependencies.entry(text(&name)).or_default();
    if wish.starts_with(&format!("{CONDA}:")) {
        spec.conda.push(text(rest));
        spec.source = Some(Source::Managed);
    } else {
        spec.components.extend(rest.split('+').map(text));
    }
    Ok(())
}

/// What the user asks of the environment for another build.
pub struct Wishes<'a> {
    pub selection: Selection,
    /// As `--with` has them.
    pub with: &'a [String],
    /// Empty if it is not known.
    pub command: &'a [String],
    pub forces_archs: bool,
}

/// A target that is ready for another build.
pub struct Stage<'a> {
    pub session: Session<'a>,
    pub python: Option<PythonBuild>,
    pub forces_archs: bool,
    /// The user has named the GPU architectures.
    pub names_archs: bool,
}

impl<'a> Stage<'a> {
    /// It has the dependencies that are wished for, and the tools that the command plainly needs.
    pub fn new(
        context: &'a Context,
        project: &'a Project,
        wishes: Wishes<'_>,
        python: Option<PythonBuild>,
    ) -> Result<Self> {
        let (env, manifest) = (&context.env, &project.manifest);
        let mut selection = Selection { is_for_other_builds: true, ..wishes.selection };
        let names_archs = !selection.cuda_archs.is_empty() || manifest.project.cuda_archs.is_some();
        let is_open = selection.target.is_none() && manifest.project.default_target.is_none();
        let fitting =
            python.as_ref().map(|it| it.settle(context, project, &mut selection)).transpose()?;
        if is_open
            && python.is_none()
            && env.host().os == Os::Linux
            && manifest.products().next().is_none()
        {
            selection.target =
                has_cuda_sources(&project.root).then(|| Text::nowhere("linux-cuda12".into()));
        }
        let target = project.target(selection.target.as_ref(), env.host())?;
        target.check_single("another build system")?;

        let tools = tools(env, &target, wishes.command, python.as_ref()).map(String::from);
        let named = wishes.with.iter().map(|wish| read_wish(wish).0).chain(tools);
        selection.with.extend(manifest.spare_dependencies());
        selection.with.extend(named.map(Text::nowhere));
        let is_own = target.source == Source::System;
        let session =
            Session::for_target(context, project, target, &selection, Provision::Install)?;
        if let Some((python, fitting)) = python.as_ref().zip(fitting).filter(|_| is_own) {
            let obstacles = python.obstacles_of_own_tools(context, session.setup(), &fitting)?;
            Obstacle::heed(obstacles, context, selection.allow_unsupported)?;
        }
        Ok(Self { session, python, forces_archs: wishes.forces_archs, names_archs })
    }

    pub fn additions(&self) -> Result<Additions<'_>> {
        let setup = self.session.setup();
        // It has a Python of its own, which must not be found in place of the user's.
        let shown = setup
            .dependencies
            .values()
            .filter(|it| self.python.is_none() || *it.request.name != wheel::TOOLS);
        let mut additions = Additions::new(setup, shown);
        additions.arch_rule = match self.forces_archs {
            true => ArchRule::Always,
            // Meson and most setup.py files read no variable for them.
            false if self.names_archs && self.python.is_some() => ArchRule::WhereNoneAreNamed,
            false => ArchRule::Never,
        };
        match &self.python {
            Some(python) => python.lend(self.session.context(), additions),
            None => Ok(additions),
        }
    }

    /// Installs the scripts for these additions, and returns the variables that lead to them.
    pub fn variables(&self, additions: &Additions<'_>) -> Result<Changes> {
        let context = self.session.context();
        let mut changes = additions.variables(context)?;
        self.python.iter().for_each(|it| it.adjust(context, &mut changes, self.names_archs));
        Ok(changes)
    }
}

fn tools(
    env: &Env,
    target: &Target,
    command: &[String],
    python: Option<&PythonBuild>,
) -> impl Iterator<Item = &'static str> + use<> {
    let program = command.first().map_or("", String::as_str);
    let installs = target.source == Source::Managed || target.has_managed_cuda();
    let lacks = |tool| installs && env.which(tool).is_none();
    let trees = python.iter().flat_map(|python| &python.trees).map(|tree| &tree.dir);
    let is_cmake_project = trees.chain([&env.cwd]).any(|dir| dir.join("CMakeLists.txt").is_file());
    let cmake = ["cmake", "ctest"].contains(&program) || is_cmake_project && lacks("cmake");
    let wants_ninja = program == "ninja"
        || command.iter().any(|word| word.contains("Ninja"))
        || python.is_some_and(PythonBuild::wants_ninja);
    let tools = [("cmake", cmake), ("ninja", wants_ninja && lacks("ninja"))];
    tools.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name))
}

pub(crate) fn has_cuda_sources(root: &Utf8Path) -> bool {
    let is_projects = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() == 0 || !name.starts_with(b".") && name != b"site-packages"
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    let mut entries = entries.filter_entry(is_projects).flatten().take(MAX_FILES);
    entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "cu"))
}

/// The user's command in that environment.
pub fn command(env: &Env, facts: &Facts, words: &[String], changes: &Changes) -> Result<Command> {
    let value = |name: &str| changes.get(name).and_then(Option::as_deref);
    let program = which::which_in(&words[0], value("PATH"), &env.cwd).map_err(|_| {
        Error::invalid(format!("`{}` is not a program on this target's PATH", words[0]))
            .hint("install it, or add a tool that has a recipe with `--with NAME`")
    })?;
    let mut command = Command::new(program);
    command.args(&words[1..]);
    apply(changes, &mut command);
    if words[0] == "cmake" && needs_toolchain_argument(facts, &words[1..]) {
        command
            .args(value("CMAKE_TOOLCHAIN_FILE").map(|it| format!("-DCMAKE_TOOLCHAIN_FILE={it}")));
    }
    if let Some(jobserver) = env.jobserver() {
        // Keeps the tokens of an outer make open for an inner one.
        jobserver.configure(&mut command);
    }
    Ok(command)
}

pub(crate) fn apply(changes: &Changes, command: &mut Command) {
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// CMake takes its toolchain file from the environment only from 3.21 on.
fn needs_toolchain_argument(facts: &Facts, args: &[String]) -> bool {
    const OTHER_MODES: &[&str] = &["--build", "--install", "--open", "--version", "-E", "-P"];
    let is_settled =
        |arg: &String| OTHER_MODES.contains(&arg.as_str()) || arg.contains("CMAKE_TOOLCHAIN_FILE");
    facts.version("cmake").is_some_and(|version| *version < Version::new(&[3, 21]))
        && !args.iter().any(is_settled)
}
