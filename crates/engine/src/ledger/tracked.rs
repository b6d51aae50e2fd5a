//! The questions that steps have asked about files, each with its latest answer. A file is hashed
//! again only when its stamp has changed.

use std::thread;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{COARSE_TICK, Stamp};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::hashes::Hashes;
use crate::look::{self, Answer, Aspect};
use crate::roots::Roots;

/// A question with the answer that it had at some moment. Comparing two numbers per header, and not
/// two hashes, is what keeps a build with nothing to do fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seen {
    question: u32,
    revision: u32,
}

#[derive(Serialize, Deserialize)]
struct Tracked {
    path: Utf8PathBuf,
    aspect: Aspect,
    /// While this stays the same, so does the answer. For a name that is not there, it is its
    /// folder's, so that one `stat` serves for all that were looked for in that folder.
    stamp: Option<Stamp>,
    answer: Answer,
    /// Goes up whenever `answer` changes.
    revision: u32,
    /// How many files this build had written when it last looked, if it has.
    #[serde(skip)]
    looked_at: Option<u32>,
}

pub struct Surroundings {
    pub root: Utf8PathBuf,
    pub build: Utf8PathBuf,
    hidden: Vec<Utf8PathBuf>,
    hashes: Hashes,
}

impl Surroundings {
    pub fn new(roots: &Roots, hashes: Hashes, hidden: Vec<Utf8PathBuf>) -> Self {
        Self { root: roots.project.clone(), build: roots.build.clone(), hidden, hashes }
    }

    fn is_built(&self, path: &Utf8Path) -> bool {
        path.as_str().starts_with(self.build.as_str())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tracker {
    questions: Vec<Tracked>,
    /// Made for each aspect when it is first needed.
    #[serde(skip)]
    ids: FxHashMap<Aspect, FxHashMap<String, u32>>,
    /// The stamps of folders, as this build first found them.
    #[serde(skip)]
    folders: FxHashMap<String, Option<Stamp>>,
    #[serde(skip)]
    writes: u32,
    /// There is something new to save.
    #[serde(skip)]
    pub is_changed: bool,
}

impl Tracker {
    pub fn question(&self, seen: Seen) -> (&Utf8Path, Aspect, Answer) {
        let tracked = &self.questions[seen.question as usize];
        (&tracked.path, tracked.aspect, tracked.answer)
    }

    pub fn current_files(&self) -> impl Iterator<Item = &Utf8Path> {
        let is_file = |it: &&Tracked| {
            it.aspect == Aspect::Content && it.answer.is_some() && it.answer != look::FOLDER
        };
        self.questions
            .iter()
            .filter(|it| it.looked_at.is_some())
            .filter(is_file)
            .map(|it| &*it.path)
    }

    /// What has become of an answer, if anything.
    pub fn change_since(&mut self, seen: Seen, around: &Surroundings) -> Option<String> {
        self.refresh(seen.question, false, around);
        let Tracked { path, aspect, answer, revision, .. } =
            &self.questions[seen.question as usize];
        (*revision != seen.revision).then(|| match (aspect, answer, seen.revision) {
            (Aspect::Processor, ..) => "the processor is of another kind".into(),
            (_, None, _) => format!("{path} is gone"),
            (.., 0) => format!("{path} has appeared"),
            (Aspect::Listing, ..) => format!("the folder {path} has other files"),
            _ => format!("{path} changed"),
        })
    }

    pub fn see(
        &mut self,
        path: &Utf8Path,
        aspect: Aspect,
        afresh: bool,
        around: &Surroundings,
    ) -> (Seen, Answer) {
        let question = self.id(path, aspect);
        self.refresh(question, afresh, around);
        let Tracked { revision, answer, .. } = self.questions[question as usize];
        (Seen { question, revision }, answer)
    }

    pub fn set_written(&mut self, path: &Utf8Path, stamp: Option<Stamp>, answer: Answer) -> Seen {
        let question = self.id(path, Aspect::Content);
        self.writes += 1;
        let tracked = &mut self.questions[question as usize];
        tracked.looked_at = Some(self.writes);
        self.is_changed |= tracked.set(stamp, answer);
        Seen { question, revision: tracked.revision }
    }

    fn id(&mut self, path: &Utf8Path, aspect: Aspect) -> u32 {
        let questions = &mut self.questions;
        let ids = self.ids.entry(aspect).or_insert_with(|| {
            let same = questions.iter().zip(0..).filter(|(tracked, _)| tracked.aspect == aspect);
            same.map(|(tracked, id)| (tracked.path.to_string(), id)).collect()
        });
        ids.get(path.as_str()).copied().unwrap_or_else(|| {
            let path = path.to_owned();
            let id = *ids.entry(path.to_string()).or_insert(questions.len() as u32);
            questions.push(Tracked {
                path,
                aspect,
                stamp: None,
                answer: None,
                revision: 0,
                looked_at: None,
            });
            id
        })
    }

    fn refresh(&mut self, question: u32, afresh: bool, around: &Surroundings) {
        let tracked = &mut self.questions[question as usize];
        // A step may have changed a built file that is known here by another name.
        let is_current = |at| at == self.writes || !around.is_built(&tracked.path);
        if !afresh && tracked.looked_at.is_some_and(is_current) {
            return;
        }
        tracked.looked_at = Some(self.writes);
        let (stamp, answer) = match tracked.aspect {
            Aspect::Content | Aspect::Listing => return self.is_changed |= tracked.hash(around),
            Aspect::Link if !around.is_built(&tracked.path) => {
                let folder =
                    tracked.path.as_str().rsplit_once('/').map_or(".", |(folder, _)| folder);
                let stamp = self.folders.get(folder).copied().unwrap_or_else(|| {
                    let stamp = Stamp::of(&around.root.join(format!("{folder}/")));
                    *self.folders.entry(folder.into()).or_insert(stamp.filter(Stamp::is_settled))
                });
                if !afresh && stamp.is_some() && stamp == tracked.stamp {
                    return;
                }
                (stamp, Aspect::Link.answer(&around.root.join(&tracked.path), &[]))
            }
            aspect => (None, aspect.answer(&around.root.join(&tracked.path), &[])),
        };
        self.is_changed |= tracked.set(stamp, answer);
    }
}

impl Tracked {
    /// Returns whether that is news.
    fn set(&mut self, stamp: Option<Stamp>, answer: Answer) -> bool {
        let is_news = (stamp, answer) != (self.stamp, self.answer);
        self.revision += u32::from(answer != self.answer);
        (self.stamp, self.answer) = (stamp, answer);
        is_news
    }

    /// Hashes the file unless its stamp is the one that was hashed. Returns whether that is news.
    fn hash(&mut self, around: &Surroundings) -> bool {
        let path = around.root.join(&self.path);
        let stamp = Stamp::of(&path);
        if stamp == self.stamp && stamp.is_some() == self.answer.is_some() {
            return false;
        }
        let Some(stamp) = stamp else { return self.set(None, None) };
        // A second edit within the same tick would leave the same stamp, so the tick is waited out.
        // A stamp from a clock that is ahead of ours is not worth waiting for, or keeping.
        let wait = stamp.settled_at().duration_since(SystemTime::now()).unwrap_or_default();
        let (is_worth_it, is_built) = (wait <= COARSE_TICK, around.is_built(&self.path));
        if is_worth_it && !is_built {
            thread::sleep(wait);
        }
        let answer = || self.aspect.answer(&path, &around.hidden);
        let answer =
            match is_worth_it && !is_built && !stamp.is_dir && self.aspect == Aspect::Content {
                true => around.hashes.of(&path, stamp, answer),
                false => answer(),
            };
        self.set(is_worth_it.then_some(stamp), answer)
    }
}
