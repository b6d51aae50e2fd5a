//! Packages, from conda-forge and from NVIDIA's wheels: which ones a target needs, locked, and installed.
//!
//! A target's packages are divided into *package sets*: the compiler, CUDA, each dependency. Each set is
//! installed into a prefix of its own, named after its contents. So a feature downloads only what
//! it uses and cannot disturb the compiler, and targets with the same compiler share it.

#[cfg(feature = "managed")]
mod conda;
mod fittings;
mod inventory;
mod lockfile;
mod provenance;
mod store;
#[cfg(feature = "managed")]
mod wheels;

use gpukiln_base::{Arch, Context, Error, Platform, Requirement, Result, Text, Version};

pub use self::fittings::Fittings;
pub use self::inventory::Installed;
pub use self::lockfile::{Entry, LockFile, Package};
pub use self::provenance::Licence;
pub use self::store::{Prefix, Store};
use crate::recipes::compiler_rules::Stub;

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
    pub wheels: Option<Wheels>,
    /// What the user, and not a built-in recipe, asked of it. The lock follows a change in this.
    pub asked: Vec<String>,
    /// What the version of the first spec's package must meet.
    pub requirements: Vec<Requirement>,
    /// Packages here whose versions bind the libraries.
    pub pins: Vec<String>,
    pub fittings: Fittings,
    /// What to tell the user before it is downloaded, such as whose licence it is under.
    pub notice: Option<String>,
}

/// Some of NVIDIA's wheels, in the versions that go with one CUDA release.
#[derive(Clone, Debug)]
pub struct Wheels {
    pub cuda: Version,
    /// Each one's name, and the platform to take it for.
    pub projects: Vec<(Text, Platform)>,
    /// Below the prefix: what gets their `bin`, `include` and `lib`.
    pub folder: String,
    /// The driver's libraries, which no wheel has, and the processor that they are for.
    pub stubs: Vec<Stub>,
    pub arch: Arch,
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
            wheels: None,
            asked: vec![],
            requirements: vec![],
            pins: vec![],
            fittings: Fittings::default(),
            notice: None,
        }
    }

    /// The package that the set is about, among those locked for it.
    pub fn main_package<'a>(&self, packages: &'a [Package]) -> Option<&'a Package> {
        match self.specs.first().or(self.bare_specs.first()) {
            Some(spec) => packages.iter().find(|package| package.name() == spec_name(spec)),
            None => {
                let (project, _) = self.wheels.as_ref()?.projects.first()?;
                packages.iter().find(|package| is_same_project(package.name(), project))
            }
        }
    }

    #[cfg(feature = "managed")]
    fn has_conda_packages(&self) -> bool {
        !self.specs.is_empty() || !self.bare_specs.is_empty()
    }
}

/// Before CUDA 13, the name of each of NVIDIA's wheels ends in its release, as in `-cu12`.
fn is_same_project(a: &str, b: &str) -> bool {
    let stem = |name: &str| {
        let name = name.to_lowercase().replace('_', "-");
        let is_release = |(_, end): &(&str, &str)| end.parse::<u8>().is_ok();
        name.rsplit_once("-cu").filter(is_release).map_or(&*name, |(stem, _)| stem).to_owned()
    };
    stem(a) == stem(b)
}

/// Locks the `stale` ones among `sets`. With `update` it insists on the newest packages.
#[cfg(feature = "managed")]
fn solve(
    context: &Context,
    sets: &[PackageSet],
    stale: &[&PackageSet],
    entry: &mut Entry,
    update: bool,
) -> Result<()> {
    let of_conda = Vec::from_iter(sets.iter().filter(|set| set.has_conda_packages()).cloned());
    let unsolved = Vec::from_iter(stale.iter().copied().filter(|set| set.has_conda_packages()));
    if !unsolved.is_empty() {
        conda::solve(context, &of_conda, &unsolved, entry, update)?;
    }
    for set in stale.iter().filter(|set| set.wheels.is_some()) {
        let solved = entry.previous(set).iter().filter(|_| set.has_conda_packages()).cloned();
        let packages = solved.chain(wheels::resolve(context, set)?).collect();
        entry.lock(set, packages);
    }
    Ok(())
}

/// Puts the files of a set's packages into its prefix.
#[cfg(feature = "managed")]
fn unpack(context: &Context, set: &PackageSet, prefix: &Prefix) -> Result<()> {
    if context.offline {
        return Err(Error::failed(format!(
            "`{}` is not installed, and --offline forbids downloading it",
            set.name
        ))
        .hint("run `gpukiln setup` once with the network, for the same target and features"));
    }
    let (of_wheels, of_conda): (Vec<_>, Vec<_>) =
        prefix.packages.iter().partition(|it| it.is_wheel());
    if !of_conda.is_empty() {
        conda::install(context, set, &of_conda, &prefix.path)?;
    }
    set.fittings.make_room(&prefix.path)?;
    // A lock may have conda's packages for a set that is now made of wheels.
    match set.wheels.as_ref().filter(|_| !of_wheels.is_empty()) {
        Some(wheels) => wheels::install(context, wheels, &of_wheels, &prefix.path),
        None => Ok(()),
    }
}

#[cfg(not(feature = "managed"))]
fn solve(_: &Context, _: &[PackageSet], _: &[&PackageSet], _: &mut Entry, _: bool) -> Result<()> {
    Err(without_installer("lock packages"))
}

#[cfg(not(feature = "managed"))]
fn unpack(_: &Context, _: &PackageSet, _: &Prefix) -> Result<()> {
    Err(without_installer("install packages"))
}

#[cfg(not(feature = "managed"))]
fn without_installer(what: &str) -> Error {
    Error::unavailable(format!(
        "this gpukiln was built without its `managed` feature, so it cannot {what}"
    ))
    .hint(
        "run `gpukiln setup` for this target first, turn the feature on, or use the target `host`",
    )
}

fn spec_name(spec: &str) -> &str {
    spec.trim().split([' ', '=', '<', '>', '!', '~', '[']).next().unwrap_or(spec)
}
