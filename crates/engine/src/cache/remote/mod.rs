//! A cache on an HTTP server, in the layout of Bazel's: entries in `ac`, and files in `cas` under
//! their SHA-256.
//!
//! It only feeds the local cache and is fed from it, so what it sends meets the same checks as any
//! local result. Whatever goes wrong with it is one warning and a miss.

mod http;
mod uploads;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::temporary::{self, Draft};
use gpukiln_base::{Context, Digest, Error, Observer, Result, files, sealed};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

pub use self::http::ADDRESS;
use self::http::{Fault, Server};
use self::uploads::Uploads;
use super::disk::{FORMAT, Shelves};
use super::stored::add_result;
use super::{Blob, Cache, DiskCache, Places, Stored};
use crate::roots::BUILD;

const READ_ONLY: &str = "GPUKILN_REMOTE_CACHE_READ_ONLY";
const LARGEST_ENTRY: u64 = 64 << 20;
const LARGEST_FILE: u64 = 4 << 30;
/// No step takes a day. Larger figures from elsewhere could overflow a sum.
const MOST_MILLIS: u32 = 86_400_000;

pub struct RemoteCache {
    disk: DiskCache,
    link: Arc<Link>,
    uploads: Uploads,
}

/// What the build's threads and the uploading ones share.
struct Link {
    server: Server,
    shelves: Shelves,
    observer: Arc<dyn Observer>,
    reads: AtomicBool,
    writes: AtomicBool,
    has_warned: AtomicBool,
}

/// A result as the server holds it.
#[derive(Serialize, Deserialize)]
struct Shared {
    stored: Stored,
    /// One for each output.
    files: Vec<SharedFile>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SharedFile {
    sha256: [u8; 32],
    size: u64,
}

impl AsRef<Stored> for Shared {
    fn as_ref(&self) -> &Stored {
        &self.stored
    }
}

impl RemoteCache {
    /// Nothing is sent yet.
    pub fn open(context: &Context, address: &str, disk: DiskCache) -> Result<Self> {
        let env = &context.env;
        let writes = match env.get(READ_ONLY) {
            None | Some("0" | "false") => true,
            Some("1" | "true") => false,
            Some(other) => {
                return Err(Error::invalid(format!("{READ_ONLY}: `{other}` is not a switch"))
                    .hint("set it to `1` or `true`, or to `0` or `false`"));
            }
        };
        let link = Link {
            server: Server::new(address, env)?,
            shelves: disk.shelves.clone(),
            observer: context.observer.clone(),
            reads: true.into(),
            writes: writes.into(),
            has_warned: false.into(),
        };
        Ok(Self { disk, link: Arc::new(link), uploads: Uploads::default() })
    }

    /// Copies the first result that fits into the local cache.
    fn fetch(&self, key: Digest, places: &Places<'_>) -> Option<Stored> {
        let link = Some(&self.link).filter(|link| link.reads.load(Relaxed))?;
        let fits = |stored: &Stored| {
            may_travel(stored) && places(stored).is_some_and(|it| it.len() == stored.outputs.len())
        };
        let (stored, added) = link.fetch(key, fits).inspect_err(|it| link.give_up(it)).ok()??;
        self.disk.counts.lock().unwrap().remote_hits += 1;
        // Without its entry the result still serves this build.
        _ = self.disk.enter(key, stored.clone(), added);
        Some(stored)
    }
}

impl Cache for RemoteCache {
    fn restore(&self, key: Digest, places: &Places<'_>) -> Option<Stored> {
        self.disk.restore_or(key, places, || self.fetch(key, places))
    }

    /// The result is sent while the build goes on.
    fn store(&self, key: Digest, stored: Stored, outputs: &[Utf8PathBuf]) -> Result<()> {
        self.disk.store(key, stored.clone(), outputs)?;
        let link = self.link.clone();
        if link.writes.load(Relaxed) && may_travel(&stored) {
            self.uploads.add(move || {
                if link.writes.load(Relaxed) {
                    link.send(key, stored).unwrap_or_else(|fault| link.give_up(&fault));
                }
            });
        }
        Ok(())
    }

    fn peak_memory(&self, step: Digest) -> Option<u64> {
        self.disk.peak_memory(step)
    }

    fn keep_peak_memory(&self, step: Digest, bytes: u64) {
        self.disk.keep_peak_memory(step, bytes);
    }

    fn settle(&self) -> Result<()> {
        self.uploads.wait();
        self.disk.settle()
    }

    fn folder(&self) -> &Utf8Path {
        self.disk.folder()
    }
}

/// A result from another machine must not be able to write outside the build folder.
fn may_travel(stored: &Stored) -> bool {
    let is_inside = |name: &String| Utf8Path::new(name).starts_with(BUILD) && !name.contains("..");
    stored.side_outputs.iter().all(is_inside)
}

impl Link {
    /// Brings the files of the first result that `fits` into the local cache. Returns that result,
    /// and how many bytes came.
    fn fetch(
        &self,
        key: Digest,
        fits: impl Fn(&Stored) -> bool,
    ) -> Result<Option<(Stored, u64)>, Fault> {
        let found = self.results(key)?.into_iter().find(|shared| fits(&shared.stored));
        let Some(Shared { stored, files }) = found else { return Ok(None) };
        let mut bytes = 0;
        for (blob, file) in stored.outputs.iter().zip(&files) {
            if !self.shelves.has(blob) {
                // A server evicts files without regard to the entries that name them.
                if !self.download(blob, file)? {
                    return Ok(None);
                }
                bytes += file.size;
            }
        }
        Ok(Some((stored, bytes)))
    }

    fn results(&self, key: Digest) -> Result<Vec<Shared>, Fault> {
        let mut bytes = Vec::new();
        match self.server.get(["ac", &entry_name(key)], LARGEST_ENTRY, &mut bytes)? {
            true => decode(key, &bytes).ok_or(Fault::Damaged),
            false => Ok(vec![]),
        }
    }

    /// Returns whether the server has the file. Only one that is whole and right gets a name here.
    fn download(&self, blob: &Blob, expected: &SharedFile) -> Result<bool, Fault> {
        let path = self.shelves.file(blob);
        files::create_parent(&path).map_err(|_| Fault::Local)?;
        temporary::sweep_beside(&path);
        let draft = Draft::of(&path)?;
        let mut sink = Hashing::new(draft.file());
        if !self.server.get(["cas", &hex::encode(expected.sha256)], expected.size, &mut sink)? {
            return Ok(false);
        }
        let (digest, received) = sink.finish();
        if digest != blob.digest || received != *expected {
            return Err(Fault::Damaged);
        }
        draft.finish(0o644)?;
        Ok(true)
    }

    /// The files go first, so that nobody finds an entry without them.
    fn send(&self, key: Digest, stored: Stored) -> Result<(), Fault> {
        let files = stored.outputs.iter().map(|blob| self.upload(blob, self.shelves.file(blob)));
        let files = files.collect::<Result<_, _>>()?;
        // Two machines that do this at once lose one result, which is a miss and no worse.
        let mut results = match self.results(key) {
            Err(Fault::Damaged) => vec![],
            other => other?,
        };
        add_result(&mut results, Shared { stored, files });
        self.server.put_bytes(["ac", &entry_name(key)], sealed::encode(&(key, results)))
    }

    fn upload(&self, blob: &Blob, path: Utf8PathBuf) -> Result<SharedFile, Fault> {
        let (mut file, mut sink) = (File::open(path)?, Hashing::new(io::sink()));
        io::copy(&mut file, &mut sink)?;
        file.rewind()?;
        let (digest, shared) = sink.finish();
        if digest != blob.digest || shared.size > LARGEST_FILE {
            return Err(Fault::Local);
        }
        self.server.put_file(["cas", &hex::encode(shared.sha256)], file, shared.size)?;
        Ok(shared)
    }

    /// Stops what can no longer work. After damage it goes on writing, which mends the server.
    fn give_up(&self, fault: &Fault) {
        let without = "building without it";
        let (what, consequence, stopped): (String, _, &[&AtomicBool]) = match fault {
            Fault::Local => return,
            Fault::Damaged => (
                "sent something that fails its hash".into(),
                "building without its results",
                &[&self.reads],
            ),
            Fault::RefusedUpload(StatusCode::PAYLOAD_TOO_LARGE) => {
                ("takes no large files (413)".into(), "those results are not shared", &[])
            }
            Fault::RefusedUpload(status) => (
                format!("refuses uploads ({status})"),
                "reading from it only, as GPUKILN_REMOTE_CACHE_READ_ONLY=1 would",
                &[&self.writes],
            ),
            Fault::Refused(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => (
                format!("answers {status} (is GPUKILN_REMOTE_CACHE_TOKEN right?)"),
                without,
                &[&self.reads, &self.writes],
            ),
            Fault::Refused(status) => {
                (format!("answers {status}"), without, &[&self.reads, &self.writes])
            }
            Fault::Slow => ("is too slow".into(), without, &[&self.reads, &self.writes]),
            Fault::Unreachable(cause) => {
                (format!("cannot be reached ({cause})"), without, &[&self.reads, &self.writes])
            }
        };
        stopped.iter().for_each(|flag| flag.store(false, Relaxed));
        if !self.has_warned.swap(true, Relaxed) {
            let name = self.server.name();
            self.observer.warn(&format!("the remote cache {name} {what}; {consequence}"));
        }
    }
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Local
    }
}

/// The results in an entry, if it is whole, is the entry of `key`, and asks nothing absurd.
fn decode(key: Digest, bytes: &[u8]) -> Option<Vec<Shared>> {
    let (own_key, results) = sealed::decode::<(Digest, Vec<Shared>)>(bytes)?;
    let is_sound = |Shared { stored, files }: &Shared| {
        stored.outputs.len() == files.len()
            && stored.millis <= MOST_MILLIS
            && files.iter().all(|file| file.size <= LARGEST_FILE)
    };
    (own_key == key && results.iter().all(is_sound)).then_some(results)
}

/// Releases keep apart, so that a fleet in the middle of an upgrade sees no damage.
fn entry_name(key: Digest) -> String {
    hex::encode(Sha256::digest(format!("gpukiln {} {FORMAT} {key}", env!("CARGO_PKG_VERSION"))))
}

/// Names what passes through it, for the local cache and for the server.
struct Hashing<W> {
    inner: W,
    blake3: blake3::Hasher,
    sha256: Sha256,
}

impl<W> Hashing<W> {
    fn new(inner: W) -> Self {
        Self { inner, blake3: blake3::Hasher::new(), sha256: Sha256::new() }
    }

    fn finish(self) -> (Digest, SharedFile) {
        let sha256 = self.sha256.finalize().into();
        (self.blake3.finalize(), SharedFile { sha256, size: self.blake3.count() })
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write_all(bytes)?;
        self.blake3.update(bytes);
        self.sha256.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_with_a_good_checksum_must_still_make_sense() {
        let key = blake3::hash(b"key");
        let entry = |outputs: usize, millis: u32, size: u64| {
            let stored = Stored {
                conditions: vec![],
                side_outputs: vec![],
                file_lists: vec![],
                outputs: vec![Blob { digest: key, is_executable: false }; outputs],
                log: String::new(),
                millis,
                peak_memory: 0,
            };
            let files = vec![SharedFile { sha256: [0; 32], size }];
            sealed::encode(&(key, vec![Shared { stored, files }]))
        };
        assert!(decode(key, &entry(1, 1, 1)).is_some());
        assert!(decode(blake3::hash(b"another"), &entry(1, 1, 1)).is_none());
        for absurd in [entry(2, 1, 1), entry(1, u32::MAX, 1), entry(1, 1, u64::MAX)] {
            assert!(decode(key, &absurd).is_none());
        }
    }
}
