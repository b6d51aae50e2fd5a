//! Keeps compiles to the generated files that steps declare.

use camino::Utf8PathBuf;
use gpukiln_base::{Error, Fingerprint, Result};
use gpukiln_engine::{Guard, Inspection};

/// Stops a compile that read a file in `${gen}` which no step declares: the next build, and any
/// that takes the generator's results from the cache, would lack it.
pub struct OnlyDeclared {
    pub dir: Utf8PathBuf,
    pub declared: Vec<Utf8PathBuf>,
}

impl Guard for OnlyDeclared {
    /// Its verdict follows from the headers that a result records, so its name is enough.
    fn describe(&self, key: &mut Fingerprint) {
        key.add("only declared");
    }

    fn inspect(&self, run: &Inspection<'_>) -> Result<()> {
        let stray = run
            .headers
            .iter()
            .find(|header| header.starts_with(&self.dir) && !self.declared.contains(header));
        let Some(name) = stray.and_then(|header| header.strip_prefix(&self.dir).ok()) else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "{} includes the generated file {name}, which no step declares",
            run.step.subject
        ))
        .hint(format!("add \"{name}\" to the `outputs` of the generator that writes it")))
    }
}
