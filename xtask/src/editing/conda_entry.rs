//! Works out the entry for a conda-forge package from what the package installs.

use camino::Utf8PathBuf;
use gpukiln_base::{Context, Error, ErrorKind, Os, Result, Text, suggest};
use gpukiln_compilers::{Linkage, find_library, library_name};
use gpukiln_project::Supply;
use gpukiln_toolchains::{Prefix, Shelf};
use indexmap::IndexSet;
use toml_edit::{Array, InlineTable};

use super::ManifestText;
use super::imported_targets::{ImportedTargets, Requirements};

const PC_DIRS: [&str; 2] = ["lib/pkgconfig", "share/pkgconfig"];

/// The keys that say how to get `name`. It is downloaded, as only its files show how to use it.
pub fn look_up(
    context: &Context,
    text: &ManifestText,
    name: &str,
    wished: &InlineTable,
    target: Option<&Text>,
) -> Result<InlineTable> {
    let (stem, mut first_error, mut program) = (name.trim_start_matches("lib"), None, None);
    // conda-forge has `fmt`, `libpng` and `liblzma-devel`.
    let spellings =
        [name.into(), format!("lib{stem}"), format!("lib{stem}-devel"), format!("{name}-devel")];
    for package in IndexSet::<String>::from(spellings) {
        let mut keys = InlineTable::from_iter([("conda", &package)]);
        let mut trial = text.clone();
        trial.declare(name, wished);
        trial.declare(name, &InlineTable::from_iter([("conda", &*package), ("source", "managed")]));
        let project = trial.project()?;
        let target = project.target(target, context.env.host())?;
        let (used, facts) = ([Text::nowhere(name.into())], target.declared_facts());
        let prefix = match Supply::new(context, &project, &target, &used)?.fetch(&used[0], &facts) {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                first_error.get_or_insert(error);
                continue;
            }
            fetched => fetched?,
        };
        let Some(prefix) = prefix else { continue };
        let own = prefix.packages.iter().filter(|it| it.name().eq_ignore_ascii_case(&package));
        let files = Vec::from_iter(own.flat_map(|it| prefix.files_of(it)));
        if files.iter().any(|file| file.starts_with("include")) {
            keys.extend(usage(&prefix, &files, stem, facts.platform.os)?);
            return Ok(keys);
        }
        if program.is_none() && files.iter().any(|file| file.starts_with("bin")) {
            keys.insert("tool", true.into());
            program = Some(keys);
        }
    }
    program.ok_or_else(|| {
        let error = first_error.filter(|it| {
            !it.message().contains("has no package") || it.message().contains(&format!("`{name}`"))
        });
        let message =
            error.as_ref().map_or("its package has neither headers nor programs", Error::message);
        let recipes =
            text.project().map(|it| it.recipes.names(Shelf::Dependencies)).unwrap_or_default();
        Error::unavailable(format!("`{name}` has no recipe, and {message}"))
            .with_log(error.as_ref().map_or("", Error::log))
            .hint(suggest(name, recipes))
    })
}

fn is_namesake(name: &str, stem: &str) -> bool {
    name.trim_start_matches("lib").eq_ignore_ascii_case(stem)
}

fn in_folder<'a>(files: &'a [Utf8PathBuf], dir: &'a str) -> impl Iterator<Item = &'a Utf8PathBuf> {
    files.iter().filter(move |it| it.parent() == Some(dir.as_ref()))
}

/// The name of its `.pc` file, if that knows of a define, a folder such as `include/libxml2`, or other
/// libraries. Without those it is not used, as it may require packages that are not installed.
fn pkg_config_name<'a>(prefix: &Prefix, files: &'a [Utf8PathBuf], stem: &str) -> Option<&'a str> {
    let is_installed = |name: &str| {
        PC_DIRS.iter().any(|dir| prefix.path.join(format!("{dir}/{name}.pc")).is_file())
    };
    let says_more = |file: &&Utf8PathBuf| {
        let text = std::fs::read_to_string(prefix.path.join(file)).unwrap_or_default();
        let field = |key: &str| {
            let mut fields = text.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(name, _)| name.eq_ignore_ascii_case(key)).map_or("", |(_, value)| value)
        };
        let required =
            |key| field(key).split([' ', ',']).filter(|it| it.starts_with(char::is_alphabetic));
        let has_folder =
            field("Cflags").contains("dir}/") && in_folder(files, "include").next().is_none();
        let brings_others = file.file_stem().is_some_and(|name| is_namesake(name, stem))
            && required("Requires").next().is_some()
            && required("Requires").chain(required("Requires.private")).all(is_installed);
        field("Cflags").contains(" -D") || has_folder || brings_others
    };
    PC_DIRS.iter().flat_map(|dir| in_folder(files, dir)).find(says_more)?.file_stem()
}

/// How to compile and link with a package that has these files.
fn usage(prefix: &Prefix, files: &[Utf8PathBuf], stem: &str, os: Os) -> Result<InlineTable> {
    if let Some(name) = pkg_config_name(prefix, files, stem) {
        return Ok(InlineTable::from_iter([("pkg-config", name)]));
    }
    let mut names = Vec::from_iter(in_folder(files, "lib").filter_map(|file| library_name(file)));
    names.sort_unstable();
    names.dedup();
    if let Some(own) = names.iter().copied().find(|name| is_namesake(name, stem)) {
        names = vec![own];
    }
    let Requirements { mut libs, defines, mut include_dirs } =
        ImportedTargets::of_prefix(&prefix.path)?.requirements(&names);
    let lib_dir = prefix.path.join("lib");
    libs.retain(|name| find_library(name, [&lib_dir], os, Linkage::Shared).is_some());
    include_dirs.retain(|dir| dir != "include" && prefix.path.join(dir).is_dir());
    if !include_dirs.is_empty() {
        include_dirs.shift_insert(0, "include".into());
    }
    let lists = [("libs", libs), ("defines", defines), ("include-dirs", include_dirs)];
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
    Ok(lists.map(|(key, list)| (key, Array::from_iter(list))).collect())
}
