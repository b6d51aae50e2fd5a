//! What the steps of a compile and of a device link have in common: a folder of intermediate
//! files beside the output, and the way from a line of the listing to a step.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_engine::{Action, Command, Roots, Step};

use super::Understood;
use super::call::{Call, KEEP, OUTPUT};
use super::listing::{Line, Listing, Stage};
use crate::{ask, substitution};

pub struct Splitting<'a> {
    pub whole: &'a Step,
    pub call: &'a Call,
    pub listing: &'a Listing,
    pub roots: &'a Roots,
    /// The whole step's output, and the folder of intermediate files, as a plan spells them.
    pub output: &'a Utf8Path,
    pub work: Utf8PathBuf,
    pub command: &'a Command,
}

/// Splits a word around the name of an intermediate file, as in `--create=KEEP/a.fatbin`.
pub fn intermediate(word: &str) -> Option<(&str, &str, &str)> {
    // `contains` is many times quicker, and most words have none.
    let (before, rest) = word.contains(KEEP).then(|| word.split_once(KEEP))??;
    let rest = rest.strip_prefix('/')?;
    let (name, after) = rest.split_at(rest.find(['"', ',']).unwrap_or(rest.len()));
    Some((before, name, after))
}

impl<'a> Splitting<'a> {
    pub fn new(
        whole: &'a Step,
        command: &'a Command,
        call: &'a Call,
        listing: &'a Listing,
        roots: &'a Roots,
    ) -> Understood<Self> {
        let [output] = &whole.outputs[..] else { return Err("it has several outputs".into()) };
        if listing
            .lines
            .last()
            .is_none_or(|line| !line.args.iter().any(|arg| arg.ends_with(OUTPUT)))
        {
            return Err("its plan does not end with the output".into());
        }
        Ok(Self {
            whole,
            call,
            listing,
            roots,
            output,
            work: format!("{output}.nvcc").into(),
            command,
        })
    }

    /// An intermediate file as a command that runs where the whole one would has to spell it.
    pub fn spelt(&self, name: &str) -> String {
        format!("{}.nvcc/{name}", self.call.output)
    }

    /// A path of the whole command's arguments as a plan spells it.
    pub fn planned(&self, path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
        self.command.cwd.clone().unwrap_or_default().join(path)
    }

    /// A command that runs where the whole one would, so that relative paths keep their meaning.
    pub fn command_in_place(&self, line: &Line, args: Vec<String>) -> Command {
        Command {
            cwd: self.command.cwd.clone(),
            ambient: self.command.ambient.clone(),
            heeds_ambient: self.listing.host.is_none(),
            reads: ask::COMPILER,
            ..Command::new(&line.tool, args, &self.listing.env)
        }
    }

    /// A command that runs among the intermediate files. The tools write the names that they are
    /// given into what they make, and from here those are the same in every build folder.
    pub fn command_in(&self, folder: &str, line: &Line, args: Vec<String>) -> Command {
        let command = Command::new(&line.tool, args, &self.listing.placeless_env);
        let cwd = if folder.is_empty() { self.work.clone() } else { self.work.join(folder) };
        Command {
            cwd: Some(cwd),
            is_placeless: true,
            ambient: self.command.ambient.clone(),
            ..command
        }
    }

    /// Gives a step the whole command's guards, and has it list its headers for them.
    pub fn guard(&self, command: &mut Command, name: &str) {
        if !self.command.guards.is_empty() {
            let depfile = format!("{name}.d");
            command.args.extend(["-MD".into(), "-MF".into(), self.spelt(&depfile)]);
            command.depfile = Some(self.work.join(depfile));
            command.guards.clone_from(&self.command.guards);
        }
    }

    /// A step with no inputs or outputs yet. `detail` tells it from others of its stage.
    pub fn step(&self, stage: Stage, detail: &str, action: Action) -> Step {
        // The shares are roughly those of a template-heavy file, of one architecture.
        let (name, percent) = match stage {
            Stage::Preprocess => ("preprocess", 2),
            Stage::Cudafe => ("cudafe++", 10),
            Stage::Cicc => ("cicc", 45),
            Stage::Ptxas => ("ptxas", 25),
            Stage::Nvlink => ("nvlink", 50),
            Stage::Fatbinary => ("fatbinary", 1),
            Stage::HostCompile => ("host", 15),
        };
        let step = self.own_step(format!("{name} {detail}").trim_end(), action);
        Step { estimate: (self.whole.estimate / 100 * percent).max(percent), ..step }
    }

    /// Like [`Self::step`], for the little that gpukiln does itself.
    pub fn own_step(&self, name: &str, action: Action) -> Step {
        substitution::piece_of(self.whole, name, action)
    }

    pub fn finish(&self, steps: Vec<Step>) -> Understood<Vec<Step>> {
        substitution::finish(self.whole, steps)
    }
}
