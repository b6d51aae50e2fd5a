//! Which steps wait for a CMake part: those of whatever `uses` it, or names its `${NAME.root}`.
//!
//! What a part installs is not known beforehand, so they wait for its stamp. A compile then finds
//! out which headers it reads. Any other step takes the stamp as an input.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use gpukiln_base::Text;
use gpukiln_toolchains::{Dependency, Scope};
use indexmap::IndexSet;

use super::Planner;
use crate::manifest::{Manifest, Settings};
use crate::parts::Part;

/// The stamps of some parts.
pub type Stamps = IndexSet<Utf8PathBuf>;

/// The variables whose values lead into the prefixes of parts.
pub struct PartVariables(BTreeMap<String, Stamps>);

impl PartVariables {
    pub fn new(parts: &[Part], manifest: &Manifest) -> Self {
        let roots = parts.iter().map(|part| (format!("{}.root", part.name), [part.stamp()].into()));
        let mut variables = Self(roots.collect());
        for (name, value) in manifest.vars_in_order() {
            variables.0.insert(name.to_string(), variables.named_in([value]));
        }
        variables
    }

    pub fn named_in<'t>(&self, texts: impl IntoIterator<Item = &'t Text>) -> Stamps {
        let names = texts.into_iter().flat_map(|text| Scope::names_in(text));
        names.filter_map(|name| self.0.get(name)).flatten().cloned().collect()
    }

    /// The parts that a product's own keys name for its compiles.
    pub fn for_compiles(&self, settings: &Settings) -> Stamps {
        let Settings { defines, include, cflags, cxxflags, cudaflags, hipflags, for_each, .. } =
            settings;
        let listed = [defines, include, cflags, cxxflags, cudaflags, hipflags].into_iter();
        self.named_in(listed.chain(for_each.iter().flat_map(BTreeMap::values)).flatten())
    }

    /// The same for a link that takes in the product's objects.
    pub fn for_links(&self, settings: &Settings) -> Stamps {
        self.named_in(settings.ldflags.iter().chain(&settings.libs).chain(&settings.version_script))
    }
}

impl Planner<'_> {
    /// The stamps of those dependencies that are parts.
    pub(super) fn stamps_among(&self, dependencies: &[impl Borrow<Dependency>]) -> Stamps {
        let is_used =
            |part: &&Part| dependencies.iter().any(|it| it.borrow().request.name == part.name);
        self.parts.iter().filter(is_used).map(Part::stamp).collect()
    }

    /// Puts the stamps among a step's inputs, in place of any files in those parts' prefixes, which
    /// an earlier build left there.
    pub(super) fn wait_for(&self, stamps: &Stamps, inputs: &mut Vec<Utf8PathBuf>) {
        for part in self.parts.iter().filter(|part| stamps.contains(&part.stamp())) {
            let prefix = self.plan.roots.absolute(part.prefix());
            inputs.retain(|input| !self.plan.roots.absolute(input).starts_with(&prefix));
            inputs.push(part.stamp());
        }
    }
}
