//! Turns an OpenCL source, with its includes in place, into a C array.

use std::fmt::Write;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Result, files};
use gpukiln_engine::{Step, Task, Work};

use super::inline::{Inlined, inline};

/// Writes the C source that holds one kernel file.
pub struct Embed {
    pub symbol: String,
    pub include_dirs: Vec<Utf8PathBuf>,
}

impl Work for Embed {
    fn describe(&self, hash: &mut Fingerprint) {
        hash.add_value(&(&self.symbol, &self.include_dirs));
    }
}

impl Task for Embed {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let Inlined { text, consulted } =
            inline(root, &self.include_dirs, &step.inputs[0]).map_err(|it| it.at(&step.origin))?;
        // Numbers and not a string, which has a length limit and reads trigraphs.
        let mut source = format!("#include <stddef.h>\nconst char {}[] = {{\n", self.symbol);
        for row in text.chunks(24) {
            for byte in row {
                _ = if byte.is_ascii() {
                    write!(source, "{byte},")
                } else {
                    write!(source, "'\\x{byte:x}',")
                };
            }
            source.push('\n');
        }
        source += &format!("0}};\nconst size_t {}_size = {};\n", self.symbol, text.len());
        files::write_atomically(&root.join(&step.outputs[0]), source)?;
        Ok(consulted)
    }
}
