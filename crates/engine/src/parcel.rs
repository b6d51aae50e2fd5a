//! A command with all that it needs, fit to run on a machine that has nothing.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Probes;

use crate::look::Aspect;
use crate::roots::Roots;
use crate::step::{Command, Step};

const RECEIPT: &str = "remote";

/// Why a command runs here after all. "It" is the command.
pub type Homebound<T> = Result<T, String>;

/// Knows which commands are worth running elsewhere, and what they need there.
pub trait Packer: Sync {
    /// A quick look. Packing may still refuse.
    fn is_worth_sending(&self, command: &Command) -> bool;

    fn pack(&self, packing: &Packing<'_>) -> Homebound<Parcel>;
}

pub struct Packing<'a> {
    pub step: &'a Step,
    pub command: &'a Command,
    pub roots: &'a Roots,
    pub probes: &'a Probes,
    pub cwd: &'a Utf8Path,
    /// An empty folder for the tool's reports.
    pub scratch: &'a Utf8Path,
    /// Runs the command's program here, watched, with other arguments. What it reads counts as read
    /// by the command.
    pub scout: &'a dyn Fn(Vec<String>) -> Homebound<Scouted>,
}

pub struct Scouted {
    pub log: String,
    /// The absolute paths at which it found anything.
    pub found: Vec<Utf8PathBuf>,
}

/// Every path in it is relative, so the worker may lay it out anywhere. It sets its own variables.
pub struct Parcel {
    pub argv: Vec<String>,
    /// Within the tree.
    pub cwd: Utf8PathBuf,
    pub tree: BTreeMap<Utf8PathBuf, Entry>,
    /// The files that it writes into its working folder, each with its absolute place here, if any.
    pub outputs: Vec<(String, Option<Utf8PathBuf>)>,
    /// What else the result rests on, beyond the step's inputs and what the scout read.
    pub questions: Vec<(Utf8PathBuf, Aspect)>,
    pub accept: Box<Accept>,
}

/// Gets the log, and a folder with the outputs. Returns the log as it would have been here, if
/// nothing shows that they were made elsewhere.
pub type Accept = dyn Fn(String, &Utf8Path) -> Homebound<String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A copy of this file.
    File(Utf8PathBuf),
    Program(Utf8PathBuf),
    /// A file of which only the name matters.
    Blank,
    Link(Utf8PathBuf),
    Folder,
}

/// Where a file was left at a server, this one stands in for it and says how to get it.
pub(crate) fn receipt_for(path: &Utf8Path) -> Utf8PathBuf {
    format!("{path}.{RECEIPT}").into()
}

/// The file that a step's input stands for: itself, unless it is a receipt.
pub fn file_behind(input: &Utf8Path) -> Utf8PathBuf {
    if input.extension() == Some(RECEIPT) { input.with_extension("") } else { input.into() }
}

/// Whether there is a receipt in place of the file at this absolute path.
pub(crate) fn is_away(path: &Utf8Path) -> bool {
    !path.exists() && receipt_for(path).exists()
}
