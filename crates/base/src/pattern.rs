//! Patterns of file names: `*` within a folder, `**` across folders, `?`, `[ab]` and `{a,b}`.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use globset::{GlobBuilder, GlobSet};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::files;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Folders that all link to each other have more ways between them than a walk could ever take.
const MAX_FOLLOWS: usize = 64;

/// No path is longer on Linux.
const MAX_LENGTH: usize = 4096;

pub struct Pattern {
    /// The part before the first wildcard; all of it if there is none.
    base: Utf8PathBuf,
    rest: Option<(GlobSet, usize)>,
}

impl Pattern {
    /// A file that exists under `root` is itself, even with brackets in its name.
    pub fn new(root: &Utf8Path, text: &str) -> Result<Self> {
        check_length(text)?;
        let path = files::normalize(text.as_ref());
        let is_plain =
            |part: &Utf8Path| !part.as_str().contains(WILDCARDS) || root.join(part).exists();
        let base = path.ancestors().find(|ancestor| is_plain(ancestor)).unwrap_or(&path);
        let rest = path.strip_prefix(base).unwrap_or(&path);
        if rest.as_str().is_empty() {
            return Ok(Self { base: path, rest: None });
        }
        let glob = GlobBuilder::new(rest.as_str()).literal_separator(true).build();
        let glob =
            glob.and_then(|glob| GlobSet::new([glob])).map_err(|cause| malformed(text, &cause))?;
        let depth =
            if rest.as_str().contains("**") { usize::MAX } else { rest.components().count() };
        Ok(Self { base: base.to_owned(), rest: Some((glob, depth)) })
    }

    /// The folder below which it matches, or the one path that it names.
    pub fn base(&self) -> &Utf8Path {
        &self.base
    }

    pub fn is_literal(&self) -> bool {
        self.rest.is_none()
    }

    /// A literal folder matches everything in it.
    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref()
            .strip_prefix(&self.base)
            .is_ok_and(|below| self.rest.as_ref().is_none_or(|(glob, _)| glob.is_match(below)))
    }

    /// The matching files, sorted, spelt as the pattern is: relative to `root` or absolute.
    pub fn paths(&self, root: &Utf8Path) -> Vec<PathBuf> {
        self.walk(root, false)
    }

    /// Like [`Self::paths`], where one whose name is not UTF-8 may be passed over.
    pub fn files(&self, root: &Utf8Path) -> Vec<Utf8PathBuf> {
        self.paths(root).into_iter().filter_map(|path| path.try_into().ok()).collect()
    }

    pub fn folders(&self, root: &Utf8Path) -> Vec<Utf8PathBuf> {
        self.walk(root, true).into_iter().filter_map(|path| path.try_into().ok()).collect()
    }

    fn walk(&self, root: &Utf8Path, folders: bool) -> Vec<PathBuf> {
        let start = root.join(&self.base);
        let Some((glob, depth)) = &self.rest else {
            let is_there = if folders { start.is_dir() } else { start.is_file() };
            return is_there.then(|| self.base.clone().into()).into_iter().collect();
        };
        // A wildcard passes over hidden files, as in a shell, and over gpukiln's own results.
        let is_visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0
                || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                    || entry.path().ends_with("target/gpukiln"))
        };
        let mut trail = Trail::default();
        // The errors that `flatten` drops are link loops, dead links and folders that cannot be read.
        let entries = WalkDir::new(&start)
            .follow_links(true)
            .max_depth(*depth)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| is_visible(entry) && trail.admits(entry))
            .flatten();
        let mut found: Vec<PathBuf> = entries
            .filter(|entry| entry.depth() > 0 && entry.file_type().is_dir() == folders)
            .filter_map(|entry| {
                let below = entry.path().strip_prefix(&start).ok()?;
                glob.is_match(below).then(|| self.base.as_std_path().join(below))
            })
            .collect();
        found.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        found
    }
}

/// Where a walk has been, by device and inode. `walkdir` sees only a link that points straight at a
/// folder it is in, and so would find `src/a.c` again as `src/up/src/a.c`.
#[derive(Default)]
struct Trail {
    open: Vec<(u64, u64)>,
    /// How often each link has been followed.
    follows: HashMap<(u64, u64), usize>,
}

impl Trail {
    fn admits(&mut self, entry: &walkdir::DirEntry) -> bool {
        if !entry.file_type().is_dir() {
            return true;
        }
        let id = |metadata: Metadata| (metadata.dev(), metadata.ino());
        let Ok(folder) = entry.path().metadata().map(id) else { return false };
        self.open.truncate(entry.depth());
        if self.open.contains(&folder) {
            return false;
        }
        self.open.push(folder);
        !entry.path_is_symlink()
            || entry.path().symlink_metadata().is_ok_and(|link| {
                let follows = self.follows.entry(id(link)).or_default();
                *follows += 1;
                *follows <= MAX_FOLLOWS
            })
    }
}

/// The folders that match an absolute pattern; none for a pattern that is not one.
pub fn folders(pattern: impl AsRef<str>) -> Vec<Utf8PathBuf> {
    let root = Utf8Path::new("/");
    Pattern::new(root, pattern.as_ref()).map(|pattern| pattern.folders(root)).unwrap_or_default()
}

/// Patterns of headers, in which `*` also crosses folders.
pub fn globs<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<GlobSet> {
    let globs = patterns.into_iter().map(|text| {
        check_length(text)?;
        GlobBuilder::new(text).build().map_err(|cause| malformed(text, &cause))
    });
    let globs = globs.collect::<Result<Vec<_>>>()?;
    GlobSet::new(globs).map_err(|_| Error::invalid("these patterns are too many, or too intricate"))
}

fn check_length(text: &str) -> Result<()> {
    if text.len() <= MAX_LENGTH {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a pattern has at most {MAX_LENGTH} bytes, and this has {}",
        text.len()
    ))
    .hint("write a list of several patterns"))
}

fn malformed(text: &str, cause: &globset::Error) -> Error {
    match cause.kind() {
        globset::ErrorKind::Regex(_) => {
            Error::invalid("this pattern is too intricate").hint("write a list of several patterns")
        }
        kind => Error::invalid(format!("`{text}` is not a pattern: {kind}")),
    }
}
