use super::CUDA;
use crate::support::Project;

#[test]
fn every_combination_joins_one_device_link() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [lib.ops]
        sources = ["dispatch.cu"]
        defines = ["CUDA_MAJOR=${cuda.version.major}"]
        separable = true

        [[lib.ops.group]]
        sources = ["op.cu"]
        for-each = { TYPE = ["int", "float"] }
        //- op.cu
        __device__ TYPE twice(TYPE x) { return x + x; }
        //- dispatch.cu
        __device__ int twice(int);
        __device__ float twice(float);
        __global__ void both(int *i, float *f) { *i = twice(*i), *f = twice(*f); }
        extern "C" int toolkit() { return CUDA_MAJOR; }
        //- main.c
        int toolkit(void);
        int main(void) { return toolkit(); }
        "#,
    );
    project.build(CUDA);
    project.sh("cc main.c -Lout/lib -lops -o app && LD_LIBRARY_PATH=out/lib ./app").exits(12);
    project.sh("nm -D out/lib/libops.so").says(&["toolkit"]).never_says(&["RegisterLinked"]);

    project.edit("gpukiln.toml", r#", "float""#, "");
    project.gpukiln(&format!("build {CUDA}")).exits(1).says(&["Undefined reference", "twice"]);
}

#[test]
fn link_time_optimisation_inlines_across_files() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [bin.app]
        sources = ["*.cu"]
        separable = true
        cudaflags = ["-Xfatbin=-compress=false"]
        //- callee.cu
        __device__ int distant(int x) { return x + 1; }
        //- main.cu
        __device__ int distant(int);
        __global__ void kernel(int *x) { *x = distant(*x); }
        int main(int argc, char **) { if (argc > 1) kernel<<<1, 1>>>(nullptr); }
        "#,
    );
    // Linked machine code has a section for each function that is left in it.
    let linked =
        "grep -aho '[.]text[.]_Z[a-zA-Z0-9]*' target/gpukiln/*/*/work/obj/*/*device-link.o";
    project.build(CUDA);
    project.sh(linked).ok().says(&["kernel", "distant"]);

    project.edit("gpukiln.toml", "separable", "device-lto");
    project.build(CUDA);
    project.sh(linked).ok().says(&["kernel"]).never_says(&["distant"]);
    project.sh("out/bin/app").ok();
}

#[test]
fn ptx_cubin_and_fatbin_are_products() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [device.kernels]
        kind = ["ptx", "cubin", "fatbin"]
        sources = ["fill.cu"]

        [test.load]
        sources = ["load.c"]
        args = ["${device.dir}/fill.fatbin"]
        //- value.h
        #define VALUE 1234
        //- fill.cu
        #include "value.h"
        extern "C" __global__ void fill(int *x) { *x = VALUE; }
        //- load.c
        #include <stdio.h>
        int main(int argc, char **argv) {
            unsigned magic = 0;
            fread(&magic, sizeof magic, 1, fopen(argv[1], "rb"));
            return magic != 0xba55ed50;
        }
        "#,
    );
    let flags = "--target linux-cuda12 --cuda-archs 80,90-virtual";
    project.gpukiln(&format!("test --out out {flags}")).ok().says(&["1 passed"]);
    assert_eq!(
        project.sh("cd out/share/demo && echo fill*").ok().stdout,
        "fill.compute_80.ptx fill.compute_90.ptx fill.fatbin fill.sm_80.cubin\n"
    );
    project.sh("readelf -hs out/share/demo/fill.sm_80.cubin").says(&["NVIDIA CUDA", "fill"]);
    let ptx = "cat out/share/demo/fill.compute_90.ptx";
    project.sh(ptx).says(&[".target sm_90", ".entry fill", "1234"]);

    project.edit("value.h", "1234", "4321");
    project.build(flags);
    project.sh(ptx).says(&["4321"]);
}

#[test]
fn products_and_groups_may_have_architectures_of_their_own() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        [lib.demo]
        kind = "static"
        sources = "*.cu"
        group = [{ sources = "hopper.cu", cuda-archs = "90a" }]
        [device.old]
        kind = "cubin"
        sources = "plain.cu"
        cuda-archs = [75]
        //- plain.cu
        __global__ void plain() {}
        //- hopper.cu
        __global__ void hopper() { asm volatile("wgmma.fence.sync.aligned;"); }
        "#,
    );
    project.build(CUDA);
    let listing = project.gpukiln(&format!("exec {CUDA} -- cuobjdump -lelf out/lib/libdemo.a"));
    let listing = listing.ok().stdout;
    let archs: Vec<&str> = listing.split('.').filter(|word| word.starts_with("sm_")).collect();
    assert_eq!(archs, ["sm_80", "sm_90a"]);
    project.sh("ls out/share/demo").ok().says(&["plain.sm_75.cubin"]).never_says(&["sm_80"]);

    let fails =
        |code, texts: &[&str]| project.gpukiln(&format!("build {CUDA}")).exits(code).says(texts);
    project.edit("gpukiln.toml", "90a", "90");
    fails(1, &["instruction-needs-newer-arch", "its own `cuda-archs`"]);
    project.edit("gpukiln.toml", "[75]", "[35]");
    fails(1, &["cannot compile for sm_35", "gpukiln.toml:9"]);
    project.edit("gpukiln.toml", "[35]", "[75]");
    project.edit("gpukiln.toml", "kind = \"static\"", "separable = true");
    fails(2, &["has one list of `cuda-archs`", "gpukiln.toml:5"]);
}

#[test]
fn an_archive_that_was_built_elsewhere_joins_the_device_link() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        bin.app = { sources = ["main.cu"], separable = true, libs = ["vendor/libfive.a"] }
        //- vendor/five.cu
        __host__ __device__ int five() { return 5; }
        //- main.cu
        __host__ __device__ int five();
        __global__ void kernel(int *result) { *result = five(); }
        int main() { return five(); }
        "#,
    );
    let script = "cd vendor; nvcc -arch=sm_80 -dc five.cu; ar rcs libfive.a five.o";
    project.gpukiln(&format!("exec --target linux-cuda12 -- sh -ec '{script}'")).ok();
    project.build("--cuda-archs 80");
    project.sh("out/bin/app").exits(5);
}
