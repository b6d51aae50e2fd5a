//! The hashes of files that are known without reading them again.

use std::sync::{Arc, RwLock};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Probes, Stamp};
use rustc_hash::FxHashMap;

use crate::look::Answer;

/// The hash of a larger file, such as a compiler, is remembered for all builds of the user.
const LARGE: u64 = 1 << 20;

/// Clones share what they know, so the many compiles of one command read each header once.
#[derive(Clone)]
pub struct Hashes {
    known: Arc<RwLock<FxHashMap<Utf8PathBuf, (Stamp, Answer)>>>,
    probes: Probes,
}

impl Hashes {
    pub fn new(probes: &Probes) -> Self {
        Self { known: Arc::default(), probes: probes.clone() }
    }

    /// The stamp must be settled, so that no edit can keep it.
    pub fn of(&self, path: &Utf8Path, stamp: Stamp, hash: impl Fn() -> Answer) -> Answer {
        if let Some(&(hashed, answer @ Some(_))) = self.known.read().unwrap().get(path)
            && hashed == stamp
        {
            return answer;
        }
        let remembered = (stamp.size > LARGE).then(|| {
            let compute = || Ok(((stamp, hash()), vec![path.to_owned()]));
            self.probes.remember("digest", Fingerprint::default().add(path.as_str()), compute)
        });
        let answer = match remembered {
            Some(Ok((hashed, answer @ Some(_)))) if hashed == stamp => answer,
            _ => hash(),
        };
        self.known.write().unwrap().insert(path.to_owned(), (stamp, answer));
        answer
    }
}
