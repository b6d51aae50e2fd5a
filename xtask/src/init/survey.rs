//! Reads a folder's sources for what they are, what they include and what they need.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Result, files};
use gpukiln_compilers::{Language, is_header};
use gpukiln_toolchains::{HIP_RUNTIME, Providers, Recipes};
use serde::Deserialize;
use walkdir::WalkDir;

use super::directives;
use crate::fixed_pattern::regex;

/// A folder that holds one of these is some build's output, or a project of its own.
const NOT_OURS: &[&str] = &["CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg", "gpukiln.toml"];

const KERNEL_WORDS: &[&str] = &["__global__", "<<<", "hipLaunchKernelGGL"];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Signs {
    system_headers: Vec<String>,
    system_folders: Vec<String>,
    pub in_the_toolchain: Vec<String>,
    pub cmake_own: Vec<String>,
    test_frameworks: Vec<String>,
    boost_components: Vec<String>,
    pub cmake_options: Vec<String>,
    pub cmake_names: BTreeMap<String, String>,
}

pub static SIGNS: LazyLock<Signs> =
    LazyLock::new(|| toml::from_str(include_str!("signs.toml")).expect("the file is valid"));

pub struct Survey {
    /// Sources, headers and kernels, by their path from the folder.
    pub files: BTreeMap<Utf8PathBuf, File>,
    pub has_cmake: bool,
    pub providers: Providers,
    /// Files that another includes, and that are not compiled by themselves whatever their names.
    included: BTreeSet<Utf8PathBuf>,
}

#[derive(Default)]
pub struct File {
    pub language: Option<Language>,
    pub has_main: bool,
    /// It defines or launches kernels.
    has_kernels: bool,
    /// It declares device code that another file defines, or launches kernels from kernels.
    pub needs_device_link: bool,
    /// It hands defines to an OpenCL compiler.
    pub has_build_options: bool,
    /// The project's files that it includes, each with the folder to search for it, if any.
    pub includes: Vec<(Utf8PathBuf, Option<Utf8PathBuf>)>,
    /// The other headers that it includes, as written.
    pub foreign: Vec<String>,
    pub dependencies: BTreeSet<String>,
    /// Those that it includes only under a switch that nothing turns on.
    pub optional: BTreeSet<String>,
    /// The headers that no recipe has, each with whether it is under such a switch.
    pub unsupplied: Vec<(String, bool)>,
}

impl File {
    pub fn uses_test_framework(&self) -> bool {
        self.foreign.iter().any(|name| SIGNS.test_frameworks.iter().any(|it| name.starts_with(it)))
    }
}

impl Survey {
    pub fn of(root: &Utf8Path) -> Result<Self> {
        let paths = list(root);
        let mut by_name: BTreeMap<&str, Vec<&Utf8Path>> = BTreeMap::new();
        for path in &paths {
            by_name.entry(path.file_name().unwrap_or_default()).or_default().push(path);
        }
        let providers = Providers::new(&Recipes::of_project(root))?;
        let comment = regex(r#"(?s)/\*.*?\*/|//[^\n]*|("(?:[^"\\\n]|\\.)*")"#);
        let main = regex(r"(?m)(?:^|[;}])[ \t]*(?:(?:int|void|auto)\s+)?main\s*\([^;{]*\{");
        let pragma = regex(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+omp\b");
        let device = regex(
            r"(?m)\bextern\s+__(?:device|constant)__|^(?:__host__\s+)?__device__[^;{=]*\([^;{]*\)\s*;",
        );

        let mut files = BTreeMap::<Utf8PathBuf, File>::new();
        let texts = Vec::from_iter(paths.iter().map(|path| {
            let bytes = fs::read(root.join(path)).unwrap_or_default();
            comment.replace_all(&gpukiln_base::text::decode(&bytes), "$1").into_owned()
        }));
        let defined = BTreeSet::from_iter(texts.iter().flat_map(|it| directives::definitions(it)));
        for (path, text) in paths.iter().zip(&texts) {
            let mut file = File {
                language: Language::of_file(path),
                has_main: main.is_match(text),
                has_kernels: KERNEL_WORDS.iter().any(|word| text.contains(word)),
                needs_device_link: device.is_match(text) || launches_from_device(text),
                has_build_options: text.contains("\"-D") || text.contains(" -D"),
                dependencies: pragma.is_match(text).then(|| "openmp".into()).into_iter().collect(),
                ..File::default()
            };
            // Many sources include `cuda.h` out of habit, so it takes a call to count.
            file.dependencies.extend(text.contains("cuInit(").then(|| "cuda-driver".into()));
            for directives::IncludeLine { name, is_quoted, switches } in directives::includes(text)
            {
                let is_optional = switches.iter().any(|it| !defined.contains(it));
                let namesakes = Utf8Path::new(name).file_name().and_then(|it| by_name.get(it));
                let provider = providers.of(name);
                let is_known =
                    provider.is_some() || SIGNS.system_headers.iter().any(|it| it == name);
                let include = Include { name, is_quoted, is_known };
                match include.locate(path, namesakes.map_or(&[], Vec::as_slice)) {
                    Some(own) => file.includes.push(own),
                    None => {
                        let names =
                            if is_optional { &mut file.optional } else { &mut file.dependencies };
                        names.extend(provider.map(str::to_owned));
                        let is_systems = !name.contains('.') && !name.contains('/')
                            || SIGNS.system_folders.iter().any(|it| name.starts_with(it));
                        if !is_known && !is_systems {
                            file.unsupplied.push((name.to_owned(), is_optional));
                        }
                        file.foreign.push(name.to_owned());
                    }
                }
            }
            files.insert(path.clone(), file);
        }
        // A test may include a whole program, whose `main` it turns off with a define.
        let parts = |file: &File| {
            let paths = file.includes.iter().map(|(path, _)| path.clone());
            paths.filter(|path| !(file.has_main && files[path].has_main)).collect::<Vec<_>>()
        };
        let included = files.values().flat_map(parts).collect();
        let has_cmake = root.join("CMakeLists.txt").is_file();
        let mut survey = Self { files, included, has_cmake, providers };
        survey.find_hip_sources();
        Ok(survey)
    }

    /// hipcc takes any C++ file as HIP, so few of those are named `.hip`.
    fn find_hip_sources(&mut self) {
        let has_runtime = |file: &File| file.dependencies.contains(HIP_RUNTIME);
        if !self.files.values().any(has_runtime) {
            return;
        }
        let is_hip = |path: &&Utf8PathBuf| {
            let files = self.reached([*path]);
            self.files[*path].language == Some(Language::Cxx)
                && files.iter().any(|it| has_runtime(it))
                && files.iter().any(|it| it.has_kernels)
        };
        for path in Vec::from_iter(self.sources().filter(is_hip).cloned()) {
            self.files.entry(path).or_default().language = Some(Language::Hip);
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        let compiled = self.files.iter().filter(|(_, file)| file.language.is_some());
        compiled.map(|(path, _)| path).filter(|path| !self.included.contains(*path))
    }

    /// Whether a source in the top folder or in `src` includes this dependency under no switch.
    /// Whether CMake builds those in other folders is not known.
    pub fn always_includes(&self, dependency: &str) -> bool {
        let is_central =
            |path: &&Utf8PathBuf| path.parent().is_some_and(|it| it == "" || it == "src");
        let files = self.reached(self.sources().filter(is_central));
        let has_it = |header: &String| self.providers.of(header) == Some(dependency);
        files.iter().any(|it| !it.optional.contains(dependency) && it.foreign.iter().any(has_it))
    }

    pub fn has(&self, language: Language) -> bool {
        self.files.values().any(|file| file.language == Some(language))
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        let paths = self.files.keys().filter(|path| path.extension() == Some("cl"));
        paths.filter(|path| !self.included.contains(*path))
    }

    /// These files and all that they include.
    pub fn reached<'a>(&'a self, from: impl IntoIterator<Item = &'a Utf8PathBuf>) -> Vec<&'a File> {
        let (mut pending, mut seen) = (Vec::from_iter(from), BTreeSet::new());
        while let Some(path) = pending.pop() {
            if seen.insert(path) {
                pending.extend(self.files[path].includes.iter().map(|(path, _)| path));
            }
        }
        seen.into_iter().map(|path| &self.files[path]).collect()
    }

    /// The compiled libraries of Boost that any file includes.
    pub fn boost_components(&self) -> BTreeSet<&'static str> {
        let headers = self.files.values().flat_map(|file| &file.foreign);
        let names =
            headers.filter_map(|header| header.strip_prefix("boost/")?.split(['/', '.']).next());
        let names = names.map(|name| if name == "archive" { "serialization" } else { name });
        let known = |name| SIGNS.boost_components.iter().find(|known| *known == name);
        names.filter_map(known).map(String::as_str).collect()
    }
}

fn list(root: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_ours = |entry: &walkdir::DirEntry| {
        let path = entry.path();
        let is_foreign = || NOT_OURS.iter().any(|name| path.join(name).exists());
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                || path.ends_with("target/gpukiln")
                || entry.file_type().is_dir() && is_foreign())
    };
    let entries =
        WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_ours).flatten();
    let paths = entries.filter_map(|entry| {
        Some(Utf8PathBuf::from(entry.path().strip_prefix(root).ok()?.to_str()?))
    });
    let is_code = |path: &Utf8PathBuf| {
        path.extension() == Some("cl") || is_header(path) || Language::of_file(path).is_some()
    };
    paths.filter(|path| is_code(path) && root.join(path).is_file()).collect()
}

struct Include<'a> {
    name: &'a str,
    is_quoted: bool,
    /// The system or a dependency has a header of this name.
    is_known: bool,
}

impl Include<'_> {
    /// Which of the `namesakes` it means in the file `from`, and the folder to search for it.
    fn locate(
        &self,
        from: &Utf8Path,
        namesakes: &[&Utf8Path],
    ) -> Option<(Utf8PathBuf, Option<Utf8PathBuf>)> {
        let beside = files::normalize(&from.with_file_name(self.name));
        if self.is_quoted && namesakes.contains(&&*beside) {
            return Some((beside, None));
        }
        let name = files::normalize(self.name.as_ref());
        let depth = name.components().count();
        let folder = |path: &Utf8Path| path.ancestors().nth(depth).map(files::normalize);
        // A project's own `time.h` is not what `<time.h>` means, unless it is offered as public.
        let is_meant = |path: &&&Utf8Path| {
            let is_public = || folder(path).is_some_and(|it| it.ends_with("include"));
            self.is_quoted || depth > 1 || !self.is_known || is_public()
        };
        let shared = |path: &&&Utf8Path| path.iter().zip(from).take_while(|(a, b)| a == b).count();
        let candidates = namesakes.iter().rev().filter(|path| path.ends_with(&name));
        let path = candidates.filter(is_meant).max_by_key(shared)?;
        Some((path.to_path_buf(), folder(path)))
    }
}

/// Whether a kernel or device function launches a kernel, which takes the device runtime.
fn launches_from_device(text: &str) -> bool {
    let starts = text.match_indices("__global__").chain(text.match_indices("__device__"));
    starts.map(|(start, _)| &text[start..]).any(|rest| {
        let Some(open) = rest.find(['{', ';']) else { return false };
        let mut depth = 0;
        let close = rest[open..].find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        });
        close.is_some_and(|close| rest[open..open + close].contains("<<<"))
    })
}
