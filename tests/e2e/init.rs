//! `gpukiln init`: what it writes must build as it is.

use serde_json::json;

use crate::support::Project;

#[test]
fn a_library_with_a_program_and_tests_is_recognised_and_builds() {
    let project = Project::in_folder(
        "my solver",
        r#"
        //- include/solver/solver.h
        #ifdef __cplusplus
        extern "C"
        #endif
        int solve(void);

        //- src/detail/limits.hpp
        #include <boost/version.hpp>
        // #include <mpi.h>

        //- src/solve.cpp
        #include <solver/solver.h>
        #include "limits.hpp"
        #include "fragment.cpp"
        /* int main() { */
        int solve() { return threads() + (BOOST_VERSION > 0); }

        //- src/fragment.cpp
        int threads() {
            int count = 0;
        #pragma omp parallel num_threads(2) reduction(+ : count)
            count++;
            return count;
        }

        //- src/twice.cu
        __device__ int twice(int x) { return 2 * x; }

        //- src/kernel.cu
        __device__ int twice(int x);
        __global__ void kernel(int *x) { *x = twice(*x); }

        //- tools/run [v2]/main.c
        #include <math.h>
        #include <solver/solver.h>
        int
        main(int argc, char **argv) { return sqrt(argc * 9.0) != solve(); }

        //- tests/check.c
        #include <solver/solver.h>
        int expected(void);
        int main(void) { return solve() != expected(); }

        //- tests/expected.c
        int expected(void) { return 3; }

        //- build/CMakeCache.txt
        //- build/CMakeFiles/id.c
        #error not the project's
        "#,
    );
    let report = project.gpukiln("init --json").ok().json();
    assert_eq!(report["found"], json!(["boost", "cuda", "openmp"]));
    assert_eq!(report["files"], json!(["gpukiln.toml"]));
    project.gpukiln("test --cuda-archs 80 --out out").ok().says(&["1 passed"]);
    project
        .sh("out/bin/run-v2; test -f out/lib/libmy-solver.so -a -f out/include/solver/solver.h")
        .ok();
}

#[test]
fn loose_sources_with_one_main_are_one_program() {
    let project = Project::new(
        r#"
        //- main.c
        #include <mpi.h>
        #include "host.h"
        int main(void) { return MPI_VERSION < 2 || platforms() < 0; }

        //- host.h
        int platforms(void);

        //- host.c
        #define CL_TARGET_OPENCL_VERSION 120
        #include <CL/cl.h>
        const char *options = "-DWIDTH=4";
        int platforms(void) { cl_uint count = 0; clGetPlatformIDs(0, 0, &count); return count; }

        //- fill.cl
        kernel void fill(global int *x) { *x = WIDTH; }
        "#,
    );
    project.gpukiln("init --name tool").ok().says(&["mpi, opencl"]);
    project.build("");
    project.sh("nm out/bin/tool | grep -q fill_cl; test ! -e out/lib/libtool.a").ok();
}

#[test]
fn a_test_with_kernels_is_skipped_where_there_is_no_gpu() {
    let project = Project::new(
        "
        //- tests/launch.cu
        __global__ void nothing() {}
        int main() { nothing<<<1, 1>>>(); return cudaDeviceSynchronize(); }
        ",
    );
    let project = project.with_env("CUDA_VISIBLE_DEVICES", "");
    project.gpukiln("init").ok();
    project.gpukiln("test --cuda-archs 80").ok().says(&["0 passed, 0 failed, 1 skipped"]);
}

#[test]
fn new_projects_build_and_test() {
    let project = Project::in_folder("2d opencl", "");
    project.gpukiln("init --opencl").ok();
    project.gpukiln("test").ok().says(&["1 passed"]);

    project.gpukiln("init libfast").ok().says(&["libfast/src/saxpy.cu"]);
    project.sh("cp gpukiln.lock libfast").ok();
    project.gpukiln("test --manifest-path libfast/gpukiln.toml --cuda-archs 75 --out out").ok();
    assert!(project.path("out/lib/libfast.a").exists());
}

#[test]
fn nothing_is_overwritten_and_nothing_is_half_done() {
    let project = Project::new("//- src/saxpy.cu\nmine\n//- .gitignore\nmine");
    project.gpukiln("init --cuda").exits(2).says(&["saxpy.cu exists already"]);
    project.gpukiln("init --name ../x").exits(2).says(&["cannot be a name"]);
    assert!(!project.path("include").exists() && !project.path("gpukiln.toml").exists());

    project.gpukiln("init --opencl").ok();
    project.write("gpukiln.toml", "mine\n");
    project.gpukiln("init").exits(2).says(&["gpukiln.toml exists already"]);
    for file in ["gpukiln.toml", "src/saxpy.cu", ".gitignore"] {
        assert_eq!(project.read(file), "mine\n");
    }
}

#[test]
fn a_cmake_project_is_built_by_cmake() {
    let project = Project::new(
        r#"
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.12)
        project(sums VERSION 2.5.1 LANGUAGES C)
        find_package(OpenMP REQUIRED)
        # find_package(MPI)
        add_library(${PROJECT_NAME} SHARED sums.c)
        target_link_libraries(sums OpenMP::OpenMP_C)
        option(SUMS_CUDA "On the GPU" OFF)
        option(SUMS_CUDA_FAST "Less exact" OFF)
        option(SUMS_OPENMP "In parallel" ON)
        enable_testing()
        add_test(NAME always COMMAND ${CMAKE_COMMAND} -E echo)
        if(EXTRA)
          add_library(extra sums.c)
        endif()
        //- sums.c
        #include <omp.h>
        int sums(void) { return omp_get_max_threads(); }
        "#,
    );
    let outcome = project.gpukiln("init --json").ok().says(&["sets them: SUMS_CUDA\n"]).json();
    assert_eq!(outcome["found"], json!(["cmake", "openmp"]));
    project.build("");
    project.write("build.log", "");
    assert_eq!(project.build(""), [""; 0]);
    project.gpukiln("test").ok().says(&["passed project/always"]);
    let manifest = project.read("gpukiln.toml");
    assert!(manifest.contains("2.5.1") && manifest.contains("libs = [\"sums\"]"), "{manifest}");
    assert!(project.read("out/lib/pkgconfig/project.pc").contains("-lsums"));
}

#[test]
fn names_and_habits_of_real_trees_do_not_mislead_it() {
    let project = Project::new(
        r#"
        //- common/helpers.h
        int self_test(void);
        //- common/time.h
        #error this is not <time.h>
        //- src/self_test.c
        int self_test(void) { return 4; }
        //- src/vector_test.cpp
        #include <gtest/gtest.h>
        //- tools/train.c
        #include <helpers.h>
        #ifndef TESTING
        int other(void); int main(void) { return self_test(); }
        #endif
        //- tools/nested.cu
        #include <time.h>
        __global__ void inner() {}
        __global__ void outer(int depth) { if (depth) { depth--; } inner<<<1, 1>>>(); }
        int main(int count, char **) { if (count > 1) outer<<<1, 1>>>(1); }
        //- tools/plain.cu
        __global__ void alone() {}
        int main(int count, char **) { if (count > 1) alone<<<1, 1>>>(); }
        //- tests/train.c
        #define TESTING
        #include "../tools/train.c"
        int main(void) { return self_test() != 4; }
        "#,
    );
    project.gpukiln("init").ok().says(&["such as src/vector_test.cpp"]);
    assert_eq!(project.read("gpukiln.toml").matches("separable").count(), 1);
    project.gpukiln("test --cuda-archs 80 --out out").ok().says(&["1 passed"]);
    project.sh("out/bin/nested; out/bin/plain; out/bin/train").exits(4);
}

#[test]
fn a_cmake_projects_needs_are_added_or_named_and_its_options_left_out() {
    let project = Project::new(
        r#"
        //- CMakeLists.txt
        project(a CUDA CXX)
        option(WITH_MPI "" OFF)
        option(WITH_TOOLS "" OFF)
        include(cmake/Libraries.cmake)
        find_package(OpenCV REQUIRED)
        find_package(GLEW REQUIRED)
        find_package(Frobnicator REQUIRED)
        find_package(OpenMP)
        find_package(HDF5)
        find_library(NCCL NAMES nccl)
        if(WITH_MPI AND UNIX)
          find_package(MPI REQUIRED)
        endif()
        if(NEVER_DECLARED)
          find_package(Eigen3 REQUIRED)
        endif()
        if(WITH_TOOLS)
          add_subdirectory(tools)
        endif()
        add_executable(a a.cu)
        target_link_libraries(a OpenMP::OpenMP_CXX CUDA::cufft cuda lmdb)
        //- cmake/Libraries.cmake
        find_package(ZLIB REQUIRED)
        //- tools/CMakeLists.txt
        find_package(Boost REQUIRED)
        //- a.cu
        #include <nccl.h>
        #ifdef HAVE_HDF5
        #include <hdf5.h>
        #endif
        "#,
    );
    let notes = [
        "needs GLEW",
        "`gpukiln add glew`",
        "needs Frobnicator",
        "needs LMDB",
        "left out: boost, eigen, hdf5, mpi.",
    ];
    let outcome = project.gpukiln("init --json").ok().says(&notes).json();
    assert_eq!(
        outcome["found"],
        json!(["cmake", "cuda", "cuda-driver", "cufft", "nccl", "opencv", "openmp", "zlib"])
    );
}

#[test]
fn headers_that_it_cannot_supply_are_named_and_those_under_a_switch_left_out() {
    let project = Project::new(
        r#"
        //- main.cu
        #define WITH_ZLIB 1
        #include <vector>
        #include <sys/stat.h>
        #include <thrust/sort.h>
        #include <png.h>
        #include <frob/nicate.h>
        #if WITH_ZLIB
        #include <zlib.h>
        #endif
        #if defined(USE_MPI) && !defined(SERIAL)
        #include <mpi.h>
        #endif
        #ifdef _WIN32
        #include <windows.h>
        #endif
        int main() {}
        "#,
    );
    let notes = ["`gpukiln add libpng`", "<frob/nicate.h>;", "left out: mpi."];
    let output = project
        .gpukiln("init --json")
        .ok()
        .says(&notes)
        .never_says(&["windows", "hrust", "stat.h"]);
    assert_eq!(output.json()["found"], json!(["cuda", "zlib"]));
}
