//! Clang as the compiler of CUDA sources. The oracles are Clang run by hand, and cuobjdump.

use crate::split::{library, parts};
use crate::support::{Project, Road, strings};

const CLANG: &str = "--target linux-clang-cuda";
const OBJECT: &str = "target/gpukiln/linux-clang-cuda/release/work/obj/lib.demo/a.cu.o";

const KERNEL: &str = "
    //- a.cu
    #include \"b.h\"
    #ifdef __CUDA_ARCH__
    #include \"device.h\"
    #endif
    namespace { __global__ void add(int* p) { *p += STEP; } }
    void launch(int* p) { add<<<1, 32>>>(p); }
    //- b.h
    #define STEP 1
    //- device.h";

/// A function in one source that a kernel in another calls. The first is compiled twice.
pub const SEPARABLE: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    cuda-archs = ["80", "90"]
    [lib.scale]
    kind = ["static"]
    separable = true
    [[lib.scale.group]]
    sources = ["scale.cu"]
    for-each = [{ NAME = ["twice", "again"] }]
    [bin.demo]
    sources = ["main.cu"]
    uses = ["scale"]
    separable = true
    [test.runs]
    program = "${bin.demo}"
    //- scale.cu
    static __device__ int factor = 2;
    __device__ int NAME(int x) { return factor * x; }
    //- main.cu
    __device__ int twice(int), again(int);
    __global__ void kernel(int* p) { *p = again(twice(*p)); }
    int main(int count, char**) { if (count > 9) kernel<<<1, 1>>>(nullptr); }"#;

fn listed(project: &Project, what: &str, file: &str) -> String {
    project.gpukiln(&format!("exec {CLANG} -- cuobjdump {what} {file}")).ok().stdout
}

#[test]
fn each_architecture_is_a_step_of_its_own_and_the_object_is_clangs() {
    for road in Road::BOTH {
        let project = library("cudaflags = ['--extended-lambda', '-Xptxas=-O2']", KERNEL).on(road);
        let ran = |archs: &str| {
            let ran = project.build(&format!("{CLANG} --cuda-archs {archs}"));
            let mut parts = parts(&ran, "a.cu");
            parts.retain(|part| !part.starts_with("headers"));
            parts.join(", ")
        };
        assert_eq!(ran("80"), "host, clang sm_80, fatbinary, ptxas sm_80");
        assert_eq!(ran("80"), "");
        assert_eq!(ran("80,90"), "host, clang sm_90, fatbinary, ptxas sm_90");
        project.write("device.h", "// Only the GPUs' passes read this.");
        assert_eq!(ran("80,90"), "clang sm_80, clang sm_90");

        let by_hand =
            project.planned(&format!("{CLANG} --cuda-archs 80,90"), "compile:lib.demo:a.cu.o");
        assert!(!by_hand.contains("nvcc"), "{by_hand}");
        project.sh(&format!("cp {OBJECT} split.o; {by_hand}; cmp {OBJECT} split.o")).ok();
    }
}

#[test]
fn a_source_that_reads_the_list_of_architectures_follows_it() {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo' }
         device.list = { sources = ['list.cu'], kind = ['ptx', 'fatbin'] }
         lib.demo = { sources = ['list.cu'], kind = ['static'] }
         //- list.cu
         #include \"list.h\"
         __global__ void kernel(int* p) { int all[] = {LIST}; *p = 7000 + sizeof all; }
         //- list.h
         #define LIST __CUDA_ARCH_LIST__",
    );
    for (archs, size) in [("80-virtual", "7004"), ("80-virtual,90-real", "7008")] {
        project.build(&format!("{CLANG} --cuda-archs {archs}"));
        assert!(listed(&project, "--dump-ptx", "out/lib/libdemo.a").contains(size), "{archs}");
    }
    assert!(project.read("out/share/demo/list.compute_80.ptx").contains(".target sm_80"));
    let images = listed(&project, "--list-elf --list-ptx", "out/share/demo/list.fatbin");
    assert_eq!(
        Vec::from_iter(images.split_whitespace().filter_map(|it| Some(it.split_once(".sm_")?.1))),
        ["90.cubin", "80.ptx"]
    );
}

#[test]
fn separable_code_links_runs_and_is_the_same_in_another_folder() {
    let project = Project::new(SEPARABLE);
    project
        .gpukiln(&format!("test {CLANG} --out out --profile debug"))
        .ok()
        .says(&["1 passed"])
        .never_says(&["warning", "note:"]);
    let linked = listed(&project, "--dump-elf-symbols", "out/bin/demo");
    assert_eq!(
        linked.lines().filter(|it| it.ends_with("_Z5twicei") && !it.contains(" U ")).count(),
        2,
        "{linked}"
    );
    project.gpukiln(&format!("repro {CLANG} --profile debug")).ok();
}

#[test]
fn what_clang_cannot_do_is_refused_before_any_download() {
    let project = library("", KERNEL);
    let refusal = |flags: &str| {
        project.gpukiln(&format!("build --offline --target linux-clang-cuda{flags}")).exits(1)
    };
    refusal("+cuda13.2").says(&["Clang 22 cannot compile for CUDA 13.2", "+cuda13.2+clang23"]);
    refusal("+cuda13.0+clang21").says(&["takes Clang 22 or later"]);
    refusal("+clang19 --cuda-archs 120").says(&["cannot compile for sm_120: no Clang before 20"]);
    project.edit("gpukiln.toml", "kind", "device-lto = true\nkind");
    project
        .gpukiln(&format!("build {CLANG}"))
        .exits(1)
        .says(&["`device-lto` takes nvcc", "gpukiln.toml:4"]);
}

#[test]
fn exec_and_the_launcher_cache_another_builds_calls() {
    let sources = format!(
        "{KERNEL}\n    //- Makefile\n    a.o: a.cu\n    \t$(CXX) -O2 -MMD $(ARCHS:%=--cuda-gpu-arch=sm_%) -c $<"
    );
    let [project, other] = [(); 2].map(|()| Project::new(&sources));
    let other = other.with_env("GPUKILN_CACHE_DIR", project.scratch.path().join("cache"));
    let compiles = |project: &Project, archs: &str| {
        let line = format!("exec --json {CLANG} -- make -s -B 'ARCHS={archs}'");
        let mut ran = strings(&project.gpukiln(&line).ok().json()["ran"]);
        ran.retain(|id| id.contains(" clang "));
        ran
    };
    assert_eq!(compiles(&project, "80"), ["compile:a.o clang sm_80"]);
    assert_eq!(compiles(&project, "80 90"), ["compile:a.o clang sm_90"]);
    assert_eq!(compiles(&other, "80 90"), [""; 0]);
    assert_eq!(other.read("a.d").trim(), "a.o: a.cu b.h");
    project.sh(&format!("cmp a.o {}", other.path("a.o").display())).ok();

    // Outside any project the result is Clang's to the byte, with its usual driver too.
    project.write("gpukiln.toml", "project = { name = 'demo' }\nlib.demo = { sources = ['a.cu'] }");
    let call = project.planned(&format!("{CLANG} --cuda-archs 80"), "compile:lib.demo:a.cu.o");
    let call = call.replace("--no-offload-new-driver", "");
    let script = format!("mkdir -p $(dirname {OBJECT}); {call}; mv {OBJECT} plain.o");
    let launch = format!("$GPUKILN launch -v -- {call}; cmp {OBJECT} plain.o; rm {OBJECT}");
    project.sh(&format!("{script}; {launch}")).ok();
    project
        .sh(&format!(
            "strace -f -e trace=execve -o calls sh -c \"{}\"; ! grep -q cc1 calls",
            launch.replace('"', "\\\"")
        ))
        .ok();
}

const CMAKE: &str = r#"
    //- CMakeLists.txt
    cmake_minimum_required(VERSION 3.24)
    project(demo CXX CUDA)
    find_package(CUDAToolkit REQUIRED)
    add_executable(demo main.cu scale.cu)
    set_property(TARGET demo PROPERTY CUDA_SEPARABLE_COMPILATION ON)
    install(TARGETS demo)
    //- scale.cu
    __device__ int twice(int x) { return 2 * x; }
    //- main.cu
    #ifndef __clang__
    #error
    #endif
    __device__ int twice(int);
    __global__ void kernel(int* p) { *p = twice(*p); }
    int main(int count, char**) { if (count > 9) kernel<<<1, 1>>>(nullptr); }"#;

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn cmake_and_an_exported_makefile_build_separable_code_with_clang() {
    let project = Project::new(CMAKE);
    let exec = format!("$GPUKILN exec {CLANG} --cuda-archs 80 --");
    project
        .sh(&format!(
            "{exec} cmake -B build .; {exec} cmake --build build; build/demo; rm -r build"
        ))
        .ok();
    project.write("gpukiln.toml", "project = { name = 'demo', cuda-archs = ['80'] }\n[cmake.demo]");
    project.build(CLANG);
    project.sh("out/bin/demo").ok();

    let project = Project::new(SEPARABLE);
    project.write("scale.cu", "#ifdef __CUDA_ARCH__\n#include \"device.h\"\n#endif\n__device__ int NAME(int x) { return x; }");
    project.write("device.h", "");
    project.edit("gpukiln.toml", "\"twice\", \"again\"", "\"twice\"");
    project.edit("main.cu", "again(twice(*p))", "twice(*p)");
    project.gpukiln(&format!("export make {CLANG} --out mk")).ok();
    project.sh("make -C mk -j2 check; make -C mk -q").ok().says(&["Passed runs"]);
    project
        .sh("sleep 1; touch device.h; make -C mk")
        .ok()
        .says(&["Compiling scale.cu"])
        .never_says(&["main.cu"]);
}
