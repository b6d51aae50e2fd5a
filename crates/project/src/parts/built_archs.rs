//! The GPU architectures that a CMake project really compiled for. It can overrule ours in many
//! ways, and says so in none.

use std::collections::BTreeSet;
use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Result, files};
use gpukiln_compilers::{CudaArch, gpu_code};

const FILE_NAME: &str = "cuda-archs";

/// Reads them from what is in the part's build folder.
pub fn record(work: &Utf8Path) -> Result<()> {
    let build = work.join("build");
    let is_compiled = |name: &Utf8Path| {
        let is_trial = name.iter().any(|it| it.starts_with("CompilerId"));
        // A device link also has the code of the libraries that it takes.
        let is_link = name.as_str().ends_with("_link.o");
        matches!(name.extension(), Some("o" | "ptx" | "cubin" | "fatbin")) && !is_trial && !is_link
    };
    let results = files::entries(&build).into_iter().filter(|name| is_compiled(name));
    let archs = results
        .flat_map(|name| gpu_code::architectures(&fs::read(build.join(name)).unwrap_or_default()));
    files::write_atomically(&work.join(FILE_NAME), gpu_code::list(&BTreeSet::from_iter(archs)))
}

/// Those of its last build. Empty if it has no device code.
pub fn read(work: &Utf8Path) -> BTreeSet<CudaArch> {
    let list = fs::read_to_string(work.join(FILE_NAME)).unwrap_or_default();
    list.split(',').filter_map(|name| name.parse().ok()).collect()
}
