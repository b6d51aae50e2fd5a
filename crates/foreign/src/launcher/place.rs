//! The folders of the build that a launcher finds itself in.

use std::cell::LazyCell;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, files};
use gpukiln_compilers::options::Role;
use gpukiln_engine::Roots;
use gpukiln_toolchains::Store;

use super::intake::Call;
use crate::python::LENT_PACKAGES;

pub const BASE_DIR: &str = "GPUKILN_BASE_DIR";

/// Files that only the top folder of a project has.
const ROOT_FILES: &[&str] = &[".git", "gpukiln.toml", "pyproject.toml", "setup.py"];
/// Files that mark a folder as part of a project's sources.
const BUILD_FILES: &[&str] = &[
    "Makefile",
    "makefile",
    "GNUmakefile",
    "CMakeLists.txt",
    "meson.build",
    "configure",
    "Cargo.toml",
];

pub struct Place {
    pub roots: Roots,
    /// The project's root is known, so results are made not to depend on where it lies. Otherwise
    /// they are the compiler's to the byte.
    pub is_relocatable: bool,
}

impl Place {
    /// The project is `GPUKILN_BASE_DIR`, or else the source folder of the CMake build that we are
    /// in, or else follows from the `top` folder of the whole build. With none, it is the working folder.
    pub fn find(
        context: &Context,
        top: Option<&Utf8Path>,
        call: &Call,
        scratch: &Utf8Path,
    ) -> Self {
        let cwd = &context.env.cwd;
        let read_cache =
            |dir| Some((dir, fs::read_to_string(Utf8Path::join(dir, "CMakeCache.txt")).ok()?));
        let cache = cwd.ancestors().find_map(read_cache);
        let source = cache.as_ref().and_then(|(_, text)| {
            text.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))
        });
        let output = context.env.absolute(&call.output);
        let build = cache.as_ref().map(|(dir, _)| *dir).or_else(|| passing_build(cwd, &output));
        // A build folder among the temporary files says nothing of where the sources are.
        let source_file = context.env.absolute(&call.source);
        let is_apart = cache.is_none()
            && build.is_some_and(|dir| cwd.starts_with(dir) && !source_file.starts_with(dir));
        let inside = if is_apart { source_file.parent().unwrap_or(cwd) } else { cwd };
        let base = context.env.path(BASE_DIR).or(source.map(Into::into));
        let base = base.or_else(|| top.map(|top| project_around(inside, top).to_owned()));
        let base =
            base.map(|base| files::real_path(&base)).filter(|base| base.file_name().is_some());
        let project = base.as_ref().unwrap_or(cwd);
        // Cargo compiles a package where that lies, into the folder of the project that uses it.
        let elsewhere = top.filter(|top| !top.starts_with(project) && !project.starts_with(top));
        let build = build.or(elsewhere).filter(|dir| dir != project && base.is_some());
        let outside = if base.is_some() { outside(context, call, project) } else { vec![] };
        Self {
            roots: Roots::as_guest(project, build, scratch, &outside, &prefixes(context, call)),
            is_relocatable: base.is_some(),
        }
    }
}

/// The folder that Meson or setuptools builds in. Python's tools give it a new name every time.
fn passing_build<'a>(cwd: &'a Utf8Path, output: &'a Utf8Path) -> Option<&'a Utf8Path> {
    let is_of_setuptools = |name: &str| {
        ["temp.linux-", "temp.macosx-"].iter().any(|start| name.starts_with(start))
            || name.ends_with(".build-temp")
    };
    let of_meson = cwd.join("meson-private").is_dir().then_some(cwd);
    of_meson
        .or_else(|| output.ancestors().find(|dir| dir.file_name().is_some_and(is_of_setuptools)))
}

/// The folders beyond the project that the call reads, in its order, and that another checkout has
/// elsewhere: the repository around the project, and Pythons. pip and uv make one for each build.
fn outside(context: &Context, call: &Call, project: &Utf8Path) -> Vec<Utf8PathBuf> {
    let store = Store::new(context).folder();
    let repository = LazyCell::new(|| project.ancestors().find(|dir| has(dir, ".git")));
    let mut roots = Vec::new();
    for path in call.line.values(Role::IncludeDir).chain([call.source.as_str()]) {
        let path = context.env.absolute(path);
        let is_prefix =
            path.strip_prefix(&store).is_ok_and(|it| !it.as_str().starts_with(LENT_PACKAGES));
        let python = path.ancestors().find_map(python_around).filter(|it| !project.starts_with(it));
        let root = python
            .or_else(|| repository.filter(|it| path.starts_with(it) && !path.starts_with(project)));
        let is_system = |root: &Utf8Path| ["/", "/usr", "/usr/local"].contains(&root.as_str());
        if let Some(root) = root.filter(|it| !is_prefix && !is_system(it)).map(Utf8Path::to_owned)
            && !roots.contains(&root)
        {
            roots.push(root);
        }
    }
    roots
}

/// The environment or installation of Python whose packages or headers are in `dir`.
fn python_around(dir: &Utf8Path) -> Option<&Utf8Path> {
    let is_versioned = |dir: &Utf8Path| dir.file_name().is_some_and(|it| it.starts_with("python3"));
    let (name, parent) = (dir.file_name()?, dir.parent()?);
    match name {
        "site-packages" if is_versioned(parent) => parent.parent()?.parent(),
        "site-packages" => Some(parent),
        "include" => parent.join("pyvenv.cfg").is_file().then_some(parent),
        _ => parent.parent().filter(|_| is_versioned(dir) && parent.ends_with("include")),
    }
}

/// uv has an empty `.git` in the cache that it builds in, which marks nothing.
fn has(dir: &Utf8Path, name: &str) -> bool {
    dir.join(name).metadata().is_ok_and(|it| name != ".git" || it.is_dir() || it.len() > 0)
}

/// The root of the sources that a compile in `cwd` belongs to, in a build that started in `top`.
fn project_around<'a>(cwd: &'a Utf8Path, top: &'a Utf8Path) -> &'a Utf8Path {
    let is_marked =
        |dir: &&Utf8Path| BUILD_FILES.iter().chain(ROOT_FILES).any(|name| has(dir, name));
    // The command may have gone into one of several checkouts.
    let entered = cwd.ancestors().take_while(|dir| !top.starts_with(dir));
    if !cwd.starts_with(top) || !is_marked(&top) {
        let fallback = if cwd.starts_with(top) { top } else { cwd };
        return entered.filter(is_marked).last().unwrap_or(fallback);
    }
    // It may have been started in a folder of the project, such as `build`.
    let is_root = |dir: &Utf8Path| ROOT_FILES.iter().any(|name| has(dir, name));
    let mut root = top;
    while let Some(parent) = root.parent().filter(|it| !is_root(root) && is_marked(it)) {
        root = parent;
    }
    root
}

/// The installed prefixes that the call names.
fn prefixes(context: &Context, call: &Call) -> Vec<(Utf8PathBuf, String)> {
    let store = Store::new(context).folder();
    let start = format!("{store}/");
    let words = call.line.all().map(|arg| arg.value.as_str()).chain([call.compiler.as_str()]);
    let names =
        words.filter_map(|word| word.split_once(&start)?.1.split(['/', '\'', '"', '=']).next());
    let names = names.filter(|name| !name.starts_with(LENT_PACKAGES));
    let mut prefixes: Vec<_> = names.map(|name| (store.join(name), name.to_owned())).collect();
    prefixes.sort();
    prefixes.dedup();
    prefixes
}
