//! The host compile, done so that an edit of device code does not repeat it.
//!
//! It sees device code in two ways. cudafe++ leaves it in `#if 0` blocks, so the compile is cached by
//! the [`gist`] of its text. And it embeds the fatbin, so it is given a stand-in, and the real one is put
//! into the finished [`object`]. The *long way* compiles the same text with the real fatbin.

mod embedding;
mod gist;
mod object;

use std::fs;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Error, Fingerprint, IoContext, Result, files};
use gpukiln_engine::{Action, Command, Gist, RunStep, Script, Step, Task, Work};

pub use self::embedding::Embedding;
use self::gist::Summarise;
use super::listing::{Listing, Stage};
use super::markers::Replacement;
use super::splitting::Splitting;
use crate::options::{Driver, Line, Program, Role};

/// Has the files that the host code includes, under names that no architecture is part of.
pub const FOLDER: &str = "host";
const STUB: &str = "host/unit.cudafe1.stub.c";
const EMBEDDED: &str = "host/unit.fatbin.c";

/// With options that start so, an object is no plain ELF file or holds its command or its source's
/// bytes, or preprocessed text is not what it usually is.
const UNUSUAL: &[&str] = &[
    "-flto",
    "-emit-llvm",
    "-frecord-",
    "-grecord-",
    "-gembed-source",
    "-fdebug-macro",
    "-finput-charset",
    "-traditional",
    "-P",
    "-C",
    "-H",
];
/// With these, as with debug information, an object may hold line numbers.
const NUMBERING: &[&str] = &["-fcontract", "-fsanitize"];

/// The host compile as nvcc plans it, and the files that it includes.
pub struct HostHalf<'a> {
    pub splitting: &'a Splitting<'a>,
    /// Its one input is cudafe++'s host code.
    pub compile: Step,
    pub command: Command,
    pub stub: Utf8PathBuf,
    pub fatbin: Utf8PathBuf,
    pub prefix_maps: &'a [Replacement],
}

/// How far the host compiler, with a call's options, does what the shortcuts take it to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostUse {
    Unusual,
    Usual,
    /// Nor do the options put a line number into the object.
    Unnumbered,
}

impl HostUse {
    pub fn of(listing: &Listing, cwd: &Utf8Path) -> Self {
        let first = |stage| listing.lines.iter().find(|line| line.stage == stage);
        let lines = [Stage::Preprocess, Stage::HostCompile].into_iter().filter_map(first);
        let line =
            Line::parse(Program::Gcc, lines.flat_map(|it| &it.args).map(String::as_str), cwd);
        let has_any = |starts: &[&str]| {
            line.all().any(|arg| starts.iter().any(|start| arg.words[0].starts_with(start)))
        };
        let has_lines =
            || has_any(NUMBERING) || line.all().any(|arg| arg.role == Role::RecordsFolder);
        match listing.host.filter(|_| line.unaccounted().is_none() && !has_any(UNUSUAL)) {
            None => Self::Unusual,
            // Clang names a lambda after its line.
            Some(Driver::Gcc) if !has_lines() => Self::Unnumbered,
            Some(_) => Self::Usual,
        }
    }
}

impl HostHalf<'_> {
    /// The steps up to the compile, and the one that may follow it.
    pub fn steps(self, may_reuse: bool) -> (Vec<Step>, Option<Step>) {
        let Self { splitting, .. } = self;
        let listing = splitting.listing;
        let included = [STUB, EMBEDDED].map(|name| splitting.work.join(name));
        let inputs = [&self.compile.inputs[..], &included].concat();
        let long_way = Step { inputs: inputs.clone(), ..self.compile.clone() };
        let gather = |inputs, stand_in| {
            let step = splitting.own_step("stubs", Action::Task(Arc::new(Gather { stand_in })));
            Step { inputs, outputs: included.to_vec(), ..step }
        };
        let can_reuse = may_reuse && listing.host_use >= HostUse::Usual;
        let Some(empty) = listing.empty_fatbin.as_ref().filter(|_| can_reuse) else {
            return (vec![gather(vec![self.stub, self.fatbin], None), long_way], None);
        };

        let may_renumber = listing.host_use == HostUse::Unnumbered;
        let (mut preprocess, gist) = self.writing("unit.host.gist");
        preprocess.args.iter_mut().filter(|arg| *arg == "-c").for_each(|arg| *arg = "-E".into());
        preprocess.args.push("-w".into());
        let prefixes = self.prefix_maps.to_vec();
        preprocess.finisher = Some(Arc::new(Summarise { prefixes, may_renumber }));
        let preprocess = Step {
            inputs: inputs.clone(),
            after: self.compile.after.clone(),
            outputs: vec![gist.clone()],
            ..splitting.step(Stage::Preprocess, "stubs", Action::Run(preprocess))
        };

        let (command, half) = self.writing("unit.host.o");
        let compile = Step {
            action: Action::Script(Arc::new(CompileByGist { command })),
            inputs: [&inputs[..], &[gist]].concat(),
            outputs: vec![half.clone()],
            ..self.compile.clone()
        };
        let embed = Embed { stand_in: empty.stand_in(), long_way };
        let embed = Step {
            inputs: vec![half, self.fatbin],
            outputs: self.compile.outputs,
            ..splitting.own_step("embed", Action::Script(Arc::new(embed)))
        };
        (vec![gather(vec![self.stub], Some(empty.stand_in())), preprocess, compile], Some(embed))
    }

    /// The compile's command with an intermediate file as its output, and that file.
    fn writing(&self, name: &str) -> (Command, Utf8PathBuf) {
        let mut command = self.command.clone();
        let output = command.args.iter_mut().rfind(|arg| **arg == self.splitting.call.output);
        output.into_iter().for_each(|arg| *arg = self.splitting.spelt(name));
        (command, self.splitting.work.join(name))
    }
}

fn read(root: &Utf8Path, path: &Utf8Path) -> Result<Vec<u8>> {
    fs::read(root.join(path)).cannot("read", path)
}

/// The fatbin's source as the long way compiles it.
fn real_embedding(text: Vec<u8>) -> Vec<u8> {
    let understood = str::from_utf8(&text).ok().and_then(Embedding::parse);
    understood.map_or(text, |embedding| embedding.text().into())
}

/// Fills [`FOLDER`] from the launch stubs and, where there is no stand-in, the fatbin.
struct Gather {
    stand_in: Option<String>,
}

impl Work for Gather {
    fn describe(&self, hash: &mut Fingerprint) {
        hash.add_value(&self.stand_in);
    }
}

impl Task for Gather {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let embedding = match &self.stand_in {
            Some(text) => text.clone().into(),
            None => real_embedding(read(root, &step.inputs[1])?),
        };
        files::write_atomically(&root.join(&step.outputs[0]), read(root, &step.inputs[0])?)?;
        files::write_atomically(&root.join(&step.outputs[1]), embedding)?;
        Ok(vec![])
    }
}

/// Runs the compile, under the gist that is its step's last input.
struct CompileByGist {
    command: Command,
}

impl Work for CompileByGist {
    fn describe(&self, hash: &mut Fingerprint) {
        self.command.describe(hash);
    }
}

impl Script for CompileByGist {
    fn run(&self, step: &Step, root: &Utf8Path, run: &mut RunStep<'_>) -> Result<()> {
        let (file, inputs) = step.inputs.split_last().expect("it has a gist");
        let bytes = read(root, file)?;
        let mut hashes = bytes.as_chunks().0.iter().copied().map(Digest::from_bytes);
        let content = hashes.next().ok_or_else(|| Error::failed(format!("{file} is damaged")))?;
        // Whatever these macros do shows in the gist.
        let args = self.command.args.iter().filter(|arg| !arg.starts_with("-D__CUDA_ARCH_"));
        let gist = Gist { args: args.cloned().collect(), content, silent_content: hashes.next() };
        let command = Command { gist: Some(gist), ..self.command.clone() };
        run(&Step { action: Action::Run(command), inputs: inputs.into(), ..step.clone() })
    }
}

/// Puts the fatbin, its step's second input, into the object that is its first.
struct Embed {
    stand_in: String,
    /// For an object or a fatbin that is not as expected.
    long_way: Step,
}

impl Work for Embed {
    fn describe(&self, hash: &mut Fingerprint) {
        self.long_way.command().inspect(|command| command.describe(hash.add(&self.stand_in)));
    }
}

impl Script for Embed {
    fn run(&self, step: &Step, root: &Utf8Path, run: &mut RunStep<'_>) -> Result<()> {
        let (half, text) = (read(root, &step.inputs[0])?, read(root, &step.inputs[1])?);
        let embedding = str::from_utf8(&text).ok().and_then(Embedding::parse);
        let embedding = embedding.filter(|it| it.stand_in() == self.stand_in);
        if let Some(whole) =
            embedding.and_then(|it| object::fill(&half, it.section()?, &it.bytes()?))
        {
            return files::write_atomically(&root.join(&step.outputs[0]), whole);
        }
        let included = root.join(self.long_way.inputs.last().expect("it includes the fatbin"));
        files::write_atomically(&included, real_embedding(text))?;
        let compiled = run(&self.long_way);
        files::write_atomically(&included, &self.stand_in).and(compiled)
    }
}
