//! What goes on a link line, and how libraries and their files are named.

use std::hash::Hash;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Os, words};
use rustc_hash::FxHashSet;

words! {
    /// Which form of a library to link. `none` takes its headers alone.
    Linkage { Shared = "shared", Static = "static", None = "none" }
}

/// One thing on a link line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// By its path, so that the linker cannot pick another and a change to it is seen.
    File(Utf8PathBuf),
    /// `-lNAME`.
    Name(String),
    Framework(String),
    Flag(String),
}

impl Link {
    pub fn file(&self) -> Option<&Utf8PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

/// The file that `-lNAME` would take from these folders, in the wanted form if there is a choice.
pub fn find_library<'a>(
    name: &str,
    dirs: impl IntoIterator<Item = &'a Utf8PathBuf>,
    os: Os,
    linkage: Linkage,
) -> Option<Utf8PathBuf> {
    let mut extensions = if os == Os::Macos { vec!["dylib", "tbd", "a"] } else { vec!["so", "a"] };
    if linkage == Linkage::Static {
        extensions.rotate_right(1);
    }
    let in_dir = |dir: &Utf8Path| {
        extensions
            .iter()
            .map(|extension| dir.join(format!("lib{name}.{extension}")))
            .find(|file| file.is_file())
    };
    dirs.into_iter().find_map(|dir| in_dir(dir))
}

/// What follows `-l` to find this very file.
pub fn link_name(file: &str) -> Option<&str> {
    let (stem, extension) = file.strip_prefix("lib")?.rsplit_once('.')?;
    ["so", "a", "dylib", "tbd"].contains(&extension).then_some(stem)
}

/// The library that a file belongs to, whatever version it has in its name:
/// `x` for `libx.a`, `libx.so.1` and `libx.1.dylib`.
pub fn library_name(path: &Utf8Path) -> Option<&str> {
    let name = path.file_name()?.strip_prefix("lib")?;
    let unversioned = |name| str::trim_end_matches(name, |c: char| c.is_ascii_digit() || c == '.');
    let dylib = name.strip_suffix(".dylib").map(|name| {
        name.split_once('.')
            .filter(|(_, version)| unversioned(version).is_empty())
            .map_or(name, |(name, _)| name)
    });
    dylib.or(name.strip_suffix(".a")).or(unversioned(name).strip_suffix(".so"))
}

/// Of equal items the last, as a library must follow all its users. Those that `may_repeat` all stay.
pub fn last_mentions<T: Eq + Hash + Clone>(items: &[T], may_repeat: impl Fn(&T) -> bool) -> Vec<T> {
    let mut later = FxHashSet::default();
    let kept = items.iter().rev().filter(|item| may_repeat(item) || later.insert(*item));
    Vec::from_iter(kept).into_iter().rev().cloned().collect()
}
