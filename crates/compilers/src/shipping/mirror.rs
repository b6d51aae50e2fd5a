//! A copy of those parts of this machine's file system that a compile touches, links and all.
//!
//! Relative paths mean there what they mean here. An absolute path gets [`MARK`] in front, which is a
//! link in the working folder to the copy's root.

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use gpukiln_base::files;
use gpukiln_engine::parcel::Entry;

use super::MARK;

/// As the kernel has it.
const MOST_LINKS: usize = 40;
/// GCC renames a system header to its real path if that is shorter, and we could not undo that. Below
/// a folder with so long a name, it never is.
const ROOT_LENGTH: usize = 160;

/// By their absolute paths here, which have no link in them but at the end.
#[derive(Default)]
pub struct Mirror(BTreeMap<Utf8PathBuf, Entry>);

impl Mirror {
    /// Adds the way to whatever is at `path`, but no content. Returns its real path.
    pub fn add(&mut self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        self.follow("/".into(), path, 0)
    }

    pub fn add_with_content(&mut self, path: &Utf8Path) -> Option<()> {
        let real = self.add(path).filter(|real| real.is_file())?;
        self.0.insert(real.clone(), Entry::File(real));
        Some(())
    }

    fn follow(
        &mut self,
        mut here: Utf8PathBuf,
        path: &Utf8Path,
        links: usize,
    ) -> Option<Utf8PathBuf> {
        for part in path.components() {
            match part {
                Utf8Component::Normal(name) => here.push(name),
                Utf8Component::ParentDir => _ = here.pop(),
                Utf8Component::RootDir => here = "/".into(),
                _ => {}
            }
            let Some(folder) = here.parent().map(Utf8Path::to_owned) else { continue };
            if !self.0.contains_key(&here) {
                self.0.insert(here.clone(), look_at(&here)?);
            }
            if let Entry::Link(target) = &self.0[&here] {
                let target = Some(target.clone()).filter(|_| links < MOST_LINKS)?;
                here = self.follow(folder, &target, links + 1)?;
            }
        }
        Some(here)
    }

    /// The tree, and the place in it of the working folder, whose real path is `cwd`.
    pub fn into_tree(self, cwd: &Utf8Path) -> (BTreeMap<Utf8PathBuf, Entry>, Utf8PathBuf) {
        let place =
            |path: &Utf8Path| files::normalize(format!("{MARK:_<ROOT_LENGTH$}{path}").as_ref());
        let link = (cwd.join(MARK), Entry::Link(way_to_root(cwd)));
        let entries = self.0.into_iter().chain([link]);
        (entries.map(|(path, entry)| (place(&path), entry)).collect(), place(cwd))
    }
}

fn look_at(path: &Utf8Path) -> Option<Entry> {
    Some(match fs::symlink_metadata(path).ok()?.file_type() {
        kind if kind.is_dir() => Entry::Folder,
        kind if kind.is_symlink() => {
            let target = path.read_link_utf8().ok()?;
            let from_root = target.strip_prefix("/").ok().zip(path.parent());
            let relative = from_root.map(|(rest, folder)| way_to_root(folder).join(rest));
            Entry::Link(relative.unwrap_or(target))
        }
        _ => Entry::Blank,
    })
}

fn way_to_root(folder: &Utf8Path) -> Utf8PathBuf {
    match folder.components().count() - 1 {
        0 => ".".into(),
        depth => std::iter::repeat_n("..", depth).collect(),
    }
}

/// A path as the worker must be told it.
pub fn there(path: &str) -> String {
    if path.starts_with('/') { format!("{MARK}{path}") } else { path.into() }
}

/// The reverse of [`there`], for all paths in a text.
pub fn here(text: &str) -> String {
    text.replace(&format!("{MARK}/"), "/")
}

/// A word, and if it is a prefix map for an absolute path, the same for that path in the mirror.
pub fn with_twin(word: &str) -> impl Iterator<Item = String> + use<> {
    let map = word
        .split_once("-prefix-map=/")
        .filter(|(option, _)| ["-ffile", "-fdebug", "-fmacro"].contains(option));
    let twin = map.map(|(option, rest)| format!("{option}-prefix-map={MARK}/{rest}"));
    [word.to_owned()].into_iter().chain(twin)
}

/// Give the mirror's files their names here. They go before the call's own maps, which thus win.
pub fn undoing_maps() -> [String; 2] {
    ["debug", "macro"].map(|kind| format!("-f{kind}-prefix-map={MARK}="))
}
