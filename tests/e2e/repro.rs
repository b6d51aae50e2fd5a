//! The same bytes wherever and by whomever a project is built, and `gpukiln repro`.

use std::fs;

use crate::staleness::{Tree, assert_same};
use crate::support::{Project, strings};

/// Everything that is known to bring a path, a time or a process id into an object.
const TEMPTATIONS: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    version = "1.0.0"
    cuda-archs = ["80"]
    [template.stamp]
    input = "stamp.h.in"
    [lib.demo]
    sources = ["one/*.cu", "two/*.cu", "*.c"]
    separable = true
    [device.kernels]
    sources = ["two/util.cu"]
    kind = ["ptx", "cubin", "fatbin"]
    //- stamp.h.in
    static const char* const generated = __FILE__;
    //- one/util.cu
    #include <cassert>
    #include <cstdio>
    #include <cuda_fp16.h>
    #include "stamp.h"
    namespace { __global__ void kernel(__half* p) { assert(p); *p = hexp(*p); printf(__FILE__); } }
    const char* launch(__half* p) { kernel<<<1, 1>>>(p); return p ? generated : __DATE__ __TIME__; }
    //- two/util.cu
    // No external symbol.
    static __device__ int counter;
    namespace { __global__ void kernel() { counter++; } }
    static void (*volatile keep)() = kernel;
    //- host.c
    #include <assert.h>
    const char* where(int n) { assert(n); return __FILE__ " " __DATE__; }
"#;

#[test]
fn cuda_is_reproducible_in_release_and_with_line_information() {
    let project = Project::new(TEMPTATIONS);
    for profile in ["release", "debug"] {
        let output =
            project.gpukiln(&format!("repro --json --target linux-cuda12 --profile {profile}"));
        let verdict = output.ok().never_says(&["nvcc runs whole"]).json();
        assert_eq!(verdict["reproducible"], true);
        assert!(verdict["files"].as_u64().unwrap() >= 6, "{verdict}");
        assert!(!project.path("target/gpukiln/repro").exists());
    }
}

/// CUDA 13 writes nvlink's command line into the cubin.
#[test]
fn device_debugging_and_link_time_optimisation_are_reproducible() {
    for (target, keys) in [
        ("linux-cuda13", "separable = true\ncudaflags = ['-G']"),
        ("linux-cuda12-clang", "separable = true\ndevice-lto = true"),
    ] {
        let project = Project::new(TEMPTATIONS);
        project.edit("gpukiln.toml", "separable = true", keys);
        project.edit("gpukiln.toml", r#"["ptx", "cubin", "fatbin"]"#, r#"["ptx"]"#);
        project.gpukiln(&format!("repro --target {target} --profile debug")).ok();
    }
}

#[test]
fn another_checkout_takes_everything_from_the_cache_and_debuggers_get_relative_paths() {
    let first = Project::new(TEMPTATIONS).with_env("SOURCE_DATE_EPOCH", "1000000000");
    let second = Project::in_folder("else where", TEMPTATIONS)
        .with_env("SOURCE_DATE_EPOCH", "1000000000")
        .with_env("GPUKILN_CACHE_DIR", first.scratch.path().join("cache"));
    let flags = "--target linux-cuda12 --profile debug";
    first.build(flags);
    assert_eq!(second.build(flags), [""; 0]);
    assert_same(&Tree::read(&first.path("out")), &Tree::read(&second.path("out")), "checkouts");

    let library = fs::read(first.path("out/lib/libdemo.so")).unwrap();
    let has = |text: &str| memchr::memmem::find(&library, text.as_bytes()).is_some();
    assert!(has("host.c Sep  9 2001") && has("Sep  9 200101:46:40"));
    assert!(has("/proc/self/cwd/one") && !has(first.root.to_str().unwrap()));
    first.sh("readelf --debug-dump=info out/lib/libdemo.a | grep 'DW_AT_comp_dir.*: \\.$'").ok();
}

#[test]
fn a_difference_is_traced_to_its_member_section_and_first_step() {
    let project = Project::new(
        r#"//- gpukiln.toml
        [project]
        name = "demo"
        version = "1.0.0"
        [generate.place]
        command = ["./place.sh"]
        stdout = "place.h"
        [lib.demo]
        kind = ["static"]
        sources = ["*.c"]
        include = ["../neighbour"]
        //- place.sh
        #!/bin/sh
        echo '#define KEPT 1'
        echo '#define PLACE' $(pwd -P | cksum | cut -d' ' -f1)u
        //- ../neighbour/outside.h
        #define OUTSIDE 2
        //- steady.c
        #include "outside.h"
        int steady = OUTSIDE;
        //- moving.c
        #include "place.h"
        unsigned moving = PLACE;"#,
    );
    let verdict = project.gpukiln("repro --json --target linux-gcc").exits(1).json();
    let [difference] = &verdict["differences"].as_array().unwrap()[..] else { panic!("{verdict}") };
    assert_eq!(difference["file"], "lib/libdemo.a");
    assert_eq!(strings(&difference["places"]), ["member moving.c.o, section .data"]);
    assert_eq!(difference["first_step"]["id"], "generate:place");
    assert_eq!(strings(&difference["first_step"]["places"]), ["line 2"]);
    assert!(strings(&verdict["kept"]).iter().all(|tree| project.path(tree).join("lib").exists()));

    project.gpukiln("repro --target linux-gcc").exits(1).says(&[
        "lib/libdemo.a differs in:\n    member moving.c.o, section .data",
        "The first step that diverged is `generate:place`",
    ]);
    assert!(project.path("../neighbour/outside.h").exists());
}

#[test]
fn gccs_link_time_optimisation_links_archives_and_is_reproducible() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        cmake.part = { dir = "part", libs = ["part"], cflags = ["-flto"] }
        lib.demo = { sources = ["demo.c"], cflags = ["-flto"], uses = ["part"] }
        bin.app = { sources = ["main.c"], cflags = ["-flto"], uses = ["demo"], link = "static" }
        //- part/CMakeLists.txt
        cmake_minimum_required(VERSION 3.14)
        project(part C)
        add_library(part STATIC part.c)
        install(TARGETS part)
        //- part/part.c
        int part(void) { return 40; }
        //- demo.c
        int part(void);
        int demo(void) { return part() + 2; }
        //- main.c
        int demo(void);
        int main(void) { return demo(); }
        "#,
    );
    project.build("");
    project.sh("out/bin/app").exits(42);
    project.gpukiln("repro").ok();
    project.gpukiln("repro --profile debug").ok();
}
