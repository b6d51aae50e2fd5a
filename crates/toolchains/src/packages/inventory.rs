//! Listing installed prefixes, and removing those that are no longer wanted.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Result, files};
use serde::Serialize;
use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use super::provenance::conda_stem;
use super::store::{ABOUT, COMPLETE, DAY, Store};

/// A package that is being removed.
const DOOMED: &str = ".removed";

/// A folder of the store.
#[derive(Serialize)]
pub struct Installed {
    pub name: String,
    /// Its main package and version; empty for one that gpukiln wrote itself.
    pub package: String,
    pub path: Utf8PathBuf,
    pub bytes: u64,
    /// `None` for the remains of an interrupted install.
    pub days_unused: Option<u64>,
}

impl Store<'_> {
    /// In order of name.
    pub fn list(&self) -> Vec<Installed> {
        let describe = |path: Utf8PathBuf| {
            let used = path.join(COMPLETE).metadata().and_then(|mark| mark.modified()).ok();
            let days = |used: SystemTime| {
                used.elapsed().unwrap_or(Duration::ZERO).as_secs() / DAY.as_secs()
            };
            Installed {
                name: path.file_name().unwrap_or_default().to_owned(),
                package: fs::read_to_string(path.join(ABOUT)).unwrap_or_default(),
                bytes: file_sizes(&path).map(|(size, _)| size).sum(),
                days_unused: used.map(days),
                path,
            }
        };
        // GPUKILN_HOME may be a folder that the user also keeps things in.
        let is_prefix = |path: &Utf8PathBuf| {
            path.as_str().rsplit_once('-').is_some_and(|(_, hash)| files::is_hash(hash, 16))
        };
        folders_in(&self.folder()).into_iter().filter(is_prefix).map(describe).collect()
    }

    /// Returns the bytes that this freed, or `None` if a running gpukiln needs the prefix.
    pub fn remove(&self, prefix: &Installed) -> Result<Option<u64>> {
        let (lock, mark) = (self.lock_path(&prefix.name), prefix.path.join(COMPLETE));
        let Some(_installing) = files::try_lock(&lock)? else { return Ok(None) };
        let lease = File::open(&mark).ok();
        if lease.as_ref().is_some_and(|lease| lease.try_lock().is_err()) {
            return Ok(None);
        }
        // The mark goes first, so that what an interruption leaves does not pass for a prefix.
        files::remove_file(&mark)?;
        remove_counting(&prefix.path).map(Some)
    }

    /// Removes the downloads that no prefix is made from. Returns the bytes that this freed.
    pub fn remove_unused_packages(&self) -> Result<u64> {
        let waiting = || self.context.observer.status("Waiting", "for an install to finish");
        let _installs = files::lock(&self.lock_path(Self::PACKAGES), waiting)?;
        let lists: Vec<String> = folders_in(&self.folder())
            .iter()
            .filter_map(|prefix| fs::read_to_string(prefix.join(COMPLETE)).ok())
            .collect();
        let kept: BTreeSet<&str> =
            lists.iter().flat_map(|list| list.lines()).map(conda_stem).collect();
        let mut freed = self.remove_half_unpacked()?;
        for package in folders_in(&self.context.home.join(Self::PACKAGES)) {
            let lock = Utf8PathBuf::from(format!("{package}.lock"));
            let is_download = lock.is_file() && package.join("info/index.json").is_file();
            if is_download && !kept.contains(package.file_name().unwrap_or_default()) {
                // Renamed first, as the installer would take half a package for a whole one.
                let doomed = package.with_file_name(DOOMED);
                files::remove_own(&doomed)?;
                fs::rename(&package, &doomed).cannot("remove", &package)?;
                freed += remove_counting(&doomed)?;
                files::remove_file(&lock)?;
            }
        }
        let wheels = self.context.home.join(Self::WHEELS);
        for wheel in files::children(&wheels) {
            if wheel.file_name().is_some_and(|name| files::is_hash(name, 64)) {
                freed += wheel.metadata().map_or(0, |file| file.len());
                files::remove_file(&wheel)?;
            }
        }
        Ok(freed)
    }

    /// Clears away what interrupted installs left, unless one is under way.
    pub(super) fn tidy_packages(&self) -> Result<()> {
        let alone = files::try_lock(&self.lock_path(Self::PACKAGES))?;
        alone.map_or(Ok(()), |_lock| self.remove_half_unpacked().map(drop))
    }

    /// The installer unpacks `NAME` into `.NAMEXXXXXX`, after it has made `NAME.lock`.
    fn remove_half_unpacked(&self) -> Result<u64> {
        let packages = self.context.home.join(Self::PACKAGES);
        // A second home may be lent this folder, and cannot know who else is using it.
        if packages.is_symlink() {
            return Ok(0);
        }
        let is_unfinished = |folder: &str| {
            let name = folder.strip_prefix('.').and_then(|it| it.get(..it.len().checked_sub(6)?));
            folder == DOOMED || name.is_some_and(|it| packages.join(format!("{it}.lock")).is_file())
        };
        let entries = packages.read_dir_utf8().into_iter().flatten().flatten();
        let unfinished = entries.filter(|entry| is_unfinished(entry.file_name()));
        unfinished.map(|entry| remove_counting(entry.path())).sum()
    }
}

fn folders_in(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let visible = folders.filter(|entry| !entry.file_name().starts_with('.'));
    visible.map(|entry| entry.into_path()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Each file's size, and whether it has another name: prefixes link to the unpacked packages.
fn file_sizes(folder: &Utf8Path) -> impl Iterator<Item = (u64, bool)> {
    let all = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    all.filter(|file| file.is_file()).map(|file| (file.len(), file.nlink() > 1))
}

fn remove_counting(folder: &Utf8Path) -> Result<u64> {
    let freed = file_sizes(folder).filter(|(_, is_shared)| !is_shared).map(|(size, _)| size).sum();
    files::remove_own(folder).map(|()| freed)
}
