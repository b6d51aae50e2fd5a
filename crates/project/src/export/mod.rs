//! Files for people and tools that do not run gpukiln.

mod compile_commands;
mod consumer;
mod make;
#[cfg(feature = "schema")]
mod schema;
mod starter;

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, files};

pub use self::compile_commands::{compile_commands, keep_fresh, refresh_compile_commands};
pub use self::consumer::add_consumer_files;
pub use self::make::makefile;
#[cfg(feature = "schema")]
pub use self::schema::schemas;
pub use self::starter::starter;

/// The first line of a file that a later export may replace.
const MARK: &str =
    "# Written by `gpukiln export make`. To change it, change gpukiln.toml and export again.";

/// The files of one export, by their place in its folder.
#[derive(Default)]
pub struct Export {
    /// What can be committed, and so checked.
    pub shipped: BTreeMap<Utf8PathBuf, String>,
    /// What describes this machine.
    pub local: BTreeMap<Utf8PathBuf, String>,
    /// They are a start for the user's own work, and so never replace anything.
    pub is_starter: bool,
}

impl Export {
    pub fn single(name: &str, text: String) -> Self {
        Self { shipped: [(name.into(), text)].into(), ..Self::default() }
    }

    pub fn names(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.shipped.keys().chain(self.local.keys())
    }

    /// Writes all of them, or none if one would replace the user's own work.
    pub fn write(&self, out: &Utf8Path) -> Result<()> {
        let all =
            || self.shipped.iter().chain(&self.local).map(|(name, text)| (out.join(name), text));
        for (path, text) in all().filter(|(_, text)| self.is_starter || text.starts_with(MARK)) {
            let is_ours = |present: Vec<u8>| match self.is_starter {
                true => present == text.as_bytes(),
                false => present.starts_with(MARK.as_bytes()),
            };
            if path.symlink_metadata().is_ok() && !fs::read(&path).is_ok_and(is_ours) {
                return Err(Error::invalid(format!(
                    "{path} exists, and is not this export's to replace"
                ))
                .hint("move it away, or choose another --out"));
            }
        }
        all().try_for_each(|(path, text)| files::write_for_user(&path, text))
    }

    /// The files in `out` that are missing or differ.
    pub fn outdated(&self, out: &Utf8Path) -> Vec<Utf8PathBuf> {
        let paths = self.shipped.iter().map(|(name, text)| (out.join(name), text));
        paths
            .filter(|(path, text)| !files::has_content(path, text.as_bytes()))
            .map(|(path, _)| path)
            .collect()
    }
}
