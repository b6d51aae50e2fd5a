//! `recipes/deps/NAME.toml`: how to get a library or a tool, and how to use it.

use std::collections::BTreeMap;

use gpukiln_base::{Text, Version};
use gpukiln_compilers::Linkage;
use serde::Deserialize;

use crate::condition::Condition;
use crate::deps::CUDA_RUNTIME;
use crate::facts::Source;
use crate::recipes::compiler_rules::Stub;
use crate::{conditional, layered};

layered! {
    /// `recipes/deps/NAME.toml`: how to get a library or a tool, and how to use it.
    pub struct DependencyRecipe {
        /// What it is, in one line.
        pub description: Option<String>,
        /// Leaves this table out of builds where the condition does not hold.
        pub when: Option<Condition>,
        /// Tables of these same keys, each added where its `when` holds.
        pub variant: Vec<DependencyRecipe>,
        /// Why it cannot be had, and what to do instead.
        pub unavailable: Option<Text>,
        /// How to get it when the system lacks it.
        pub hint: Option<Text>,
        /// Further names of its libraries, and CMake's for it, by which advice knows it.
        pub also_called: Vec<Text>,
        /// An entry of `[dependencies]` that says how to get it takes this recipe's place as a whole.
        pub replaceable: Option<bool>,
        /// Dependencies that come with it.
        pub requires: Vec<Text>,

        /// conda packages for a managed toolchain. A version requirement narrows the first.
        pub packages: Vec<Text>,
        /// Instead of `packages`, when the manifest asks for components.
        pub component_packages: Vec<Text>,
        /// Instead of `packages`, in a cross build for Linux that links none of its libraries. They
        /// are taken for the machine that builds, so they must be the same for every processor.
        pub header_packages: Vec<Text>,
        /// NVIDIA's wheels, instead of `packages`, where the toolkit's runtime is a wheel. An empty
        /// list says that the toolkit then has it.
        pub wheels: Option<Vec<Text>>,
        /// Libraries of the driver to write stubs of, from the headers in `wheels`.
        pub stubs: Vec<Stub>,
        /// Where it comes from, unless the manifest says. The default goes by the toolchain.
        pub source: Option<Source>,
        /// What to say before the packages are downloaded, such as whose licence they are under.
        pub notice: Option<String>,
        /// Folders to look in when there are no packages, after the compiler's own. They may be
        /// patterns and use `${env.NAME}`; one whose variable is not set is passed over.
        pub roots: Vec<Text>,
        /// Names to ask pkg-config for; the first that it knows wins.
        pub pkg_config: Vec<Text>,
        /// Patterns below a root. The default is `include` and `targets/*/include`.
        pub include_dirs: Option<Vec<Text>>,
        /// Patterns below a root. The default is `targets/*/lib`, `lib` and `lib64`.
        pub lib_dirs: Option<Vec<Text>>,
        /// A folder of headers beside this recipe.
        pub bundled: Option<String>,

        /// The header that shows it is there.
        pub header: Option<Text>,
        /// Patterns of all its headers: what `host-only = true` keeps from nvcc, and how `init`
        /// recognises it. The default is `header`.
        pub headers: Vec<String>,
        /// How to read its version.
        pub version: Option<VersionProbe>,

        /// `NAME` or `NAME=VALUE`, for sources that use it.
        pub defines: Vec<Text>,
        /// For the host compiler, in every language.
        pub flags: Vec<Text>,
        /// Headers that are read before each source that uses it.
        pub forced_includes: Vec<Text>,
        /// Its libraries, which must be found. `${component}` repeats one for each component.
        pub libs: Option<Vec<Text>>,
        /// Components that newer releases have as headers alone. Each is linked if it is there.
        pub optional_components: Vec<Text>,
        /// Instead of `libs`, for `link = "static"`.
        pub static_libs: Option<Vec<Text>>,
        /// Libraries that are left to the linker to find, such as `dl`.
        pub system_libs: Vec<Text>,
        /// macOS frameworks to link.
        pub frameworks: Vec<Text>,
        /// Passed to the link as they are.
        pub link_flags: Vec<Text>,
        /// Which form to link, unless the manifest says.
        pub link: Option<Linkage>,
        /// `false` for a library that belongs to the machine that runs the result.
        pub ship: Option<bool>,

        /// It is programs for the machine that builds.
        pub tool: Option<bool>,
        /// The program that shows a tool is there, and whose `--version` is the tool's. For a library,
        /// one whose place on `PATH` gives a root.
        pub program: Option<Text>,

        /// Packages that only tests need, installed for `test` as `${test.root}`.
        pub test_packages: Vec<Text>,
        /// For tests, where the user has not set them.
        pub test_env: BTreeMap<String, Text>,
        /// Starts a test as `${ranks}` processes.
        pub launcher: Option<Vec<Text>>,
    }
}
conditional!(DependencyRecipe);

impl DependencyRecipe {
    /// Whether it is one of the libraries that go with a toolkit.
    pub fn needs_cuda(&self) -> bool {
        self.requires.iter().any(|name| name.as_str() == CUDA_RUNTIME)
    }
}

/// How to read a version off `header`.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct VersionProbe {
    /// One macro for each number of the version, or one for all of them.
    pub macros: Vec<String>,
    /// Splits one macro's value: `[100000, 100, 1]` reads 108900 as 1.89.0.
    pub divisors: Vec<u64>,
    /// Or names it: the version of the greatest key that the value reaches.
    pub names: BTreeMap<u64, Version>,
    /// For a library that does not say. It may use variables.
    pub fixed: Option<Text>,
    /// The version is that of a standard, and says nothing of the package's own.
    pub of_standard: bool,
}
