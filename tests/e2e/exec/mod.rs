//! Other build systems, unchanged, under `exec` and `env`.

mod architectures;
mod caching;
mod environment;
mod libraries;
mod pool;

use crate::support::{Project, strings};

/// With a manifest, however empty, the repository's lock is used and nothing is solved.
const MANIFEST: &str = "//- gpukiln.toml\n[project]\nname = \"demo\"\n";

const KERNEL: &str = r#"
    //- k.cu
    #include <cstdio>
    __global__ void k() {}
    void report() { std::printf("CUDA %d with GCC %d\n", CUDART_VERSION, __GNUC__); }
    //- main.cpp
    #include <cuda_runtime.h>
    void report();
    int main() { int version; report(); return cudaRuntimeGetVersion(&version) == 12345; }
"#;

fn project(fixtures: &[&str]) -> Project {
    let project = Project::new("");
    fixtures.iter().for_each(|fixture| project.add(fixture));
    project
}

/// Runs `gpukiln exec` with these arguments in a folder of the project. Returns the ids of the steps
/// that ran, and of those that came from the cache.
#[track_caller]
fn steps(project: &Project, folder: &str, arguments: &str) -> (Vec<String>, Vec<String>) {
    let mut command = project.command(&format!("exec --json {arguments}"));
    let report = crate::support::run(command.current_dir(project.path(folder))).ok().json();
    (strings(&report["ran"]), strings(&report["cached"]))
}
