//! Links that put libraries where the run paths of a program lead before it is installed.
//!
//! A variable would not do: on a Mac, `/bin/sh` drops those of the loader.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Result, files};
use rustc_hash::FxHashSet;

use super::Dynamic;

/// Starts the target of each, which tells it from a link that a project makes.
const MARK: &str = "/./";

pub fn is_one(path: &Utf8Path) -> bool {
    path.read_link_utf8().is_ok_and(|target| target.as_str().starts_with(MARK))
}

/// The files and links below a folder that are none, relative to it and sorted.
pub fn others_in(dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    files::entries(dir).into_iter().filter(|name| !is_one(&dir.join(name))).collect()
}

/// Makes `place` lead to the absolute path `library`, unless something else is there.
pub fn make(place: &Utf8Path, library: &Utf8Path) -> Result<()> {
    files::create_parent(place)?;
    match symlink(format!("{MARK}{}", library.as_str().trim_start_matches('/')), place) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        other => other.cannot("create", place),
    }
}

/// Puts in `folder` those libraries of `dirs` that `image` loads, and all that they load.
pub fn supply(image: &Utf8Path, dirs: &[Utf8PathBuf], folder: &Utf8Path) -> Result<()> {
    let (mut pending, mut seen) = (Dynamic::of(image)?.needed, FxHashSet::default());
    while let Some(name) = pending.pop() {
        let mut candidates = dirs.iter().filter_map(|dir| dir.join(&name).canonicalize_utf8().ok());
        // A name with a folder in it could lead out of ours.
        if let Some(library) =
            candidates.next().filter(|_| !name.contains('/') && seen.insert(name.clone()))
        {
            make(&folder.join(name), &library)?;
            pending.extend(Dynamic::of(&library)?.needed);
        }
    }
    Ok(())
}

/// Puts every Mach-O library of `dirs` in `folder`.
pub fn supply_all(dirs: &[Utf8PathBuf], folder: &Utf8Path) -> Result<()> {
    let libraries = dirs.iter().flat_map(|dir| listing(dir));
    let mut libraries = libraries.filter(|path| path.extension() == Some("dylib"));
    libraries.try_for_each(|path| make(&folder.join(path.file_name().unwrap_or_default()), &path))
}

/// Removes those in `folder` that lead nowhere, or elsewhere than into `dirs`.
pub fn prune(dirs: &[Utf8PathBuf], folder: &Utf8Path) -> Result<()> {
    let is_wanted = |path: &Utf8Path| {
        let target = path.read_link_utf8().unwrap_or_default();
        path.exists() && dirs.iter().any(|dir| target.parent() == Some(dir))
    };
    let mut stale = listing(folder).filter(|path| is_one(path) && !is_wanted(path));
    stale.try_for_each(|path| files::remove_file(&path))
}

fn listing(dir: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    dir.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path())
}
