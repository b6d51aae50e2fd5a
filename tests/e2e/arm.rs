//! Cross builds for 64-bit Arm, whose programs run under qemu.

use std::fs;

use object::{Architecture, Object};

use crate::clang_cuda::SEPARABLE;
use crate::support::Project;

const ARM: &str = "--target linux-gcc-aarch64";
const ARM_CUDA: &str = "--target linux-cuda12-aarch64";

#[track_caller]
fn assert_is_for_arm(project: &Project, file: &str) {
    let bytes = fs::read(project.path(file)).unwrap();
    assert_eq!(
        object::File::parse(&*bytes).unwrap().architecture(),
        Architecture::Aarch64,
        "{file}"
    );
}

/// The generator's program and the test each say what they were built for.
const GENERATED: &str = r##"
    //- gpukiln.toml
    project = { name = "demo" }
    lib.processor = { sources = ["processor.cpp"], kind = ["shared"] }
    bin.tool = { sources = ["tool.c"], uses = ["processor"], when = { arch = "aarch64" } }
    generate.maker = { command = ["${bin.tool}"], stdout = "maker.h" }
    test.both = { sources = ["both.c"], uses = ["processor"] }
    test.device = { program = "${bin.tool}", needs = { cuda-device = true } }
    test.script = { program = "script" }
    //- processor.cpp
    #include <stdexcept>
    #include "names.h"
    extern "C" const char* processor() {
        try { throw std::runtime_error(""); } catch (const std::exception&) { return NAME; }
    }
    //- names.h
    #ifdef __aarch64__
    #define NAME "arm"
    #else
    #define NAME "intel"
    #endif
    //- tool.c
    #include <stdio.h>
    const char* processor(void);
    int main(void) { printf("#define MAKER \"%s\"\n", processor()); }
    //- both.c
    #include <string.h>
    #include "maker.h"
    const char* processor(void);
    int main(void) { return strcmp(MAKER, "intel") || strcmp(processor(), "arm"); }
    //- script
    #!/bin/sh
    exit 1"##;

#[test]
fn tests_are_emulated_and_a_generators_program_is_built_for_this_machine() {
    let project = Project::new(GENERATED);
    let test = project.gpukiln(&format!("test {ARM} --out out --json")).ok();
    let results = test.json()["tests"].as_array().unwrap().clone();
    let results =
        results.iter().map(|it| format!("{} {} {}", it["name"], it["status"], it["emulated"]));
    assert_eq!(
        Vec::from_iter(results),
        [r#""both" "passed" true"#, r#""device" "skipped" null"#, r#""script" "built" null"#]
    );
    test.says(&["1 passed, 0 failed, 1 skipped, emulated; 1 built, cannot run here"]);
    for file in ["out/bin/tool", "out/lib/libprocessor.so", "out/lib/libstdc++.so.6"] {
        assert_is_for_arm(&project, file);
    }
    assert_eq!(project.build(&format!("{ARM} --locked")), [""; 0]);
    project.gpukiln(&format!("export make {ARM} --out mk")).ok();
    project.sh("make -C mk -j2 check; make -C mk -q").ok().says(&[
        "Passed both, emulated",
        "Built script",
        "Skipped device",
    ]);

    project.edit("names.h", "intel", "other");
    project.gpukiln(&format!("test {ARM}")).exits(1).says(&["both (emulated): it ended with"]);
    project.sh("make -C mk check").exits(2).says(&["Failed both, emulated"]);
}

const CMAKE: &str = r#"
    //- CMakeLists.txt
    cmake_minimum_required(VERSION 3.20)
    project(demo C)
    include(CheckCSourceRuns)
    check_c_source_runs("int main(void) { return (char)-1 < 0; }" HAS_UNSIGNED_CHAR)
    if(NOT HAS_UNSIGNED_CHAR OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
      message(FATAL_ERROR "this is not for Arm")
    endif()
    add_library(answer SHARED answer.c)
    add_executable(demo main.c)
    target_link_libraries(demo answer)
    install(TARGETS demo answer)
    enable_testing()
    add_test(NAME runs COMMAND demo)
    //- answer.c
    int answer(void) { return 42; }
    //- main.c
    int answer(void);
    int main(void) { return answer() != 42; }"#;

#[test]
fn cmake_runs_its_trials_and_tests_under_the_emulator() {
    let project = Project::new(CMAKE);
    project.write("gpukiln.toml", "project = { name = 'demo' }\ncmake.demo = { ctest = true }");
    project
        .gpukiln(&format!("test {ARM} --out out"))
        .ok()
        .says(&["1 passed, 0 failed, 0 skipped, emulated"]);
    assert_is_for_arm(&project, "out/bin/demo");
    let script = "cmake -B build . && cmake --build build && ctest --test-dir build && qemu-aarch64 out/bin/demo";
    project
        .gpukiln(&format!("exec {ARM} --with cmake -- sh -c '{script}'"))
        .ok()
        .says(&["100% tests passed"]);
    assert_is_for_arm(&project, "build/demo");
}

#[test]
fn separable_cuda_code_links_against_arms_runtime_and_a_stub_of_the_driver() {
    let project = Project::new(SEPARABLE);
    project.write("driver.c", "#include <cuda.h>\nint main(void) { CUdeviceptr p; return cuMemAlloc(&p, 1) + cuMemcpyDtoD(p, p, 1); }");
    let driver = "[bin.driver]\nsources = ['driver.c']\nuses = ['cuda-driver']\ndefines = ['CUDA_API_PER_THREAD_DEFAULT_STREAM']\n[test.runs]";
    project.edit("gpukiln.toml", "[test.runs]", driver);
    project
        .gpukiln(&format!("test {ARM_CUDA} --out out --cuda-archs 87"))
        .ok()
        .says(&["1 passed", "emulated"])
        .never_says(&["note: nvcc"]);
    assert_is_for_arm(&project, "out/bin/demo");
    project
        .sh("readelf -dsW out/bin/driver")
        .ok()
        .says(&["[libcuda.so.1]", "UND cuMemcpyDtoD_v2_ptds"]);
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn other_builds_of_separable_code_are_cross_built_too() {
    let project = Project::new(SEPARABLE);
    project.gpukiln(&format!("export make {ARM_CUDA} --out mk")).ok();
    project.sh("make -C mk -j2 check").ok().says(&["Passed runs, emulated"]);

    let script = "nvcc -arch=sm_87 -dc -DNAME=twice scale.cu -o 1.o && nvcc -arch=sm_87 -dc -DNAME=again scale.cu -o 2.o \
                  && nvcc -arch=sm_87 -rdc=true main.cu 1.o 2.o -o demo && qemu-aarch64 ./demo";
    project.gpukiln(&format!("exec {ARM_CUDA} -- sh -c '{script}'")).ok();
    assert_is_for_arm(&project, "demo");

    project.add(
        "//- gpukiln.toml
         project = { name = 'demo', cuda-archs = ['87'] }
         cmake.demo = { ctest = true, exclude = ['mk/**'] }
         //- again.cu
         __device__ int again(int x) { return x; }
         //- CMakeLists.txt
         cmake_minimum_required(VERSION 3.24)
         project(demo CXX CUDA)
         find_package(CUDAToolkit REQUIRED)
         add_executable(demo main.cu scale.cu again.cu)
         target_compile_definitions(demo PRIVATE NAME=twice)
         target_link_libraries(demo CUDA::cudart_static)
         set_property(TARGET demo PROPERTY CUDA_SEPARABLE_COMPILATION ON)
         enable_testing()
         add_test(NAME runs COMMAND demo)",
    );
    project.gpukiln(&format!("test {ARM_CUDA}")).ok().says(&["1 passed", "emulated"]);
}

#[test]
fn on_an_arm_machine_the_usual_targets_mean_that_machine() {
    let project = Project::new("//- gpukiln.toml\nproject = { name = 'demo' }");
    project.write(
        "toolchains/intel.toml",
        "extends = 'linux-gcc'\ntriple = 'x86_64-unknown-linux-gnu'",
    );
    fs::remove_file(project.path("gpukiln.lock")).unwrap();
    project.gpukiln("lock --target linux-gcc --platform linux-aarch64").ok();
    let lock = project.read("gpukiln.lock");
    assert!(
        lock.contains("linux-aarch64/gxx_impl_linux-aarch64-13") && !lock.contains("linux-64"),
        "{lock}"
    );
    project
        .gpukiln("lock --target intel --platform linux-aarch64")
        .exits(1)
        .says(&["no cross toolchain for x86-64"]);
}
