//! The folders of the build that a launcher finds itself in.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, files};
use gpukiln_engine::Roots;
use gpukiln_toolchains::Store;

use super::intake::Call;

pub const BASE_DIR: &str = "GPUKILN_BASE_DIR";

/// Files that only the top folder of a project has.
const ROOT_FILES: &[&str] = &[".git", "gpukiln.toml"];
/// Files that mark a folder as part of a project's sources.
const BUILD_FILES: &[&str] = &[
    "Makefile",
    "makefile",
    "GNUmakefile",
    "CMakeLists.txt",
    "meson.build",
    "configure",
    "pyproject.toml",
    "setup.py",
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
        let base = context.env.path(BASE_DIR).or(source.map(Into::into));
        let base = base.or_else(|| top.map(|top| project_around(cwd, top).to_owned()));
        let base =
            base.map(|base| files::real_path(&base)).filter(|base| base.file_name().is_some());
        let project = base.as_ref().unwrap_or(cwd);
        // Cargo compiles a package where that lies, into the folder of the project that uses it.
        let elsewhere = top.filter(|top| !top.starts_with(project) && !project.starts_with(top));
        let build = cache.as_ref().map(|(dir, _)| *dir).or(elsewhere);
        let build = build.filter(|dir| dir != project && base.is_some());
        Self {
            roots: Roots::as_guest(project, build, scratch, &prefixes(context, call)),
            is_relocatable: base.is_some(),
        }
    }
}

/// The root of the sources that a compile in `cwd` belongs to, in a build that started in `top`.
fn project_around<'a>(cwd: &'a Utf8Path, top: &'a Utf8Path) -> &'a Utf8Path {
    let is_marked =
        |dir: &&Utf8Path| BUILD_FILES.iter().chain(ROOT_FILES).any(|name| dir.join(name).exists());
    // The command may have gone into one of several checkouts.
    let entered = cwd.ancestors().take_while(|dir| !top.starts_with(dir));
    if !cwd.starts_with(top) || !is_marked(&top) {
        let fallback = if cwd.starts_with(top) { top } else { cwd };
        return entered.filter(is_marked).last().unwrap_or(fallback);
    }
    // It may have been started in a folder of the project, such as `build`.
    let is_root = |dir: &Utf8Path| ROOT_FILES.iter().any(|name| dir.join(name).exists());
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
    let mut prefixes: Vec<_> = names.map(|name| (store.join(name), name.to_owned())).collect();
    prefixes.sort();
    prefixes.dedup();
    prefixes
}
