//! Lets a result outlive an edit of the comments in a project's headers.

use std::fs;
use std::sync::Mutex;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Digest;
use rustc_hash::FxHashMap;

use super::conditions::Judge;
use super::footprint::Footprint;
use crate::look::{self, Answer, Aspect};
use crate::roots::PROJECT;

/// For the hash of each text that was looked at, what stands for it without its comments.
#[derive(Default)]
pub struct Uncommented(Mutex<FxHashMap<Digest, Answer>>);

impl Judge<'_> {
    /// `content` is the hash that the file is known to have.
    pub(super) fn uncommented(&self, path: &Utf8Path, content: Digest) -> Answer {
        let known = &self.worker.runner.uncommented.0;
        if let Some(answer) = known.lock().unwrap().get(&content) {
            return *answer;
        }
        let text = fs::read(path).ok().filter(|text| blake3::hash(text) == content)?;
        let answer = (self.worker.job.habits.uncommented)(&text);
        *known.lock().unwrap().entry(content).or_insert(answer)
    }

    /// The files of the project whose comments did not matter to this run.
    pub(super) fn with_idle_comments<'f>(
        &self,
        footprint: &'f Footprint,
    ) -> Option<FxHashMap<&'f Utf8PathBuf, Digest>> {
        let (mut found, mut readers) = (FxHashMap::default(), FxHashMap::<_, u32>::default());
        let files = (footprint.answers.iter())
            .filter(|(_, aspect, answer)| *aspect == Aspect::Content && *answer != look::FOLDER)
            .filter_map(|(path, _, answer)| Some((path, (*answer)?)));
        for (path, content) in files {
            *readers.entry(content).or_default() += 1;
            if self.site.roots.find(path).is_some_and(|root| root.stable == PROJECT) {
                let uncommented = self.uncommented(path, content)?;
                *readers.entry(uncommented).or_default() += 1;
                found.insert(path, (content, uncommented));
            }
        }
        // To `#pragma once`, files with the same bytes may be one file.
        found
            .retain(|_, (content, uncommented)| readers[content] == 1 && readers[uncommented] == 1);
        Some(found.into_iter().map(|(path, (_, uncommented))| (path, uncommented)).collect())
    }
}
