//! A cache in a folder of this machine.

use std::fs::{self, File};
use std::io;
use std::sync::Mutex;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::temporary::{self, Draft};
use gpukiln_base::{Digest, Env, Error, IoContext, Result, Scratch, files, sealed, size};

use super::eviction::Counts;
use super::stored::add_result;
use super::{Blob, Cache, Places, Stored};

/// Each layout of files has a folder of its own, `v1` and so on.
pub(super) const FORMAT: &str = "v1";
const DEFAULT_LIMIT: u64 = 10_000_000_000;

pub struct DiskCache {
    pub(super) shelves: Shelves,
    pub(super) limit: u64,
    /// What this process has done and not yet added to the totals on disk.
    pub(super) counts: Mutex<Counts>,
    /// Removes a scratch cache.
    _scratch: Option<Scratch>,
}

/// The cache's folder, and what lies where in it.
#[derive(Clone)]
pub(super) struct Shelves {
    pub dir: Utf8PathBuf,
}

impl Cache for DiskCache {
    fn restore(&self, key: Digest, places: &Places<'_>) -> Option<Stored> {
        self.restore_or(key, places, || None)
    }

    fn store(&self, key: Digest, stored: Stored, outputs: &[Utf8PathBuf]) -> Result<()> {
        let mut added = 0;
        for (blob, output) in stored.outputs.iter().zip(outputs) {
            added += self.store_blob(blob, output)?;
        }
        self.enter(key, stored, added)
    }

    fn peak_memory(&self, step: Digest) -> Option<u64> {
        sealed::decode(&fs::read(self.shelves.path("peaks", step)).ok()?)
    }

    fn keep_peak_memory(&self, step: Digest, bytes: u64) {
        // Without it, the next checkout guesses.
        _ = files::write_atomically(&self.shelves.path("peaks", step), sealed::encode(&bytes));
    }

    fn settle(&self) -> Result<()> {
        self.add_counts_and_evict()
    }

    fn folder(&self) -> &Utf8Path {
        &self.shelves.dir
    }
}

impl DiskCache {
    /// The user's cache.
    pub fn open(env: &Env) -> Result<Self> {
        let limit = env.get("GPUKILN_CACHE_SIZE").map(size::parse).transpose();
        let limit =
            limit.map_err(|message| Error::invalid(format!("GPUKILN_CACHE_SIZE: {message}")))?;
        Ok(Self {
            shelves: Shelves { dir: env.cache_dir()?.join(FORMAT) },
            limit: limit.unwrap_or(DEFAULT_LIMIT),
            counts: Mutex::default(),
            _scratch: None,
        })
    }

    /// An empty one that goes with this value.
    pub(super) fn scratch() -> Result<Self> {
        let scratch = Scratch::new()?;
        Ok(Self {
            shelves: Shelves { dir: scratch.to_owned() },
            limit: u64::MAX,
            counts: Mutex::default(),
            _scratch: Some(scratch),
        })
    }

    /// The folder beside this one that a later release keeps its results in.
    pub(super) fn newer_format(&self) -> Option<Utf8PathBuf> {
        let parent = self.shelves.dir.parent()?;
        let number = |name: &str| name.strip_prefix('v')?.parse::<u32>().ok();
        let entries = parent.read_dir_utf8().ok()?.flatten();
        let newest = entries.max_by_key(|entry| number(entry.file_name()))?;
        (number(newest.file_name()) > number(FORMAT)).then(|| newest.into_path())
    }

    /// Like [`Cache::restore`]. If no result here fits, `fetch` may bring one in.
    pub(super) fn restore_or(
        &self,
        key: Digest,
        places: &Places<'_>,
        fetch: impl FnOnce() -> Option<Stored>,
    ) -> Option<Stored> {
        let is_restored = |stored: &Stored| {
            let restore = |(blob, place): (&Blob, Utf8PathBuf)| self.restore_blob(blob, &place);
            let places = places(stored).filter(|it| it.len() == stored.outputs.len());
            places.is_some_and(|places| stored.outputs.iter().zip(places).all(restore))
        };
        let here = self.results(key).into_iter().find(is_restored);
        let found = here.or_else(|| fetch().filter(is_restored));
        let mut counts = self.counts.lock().unwrap();
        match &found {
            Some(_) => counts.hits += 1,
            None => counts.misses += 1,
        }
        found.inspect(|_| touch(&self.shelves.entry(key)))
    }

    /// Writes the entry of a result for whose files the cache has grown by `added` bytes.
    pub(super) fn enter(&self, key: Digest, stored: Stored, added: u64) -> Result<()> {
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
        temporary::sweep_beside(&path);
        let copy = || {
            let draft = Draft::of(&path)?;
            let size = io::copy(&mut File::open(output)?, &mut draft.file())?;
            draft.finish(0o644).map(|()| size)
        };
        copy().cannot("write", &path)
    }
}

impl Shelves {
    fn entry(&self, key: Digest) -> Utf8PathBuf {
        self.path("entries", key)
    }

    pub fn file(&self, blob: &Blob) -> Utf8PathBuf {
        self.path("files", blob.digest)
    }

    pub fn has(&self, blob: &Blob) -> bool {
        files::digest_file(&self.file(blob)).ok() == Some(blob.digest)
    }

    fn path(&self, shelf: &str, digest: Digest) -> Utf8PathBuf {
        let name = digest.to_hex();
        self.dir.join(shelf).join(&name[..2]).join(&name[2..])
    }
}

/// Eviction goes by modification time, as access times are often not kept.
fn touch(path: &Utf8Path) {
    _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}
