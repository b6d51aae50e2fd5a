//! What the engine must be told about the tools that it runs, as it knows none of them.

use camino::Utf8Path;
use gpukiln_base::Digest;

use crate::parcel::Packer;
use crate::step::{Command, Tool};

pub struct Habits {
    /// How they report that a program of theirs was killed or could get no memory.
    pub out_of_memory: &'static [&'static str],
    /// How they say that they broke down, through no fault of the source.
    pub breakdowns: &'static [&'static str],
    /// Cuts a log into its messages.
    pub messages: fn(&str) -> Vec<&str>,
    /// Whether an argument ends up in the result as it is, also where it spells a folder.
    pub is_text: fn(previous: &str, argument: &str) -> bool,
    /// Puts arguments into a file at this path.
    pub response_file: fn(&Tool, &Utf8Path, &[String]) -> ResponseFile,
    pub appetite: fn(&Command) -> Appetite,
    /// Stands for a source whatever its comments say. `None` if it may read other sources as data.
    pub uncommented: fn(&[u8]) -> Option<Digest>,
    /// `None` if none of them can run elsewhere.
    pub packer: Option<&'static dyn Packer>,
}

/// A guess at the memory of a command that has never run.
pub struct Appetite {
    /// Commands of one kind take much the same.
    pub kind: String,
    pub bytes: u64,
}

pub struct ResponseFile {
    pub text: String,
    /// What makes the tool read the file.
    pub args: Vec<String>,
}
