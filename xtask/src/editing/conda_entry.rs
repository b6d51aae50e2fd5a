//! Works out the entry for a conda-forge package from what the package installs.

use camino::Utf8PathBuf;
use gpukiln_base::{Context, Error, ErrorKind, Result, Text, suggest};
use gpukiln_compilers::library_name;
use gpukiln_project::Supply;
use gpukiln_toolchains::{Prefix, Shelf};
use toml_edit::{Array, InlineTable, Value};

use super::ManifestText;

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
    for package in indexmap::IndexSet::<String>::from(spellings) {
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
            keys.extend(usage(&prefix, &files, stem));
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

/// How to compile and link with a package that has these files.
fn usage(prefix: &Prefix, files: &[Utf8PathBuf], stem: &str) -> Option<(&'static str, Value)> {
    let is_namesake = |name: &&str| name.trim_start_matches("lib").eq_ignore_ascii_case(stem);
    let in_folder =
        |dir: &'static str| files.iter().filter(move |it| it.parent() == Some(dir.as_ref()));
    // Only its `.pc` file knows of a define, or of a folder such as `include/libxml2`. Without those it
    // is not used, as it may require packages that are not installed.
    let says_more = |file: &&Utf8PathBuf| {
        let text = std::fs::read_to_string(prefix.path.join(file)).unwrap_or_default();
        let flags = text.lines().find(|line| line.starts_with("Cflags:")).unwrap_or_default();
        flags.contains(" -D") || flags.contains("dir}/") && in_folder("include").next().is_none()
    };
    if let Some(file) =
        in_folder("lib/pkgconfig").chain(in_folder("share/pkgconfig")).find(says_more)
    {
        return Some(("pkg-config", file.file_stem()?.into()));
    }
    let mut names = Vec::from_iter(in_folder("lib").filter_map(|file| library_name(file)));
    names.sort_unstable();
    names.dedup();
    if let Some(own) = names.iter().copied().find(is_namesake) {
        names = vec![own];
    }
    (!names.is_empty()).then(|| ("libs", Array::from_iter(names).into()))
}
