//! The new files of an install tree, written in full before any takes its place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use camino::Utf8Path;
use gpukiln_base::{IoContext, Result, Scratch, temporary};

use super::MadeFolders;
use crate::plan::Content;

/// `None` where there is nothing to write.
pub struct Staged(Option<Scratch>);

impl Staged {
    /// `folder` is in the tree, so that moving a file from there takes no copy.
    pub fn write(
        root: &Utf8Path,
        files: &[(&Utf8Path, &Content)],
        folder: &Utf8Path,
        folders: &MadeFolders,
    ) -> Result<Self> {
        if files.is_empty() {
            return Ok(Self(None));
        }
        folders.create(folder).cannot("create", folder)?;
        let scratch = Scratch::inside(folder)?;
        for (index, (name, content)) in files.iter().enumerate() {
            write(root, content, &scratch.join(index.to_string())).cannot("install", name)?;
        }
        Ok(Self(Some(scratch)))
    }

    /// Moves the file that had this index in the list.
    pub fn place(&self, index: usize, path: &Utf8Path) -> io::Result<()> {
        let staged = self.0.as_ref().expect("there is a file").join(index.to_string());
        match fs::rename(&staged, path) {
            // A tree such as /usr/local may span several file systems.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                temporary::sweep_beside(path);
                let near =
                    Scratch::inside(path.parent().unwrap_or(path)).map_err(io::Error::other)?;
                let copy = near.join("copy");
                match staged.read_link() {
                    Ok(target) => symlink(target, &copy)?,
                    Err(_) => _ = fs::copy(&staged, &copy)?,
                }
                fs::rename(copy, path)
            }
            other => other,
        }
    }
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
