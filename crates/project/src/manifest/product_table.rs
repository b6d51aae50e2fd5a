//! `[lib.*]`, `[bin.*]`, `[test.*]` and `[device.*]`, with their variants and groups.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use camino::Utf8Path;
use gpukiln_base::{Located, Text, words};
use gpukiln_compilers::{CudaArch, HipArch, Language, Linkage, Standard};
use gpukiln_toolchains::{Condition, Conditional, conditional, layered};

words! {
    /// The table that a product stands in.
    Kind { Lib = "lib", Bin = "bin", Test = "test", Device = "device" }
}

impl Kind {
    /// The language of a source for which no `language` is set.
    pub fn language_of(self, file: &Utf8Path) -> Option<Language> {
        match Language::of_file(file) {
            language if self != Self::Device || language == Some(Language::Hip) => language,
            _ => Some(Language::Cuda),
        }
    }
}

words! {
    /// A value of `kind`: the first three for a library, the others for device code.
    Form { Shared = "shared", Static = "static", Module = "module", Ptx = "ptx", Cubin = "cubin", Fatbin = "fatbin" }
}

layered! {
    /// The keys of a product. A variant takes all of them, and a group those about compiling.
    pub struct Settings {
        /// Leaves this table out of builds where the condition does not hold.
        pub when: Option<Condition>,
        /// Tables of these same keys, each added where its `when` holds.
        pub variant: Vec<Settings>,
        /// Sources with flags of their own, on top of the product's.
        pub group: Vec<Located<Settings>>,

        /// Patterns of C, C++, CUDA and HIP files, such as `src/**/*.cu`.
        pub sources: Vec<Text>,
        /// Patterns to leave out of `sources` and `kernels`.
        pub exclude: Vec<Text>,
        /// Overrides what the sources' extensions say.
        pub language: Option<Language>,
        /// Each table gives every combination of its lists, as defines for one more compile.
        pub for_each: Vec<BTreeMap<Text, Vec<Text>>>,
        /// Folders of headers, for every language.
        pub include: Vec<Text>,
        /// `NAME` or `NAME=VALUE`, for every language.
        pub defines: Vec<Text>,
        /// `c++17`, `gnu++20`, or one for each language: `["c11", "c++17"]`.
        pub std: Vec<Located<Standard>>,
        /// Position-independent code, on by default.
        pub pic: Option<bool>,
        /// For the C compiler.
        pub cflags: Vec<Text>,
        /// For the C++ compiler, also in the host half of a `.cu` file.
        pub cxxflags: Vec<Text>,
        /// For nvcc itself. Where Clang compiles CUDA, the usual ones are translated.
        pub cudaflags: Vec<Text>,
        /// For the compiler of HIP sources.
        pub hipflags: Vec<Text>,
        /// GPU architectures for these sources, whatever the rest of the build is for.
        pub cuda_archs: Option<Located<Vec<Located<CudaArch>>>>,
        /// The same for HIP sources.
        pub hip_archs: Option<Located<Vec<Located<HipArch>>>>,
        /// Dependencies, libraries and CMake parts, to compile against and to link.
        pub uses: Vec<Text>,

        /// Folders of headers, which users see and which are installed under `include/`.
        pub public_include: Vec<Text>,
        /// Single headers. Users do not see the files beside them.
        pub public_headers: Vec<Text>,
        /// Defines for the library and for whatever uses it.
        pub public_defines: Vec<Text>,
        /// Like `uses`, and passed on to whatever uses this library.
        pub public_uses: Vec<Text>,

        /// Patterns of OpenCL files, each embedded as a C symbol with its includes in place.
        pub kernels: Vec<Text>,
        /// The OpenCL C version that kernels are checked against.
        pub cl_std: Option<Text>,
        /// The build options that kernels are checked with.
        pub clflags: Vec<Text>,
        /// Whether a Clang checks the kernels during the build.
        pub check_kernels: Option<bool>,

        /// For a library `shared`, `static` (the default is both) or `module`; for device code
        /// `ptx`, `cubin` or `fatbin` (the default).
        pub kind: Option<Located<Vec<Located<Form>>>>,
        /// Relocatable device code, device-linked for you.
        pub separable: Option<bool>,
        /// `separable`, with device code optimised across files at the link.
        pub device_lto: Option<bool>,
        /// For the link.
        pub ldflags: Vec<Text>,
        /// Names for `-l`, or paths of libraries that are already built.
        pub libs: Vec<Text>,
        /// Which form of the project's own libraries this links, where they have both.
        pub link: Option<Linkage>,
        /// Whatever links this static library takes all of it.
        pub whole_archive: Option<bool>,
        /// The linker's list of exported symbols.
        pub version_script: Option<Text>,
        /// What its files are named after, in place of the table's name.
        pub output_name: Option<Text>,
        /// The number in the soname.
        pub soversion: Option<Text>,
        /// `false` keeps it out of the install tree. Tests stay out unless it is `true`.
        pub install: Option<bool>,
        /// One program for each of `sources`, named after it. Groups go into all of them.
        pub per_source: Option<bool>,

        /// What a test without sources runs: a file of the project, or `${bin.NAME}` or the like.
        pub program: Option<Text>,
        /// The folder that a test runs in. The default is the manifest's own.
        pub dir: Option<Text>,
        /// A test's arguments.
        pub args: Vec<Text>,
        /// A test's variables, on top of yours.
        pub env: BTreeMap<Text, Text>,
        /// What the machine must have. Where it does not, the test is built and skipped.
        pub needs: Needs,
        /// Seconds after which a test fails.
        pub timeout: Option<u64>,
    }
}
conditional!(Settings);

layered! {
    /// What the machine must have for a test to run.
    pub struct Needs {
        /// A CUDA driver that sees a device.
        pub cuda_device: Option<bool>,
        /// One of AMD's GPUs, with its driver.
        pub hip_device: Option<bool>,
        /// An OpenCL device.
        pub opencl_device: Option<bool>,
        /// An OpenCL device that runs work-groups this large.
        pub work_group_size: Option<u64>,
        /// MPI's launcher, which then starts the test as this many ranks.
        pub mpi_ranks: Option<Located<NonZeroU32>>,
    }
}

impl Needs {
    pub fn has_device(&self) -> bool {
        [self.cuda_device, self.hip_device, self.opencl_device].contains(&Some(true))
            || self.work_group_size.is_some()
    }
}

impl Settings {
    /// This table, and the variants and groups below it whose conditions `keep` accepts.
    pub fn parts_where(&self, keep: &dyn Fn(&Condition) -> bool) -> Vec<&Self> {
        let mut parts = self.layers_where(keep);
        let groups: Vec<&Self> = parts
            .iter()
            .flat_map(|layer| &layer.group)
            .flat_map(|group| group.parts_where(keep))
            .collect();
        parts.extend(groups);
        parts
    }

    /// The first key set here that is about a whole product, and so has no meaning in a group.
    pub(super) fn product_key(&self) -> Option<&'static str> {
        let keys = [
            ("group", !self.group.is_empty()),
            ("public-include", !self.public_include.is_empty()),
            ("public-headers", !self.public_headers.is_empty()),
            ("public-defines", !self.public_defines.is_empty()),
            ("public-uses", !self.public_uses.is_empty()),
            ("kernels", !self.kernels.is_empty()),
            ("cl-std", self.cl_std.is_some()),
            ("clflags", !self.clflags.is_empty()),
            ("check-kernels", self.check_kernels.is_some()),
            ("kind", self.kind.is_some()),
            ("separable", self.separable.is_some()),
            ("device-lto", self.device_lto.is_some()),
            ("ldflags", !self.ldflags.is_empty()),
            ("libs", !self.libs.is_empty()),
            ("link", self.link.is_some()),
            ("whole-archive", self.whole_archive.is_some()),
            ("version-script", self.version_script.is_some()),
            ("output-name", self.output_name.is_some()),
            ("soversion", self.soversion.is_some()),
            ("install", self.install.is_some()),
            ("per-source", self.per_source.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key)).or(self.test_key())
    }

    /// The first key set here that only a test has a use for.
    pub(super) fn test_key(&self) -> Option<&'static str> {
        let Needs { cuda_device, hip_device, opencl_device, work_group_size, mpi_ranks } =
            &self.needs;
        let needs = cuda_device.or(*hip_device).or(*opencl_device).is_some()
            || work_group_size.is_some()
            || mpi_ranks.is_some();
        let keys = [
            ("program", self.program.is_some()),
            ("dir", self.dir.is_some()),
            ("args", !self.args.is_empty()),
            ("env", !self.env.is_empty()),
            ("needs", needs),
            ("timeout", self.timeout.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }
}
