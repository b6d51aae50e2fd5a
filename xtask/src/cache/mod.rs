//! The build cache: results by what decides them, and files by their content.
//!
//! Nothing in it is believed. Entries carry a checksum and files are hashed as they are restored,
//! so whatever a crash, a full disk or a second build leaves behind is at worst a miss.

#[cfg(feature = "remote-cache")]
mod remote;
mod upkeep;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use self::remote::Remote;
use self::upkeep::Counts;
pub use self::upkeep::parse_size;
use crate::context::Context;
use crate::env::Env;
use crate::error::{Error, IoContext, Result};
use crate::event::Event;
use crate::files::{self, Digest};
use crate::look::{Answer, Aspect};
use crate::roots::BUILD;
use crate::sealed;

/// Each layout of files has a folder of its own, `v1` and so on.
const FORMAT: &str = "v1";
/// Part of every key, so that no release finds the entries of another that encodes them otherwise or
/// may have got them wrong. Those are evicted like any that are not used.
pub const GENERATION: &str = "2";
const DEFAULT_LIMIT: u64 = 10_000_000_000;
/// How many results one key keeps, for as many states of its headers.
const RESULTS_PER_KEY: usize = 16;

pub struct Cache {
    shelves: Shelves,
    limit: u64,
    remote: Option<Remote>,
    /// What this process has done and not yet added to the totals on disk.
    counts: Mutex<Counts>,
    /// Removes a scratch cache.
    scratch: Option<files::Scratch>,
}

/// The cache's folder, and what lies where in it.
#[derive(Clone)]
struct Shelves {
    dir: Utf8PathBuf,
}

/// What one run of a command gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    /// What must hold for it to serve, beyond what its key covers.
    pub conditions: Vec<Condition>,
    /// The step's outputs in their order, and then the side outputs.
    pub outputs: Vec<Blob>,
    /// The names of the files that it wrote and that the step does not declare.
    pub side_outputs: Vec<String>,
    pub file_lists: Vec<String>,
    pub log: String,
    pub millis: u32,
    pub peak_memory: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub subject: Subject,
    pub answer: Answer,
}

/// Something about the place where a result is to serve. Files have their stable names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    /// Where a root lies, or the folder that is some levels above it.
    Folder {
        root: String,
        levels: usize,
    },
    /// The variables that choose the language of messages.
    Locale,
    /// The whole environment.
    Ambient,
    /// Where `PATH` leads for this name.
    Program(String),
    /// Whether a side output is there already.
    Place(String),
    File(String, Aspect),
}

impl Stored {
    /// A result from another machine must not be able to write outside the build folder.
    fn may_travel(&self) -> bool {
        let is_inside =
            |name: &String| Utf8Path::new(name).starts_with(BUILD) && !name.contains("..");
        self.side_outputs.iter().all(is_inside)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub is_executable: bool,
}

impl Cache {
    /// The user's cache.
    pub fn open(env: &Env) -> Result<Self> {
        let limit = env.get("GPUKILN_CACHE_SIZE").map(parse_size).transpose();
        let limit =
            limit.map_err(|message| Error::invalid(format!("GPUKILN_CACHE_SIZE: {message}")))?;
        Ok(Self {
            shelves: Shelves { dir: env.cache_dir()?.join(FORMAT) },
            limit: limit.unwrap_or(DEFAULT_LIMIT),
            counts: Mutex::default(),
            remote: None,
            scratch: None,
        })
    }

    /// An empty one that goes with this value, so that equal steps of one build still run once.
    pub fn scratch() -> Result<Self> {
        let scratch = files::scratch_folder()?;
        Ok(Self {
            shelves: Shelves { dir: scratch.to_owned() },
            limit: u64::MAX,
            counts: Mutex::default(),
            remote: None,
            scratch: Some(scratch),
        })
    }

    /// Readies it for a build: says what it cannot use, and shares results through the server that
    /// the environment names, if the network is allowed.
    pub fn connect(&mut self, context: &Context) -> Result<()> {
        if let Some(newer) = self.newer_format() {
            context.observer.notify(Event::Note(&format!(
                "{newer} is a build cache of a newer format, which this gpukiln neither reads nor \
                 shrinks; upgrade gpukiln to use it, or delete it"
            )));
        }
        if !context.offline && self.scratch.is_none() {
            self.remote = Remote::open(context, self.shelves.clone())?;
        }
        Ok(())
    }

    /// The folder beside this one that a later release keeps its results in.
    fn newer_format(&self) -> Option<Utf8PathBuf> {
        let parent = self.shelves.dir.parent().filter(|_| self.scratch.is_none())?;
        let number = |name: &str| name.strip_prefix('v')?.parse::<u32>().ok();
        let entries = parent.read_dir_utf8().ok()?.flatten();
        let newest = entries.max_by_key(|entry| number(entry.file_name()))?;
        (number(newest.file_name()) > number(FORMAT)).then(|| newest.into_path())
    }

    pub fn dir(&self) -> &Utf8Path {
        &self.shelves.dir
    }

    /// Restores the first result that fits. `places` says where its files go, if it does.
    pub fn restore(
        &self,
        key: Digest,
        places: impl Fn(&Stored) -> Option<Vec<Utf8PathBuf>>,
    ) -> Option<Stored> {
        let places = |stored: &Stored| places(stored).filter(|it| it.len() == stored.outputs.len());
        let is_restored = |stored: &Stored| {
            let restore = |(blob, place): (&Blob, Utf8PathBuf)| self.restore_blob(blob, &place);
            places(stored).is_some_and(|places| stored.outputs.iter().zip(places).all(restore))
        };
        let fits = |stored: &Stored| stored.may_travel() && places(stored).is_some();
        let found = (self.results(key).into_iter().find(is_restored))
            .or_else(|| self.fetch(key, fits).filter(is_restored));
        let mut counts = self.counts.lock().unwrap();
        match &found {
            Some(_) => counts.hits += 1,
            None => counts.misses += 1,
        }
        found.inspect(|_| touch(&self.shelves.entry(key)))
    }

    /// Adds a result whose files are at `outputs`.
    pub fn store(&self, key: Digest, stored: Stored, outputs: &[Utf8PathBuf]) -> Result<()> {
        let mut added = 0;
        for (blob, output) in stored.outputs.iter().zip(outputs) {
            added += self.store_blob(blob, output)?;
        }
        if let Some(remote) = self.remote.as_ref().filter(|_| stored.may_travel()) {
            remote.share(key, stored.clone());
        }
        self.enter(key, stored, added)
    }

    /// Copies a result from the remote cache into this one.
    fn fetch(&self, key: Digest, fits: impl Fn(&Stored) -> bool) -> Option<Stored> {
        let (stored, added) = self.remote.as_ref()?.fetch(key, fits)?;
        self.counts.lock().unwrap().remote_hits += 1;
        // Without its entry the result still serves this build.
        _ = self.enter(key, stored.clone(), added);
        Some(stored)
    }

    /// Writes the entry of a result for whose files the cache has grown by `added` bytes.
    fn enter(&self, key: Digest, stored: Stored, added: u64) -> Result<()> {
        let mut results = self.results(key);
        add_result(&mut results, stored);
        let bytes = sealed::encode(&(key, results));
        self.counts.lock().unwrap().bytes += added + bytes.len() as u64;
        files::write_atomically(&self.shelves.entry(key), bytes)
    }

    fn results(&self, key: Digest) -> Vec<Stored> {
        let entry = fs::read(self.shelves.entry(key))
            .ok()
            .and_then(|bytes| sealed::decode::<(Digest, Vec<Stored>)>(&bytes));
        entry.filter(|(own_key, _)| *own_key == key).map(|(_, results)| results).unwrap_or_default()
    }

    fn restore_blob(&self, blob: &Blob, output: &Utf8Path) -> bool {
        let path = self.shelves.file(blob);
        let Ok(mut file) = File::open(&path) else { return false };
        let written = files::create_parent(output)
            .and_then(|()| files::replace(output, &mut file, blob.is_executable));
        if written.is_err() {
            return false;
        }
        if files::digest_file(output).ok() != Some(blob.digest) {
            [&*path, output].iter().for_each(|damaged| _ = fs::remove_file(damaged));
            return false;
        }
        _ = file.set_modified(SystemTime::now());
        true
    }

    /// Returns how many bytes the cache grew by.
    fn store_blob(&self, blob: &Blob, output: &Utf8Path) -> Result<u64> {
        let path = self.shelves.file(blob);
        if self.shelves.has(blob) {
            touch(&path);
            return Ok(0);
        }
        files::create_parent(&path)?;
        let copy = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            let size = io::copy(&mut File::open(output)?, file.as_file_mut())?;
            file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
            file.persist(&path)?;
            Ok(size)
        };
        copy().cannot("write", &path)
    }
}

impl Shelves {
    fn entry(&self, key: Digest) -> Utf8PathBuf {
        self.path("entries", key)
    }

    fn file(&self, blob: &Blob) -> Utf8PathBuf {
        self.path("files", blob.digest)
    }

    fn has(&self, blob: &Blob) -> bool {
        files::digest_file(&self.file(blob)).ok() == Some(blob.digest)
    }

    fn path(&self, shelf: &str, digest: Digest) -> Utf8PathBuf {
        let name = digest.to_hex();
        self.dir.join(shelf).join(&name[..2]).join(&name[2..])
    }
}

impl AsRef<Self> for Stored {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Puts `new` first, in place of any result of the same circumstances.
fn add_result<T: AsRef<Stored>>(results: &mut Vec<T>, new: T) {
    results.retain(|old| old.as_ref().conditions != new.as_ref().conditions);
    results.insert(0, new);
    results.truncate(RESULTS_PER_KEY);
}

/// Eviction goes by modification time, as access times are often not kept.
fn touch(path: &Utf8Path) {
    _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Stands in for the remote cache in a library built without it.
#[cfg(not(feature = "remote-cache"))]
mod remote {
    use super::{Context, Digest, Result, Shelves, Stored};

    pub enum Remote {}

    impl Remote {
        pub fn open(_: &Context, _: Shelves) -> Result<Option<Self>> {
            Ok(None)
        }

        pub fn fetch(&self, _: Digest, _: impl Fn(&Stored) -> bool) -> Option<(Stored, u64)> {
            match *self {}
        }

        pub fn share(&self, _: Digest, _: Stored) {}

        pub fn flush(&self) {}
    }
}
