//! What a CMake project made: gathered into its prefix.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files::{self, entries};
use gpukiln_base::{Error, IoContext, Result};
use gpukiln_compilers::library_name;

use super::CmakeBuild;
use super::part_files::is_binary;

/// Makes the prefix from what was installed, and from the `libs` that were only built.
/// Returns the text of the stamp.
pub(super) fn gather(build: &CmakeBuild, root: &Utf8Path) -> Result<String> {
    let work = root.join(&build.work);
    let prefix = work.join("prefix");
    files::remove_own(&prefix)?;
    let installed = take_installed(&work.join("stage"), &prefix)?;
    fs::create_dir_all(prefix.join("lib")).cannot("create", &prefix)?;
    if installed == 0 && build.stands_alone {
        take_everything_built(&work.join("build"), &prefix)?;
    }
    for name in &build.libs {
        take_library(name, &work.join("build"), &root.join(&build.source), &prefix)?;
    }
    let line = |name: Utf8PathBuf| {
        let digest = files::digest_file(&prefix.join(&name));
        format!("{} {name}\n", digest.map(|digest| digest.to_string()).unwrap_or_default())
    };
    Ok(entries(&prefix).into_iter().map(line).collect())
}

/// Returns how many files there were.
fn take_installed(stage: &Utf8Path, prefix: &Utf8Path) -> Result<usize> {
    let names = entries(stage);
    for name in &names {
        // A project may also install to a fixed place, such as /etc/OpenCL/vendors.
        let below = name.strip_prefix(&CmakeBuild::INSTALL_PREFIX[1..]).unwrap_or(name);
        let place = prefix.join(below);
        files::create_parent(&place)?;
        fs::rename(stage.join(name), &place).cannot("write", &place)?;
        if name.extension() == Some("pc") && !place.is_symlink() {
            let way = files::relative(prefix, place.parent().unwrap_or(prefix));
            let (fixed, movable) = (CmakeBuild::INSTALL_PREFIX, format!("${{pcfiledir}}/{way}"));
            let text = fs::read(&place).cannot("read", &place)?;
            let text = files::replace_bytes(&text, fixed.as_bytes(), movable.as_bytes());
            files::write_atomically(&place, text)?;
        }
    }
    Ok(names.len())
}

fn take_everything_built(build: &Utf8Path, prefix: &Utf8Path) -> Result<()> {
    // CMake keeps objects and its own trial programs there.
    for name in entries(build).iter().filter(|name| name.iter().all(|it| it != "CMakeFiles")) {
        let path = build.join(name);
        if library_name(&path).is_some() {
            copy_into(&path, &prefix.join("lib"))?;
        } else if name.extension().is_none() && is_binary(&path) {
            copy_into(&path, &prefix.join("bin"))?;
        }
    }
    Ok(())
}

/// Brings the files of a library that was built but not installed.
fn take_library(name: &str, build: &Utf8Path, source: &Utf8Path, prefix: &Utf8Path) -> Result<()> {
    let libraries = |dir: &Utf8Path| {
        let paths = entries(dir).into_iter().map(|name| dir.join(name));
        paths.filter(|path| library_name(path).is_some()).collect::<Vec<_>>()
    };
    let (lib, is_wanted) =
        (prefix.join("lib"), |path: &Utf8PathBuf| library_name(path) == Some(name));
    if libraries(&lib).iter().any(|path| is_wanted(path) && path.parent() == Some(&lib)) {
        return Ok(());
    }
    let mut built = libraries(build);
    if !built.iter().any(is_wanted) {
        let is_theirs = |path: &Utf8PathBuf| !path.as_str().contains("/target/gpukiln/");
        built.extend(libraries(source).into_iter().filter(is_theirs));
    }
    if !built.iter().any(is_wanted) {
        let known = built.iter().filter_map(|path| library_name(path));
        return Err(Error::unknown("library of this CMake project", name, known));
    }
    built.iter().filter(|path| is_wanted(path)).try_for_each(|path| copy_into(path, &lib))
}

/// A link stays a link.
fn copy_into(path: &Utf8Path, folder: &Utf8Path) -> Result<()> {
    let place = folder.join(path.file_name().unwrap_or_default());
    files::create_parent(&place)?;
    files::remove_file(&place)?;
    match path.read_link_utf8() {
        Ok(target) => std::os::unix::fs::symlink(target, &place),
        Err(_) => fs::copy(path, &place).map(drop),
    }
    .cannot("write", &place)
}
