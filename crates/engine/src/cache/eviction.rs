//! Keeps the cache within its size, and counts what it has done.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use camino::Utf8PathBuf;
use gpukiln_base::{Result, files, sealed, temporary};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::DiskCache;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub hits: u64,
    /// The hits that came from the remote cache.
    pub remote_hits: u64,
    pub misses: u64,
    /// A running total that is never too low, so that most builds need not measure the cache.
    pub bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Stats {
    pub dir: Utf8PathBuf,
    pub entries: usize,
    pub bytes: u64,
    pub limit: u64,
    pub hits: u64,
    /// The hits that came from the remote cache.
    pub remote_hits: u64,
    pub misses: u64,
}

struct Item {
    used: SystemTime,
    size: u64,
    path: PathBuf,
}

impl DiskCache {
    /// Adds this process's counts to the totals, and evicts if the cache has outgrown its limit.
    pub(super) fn add_counts_and_evict(&self) -> Result<()> {
        let own = std::mem::take(&mut *self.counts.lock().unwrap());
        if own == Counts::default() {
            return Ok(());
        }
        self.update_totals(|totals| {
            *totals = Counts {
                hits: totals.hits + own.hits,
                remote_hits: totals.remote_hits + own.remote_hits,
                misses: totals.misses + own.misses,
                bytes: totals.bytes + own.bytes,
            };
            if totals.bytes > self.limit {
                // Some room to spare, or every build from now on would evict.
                totals.bytes = self.evict(self.limit / 10 * 9);
            }
        })
    }

    /// Removes what was used longest ago until `limit` is met; the cache's own, by default.
    pub fn collect_garbage(&self, limit: Option<u64>) -> Result<()> {
        self.update_totals(|totals| totals.bytes = self.evict(limit.unwrap_or(self.limit)))
    }

    pub fn stats(&self) -> Stats {
        let (entries, Counts { hits, remote_hits, misses, .. }) =
            (self.items("entries"), self.totals().unwrap_or_default());
        let bytes = entries.iter().chain(&self.items("files")).map(|item| item.size).sum();
        Stats {
            dir: self.shelves.dir.clone(),
            entries: entries.len(),
            bytes,
            limit: self.limit,
            hits,
            remote_hits,
            misses,
        }
    }

    /// Returns the size that remains.
    fn evict(&self, limit: u64) -> u64 {
        let mut items =
            Vec::from_iter(["entries", "files", "peaks"].into_iter().flat_map(|it| self.items(it)));
        items.sort_by_key(|item| item.used);
        let mut size: u64 = items.iter().map(|item| item.size).sum();
        for item in items {
            if (size > limit || limit == 0) && fs::remove_file(&item.path).is_ok() {
                size -= item.size;
            }
        }
        size
    }

    fn items(&self, shelf: &str) -> Vec<Item> {
        let files =
            WalkDir::new(self.shelves.dir.join(shelf)).into_iter().flatten().filter(|entry| {
                // The rest of a hash, or what a crash left of a file that was being written.
                let name = entry.file_name().to_string_lossy();
                entry.file_type().is_file()
                    && (files::is_hash(&name, 62)
                        || name.starts_with(".tmp")
                        || name.starts_with(temporary::PREFIX))
            });
        let items = files.filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some(Item {
                used: metadata.modified().ok()?,
                size: metadata.len(),
                path: entry.into_path(),
            })
        });
        items.collect()
    }

    fn totals(&self) -> Option<Counts> {
        sealed::decode(&fs::read(self.shelves.dir.join("totals")).ok()?)
    }

    fn update_totals(&self, change: impl FnOnce(&mut Counts)) -> Result<()> {
        let _guard = files::lock(&self.shelves.dir.join("lock"), || {})?;
        let mut totals = self
            .totals()
            .unwrap_or_else(|| Counts { bytes: self.stats().bytes, ..Counts::default() });
        change(&mut totals);
        files::write_atomically(&self.shelves.dir.join("totals"), sealed::encode(&totals))
    }
}
