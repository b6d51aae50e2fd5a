//! The dependencies that `init` saw and left out of the manifest, as notes for the user.

use std::collections::{BTreeMap, BTreeSet};

use gpukiln_base::Result;
use gpukiln_diagnose::explain::{Owners, Subject};
use gpukiln_toolchains::Recipes;

use super::survey::{File, SIGNS};

pub struct Omissions {
    owners: Owners,
    /// Those with no recipe, each with its conda-forge package if that is known.
    unsupplied: BTreeMap<String, Option<String>>,
    strange_headers: BTreeSet<String>,
    optional: BTreeSet<String>,
}

impl Omissions {
    pub fn new(recipes: &Recipes) -> Result<Self> {
        let (unsupplied, strange_headers, optional) = Default::default();
        Ok(Self { owners: Owners::load(recipes)?, unsupplied, strange_headers, optional })
    }

    pub fn add_optional(&mut self, name: &str) {
        self.optional.insert(name.to_owned());
    }

    /// `name` is CMake's, and no recipe has it.
    pub fn add_package(&mut self, name: &str) {
        let owner = self.owners.of(Subject::Package, name);
        let package = owner.and_then(|it| it.conda_package()).map(String::from);
        self.unsupplied.insert(owner.map_or(name, |it| it.title()).to_owned(), package);
    }

    /// `name` stands among the libraries of a link, where any other word may stand too.
    pub fn add_library(&mut self, name: &str) {
        if let Some(owner) = self.owners.of(Subject::Library, name) {
            self.unsupplied.insert(owner.title().into(), owner.conda_package().map(String::from));
        }
    }

    /// Takes in the headers of these files that neither the project, a recipe nor the system has.
    pub fn add_headers(&mut self, files: &[&File]) {
        for (header, is_optional) in files.iter().flat_map(|file| &file.unsupplied) {
            match self.owners.of(Subject::Header, header) {
                Some(owner) if SIGNS.in_the_toolchain.iter().any(|it| it == owner.title()) => {}
                Some(owner) if *is_optional => _ = self.optional.insert(owner.title().into()),
                Some(owner) => {
                    let package = owner.conda_package().map(String::from);
                    self.unsupplied.insert(owner.title().into(), package);
                }
                None if *is_optional => {}
                None => _ = self.strange_headers.insert(header.clone()),
            }
        }
    }

    /// `used` are those that the manifest has after all.
    pub fn notes(mut self, used: &BTreeSet<String>) -> Vec<String> {
        self.optional.retain(|name| !used.contains(name) && !self.unsupplied.contains_key(name));
        let mut notes = Vec::from_iter(self.unsupplied.iter().map(|(name, package)| match package {
            Some(package) => format!("it needs {name}, which has no recipe; `gpukiln add {package}` takes it from conda-forge"),
            None => format!("it needs {name}, which has no recipe; say how to get it in [dependencies], or try `gpukiln add`"),
        }));
        // One header is enough to name its library.
        let by_folder =
            self.strange_headers.iter().rev().map(|it| (it.split('/').next(), it.as_str()));
        let headers = Vec::from_iter(BTreeMap::from_iter(by_folder).into_values());
        if !headers.is_empty() {
            notes.push(format!(
                "no library that gpukiln knows has <{}>; unless the build writes such a header, add its library with `gpukiln add`",
                headers.join(">, <")
            ));
        }
        if !self.optional.is_empty() {
            notes.push(format!(
                "these look optional, and were left out: {}. `gpukiln add NAME` adds one",
                Vec::from_iter(self.optional).join(", ")
            ));
        }
        notes
    }
}
