//! HIP 5.2 with Clang 15. The oracle is that Clang, run by hand.

use crate::split::parts;
use crate::support::{Project, Road, strings};

const PACKAGES: &str = "hipcc clang-15 clang-tools-15 lld-15 libclang-cpp15 libclang-common-15-dev libllvm15 \
                        rocm-device-libs libamdhip64-dev libamdhip64-5 libamd-comgr2 libhsa-runtime64-1 \
                        libhsakmt1 libdrm2 libdrm-amdgpu1 libelf1 libnuma1 libedit2 libz3-4";

const SOURCES: &str = r#"
    //- gpukiln.toml
    project = { name = "demo", hip-archs = ["gfx90a"] }
    lib.demo = { sources = ["a.hip"], hipflags = ["-DSCALE=3"], std = "c++17" }
    device.module = { sources = ["module.cpp"], language = "hip" }
    test.host = { sources = ["host.c"], uses = ["demo"], when = { has = "hip" } }
    test.device = { sources = ["host.c"], uses = ["demo"], needs = { hip-device = true } }
    //- a.hip
    #include <hip/hip_runtime.h>
    #ifdef __HIP_DEVICE_COMPILE__
    #include "device.h"
    #endif
    namespace { __global__ void scale(float* p) { *p = SCALE * sinf(*p); } }
    extern "C" int launch(float* p) { if (p) scale<<<1, 1>>>(p); return HIP_VERSION_MAJOR; }
    //- device.h
    //- module.cpp
    #include <hip/hip_runtime.h>
    extern "C" __global__ void kernel(int* p) { *p = 1; }
    //- host.c
    int launch(float*);
    int main(void) { return launch(0) != 5; }"#;

fn with_rocm(fixture: &str) -> Project {
    Project::new(fixture).within(super::with_packages("hip", PACKAGES))
}

#[test]
#[ignore = "needs Debian 12; .ci/full runs it"]
fn each_architecture_is_a_step_of_its_own_and_the_object_is_clangs() {
    for road in Road::BOTH {
        let project = with_rocm(SOURCES).on(road);
        let ran = |flags: &str| parts(&project.build(flags), "a.hip").join(", ");
        assert_eq!(ran(""), "host, clang gfx90a, clang-offload-bundler, lld gfx90a");
        assert_eq!(ran(""), "");
        let both = "--hip-archs gfx90a,gfx906:xnack-";
        assert_eq!(
            ran(both),
            "host, clang gfx906:xnack-, clang-offload-bundler, lld gfx906:xnack-"
        );
        project.write("device.h", "// Only the GPUs' passes read this.");
        assert_eq!(ran(both), "clang gfx906:xnack-, clang gfx90a");
        for file in ["lib/libdemo.so", "share/demo/module.fatbin"] {
            let found = project.sh(&format!("strings out/{file}")).ok();
            found.says(&["amdhsa--gfx90a", "amdhsa--gfx906:xnack-"]);
        }

        let object = "target/gpukiln/host/release/work/obj/lib.demo/a.hip.o";
        let by_hand = project.planned(both, "compile:lib.demo:a.hip.o");
        project.sh(&format!("cp {object} split.o; {by_hand}; cmp {object} split.o")).ok();
    }
}

#[test]
#[ignore = "needs Debian 12; .ci/full runs it"]
fn results_run_are_reproducible_and_other_builds_can_make_them() {
    let project = with_rocm(SOURCES);
    project.gpukiln("test").ok().says(&["passed host"]).never_says(&["warning", "note:"]);
    project.gpukiln("repro --profile debug").ok();
    project.gpukiln("doctor").ok().says(&["Clang 15", "for gfx90a"]);
    project
        .sh("$GPUKILN export make --out mk; make -C mk -j2 check; make -C mk -q")
        .ok()
        .says(&["Passed host"]);
    project.sh("sleep 1; touch device.h; make -C mk").ok().says(&["Compiling a.hip"]);

    let call = "clang++-15 --rocm-path=/usr --rocm-device-lib-path=$(echo /usr/lib/*/amdgcn/bitcode) -O2 -DSCALE=1 --offload-arch=gfx908 -c a.hip";
    let exec = format!("exec --json --target host -- sh -c '$GPUKILN launch -- {call}'");
    let ran = || strings(&project.sh(&format!("$GPUKILN {exec}")).ok().json()["ran"]);
    assert!(ran().contains(&"compile:a.o clang gfx908".to_owned()));
    assert_eq!(ran(), [""; 0]);
}

#[test]
#[ignore = "needs Debian 12; .ci/full runs it"]
fn what_this_rocm_cannot_do_is_refused_with_a_cure() {
    let project = with_rocm(SOURCES);
    project.gpukiln("build --hip-archs gfx942").exits(1).says(&[
        "cannot compile for gfx942",
        "gfx90a",
        "ROCM_PATH",
    ]);
    project
        .sh("HIPCXX=g++ $GPUKILN build")
        .exits(1)
        .says(&["no Clang here compiles for HIP 5.2", "HIPCXX"]);
    project.edit("gpukiln.toml", ", hip-archs = [\"gfx90a\"]", "");
    project.gpukiln("plan").ok().says(&["=gfx90a", "=gfx1030"]).never_says(&["gfx942"]);
    project.edit("gpukiln.toml", "std =", "separable = true, std =");
    project.gpukiln("build").exits(1).says(&["cannot link separable HIP code", "gpukiln.toml:2"]);
}

#[test]
fn without_rocm_hip_sources_are_left_out_or_refused() {
    let project = Project::new(SOURCES);
    project.gpukiln("build --target linux-gcc").exits(1).says(&[
        "does not install ROCm",
        "--target host",
        "gpukiln.toml:2",
    ]);
    project.gpukiln("build --hip-archs sm_80").exits(2).says(&["not one of AMD's architectures"]);
    project.write(
        "gpukiln.toml",
        "project = { name = 'demo' }\nlib.demo = { sources = ['a.hip'], when = { has = 'hip' } }",
    );
    project.gpukiln("plan --target linux-gcc").ok().never_says(&["a.hip"]);
}

#[test]
#[ignore = "needs Debian 12; .ci/full runs it"]
fn init_knows_hip_sources_that_are_named_as_cxx() {
    let project = with_rocm(
        "//- main.cpp
         #include <hip/hip_runtime_api.h>
         #ifdef __HIP__
         #error
         #endif
         void launch();
         int main() { int count = 0; if (hipGetDeviceCount(&count) == hipSuccess) launch(); }
         //- launch.cpp
         #include \"kernel.h\"
         void launch() { kernel<<<1, 1>>>(); }
         //- kernel.h
         #include <hip/hip_runtime.h>
         __global__ void kernel() {}",
    );
    project.gpukiln("init").ok().says(&["Found hip"]);
    project.build("--hip-archs gfx90a");
    project.sh("strings $(find out -type f)").ok().says(&["amdhsa--gfx90a"]);
}
