//! Temporary files and folders. Each is locked while it is in use, so that what `kill -9` leaves
//! behind can be told from what another process is working on, and removed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::{Builder, NamedTempFile, TempDir};

use crate::error::{IoContext, Result};
use crate::files;

/// Starts the name of each.
pub const PREFIX: &str = ".tmp-gpukiln-";

/// An empty folder that only this user can enter, and that goes with this value.
pub struct Scratch {
    path: Utf8PathBuf,
    _folder: TempDir,
    _lock: File,
}

impl std::ops::Deref for Scratch {
    type Target = Utf8Path;

    fn deref(&self) -> &Utf8Path {
        &self.path
    }
}

impl Scratch {
    /// One in the system's folder for temporary files.
    pub fn new() -> Result<Self> {
        Self::inside(std::env::temp_dir())
    }

    pub fn inside(parent: impl AsRef<Path>) -> Result<Self> {
        let (parent, mut builder) = (parent.as_ref(), Builder::new());
        builder.prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700));
        loop {
            let folder =
                builder.tempdir_in(parent).cannot("create a folder in", parent.display())?;
            match open(folder.path()) {
                Ok(lock) if claim(&lock, folder.path()) => {
                    let path = files::real_path(&files::utf8(folder.path().to_owned())?);
                    return Ok(Self { path, _folder: folder, _lock: lock });
                }
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return Err(cause).cannot("open", folder.path().display());
                }
                _ => {}
            }
        }
    }
}

/// A file that is written beside its place, and then moved there.
pub struct Draft<'a> {
    file: NamedTempFile,
    place: &'a Utf8Path,
}

impl<'a> Draft<'a> {
    pub fn of(place: &'a Utf8Path) -> io::Result<Self> {
        loop {
            let file =
                Builder::new().prefix(PREFIX).tempfile_in(place.parent().unwrap_or(place))?;
            if claim(file.as_file(), file.path()) {
                return Ok(Self { file, place });
            }
        }
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn finish(self, mode: u32) -> io::Result<()> {
        self.file().set_permissions(fs::Permissions::from_mode(mode))?;
        self.file.persist(self.place).map(drop).map_err(|failure| failure.error)
    }
}

/// Removes what killed processes left in the system's folder for temporary files.
pub fn sweep() {
    sweep_inside(std::env::temp_dir());
}

pub fn sweep_beside(path: &Utf8Path) {
    path.parent().into_iter().for_each(sweep_inside);
}

pub fn sweep_inside(folder: impl AsRef<Path>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let ours =
        entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    for path in ours.map(|entry| entry.path()) {
        if let Some(_abandoned) = open(&path).ok().filter(|file| file.try_lock().is_ok()) {
            _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
    }
}

/// Whether the process that made this folder still has it.
pub fn is_in_use(scratch: &Utf8Path) -> bool {
    open(scratch.as_ref())
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Locks what was just made at `path`, and says whether a sweep did not come first. Where nothing
/// can be locked, nothing is swept either.
fn claim(file: &File, path: &Path) -> bool {
    _ = file.lock();
    path.symlink_metadata().is_ok()
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_what_is_abandoned_and_nothing_else() {
        let parent = Scratch::new().unwrap();
        let place = parent.join("result");
        let (busy, draft) = (Scratch::inside(&*parent).unwrap(), Draft::of(&place).unwrap());
        for name in [".tmp-gpukiln-folder/file", ".tmp-gpukiln-file", ".tmp-of-the-user"] {
            files::write_atomically(&parent.join(name), "").unwrap();
        }
        sweep_inside(&*parent);
        draft.finish(0o644).unwrap();
        assert!(busy.is_dir());
        assert_eq!(files::entries(&parent), [".tmp-of-the-user", "result"]);
    }
}
