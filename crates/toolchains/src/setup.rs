//! A target, made ready: its tools found, its dependencies at hand, and its fixes chosen.

use gpukiln_base::{Env, Variables};
use gpukiln_compilers::{CudaArch, Flags, HipArch};

use crate::deps::Dependencies;
use crate::facts::{Facts, Source};
use crate::fixes::Fix;
use crate::packages::Prefix;
use crate::recipes::Target;
use crate::scope::Scope;
use crate::toolchain::Toolchain;

/// The variables from which a system toolchain takes flags.
const FLAG_VARIABLES: [&str; 5] = ["CFLAGS", "CXXFLAGS", "CUDAFLAGS", "HIPFLAGS", "LDFLAGS"];

/// What compiles and links for one target need, whichever build system runs them.
pub struct Setup {
    pub target: Target,
    pub facts: Facts,
    pub toolchain: Toolchain,
    pub dependencies: Dependencies,
    pub fixes: Vec<Fix>,
    /// Sorted; empty where nothing is compiled for CUDA.
    pub archs: Vec<CudaArch>,
    /// The same for HIP.
    pub hip_archs: Vec<HipArch>,
    /// What nvcc needs to accept this combination.
    pub cudaflags: Vec<String>,
    ambient: Variables,
}

impl Setup {
    /// One with no dependencies, fixes or architectures yet.
    pub fn new(target: Target, facts: Facts, toolchain: Toolchain, env: &Env) -> Self {
        let heeded = FLAG_VARIABLES.into_iter().filter(|_| facts.source == Source::System);
        let ambient =
            heeded.filter_map(|name| Some((name.into(), env.get(name)?.into()))).collect();
        let (dependencies, fixes, archs, hip_archs, cudaflags) = Default::default();
        Self { target, facts, toolchain, dependencies, fixes, archs, hip_archs, cudaflags, ambient }
    }

    /// What the target and its fixes give every compile.
    pub fn target_flags(&self) -> Flags {
        let recipe = &self.target.recipe;
        let mut flags = Flags {
            defines: recipe.defines.iter().cloned().collect(),
            pic: recipe.pic,
            c: recipe.cflags.clone(),
            cxx: recipe.cxxflags.clone(),
            cuda: [&recipe.cudaflags[..], &self.cudaflags].concat(),
            ..Flags::default()
        };
        for remedy in self.fixes.iter().map(|fix| fix.remedy.clone()) {
            let (c, cxx, cuda) = (remedy.cflags, remedy.cxxflags, remedy.cudaflags);
            let defines = remedy.defines.into_iter().collect();
            flags.add(&Flags {
                defines,
                c,
                cxx,
                cuda,
                nvcc_standard: remedy.nvcc_std,
                ..Flags::default()
            });
        }
        flags.add(&self.facts.profile.flags);
        flags
    }

    /// What the toolchain, the target and its fixes give every link.
    pub fn target_link_flags(&self) -> Vec<String> {
        let mut flags = [&self.toolchain.link_flags[..], &self.target.recipe.ldflags].concat();
        for remedy in self.fixes.iter().map(|fix| &fix.remedy) {
            flags.extend_from_slice(&remedy.ldflags);
            flags.extend(remedy.libs.iter().map(|name| format!("-l{name}")));
        }
        flags.extend_from_slice(&self.facts.profile.link_flags);
        flags
    }

    /// Flags from this variable of the user's environment, which only a system toolchain heeds.
    pub fn ambient(&self, variable: &str) -> Vec<String> {
        self.ambient.get(variable).and_then(|value| shlex::split(value)).unwrap_or_default()
    }

    /// The facts as variables, with the roots of the toolkit and the dependencies.
    pub fn scope(&self) -> Scope {
        let mut scope = Scope::of(&self.facts);
        let toolkit = self.toolchain.cuda.iter().map(|cuda| ("cuda", &cuda.root));
        let dependencies = self.dependencies.iter();
        let dependencies =
            dependencies.filter_map(|(name, found)| Some((name.as_str(), found.root.as_ref()?)));
        for (name, root) in toolkit.chain(dependencies) {
            scope.set(format!("{name}.root"), root);
        }
        scope
    }

    /// The installed folders that it uses.
    pub fn prefixes(&self) -> impl Iterator<Item = &Prefix> {
        let of_dependencies = self.dependencies.values().flat_map(|found| &found.prefix);
        self.toolchain.prefixes.iter().chain(of_dependencies)
    }

    /// Whether this machine can run what is built.
    pub fn is_native(&self) -> bool {
        self.facts.platform == self.facts.host
    }
}
