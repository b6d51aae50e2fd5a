//! Files that were left at a server, because only steps that run there need them.
//!
//! A receipt lies beside such a file's place. To the ledger and the cache it is the output of the one
//! step and the input of the next. The file itself, whenever it is there, counts in its stead.

use std::borrow::Cow;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result, files};

use super::worker::Worker;
use crate::parcel::{is_away, receipt_for};
use crate::step::{Action, Command, Step};

/// The step as it is when its relayed outputs stay at the server.
pub fn with_output_receipts(step: &Step, command: &Command) -> Step {
    Step { outputs: with_receipts(&step.outputs, &command.relayed), ..step.clone() }
}

pub fn with_input_receipts<'s>(step: &'s Step, away: &[Utf8PathBuf]) -> Cow<'s, Step> {
    match away {
        [] => Cow::Borrowed(step),
        _ => Cow::Owned(Step { inputs: with_receipts(&step.inputs, away), ..step.clone() }),
    }
}

fn with_receipts(paths: &[Utf8PathBuf], away: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    paths.iter().map(|it| if away.contains(it) { receipt_for(it) } else { it.clone() }).collect()
}

impl Worker<'_> {
    pub(super) fn inputs_away(&self, step: &Step) -> Vec<Utf8PathBuf> {
        let roots = self.job.roots;
        let is_away = |it: &&Utf8PathBuf| roots.is_built(it) && is_away(&roots.absolute(it));
        step.inputs.iter().filter(is_away).cloned().collect()
    }

    /// Gets these inputs of a step from the server, or else makes them again.
    pub(super) fn bring(&self, step: &Step, inputs: &[Utf8PathBuf]) -> Result<()> {
        for input in inputs {
            let place = self.job.roots.absolute(input);
            if !place.exists() && !self.runner.executor.fetch(&place) {
                let folder = Utf8PathBuf::from(format!("{}.again", step.outputs[0]));
                let made = self.make_again(input, &folder);
                self.job.roots.clear(&folder).and(made)?;
            }
        }
        Ok(())
    }

    /// Runs the step that made `file` in another folder, as others may be reading its other outputs.
    fn make_again(&self, file: &Utf8PathBuf, folder: &Utf8Path) -> Result<()> {
        let roots = self.job.roots;
        let maker = self.job.steps.iter().find(|step| step.outputs.contains(file));
        let Some((maker, command)) = maker.and_then(|step| Some((step, step.command()?))) else {
            return Err(Error::failed(format!(
                "{file} was left at a server that no longer has it"
            ))
            .hint("run `gpukiln clean`, and build again"));
        };
        let moved =
            |path: &Utf8PathBuf| folder.join(path.strip_prefix(&roots.build).unwrap_or(path));
        roots.clear(folder)?;
        for input in &maker.inputs {
            let copy = roots.absolute(moved(input));
            files::create_parent(&copy)?;
            fs::copy(roots.absolute(input), &copy).cannot("write", &copy)?;
            self.job.ledger.see_written(&moved(input));
        }
        let command =
            Command { cwd: command.cwd.as_ref().map(moved), relayed: vec![], ..command.clone() };
        let again = Step {
            action: Action::Run(command),
            inputs: maker.inputs.iter().map(moved).collect(),
            outputs: maker.outputs.iter().map(moved).collect(),
            ..maker.clone()
        };
        self.perform(&again, None)?;
        fs::rename(roots.absolute(moved(file)), roots.absolute(file)).cannot("write", file)
    }
}
