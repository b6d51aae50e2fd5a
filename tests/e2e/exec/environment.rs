//! The compilers, variables and streams that a command gets.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{KERNEL, MANIFEST, project};
use crate::compat::{CUDA_LIBRARY, with_cuda, with_gcc};
use crate::support::Project;

#[test]
fn a_cuda_makefile_needs_no_manifest_and_no_target() {
    let project = project(&[KERNEL]).with_env("NVCC_PREPEND_FLAGS", "--no-such-option");
    std::fs::remove_file(project.path("gpukiln.lock")).unwrap();
    project.write(
        "Makefile",
        "CUDA_HOME ?= /usr/local/cuda\nCXX = g++\n\
         app: main.o k.a\n\t$(CXX) $^ -L$(CUDA_HOME)/lib64 -lcudart -o $@\n\
         main.o: main.cpp\n\t$(CXX) -I$(CUDA_HOME)/include -c $<\n\
         k.a: k.cu\n\t$(CUDA_HOME)/bin/nvcc -ccbin $(CXX) -arch=sm_80 -c $<\n\tar rc $@ k.o\n\
         \tcuobjdump --list-elf $@\n",
    );
    project.gpukiln("exec -- make").ok().says(&["sm_80.cubin"]).never_says(&["warning"]);
    // The program finds its libraries without the environment.
    project.sh("./app").ok().says(&["CUDA 12090 with GCC 13"]);
    assert!(!project.path("gpukiln.lock").exists() && !project.path("target").exists());
}

#[test]
fn fixes_reach_an_old_nvcc_past_the_makefiles_own_flags() {
    let project = with_cuda(project(&[CUDA_LIBRARY]), "7.5.17", "5.4.0", "2.23");
    std::fs::remove_file(project.path("gpukiln.toml")).unwrap();
    project.write(
        "Makefile",
        "NVCCFLAGS := -O3 -arch=sm_35\nall:\n\
         \tnvcc $(NVCCFLAGS) -c k.cu\n\
         \t$(CUDA_HOME)/bin/nvcc -ccbin fake/bin/g++ $(NVCCFLAGS) -c k.cu\n",
    );
    project.sh("PATH=$CUDA_HOME/bin:$PATH make").exits(2).says(&["'memcpy' was not declared"]);
    project.gpukiln("exec --target ubuntu16-cuda7.5 -- make").ok();
}

#[test]
fn linker_fixes_follow_the_objects_and_spare_other_calls() {
    let project = project(&[r#"
        //- now.c
        #include <time.h>
        int main(void) { struct timespec t; return clock_gettime(CLOCK_MONOTONIC, &t); }
        //- all.h
        int x;
        //- build.sh
        cc -v && gcc all.h && cc -c now.c && $CC now.o -o now && ./now
    "#]);
    with_gcc(project, "4.8.5", "2.12").gpukiln("exec --target host -- sh build.sh").ok();
}

#[test]
fn cmake_finds_cuda_in_all_three_ways_and_the_dependencies() {
    let project = project(&[
        MANIFEST,
        KERNEL,
        r#"
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.18)
        project(demo CXX CUDA)
        set(CMAKE_CXX_FLAGS -O1)
        find_package(CUDAToolkit REQUIRED)
        find_package(CUDA REQUIRED)
        find_package(OpenMP REQUIRED)
        find_package(Boost 1.56 REQUIRED)
        find_path(FOREIGN zlib.h)
        find_program(SEARCHED nvcc)
        message("${CUDA_NVCC_EXECUTABLE} first ${SEARCHED} foreign=${FOREIGN}")
        add_executable(app main.cpp k.cu)
        target_link_libraries(app CUDA::cudart_static OpenMP::OpenMP_CXX Boost::boost)
        "#,
    ]);
    let exec = "exec --target linux-cuda12 --cuda-archs 86 --with boost,cudart --";
    let configured = project.gpukiln(&format!("{exec} cmake -B b")).ok();
    configured.says(&["/cuda/bin/nvcc first", "/cuda/bin/nvcc foreign=FOREIGN-NOTFOUND"]);
    project.sh("make -C b && b/app").ok().says(&["CUDA 12090 with GCC 13"]);
    project.gpukiln(&format!("{exec} cuobjdump --list-elf b/app")).ok().says(&["sm_86.cubin"]);
}

#[test]
fn an_old_cmake_project_survives_cmake_4_and_an_empty_thread_library() {
    let project = project(&[
        MANIFEST,
        r#"
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 2.8)
        project(old C)
        find_package(Threads REQUIRED)
        if(NOT CMAKE_THREAD_LIBS_INIT)
          message(FATAL_ERROR "no thread library")
        endif()
        "#,
    ]);
    let found = project.gpukiln("exec --target linux-gcc --with cmake -- sh -c 'command -v cmake'");
    let cmake = found.ok().stdout.trim().to_owned();
    project.sh(&format!("'{cmake}' -B a")).exits(1).says(&["CMake < 3.5 has been removed"]);
    if project.sh("getconf GNU_LIBC_VERSION").ok().stdout.trim() >= "glibc 2.34" {
        let half_fixed = project.sh(&format!("'{cmake}' -B b -DCMAKE_POLICY_VERSION_MINIMUM=3.5"));
        half_fixed.exits(1).says(&["no thread library"]);
    }
    project.gpukiln(&format!("exec --target host -- '{cmake}' -B host")).ok();
    project.gpukiln("exec --target mac-clang -- cmake -B mac").ok();
}

#[test]
fn make_and_cmake_cross_build_for_macos_with_openmp() {
    let project = project(&[
        MANIFEST,
        r#"
        //- a.c
        #include <omp.h>
        #ifndef _OPENMP
        #error no OpenMP
        #endif
        int threads(void) { return omp_get_max_threads(); }
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.12)
        project(a C)
        find_package(OpenMP REQUIRED)
        add_library(a SHARED a.c)
        target_link_libraries(a OpenMP::OpenMP_C)
        //- build.sh
        set -e
        gcc -fopenmp -shared a.c -o liba.dylib
        cmake -B b && make -C b
        otool -L liba.dylib b/liba.dylib
        "#,
    ]);
    let output = project.gpukiln("exec --target mac-clang --with openmp,cmake -- sh build.sh").ok();
    assert_eq!(output.stdout.matches("@rpath/libomp.dylib").count(), 2, "{}", output.text());
    project.gpukiln("env --target mac-universal").exits(2).says(&["mac-clang"]);
}

#[test]
fn env_is_what_exec_gives_and_text_stays_text() {
    let project = Project::in_folder(
        "it's $HOME é",
        r#"
        //- toolchains/odd.toml
        extends = "host"
        defines = ['GREETING="a b, $c `d` @LINK@ \\"']
        //- hello.c
        #include <stdio.h>
        int main(void) { puts(GREETING); }
        "#,
    );
    let home = project.path("home");
    let project = project.with_env("GPUKILN_HOME", home);
    let script = project.gpukiln("env --target odd").ok().stdout;
    let by_env = project.sh(&format!("{script}\n\"$CC\" hello.c; ./a.out; echo \"$PATH\"")).ok();
    let by_exec =
        project.gpukiln(r#"exec --target odd -- sh -c 'cc hello.c; ./a.out; echo "$PATH"'"#);
    assert_eq!(by_env.stdout, by_exec.ok().stdout);
    by_env.says(&["a b, $c `d` @LINK@ \\\n"]);
}

#[test]
fn the_commands_streams_and_status_are_its_own_and_a_failure_is_explained() {
    let project = project(&[r#"
        //- fail.sh
        echo out
        echo "nvcc fatal   : Unknown option 'fPIC'" >&2
        exit 7
    "#]);
    let output = project.gpukiln("exec --target host -- sh fail.sh").exits(7).says(&["-Xcompiler"]);
    assert_eq!(output.stdout, "out\n");
    let json = project.gpukiln("exec --target host --json -- sh fail.sh").exits(7).json();
    assert_eq!(json["status"], 7);
    assert_eq!(json["diagnoses"][0]["id"], "host-flag-passed-to-nvcc");

    project.gpukiln("exec --target host -- sh -c 'kill -9 $$'").exits(137);
    project.gpukiln("exec --target host -- no-such-make").exits(2).says(&["`no-such-make`"]);
    project.gpukiln("exec --target host --with bost -- true").exits(2).says(&["`boost`?"]);
    let gpukiln = env!("CARGO_BIN_EXE_gpukiln");
    let piped = project.sh(&format!("echo in | '{gpukiln}' exec --target host -- cat"));
    assert_eq!(piped.ok().stdout, "in\n");
    let cut = project.sh(&format!("'{gpukiln}' exec --target host -- yes | head -1"));
    assert_eq!(cut.ok().stdout, "y\n");
}

#[test]
fn a_signal_reaches_the_command() {
    let project = project(&[r#"
        //- wait.sh
        trap 'touch stopped; exit 1' TERM
        echo ready
        while :; do sleep 0.1; done
    "#]);
    let mut command = project.command("exec --target host -- sh wait.sh");
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    project.sh(&format!("kill {}", child.id())).ok();
    assert!(!child.wait().unwrap().success() && project.path("stopped").exists());
}

#[test]
fn a_toolkit_that_is_only_lying_around_does_not_stop_the_command() {
    let project = with_cuda(project(&[]), "12.0.140", "13.2.0", "2.36");
    let problem = "CUDA 12.0 does not work with GCC 13.2.0";
    project.gpukiln("exec --target host -- true").ok().says(&["warning", problem]);
    project.write("toolchains/own.toml", "source = \"system\"\ncuda.version = \"12.0\"\n");
    project.gpukiln("exec --target own -- true").exits(1).says(&[problem]);
}
