//! What gpukiln does to the outputs of Clang's front end.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Result, files};
use gpukiln_engine::{Finisher, Step, depfile};
use regex::bytes::Regex;

use crate::ask::signs;

/// Turns a list of headers into a response file, which has `define` if one of them names it.
///
/// From 22 on, Clang tells each architecture's compile of all the others. Most sources never ask, and
/// without the define their steps outlast a change in the list.
pub struct ArchListIfRead {
    pub define: String,
    /// Where the list's relative names start, from the project's root.
    pub cwd: Utf8PathBuf,
}

impl Finisher for ArchListIfRead {
    fn settings(&self) -> Vec<&str> {
        vec![&self.define]
    }

    fn finish(&self, step: &Step, root: &Utf8Path) -> Result<()> {
        let path = root.join(&step.outputs[0]);
        let list = fs::read(&path).cannot("read", &path)?;
        let files = depfile::parse(&String::from_utf8_lossy(&list));
        let may_read = |name: &String| {
            let file = root.join(&self.cwd).join(name);
            !file.is_file() || signs::in_file(&file).has_arch_list
        };
        files::write_atomically(&path, if files.iter().any(may_read) { &self.define } else { "" })
    }
}

/// Renames the module of an object with relocatable CUDA code. Clang names it after the source's path
/// alone, so it would differ between checkouts, and clash where one source is compiled twice.
pub struct NameModule {
    pub unit: String,
}

impl Finisher for NameModule {
    fn settings(&self) -> Vec<&str> {
        vec![&self.unit]
    }

    fn finish(&self, step: &Step, root: &Utf8Path) -> Result<()> {
        let path = root.join(&step.outputs[0]);
        let object = fs::read(&path).cannot("read", &path)?;
        let wrapper = Regex::new("__fatbinwrap(__nv_[0-9a-f]+)\0").expect("the pattern is fixed");
        let Some(old) = wrapper.captures(&object).and_then(|found| found.get(1)) else {
            return Ok(());
        };
        let new = format!("__nv_{}", Fingerprint::default().add(&self.unit).finish());
        let renamed = files::replace_bytes(
            &object,
            old.as_bytes(),
            &new.as_bytes()[..old.len().min(new.len())],
        );
        files::write_atomically(&path, renamed)
    }
}
