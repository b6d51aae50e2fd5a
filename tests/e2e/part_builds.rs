//! What real CMake projects do while they build: set flags, run tools, and compile a prefix in.

use crate::support::Project;

/// A project that is one part. `fixture` goes on from within its CMakeLists.txt.
pub fn part(keys: &str, fixture: &str) -> Project {
    let project = Project::new(&format!("//- CMakeLists.txt{fixture}"));
    let script = project.read("CMakeLists.txt");
    project
        .write("CMakeLists.txt", &format!("cmake_minimum_required(VERSION 3.14...3.30)\n{script}"));
    project.write("gpukiln.toml", &format!("project.name = 'demo'\n[cmake.demo]\n{keys}"));
    project
}

#[test]
fn the_targets_flags_and_the_tables_outlive_whatever_the_project_sets() {
    let project = part(
        r#"cflags = ['-DTEXT="a b; $x #c"', "-O1"]
        cxxflags = ["-DCXX_ONLY=2"]
        ldflags = ["-Wl,-rpath,$ORIGIN/mine"]"#,
        r#"
set(CMAKE_C_FLAGS "-DBEFORE")
project(demo C CXX)
set(CMAKE_C_FLAGS "-DAFTER")
set(CMAKE_CXX_FLAGS "-DFORCED=5" CACHE STRING "" FORCE)
message(STATUS "${CMAKE_CXX_FLAGS}")
set(CMAKE_CXX_FLAGS "-DFORCED" CACHE STRING "" FORCE)
set(CMAKE_EXE_LINKER_FLAGS "-Wl,-z,now")
add_executable(app main.c other.cpp)
install(TARGETS app DESTINATION bin)
//- main.c
#include <stdio.h>
#if !defined AFTER || defined CXX_ONLY
#error
#endif
int other(void);
int main(void) { printf("%s %d", TEXT, other() + RECIPE); }
//- other.cpp
extern "C" int other() { return CXX_ONLY + FORCED + RECIPE; }
//- toolchains/mine.toml
extends = "linux-gcc"
defines = ["RECIPE=10"]"#,
    );
    project.build("--target mine");
    assert_eq!(project.sh("out/bin/app").ok().stdout, "a b; $x #c 23");
    project.sh("readelf -d out/bin/app").says(&["$ORIGIN/mine", "NOW"]);

    project.gpukiln("export make --target mine --out mk").ok();
    let made = project.sh("make -C mk install PREFIX=out >&2; mk/out/bin/app").ok();
    assert_eq!(made.stdout, "a b; $x #c 23");
}

#[test]
fn a_part_runs_gnu_make_and_the_programs_that_it_builds() {
    let project = part(
        "uses = ['openmp']",
        r#"
project(demo C CXX)
find_package(OpenMP REQUIRED)
add_library(base SHARED base.cpp)
target_link_libraries(base PRIVATE OpenMP::OpenMP_CXX)
add_executable(writer writer.c)
target_link_libraries(writer base)
set_target_properties(base PROPERTIES LIBRARY_OUTPUT_DIRECTORY deep/libraries)
set_target_properties(writer PROPERTIES RUNTIME_OUTPUT_DIRECTORY tools/host)
add_custom_command(OUTPUT made.c COMMAND env -i $<TARGET_FILE:writer> > made.c DEPENDS writer)
add_custom_target(by_make ALL COMMAND make -f ${PROJECT_SOURCE_DIR}/inner.mk)
add_executable(app made.c)
install(TARGETS app writer base)
//- inner.mk
all: ; @echo made by make >&2
//- base.cpp
#include <omp.h>
#include <string>
extern "C" int base(void) { return std::stoi("41") + omp_get_num_threads(); }
//- writer.c
#include <stdio.h>
int base(void);
int main(void) { printf("int main(void) { return %d; }", base()); }"#,
    );
    project.gpukiln("build --out out -j2").ok().says(&["made by make"]).never_says(&["jobserver"]);
    project.sh("rm -r target; out/bin/writer; out/bin/app").exits(42);
    project
        .sh("find out -lname '/*'; readelf -d out/bin/writer")
        .ok()
        .never_says(&["out/", "/prefixes/"]);
}

#[test]
fn a_prefix_that_is_compiled_in_is_the_users_or_is_pointed_out() {
    let project = part(
        "",
        r#"
project(demo C)
add_executable(app main.c)
target_compile_definitions(app PRIVATE DATA="${CMAKE_INSTALL_PREFIX}/share/data.txt")
install(TARGETS app)
install(FILES data.txt DESTINATION share)
//- data.txt
//- main.c
#include <stdio.h>
int main(void) { return !fopen(DATA, "r"); }"#,
    );
    for _ in 0..2 {
        project.gpukiln("build --out out").ok().says(&["bin/app", "/gpukiln/out", "--prefix"]);
    }
    project.sh("out/bin/app").exits(1);
    project.gpukiln("build --out out --prefix 'its home'").ok().never_says(&["placeholder"]);
    project.sh("test ! -e 'its home'; mv out 'its home'; 'its home/bin/app'").ok();
}

#[test]
fn keep_going_shows_the_errors_of_every_source_in_parts_and_products() {
    let project = part(
        "[lib.own]\nsources = ['c.c', 'd.c', 'good.c']",
        "
project(demo C)
add_library(demo a.c b.c)
//- good.c",
    );
    let errors = ["a", "b", "c", "d"].map(|name| {
        project.write(&format!("{name}.c"), &format!("#error fault_{name}\n"));
        format!("fault_{name}")
    });
    let first = project.gpukiln("build -j1").exits(1).text();
    assert_eq!(errors.iter().filter(|error| first.contains(*error)).count(), 1, "{first}");
    let all = project.gpukiln("build -j1 --keep-going --out out").exits(1);
    all.says(&errors.each_ref().map(String::as_str));
    assert!(!project.path("out").exists());
}

#[test]
fn a_cmake_without_the_file_api_is_refused_by_version() {
    let project =
        part("", "\nproject(demo C)\n//- bin/cmake\n#!/bin/sh\necho cmake version 3.13.4");
    let build = project.sh(r#"PATH=$PWD/bin:$PATH "$GPUKILN" build --target host"#);
    build.exits(1).says(&["CMake 3.14 or later", "3.13.4", "managed"]);
}
