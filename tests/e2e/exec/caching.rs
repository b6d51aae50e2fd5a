//! Every compile goes through the cache, and gives the same bytes in every folder.

use std::collections::BTreeSet;

use super::{MANIFEST, project, steps};
use crate::support::Project;

const SOURCES: &str = r#"
    //- first/main.cu
    #include <cassert>
    #include <cstdio>
    __device__ int twice(int);
    extern "C" int plain(void);
    namespace { __global__ void kernel(int *p) { assert(p); *p = twice(*p); } }
    int main() { kernel<<<1, 1>>>(nullptr); return printf("%s %d", __FILE__, plain()) < 0; }
    //- first/twice.cu
    __device__ int twice(int x) { return 2 * x; }
    //- first/alone.cu
    __global__ void alone() {}
    //- first/plain.c
    int plain(void) { return 7; }
    //- first/tool.c
    int plain(void);
    int main(void) { return plain(); }
"#;

/// Builds `first` and a copy of it with the same arguments. Returns the steps of the first.
#[track_caller]
fn check_checkouts(project: &Project, arguments: &str, results: &str) -> Vec<String> {
    project.sh("cp gpukiln.toml gpukiln.lock first; mkdir deeper; cp -R first deeper/second").ok();
    let (ran, _) = steps(project, "first", arguments);
    let (ran_again, cached_again) = steps(project, "deeper/second", arguments);
    assert_eq!(ran_again, [""; 0]);
    // None was left to the compiler, and none came from the cache piece by piece.
    let compiles = |ids: &[String]| {
        let compiles = ids.iter().filter_map(|id| id.strip_prefix("compile:"));
        BTreeSet::from_iter(compiles.map(|id| id.split(' ').next().unwrap().to_owned()))
    };
    assert_eq!(compiles(&cached_again), compiles(&ran));
    assert!(!cached_again.iter().any(|id| id.contains("cicc")));
    project
        .sh(&format!("for file in {results}; do cmp first/$file deeper/second/$file; done"))
        .ok();
    ran
}

#[test]
fn every_form_of_call_in_a_makefile_is_cached_and_reproducible() {
    let project = project(&[MANIFEST, SOURCES]);
    project.write(
        "first/Makefile",
        "NVCCFLAGS = -g -lineinfo -I$(CUDA_HOME)/include -arch=sm_80\n\
         all: app parts.a tool code\n\
         app: ; nvcc $(NVCCFLAGS) -rdc=true $(CURDIR)/main.cu twice.cu plain.c -o $@\n\
         parts.a:\n\tnvcc $(NVCCFLAGS) -ccbin $(CXX) -MD -dc main.cu twice.cu\n\
         \tnvcc $(NVCCFLAGS) -dlink main.o twice.o\n\tar cru $@ main.o twice.o a_dlink.o\n\tranlib $@\n\
         tool: ; $(CC) -g tool.c plain.c -o $@ -lm\n\
         code: ; for kind in ptx cubin fatbin; do nvcc $(NVCCFLAGS) -$$kind alone.cu; done\n",
    );
    let (exec, results) =
        ("--target linux-cuda12 -- make -j", "app parts.a tool alone.ptx alone.cubin alone.fatbin");
    let ran = check_checkouts(&project, exec, results);
    for id in [
        "compile:main.o cicc compute_80",
        "device-link:a_dlink.o",
        "compile:tool.c",
        "compile:alone.ptx",
    ] {
        assert!(ran.iter().any(|it| it == id), "{id} is not in {ran:#?}");
    }
    assert_eq!(project.sh("first/app").ok().stdout, "./main.cu 7");

    // The cache is not what makes them equal, and no option of `exec` is part of a key.
    let (ran, _) = steps(&project, "deeper/second", "--target linux-cuda12 --no-cache -- make -Bj");
    assert!(ran.len() > 20);
    project
        .sh(&format!("for file in {results}; do cmp first/$file deeper/second/$file; done"))
        .ok();
    let (ran, _) =
        steps(&project, "first", "--target linux-cuda12 --cuda-archs 80 -- make -B parts.a");
    assert_eq!(ran, [""; 0]);
}

#[test]
fn cicc_is_shared_unless_that_is_turned_off() {
    let project = project(&[MANIFEST, SOURCES]);
    let call =
        "nvcc -c alone.cu -gencode arch=compute_80,code=sm_80 -gencode arch=compute_86,code=sm_86";
    let runs = |flags: &str| {
        let (ran, _) = steps(
            &project,
            "first",
            &format!("--target linux-cuda12 --no-cache {flags} -- {call}"),
        );
        ran.iter().filter(|id| id.contains("cicc")).count()
    };
    assert_eq!((runs(""), runs("--no-shared-cicc")), (1, 2));
}

#[test]
fn cmake_and_meson_are_served_and_their_probes_are_the_compilers_own() {
    let project = project(&[MANIFEST, SOURCES]);
    project.add(
        "//- first/CMakeLists.txt
        cmake_minimum_required(VERSION 3.20)
        project(demo C)
        add_executable(tool tool.c plain.c)
        //- first/meson.build
        project('demo', 'c')
        executable('tool', 'tool.c', 'plain.c', dependencies: dependency('cuda'))
        //- first/build.sh
        set -e
        cmake -B by-cmake -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_COMPILER_LAUNCHER=$1
        ninja -C by-cmake
        meson setup by-meson
        ninja -C by-meson",
    );
    let gpukiln = crate::support::GPUKILN;
    let exec =
        format!("--target linux-cuda12 --with cmake,ninja,conda:meson -- sh build.sh {gpukiln}");
    let ran = check_checkouts(&project, &exec, "by-cmake/tool by-meson/tool");
    assert_eq!(ran.len(), 4, "{ran:#?}");
}

#[test]
fn one_line_says_what_was_done_and_verbose_says_why_not() {
    let project = project(&[SOURCES]);
    let script = "cd first; cc -c plain.c; cc -c plain.c; cp tool.c conftest.c; cc -c conftest.c; cc -ftime-report -c tool.c 2>/dev/null";
    let output = project.gpukiln(&format!("exec --target host -- sh -c '{script}'")).ok();
    assert!(
        output.stderr.ends_with("(1 ran, 1 cached, 1 left to the compiler)\n"),
        "{}",
        output.stderr
    );
    assert_eq!(output.stderr.lines().count(), 1);
    project.gpukiln(&format!("exec -v --target host -- sh -c '{script}'")).ok().says(&[
        "tool.c: the compiler runs alone: it has `-ftime-report`",
        "conftest.c: the compiler runs alone: it tries the compiler out",
    ]);
    assert_eq!(project.gpukiln("exec -q --target host -- cc -c first/plain.c").ok().text(), "");
}

#[test]
fn the_compilers_work_without_exec_and_without_gpukiln() {
    let project = project(&[SOURCES]);
    let home = project.path("../home");
    let project = project.with_env("GPUKILN_HOME", home);
    project.sh(r#"cp "$GPUKILN" ../gpukiln; ../gpukiln env --target host > ../variables"#).ok();
    let build = ". ../variables; cc first/tool.c first/plain.c; ./a.out";
    let hits = || project.gpukiln("cache stats --json").ok().json()["hits"].as_u64().unwrap();
    for (before, expected) in [("true", 0), ("true", 2), ("rm ../gpukiln", 2)] {
        project.sh(&format!("{before}; rm -f a.out; GPUKILN_POOL=/nowhere; {build}")).exits(7);
        assert_eq!(hits(), expected);
    }
}

#[test]
fn a_call_with_another_umask_or_a_pipe_is_still_the_compilers() {
    let project = project(&[SOURCES]);
    let script = "cd first; cc -c plain.c; (umask 077; cc -c plain.c); stat -c %a plain.o
        cc -E tool.c | cc plain.o -x c - -o piped; ./piped";
    let output = project.gpukiln(&format!("exec -j1 --target host -- sh -c '{script}'")).exits(7);
    assert_eq!(output.stdout, "600\n");
}
