//! The new files of an install tree, written in full before any takes its place.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Result, Scratch, temporary};

use super::MadeFolders;
use crate::plan::Content;

/// They wait in the top folder that they go to, such as `lib`, so that moving them takes no copy.
#[derive(Default)]
pub struct Staged {
    by_top_folder: BTreeMap<Utf8PathBuf, Scratch>,
    files: Vec<Utf8PathBuf>,
}

impl Staged {
    pub fn write(
        root: &Utf8Path,
        files: &[(&Utf8Path, &Content)],
        out: &Utf8Path,
        folders: &MadeFolders,
    ) -> Result<Self> {
        let mut staged = Self::default();
        for (index, (name, content)) in files.iter().enumerate() {
            let scratch = match staged.by_top_folder.entry(top_folder(out, name)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    folders.create(entry.key()).cannot("create", entry.key())?;
                    let scratch = Scratch::inside(entry.key())?;
                    entry.insert(scratch)
                }
            };
            let path = scratch.join(index.to_string());
            write(root, content, &path).cannot("install", name)?;
            staged.files.push(path);
        }
        Ok(staged)
    }

    /// Removes what a killed build left in the tree.
    pub fn sweep(out: &Utf8Path) {
        temporary::sweep_inside(out);
        let tops = fs::read_dir(out).into_iter().flatten().flatten();
        tops.for_each(|top| temporary::sweep_inside(top.path()));
    }

    /// Moves the file that had this index in the list.
    pub fn place(&self, index: usize, path: &Utf8Path) -> io::Result<()> {
        let staged = &self.files[index];
        match fs::rename(staged, path) {
            // A tree such as /usr/local may span several file systems.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                temporary::sweep_beside(path);
                let near =
                    Scratch::inside(path.parent().unwrap_or(path)).map_err(io::Error::other)?;
                let copy = near.join("copy");
                match staged.read_link() {
                    Ok(target) => symlink(target, &copy)?,
                    Err(_) => _ = fs::copy(staged, &copy)?,
                }
                fs::rename(copy, path)
            }
            other => other,
        }
    }
}

/// The tree itself stands in for a top folder that is still a file.
fn top_folder(out: &Utf8Path, name: &Utf8Path) -> Utf8PathBuf {
    let top = name.parent().and_then(|folder| folder.iter().next()).map(|top| out.join(top));
    top.filter(|top| top.is_dir() || top.symlink_metadata().is_err()).unwrap_or_else(|| out.into())
}

/// Modes are fixed, whatever the umask.
fn write(root: &Utf8Path, content: &Content, path: &Utf8Path) -> io::Result<()> {
    match content {
        Content::Link(target) => return symlink(target, path),
        Content::Text(text) => File::create(path)?.write_all(text.as_bytes())?,
        Content::File(source) | Content::Binary(source) => {
            io::copy(&mut File::open(root.join(source))?, &mut File::create(path)?)?;
        }
    }
    let mode = if content.is_executable(root) { 0o755 } else { 0o644 };
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}
