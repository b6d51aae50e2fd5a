//! The header that holds the answers of checks.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Result, files};
use gpukiln_engine::{Step, Task, Work};

/// Writes a define for each of `names` whose input holds `1`.
pub struct ConfigHeader {
    pub names: Vec<String>,
}

impl Work for ConfigHeader {
    fn describe(&self, hash: &mut Fingerprint) {
        hash.add_value(&self.names);
    }
}

impl Task for ConfigHeader {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let mut text = String::new();
        for (name, answer) in self.names.iter().zip(&step.inputs) {
            let holds = fs::read(root.join(answer)).cannot("read", answer)?.starts_with(b"1");
            text += &if holds {
                format!("#define {name} 1\n")
            } else {
                format!("/* #undef {name} */\n")
            };
        }
        files::write_atomically(&root.join(&step.outputs[0]), text)?;
        Ok(vec![])
    }
}
