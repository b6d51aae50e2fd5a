//! A Python project's folder, and what its files say of how it is built.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result};
use regex::Regex;
use serde::Deserialize;

/// What builds a project that names no back end.
const LEGACY_BACKEND: &str = "setuptools.build_meta:__legacy__";
/// The back ends that exist for compiled code.
const COMPILING_BACKENDS: &[&str] = &["scikit_build_core", "mesonpy"];

#[derive(Debug)]
pub struct SourceTree {
    pub dir: Utf8PathBuf,
    pub build_system: BuildSystem,
    /// The texts of `pyproject.toml` and `setup.py`.
    pyproject: Option<String>,
    script: String,
    /// The text of the `CMakeLists.txt` or `meson.build` at its top.
    native: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct BuildSystem {
    pub requires: Vec<String>,
    build_backend: Option<String>,
    pub backend_path: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Pyproject {
    build_system: Option<BuildSystem>,
    project: Option<Metadata>,
}

#[derive(Deserialize)]
struct Metadata {}

impl SourceTree {
    /// `None` for a folder that pip would not build. Many have a `pyproject.toml` only for a linter.
    pub fn read(dir: &Utf8Path) -> Result<Option<Self>> {
        let text =
            |name| fs::read(dir.join(name)).ok().map(|it| String::from_utf8_lossy(&it).into());
        let (pyproject, script): (Option<String>, _) = (text("pyproject.toml"), text("setup.py"));
        // Not through `Document`, which would take `requires = 3` for a list of one package.
        let parsed = toml::from_str(pyproject.as_deref().unwrap_or_default());
        let Pyproject { build_system, project } = parsed.map_err(|cause| {
            Error::invalid(format!("{dir}/pyproject.toml: {}", cause.to_string().trim_end()))
        })?;
        if script.is_none() && build_system.is_none() && project.is_none() {
            return Ok(None);
        }
        Ok(Some(Self {
            dir: dir.to_owned(),
            build_system: build_system.unwrap_or_default(),
            pyproject,
            script: script.unwrap_or_default(),
            native: ["CMakeLists.txt", "meson.build"].into_iter().filter_map(text).collect(),
        }))
    }

    pub fn backend(&self) -> &str {
        self.build_system.build_backend.as_deref().unwrap_or(LEGACY_BACKEND)
    }

    pub fn has_pyproject(&self) -> bool {
        self.pyproject.is_some()
    }

    /// Whether the project is there in order to compile something for Python.
    pub fn is_extension(&self) -> bool {
        self.has_compiling_backend()
            || self.script_has(r"ext_modules|\bskbuild\b")
            || self.pyproject_has("ext-modules")
    }

    pub fn has_compiling_backend(&self) -> bool {
        COMPILING_BACKENDS.iter().any(|name| self.backend().starts_with(name))
    }

    /// Whether its back end may ask for more than `requires` lists. setuptools would run the whole
    /// `setup.py` to tell, and import torch for that.
    pub fn may_require_more(&self) -> bool {
        let settings = fs::read_to_string(self.dir.join("setup.cfg")).unwrap_or_default();
        !self.is_for_setuptools()
            || [&self.script, &settings].iter().any(|it| it.contains("setup_requires"))
    }

    pub fn is_for_setuptools(&self) -> bool {
        self.backend().starts_with("setuptools.")
    }

    /// Whether its build is known to look at torch.
    pub fn uses_torch(&self) -> bool {
        self.script_has(r"(import|from)\s+torch\b")
            || self.requires_torch()
            || has(&self.native, r"(?i:find_package)\s*\(\s*Torch\b|import torch\b")
    }

    /// Whether `setup.py` fails at once where there is no torch.
    pub fn imports_torch_first(&self) -> bool {
        has(&self.script, r"(?m)^(import\s+([\w.]+\s*,\s*)*|from\s+)torch\b")
    }

    /// Whether an isolated build is given a torch of its own.
    pub fn requires_torch(&self) -> bool {
        self.build_system.requires.iter().any(|it| is_torch(it))
    }

    /// Whether it makes CUDA extensions of torch, and has no way without them.
    pub fn insists_on_cuda(&self) -> bool {
        self.script_has(r"CUDAExtension\(") && !self.script_has(r"CppExtension|\bif\b.*(?i:cuda)")
    }

    /// Whether it has settings by which uv gives a build more than it asks for.
    pub fn opens_uvs_isolation(&self) -> bool {
        const KEYS: &str = "no-build-isolation|extra-build-dependencies";
        let settings = |dir: &Utf8Path| ["uv.toml", "pyproject.toml"].map(|name| dir.join(name));
        let mut texts = self.dir.ancestors().flat_map(settings).flat_map(fs::read_to_string);
        texts.any(|text| has(&text, KEYS))
    }

    fn script_has(&self, pattern: &str) -> bool {
        has(&self.script, &format!(r"(?m)^[^#\n]*({pattern})"))
    }

    fn pyproject_has(&self, pattern: &str) -> bool {
        self.pyproject.as_ref().is_some_and(|text| has(text, pattern))
    }
}

/// Whether a requirement such as `torch>=2.4` is on torch itself.
pub fn is_torch(requirement: &str) -> bool {
    has(requirement, r"^\s*(?i:torch)($|[^\w.-])")
}

fn has(text: &str, pattern: &str) -> bool {
    Regex::new(pattern).expect("the patterns are ours").is_match(text)
}
