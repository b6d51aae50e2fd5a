//! What is known about a build: the input of conditions, fixes and planning.

use std::collections::{BTreeMap, BTreeSet};

use gpukiln_base::{Platform, Version, words};

use crate::device::CudaCompiler;
use crate::tuning::Tuning;

words!(Family { Gcc = "gcc", Clang = "clang", AppleClang = "apple-clang" });

words! {
    /// Where a toolchain and its dependencies come from.
    Source { Managed = "managed", System = "system" }
}

impl Family {
    /// The name for a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Gcc => "GCC",
            Self::Clang => "Clang",
            Self::AppleClang => "Apple Clang",
        }
    }
}

/// The facts of one build. Before the toolchain is at hand they are what its recipe declares;
/// afterwards, what the tools say.
#[derive(Clone, Debug)]
pub struct Facts {
    /// The name of the toolchain recipe.
    pub target: String,
    /// What the results run on.
    pub platform: Platform,
    /// The machine that builds.
    pub host: Platform,
    pub source: Source,
    pub family: Family,
    pub cuda_compiler: CudaCompiler,
    pub profile: Tuning,
    pub features: BTreeSet<String>,
    /// By the name that a condition uses: the compiler's family, `cuda`, `glibc`, `macos` (the
    /// deployment target), `cmake`, and each dependency in use. What is absent has no entry.
    pub versions: BTreeMap<String, Version>,
}

impl Facts {
    pub fn version(&self, name: &str) -> Option<&Version> {
        self.versions.get(name)
    }

    /// Whether the target is `name`, or `name` with other versions, as in `linux-gcc+gcc12`.
    pub fn is_target(&self, name: &str) -> bool {
        self.target.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('+'))
    }

    pub fn cuda(&self) -> Option<&Version> {
        self.version("cuda")
    }

    pub fn compiler_version(&self) -> Option<&Version> {
        self.version(self.family.as_str())
    }

    /// The oldest glibc or macOS that the results run on.
    pub fn oldest_system(&self) -> Option<&Version> {
        self.version("glibc").or(self.version("macos"))
    }

    /// Facts for a unit test, from pairs such as `("gcc", "13.4")`. `macos` makes it a Mac.
    #[cfg(test)]
    pub fn sample(versions: &[(&str, &str)]) -> Self {
        use gpukiln_base::{Arch, Os};

        let has = |name: &str| versions.iter().any(|(key, _)| *key == name);
        let os = if has("macos") { Os::Macos } else { Os::Linux };
        let platform = Platform { os, arch: Arch::X86_64 };
        Self {
            target: "sample".into(),
            platform,
            host: platform,
            source: Source::System,
            family: versions.iter().find_map(|(name, _)| name.parse().ok()).unwrap_or(Family::Gcc),
            cuda_compiler: CudaCompiler::Nvcc,
            profile: Tuning::default(),
            features: BTreeSet::new(),
            versions: versions
                .iter()
                .map(|(name, v)| (name.to_string(), v.parse().unwrap()))
                .collect(),
        }
    }
}
