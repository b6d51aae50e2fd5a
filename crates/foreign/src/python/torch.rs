//! What an installed torch was built with, read from its files. Importing it would take seconds.

use std::collections::BTreeSet;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Probes, Result, Version, files};
use gpukiln_compilers::CudaArch;
use gpukiln_project::Dynamic;
use regex::Regex;

use super::lore::Lore;

#[derive(Debug)]
pub struct Torch {
    pub dir: Utf8PathBuf,
    pub version: Version,
    pub backend: Gpus,
    /// Its strings are those from before C++11, as in PyPI's releases up to 2.6.
    pub has_old_abi: bool,
    /// Those that it has code for; empty if that is not known.
    pub archs: Vec<CudaArch>,
}

#[derive(Debug, PartialEq)]
pub enum Gpus {
    Cuda(Version),
    Rocm,
    None,
}

impl Torch {
    /// What its `version.py` says.
    pub fn release(dir: &Utf8Path) -> Option<(Version, Gpus)> {
        let text =
            fs::read_to_string(Some(dir.join("version.py")).filter(|it| it.is_file())?).ok()?;
        let value = |name: &str| {
            let setting = Regex::new(&format!(r#"(?m)^{name}\b[^=\n]*=\s*['"]([^'"]+)"#)).ok()?;
            Version::leading(&setting.captures(&text)?[1])
        };

        let backend = match (value("cuda"), value("hip")) {
            (Some(cuda), _) => Gpus::Cuda(cuda.truncated(2)),
            (None, Some(_)) => Gpus::Rocm,
            (None, None) => Gpus::None,
        };
        Some((value("__version__")?, backend))
    }

    /// `None` for a folder that only has torch's name.
    pub fn read(dir: &Utf8Path, probes: &Probes) -> Result<Option<Self>> {
        let Some((version, backend)) = Self::release(dir) else { return Ok(None) };
        let [core, bindings] =
            ["libc10.so", "libtorch_python.so"].map(|it| dir.join("lib").join(it));
        let (has_old_abi, archs) =
            probes.remember("torch's build", Fingerprint::default().add(dir.as_str()), || {
                let read =
                    |path: &Utf8Path| path.is_file().then(|| fs::read(path).cannot("read", path));
                let has_old_abi = read(&core).transpose()?.is_some_and(|it| takes_old_strings(&it));
                let archs = read(&bindings).transpose()?.map(|it| listed_archs(&it));
                Ok(((has_old_abi, archs.unwrap_or_default()), vec![core.clone(), bindings.clone()]))
            })?;
        Ok(Some(Self { dir: dir.to_owned(), version, backend, has_old_abi, archs }))
    }

    pub fn cuda(&self) -> Option<&Version> {
        if let Gpus::Cuda(version) = &self.backend { Some(version) } else { None }
    }

    /// As in `torch 2.16.0 for CUDA 13.2`.
    pub fn title(&self) -> String {
        let gpus = match &self.backend {
            Gpus::Cuda(version) => format!("CUDA {version}"),
            Gpus::Rocm => "ROCm".to_owned(),
            Gpus::None => "the CPU only".to_owned(),
        };
        format!("torch {} for {gpus}", self.version)
    }

    /// The folders of this name in NVIDIA's packages, which pip installs beside torch. An upgrade
    /// leaves those of the last major release of CUDA behind, so that of its own comes first.
    pub fn nvidia_dirs(&self, name: &str) -> Vec<Utf8PathBuf> {
        let Some(cuda) = self.cuda() else { return vec![] };
        let own = format!("cu{}", cuda.major());
        let mut packages = files::children(&self.dir.with_file_name("nvidia"));
        let is_of_another = |package: &str| {
            package != own && package.strip_prefix("cu").is_some_and(|it| it.parse::<u8>().is_ok())
        };
        packages.retain(|it| !is_of_another(it.file_name().unwrap_or_default()));
        packages.sort_by_key(|it| (it.file_name() != Some(&own), it.clone()));
        packages.iter().map(|it| it.join(name)).filter(|dir| dir.is_dir()).collect()
    }

    /// Where its libraries and those that came with it are.
    pub fn library_dirs(&self) -> Vec<Utf8PathBuf> {
        [vec![self.dir.join("lib")], self.nvidia_dirs("lib")].concat()
    }

    /// The names of the libraries that every environment with this torch has.
    pub fn libraries(&self, lore: &Lore) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for file in self.library_dirs().iter().flat_map(|dir| shared_libraries(dir)) {
            let Dynamic { soname, needed, .. } = Dynamic::of(&file)?;
            let is_nvidias =
                |name: &String| lore.toolkit_libraries.iter().any(|it| name.starts_with(it));
            names.extend(soname.or(file.file_name().map(String::from)));
            names.extend(needed.into_iter().filter(is_nvidias));
        }
        Ok(names)
    }
}

pub fn shared_libraries(dir: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    let is_one = |file: &Utf8PathBuf| file.file_name().is_some_and(|it| it.contains(".so"));
    files::children(dir).into_iter().filter(is_one).filter(|file| file.is_file())
}

/// Its exception is made from `Ss`, which stands for the old `std::string` in a mangled name.
fn takes_old_strings(core: &[u8]) -> bool {
    memchr::memmem::find(core, b"_ZN3c105ErrorC2ENS_14SourceLocationESs\0").is_some()
}

/// The text that `torch.cuda.get_arch_list()` splits.
fn listed_archs(bindings: &[u8]) -> Vec<CudaArch> {
    let list = regex::bytes::Regex::new(r"(?-u)sm_\d+[af]?( (sm|compute)_\d+[af]?)+\x00");
    let text = list.ok().and_then(|list| list.find(bindings)).map_or(&[][..], |it| it.as_bytes());
    let text = String::from_utf8_lossy(text);
    let archs = text.trim_end_matches('\0').split(' ').filter_map(|name| name.parse().ok());
    BTreeSet::from_iter(archs).into_iter().collect()
}
