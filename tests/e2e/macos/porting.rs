//! Linux sources on their way to macOS: what `doctor` says of them, held against the compiler.

use std::collections::BTreeSet;

use super::{cross_part, demo};
use crate::macho::images;
use crate::part_builds::part;
use crate::support::Project;

/// What `doctor` finds, as `FILE:LINE NAME`.
fn findings(project: &Project) -> Vec<String> {
    cross_part("sysroot");
    let report = project.gpukiln("doctor --target mac-clang --json").json();
    let found = report["unportable"].as_array().unwrap().iter();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    found.map(|it| format!("{}:{} {}", text(&it["file"]), it["line"], text(&it["name"]))).collect()
}

#[test]
fn doctor_and_the_build_agree_whatever_the_macros_hide() {
    let project = demo(
        r#"
[check]
HAVE_PPOLL = { function = "ppoll", config-header = "config.h" }
[lib.demo]
sources = ["*.c"]
defines = ["LEVEL=1"]
//- demo.c
#include "config.h"
#define CALL(name) sched_##name
#if LEVEL > 1
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <ucontext.h>
int cpu(void) { return CALL(getcpu)(); }
#endif
#if defined HAVE_PPOLL || !defined __clang__
#include <atomic_ops.h>
#endif"#,
    );
    assert_eq!(findings(&project), [""; 0]);
    project.gpukiln("doctor --target mac-clang").ok().says(&["1, by the compiler"]);
    project.build("--target mac-clang");

    project.edit("gpukiln.toml", "LEVEL=1", "LEVEL=2");
    let found = findings(&project).join("\n");
    for expected in [
        "demo.c:4 <sys/epoll.h>",
        "demo.c:5 <sys/inotify.h>",
        "<ucontext.h>",
        "demo.c:7 sched_getcpu",
    ] {
        assert!(found.contains(expected), "{found}");
    }

    project.write(
        "demo.c",
        "#include <pthread.h>\nint f(void) { return pthread_setname_np(0, \"\"); }",
    );
    project.gpukiln("doctor --target mac-clang").exits(1).says(&["demo.c:2", "too many arguments"]);
    project.gpukiln("build --target mac-clang").exits(1);
}

#[test]
fn doctor_reads_what_a_part_compiles_and_guesses_without_a_toolchain() {
    let project = part(
        "",
        "
project(demo C)
add_custom_command(OUTPUT made.h COMMAND touch made.h)
add_library(demo events.c late.c made.h)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(demo PRIVATE linux.c)
endif()
//- events.c
#include <sys/epoll.h>
//- late.c
#include <made.h>
int late = MADE;
//- linux.c
#include <sys/prctl.h>
//- unused.c
#include <sys/sysinfo.h>",
    );
    project.gpukiln("setup --target mac-clang").ok();
    assert_eq!(findings(&project), ["events.c:1 <sys/epoll.h>"]);
    project.write("events.c", "#ifndef __GNUC__\n#include <atomic_ops.h>\n#endif\n");
    project
        .gpukiln("doctor --target mac-clang")
        .ok()
        .says(&["late.c:1", "unless the build makes it"]);

    project.sh("rm gpukiln.lock").ok();
    assert_eq!(findings(&project), ["linux.c:1 <sys/prctl.h>"]);
    project.gpukiln("doctor --target mac-clang").says(&["as text", "gpukiln setup"]);
}

#[test]
fn doctor_names_all_that_glibc_has_and_macos_lacks() {
    let project = demo("\n[lib.demo]\nsources = ['*.c']\n//- names.c");
    let linux = project.gpukiln("setup --target linux-gcc --json").ok().json();
    let project = project
        .with_env("LINUX", linux["prefixes"]["compiler"].as_str().unwrap())
        .with_env("MACOS", cross_part("sysroot"));
    let lines = |script| project.sh(script).ok().stdout.lines().map(String::from).collect();
    let names: Vec<String> = lines(
        r#"grep -oE '\b_\w+' "$MACOS/usr/lib/libSystem.tbd" | cut -c2- | sort -u > ../macos
        cd "$LINUX"/*/sysroot/lib64
        nm -D --defined-only libc.so.6 libm.so.6 libpthread.so.0 libdl.so.2 librt.so.1 libutil.so.1 |
            sed -n 's/.* \([a-z]\w*\)@@GLIBC_2.*/\1/p' | grep -vxE 'stdin|stdout|stderr' |
            sort -u | comm -23 - "$OLDPWD/../macos""#,
    );
    // One header stands for each folder that macOS lacks as a whole.
    let headers: Vec<String> = lines(
        r#"cd "$LINUX"/*/sysroot/usr/include
        find . -name '*.h' | cut -c3- | sort | while read -r header; do
            folder=${header%%/*}
            if [ ! -e "$MACOS/usr/include/$header" ] && [ "$folder" != "$done" ]; then echo "$header"; fi
            [ -d "$MACOS/usr/include/$folder" ] || done=$folder
        done"#,
    );
    assert!(names.len() > 1000 && headers.len() > 100);

    let uses = names.iter().map(|name| format!("void *use_{name} = &{name};\n"));
    project.write("names.c", &String::from_iter(uses));
    for (index, some) in headers.chunks(50).enumerate() {
        let includes = some.iter().map(|header| format!("#include <{header}>\n"));
        project.write(&format!("{index}.c"), &String::from_iter(includes));
    }
    let found = findings(&project);
    let named = BTreeSet::from_iter(found.iter().filter_map(|it| it.split(' ').nth(1)));
    let headers = headers.iter().map(|header| format!("<{header}>"));
    let unnamed = names.into_iter().chain(headers).filter(|name| !named.contains(name.as_str()));
    assert_eq!(Vec::from_iter(unnamed), [""; 0]);
}

#[test]
fn host_code_gets_cudas_headers_on_a_target_without_cuda() {
    let project = demo(
        r#"
[lib.demo]
sources = ["demo.cpp"]
kind = "static"
uses = ["cudart"]
//- demo.cpp
#include <cuda_fp16.h>
#include <cuda_runtime.h>
int count() { int found; return cudaGetDeviceCount(&found) + sizeof(__half); }"#,
    );
    project.gpukiln("build --target mac-clang").exits(1).says(&["`cuda-headers`"]);
    project.edit("gpukiln.toml", "cudart", "cuda-headers");
    project.build("--target mac-clang");
    let objects = images(project.path("out/lib/libdemo.a"));
    assert!(objects[0].imports.contains_key("_cudaGetDeviceCount"));
    project.build("--target linux-cuda12");
}
