//! `[cmake.*]` parts. One step builds a part and installs it into a prefix in the build folder.
//! Products then use that prefix as they would any dependency's.

mod built_archs;
mod cmake_build;
mod compiles;
mod generated;
mod gnu_options;
pub mod link_launcher;
pub mod part_files;
mod prefix;

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Observer, Pattern, Result, Text, files};
use gpukiln_compilers::{CudaArch, Flags, Language, Link, gpu_code, is_header};
use gpukiln_toolchains::handoff::Additions;
use gpukiln_toolchains::{Dependencies, Dependency, Request, Scope, Setup};

pub use self::cmake_build::CmakeBuild;
use self::part_files::{has_language, sources};
pub use self::prefix::{Gathering, PLACEHOLDER};
use crate::manifest::CmakePart;

/// A part whose condition holds, and its files.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: Text,
    pub settings: CmakePart,
    /// Relative to the project, like `work`.
    pub dir: Utf8PathBuf,
    pub files: Vec<Utf8PathBuf>,
    /// Holds its build folder, its prefix and its stamp.
    pub work: Utf8PathBuf,
}

impl Part {
    pub fn new(
        name: &Text,
        settings: CmakePart,
        root: &Utf8Path,
        build: &Utf8Path,
        scope: &Scope,
    ) -> Result<Self> {
        let dir = settings.dir.as_ref().map_or(Ok(".".into()), |dir| scope.expand(dir))?;
        let dir = files::normalize(dir.as_ref());
        if !root.join(&dir).join("CMakeLists.txt").is_file() {
            return Err(Error::invalid(format!("there is no CMakeLists.txt in `{dir}`"))
                .at(&settings.dir.as_ref().unwrap_or(name).place)
                .hint("`dir` names the CMake project's folder, starting at the manifest's own"));
        }
        let work = build.join("cmake").join(name.as_str());
        let (mut files, generated) = (sources(root, &dir)?, generated::read(root, &work));
        let pattern = |text: &Text| {
            Pattern::new(root, &scope.expand(text)?).map_err(|error| error.at(&text.place))
        };
        let excluded = settings.exclude.iter().map(pattern).collect::<Result<Vec<_>>>()?;
        files.retain(|file| {
            !generated.contains(file) && !excluded.iter().any(|it| it.matches(file))
        });
        Ok(Self { name: name.clone(), files, settings, dir, work })
    }

    /// The sources that its CMake files seem to name, for when it cannot be configured.
    pub fn likely_sources(&self, root: &Utf8Path) -> Vec<Utf8PathBuf> {
        part_files::named_sources(root, &self.files)
    }

    /// Where its `include`, `lib` and `bin` end up.
    pub fn prefix(&self) -> Utf8PathBuf {
        self.work.join("prefix")
    }

    /// Lists what is in the prefix, so it changes whenever any of that does.
    pub fn stamp(&self) -> Utf8PathBuf {
        self.work.join("stamp")
    }

    pub fn has(&self, language: Language) -> bool {
        has_language(&self.files, language)
    }

    /// What it uses. CMake does not run in the project's `root`, so no folder is relative.
    pub fn uses(&self, all: &Dependencies, root: &Utf8Path) -> Vec<Dependency> {
        let mut used =
            Vec::from_iter(all.closure([self.name.as_str()]).into_iter().skip(1).cloned());
        for dirs in used.iter_mut().map(|it| &mut it.flags.system_includes) {
            *dirs = dirs.iter().map(|dir| root.join(dir)).collect();
        }
        used
    }

    /// What its compiles and links get: from the target, from what it has `used`, and from its table.
    pub fn additions<'a>(
        &self,
        setup: &'a Setup,
        used: &'a [Dependency],
        scope: &Scope,
        host: Vec<String>,
    ) -> Result<Additions<'a>> {
        let CmakePart { cflags, cxxflags, cudaflags, ldflags, .. } = &self.settings;
        let [c, cxx, cuda] = [cflags, cxxflags, cudaflags].map(|flags| scope.expand_all(flags));
        let flags = Flags { host, c: c?, cxx: cxx?, cuda: cuda?, ..Flags::default() };
        Ok(Additions::new(setup, used).and(&flags, &scope.expand_all(ldflags)?))
    }

    /// Points out the results of its last build that have the placeholder for a prefix in them.
    pub fn warn_of_placeholder(&self, root: &Utf8Path, observer: &dyn Observer) {
        let names = prefix::with_placeholder(&root.join(&self.work));
        let Some(first) = names.first() else { return };
        let others =
            if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
        observer.warn(&format!(
            "[cmake.{}] wrote its install prefix into {first}{others}, and that is the placeholder \
             {PLACEHOLDER}; if it needs the folder, say where the tree will lie with `--prefix DIR`",
            self.name
        ));
    }

    /// The GPU architectures of its last build.
    pub fn built_archs(&self, root: &Utf8Path) -> BTreeSet<CudaArch> {
        built_archs::read(&root.join(&self.work))
    }

    /// Points out that it built for others than those that were `asked`, unless `defines` chose them.
    pub fn warn_of_other_archs(
        &self,
        root: &Utf8Path,
        asked: &[CudaArch],
        observer: &dyn Observer,
    ) {
        let built = self.built_archs(root);
        let is_chosen =
            self.settings.defines.keys().any(|name| name.as_str() == "CMAKE_CUDA_ARCHITECTURES");
        if !built.is_empty() && !is_chosen && !gpu_code::are_alike(&built, asked) {
            observer.warn(&format!(
                "[cmake.{}] chooses its own GPU architectures ({}) instead of {}; if it has an \
                 option for them, set that in `defines`",
                self.name,
                gpu_code::list(&built),
                gpu_code::list(asked)
            ));
        }
    }

    /// The words that link its `libs`, in whichever form it builds them.
    pub fn libraries(&self, scope: &Scope) -> Result<Vec<Link>> {
        let names = scope.expand_all(&self.settings.libs)?;
        let folder = names.first().map(|_| Link::Flag(format!("-L{}", self.prefix().join("lib"))));
        Ok(folder.into_iter().chain(names.into_iter().map(Link::Name)).collect())
    }

    /// What using it takes. `cxx_libs` is the toolchain's C++ runtime.
    pub fn dependency(
        &self,
        request: Request,
        root: &Utf8Path,
        scope: &Scope,
        cxx_libs: &[String],
    ) -> Result<Dependency> {
        let mut includes = vec![self.prefix().join("include")];
        includes.extend(
            scope
                .expand_all(&self.settings.public_include)?
                .iter()
                .map(|dir| files::normalize(dir.as_ref())),
        );
        if self.settings.public_include.is_empty() {
            // A project that installs nothing has its headers in one of the usual places.
            let has_headers = |dir: &Utf8PathBuf| {
                self.files
                    .iter()
                    .any(|file| is_header(file) && files::normalize(&file.join("..")) == *dir)
            };
            let include = files::normalize(&self.dir.join("include"));
            includes.extend(if root.join(&include).is_dir() {
                Some(include)
            } else {
                Some(self.dir.clone()).filter(has_headers)
            });
        }
        let mut links = self.libraries(scope)?;
        if !links.is_empty() {
            let is_cxx =
                [Language::Cxx, Language::Cuda, Language::Hip].into_iter().any(|it| self.has(it));
            links.extend(cxx_libs.iter().filter(|_| is_cxx).cloned().map(Link::Name));
        }
        Ok(Dependency {
            request,
            version: None,
            origin: format!("the CMake project in {}", self.dir),
            root: Some(root.join(self.prefix())),
            prefix: None,
            flags: Flags { system_includes: includes.into_iter().collect(), ..Flags::default() },
            links,
            lib_dirs: vec![root.join(self.prefix()).join("lib")],
            program: None,
        })
    }
}
