//! `tools.mk`, which alone knows this machine, and what the Makefile falls back on without it.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Os;
use gpukiln_compilers::{Link, link_name, render};
use gpukiln_engine::Tool;
use gpukiln_toolchains::{CUDA_RUNTIME, Dependency, Setup};

use super::escape::{self, assignment, variable_name};
use super::places::Places;
use crate::parts::Part;

const HEADER: &str = "\
#
# It says where the tools and libraries are on the machine that exported, so keep it out of version
# control. The Makefile works without it, and make's arguments and environment outrank it.
";

/// What the dependencies bring from outside the project.
pub struct Supplies {
    pub libraries: Vec<Supplied>,
    /// The include folders of those that are part of the CUDA toolkit, which `CUDA_HOME` leads to.
    toolkit_includes: Vec<Utf8PathBuf>,
    /// Every folder outside the project that a link is told of through variables.
    pub library_dirs: Vec<Utf8PathBuf>,
    pub has_toolkit: bool,
    /// One of the toolkit's libraries is loaded at run time.
    loads_from_toolkit: bool,
}

pub struct Supplied {
    /// What its variables' names start with.
    pub stem: String,
    includes: Vec<Utf8PathBuf>,
    pub files: Vec<Utf8PathBuf>,
    dirs: Vec<Utf8PathBuf>,
    /// Programs are to load its libraries from where they lie. The OpenCL loader, for one, must be
    /// the machine's instead.
    is_loaded_in_place: bool,
}

impl Supplies {
    pub fn new(setup: &Setup, places: &Places) -> Self {
        let toolkit = setup.toolchain.cuda.as_ref().map(|cuda| &cuda.root);
        let is_of_toolkit = |it: &&Dependency| {
            it.request.name.as_str() == CUDA_RUNTIME
                || toolkit.is_some_and(|root| it.root.as_ref() == Some(root) && root != "/usr")
        };
        let used = setup.dependencies.values().filter(|it| !it.request.is_tool());
        let (of_toolkit, others): (Vec<_>, Vec<_>) = used.clone().partition(is_of_toolkit);
        let is_outside = |path: &&Utf8PathBuf| {
            places.in_project(path).is_none() && places.bundled.iter().all(|(_, dir)| dir != *path)
        };
        let files = |dependency: &Dependency| {
            let links = dependency.links.iter();
            let files =
                links.filter_map(|it| if let Link::File(path) = it { Some(path) } else { None });
            files.filter(is_outside).cloned().collect::<Vec<_>>()
        };
        let libraries = others.into_iter().map(|it| Supplied {
            stem: variable_name(&it.request.name),
            includes: it.flags.system_includes.iter().filter(is_outside).cloned().collect(),
            files: files(it),
            dirs: it.lib_dirs.iter().filter(is_outside).cloned().collect(),
            is_loaded_in_place: it.request.ships() || it.request.recipe.launcher.is_some(),
        });
        let shipped = of_toolkit.iter().filter(|it| it.request.ships()).flat_map(|it| files(it));
        Self {
            libraries: libraries.collect(),
            toolkit_includes: of_toolkit
                .iter()
                .flat_map(|it| it.flags.system_includes.clone())
                .collect(),
            library_dirs: used.flat_map(|it| &it.lib_dirs).filter(is_outside).cloned().collect(),
            has_toolkit: !of_toolkit.is_empty() || toolkit.is_some() && !setup.archs.is_empty(),
            loads_from_toolkit: { shipped }.any(|file| file.extension() != Some("a")),
        }
    }

    /// Each variable that holds include flags, with the folders that it stands for.
    pub fn includes(&self) -> impl Iterator<Item = (String, &[Utf8PathBuf])> {
        let libraries = self.libraries.iter();
        libraries
            .map(|library| (format!("{}_CPPFLAGS", library.stem), &library.includes[..]))
            .chain([("cuda_cppflags".to_owned(), &self.toolkit_includes[..])])
    }

    /// The Makefile's part: the toolkit, and libraries by their names.
    pub fn fallbacks(&self, setup: &Setup, parts: &[Part]) -> String {
        let mut text = String::new();
        if let Some(version) = setup.facts.version("macos") {
            text += &format!("export MACOSX_DEPLOYMENT_TARGET ?= {version}\n");
        }
        for library in self.libraries.iter().filter(|library| !library.files.is_empty()) {
            let names = library.files.iter().map(|file| file.file_name().unwrap_or_default());
            let flags = names.map(|name| match link_name(name) {
                Some(stem) => escape::word(&format!("-l{stem}")),
                None => escape::word(&format!("-l:{name}")),
            });
            text +=
                &assignment(&format!("{}_LIBS", library.stem), "?=", &flags.collect::<Vec<_>>());
        }
        let of_each = |suffix: &str| {
            self.libraries.iter().map(|it| format!("$({}_{suffix})", it.stem)).collect::<Vec<_>>()
        };
        text += &assignment("dependency_ldflags", "=", &of_each("LDFLAGS"));
        text += &assignment(
            "dependency_settings",
            "=",
            &[of_each("CPPFLAGS"), of_each("LIBS")].concat(),
        );
        if self.has_toolkit {
            text += &format!("\n{}", include_str!("cuda.mk"));
        }
        if self.has_toolkit && setup.facts.platform.os == Os::Linux {
            text += "dependency_ldflags += $(cuda_dirs:%=-Wl$(comma)-rpath-link$(comma)%)\n";
        }
        if self.loads_from_toolkit {
            text += "dependency_ldflags += $(addprefix -Wl$(comma)-rpath$(comma),$(cuda_libdir))\n";
        }
        if setup.toolchain.device_compilers().any(|(_, compiler)| !compiler.is_nvcc()) {
            text += &format!("\n{}", include_str!("offload.mk"));
        }
        if !parts.is_empty() {
            text += &format!("\n{}", include_str!("cmake.mk"));
        }
        text
    }

    /// `makefile` says which variables are wanted, and `path` is where its other programs are.
    pub fn file(
        &self,
        setup: &Setup,
        parts: &[Part],
        places: &Places,
        path: &[Utf8PathBuf],
        makefile: &str,
    ) -> String {
        let toolchain = &setup.toolchain;
        let mut text = format!("{}\n{HEADER}", super::MARK);

        let link_flags =
            [toolchain.link_flags.clone(), run_paths(&toolchain.runtime_dirs)].concat();
        let cmake_flags = parts.first().map_or(vec![], |_| super::part_rules::local_options(setup));
        let compilers = [
            set("DEFAULT_CC", &call(&toolchain.cc)),
            set("DEFAULT_CXX", &call(&toolchain.cxx)),
            set("DEFAULT_LDFLAGS", &link_flags),
            set("DEFAULT_AR", &call(&toolchain.ar)),
            set("DEFAULT_ARFLAGS", &toolchain.archive_flags),
            set("DEFAULT_CMAKEFLAGS", &cmake_flags),
            set("EMULATOR", &toolchain.emulator),
        ];
        text += &if_present(&toolchain.cc.path, &compilers.concat());
        if let Some(cuda) = toolchain.cuda.as_ref().filter(|_| makefile.contains("DEFAULT_NVCC")) {
            let home = set("DEFAULT_CUDA_HOME", &[cuda.root.to_string()]);
            text +=
                &if_present(&cuda.root, &(home + &set("DEFAULT_NVCC", &[cuda.nvcc.to_string()])));
        }
        for (language, clang) in toolchain.device_compilers().filter(|(_, it)| !it.is_nvcc()) {
            let name = format!("DEFAULT_{}CXX", language.as_str().to_uppercase());
            text += &if_present(&clang.tool().path, &set(&name, &call(clang.tool())));
        }

        let mut unloaded = Vec::new();
        for library in &self.libraries {
            let includes =
                library.includes.iter().flat_map(|dir| ["-isystem".into(), dir.to_string()]);
            let files: Vec<String> = library.files.iter().map(ToString::to_string).collect();
            let mut flags: Vec<String> =
                library.dirs.iter().map(|dir| format!("-L{dir}")).collect();
            // A linker with a sysroot looks for a run path only below that.
            let linked = library.dirs.iter().filter(|_| setup.facts.platform.os == Os::Linux);
            flags.extend(linked.flat_map(|dir| render::to_linker("-rpath-link", dir.as_str())));
            match library.is_loaded_in_place {
                true => flags.extend(run_paths(&library.dirs)),
                false => unloaded
                    .extend(library.dirs.iter().filter(|it| !it.ends_with("stubs")).cloned()),
            }
            let variables = [("CPPFLAGS", includes.collect()), ("LDFLAGS", flags), ("LIBS", files)];
            let lines =
                variables.map(|(name, words)| set(&format!("{}_{name}", library.stem), &words));
            let mut places = library.includes.iter().chain(&library.files).chain(&library.dirs);
            text.extend(places.next().map(|place| if_present(place, &lines.concat())));
        }

        let joined = |dirs: &[Utf8PathBuf]| {
            dirs.iter().map(|dir| dir.as_str()).collect::<Vec<_>>().join(":")
        };
        let roots =
            places.roots.iter().filter(|(name, _)| makefile.contains(&format!("$({name})")));
        let folders = roots.map(|(name, root)| (name.as_str(), root.to_string()));
        let lists = [("TOOL_PATH", joined(path)), ("TEST_LIBRARY_PATH", joined(&unloaded))];
        let folders = folders.chain(lists).filter(|(_, value)| !value.is_empty());
        // The Makefile puts these between single quotes.
        let folders = folders.map(|(name, value)| {
            format!("{name} ?= {}\n", escape::literal(&value.replace('\'', r"'\''")))
        });
        let folders: String = folders.collect();
        if folders.is_empty() { text } else { format!("{text}\n{folders}") }
    }
}

pub fn set(name: &str, words: &[String]) -> String {
    match words {
        [] => String::new(),
        _ => assignment(name, "?=", &words.iter().map(|it| escape::word(it)).collect::<Vec<_>>()),
    }
}

pub fn call(tool: &Tool) -> Vec<String> {
    [vec![tool.path.to_string()], tool.args.clone()].concat()
}

pub fn run_paths(dirs: &[Utf8PathBuf]) -> Vec<String> {
    let loaded = dirs.iter().filter(|dir| !dir.ends_with("stubs"));
    loaded.flat_map(|dir| render::to_linker("-rpath", dir.as_str())).collect()
}

/// A copy of the file that reaches another machine then does no harm there.
pub fn if_present(path: &Utf8Path, lines: &str) -> String {
    match path.is_absolute() && escape::is_expressible(path) {
        true => format!("\nifneq ($(wildcard {path}),)\n{lines}endif\n"),
        false => format!("\n{lines}"),
    }
}
