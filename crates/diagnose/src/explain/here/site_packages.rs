//! The torch that a failure concerns.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::folders;
use gpukiln_foreign::python::{Gpus, Torch};

use super::{Case, Clue};

/// The folders of Python packages: those that the failure names, then those of the active Python.
pub fn package_dirs(case: &Case<'_>) -> Vec<Utf8PathBuf> {
    // pip's isolated environment is gone by now, and is not the one that matters.
    let named = case.paths().filter(|it| !it.contains("pip-build-env")).filter_map(|path| {
        Utf8Path::new(path)
            .ancestors()
            .find(|it| it.as_str().ends_with("-packages"))
            .map(|it| case.env.absolute(it))
    });
    let python = case.env.which("python3").and_then(|it| Some(it.ancestors().nth(2)?.to_owned()));
    let root = case.env.path("VIRTUAL_ENV").or(case.env.path("CONDA_PREFIX")).or(python);
    let active = root.into_iter().flat_map(|root| folders(root.join("lib/python3*/*-packages")));
    named.chain(active).filter(|it| it.is_dir()).collect()
}

pub fn look(case: &Case<'_>) -> Option<Clue> {
    let dirs = package_dirs(case);
    let Some((dir, (version, gpus))) = dirs
        .iter()
        .map(|it| it.join("torch"))
        .find_map(|dir| Torch::release(&dir).map(|it| (dir, it)))
    else {
        return Some(Clue::fact(format!("No torch is installed in {}.", dirs.first()?)));
    };
    let gpus = match gpus {
        Gpus::Cuda(cuda) => format!("CUDA {cuda}"),
        Gpus::Rocm => "ROCm".into(),
        Gpus::None => "the CPU alone".into(),
    };
    Some(Clue::fact(format!("{dir} is torch {version}, for {gpus}.")))
}
