//! `gpukiln.toml`, as it is written.

mod cmake_table;
mod features;
mod generator_tables;
pub mod matrix_table;
mod product_table;
mod profile_table;
mod validate;

use std::collections::BTreeMap;

use gpukiln_base::{Located, Text};
use gpukiln_compilers::{ArchChoice, HipArch};
pub use gpukiln_toolchains::DependencySpec;
use gpukiln_toolchains::{Condition, Conditional, Declarations, Facts, Source, read_specs};
use serde::Deserialize;

pub use self::cmake_table::{CMAKE_TOOLS, CmakePart};
pub use self::generator_tables::{Check, Generator, Placeholder, Template};
pub use self::product_table::{Form, Kind, Needs, Settings};
pub use self::profile_table::ProfileTable;

pub const FILE_NAME: &str = "gpukiln.toml";

/// `gpukiln.toml`: what to build. Paths start at its folder.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    /// The project's name, version and defaults.
    pub project: About,
    /// Each feature, with those that it turns on. `default` lists the ones that start on.
    #[serde(default)]
    pub features: BTreeMap<Text, Vec<Text>>,
    /// Your own `${variables}`. Each may use those above it.
    #[serde(default)]
    pub vars: BTreeMap<Text, Text>,
    /// Libraries and tools from elsewhere: a minimum version, or a table that says more.
    #[serde(default, deserialize_with = "read_specs")]
    #[cfg_attr(
        feature = "schema",
        schemars(with = "BTreeMap<Text, gpukiln_toolchains::WrittenSpec>")
    )]
    pub dependencies: BTreeMap<Text, DependencySpec>,
    /// Your own profiles, and additions to the built-in ones.
    #[serde(default)]
    pub profile: BTreeMap<Text, ProfileTable>,
    /// Libraries, by name.
    #[serde(default)]
    pub lib: BTreeMap<Text, Settings>,
    /// Programs, by name.
    #[serde(default)]
    pub bin: BTreeMap<Text, Settings>,
    /// Programs that `gpukiln test` runs, by name.
    #[serde(default)]
    pub test: BTreeMap<Text, Settings>,
    /// PTX, cubin and fatbin files, for programs that load their kernels at run time.
    #[serde(default)]
    pub device: BTreeMap<Text, Settings>,
    /// Existing CMake projects, built with the same toolchain and fixes.
    #[serde(default)]
    pub cmake: BTreeMap<Text, CmakePart>,
    /// Commands that write sources into `${gen}`.
    #[serde(default)]
    pub generate: BTreeMap<Text, Generator>,
    /// Files that are copied into `${gen}` with values filled in.
    #[serde(default)]
    pub template: BTreeMap<Text, Template>,
    /// Questions for the compiler, by the name of the define that each becomes.
    #[serde(default)]
    pub check: BTreeMap<Text, Check>,
    /// More files for the install tree: a folder in it, and patterns.
    #[serde(default)]
    pub install: BTreeMap<Text, Vec<Text>>,
    /// The combinations that `gpukiln matrix` builds and tests.
    pub matrix: Option<matrix_table::Matrix>,
}

/// `[project]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct About {
    /// Letters, digits, `_`, `-`, `+` and `.`.
    pub name: Text,
    /// Also the libraries' version. Its first number is in their soname.
    pub version: Option<Text>,
    /// One line about the project.
    pub description: Option<String>,
    /// Machine code for each, and PTX for the newest: `86`, `sm_86`, `90a`, `80-virtual`, `80-real`
    /// or `native`. The default is the target's list.
    pub cuda_archs: Option<Located<Vec<Located<ArchChoice>>>>,
    /// AMD's architectures for HIP sources, as in `gfx90a`. The default is the target's list.
    pub hip_archs: Option<Located<Vec<Located<HipArch>>>>,
    /// The target when there is no `--target`.
    pub default_target: Option<Text>,
}

impl About {
    pub fn version(&self) -> &str {
        self.version.as_ref().map_or("0.0.0", |version| version.as_str())
    }
}

impl Manifest {
    /// `[vars]` in the order of the file, as one may use those before it.
    pub fn vars_in_order(&self) -> Vec<(&Text, &Text)> {
        let mut vars: Vec<_> = self.vars.iter().collect();
        vars.sort_by_key(|(name, _)| name.place.as_ref().map(|place| place.span().start));
        vars
    }

    /// Everything that is made from sources.
    pub fn products(&self) -> impl Iterator<Item = (Kind, &Text, &Settings)> {
        let tables = [
            (Kind::Lib, &self.lib),
            (Kind::Bin, &self.bin),
            (Kind::Test, &self.test),
            (Kind::Device, &self.device),
        ];
        tables.into_iter().flat_map(|(kind, table)| {
            table.iter().map(move |(name, settings)| (kind, name, settings))
        })
    }

    /// Whether `name` in a `uses` is something that this project builds, and so no dependency.
    pub fn builds(&self, name: &str) -> bool {
        self.lib.contains_key(name)
    }

    /// The products' tables, variants and groups whose conditions `keep` accepts.
    pub fn settings_where(&self, keep: &dyn Fn(&Condition) -> bool) -> Vec<&Settings> {
        self.products().flat_map(|(_, _, settings)| settings.parts_where(keep)).collect()
    }

    /// Every name in a `uses` whose conditions `keep` accepts. A CMake part is built whether or not
    /// anything uses it, so it counts as used.
    pub fn uses_where(&self, keep: &dyn Fn(&Condition) -> bool) -> Vec<&Text> {
        let products = self
            .settings_where(keep)
            .into_iter()
            .flat_map(|part| part.uses.iter().chain(&part.public_uses));
        let generators = self.generate.values().flat_map(|generator| generator.layers_where(keep));
        let checks = self.check.values().filter(|check| check.when.as_ref().is_none_or(keep));
        let parts = self.cmake.iter().flat_map(|(name, part)| {
            let layers = part.layers_where(keep);
            layers
                .first()
                .map(|_| name)
                .into_iter()
                .chain(layers.into_iter().flat_map(|layer| &layer.uses))
        });
        products
            .chain(parts)
            .chain(generators.flat_map(|layer| &layer.uses))
            .chain(checks.flat_map(|check| &check.uses))
            .collect()
    }

    /// Only the programs that generators run, under any condition, and what they use. `None` if
    /// generators run none.
    pub fn of_generators_programs(&self) -> Option<Self> {
        let generators = Vec::from_iter(self.generate.values().flat_map(Conditional::layers));
        let mut bin = self.bin.clone();
        bin.retain(|name, _| generators.iter().any(|it| it.runs(&format!("{}.{name}", Kind::Bin))));
        let mut tools = Self {
            project: self.project.clone(),
            features: self.features.clone(),
            dependencies: self.dependencies.clone(),
            profile: self.profile.clone(),
            bin: Some(bin).filter(|bin| !bin.is_empty())?,
            ..Self::default()
        };
        loop {
            let (used, before) = (tools.uses_where(&|_| true), tools.lib.len() + tools.cmake.len());
            let (mut lib, mut cmake) = (self.lib.clone(), self.cmake.clone());
            lib.retain(|name, _| used.contains(&name));
            cmake.retain(|name, _| used.contains(&name));
            if lib.len() + cmake.len() == before {
                // A condition such as `has = "cuda"` is about the build that needs the program.
                tools.bin.values_mut().chain(tools.lib.values_mut()).for_each(|it| it.when = None);
                return Some(tools);
            }
            (tools.lib, tools.cmake) = (lib, cmake);
        }
    }

    /// Those that nothing here uses, and that can only be meant for another build system's sources.
    pub fn spare_dependencies(&self) -> Vec<Text> {
        let used = self.uses_where(&|_| true);
        self.dependencies.keys().filter(|name| !used.contains(name)).cloned().collect()
    }

    /// Whether a `uses` names this CMake part, under any condition.
    pub fn uses_part(&self, part: &Text) -> bool {
        // One mention is its own.
        self.uses_where(&|_| true).into_iter().filter(|name| *name == part).count() > 1
    }

    pub fn conditions(&self) -> Vec<&Condition> {
        let products = self.settings_where(&|_| true).into_iter().map(|part| &part.when);
        let generators =
            self.generate.values().flat_map(Conditional::layers).map(|layer| &layer.when);
        let templates =
            self.template.values().flat_map(Conditional::layers).map(|layer| &layer.when);
        let checks = self.check.values().map(|check| &check.when);
        let parts = self.cmake.values().flat_map(Conditional::layers).map(|layer| &layer.when);
        products.chain(parts).chain(generators).chain(templates).chain(checks).flatten().collect()
    }
}

impl Declarations for Manifest {
    fn names(&self) -> Vec<String> {
        self.dependencies.keys().chain(self.cmake.keys()).map(Text::to_string).collect()
    }

    fn spec(&self, name: &str) -> Option<&DependencySpec> {
        self.dependencies.get(name)
    }

    fn requirements_of_part(&self, name: &Text, facts: &Facts) -> Option<Vec<Text>> {
        let uses = self.cmake.get(name)?.select(facts).map(|part| part.uses).unwrap_or_default();
        let tools = &CMAKE_TOOLS[..if facts.source == Source::Managed { 2 } else { 1 }];
        Some(uses.into_iter().chain(tools.iter().map(|tool| name.with(tool.to_string()))).collect())
    }
}
