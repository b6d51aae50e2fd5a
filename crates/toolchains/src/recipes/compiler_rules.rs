//! `recipes/compilers.toml`: how each kind of compiler is installed, found and called.

use std::collections::BTreeMap;

use gpukiln_base::{Result, Text, Version};
use serde::{Deserialize, Serialize};

use super::{Recipes, Shelf, ToolPaths};
use crate::condition::Condition;
use crate::facts::Family;
use crate::layer::Conditional;
use crate::{conditional, layered};

layered! {
    /// `recipes/compilers.toml`: how each kind of compiler is installed, found and called.
    pub struct CompilerRules {
        /// Leaves this table out of builds where the condition does not hold.
        pub when: Option<Condition>,
        /// Tables of these same keys, each added where its `when` holds.
        pub variant: Vec<CompilerRules>,
        /// Why no toolchain of this kind can be had.
        pub unavailable: Option<Text>,

        /// The package sets to install. Each one's folder is `${NAME.root}`.
        pub parts: BTreeMap<Text, PackageSetRecipe>,
        /// Where the tools are.
        pub tools: ToolPaths,
        /// Shared libraries that results need and that the install tree therefore brings.
        pub runtime_dirs: Vec<Text>,
        /// Makes `${backports.root}`, a folder whose libstdc++ links in what an old one lacks.
        pub backports: Option<BackportRules>,

        /// The words before a program that is for another processor, which then run it here.
        pub emulator: Vec<Text>,

        /// The compilers to look for on `PATH`, best first.
        pub programs: Vec<Programs>,
        /// Patterns of folders that may hold a CUDA toolkit.
        pub cuda_roots: Vec<String>,
        /// Where a ROCm in `${hip.root}` may have its Clang.
        pub hip_clangs: Vec<Text>,
        /// Patterns of folders that may hold its device libraries.
        pub hip_libraries: Vec<Text>,
        /// Headers that Clang includes in every CUDA source, and that may as well be empty.
        pub stand_ins: Vec<Text>,
        /// The variables of the user's environment that reach the tools.
        pub pass_env: Vec<String>,

        /// Variables for every call of a tool.
        pub env: BTreeMap<String, Text>,
        /// Part of every call of the C and C++ compilers.
        pub args: Vec<Text>,
        /// Part of every link.
        pub link_flags: Vec<Text>,
        /// What `ar` gets before the archive's name.
        pub archive_flags: Option<Vec<String>>,
        /// What a C program adds in order to link C++ code.
        pub cxx_libs: Option<Vec<String>>,
        /// The flag that renames a folder in debug information and, if it can, in `__FILE__`.
        pub prefix_map: Option<String>,
        /// GCC's flag that makes it open a system header by the path that it was led to.
        pub keep_header_paths: Option<String>,
        /// The linker's option that cuts a folder off the names of objects in a Mach-O file.
        pub object_prefix: Option<String>,
        /// Whether nvcc can list the headers of all its passes while it compiles.
        pub nvcc_depfiles: Option<bool>,
    }
}
conditional!(CompilerRules);

/// Packages that are installed into one folder.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PackageSetRecipe {
    /// conda-forge packages, with what they depend on.
    pub packages: Vec<Text>,
    /// Packages to take without what they depend on.
    pub bare_packages: Vec<Text>,
    /// Packages for the target's platform, not for the machine that builds.
    pub for_target: bool,
    /// NVIDIA's wheels for the machine that builds, in the versions of the target's CUDA release.
    pub wheels: Vec<Text>,
    /// The same for the target's platform.
    pub target_wheels: Vec<Text>,
    /// The folder that gets the wheels' `bin`, `include` and `lib`. The default is the set's own.
    pub wheel_folder: Option<Text>,
    /// Libraries of the driver to write stubs of, from the headers in that folder.
    pub stubs: Vec<Stub>,
    /// Patterns of the files of `packages` to leave out.
    pub omit: Vec<Text>,
    /// Folders of `packages` to rename, after that.
    pub moves: BTreeMap<Text, Text>,
    /// Packages here whose versions the dependencies must agree with.
    pub pins: Vec<String>,
    /// Changes to the installed files.
    pub edits: Vec<Edit>,
    /// Further names for programs in its `bin`.
    pub aliases: BTreeMap<Text, Text>,
    /// Links to make: each one's path, and a pattern of the file that it leads to.
    pub links: BTreeMap<Text, Text>,
    /// What to say before it is downloaded, such as whose licence it is under.
    pub notice: Option<String>,
}

/// A library that comes with the driver, as far as a linker needs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Stub {
    /// The name that it is loaded by.
    pub soname: String,
    /// A pattern of the headers that declare its functions.
    pub headers: String,
    /// Regular expressions that find them there, each with the symbol, in which `$1` is its group.
    pub functions: BTreeMap<String, String>,
}

/// How old a libstdc++ may be loaded with what is built.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct BackportRules {
    /// The last symbol version of each family that the oldest library has.
    pub oldest: BTreeMap<String, Version>,
    /// The members of `libstdc++.a` whose state a whole process shares, and that so stay visible.
    pub shared: Vec<String>,
}

/// A change to installed files.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// A pattern below the prefix.
    pub files: Text,
    /// A regular expression.
    pub remove: Text,
}

/// A pair of compilers.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Programs {
    /// The C compiler's name.
    pub cc: String,
    /// The C++ compiler's name.
    pub cxx: String,
    /// Set where the names also come with a version, as `gcc-13` does.
    pub family: Option<Family>,
}

impl CompilerRules {
    pub fn load(recipes: &Recipes) -> Result<Self> {
        let file = recipes.get(Shelf::Tables, "compilers")?.expect("compilers.toml is built in");
        let rules: Self = file.parse()?;
        for (name, set) in rules.layers().into_iter().flat_map(|layer| &layer.parts) {
            name.check_file_name()?;
            set.aliases.keys().try_for_each(Text::check_file_name)?;
            let pairs = set.links.iter().chain(&set.moves).flat_map(|(from, to)| [from, to]);
            let edited = set.edits.iter().map(|edit| &edit.files);
            for path in edited.chain(pairs).chain(&set.omit).chain(&set.wheel_folder) {
                path.check_below(path.value.as_ref(), "the package set's folder")?;
            }
        }
        rules
            .layers()
            .into_iter()
            .flat_map(|it| &it.stand_ins)
            .try_for_each(Text::check_file_name)?;
        Ok(rules)
    }
}
