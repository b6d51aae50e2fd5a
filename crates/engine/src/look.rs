//! The questions that a step asks of the file system. While they all have the answers that they had,
//! the step would do again what it did.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Fingerprint, Stamp, files, platform};
use serde::{Deserialize, Serialize};

/// What is asked about a path. Only `Link` does not follow a link at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Aspect {
    /// A file's bytes.
    Content,
    /// Whether it is a folder, a program or another file.
    Kind,
    /// Whether there is anything of this name, and where it leads if it is a link.
    Link,
    /// The names in a folder.
    Listing,
    /// What `-march=native` means on this machine. It has no path.
    Processor,
}

/// `None` where there is nothing.
pub type Answer = Option<Digest>;

pub const FOLDER: Answer = Some(Digest::from_bytes([1; 32]));
pub const PROGRAM: Answer = Some(Digest::from_bytes([2; 32]));
pub const FILE: Answer = Some(Digest::from_bytes([3; 32]));
pub const NO_LINK: Answer = Some(Digest::from_bytes([4; 32]));

/// As the kernel has it.
const MOST_LINKS: usize = 40;

impl Aspect {
    /// The answer now. A listing leaves out the entries that are `hidden`.
    pub fn answer(self, path: &Utf8Path, hidden: &[Utf8PathBuf]) -> Answer {
        match self {
            Self::Content if path.is_dir() => FOLDER,
            Self::Content => files::digest_file(path).ok(),
            Self::Kind => kind(&fs::metadata(path).ok()?),
            Self::Link if !fs::symlink_metadata(path).ok()?.is_symlink() => NO_LINK,
            Self::Link => {
                Some(blake3::hash(fs::read_link(path).ok()?.as_os_str().as_encoded_bytes()))
            }
            Self::Listing => {
                let mut listing = Fingerprint::default();
                for (name, is_dir) in entries(path)? {
                    if !hidden.iter().any(|entry| path.as_std_path().join(&name) == *entry) {
                        listing.add(name.as_encoded_bytes()).add([u8::from(is_dir)]);
                    }
                }
                Some(listing.finish())
            }
            Self::Processor => Some(blake3::hash(platform::processor_model().as_bytes())),
        }
    }
}

pub fn kind(metadata: &Metadata) -> Answer {
    match metadata.permissions().mode() & 0o111 {
        _ if metadata.is_dir() => FOLDER,
        0 => FILE,
        _ => PROGRAM,
    }
}

/// Python keeps compiled copies of a script's modules there, and checks them against their sources.
pub const BYTECODE_FOLDER: &str = "__pycache__";

/// The names in a folder, sorted, each with whether it is a folder.
pub fn entries(dir: &Utf8Path) -> Option<Vec<(OsString, bool)>> {
    let entries = fs::read_dir(dir).ok()?.flatten();
    let mut entries: Vec<_> = entries
        .map(|it| (it.file_name(), it.file_type().is_ok_and(|kind| kind.is_dir())))
        .collect();
    entries.retain(|(name, _)| name != BYTECODE_FOLDER);
    entries.sort();
    Some(entries)
}

/// The links that are followed on the way to `path`.
pub fn links_along(path: &Utf8Path) -> Vec<Utf8PathBuf> {
    let (mut links, mut ways) = (vec![], vec![path.to_owned()]);
    while let Some(way) = ways.pop().filter(|_| links.len() < MOST_LINKS) {
        for link in way.ancestors().filter(|part| part.is_symlink()) {
            if !links.iter().any(|known| known == link) {
                links.push(link.to_owned());
                ways.extend(link.read_link_utf8().map(|target| link.with_file_name(target)));
            }
        }
    }
    links
}

/// Without `.` and doubled slashes. A `..` stays, as it may follow a link.
pub fn tidy(path: &Utf8Path) -> Utf8PathBuf {
    path.components().filter(|part| *part != Utf8Component::CurDir).collect()
}

/// One question of a step, and what held when it asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Look {
    /// Absolute, and by the way that the step took.
    pub path: Utf8PathBuf,
    pub aspect: Aspect,
    /// If either is different when the step has ended, it may have seen anything.
    pub stamp: Option<Stamp>,
    pub answer: Option<Answer>,
}

impl Look {
    /// Asks now. Whatever is asked about a name that is not there, it is the same question.
    pub fn take(path: Utf8PathBuf, aspect: Aspect) -> Self {
        let itself = fs::symlink_metadata(&path);
        let is_link = itself.as_ref().is_ok_and(Metadata::is_symlink);
        let behind = if is_link { fs::metadata(&path) } else { itself };
        let (aspect, stamp, answer) = match (aspect, behind) {
            (Aspect::Processor, _) => (aspect, None, None),
            (_, Err(_)) if !is_link => (Aspect::Link, None, Some(None)),
            (Aspect::Link, _) if !is_link => (aspect, None, Some(NO_LINK)),
            (Aspect::Content, Ok(file)) if file.is_file() => {
                (aspect, Some(Stamp::from(&file)), None)
            }
            (Aspect::Content | Aspect::Kind, Ok(other)) => (Aspect::Kind, None, Some(kind(&other))),
            (Aspect::Listing, Ok(folder)) => (aspect, Some(Stamp::from(&folder)), None),
            _ => (aspect, None, Some(aspect.answer(&path, &[]))),
        };
        Self { path, aspect, stamp, answer }
    }

    /// A second edit within a tick of the clock leaves the same stamp, so such a file is hashed.
    pub fn hash_if_new(&mut self) {
        if self.aspect == Aspect::Content && self.stamp.is_some_and(|it| !it.is_settled()) {
            self.answer = Some(self.aspect.answer(&self.path, &[]));
        }
    }

    pub fn found_nothing(&self) -> bool {
        self.answer == Some(None)
    }
}
