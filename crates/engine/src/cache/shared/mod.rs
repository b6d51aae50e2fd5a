//! A cache on a server. An entry is a blob, which an `ActionResult` names beside the newest
//! result's files, so that any server for Bazel takes it and keeps those files with it.
//!
//! It only feeds the local cache and is fed from it, so what it sends meets the same checks as any
//! local result. Whatever goes wrong with it is one warning and a miss.

mod uploads;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::temporary::{self, Draft};
use gpukiln_base::{Digest, Env, Error, Result, files, sealed};
use serde::{Deserialize, Serialize};

use self::uploads::Uploads;
use super::disk::{FORMAT, Shelves};
use super::stored::add_result;
use super::{Blob, Cache, DiskCache, Places, Stored};
use crate::remote::{BlobId, Content, Endpoint, Fault, Payload, api};
use crate::roots::BUILD;

const READ_ONLY: &str = "GPUKILN_REMOTE_CACHE_READ_ONLY";
const LARGEST_ENTRY: u64 = 64 << 20;
/// The entry's path in its `ActionResult`.
const ENTRY: &str = "entry";
/// No step takes a day. Larger figures from elsewhere could overflow a sum.
const MOST_MILLIS: u32 = 86_400_000;

pub struct RemoteCache {
    disk: DiskCache,
    link: Arc<Link>,
    uploads: Uploads,
}

/// What the build's threads and the uploading ones share.
struct Link {
    server: Arc<Endpoint>,
    shelves: Shelves,
    reads: AtomicBool,
    writes: AtomicBool,
}

/// A result as the server holds it.
#[derive(Serialize, Deserialize)]
struct Shared {
    stored: Stored,
    /// One for each output.
    files: Vec<BlobId>,
}

impl AsRef<Stored> for Shared {
    fn as_ref(&self) -> &Stored {
        &self.stored
    }
}

impl RemoteCache {
    /// Nothing is sent yet.
    pub fn open(env: &Env, server: Arc<Endpoint>, disk: DiskCache) -> Result<Self> {
        let writes = match env.get(READ_ONLY) {
            None | Some("0" | "false") => true,
            Some("1" | "true") => false,
            Some(other) => {
                return Err(Error::invalid(format!("{READ_ONLY}: `{other}` is not a switch"))
                    .hint("set it to `1` or `true`, or to `0` or `false`"));
            }
        };
        let link = Link {
            server,
            shelves: disk.shelves.clone(),
            reads: true.into(),
            writes: writes.into(),
        };
        Ok(Self { disk, link: Arc::new(link), uploads: Uploads::default() })
    }

    /// Copies the first result that fits into the local cache.
    fn fetch(&self, key: Digest, places: &Places<'_>) -> Option<Stored> {
        let link = Some(&self.link).filter(|link| link.may(&link.reads))?;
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
        if link.may(&link.writes) && may_travel(&stored) {
            self.uploads.add(move || {
                if link.may(&link.writes) {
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
    fn may(&self, act: &AtomicBool) -> bool {
        act.load(Relaxed) && !self.server.is_lost()
    }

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
                if !self.download(blob, *file)? {
                    return Ok(None);
                }
                bytes += file.size;
            }
        }
        Ok(Some((stored, bytes)))
    }

    fn results(&self, key: Digest) -> Result<Vec<Shared>, Fault> {
        let [_, action] = action_for(key);
        let Some(result) = self.server.storage.result_of(action.id)? else { return Ok(vec![]) };
        let entry = result.output_files.iter().find(|file| file.path == ENTRY);
        let entry = BlobId::from_api(entry.and_then(|file| file.digest.as_ref()))?;
        if entry.size > LARGEST_ENTRY {
            return Err(Fault::Damaged);
        }
        let mut bytes = vec![];
        match self.server.receive(entry, &mut bytes)? {
            Some(_) => decode(key, &bytes).ok_or(Fault::Damaged),
            None => Ok(vec![]),
        }
    }

    /// Returns whether the server has the file. Only one that is whole and right gets a name here.
    fn download(&self, blob: &Blob, id: BlobId) -> Result<bool, Fault> {
        let path = self.shelves.file(blob);
        files::create_parent(&path)?;
        temporary::sweep_beside(&path);
        let draft = Draft::of(&path)?;
        match self.server.receive(id, draft.file())? {
            None => Ok(false),
            Some(digest) if digest != blob.digest => Err(Fault::Damaged),
            Some(_) => Ok(draft.finish(0o644).map(|()| true)?),
        }
    }

    /// The files go first, so that nobody finds an entry without them.
    fn send(&self, key: Digest, stored: Stored) -> Result<(), Fault> {
        let storage = &self.server.storage;
        if !storage.takes_results()? {
            self.writes.store(false, Relaxed);
            return Ok(());
        }
        let payloads = stored.outputs.iter().map(|blob| self.payload(blob));
        let mut payloads = payloads.collect::<Result<Vec<_>, _>>()?;
        let files = Vec::from_iter(payloads.iter().map(|payload| payload.id));
        // Two machines that do this at once lose one result, which is a miss and no worse.
        let mut results = match self.results(key) {
            Err(Fault::Damaged) => vec![],
            other => other?,
        };
        add_result(&mut results, Shared { stored, files: files.clone() });
        let entry = Payload::bytes(sealed::encode(&(key, results)));

        let numbered = files.iter().zip(0..).map(|(id, number)| (format!("file-{number}"), *id));
        let listed =
            [(ENTRY.to_owned(), entry.id)].into_iter().chain(numbered).map(|(path, id)| {
                api::OutputFile { path, digest: Some(id.to_api()), ..Default::default() }
            });
        let result = api::ActionResult { output_files: listed.collect(), ..Default::default() };
        let [command, action] = action_for(key);
        let name = action.id;
        payloads.push(entry);
        payloads.extend([command, action].into_iter().filter(|_| storage.wants_actions()));
        self.server.send(&payloads)?;
        storage.set_result_of(name, &result)
    }

    fn payload(&self, blob: &Blob) -> Result<Payload, Fault> {
        let path = self.shelves.file(blob);
        let (digest, id) = BlobId::of_file(&path)?;
        let is_fit = digest == blob.digest && id.is_sound();
        is_fit.then_some(Payload { id, content: Content::File(path, None) }).ok_or(Fault::Local)
    }

    /// Stops what can no longer work. After damage it goes on writing, which mends the server.
    fn give_up(&self, fault: &Fault) {
        let (consequence, stopped) = match fault {
            Fault::Damaged => ("building without its results", Some(&self.reads)),
            Fault::TooLarge => ("those results are not shared", None),
            Fault::RefusedUpload(_) => (
                "reading from it only, as GPUKILN_REMOTE_CACHE_READ_ONLY=1 would",
                Some(&self.writes),
            ),
            _ => ("building without it", None),
        };
        stopped.inspect(|flag| flag.store(false, Relaxed));
        self.server.complain(fault, consequence);
    }
}

/// The results in an entry, if it is whole, is the entry of `key`, and asks nothing absurd.
fn decode(key: Digest, bytes: &[u8]) -> Option<Vec<Shared>> {
    let (own_key, results) = sealed::decode::<(Digest, Vec<Shared>)>(bytes)?;
    let is_sound = |Shared { stored, files }: &Shared| {
        stored.outputs.len() == files.len()
            && stored.millis <= MOST_MILLIS
            && files.iter().all(BlobId::is_sound)
    };
    (own_key == key && results.iter().all(is_sound)).then_some(results)
}

/// A command that nobody runs, and its action, whose result is the entry of this key.
fn action_for(key: Digest) -> [Payload; 2] {
    // Releases keep apart, so that a fleet in the middle of an upgrade sees no damage.
    let words = ["gpukiln", env!("CARGO_PKG_VERSION"), FORMAT, &key.to_hex()];
    let command = api::Command { arguments: words.map(String::from).into(), ..Default::default() };
    let command = Payload::message(&command);
    let action = api::Action {
        command_digest: Some(command.id.to_api()),
        input_root_digest: Some(BlobId::of(&[]).to_api()),
        ..Default::default()
    };
    [command, Payload::message(&action)]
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
            let files = vec![BlobId { sha256: [0; 32], size }];
            sealed::encode(&(key, vec![Shared { stored, files }]))
        };
        assert!(decode(key, &entry(1, 1, 1)).is_some());
        assert!(decode(blake3::hash(b"another"), &entry(1, 1, 1)).is_none());
        for absurd in [entry(2, 1, 1), entry(1, u32::MAX, 1), entry(1, 1, u64::MAX)] {
            assert!(decode(key, &absurd).is_none());
        }
    }
}
