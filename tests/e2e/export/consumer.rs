//! A C program, built with the machine's own `cc`, uses an install tree that has been moved.

use super::cmake;
use crate::support::Project;

pub const LIBRARY: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    version = "1.2.3"
    cuda-archs = ["80"]

    [lib.demo]
    sources = ["src/*"]
    public-include = ["include"]
    public-defines = ['DEMO_TEXT="a b; #c, it is"']
    uses = ["openmp"]
    separable = true

    //- include/demo.h
    #ifdef __cplusplus
    extern "C" {
    #endif
    int demo_threads(void);
    int demo_launch(void);
    #ifdef __cplusplus
    }
    #endif

    //- src/threads.cpp
    #include <demo.h>
    #include <vector>
    int demo_threads(void) {
        std::vector<int> count(1);
    #pragma omp parallel num_threads(3)
    #pragma omp atomic
        count[0]++;
        return count.at(0);
    }

    //- src/twice.cu
    __device__ int twice(int x) { return 2 * x; }

    //- src/launch.cu
    #include <demo.h>
    __device__ int twice(int x);
    __global__ void kernel(int *x) { if (x) *x = twice(*x); }
    int demo_launch(void) { kernel<<<1, 1>>>(nullptr); cudaGetLastError(); return 7; }

    //- user/main.c
    #include <demo.h>
    #include <stdio.h>
    int main(void) { printf("%d %d %s\n", demo_threads(), demo_launch(), DEMO_TEXT); }

    //- user/include.mk
    include $(TREE)/share/demo/demo.mk
    all:
    	cc $(DEMO_CFLAGS) main.c -o make-shared $(DEMO_LIBS)
    	cc $(DEMO_CFLAGS) main.c -o make-static $(DEMO_STATIC_LIBS)

    //- user/CMakeLists.txt
    cmake_minimum_required(VERSION 3.19)
    project(user C)
    foreach(refused 1.3 2 0.9 1.0...<1.2.3)
      find_package(demo ${refused} QUIET)
      if(demo_FOUND)
        message(FATAL_ERROR "1.2.3 passed for ${refused}")
      endif()
    endforeach()
    find_package(demo 1.1 REQUIRED)
    find_package(demo 1.2.3 EXACT REQUIRED)
    find_package(demo 0.9...2 REQUIRED)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR})
    add_executable(cmake-shared main.c)
    target_link_libraries(cmake-shared demo::demo)
    add_executable(cmake-static main.c)
    target_link_libraries(cmake-static demo::demo_static)
"#;

/// Builds and runs the user's program by every route, against the tree in `moved`.
pub fn check_every_route(project: &Project) {
    let cmake = cmake();
    project
        .sh(&format!(
            r#"tree=$PWD/moved; cd user; export PKG_CONFIG_PATH=$tree/lib/pkgconfig
            test "$(pkg-config --modversion demo)" = 1.2.3
            eval "cc main.c -o pc-shared $(pkg-config --cflags --libs demo)"
            eval "cc main.c -o pc-static $(pkg-config --cflags --libs demo-static)"
            make -f include.mk TREE=$tree
            {cmake}/cmake -S . -B build -DCMAKE_PREFIX_PATH=$tree && {cmake}/cmake --build build
            mkdir hidden; mv $tree/lib/libdemo.so* hidden
            eval "cc main.c -o private-static $(pkg-config --static --cflags --libs demo)"
            mv hidden/* $tree/lib"#
        ))
        .ok();
    for route in ["pc", "make", "cmake"] {
        check_program(project, &format!("user/{route}-shared"), true);
        check_program(project, &format!("user/{route}-static"), false);
    }
    check_program(project, "user/private-static", false);
}

pub fn check_program(project: &Project, program: &str, is_shared: bool) {
    assert_eq!(project.sh(program).ok().stdout, "3 7 a b; #c, it is\n", "{program}");
    let dynamic = project.sh(&format!("readelf -d {program}")).ok().stdout;
    assert_eq!(dynamic.contains("libdemo.so.1"), is_shared, "{program}");
}

#[test]
fn every_route_links_separable_cuda_and_openmp_from_a_moved_tree() {
    let project = Project::new(LIBRARY);
    project.build("");
    project.sh("mv out moved; rm -r target").ok();
    project.sh("! grep -rE 'gpukiln-test-|/prefixes/' moved/lib/pkgconfig moved/lib/cmake moved/share/demo/demo.mk").ok();
    check_every_route(&project);
}

#[test]
fn the_project_name_stands_for_all_libraries_and_a_registry_is_linked_whole() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "suite"
        lib.base = { sources = ["base.c"], kind = ["static"] }
        lib.layers = { sources = ["layer.c"], uses = ["base"], whole-archive = true }
        lib.headers = { public-headers = ["suite.h"], public-defines = ["TWICE(x)=2*x"], public-uses = ["openmp"] }

        //- suite.h
        #ifndef _OPENMP
        #error the flags of public-uses are lost
        #endif
        extern int registered;

        //- base.c
        int registered;

        //- layer.c
        extern int registered;
        __attribute__((constructor)) static void add(void) { registered++; }

        //- user/main.c
        #include <suite.h>
        int main(void) { return TWICE(registered) != 2; }

        //- user/CMakeLists.txt
        cmake_minimum_required(VERSION 3.12)
        project(user C)
        find_package(suite REQUIRED)
        add_executable(main main.c)
        target_link_libraries(main suite::layers_static suite::headers)
        "#,
    );
    project.build("--target host");
    let cmake = cmake();
    project
        .sh(&format!(
            r#"mv out 'a tree'; tree="$PWD/a tree"; cd user
            {cmake}/cmake -S . -B build "-DCMAKE_PREFIX_PATH=$tree"; {cmake}/cmake --build build; build/main
            mv "$tree" ../out; export PKG_CONFIG_PATH=../out/lib/pkgconfig
            pkg-config --cflags --libs suite-static | xargs cc main.c; ./a.out"#
        ))
        .ok();
}
