//! The GPU architectures that a build names, against those that the user wants.

use super::{MANIFEST, project};
use crate::support::Project;

const KERNEL: &str = "//- k.cu\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }";

/// The images in a file, as NVIDIA's own tool lists them.
fn images(project: &Project, file: &str) -> String {
    let list =
        project.gpukiln(&format!("exec --target linux-cuda12 -- cuobjdump -lelf -lptx {file}"));
    let list = list.ok().stdout;
    let mut names =
        Vec::from_iter(list.lines().filter_map(|line| Some(line.rsplit_once(".sm_")?.1)));
    names.sort();
    names.dedup();
    names.join(" ")
}

#[test]
fn forced_ones_replace_every_spelling() {
    let project = project(&[MANIFEST, KERNEL]);
    project.add(
        "//- build.sh
        set -e
        nvcc -gencode arch=compute_30,code=sm_30 --generate-code=arch=compute_35,code=[sm_35,compute_35] -c k.cu
        nvcc -arch compute_20 -code=sm_20,sm_21 k.cu -o app
        nvcc --gpu-architecture=sm_30 -ptx k.cu
        nvcc -cubin k.cu
        nvcc -arch=sm_35 -dlto -dc k.cu -o lto.o
        nvcc -arch=sm_35 -dlto lto.o -o optimised",
    );
    let exec = "exec --target linux-cuda12 --cuda-archs 86,90";
    project.gpukiln(&format!("{exec} -- sh build.sh")).exits(1).says(&["sm_30", "--force-archs"]);
    project.gpukiln(&format!("{exec} --force-archs -- sh build.sh")).ok().never_says(&["warning"]);
    for file in ["k.o", "app"] {
        assert_eq!(images(&project, file), "86.cubin 90.cubin 90.ptx", "{file}");
    }
    assert!(images(&project, "optimised").starts_with("86.cubin 90.cubin"));
    assert!(project.read("k.ptx").contains(".target sm_86"));
}

#[test]
fn others_than_those_that_were_asked_for_get_a_warning_also_from_the_cache() {
    let project = project(&[MANIFEST, KERNEL]);
    let exec = |archs: &str, call: &str| {
        project.gpukiln(&format!("exec --target linux-cuda12 {archs} -- nvcc {call}")).ok()
    };
    for _ in 0..2 {
        exec("--cuda-archs 86", "-arch=sm_90a -c k.cu").says(&[
            "warning: k.cu",
            "90a and not 86",
            "--force-archs",
        ]);
    }
    exec("--cuda-archs 86", "-arch=sm_120 -cubin k.cu").says(&["120 and not 86"]);
    exec("--cuda-archs 86", "-arch=compute_80 -ptx k.cu").says(&["80 and not 86"]);
    exec("--cuda-archs 86", "-arch=sm_80 -v -c k.cu -o k.o").says(&["80 and not 86"]);
    exec("--cuda-archs 80,86", "-arch=compute_80 -ptx k.cu").never_says(&["warning"]);
    exec("--cuda-archs 90a", "-arch=sm_90a -c k.cu").never_says(&["warning"]);
    exec("", "-arch=sm_90a -c k.cu").never_says(&["warning"]);
}

#[test]
fn a_parts_record_and_compile_commands_say_what_it_compiled() {
    let project = project(&[
        KERNEL,
        "//- gpukiln.toml
        project.name = 'demo'
        cmake.demo = {}
        //- plain.c
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.20)
        project(demo C CUDA)
        add_executable(app k.cu plain.c)
        set_property(TARGET app PROPERTY CUDA_ARCHITECTURES OFF)",
    ]);
    for _ in 0..2 {
        project.gpukiln("build --cuda-archs 86 --out out").ok().says(&["(52) instead of 86"]);
    }
    let record: serde_json::Value =
        serde_json::from_str(&project.read("out/share/demo/build-record.json")).unwrap();
    assert_eq!(record["cuda_archs"], serde_json::json!(["52"]));

    project.gpukiln("export compile-commands --cuda-archs 86").ok();
    project.sh("cat compile_commands.json").says(&["/plain.c", "/k.cu", "-xcuda"]);
}
