//! The `portable` dependency: its logic is run on Linux, and its use on macOS is built and read.

use crate::macho::image;
use crate::support::{Project, repository};

const MANIFEST: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    version = "1.0.0"
    [bin.checks]
    sources = ["linux.c", "second.cpp"]
    uses = ["portable", "threads", "dl"]
    cflags = ["-Wall", "-Wextra", "-Werror"]
"#;

fn project() -> Project {
    let project = Project::new(MANIFEST).with_env("REPOSITORY", repository());
    project.sh(r#"cp "$REPOSITORY"/tests/fixtures/portable/* ."#).ok();
    project
}

#[test]
fn its_logic_agrees_with_glibc_and_asks_the_right_things_of_macos() {
    let script = r#"
        fake="$REPOSITORY/tests/fakes/apple/libsystem"
        gcc -c "$fake/libsystem.c"
        for sources in "linux.c second.cpp" darwin.c; do
            gcc -include "$fake/libsystem.h" -isystem "$REPOSITORY/recipes/deps/portable/include" \
                -include gpukiln-portable/prelude.h $sources libsystem.o \
                -Wl,--wrap=fcntl,--wrap=pthread_kill -pthread -ldl
            ./a.out
            nm -u a.out
        done"#;
    let from_glibc = [
        "affinity",
        "barrier",
        "fallocate",
        "gettid",
        "clock_gettime",
        " memalign",
        "join_np",
        "dlvsym",
    ];
    project().sh(script).ok().says(&["pthread_cond_wait"]).never_says(&from_glibc);
}

#[test]
fn on_linux_it_changes_nothing() {
    let project = project();
    let plan = || project.gpukiln("plan --target host").ok().stdout;
    let with = plan();
    project.edit("gpukiln.toml", "\"portable\", ", "");
    assert_eq!(plan(), with);
    project.build("--target host");
    project.sh("out/bin/checks").ok();
}

#[test]
fn linux_sources_link_for_macos_with_it_and_are_explained_without() {
    let project = project();
    project.add(
        "//- opencl.c
        #include <CL/cl.h>
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        cl_int platforms(void) { return clGetPlatformIDs(0, 0, 0); }
        //- strict.c
        #define _POSIX_C_SOURCE 200112L
        #include <fcntl.h>
        int reserve(int file) { return posix_fallocate(file, 0, 1); }",
    );
    project.edit("gpukiln.toml", "\"linux.c\"", "\"linux.c\", 'abi.c', 'opencl.c', 'strict.c'");
    project.edit("gpukiln.toml", "\"threads\"", "'opencl'");
    project.build("--target mac-clang");
    let program = image(project.path("out/bin/checks"));
    for name in
        ["_thread_policy_set", "_pthread_threadid_np", "_clock_gettime", "_clGetPlatformIDs"]
    {
        assert!(program.imports.contains_key(name), "{name}: {:?}", program.imports);
    }
    project.gpukiln("doctor --target mac-clang").never_says(&["not installed", "cpu_set_t"]);
    assert!(!program.exports.iter().any(|name| name.contains("gpukiln")));

    project.edit("gpukiln.toml", "\"portable\", ", "");
    project.edit("gpukiln.toml", "\"linux.c\", 'abi.c', 'opencl.c', 'strict.c', ", "");
    project.gpukiln("build --target mac-clang").exits(1).says(&["cpu_set_t", "Linux", "portable"]);
    let doctor = project.gpukiln("doctor --target mac-clang");
    doctor.says(&["second.cpp:5", "cpu_set_t", "hw.logicalcpu"]);
}

#[test]
fn before_macos_10_12_the_clock_is_machs() {
    let project = Project::new(MANIFEST);
    project.add(
        "//- toolchains/old.toml
        extends = 'mac-clang-x86_64'
        macos = '10.11'
        //- linux.c
        #include <time.h>
        int main(void) { struct timespec now; return clock_gettime(CLOCK_MONOTONIC, &now); }",
    );
    project.edit("gpukiln.toml", ", \"second.cpp\"", "");
    project.build("--target old");
    let program = image(project.path("out/bin/checks"));
    assert_eq!(program.minimum_os, "10.11.0");
    assert!(program.imports.contains_key("_mach_timebase_info"));
    assert!(!program.imports.contains_key("_clock_gettime"));
}
