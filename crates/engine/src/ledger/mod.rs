//! What a build folder remembers: the answers that files gave, and what each step saw when it ran.

mod hashes;
mod signature;
mod tracked;

use std::fs::{self, File};
use std::sync::{Mutex, MutexGuard};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Observer, Probes, Result, Stamp, files, sealed};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::hashes::Hashes;
pub use self::signature::Signature;
pub use self::tracked::Seen;
use self::tracked::{Surroundings, Tracker};
use crate::look::{self, Answer, Aspect};
use crate::roots::Roots;

const FILE_NAME: &str = "ledger-2";

/// The last run of a step.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Or why the result may not match what is recorded, as when an input changed during the run.
    pub signature: Result<Signature, String>,
    /// What it read is what its tools said, and not what was seen.
    pub was_asked: bool,
    pub read: Vec<Seen>,
    pub written: Vec<Seen>,
    pub millis: u32,
    pub peak_memory: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Book {
    tracker: Tracker,
    records: FxHashMap<String, Record>,
}

/// What a step's result rests on, for people to read. Paths are as the step spelt them.
#[derive(Default, Serialize)]
pub struct Account {
    pub read: Vec<Utf8PathBuf>,
    pub found: Vec<Utf8PathBuf>,
    pub missed: Vec<Utf8PathBuf>,
    pub listed: Vec<Utf8PathBuf>,
    pub wrote: Vec<Utf8PathBuf>,
    /// Why it runs in every build.
    pub doubt: Option<String>,
}

/// Holds the build folder's lock for as long as it lives.
pub struct Ledger {
    surroundings: Surroundings,
    book: Mutex<Book>,
    /// `None` for a ledger that is never saved.
    lock: Option<File>,
}

impl Ledger {
    /// `hidden` are the folders that builds make, which no step is taken to see in a listing.
    pub fn open(
        roots: &Roots,
        probes: &Probes,
        hidden: Vec<Utf8PathBuf>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let dir = roots.absolute(&roots.build);
        let lock = files::lock(&dir.join("lock"), || {
            observer.status("Waiting", &format!("for another build in {}", roots.build))
        })?;
        let book = fs::read(dir.join(FILE_NAME)).ok().and_then(|bytes| sealed::decode(&bytes));
        Ok(Self {
            surroundings: Surroundings::new(roots, Hashes::new(probes), hidden),
            book: Mutex::new(book.unwrap_or_default()),
            lock: Some(lock),
        })
    }

    /// One that starts empty and is never saved, so that any number can share a folder.
    pub(crate) fn in_memory(roots: &Roots, hashes: &Hashes) -> Self {
        let surroundings = Surroundings::new(roots, hashes.clone(), vec![]);
        Self { surroundings, book: Mutex::default(), lock: None }
    }

    /// The files whose contents this build has looked at.
    pub fn files(&self) -> Vec<Utf8PathBuf> {
        self.book().tracker.current_files().map(Utf8Path::to_owned).collect()
    }

    pub fn save(&self) -> Result<()> {
        let mut book = self.book();
        if !std::mem::take(&mut book.tracker.is_changed) || self.lock.is_none() {
            return Ok(());
        }
        let Surroundings { root, build, .. } = &self.surroundings;
        files::write_atomically(&root.join(build).join(FILE_NAME), sealed::encode(&*book))
    }

    /// Why the step must run, or `None` if it need not.
    pub fn staleness(
        &self,
        id: &str,
        signature: &Signature,
        can_watch: impl FnOnce() -> bool,
    ) -> Option<String> {
        let Book { tracker, records } = &mut *self.book();
        let Some(record) = records.get(id) else {
            return Some("it has not been built here".into());
        };
        match &record.signature {
            Err(doubt) => return Some(format!("its last result cannot be relied on: {doubt}")),
            Ok(last) if let Some(difference) = last.difference(signature) => {
                return Some(difference.into());
            }
            Ok(_) if record.was_asked && can_watch() => {
                return Some("it was not watched when it last ran".into());
            }
            Ok(_) => {}
        }
        let mut change = |seen: &Seen| tracker.change_since(*seen, &self.surroundings);
        (record.read.iter().find_map(&mut change))
            .or_else(|| Some(format!("its output {}", record.written.iter().find_map(change)?)))
    }

    /// The milliseconds and the memory that the step took when it last ran.
    pub fn cost(&self, id: &str) -> Option<(u32, u64)> {
        self.book().records.get(id).map(|record| (record.millis, record.peak_memory))
    }

    pub fn last_run(&self, id: &str) -> Option<Record> {
        self.book().records.get(id).cloned()
    }

    /// All that the step wrote when it last ran, whether it declares it or not.
    pub fn written_by(&self, id: &str) -> Vec<Utf8PathBuf> {
        let book = self.book();
        let written = book.records.get(id).into_iter().flat_map(|record| &record.written);
        written.map(|seen| book.tracker.question(*seen).0.to_owned()).collect()
    }

    pub fn account_of(&self, id: &str) -> Account {
        let mut account = Account { wrote: self.written_by(id), ..Account::default() };
        let book = self.book();
        let Some(record) = book.records.get(id) else { return account };
        account.doubt = record.signature.clone().err();
        for seen in &record.read {
            let (path, aspect, answer) = book.tracker.question(*seen);
            match aspect {
                Aspect::Processor => continue,
                _ if answer.is_none() => &mut account.missed,
                Aspect::Listing => &mut account.listed,
                Aspect::Content if answer != look::FOLDER => &mut account.read,
                _ => &mut account.found,
            }
            .push(path.to_owned());
        }
        account
    }

    pub fn record(&self, id: &str, record: Record) {
        let mut book = self.book();
        book.records.insert(id.to_owned(), record);
        book.tracker.is_changed = true;
    }

    /// The answer as this build first found it.
    pub fn ask(&self, path: &Utf8Path, aspect: Aspect) -> (Seen, Answer) {
        self.book().tracker.see(path, aspect, false, &self.surroundings)
    }

    /// The answer as it is now.
    pub fn ask_again(&self, path: &Utf8Path, aspect: Aspect) -> (Seen, Answer) {
        self.book().tracker.see(path, aspect, true, &self.surroundings)
    }

    /// The file's content as it is now.
    pub fn see_again(&self, path: &Utf8Path) -> (Seen, Option<Digest>) {
        self.ask_again(path, Aspect::Content)
    }

    /// A file that gpukiln or a step has just written.
    pub fn see_written(&self, path: &Utf8Path) -> (Seen, Option<Digest>) {
        let absolute = self.surroundings.root.join(path);
        let (stamp, digest) = (Stamp::of(&absolute), files::digest_file(&absolute).ok());
        (self.book().tracker.set_written(path, stamp, digest), digest)
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap()
    }
}
