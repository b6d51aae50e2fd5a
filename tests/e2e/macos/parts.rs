//! CMake parts that were written on Linux, built for macOS.

use super::set;
use crate::macho::image;
use crate::part_builds::part;

#[test]
fn a_library_links_with_gnu_options_and_finds_the_libomp_beside_it() {
    let project = part(
        "uses = ['openmp']",
        r#"
project(demo C)
set(CMAKE_C_FLAGS "-O2")
find_package(OpenMP REQUIRED)
add_library(demo SHARED demo.c)
target_link_libraries(demo OpenMP::OpenMP_C rt)
target_link_options(demo PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/demo.map -Wl,--no-undefined)
get_filename_component(its_folder ${OpenMP_libomp_LIBRARY}${OpenMP_omp_LIBRARY} DIRECTORY)
set_target_properties(demo PROPERTIES INSTALL_RPATH ${its_folder} BUILD_WITH_INSTALL_RPATH OFF)
add_executable(app main.c)
target_link_libraries(app demo)
install(TARGETS demo)
install(TARGETS app DESTINATION libexec/demo)
//- demo.map
{ global: demo; local: *; };
//- demo.c
#include <omp.h>
int hidden(void) { return omp_get_max_threads(); }
int demo(void) { return hidden(); }
//- main.c
int demo(void);
int main(void) { return demo(); }"#,
    );
    project.build("--target mac-clang");
    let library = image(project.path("out/lib/libdemo.dylib"));
    assert_eq!(library.exports, set(&["_demo"]));
    assert!(library.libraries.contains("@rpath/libomp.dylib") && library.is_signed);
    assert!(library.rpaths.contains(&"@loader_path".into()), "{:?}", library.rpaths);
    assert_eq!(image(project.path("out/lib/libomp.dylib")).arch, "arm64");
    let program = image(project.path("out/libexec/demo/app"));
    assert!(program.rpaths.contains(&"@loader_path/../../lib".into()) && program.is_signed);
    project.sh("grep -rlE '/prefixes/|gpukiln-test-' out/lib out/libexec").exits(1);
}

#[test]
fn no_two_objects_differ_only_in_case() {
    let project = super::demo("\n[lib.demo]\nsources = ['a/Util.c', 'b/util.c', 'A/Util.c']");
    for source in ["a/Util.c", "b/util.c", "A/Util.c"] {
        project.write(source, "");
    }
    let plan = project.gpukiln("plan --target mac-clang --json").ok().json();
    let steps = plan["steps"].as_array().unwrap().iter();
    let outputs: Vec<String> =
        steps.map(|step| step["outputs"].to_string().to_lowercase()).collect();
    assert_eq!(set(&Vec::from_iter(outputs.iter().map(String::as_str))).len(), outputs.len());
}
