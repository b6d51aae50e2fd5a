//! The CMake toolchain file of a target.

use camino::Utf8Path;
use gpukiln_base::{Arch, Os};
use gpukiln_compilers::{Code, Language, Link, is_identifier, library_name, render};

use super::Additions;
use crate::facts::Source;

/// Defines `gpukiln_keep`.
pub const KEEP_FLAGS: &str = include_str!("keep_flags.cmake");

/// Compilers that carry the additions themselves, so that no `set(CMAKE_C_FLAGS ...)` drops them.
#[derive(Clone, Copy)]
pub struct Wrapped<'a> {
    pub root: &'a Utf8Path,
    pub cc: &'a Utf8Path,
    pub cxx: &'a Utf8Path,
    pub cuda_home: &'a Utf8Path,
}

/// Without `wrapped`, it names the real compilers and keeps the additions in CMake's flags.
pub fn toolchain_file(additions: &Additions<'_>, wrapped: Option<Wrapped<'_>>) -> String {
    let mut file = File {
        text: format!("# Written by gpukiln for the target {:?}.\n", additions.setup.facts.target),
        additions,
    };
    file.platform();
    file.compilers(wrapped);
    file.cuda(wrapped);
    if wrapped.is_none() {
        file.flags();
    }
    file.search_paths();
    file.openmp();
    file.boost();
    file.fixes();
    file.text
}

struct File<'a> {
    text: String,
    additions: &'a Additions<'a>,
}

impl File<'_> {
    fn section(&mut self, title: &str) {
        self.text += &format!("\n# {}\n", title.replace(['\n', '\r'], " "));
    }

    fn set(&mut self, name: &str, value: impl AsRef<str>) {
        self.text += &format!("set({name} {})\n", quote(value.as_ref()));
    }

    fn append(&mut self, name: &str, path: &Utf8Path) {
        self.text += &format!("list(APPEND {name} {})\n", quote(path.as_str()));
    }

    /// A cache entry, which yields to a `-D` of the user's.
    fn preset(&mut self, name: &str, value: impl AsRef<str>) {
        self.text +=
            &format!("set({} {} CACHE STRING \"\")\n", name_of(name), quote(value.as_ref()));
    }

    /// Starts a variable of flags off with these, which the project cannot drop.
    fn keep(&mut self, name: &str, args: &[String]) {
        let mut line = render::command_line(args.iter().map(String::as_str));
        // CMake hands a compiler's flags to Ninja or make as they are, and escapes a linker's.
        if !name.contains("LINKER") {
            line = line.replace('$', "$$");
        }
        self.set(&format!("{name}_INIT"), &line);
        self.text += &format!("gpukiln_keep({name} \" \" \"${{{name}_INIT}}\")\n");
    }

    fn platform(&mut self) {
        let setup = self.additions.setup;
        let facts = &setup.facts;
        let processor = match (facts.platform.os, facts.platform.arch) {
            (Os::Macos, Arch::Aarch64) => "arm64",
            (_, arch) => arch.as_str(),
        };
        self.section("What the results run on");
        // A Mac builds for its other processor as for its own.
        if facts.platform.os != facts.host.os
            || facts.platform.os == Os::Linux && !setup.is_native()
        {
            let system = if facts.platform.os == Os::Macos { "Darwin" } else { "Linux" };
            self.set("CMAKE_SYSTEM_NAME", system);
            self.set("CMAKE_SYSTEM_PROCESSOR", processor);
        }
        if !setup.toolchain.emulator.is_empty() {
            self.set("CMAKE_CROSSCOMPILING_EMULATOR", setup.toolchain.emulator.join(";"));
        }
        if facts.platform.os == Os::Linux {
            let mut includes = setup.toolchain.cc.include_dirs.iter();
            let libc = includes.rfind(|dir| dir.ends_with("usr/include"));
            if let Some(root) = libc.and_then(|dir| dir.ancestors().nth(2)).filter(|it| *it != "/")
            {
                self.set("CMAKE_SYSROOT", root);
            }
            return;
        }
        self.preset("CMAKE_OSX_ARCHITECTURES", processor);
        if let Some(sdk) = setup.toolchain.apple.as_ref().and_then(|apple| apple.sdk.as_ref()) {
            self.preset("CMAKE_OSX_SYSROOT", sdk);
        }
        if let Some(macos) = facts.version("macos") {
            self.preset("CMAKE_OSX_DEPLOYMENT_TARGET", macos.to_string());
            if facts.host.os != Os::Macos {
                // CMake reads what the linker can do off Darwin's version.
                let darwin = if macos.major() > 10 { macos.major() + 9 } else { macos.minor() + 4 };
                self.set("CMAKE_SYSTEM_VERSION", format!("{darwin}.0.0"));
            }
        }
    }

    fn compilers(&mut self, wrapped: Option<Wrapped<'_>>) {
        let toolchain = &self.additions.setup.toolchain;
        self.section("Tools");
        self.set("CMAKE_C_COMPILER", wrapped.map_or(&*toolchain.cc.path, |it| it.cc));
        self.set("CMAKE_CXX_COMPILER", wrapped.map_or(&*toolchain.cxx.path, |it| it.cxx));
        let additions = self.additions;
        for (name, path) in
            wrapped.map_or_else(|| additions.binary_tools(), |it| additions.tools_in(it.root))
        {
            let variable = if name == "ld" { "LINKER".to_owned() } else { name.to_uppercase() };
            self.preset(&format!("CMAKE_{variable}"), path);
        }
    }

    fn cuda(&mut self, wrapped: Option<Wrapped<'_>>) {
        let setup = self.additions.setup;
        let Some(cuda) = &setup.toolchain.cuda else { return };
        let (root, nvcc, host) = match wrapped {
            Some(Wrapped { cuda_home, cxx, .. }) => (cuda_home, cuda_home.join("bin/nvcc"), cxx),
            None => {
                let root = cuda.include_dir.as_ref().and_then(|dir| dir.parent());
                (root.unwrap_or(&cuda.root), cuda.nvcc.clone(), &*setup.toolchain.cxx.path)
            }
        };
        self.section("CUDA as a language");
        if self.additions.clang_cuda().is_some() {
            self.set("CMAKE_CUDA_COMPILER", host);
            self.preset("CUDAToolkit_ROOT", root);
            self.device_link(&cuda.root);
        } else {
            self.set("CMAKE_CUDA_COMPILER", &nvcc);
            self.set("CMAKE_CUDA_HOST_COMPILER", host);
        }
        if !setup.archs.is_empty() {
            self.preset("CMAKE_CUDA_ARCHITECTURES", architectures(self.additions));
        }
        self.append("CMAKE_PREFIX_PATH", root);
        self.section("CUDA through the old FindCUDA");
        self.preset("CUDA_TOOLKIT_ROOT_DIR", root);
        // FindCUDA forgets every other entry when these two differ.
        self.text += "set(CUDA_TOOLKIT_ROOT_DIR_INTERNAL \"${CUDA_TOOLKIT_ROOT_DIR}\" CACHE \
                      INTERNAL \"\")\n";
        self.preset("CUDA_NVCC_EXECUTABLE", &nvcc);
        self.preset("CUDA_HOST_COMPILER", host);
    }

    fn device_link(&mut self, toolkit: &Utf8Path) {
        if !toolkit.join("bin/crt/link.stub").exists() {
            return;
        }
        self.text += include_str!("device_link.cmake");
        for (name, path) in [
            ("CMAKE_CUDA_DEVICE_LINKER", toolkit.join("bin/nvlink")),
            ("CMAKE_CUDA_FATBINARY", toolkit.join("bin/fatbinary")),
            ("CMAKE_CUDA_COMPILER_TOOLKIT_LIBRARY_ROOT", toolkit.into()),
        ] {
            let path = quote(path.as_str());
            self.text += &format!("set_property(GLOBAL PROPERTY gpukiln_{name} {path})\n");
            self.text += &format!("variable_watch({name} gpukiln_device_link)\n");
        }
    }

    fn flags(&mut self) {
        let additions = self.additions;
        self.text += &format!("\n{KEEP_FLAGS}");
        self.section("Flags of the target, its fixes and its dependencies");
        self.keep("CMAKE_C_FLAGS", &additions.compile_args(Language::C));
        self.keep("CMAKE_CXX_FLAGS", &additions.compile_args(Language::Cxx));
        self.keep("CMAKE_ASM_FLAGS", &additions.setup.toolchain.cc.args);
        if additions.setup.toolchain.cuda.is_some() {
            self.keep("CMAKE_CUDA_FLAGS", &additions.compile_args(Language::Cuda));
            let args = additions.nvcc_args();
            self.preset("CUDA_NVCC_FLAGS", args.join(";"));
            self.text +=
                &format!("gpukiln_keep(CUDA_NVCC_FLAGS \";\" {})\n", quote(&args.join(";")));
        }
        // A linker may drop a library that comes before the objects that need it.
        let is_library = |arg: &String| {
            arg.starts_with("-l") || !arg.starts_with('-') && library_name(arg.as_ref()).is_some()
        };
        let (libraries, mut others): (Vec<_>, Vec<_>) =
            additions.link_args().into_iter().partition(is_library);
        // A Mach-O file names the objects that hold its debug information.
        let object_prefix = additions.setup.toolchain.object_prefix.iter();
        others.extend(object_prefix.flat_map(|option| render::to_linker(option, ".")));
        for kind in ["EXE", "SHARED", "MODULE"] {
            self.keep(&format!("CMAKE_{kind}_LINKER_FLAGS"), &others);
        }
        for language in ["C", "CXX", "CUDA"].iter().filter(|_| !libraries.is_empty()) {
            self.keep(&format!("CMAKE_{language}_STANDARD_LIBRARIES"), &libraries);
        }
    }

    fn search_paths(&mut self) {
        let roots = self.additions.roots();
        let tools = self.additions.dependencies.iter().filter(|it| it.request.is_tool());
        let programs: Vec<_> = tools.filter_map(|tool| tool.bin_dir()).collect();
        if !roots.is_empty() || !programs.is_empty() {
            self.section("Dependencies");
        }
        roots.into_iter().for_each(|root| self.append("CMAKE_PREFIX_PATH", root));
        programs.iter().for_each(|dir| self.append("CMAKE_PROGRAM_PATH", dir));
        if self.additions.setup.facts.source == Source::Managed {
            self.section("This machine's own libraries belong to another C library");
            self.preset("CMAKE_SYSTEM_IGNORE_PREFIX_PATH", "/;/usr;/usr/local");
        }
    }

    fn openmp(&mut self) {
        let Some(openmp) = self.additions.separate_openmp() else { return };
        let library = openmp.links.iter().find_map(|link| match link {
            Link::File(path) => Some(path),
            _ => None,
        });
        let Some(library) = library else { return };
        self.section("OpenMP, which FindOpenMP cannot work out for this compiler");
        for language in ["C", "CXX"] {
            self.preset(&format!("OpenMP_{language}_FLAGS"), openmp.flags.host.join(" "));
            self.preset(&format!("OpenMP_{language}_LIB_NAMES"), "omp");
        }
        self.preset("OpenMP_omp_LIBRARY", library);
    }

    fn boost(&mut self) {
        let mut dependencies = self.additions.dependencies.iter();
        if dependencies.any(|it| it.request.name.as_str() == "boost" && it.prefix.is_some()) {
            self.text += concat!("\n", include_str!("shared_boost.cmake"));
        }
    }

    fn fixes(&mut self) {
        for fix in self.additions.setup.fixes.iter().filter(|fix| !fix.remedy.cmake.is_empty()) {
            self.section(&format!("{}: {}", fix.id, fix.cause));
            fix.remedy.cmake.iter().for_each(|(name, value)| self.preset(name, value));
        }
    }
}

/// The list as CMake spells it, where a bare number means machine code and PTX.
pub fn architectures(additions: &Additions<'_>) -> String {
    let archs = &additions.setup.archs;
    let names = archs.iter().map(|arch| match arch.code {
        Code::Default if !arch.has_ptx(archs) => format!("{arch}-real"),
        _ => arch.to_string(),
    });
    names.collect::<Vec<_>>().join(";")
}

/// A quoted argument, in which nothing is expanded.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$"))
}

fn name_of(name: &str) -> String {
    if is_identifier(name) { name.to_owned() } else { quote(name) }
}
