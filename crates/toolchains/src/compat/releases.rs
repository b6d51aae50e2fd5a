//! `recipes/cuda.toml`: what is known of each CUDA release without having it at hand.

use std::sync::{Arc, LazyLock};

use gpukiln_base::{Result, Version};
use gpukiln_compilers::nvcc::CiccClass;
use gpukiln_compilers::{CudaArch, Standard};
use serde::Deserialize;

use crate::facts::Family;
use crate::recipes::{Recipes, Shelf};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Releases {
    pub compiler_override: CompilerOverride,
    pub driver_floors: Vec<DriverFloor>,
    pub glibc_clashes: Vec<GlibcClash>,
    pub architectures: Vec<Architecture>,
    /// Oldest first.
    #[serde(rename = "release")]
    pub all: Vec<Release>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Release {
    pub version: Version,
    pub min_gcc: Option<Version>,
    pub max_gcc: Version,
    /// Newer than NVIDIA supports, and known to work.
    pub tolerated_gcc: Option<Version>,
    /// What to advise, where `max_gcc` is supported but troublesome.
    pub recommended_gcc: Option<Version>,
    pub max_clang: Option<Version>,
    /// The oldest Clang that compiles CUDA sources with it.
    pub clang_compiles: Option<Version>,
    /// `None` for a release that does not exist for macOS.
    pub macos: Option<MacLimits>,
    pub max_std: Standard,
    /// The Linux driver that it came with, which is the oldest that compiles its PTX.
    pub driver: Option<Version>,
    /// The newest version of PTX that it writes, and that its driver compiles.
    pub ptx: Option<Version>,
    /// Classes of architectures for which `cicc` turns the same input into the same PTX.
    #[serde(default)]
    pub shared_cicc: Vec<CiccClass>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct MacLimits {
    pub max_xcode: Option<Version>,
    pub max_apple_clang: Option<Version>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    pub sm: CudaArch,
    pub name: Option<String>,
    pub since: Version,
    pub until: Option<Version>,
    /// The oldest Clang that compiles for it, where not all do.
    pub clang: Option<Version>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct GlibcClash {
    pub glibc: Version,
    pub function: String,
    pub fixed_in: Version,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DriverFloor {
    pub cuda: Version,
    pub driver: Version,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompilerOverride {
    pub since: Version,
    pub flag: String,
}

/// Whether `version` is at most `limit`, which is a prefix: 12.4 does not exceed 12.
pub fn at_most(version: &Version, limit: &Version) -> bool {
    version <= limit || version.is_within(limit)
}

impl Releases {
    /// The project's own table if it has one, else the built-in one.
    pub fn load(recipes: &Recipes) -> Result<Arc<Self>> {
        let Some(document) = recipes.own(Shelf::Tables, "cuda")? else {
            return Ok(Self::built_in());
        };
        let mut own: Self = document.parse()?;
        own.all.sort_by(|a, b| a.version.cmp(&b.version));
        Ok(Arc::new(own))
    }

    /// Parsed once, however many parts of a build ask.
    pub fn built_in() -> Arc<Self> {
        static TABLE: LazyLock<Arc<Releases>> = LazyLock::new(|| {
            let document = Recipes::built_in(Shelf::Tables, "cuda").expect("it is compiled in");
            Arc::new(document.parse().expect("the tests parse the built-in table"))
        });
        TABLE.clone()
    }

    /// The release that 12.9.86 belongs to, or the newest that a recipe's bare 12 can mean.
    pub fn release(&self, cuda: &Version) -> Option<&Release> {
        self.all.iter().rfind(|it| cuda.is_within(&it.version) || it.version.is_within(cuda))
    }

    /// Empty for an unknown release, where sharing could give wrong code.
    pub fn shared_cicc(&self, cuda: &Version) -> &[CiccClass] {
        self.release(cuda).map_or(&[], |release| &release.shared_cicc)
    }

    pub fn architecture(&self, arch: CudaArch) -> Option<&Architecture> {
        self.architectures
            .iter()
            .find(|it| (it.sm.number, it.sm.suffix) == (arch.number, arch.suffix))
    }

    /// The numbers of the architectures that a release compiles for, in order.
    pub fn arch_numbers(&self, release: &Release) -> Vec<u32> {
        let plain = self.architectures.iter().filter(|it| it.sm.suffix.is_none());
        let mut numbers: Vec<u32> =
            plain.filter(|it| it.is_in(release)).map(|it| it.sm.number).collect();
        numbers.sort_unstable();
        numbers
    }

    /// The oldest Linux driver that runs a release's machine code.
    pub fn min_driver<'a>(&'a self, release: &'a Release) -> Option<&'a Version> {
        let floor = self.driver_floors.iter().find(|it| release.version.is_within(&it.cuda));
        floor.map(|floor| &floor.driver).into_iter().chain(&release.driver).min()
    }

    /// The first release that is good with this host compiler.
    pub fn oldest_accepting(&self, family: Family, version: &Version) -> Option<&Release> {
        self.all.iter().find(|it| it.recommended(family).is_some_and(|max| at_most(version, max)))
    }

    pub fn last_for_macos(&self) -> Option<&Release> {
        self.all.iter().rfind(|release| release.macos.is_some())
    }
}

impl Release {
    /// The newest host compiler of a family that NVIDIA supports, where that is known.
    pub fn max(&self, family: Family) -> Option<&Version> {
        match family {
            Family::Gcc => Some(&self.max_gcc),
            Family::Clang => self.max_clang.as_ref(),
            Family::AppleClang => self.macos.as_ref()?.max_apple_clang.as_ref(),
        }
    }

    /// The newest host compiler of a family that is worth advising.
    pub fn recommended(&self, family: Family) -> Option<&Version> {
        self.recommended_gcc.as_ref().filter(|_| family == Family::Gcc).or(self.max(family))
    }
}

impl Architecture {
    pub fn is_in(&self, release: &Release) -> bool {
        self.since <= release.version && self.until.as_ref().is_none_or(|it| release.version <= *it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn the_built_in_table_is_in_order_and_refers_to_itself() {
        let table = Releases::built_in();
        assert!(table.all.is_sorted_by(|a, b| {
            a.version < b.version && a.max_gcc <= b.max_gcc && a.max_std.year <= b.max_std.year
        }));
        let bounds = table.architectures.iter().flat_map(|it| it.until.iter().chain([&it.since]));
        for bound in bounds.chain(table.glibc_clashes.iter().map(|clash| &clash.fixed_in)) {
            assert!(table.release(bound).is_some(), "CUDA {bound} is no release");
        }
        for release in &table.all {
            for number in release.shared_cicc.iter().flat_map(|class| &class.archs) {
                let arch: CudaArch = number.to_string().parse().unwrap();
                assert!(table.architecture(arch).is_some_and(|it| it.is_in(release)), "{arch}");
            }
        }
    }

    #[test]
    fn a_version_finds_its_release() {
        let table = Releases::built_in();
        let find = |text| table.release(&version(text)).map(|release| release.version.to_string());
        assert_eq!(find("12.0.140").as_deref(), Some("12.0"));
        assert_eq!(find("12").as_deref(), Some("12.9"));
        assert_eq!(find("12.10"), None);
        assert!(table.shared_cicc(&version("99.0")).is_empty());
    }

    #[test]
    fn drivers() {
        let table = Releases::built_in();
        let floor = |text| table.min_driver(table.release(&version(text)).unwrap()).cloned();
        assert_eq!(floor("10.2"), Some(version("440.33")));
        assert_eq!(floor("11.0"), Some(version("450.51.05")));
        assert_eq!(floor("12.9"), Some(version("525")));
    }
}
