//! conda-forge packages: which ones a target needs, locked, and installed.
//!
//! A target's packages are divided into *package sets*: the compiler, CUDA, each dependency. Each set is
//! installed into a prefix of its own, named after its contents. So a feature downloads only what
//! it uses and cannot disturb the compiler, and targets with the same compiler share it.

#[cfg(feature = "managed")]
mod conda;
mod inventory;
mod lockfile;
mod store;

use std::collections::BTreeMap;

use gpukiln_base::{Platform, Requirement, Text, Version};

pub use self::inventory::Installed;
pub use self::lockfile::{Entry, LockFile, Package};
pub use self::store::{Prefix, Store};
use crate::recipes::compiler_rules::Edit;

/// Packages that are installed together.
#[derive(Clone, Debug)]
pub struct PackageSet {
    pub name: String,
    pub role: Role,
    pub platform: Platform,
    /// The oldest glibc or macOS that its packages must run on.
    pub oldest_system: Option<Version>,
    /// conda specs.
    pub specs: Vec<Text>,
    /// Specs to take without what they depend on.
    pub bare_specs: Vec<Text>,
    /// What the user, and not a built-in recipe, asked of it. The lock follows a change in this.
    pub asked: Vec<String>,
    /// What the version of the first spec's package must meet.
    pub requirements: Vec<Requirement>,
    /// Packages here whose versions bind the libraries.
    pub pins: Vec<String>,
    pub edits: Vec<Edit>,
    /// Links to make in its `bin`: each name, and the program that it stands for.
    pub aliases: Vec<(String, String)>,
    /// Links to make anywhere in it: each path, and a pattern of the file that it leads to.
    pub links: BTreeMap<Text, Text>,
    /// What to tell the user before it is downloaded, such as whose licence it is under.
    pub notice: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Toolchain,
    /// Ends up in one program with the others of this role, so they are solved together.
    Library,
    /// Loaded by tests.
    TestSupport,
    /// Programs for the machine that builds.
    Tool,
}

impl PackageSet {
    /// Starts the name of a tool's set.
    pub const OF_TOOL: &str = "tool";

    pub fn new(name: impl Into<String>, role: Role, platform: Platform, specs: Vec<Text>) -> Self {
        Self {
            name: name.into(),
            role,
            platform,
            oldest_system: None,
            specs,
            bare_specs: vec![],
            asked: vec![],
            requirements: vec![],
            pins: vec![],
            edits: vec![],
            aliases: vec![],
            links: BTreeMap::new(),
            notice: None,
        }
    }

    /// The package that the set is about, among those locked for it.
    pub fn main_package<'a>(&self, packages: &'a [Package]) -> Option<&'a Package> {
        let name = spec_name(self.specs.first().or(self.bare_specs.first())?);
        packages.iter().find(|package| package.name() == name)
    }
}

fn spec_name(spec: &str) -> &str {
    spec.trim().split([' ', '=', '<', '>', '!', '~', '[']).next().unwrap_or(spec)
}

/// Stands in for the solver and installer in a library built without them.
#[cfg(not(feature = "managed"))]
mod conda {
    use gpukiln_base::{Context, Error, Result};

    use super::{Entry, PackageSet, Prefix};

    fn absent(what: &str) -> Error {
        Error::unavailable(format!(
            "this gpukiln was built without its `managed` feature, so it cannot {what}"
        ))
        .hint(
            "run `gpukiln setup` for this target first, turn the feature on, or use the target \
             `host`",
        )
    }

    pub fn solve(
        _: &Context,
        _: &[PackageSet],
        _: &[&PackageSet],
        _: &mut Entry,
        _: bool,
    ) -> Result<()> {
        Err(absent("lock packages"))
    }

    pub fn install(_: &Context, _: &PackageSet, _: &Prefix) -> Result<()> {
        Err(absent("install packages"))
    }
}
