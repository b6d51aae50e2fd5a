//! Targets: built in, the project's own, and the machine's.

use crate::support::{Project, strings};

const VERSIONS: &str = r#"
    //- gpukiln.toml
    project.name = "demo"
    [bin.show]
    sources = ["main.cpp"]
    [[bin.show.variant]]
    when = { has = "cuda" }
    sources = ["kernel.cu"]
    //- kernel.cu
    #include <cstdio>
    __global__ void kernel(float *x) { *x = sqrtf(*x); }
    static int shown = printf("cuda %d.%d ", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__);
    //- main.cpp
    #include <cstdio>
    int main() {
    #ifdef __clang__
        printf("clang %d", __clang_major__);
    #else
        printf("gcc %d", __GNUC__);
    #endif
        printf(" glibc 2.%d", __GLIBC_MINOR__);
    }
"#;

#[test]
fn every_linux_target_is_what_it_says_whatever_the_environment() {
    let hostile = [
        ("CC", "false"),
        ("CXXFLAGS", "-bad"),
        ("CPATH", "trap"),
        ("NVCC_PREPEND_FLAGS", "-bad"),
        ("CUDA_HOME", "/nowhere"),
    ];
    let project = hostile
        .into_iter()
        .fold(Project::new(VERSIONS), |project, (name, value)| project.with_env(name, value));
    project.write("trap/cstdio", "#error CPATH reached the build");
    for (target, expected) in [
        ("linux-gcc", "gcc 13"),
        ("linux-clang", "clang 19"),
        ("linux-cuda12.0", "cuda 12.0 gcc 12"),
        ("linux-cuda12", "cuda 12.9 gcc 13"),
        ("linux-cuda13", "cuda 13.0 gcc 14"),
        ("linux-cuda12-clang", "cuda 12.9 clang 19"),
    ] {
        project.build(&format!("--target {target} --cuda-archs 80"));
        assert_eq!(project.sh("out/bin/show").ok().stdout, format!("{expected} glibc 2.28"));
    }
}

#[test]
fn the_default_target_has_cuda_only_if_the_project_can_use_it() {
    let project = Project::new(VERSIONS);
    let target = || project.gpukiln("plan --json").ok().json()["target"].clone();
    assert_eq!(target(), "linux-cuda12");
    project.edit("gpukiln.toml", "kernel.cu", "main.cpp");
    assert_eq!(target(), "linux-gcc");
    project.edit("gpukiln.toml", "project.name", "project.default-target = 'host'\nproject.name");
    assert_eq!(target(), "host");
}

#[test]
fn plan_and_targets_download_and_write_nothing() {
    let project = Project::new(VERSIONS);
    let home = project.scratch.path().join("home");
    let project = project.with_env("GPUKILN_HOME", &home);
    project.sh("rm gpukiln.lock").ok();
    let steps = project.gpukiln("plan --json --cuda-archs 80,90a").ok().json()["steps"].clone();
    let ids: Vec<_> =
        steps.as_array().unwrap().iter().map(|step| step["id"].as_str().unwrap()).collect();
    assert_eq!(
        ids,
        ["compile:bin.show:main.cpp.o", "compile:bin.show:kernel.cu.o", "link:bin.show:show"]
    );
    let nvcc = strings(&steps[1]["argv"]).join(" ");
    for words in [
        "bin/nvcc -ccbin",
        "-O3 -DNDEBUG",
        "-Xcompiler -fPIC",
        "code=compute_80 -gencode arch=compute_90a,code=sm_90a",
        "-c kernel.cu",
    ] {
        assert!(nvcc.contains(words), "{words} is not in {nvcc}");
    }
    project.gpukiln("plan --profile debug").ok().says(&["-O0 -g -lineinfo"]);
    project.gpukiln("targets").ok().says(&[
        "linux-cuda13",
        "installs on first use",
        "found on this machine",
    ]);
    assert!(
        !home.join("prefixes").exists()
            && !project.path("target").exists()
            && !project.path("gpukiln.lock").exists()
    );
}

#[test]
fn a_projects_recipes_add_to_the_built_in_ones_and_override_them() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        bin.app.sources = ["main.c"]
        //- main.c
        int main(void) { return BASE + MORE; }
        //- toolchains/host.toml
        extends = "host"
        defines = ["BASE=1"]
        //- toolchains/mine.toml
        extends = "host"
        [on.linux]
        defines = ["MORE=2"]
        [on.macos]
        defines = ["MORE=4"]
        //- toolchains/ancient.toml
        source = "system"
        compiler = { family = "gcc", version = "3.4" }
        "#,
    );
    project.build("--target mine");
    project.sh("out/bin/app").exits(3);
    project
        .gpukiln("build --target ancient")
        .exits(1)
        .says(&["ancient needs GCC 3.4", "this machine has only GCC"]);
    project
        .gpukiln("plan --target ancient")
        .ok()
        .says(&["gcc -O3", "follows the versions in its recipe"]);
}

#[test]
fn host_finds_a_toolkit_and_looks_for_a_gpu_only_when_told_to() {
    let project = Project::new(VERSIONS);
    project.write("tools/nvidia-smi", "#!/bin/sh\necho asked > \"$0.log\"\necho 8.6\n");
    let prefixes =
        project.gpukiln("setup --json --target linux-cuda12").ok().json()["prefixes"].clone();
    let prefix = |part: &str| prefixes[part].as_str().unwrap().to_owned();
    let path = format!("{}:/usr/bin:/bin", project.path("tools").display());
    let project = project.with_env("PATH", path).with_env("CUDA_HOME", prefix("cuda"));
    let project = project.with_env("CXX", prefix("compiler") + "/bin/x86_64-conda-linux-gnu-g++");

    project.build("--target host --cuda-archs 80");
    project.sh("out/bin/show").ok().says(&["cuda 12.9 gcc 13"]);
    assert!(!project.path("tools/nvidia-smi.log").exists());
    project
        .gpukiln("plan --target host --cuda-archs native")
        .ok()
        .says(&["code=sm_86"])
        .never_says(&["sm_80"]);
}

#[test]
fn cuda_sources_without_a_toolkit_are_refused_with_the_cure() {
    let project =
        Project::new("//- gpukiln.toml\nproject.name = 'demo'\nlib.gpu.sources = 'a.cu'\n//- a.cu");
    project.gpukiln("build --target linux-gcc").exits(1).says(&[
        "gpukiln.toml:2:5",
        "has no CUDA",
        "linux-cuda12",
    ]);
}
