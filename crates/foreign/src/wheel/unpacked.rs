//! The files of a wheel, laid out in a folder.

use std::collections::BTreeSet;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Os, Result, files};
use gpukiln_project::Dynamic;

pub struct Unpacked {
    pub root: Utf8PathBuf,
    /// Relative to the root, and sorted.
    pub files: Vec<Utf8PathBuf>,
    pub binaries: Vec<Binary>,
}

/// A program or a shared library.
pub struct Binary {
    pub name: Utf8PathBuf,
    pub dynamic: Dynamic,
}

impl Unpacked {
    pub fn read(root: Utf8PathBuf) -> Result<Self> {
        let (files, mut binaries) = (files::all_entries(&root)?, Vec::new());
        for name in &files {
            let dynamic = Dynamic::of(&root.join(name))?;
            if dynamic.os == Some(Os::Linux) {
                binaries.push(Binary { name: name.clone(), dynamic });
            }
        }
        Ok(Self { root, files, binaries })
    }

    pub fn bytes(&self, name: &Utf8Path) -> Result<Vec<u8>> {
        let path = self.root.join(name);
        fs::read(&path).cannot("read", &path)
    }

    /// The libraries that any of its binaries loads.
    pub fn needed(&self) -> BTreeSet<&str> {
        self.binaries.iter().flat_map(|it| &it.dynamic.needed).map(String::as_str).collect()
    }
}

impl Binary {
    /// Where it is installed, from `site-packages`. `None` for what goes elsewhere, as scripts do.
    pub fn installed_name(&self) -> Option<&Utf8Path> {
        let mut parts = self.name.iter();
        if !parts.clone().next()?.ends_with(".data") {
            return Some(&self.name);
        }
        matches!(parts.nth(1)?, "platlib" | "purelib").then(|| parts.as_path())
    }
}
