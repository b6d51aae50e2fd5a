//! `[cmake.*]`.

use std::collections::BTreeMap;

use gpukiln_base::{Result, Text};
use gpukiln_toolchains::{Condition, Conditional, conditional, layered};

use super::{Manifest, Needs};

/// The dependencies that build a part. A system may do without the second, and use make.
pub const CMAKE_TOOLS: [&str; 2] = ["cmake", "ninja"];

layered! {
    /// An existing CMake project, built with the same toolchain and fixes.
    pub struct CmakePart {
        /// Leaves this table out of builds where the condition does not hold.
        pub when: Option<Condition>,
        /// Tables of these same keys, each added where its `when` holds.
        pub variant: Vec<CmakePart>,
        /// The folder with its `CMakeLists.txt`. The default is the manifest's own.
        pub dir: Option<Text>,
        /// Patterns of files in `dir` that it does not read, so that a change to them is no reason
        /// to build it again.
        pub exclude: Vec<Text>,
        /// Cache entries, as `-D` gives them. They outrank gpukiln's own.
        pub defines: BTreeMap<Text, Text>,
        /// For its C compiles, whatever flags it sets itself.
        pub cflags: Vec<Text>,
        /// For its C++ compiles, and the host half of its CUDA ones.
        pub cxxflags: Vec<Text>,
        /// For nvcc itself.
        pub cudaflags: Vec<Text>,
        /// For its links.
        pub ldflags: Vec<Text>,
        /// The libraries that whatever uses it links.
        pub libs: Vec<Text>,
        /// Dependencies and other parts.
        pub uses: Vec<Text>,
        /// Where its headers are, if it does not install them.
        pub public_include: Vec<Text>,
        /// `false` keeps what it installs out of the install tree.
        pub install: Option<bool>,
        /// Whether `gpukiln test` runs the tests that it registers with CTest.
        pub ctest: Option<bool>,
        /// What the machine must have for those tests. Where it does not, they are skipped.
        pub needs: Needs,
    }
}
conditional!(CmakePart);

impl Manifest {
    pub(super) fn validate_cmake_parts(&self) -> Result<()> {
        for (name, part) in &self.cmake {
            name.check_file_name()?;
            let is_tool = CMAKE_TOOLS.contains(&name.as_str());
            if self.builds(name) || self.dependencies.contains_key(name) || is_tool {
                return Err(name
                    .error(format!("`{name}` is already the name of a library or dependency"))
                    .hint("rename the CMake part"));
            }
            let layers = part.layers();
            if let Some(ranks) = layers.iter().find_map(|layer| layer.needs.mpi_ranks.as_ref()) {
                return Err(ranks
                    .error("CTest cannot be started as several ranks")
                    .hint("remove this, and let the project's `add_test` call mpiexec"));
            }
            let mut uses = layers.iter().flat_map(|layer| &layer.uses);
            if let Some(library) = uses.find(|used| self.builds(used)) {
                return Err(library
                    .error("a CMake part can use dependencies and other parts, but no [lib.*]")
                    .hint("build that library in the CMake project too"));
            }
        }
        Ok(())
    }
}
