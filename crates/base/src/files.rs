//! Small things done to files and paths all over.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::error::{Error, IoContext, Result};
use crate::fingerprint::Digest;
use crate::temporary::{self, Draft};

pub fn digest_file(path: &Utf8Path) -> io::Result<Digest> {
    // A pipe or a device might never end.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize())
}

pub fn utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path).map_err(|path| {
        Error::invalid(format!("the path {} is not UTF-8", path.display())).hint("rename it")
    })
}

/// Removes `.` and resolves `..` without asking the file system.
pub fn normalize(path: &Utf8Path) -> Utf8PathBuf {
    let mut normal = Utf8PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Utf8Component::CurDir, _) => {}
            (Utf8Component::ParentDir, Some(Utf8Component::RootDir)) => {}
            (Utf8Component::ParentDir, Some(Utf8Component::Normal(_))) => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    if normal.as_str().is_empty() { ".".into() } else { normal }
}

/// The way to `path` from the folder `base`; both are absolute, or relative to the same folder.
pub fn relative(path: &Utf8Path, base: &Utf8Path) -> Utf8PathBuf {
    let way = pathdiff::diff_paths(path, base).and_then(|way| Utf8PathBuf::try_from(way).ok());
    normalize(way.as_deref().unwrap_or(path))
}

pub fn create_parent(path: &Utf8Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).cannot("create", parent))
}

/// Replaces a file in one move, so that no reader and no crash ever sees half of it.
pub fn write_atomically(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, bytes.as_ref(), 0o644)
}

/// Leaves a file alone that already has this content, so that its watchers stay quiet.
pub fn write_if_changed(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if has_content(path, bytes.as_ref()) { Ok(()) } else { write_atomically(path, bytes) }
}

/// Like [`write_if_changed`], for a script.
pub fn write_executable(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if has_content(path, bytes.as_ref()) {
        Ok(())
    } else {
        write_with_mode(path, bytes.as_ref(), 0o755)
    }
}

pub fn is_executable(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0)
}

pub fn has_content(path: &Utf8Path, bytes: &[u8]) -> bool {
    fs::read(path).is_ok_and(|present| present == bytes)
}

fn write_with_mode(path: &Utf8Path, bytes: &[u8], mode: u32) -> Result<()> {
    create_parent(path)?;
    let write = || {
        let draft = Draft::of(path)?;
        draft.file().write_all(bytes)?;
        draft.finish(mode)
    };
    write().cannot("write", path)
}

/// Like [`write_if_changed`], at a place that the user chose or may have changed. A link there
/// stays, and the file that it leads to is written.
pub fn write_for_user(path: &Utf8Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let place = if path.is_symlink() { real_path(path) } else { path.to_owned() };
    check_replaceable(&place)?;
    if has_content(&place, bytes.as_ref()) {
        return Ok(());
    }
    temporary::sweep_beside(&place);
    write_atomically(&place, bytes)
}

/// Puts a new file in place of a regular one, as a compiler would: the umask decides its mode.
pub fn replace(path: &Utf8Path, content: &mut impl io::Read, is_executable: bool) -> Result<()> {
    check_replaceable(path)?;
    remove_file(path)?;
    let mode = if is_executable { 0o777 } else { 0o666 };
    let file = File::options().write(true).create_new(true).mode(mode).open(path);
    let copied = io::copy(content, &mut file.cannot("write", path)?);
    copied.map(drop).inspect_err(|_| _ = fs::remove_file(path)).cannot("write", path)
}

/// Whether there is nothing at `path`, or a regular file. Outside its own folders, gpukiln replaces
/// nothing else.
pub fn is_replaceable(path: &Utf8Path) -> bool {
    fs::symlink_metadata(path).map_or(true, |present| present.is_file())
}

pub fn check_replaceable(path: &Utf8Path) -> Result<()> {
    if is_replaceable(path) {
        return Ok(());
    }
    Err(Error::failed(format!("cannot write {path}: it exists, and is not a regular file"))
        .hint("move it away, or choose another place"))
}

/// Removes a file or a link, and never a folder. One that is not there is no error.
pub fn remove_file(path: &Utf8Path) -> Result<()> {
    fs::symlink_metadata(path).map_or(Ok(()), |_| fs::remove_file(path).cannot("remove", path))
}

/// Removes whatever is at `path`, which must lie in one of gpukiln's own folders.
pub fn remove_own(path: &Utf8Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(present) if present.is_dir() => fs::remove_dir_all(path).cannot("remove", path),
        _ => remove_file(path),
    }
}

/// Whether `name` is a hash of that many digits, and so a name of gpukiln's.
pub fn is_hash(name: &str, digits: usize) -> bool {
    name.len() == digits && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Holds a lock on `path` until the file is dropped, or the process ends in any way.
/// Calls `on_wait` first if another process has it.
pub fn lock(path: &Utf8Path, on_wait: impl FnOnce()) -> Result<File> {
    try_lock(path)?.map(Ok).unwrap_or_else(|| {
        on_wait();
        let file = open_lock(path)?;
        file.lock().cannot("lock", path).map(|()| file)
    })
}

/// Like [`lock`], but `None` instead of a wait.
pub fn try_lock(path: &Utf8Path) -> Result<Option<File>> {
    Ok(Some(open_lock(path)?).filter(|file| file.try_lock().is_ok()))
}

/// Like [`lock`], but any number may hold this one together.
pub fn lock_shared(path: &Utf8Path) -> Result<File> {
    let file = open_lock(path)?;
    file.lock_shared().cannot("lock", path).map(|()| file)
}

fn open_lock(path: &Utf8Path) -> Result<File> {
    create_parent(path)?;
    File::options().create(true).read(true).append(true).open(path).cannot("open", path)
}

/// Replaces every `from` with `to`.
pub fn replace_bytes(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for start in memchr::memmem::find_iter(bytes, from) {
        result.extend_from_slice(&bytes[done..start]);
        result.extend_from_slice(to);
        done = start + from.len();
    }
    result.extend_from_slice(&bytes[done..]);
    result
}

/// Puts `/gpukiln` for a folder in the C strings of a binary file, and pads them with NULs as the
/// installer did that wrote the folder there. Returns whether there were any.
pub fn blank_out(bytes: &mut [u8], folder: &Utf8Path) -> bool {
    let (real, mut done) = (folder.as_str().as_bytes(), 0);
    while let Some(start) = memchr::memmem::find(&bytes[done..], real).map(|offset| done + offset) {
        done = memchr::memchr(0, &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let mut text = replace_bytes(&bytes[start..done], real, b"/gpukiln");
        text.resize(done - start, 0);
        bytes[start..done].copy_from_slice(&text);
    }
    done > 0
}

/// An absolute path with the links resolved in as much of it as exists.
pub fn real_path(path: &Utf8Path) -> Utf8PathBuf {
    let real = |ancestor: &Utf8Path| {
        Some(ancestor.canonicalize_utf8().ok()?.join(path.strip_prefix(ancestor).ok()?))
    };
    normalize(&path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned()))
}

/// The paths of what lies directly in a folder, sorted. A folder that cannot be read has none.
pub fn children(dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = dir.read_dir_utf8().into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.into_path()));
    paths.sort();
    paths
}

/// The files and links below a folder, relative to it and sorted. Those whose names are not UTF-8
/// are passed over.
pub fn entries(dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    walk(dir).filter_map(|name| name.try_into().ok()).collect()
}

/// Like [`entries`], where none may be lost.
pub fn all_entries(dir: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    walk(dir).map(utf8).collect()
}

fn walk(dir: &Utf8Path) -> impl Iterator<Item = PathBuf> {
    let found = WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
    let found = found.filter(|entry| !entry.file_type().is_dir());
    found.filter_map(move |entry| Some(entry.path().strip_prefix(dir).ok()?.to_owned()))
}
