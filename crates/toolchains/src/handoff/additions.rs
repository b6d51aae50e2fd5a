//! What a target, its fixes and some dependencies add to the commands of another build system.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Os;
use gpukiln_compilers::{Flags, Language, Profile, render};
use indexmap::IndexSet;

use crate::deps::Dependency;
use crate::device::DeviceCompiler;
use crate::facts::Source;
use crate::setup::Setup;

/// When nvcc is given the setup's architectures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ArchRule {
    /// They are only in the variables that build systems read.
    #[default]
    Never,
    WhereNoneAreNamed,
    /// They replace those that the build names.
    Always,
}

/// What a Python's environment has for a build.
#[derive(Default)]
pub struct Loans {
    /// Folders with more of NVIDIA's headers and libraries, which join the toolkit's.
    pub headers: Option<Utf8PathBuf>,
    pub libraries: Option<Utf8PathBuf>,
    /// Where the results are to look for libraries first.
    pub run_paths: Vec<Utf8PathBuf>,
}

/// Says where things are and applies the fixes. What to optimise and which libraries to link is
/// left to that build system.
pub struct Additions<'a> {
    pub setup: &'a Setup,
    pub dependencies: Vec<&'a Dependency>,
    pub arch_rule: ArchRule,
    /// The results are for other machines, and get no run path to this one's folders.
    pub is_for_elsewhere: bool,
    /// Set where the results are for a Python.
    pub loans: Option<Loans>,
    flags: Flags,
    ldflags: Vec<String>,
}

impl<'a> Additions<'a> {
    pub fn new(setup: &'a Setup, dependencies: impl IntoIterator<Item = &'a Dependency>) -> Self {
        let mut flags = setup.target_flags();
        // The other build says how much to optimise. A profile can only add what is recorded.
        if flags.debug == Some(true) {
            flags.host.push("-g".into());
            flags.cuda.extend(render::line_information(&flags, Profile::Debug));
        }
        (flags.opt_level, flags.debug) = (None, None);
        let dependencies: Vec<_> = dependencies.into_iter().collect();
        for dependency in &dependencies {
            // A flag such as `-fopenmp` changes what code means, so the build must ask for it.
            flags.add(&Flags { host: vec![], ..dependency.flags.clone() });
        }
        let toolkit = setup.toolchain.cuda.iter().flat_map(|cuda| &cuda.include_dir);
        let built_in = &setup.toolchain.cc.include_dirs;
        flags.system_includes.extend(toolkit.filter(|dir| !built_in.contains(dir)).cloned());
        let (arch_rule, is_for_elsewhere, loans, ldflags) = Default::default();
        Self { setup, dependencies, arch_rule, is_for_elsewhere, loans, flags, ldflags }
    }

    /// With flags that the user has for this one build.
    pub fn and(mut self, flags: &Flags, ldflags: &[String]) -> Self {
        self.flags.add(flags);
        self.ldflags.extend_from_slice(ldflags);
        self
    }

    pub fn for_python(mut self, loans: Loans) -> Self {
        self.flags.system_includes.extend(loans.headers.clone());
        self.ldflags.extend(loans.libraries.iter().map(|dir| format!("-L{dir}")));
        Self { loans: Some(loans), ..self }
    }

    /// With every dependency of the setup.
    pub fn of_all(setup: &'a Setup) -> Self {
        Self::new(setup, setup.dependencies.values())
    }

    /// For the compiler of a language, with those that are part of its name.
    pub fn compile_args(&self, language: Language) -> Vec<String> {
        match self.setup.toolchain.device_compiler(language) {
            None => self.host_args(language),
            Some(compiler) if compiler.is_nvcc() => self.nvcc_args(),
            Some(clang) => {
                let flags =
                    beyond_profile(&self.flags, |flags| clang.render(flags, Profile::Debug));
                [clang.tool().args.clone(), flags].concat()
            }
        }
    }

    /// For the toolkit's nvcc, whatever compiles the target's own CUDA sources.
    pub fn nvcc_args(&self) -> Vec<String> {
        [render::for_host_compiler(&self.host_args(Language::Cuda)), self.flags.cuda.clone()]
            .concat()
    }

    fn host_args(&self, language: Language) -> Vec<String> {
        let flags =
            beyond_profile(&self.flags, |it| render::for_compiler(it, language, Profile::Debug));
        [self.setup.toolchain.host_compiler(language).args.clone(), flags].concat()
    }

    /// Clang's CUDA compiler, if that is the target's.
    pub fn clang_cuda(&self) -> Option<&dyn DeviceCompiler> {
        self.setup.toolchain.device_compiler(Language::Cuda).filter(|it| !it.is_nvcc())
    }

    /// What that takes beyond the C++ compiler's [`Self::compile_args`].
    pub fn clang_cuda_args(&self, clang: &dyn DeviceCompiler) -> Vec<String> {
        let own = Flags { pic: Some(false), cuda: self.flags.cuda.clone(), ..Flags::default() };
        let toolkit = &clang.tool().args[self.setup.toolchain.cxx.args.len()..];
        [toolkit, &beyond_profile(&own, |flags| clang.render(flags, Profile::Debug))].concat()
    }

    /// What comes before a link's own words. A Python has its own folder searched, which is
    /// `/usr/lib` or conda's, and holds other C and C++ libraries than those of a managed compiler.
    pub fn leading_link_args(&self) -> Vec<String> {
        let Setup { toolchain, facts, .. } = self.setup;
        if self.loans.is_none() || facts.source != Source::Managed {
            return vec![];
        }
        let named = toolchain.link_flags.iter().filter(|flag| flag.starts_with("-L")).cloned();
        named.chain(toolchain.cc.library_dirs.iter().map(|dir| format!("-L{dir}"))).collect()
    }

    /// What follows the objects and libraries of a link.
    pub fn link_args(&self) -> Vec<String> {
        let setup = self.setup;
        let mut args = setup.target_link_flags();
        for dir in self.library_dirs(|_| true) {
            args.push(format!("-L{dir}"));
            if setup.facts.platform.os == Os::Linux {
                args.extend(render::to_linker("-rpath-link", dir.as_str()));
            }
        }
        args.extend_from_slice(&self.ldflags);
        args
    }

    /// Lets a program run where it was built, as one made by the system's compiler would.
    pub fn run_path_args(&self) -> Vec<String> {
        // The OpenCL loader must be the machine's. MPI must match the launcher on our `PATH`.
        let is_ours = |it: &Dependency| it.request.ships() || it.request.recipe.launcher.is_some();
        let dirs = self.runtime_dirs(is_ours).into_iter().filter(|_| !self.is_for_elsewhere);
        dirs.flat_map(|dir| render::to_linker("-rpath", dir.as_str())).collect()
    }

    /// Where the results find their libraries, with those of the dependencies that `keep` accepts.
    pub fn runtime_dirs(&self, keep: impl Fn(&Dependency) -> bool) -> IndexSet<Utf8PathBuf> {
        let lent = self.loans.iter().flat_map(|loans| &loans.run_paths);
        let mut dirs = IndexSet::from_iter(lent.chain(&self.setup.toolchain.runtime_dirs).cloned());
        dirs.extend(self.library_dirs(keep).into_iter().filter(|dir| !dir.ends_with("stubs")));
        dirs
    }

    fn library_dirs(&self, keep: impl Fn(&Dependency) -> bool) -> IndexSet<Utf8PathBuf> {
        let kept = self.dependencies.iter().filter(|dependency| keep(dependency));
        let own = kept.flat_map(|dependency| dependency.lib_dirs.clone());
        let built_in = &self.setup.toolchain.cc.library_dirs;
        let toolkit = self.toolkit_libraries().filter(|dir| !built_in.contains(dir));
        let both = toolkit.iter().flat_map(|dir| [dir.clone(), dir.join("stubs")]);
        own.chain(both.filter(|dir| dir.is_dir())).collect()
    }

    /// The folder with the CUDA runtime.
    pub fn toolkit_libraries(&self) -> Option<Utf8PathBuf> {
        let toolchain = &self.setup.toolchain;
        let cuda = toolchain.cuda.as_ref()?;
        let roots = cuda.include_dir.iter().filter_map(|dir| dir.parent()).chain([&*cuda.root]);
        let own = roots.flat_map(|root| [root.join("lib64"), root.join("lib")]);
        let has_runtime = |dir: &Utf8PathBuf| {
            ["libcudart_static.a", "libcudart.so"].iter().any(|name| dir.join(name).exists())
        };
        own.chain(toolchain.cc.library_dirs.iter().cloned()).find(has_runtime)
    }

    /// The libraries' roots, but for the one that every build searches anyway, and the toolkit's,
    /// in which a search for nvcc would miss the wrapper.
    pub fn roots(&self) -> Vec<&Utf8Path> {
        let toolkit = self.setup.toolchain.cuda.as_ref().map(|cuda| &*cuda.root);
        let libraries = self.dependencies.iter().filter(|it| !it.request.is_tool());
        let roots = libraries.filter_map(|dependency| dependency.root.as_deref());
        let roots = roots.filter(|&root| root != "/usr" && Some(root) != toolkit);
        roots.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// OpenMP, on the platform where the compiler does not bring it along.
    pub fn separate_openmp(&self) -> Option<&Dependency> {
        let openmp = self.dependencies.iter().find(|it| it.request.name.as_str() == "openmp")?;
        (openmp.flags.host.iter().any(|flag| flag == "-Xpreprocessor")).then_some(openmp)
    }

    /// The tools beside the archiver: each one's usual name and its path.
    pub fn binary_tools(&self) -> Vec<(&'static str, Utf8PathBuf)> {
        const TOOLS: &[&str] =
            &["ar", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip"];
        const APPLE_TOOLS: &[&str] = &["dsymutil", "install_name_tool", "lipo", "otool"];
        let toolchain = &self.setup.toolchain;
        let Some(stem) = toolchain.ar.path.as_str().strip_suffix("ar") else {
            return vec![("ar", toolchain.ar.path.clone())];
        };
        let names = TOOLS.iter().chain(APPLE_TOOLS.iter().filter(|_| toolchain.apple.is_some()));
        let tools = names.map(|&name| (name, Utf8PathBuf::from(format!("{stem}{name}"))));
        tools.filter(|(_, path)| path.is_absolute() && path.is_file()).collect()
    }
}

/// What `render` makes of `flags`, less what it makes of none.
fn beyond_profile(flags: &Flags, render: impl Fn(&Flags) -> Vec<String>) -> Vec<String> {
    render(flags).split_off(render(&Flags { pic: Some(false), ..Flags::default() }).len())
}
