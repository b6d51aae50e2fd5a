//! The module id, which makes the names of one source's internal symbols its own.
//!
//! nvcc's front end builds it from the source's path and first external symbol. That is kept, as
//! it tells two configurations of one source apart. Where no such symbol comes before the id is
//! needed, the front end takes the time and its process id instead, and that is replaced.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Result, files};
use gpukiln_engine::{Action, Command, RunStep, Script, Step, Work};

/// Without this option, the front end reads the id from its file.
pub const GENERATE: &str = "--gen_module_id_file";

/// Runs the command that makes the module id, and once more if that id was left to chance.
pub struct NameModule {
    pub command: Command,
    pub file: Utf8PathBuf,
    /// Tells apart two objects that are made of the same text.
    pub salt: String,
}

impl Work for NameModule {
    fn describe(&self, hash: &mut Fingerprint) {
        self.command.describe(hash);
        hash.add_value(&(&self.file, &self.salt));
    }
}

impl Script for NameModule {
    fn run(&self, step: &Step, root: &Utf8Path, run: &mut RunStep<'_>) -> Result<()> {
        let mut pass = Step { action: Action::Run(self.command.clone()), ..step.clone() };
        run(&pass)?;
        let file = root.join(&self.file);
        let id = fs::read_to_string(&file).cannot("read", &file)?;
        let Some(start) = before_chance(&id) else { return Ok(()) };

        let mut content = Fingerprint::default();
        for input in &step.inputs {
            content.add(files::digest_file(&root.join(input)).cannot("read", input)?.as_bytes());
        }
        files::write_atomically(&file, format!("{start}_{}", content.add(&self.salt).short()))?;
        let mut command = self.command.clone();
        command.args.retain(|arg| arg != GENERATE);
        pass.action = Action::Run(command);
        pass.outputs.retain(|output| *output != self.file);
        pass.inputs.push(self.file.clone());
        run(&pass)
    }
}

/// The start of an id that ends in a hash of the time and a process id.
fn before_chance(id: &str) -> Option<&str> {
    let (rest, process) = id.trim_end().rsplit_once('_')?;
    let (start, time) = rest.rsplit_once('_')?;
    let is_hash = time.len() == 8 && u32::from_str_radix(time, 16).is_ok();
    (is_hash && process.parse::<u32>().is_ok()).then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_id_with_a_process_in_it_is_replaced() {
        assert_eq!(before_chance("_766e1b34_4_n_cu_0bdbacb9_19833"), Some("_766e1b34_4_n_cu"));
        for id in ["_766e1b34_4_n_cu__Z3runPf", "_766e1b34_4_n_cu_12345678", "_766e1b34_4_n_cu_v_1"]
        {
            assert_eq!(before_chance(id), None, "{id}");
        }
    }
}
