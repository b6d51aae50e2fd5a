//! What it takes to make an install tree hold a build's results, and whether gpukiln may do that.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, files};
use gpukiln_engine::Ledger;
use walkdir::WalkDir;

use super::{Contents, Entry, MadeFolders};
use crate::plan::Content;

/// An install tree as it is.
pub struct Tree<'a> {
    /// The project's.
    pub root: &'a Utf8Path,
    pub out: &'a Utf8Path,
    /// What its record lists.
    pub before: &'a BTreeMap<Utf8PathBuf, Entry>,
    pub folders: &'a MadeFolders,
    pub ledger: &'a Ledger,
}

/// Files are named by their place in the tree.
pub struct Changes<'a> {
    /// What the record will list.
    pub entries: BTreeMap<Utf8PathBuf, Entry>,
    pub changed: Vec<(&'a Utf8Path, &'a Content)>,
    /// gpukiln's own files that are no longer wanted.
    pub gone: BTreeSet<&'a Utf8Path>,
}

impl<'a> Tree<'a> {
    pub fn changes(&self, contents: &'a Contents) -> Result<Changes<'a>> {
        let gone = self.before.iter().filter(|(name, entry)| {
            !contents.contains_key(*name) && self.present(name).as_ref() == Some(entry)
        });
        let gone: BTreeSet<&Utf8Path> = gone.map(|(name, _)| name.as_path()).collect();
        let (mut entries, mut changed) = (BTreeMap::new(), Vec::new());
        for (name, content) in contents {
            let (entry, path) = (self.entry(content)?, self.out.join(name));
            let is_ours = self.before.contains_key(name);
            let is_below_gone = name.ancestors().any(|above| gone.contains(above));
            let is_current = match self.present(name).filter(|_| !is_below_gone) {
                // An equal file of someone else's serves, and stays theirs.
                Some(present) if present == entry && !is_ours => continue,
                Some(present) if present == entry => {
                    matches!(entry, Entry::Link(_))
                        || files::is_executable(&path) == content.is_executable(self.root)
                }
                Some(_) if !is_ours => return Err(foreign(&path)),
                // A link of gpukiln's gives way; one that someone has put in its place does not.
                Some(link @ Entry::Link(_)) if self.before.get(name) == Some(&link) => false,
                _ if is_below_gone || self.will_vanish(name, &gone) => false,
                _ => {
                    self.check_folders_above(name)?;
                    files::check_replaceable(&path).map(|()| false)?
                }
            };
            changed.extend((!is_current).then_some((name.as_path(), content)));
            entries.insert(name.clone(), entry);
        }
        Ok(Changes { entries, changed, gone })
    }

    fn entry(&self, content: &Content) -> Result<Entry> {
        match content {
            Content::File(path) | Content::Binary(path) => {
                let unreadable = || Error::failed(format!("cannot read {path} to install it"));
                self.ledger.see_again(path).1.map(Entry::file).ok_or_else(unreadable)
            }
            Content::Link(target) => Ok(Entry::Link(target.clone())),
            Content::Text(text) => Ok(Entry::file(blake3::hash(text.as_bytes()))),
        }
    }

    fn present(&self, name: &Utf8Path) -> Option<Entry> {
        Entry::of(&self.out.join(name), |path| {
            self.ledger.see_again(path).1.filter(|_| !path.is_dir())
        })
    }

    /// Whether this is a folder of gpukiln's that goes with the files that are `gone`.
    fn will_vanish(&self, name: &Utf8Path, gone: &BTreeSet<&Utf8Path>) -> bool {
        let (folder, is_made) = (self.out.join(name), self.folders.recognizer());
        let goes = |entry: walkdir::DirEntry| {
            let path = Utf8Path::from_path(entry.path())?;
            let name = path.strip_prefix(self.out).ok()?;
            let is_emptied = || gone.range(name..).next().is_some_and(|it| it.starts_with(name));
            Some(if entry.file_type().is_dir() {
                is_made(path) && is_emptied()
            } else {
                gone.contains(name)
            })
        };
        folder.is_dir()
            && WalkDir::new(&folder).into_iter().all(|it| it.ok().and_then(goes) == Some(true))
    }

    fn check_folders_above(&self, name: &Utf8Path) -> Result<()> {
        let mut above = name.ancestors().skip(1).map(|folder| self.out.join(folder));
        match above.find(|path| path.symlink_metadata().is_ok()) {
            Some(path) if !path.is_dir() => Err(foreign(&path)),
            _ => Ok(()),
        }
    }
}

fn foreign(path: &Utf8Path) -> Error {
    Error::failed(format!("{path} exists, and gpukiln did not write it"))
        .hint("move it away, or choose another --out")
}
