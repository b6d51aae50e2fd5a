//! CUDA 11.8, whose nvcc is a script in /usr/bin, and whose headers lie among the machine's.

use crate::clang_cuda::SEPARABLE;
use crate::split::{library, parts};
use crate::support::{Project, strings};

const PACKAGES: &str = "nvidia-cuda-toolkit nvidia-cuda-dev libcudart11.0 libnvvm4 \
                        g++-11 gcc-11 cpp-11 libgcc-11-dev libstdc++-11-dev";

fn with_cuda(project: Project) -> Project {
    project.within(super::with_packages("cuda", PACKAGES))
}

#[test]
#[ignore = "downloads a gigabyte; .ci/full runs it"]
fn host_takes_the_gcc_that_it_accepts_and_splits_its_nvcc() {
    let project = with_cuda(library("", "//- a.cu\n__global__ void add(int* p) { *p += 1; }"));
    let doctor = project.gpukiln("doctor --target host").ok();
    doctor.says(&["11.8.89", "gcc-11", "which this CUDA does not accept"]);
    let ran = project.build("--target host --cuda-archs 35");
    assert!(parts(&ran, "a.cu").contains(&"ptxas sm_35"), "{ran:?}");
    let ran = project.build("--target host --cuda-archs 35,80");
    assert!(
        ran.iter().all(|id| !id.ends_with("sm_35")) && parts(&ran, "a.cu").contains(&"ptxas sm_80"),
        "{ran:?}"
    );
    assert_eq!(project.build("--target host --cuda-archs 35,80"), [""; 0]);
    project.sh("cuobjdump --list-elf out/lib/libdemo.a").ok().says(&["sm_35.cubin", "sm_80.cubin"]);

    project
        .gpukiln("build --target host --cuda-archs 100")
        .exits(1)
        .says(&["its newest architecture is sm_90"]);
    let refusal = project.sh("CC=gcc-12 $GPUKILN build --target host").exits(1);
    refusal.says(&["the newest that its host_config.h accepts is GCC 11"]);
}

#[test]
#[ignore = "downloads a gigabyte; .ci/full runs it"]
fn separable_code_is_reproducible_and_other_builds_get_the_same_toolkit() {
    let project = with_cuda(Project::new(SEPARABLE));
    project.gpukiln("test --target host").ok().says(&["1 passed"]).never_says(&["runs whole"]);
    project.gpukiln("repro --target host").ok();
    project
        .sh("$GPUKILN export make --target host --out mk; make -C mk -j2 check")
        .ok()
        .says(&["Passed runs"]);

    project.add(
        "//- cmake/CMakeLists.txt
         cmake_minimum_required(VERSION 3.24)
         project(demo CXX CUDA)
         find_package(CUDAToolkit REQUIRED)
         add_executable(demo a.cu)
         target_link_libraries(demo CUDA::cudart)
         //- cmake/a.cu
         __global__ void kernel() {}
         int main() {}",
    );
    project.edit(
        "gpukiln.toml",
        "[lib.scale]",
        "[dependencies]\ncmake = { source = 'managed' }\n[lib.scale]",
    );
    let exec = "exec --target host --json -- sh -c 'cmake -B build cmake >&2 && cmake --build build >&2 && build/demo'";
    let ran = strings(&project.gpukiln(exec).ok().json()["ran"]);
    assert!(ran.iter().any(|id| id.ends_with("ptxas sm_90")), "{ran:?}");
}

#[test]
#[ignore = "downloads a gigabyte; .ci/full runs it"]
fn the_core_builds_with_it() {
    let project = with_cuda(Project::core());
    project.edit("gpukiln.toml", "host-only = true,", "host-only = true, source = 'managed',");
    let test = project.gpukiln("test --target host --no-default-features --cuda-archs 35,80").ok();
    test.says(&["2 passed, 0 failed, 1 skipped"]);
}
