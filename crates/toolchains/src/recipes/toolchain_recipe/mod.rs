//! The keys of `toolchains/NAME.toml`.

mod target;

use std::collections::BTreeMap;

use gpukiln_base::{Located, Minimum, Os, Text, Version};
use gpukiln_compilers::{CudaArch, Define, HipArch};

pub use self::target::{Target, platform_of};
use crate::device::CudaCompiler;
use crate::facts::{Family, Source};
use crate::layered;

layered! {
    /// `toolchains/NAME.toml`: what a target is.
    pub struct ToolchainRecipe {
        /// One line for `gpukiln targets`.
        pub description: Option<String>,
        /// A target to start from. Lists add to its lists, tables merge, and other values replace.
        pub extends: Option<Text>,
        /// What the results run on, as in `x86_64-unknown-linux-gnu`. The default is the machine
        /// that builds.
        pub triple: Option<Text>,
        /// On a machine with the system of `triple`, the results are for that machine's processor. A
        /// recipe that extends this one and has its own `triple` does not inherit it.
        pub native: Option<bool>,
        /// In a cross build: the target that builds the programs which generators run.
        pub generator_target: Option<Text>,
        /// `managed` installs and locks the tools; `system` finds them, and is the default if
        /// `tools.cc` is set.
        pub source: Option<Source>,
        /// The C and C++ compiler.
        pub compiler: CompilerKeys,
        /// The CUDA toolkit.
        pub cuda: CudaKeys,
        /// HIP, for which a system target takes the machine's ROCm.
        pub hip: HipKeys,
        /// The oldest glibc that runs the results. For a managed target it chooses the sysroot.
        pub glibc: Option<Located<Version>>,
        /// The oldest macOS that runs the results.
        pub macos: Option<Located<Version>>,
        /// Builds for both of a Mac's architectures, and joins the results.
        pub universal: Option<Located<bool>>,
        /// Position-independent code, on by default.
        pub pic: Option<bool>,
        /// `NAME` or `NAME=VALUE`, for every product.
        pub defines: Vec<Define>,
        /// For every C source.
        pub cflags: Vec<String>,
        /// For every C++ source, and the host half of every `.cu` file.
        pub cxxflags: Vec<String>,
        /// For every CUDA source.
        pub cudaflags: Vec<String>,
        /// For every link.
        pub ldflags: Vec<String>,
        /// The oldest version of each dependency. These hold beside the manifest's own.
        pub minimums: BTreeMap<Text, Located<Minimum>>,
        /// For a system target: names on `PATH`, or paths from the project's root.
        pub tools: ToolPaths,
        /// Overrides, by the machine that builds.
        pub on: BTreeMap<Os, ToolchainRecipe>,
    }
}

layered! {
    pub struct CompilerKeys {
        /// The default is `gcc`, or `apple-clang` for macOS.
        pub family: Option<Located<Family>>,
        /// A prefix, so `13` is any 13.x.
        pub version: Option<Located<Version>>,
    }
}

layered! {
    pub struct CudaKeys {
        /// A prefix, so `12.9` is any 12.9.x.
        pub version: Option<Located<Version>>,
        /// `nvcc`, or `clang` for the target's own C++ compiler.
        pub compiler: Option<Located<CudaCompiler>>,
        /// The GPU architectures for projects that name none.
        pub archs: Option<Located<Vec<Located<CudaArch>>>>,
        /// A system target takes whichever toolkit it finds, and does without if there is none.
        pub optional: Option<bool>,
        /// `managed` gives a system target an installed toolkit of `version`.
        pub source: Option<Source>,
    }
}

layered! {
    pub struct HipKeys {
        /// The GPU architectures for projects that name none. Those that ROCm lacks are left out.
        pub archs: Option<Vec<HipArch>>,
    }
}

layered! {
    pub struct ToolPaths {
        /// The C compiler.
        pub cc: Option<Text>,
        /// The C++ compiler.
        pub cxx: Option<Text>,
        /// The archiver.
        pub ar: Option<Text>,
        /// The CUDA compiler.
        pub nvcc: Option<Text>,
        /// The Clang that compiles HIP.
        pub hip: Option<Text>,
        /// Joins the two halves of a universal file.
        pub lipo: Option<Text>,
        /// Collects a Mach-O file's debug information.
        pub dsymutil: Option<Text>,
    }
}

impl ToolchainRecipe {
    fn is_universal(&self) -> bool {
        self.universal.as_deref() == Some(&true)
    }
}
