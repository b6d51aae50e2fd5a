//! One toolkit's limits, from the table and from what is installed, and what breaks them.

use gpukiln_base::{Arch, Located, Os, Place, Version};
use gpukiln_compilers::{Code, CudaArch, Standard};

use super::Installed;
use super::header_checks::{self, Ceiling};
use super::releases::{Release, Releases, at_most};
use crate::facts::{Facts, Family, Source};

/// One reason why a build cannot work.
pub struct Problem {
    pub message: String,
    /// What to change if the toolkit stays.
    pub cure: String,
    pub place: Option<Place>,
}

impl Problem {
    fn new(message: String, cure: impl Into<String>) -> Option<Self> {
        Some(Self { message, cure: cure.into(), place: None })
    }
}

#[derive(Clone, Copy)]
pub struct Toolkit<'a> {
    pub table: &'a Releases,
    pub version: &'a Version,
    /// `None` for a release that the table does not have.
    pub release: Option<&'a Release>,
    pub installed: Installed<'a>,
}

impl<'a> Toolkit<'a> {
    pub fn new(table: &'a Releases, version: &'a Version, installed: Installed<'a>) -> Self {
        Self { table, version, release: table.release(version), installed }
    }

    /// As in "CUDA 12.9".
    pub fn name(&self) -> String {
        format!("CUDA {}", self.version.truncated(2))
    }

    pub fn platform_problem(&self, facts: &Facts) -> Option<Problem> {
        let last = &self.table.last_for_macos().filter(|_| facts.platform.os == Os::Macos)?.version;
        let name = self.name();
        if !at_most(self.version, last) {
            let message = format!("{name} does not exist for macOS: CUDA ended on macOS at {last}");
            Problem::new(message, super::WITHOUT_CUDA)
        } else if facts.platform.arch != Arch::X86_64 {
            let message = format!(
                "{name} does not exist for Apple silicon: CUDA ended on macOS at {last}, on Intel \
                 Macs"
            );
            Problem::new(message, super::WITHOUT_CUDA)
        } else if facts.family == Family::Gcc {
            let message = format!("{name} does not take GCC as its host compiler on macOS");
            Problem::new(message, "use Apple Clang")
        } else {
            None
        }
    }

    pub fn compiler_problem(&self, family: Family, version: &Version) -> Option<Problem> {
        let tolerated = self.release.and_then(|release| release.tolerated_gcc.as_ref());
        let is_tolerated =
            family == Family::Gcc && tolerated.is_some_and(|it| at_most(version, it));
        let header =
            self.installed.include_dir.and_then(|dir| header_checks::compiler_ceiling(dir, family));
        let (limit, witness) = match header {
            Some(Ceiling::Lifted) => return None,
            Some(Ceiling::AtMost(limit)) => (limit, "its host_config.h"),
            None if is_tolerated => return None,
            None => (self.release?.max(family)?.clone(), "it"),
        };
        if at_most(version, &limit) {
            return None;
        }
        let (name, title) = (self.name(), family.title());
        let message = format!(
            "{name} does not work with {title} {version}: the newest that {witness} accepts is \
             {title} {limit}"
        );
        let advised = self.release.and_then(|release| release.recommended(family));
        let advised = advised.filter(|advised| **advised < limit).unwrap_or(&limit);
        let xcode = self.release.and_then(|release| release.macos.as_ref()?.max_xcode.as_ref());
        let cure = match xcode.filter(|_| family == Family::AppleClang) {
            Some(xcode) => format!(
                "install Xcode {xcode}, and choose it with `xcode-select --switch` or \
                 DEVELOPER_DIR"
            ),
            None if is_tolerated => format!(
                "this pair works once the `#error` about the GNU version is taken out of \
                 host_config.h; or use {title} {advised}"
            ),
            None => format!("use {title} {advised} or older with {name}"),
        };
        Problem::new(message, cure)
    }

    /// Where Clang, of this version, compiles the CUDA sources itself.
    pub fn clang_problem(&self, clang: &Version) -> Option<Problem> {
        let oldest = self.release?.clang_compiles.as_ref().filter(|oldest| clang < oldest)?;
        let name = self.name();
        let message =
            format!("Clang {clang} cannot compile for {name}: that takes Clang {oldest} or later");
        Problem::new(
            message,
            format!(
                "use Clang {oldest}, as in `--target linux-clang-cuda+cuda{}+clang{oldest}`",
                self.version.truncated(2)
            ),
        )
    }

    pub fn clang_arch_problem(&self, clang: &Version, arch: &Located<CudaArch>) -> Option<Problem> {
        let oldest =
            self.table.architecture(**arch)?.clang.as_ref().filter(|oldest| clang < oldest)?;
        Some(Problem {
            message: format!(
                "Clang {clang} cannot compile for sm_{}: no Clang before {oldest} can",
                arch.name()
            ),
            cure: format!("take `{}` out of `cuda-archs`, or use a newer Clang or nvcc", **arch),
            place: arch.place.clone(),
        })
    }

    pub fn glibc_problem(&self, facts: &Facts) -> Option<Problem> {
        let glibc = facts.version("glibc")?;
        let version = self.release.map_or(self.version, |release| &release.version);
        let is_patched = |function| {
            let include_dir = self.installed.include_dir;
            include_dir.and_then(|dir| header_checks::declares_noexcept(dir, function))
                == Some(true)
        };
        let clash = self.table.glibc_clashes.iter().find(|clash| {
            *glibc >= clash.glibc && *version < clash.fixed_in && !is_patched(&clash.function)
        })?;
        let (name, function, since) = (self.name(), &clash.function, &clash.glibc);
        let message = format!(
            "{name} does not work with glibc {glibc}: from {since} on, glibc declares \
             `{function}` noexcept, and CUDA does not before {}",
            clash.fixed_in
        );
        let cure = match facts.source {
            Source::Managed => format!("set `glibc` below {since} in the toolchain's recipe"),
            Source::System => format!(
                "build against a glibc before {since}, or add `noexcept(true)` to the clashing \
                 declarations in the toolkit's crt/math_functions.h"
            ),
        };
        Problem::new(message, cure)
    }

    pub fn standard_problem(&self, standard: &Located<Standard>) -> Option<Problem> {
        let max = self.release?.max_std;
        let title = |standard: Standard| format!("C++{:02}", standard.year % 100);
        (standard.is_cxx && standard.year > max.year).then(|| Problem {
            message: format!(
                "{} cannot compile {}: its newest standard is {}",
                self.name(),
                title(**standard),
                title(max)
            ),
            cure: format!("set `std = \"{max}\"` for the CUDA sources"),
            place: standard.place.clone(),
        })
    }

    pub fn arch_problem(&self, arch: &Located<CudaArch>) -> Option<Problem> {
        if self.compiles_for(**arch) {
            return None;
        }
        let numbers = self.arch_numbers();
        let (&oldest, &newest) = (numbers.first()?, numbers.last()?);
        let known = self.table.architecture(**arch);
        let limit = if arch.number < oldest {
            format!("its oldest architecture is sm_{oldest}")
        } else if arch.number > newest {
            format!("its newest architecture is sm_{newest}")
        } else if numbers.contains(&arch.number) {
            format!("it has sm_{}, but not with this suffix", arch.number)
        } else {
            let numbers: Vec<String> = numbers.iter().map(u32::to_string).collect();
            format!("its architectures are {}", numbers.join(", "))
        };
        let generation = known.and_then(|it| it.name.as_ref()).map(|name| format!(" ({name})"));
        let name = arch.name();
        let releases = match known.map(|it| (&it.since, &it.until)) {
            Some((since, Some(until))) => format!("sm_{name} is in CUDA {since} to {until}"),
            Some((since, None)) => format!("sm_{name} needs CUDA {since} or later"),
            None => format!("no known release has sm_{name}"),
        };
        Some(Problem {
            message: format!(
                "{} cannot compile for sm_{name}{}: {limit}",
                self.name(),
                generation.unwrap_or_default()
            ),
            cure: format!("take `{}` out of `cuda-archs`; {releases}", **arch),
            place: arch.place.clone(),
        })
    }

    /// Those of `archs` that the toolkit has; failing all, its nearest one.
    pub fn narrow(&self, archs: &[CudaArch]) -> Vec<CudaArch> {
        let kept: Vec<CudaArch> =
            archs.iter().copied().filter(|&it| self.compiles_for(it)).collect();
        let Some(wanted) = archs.first().filter(|_| kept.is_empty()) else { return kept };
        let nearest = self.arch_numbers().into_iter().min_by_key(|it| it.abs_diff(wanted.number));
        nearest
            .map(|number| CudaArch { number, suffix: None, code: Code::Default })
            .into_iter()
            .collect()
    }

    /// In order; empty if neither nvcc nor the table says.
    fn arch_numbers(&self) -> Vec<u32> {
        let mut numbers = match (self.installed.archs, self.release) {
            ([], Some(release)) => self.table.arch_numbers(release),
            (listed, _) => listed.to_vec(),
        };
        numbers.sort_unstable();
        numbers
    }

    fn compiles_for(&self, arch: CudaArch) -> bool {
        let in_table = |arch| {
            self.release.map(|it| self.table.architecture(arch).is_some_and(|arch| arch.is_in(it)))
        };
        if self.installed.archs.is_empty() {
            return in_table(arch).unwrap_or(true);
        }
        // nvcc does not list suffixes, so the table decides those of the numbers that it knows.
        let table_knows = in_table(CudaArch { suffix: None, ..arch }) == Some(true);
        self.installed.archs.contains(&arch.number)
            && (!table_knows || in_table(arch) == Some(true))
    }
}
