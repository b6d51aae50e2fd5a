//! One run of a program, and what may be done with its result before that is kept.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Fingerprint, Result, Variables};

use super::{Reads, Step};

/// Variables that say where things are. What is found through them counts by its own identity.
pub const LOCATIONS: &[&str] = &["PATH", "HOME", "TMPDIR"];

/// A program, and what stands for its behaviour in a cache key.
#[derive(Debug)]
pub struct Tool {
    pub path: Utf8PathBuf,
    /// Arguments that are part of its name, as in `CC="gcc -m32"` or a cross compiler's `--target`.
    pub args: Vec<String>,
    /// Covers the programs that it starts in turn, and not where any of them lies.
    pub identity: Digest,
    /// Where a compiler looks for headers by itself, in order.
    pub include_dirs: Vec<Utf8PathBuf>,
    /// Where a compiler looks for libraries by itself.
    pub library_dirs: Vec<Utf8PathBuf>,
}

impl Tool {
    pub fn new(path: impl Into<Utf8PathBuf>, identity: Digest) -> Self {
        Self {
            path: path.into(),
            args: vec![],
            identity,
            include_dirs: vec![],
            library_dirs: vec![],
        }
    }
}

/// An argument vector with an explicit environment. No shell ever reads it.
#[derive(Clone)]
pub struct Command {
    pub tool: Arc<Tool>,
    /// What follows the tool's own arguments.
    pub args: Vec<String>,
    /// Every variable here is part of the cache key, except those that only say where things are:
    /// `PATH`, `HOME` and `TMPDIR`.
    pub env: Arc<Variables>,
    /// The rest of its environment. It counts only if the command runs a script or `heeds_ambient`.
    pub ambient: Arc<Variables>,
    pub heeds_ambient: bool,
    /// What else decides its result, and no argument, variable or file shows.
    pub circumstances: Vec<String>,
    /// The project's root if `None`. Relative paths in `args` start here.
    pub cwd: Option<Utf8PathBuf>,
    /// It runs among intermediate files, and gives the same result whichever folder holds those.
    pub is_placeless: bool,
    /// Its tool can take the arguments from a file, if they are too many for a command line.
    pub takes_response_file: bool,
    pub reads: Reads,
    /// Where it lists its headers for the guards, in make's syntax.
    pub depfile: Option<Utf8PathBuf>,
    /// Texts that it writes and that name files. From the cache, they come with this build's folders.
    pub file_lists: Vec<Utf8PathBuf>,
    pub finisher: Option<Arc<dyn Finisher>>,
    pub guards: Vec<Arc<dyn Guard>>,
    /// The output that receives what the command prints.
    pub stdout: Option<Utf8PathBuf>,
    pub gist: Option<Gist>,
    /// The comments in the files that it finds by itself show in nothing but its messages.
    pub drops_comments: bool,
    /// Outputs that no step needs on this machine, so a server that made them may keep them. Only a
    /// command that `is_placeless` has any.
    pub relayed: Vec<Utf8PathBuf>,
}

/// What decides a command's result, where that is less than its arguments and its inputs' contents.
/// It takes their place in the cache key.
#[derive(Clone)]
pub struct Gist {
    pub args: Vec<String>,
    pub content: Digest,
    /// Less still, which is enough for a result that came without messages.
    pub silent_content: Option<Digest>,
}

impl Command {
    pub fn new(tool: &Arc<Tool>, args: Vec<String>, env: &Arc<Variables>) -> Self {
        static NONE: LazyLock<Arc<Variables>> = LazyLock::new(Arc::default);
        Self {
            tool: tool.clone(),
            args,
            env: env.clone(),
            ambient: NONE.clone(),
            heeds_ambient: false,
            circumstances: vec![],
            cwd: None,
            is_placeless: false,
            takes_response_file: true,
            reads: Reads::InputsOnly,
            depfile: None,
            file_lists: vec![],
            finisher: None,
            guards: vec![],
            stdout: None,
            gist: None,
            drops_comments: false,
            relayed: vec![],
        }
    }

    /// The program and all of its arguments.
    pub fn argv(&self) -> impl Iterator<Item = &str> {
        let args = self.tool.args.iter().chain(&self.args).map(String::as_str);
        std::iter::once(self.tool.path.as_str()).chain(args)
    }

    /// Adds all that decides its result on this machine, but for the files that it reads.
    pub fn describe(&self, hash: &mut Fingerprint) {
        self.describe_renamed(hash, |text| text.into(), |_, _| true);
        // The ledger has the very places where a search went, which these decide.
        let variable = |name| self.env.get(name).map_or("", String::as_str);
        hash.add(variable("PATH")).add(variable("HOME"));
        hash.add(self.tool.path.as_str()).add(self.tool.identity.as_bytes());
        hash.add_value(&(&self.cwd, &self.stdout));
    }

    /// What is the same on every machine, once `rename` has given the folders their stable names.
    /// An argument keeps its folders if it `is_text`, which is also shown the one before it.
    pub(crate) fn describe_renamed<'a>(
        &'a self,
        hash: &mut Fingerprint,
        rename: impl Fn(&'a str) -> Cow<'a, str>,
        is_text: fn(&str, &str) -> bool,
    ) {
        hash.add(self.tool.path.file_name().unwrap_or_default());
        let mut previous = "";
        for arg in self.argv().skip(1) {
            hash.add(&*if is_text(previous, arg) { arg.into() } else { rename(arg) });
            previous = arg;
        }
        for (name, value) in self.env.iter().filter(|(name, _)| !LOCATIONS.contains(&name.as_str()))
        {
            hash.add(name).add(&*rename(value));
        }
        let settings = self.finisher.iter().flat_map(|finisher| finisher.settings());
        hash.add_all(settings.map(|setting| rename(setting).into_owned()));
        hash.add_all(&self.circumstances);
        self.guards.iter().for_each(|guard| guard.describe(hash));
    }
}

/// Looks at a command that has just run, and may fail it or replace its failure with a clearer one.
pub trait Guard: Send + Sync {
    /// Adds its name and its settings to the cache key, so that a cached result has passed it.
    /// They must not name a folder of this machine.
    fn describe(&self, key: &mut Fingerprint);

    fn inspect(&self, run: &Inspection<'_>) -> Result<()>;
}

pub struct Inspection<'a> {
    pub step: &'a Step,
    pub command: &'a Command,
    pub root: &'a Utf8Path,
    /// Every file in its depfile, which a failed command may not have written.
    pub headers: &'a [Utf8PathBuf],
    /// What it printed, if it failed.
    pub failure: Option<&'a str>,
}

/// Works on what a command has written, before that is hashed.
pub trait Finisher: Send + Sync {
    /// All that decides what it does. Folders in these words count by their stable names.
    fn settings(&self) -> Vec<&str>;

    fn finish(&self, step: &Step, root: &Utf8Path) -> Result<()>;
}
