//! Dependencies: from a name to a recipe, to packages, to the flags and files that use it.

mod find;
mod pkg_config;
mod providers;
mod request;
mod sites;
mod spec;
mod tool;
mod version_probe;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use camino::Utf8PathBuf;
use gpukiln_base::{Text, Version};
use gpukiln_compilers::{Flags, Link};
use gpukiln_engine::Tool;
use indexmap::IndexMap;

pub use self::find::Finder;
pub use self::providers::Providers;
pub use self::request::{Catalog, Request};
pub use self::spec::{DependencySpec, WrittenSpec, read_specs};
use crate::facts::Facts;
use crate::packages::Prefix;

/// The dependency that every CUDA source brings with it.
pub const CUDA_RUNTIME: &str = "cudart";

/// The same for HIP.
pub const HIP_RUNTIME: &str = "hip";

/// What a project says of its dependencies.
pub trait Declarations {
    /// The names that it adds to those of the recipes.
    fn names(&self) -> Vec<String>;

    fn spec(&self, name: &str) -> Option<&DependencySpec>;

    /// For one of its CMake parts: what that uses, and the tools that build it.
    fn requirements_of_part(&self, name: &Text, facts: &Facts) -> Option<Vec<Text>>;
}

/// The dependencies of one build, by name.
#[derive(Default)]
pub struct Dependencies(BTreeMap<String, Dependency>);

impl Dependencies {
    pub fn add(&mut self, dependency: Dependency) {
        self.0.insert(dependency.request.name.to_string(), dependency);
    }

    /// Each of the named ones, and after it all that it requires. Other names are passed over.
    pub fn closure<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Vec<&Dependency> {
        let mut pending: Vec<&Dependency> =
            names.into_iter().filter_map(|name| self.get(name)).collect();
        pending.reverse();
        let mut found = IndexMap::new();
        while let Some(next) = pending.pop() {
            if found.insert(next.request.name.as_str(), next).is_none() {
                let required = next.request.recipe.requires.iter().rev();
                pending.extend(required.filter_map(|name| self.get(name.as_str())));
            }
        }
        found.into_values().collect()
    }
}

impl Deref for Dependencies {
    type Target = BTreeMap<String, Dependency>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A dependency that has been found.
#[derive(Clone, Debug)]
pub struct Dependency {
    pub request: Request,
    pub version: Option<Version>,
    /// Where it came from, for a sentence.
    pub origin: String,
    pub root: Option<Utf8PathBuf>,
    pub prefix: Option<Prefix>,
    pub flags: Flags,
    pub links: Vec<Link>,
    /// Its libraries' folders, other than the compiler's own.
    pub lib_dirs: Vec<Utf8PathBuf>,
    /// The program of a tool.
    pub program: Option<Arc<Tool>>,
}

impl Dependency {
    pub fn bin_dir(&self) -> Option<Utf8PathBuf> {
        self.root.as_ref().map(|root| root.join("bin"))
    }
}
