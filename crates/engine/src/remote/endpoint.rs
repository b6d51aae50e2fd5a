//! One server, for all who use it: what it is known to have, and whether it has let us down.

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex};

use gpukiln_base::{Context, Observer};
use rustc_hash::FxHashSet;

use super::{BlobId, Fault, Hashing, Payload, Settings, Storage};

pub struct Endpoint {
    pub storage: Arc<dyn Storage>,
    /// What messages call it: `cache` or `executor`.
    role: &'static str,
    settings: Settings,
    observer: Arc<dyn Observer>,
    stock: (Mutex<Stock>, Condvar),
    is_lost: AtomicBool,
    has_warned: AtomicBool,
    /// It has sent damage, so that it has a blob proves nothing.
    is_damaged: AtomicBool,
}

#[derive(Default)]
struct Stock {
    there: FxHashSet<BlobId>,
    /// A thread is seeing to these.
    underway: FxHashSet<BlobId>,
}

impl Endpoint {
    pub(super) fn new(
        role: &'static str,
        settings: &Settings,
        storage: Arc<dyn Storage>,
        context: &Context,
    ) -> Arc<Self> {
        Arc::new(Self {
            storage,
            role,
            settings: settings.clone(),
            observer: context.observer.clone(),
            stock: Default::default(),
            is_lost: false.into(),
            has_warned: false.into(),
            is_damaged: false.into(),
        })
    }

    /// Sees to it that the server has these. Each goes once, however many threads want it there.
    /// Returns how many bytes this call sent.
    pub fn send(&self, payloads: &[Payload]) -> Result<u64, Fault> {
        let (lock, changed) = &self.stock;
        let (mut sent, mut stock) = (0, lock.lock().unwrap());
        loop {
            let is_wanted = |it: &&Payload| it.id.size > 0 && !stock.there.contains(&it.id);
            let mut ours = Vec::from_iter(payloads.iter().filter(is_wanted));
            if ours.is_empty() {
                return Ok(sent);
            } else if self.is_lost() {
                return Err(Fault::Local);
            }
            ours.retain(|it| stock.underway.insert(it.id));
            if ours.is_empty() {
                stock = changed.wait(stock).unwrap();
                continue;
            }
            drop(stock);
            let result = self.send_lacking(&ours).inspect_err(|fault| self.note(fault));
            stock = lock.lock().unwrap();
            ours.iter().for_each(|it| _ = stock.underway.remove(&it.id));
            changed.notify_all();
            sent += result?;
            stock.there.extend(ours.iter().map(|it| it.id));
        }
    }

    fn send_lacking(&self, payloads: &[&Payload]) -> Result<u64, Fault> {
        let mut payloads = payloads.to_vec();
        if !self.is_damaged.load(Relaxed) {
            let ids = Vec::from_iter(payloads.iter().map(|it| it.id));
            let lacking = FxHashSet::from_iter(self.storage.lacking(&ids)?);
            payloads.retain(|it| lacking.contains(&it.id));
        }
        self.storage.write(&payloads)?;
        Ok(payloads.iter().map(|it| it.id.size).sum())
    }

    /// The server has just said that it has these.
    pub fn has(&self, ids: impl IntoIterator<Item = BlobId>) {
        self.stock.0.lock().unwrap().there.extend(ids);
    }

    /// The server may have evicted these.
    pub fn forget(&self, ids: impl IntoIterator<Item = BlobId>) {
        let mut stock = self.stock.0.lock().unwrap();
        ids.into_iter().for_each(|id| _ = stock.there.remove(&id));
    }

    /// Returns the hash that the local cache knows the blob by, or `None` if the server lacks it.
    /// After that or a fault, `sink` holds rubbish.
    pub fn receive(&self, id: BlobId, sink: impl Write) -> Result<Option<blake3::Hash>, Fault> {
        let mut sink = Hashing::new(sink);
        if id.size > 0 && !self.storage.read(id, &mut sink)? {
            self.forget([id]);
            return Ok(None);
        }
        let (digest, received) = sink.finish();
        if received != id {
            self.forget([id]);
            return Err(Fault::Damaged);
        }
        Ok(Some(digest))
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    fn note(&self, fault: &Fault) {
        self.is_lost.fetch_or(fault.is_final(), Relaxed);
        self.is_damaged.fetch_or(*fault == Fault::Damaged, Relaxed);
    }

    /// Only the first fault is shown.
    pub fn complain(&self, fault: &Fault, consequence: &str) {
        self.note(fault);
        if *fault != Fault::Local && !self.has_warned.swap(true, Relaxed) {
            self.observer.warn(&format!("{}; {consequence}", self.describe(fault)));
        }
    }

    pub fn origin(&self) -> String {
        self.settings.origin()
    }

    pub fn title(&self) -> String {
        format!("the remote {} {}", self.role, self.origin())
    }

    pub fn describe(&self, fault: &Fault) -> String {
        format!("{} {}", self.title(), self.settings.censor(&fault.words(self.settings.variable)))
    }
}
