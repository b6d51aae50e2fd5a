//! A result as a cache keeps it.

use gpukiln_base::Digest;
use serde::{Deserialize, Serialize};

use crate::look::{Answer, Aspect};

/// How many results one key keeps, for as many states of the files that its command reads.
const RESULTS_PER_KEY: usize = 16;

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
    /// A source, but for its comments. With it comes the hash that all of it had.
    Uncommented(String, [u8; 32]),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub is_executable: bool,
}

impl AsRef<Self> for Stored {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Puts `new` first, in place of any result of the same circumstances.
pub fn add_result<T: AsRef<Stored>>(results: &mut Vec<T>, new: T) {
    results.retain(|old| old.as_ref().conditions != new.as_ref().conditions);
    results.insert(0, new);
    results.truncate(RESULTS_PER_KEY);
}
