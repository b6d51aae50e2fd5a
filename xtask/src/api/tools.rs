//! A target's toolchain as the `cc` and `cmake` crates want it.

use std::path::Path;

use camino::Utf8PathBuf;
use gpukiln_base::{Result, files};
use gpukiln_compilers::Language;
use gpukiln_project::Session;
use gpukiln_toolchains::handoff::{Additions, Changes};

/// The compilers of a target, with its fixes and the manifest's dependencies.
#[derive(Debug)]
pub struct Tools {
    /// For C and for C++: the compiler, and its arguments.
    compilers: [(Utf8PathBuf, Vec<String>); 2],
    archiver: Utf8PathBuf,
    toolchain_file: Utf8PathBuf,
    cmake_variables: Vec<(String, String)>,
    env: Changes,
}

impl Tools {
    pub(super) fn new(session: &Session<'_>) -> Result<Self> {
        let additions = Additions::of_all(session.setup());
        let toolchain_file = session.project().root.join(session.dir()).join("toolchain.cmake");
        files::write_if_changed(&toolchain_file, additions.cmake_toolchain_file())?;
        let compiler = |language| {
            (
                session.setup().toolchain.host_compiler(language).path.clone(),
                additions.compile_args(language),
            )
        };
        Ok(Self {
            compilers: [Language::C, Language::Cxx].map(compiler),
            archiver: session.setup().toolchain.ar.path.clone(),
            toolchain_file,
            cmake_variables: session
                .setup()
                .fixes
                .iter()
                .flat_map(|fix| fix.remedy.cmake.clone())
                .collect(),
            env: additions.variables(session.context())?,
        })
    }

    /// Set up for C sources.
    pub fn cc(&self) -> cc::Build {
        self.compiler(false)
    }

    /// Set up for C++ sources.
    pub fn cxx(&self) -> cc::Build {
        self.compiler(true)
    }

    /// Set up for the CMake project in `dir`. With `cmake` among the manifest's dependencies, a
    /// managed target brings its own.
    pub fn cmake(&self, dir: impl AsRef<Path>) -> ::cmake::Config {
        let mut config = ::cmake::Config::new(dir);
        config
            .define("CMAKE_TOOLCHAIN_FILE", &self.toolchain_file)
            .init_c_cfg(self.cc())
            .init_cxx_cfg(self.cxx());
        for (name, value) in &self.cmake_variables {
            config.define(name, value);
        }
        for (name, value) in &self.env {
            config.env(name, value.as_deref().unwrap_or_default());
        }
        config
    }

    fn compiler(&self, is_cxx: bool) -> cc::Build {
        let (path, args) = &self.compilers[usize::from(is_cxx)];
        let mut build = cc::Build::new();
        build.cpp(is_cxx).compiler(path).archiver(&self.archiver).flags(args);
        build
    }
}
