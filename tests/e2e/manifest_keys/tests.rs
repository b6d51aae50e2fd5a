use serde_json::Value;

use super::{HOST, check_refused};
use crate::support::Project;

/// One line for each test: its name, its status and any reason.
fn verdicts(project: &Project, flags: &str) -> Vec<String> {
    let report = project.gpukiln(&format!("test --json {flags}")).json();
    let verdict = |test: &Value| {
        let words = ["name", "status", "reason"].map(|key| test[key].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(": ")
    };
    let tests = report["tests"].as_array().unwrap_or_else(|| panic!("{report}"));
    tests.iter().map(verdict).collect()
}

/// A project with one test that passes if it is run, and a stand-in for a driver's library.
fn with_driver(needs: &str, library: &str, source: &str) -> Project {
    let project = Project::new(&format!(
        "//- gpukiln.toml\n[project]\nname = 'demo'\n[test.t]\nsources = ['t.c']\nneeds = {needs}\n\
         //- t.c\nint main(void) {{}}"
    ));
    project.write("driver/driver.c", source);
    project.sh(&format!("cc -w -shared -fPIC driver/driver.c -o driver/{library}")).ok();
    let folder = project.path("driver");
    project.with_env("LD_LIBRARY_PATH", folder)
}

#[test]
fn each_file_is_a_program_with_arguments_and_an_environment() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [features]
        extra = []

        [test.unit]
        per-source = true
        sources = ["tests/*.c"]
        args = ["two words", "${project.name}"]
        env = { MODE = "${profile} $HOME" }

        [[test.unit.group]]
        sources = ["tests/common.c"]

        [test.extra]
        when = { feature = "extra" }
        sources = ["extra.c"]
        //- tests/common.c
        #include <string.h>
        int differ(const char *a, const char *b) { return strcmp(a, b) != 0; }
        //- tests/args.c
        int differ(const char *, const char *);
        int main(int n, char **args) { return differ(args[1], "two words") || differ(args[2], "demo"); }
        //- tests/env.c
        #include <stdlib.h>
        int differ(const char *, const char *);
        int main(void) { return differ(getenv("MODE"), "release $HOME"); }
        //- extra.c
        int main(void) { return 3; }
        "#,
    );
    assert_eq!(verdicts(&project, HOST), ["args: passed", "env: passed"]);
    let with_extra = verdicts(&project, &format!("{HOST} --features extra"));
    assert!(with_extra[0].starts_with("extra: failed"), "{with_extra:?}");
}

#[test]
fn a_test_that_needs_wide_work_groups_is_skipped_on_pocl_held_to_one() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [test.any]
        sources = ["t.c"]
        uses = ["opencl"]
        needs = { opencl-device = true }

        [test.wide]
        sources = ["t.c"]
        uses = ["opencl"]
        needs = { work-group-size = 256 }
        //- t.c
        int main(void) {}
        "#,
    );
    let flags = "--target linux-gcc";
    assert_eq!(verdicts(&project, flags), ["any: passed", "wide: passed"]);

    let held = verdicts(&project.with_env("POCL_MAX_WORK_GROUP_SIZE", "1"), flags);
    assert_eq!(held[0], "any: passed");
    let skipped = "wide: skipped: it needs work-groups of 256, but the limit is 1 on ";
    assert!(held[1].starts_with(skipped), "{held:?}");
}

#[test]
fn a_kernels_limit_counts_and_not_what_the_device_claims() {
    // Answers as Apple's CPU device is reported to.
    let loader = r#"
        #include <string.h>
        typedef void *H;
        int clGetPlatformIDs(int room, H *ids, int *n) { *ids = ids; *n = 1; return 0; }
        int clGetDeviceIDs(H p, long type, int room, H *ids, int *n) { *ids = ids; *n = 1; return 0; }
        int clGetPlatformInfo(H p, int key, long room, H out) { strcpy(out, "Apple"); return 0; }
        int clGetDeviceInfo(H d, int key, long room, H out) {
            if (key == 0x102B) strcpy(out, "Core i7"); else *(long *)out = 1024;
            return 0;
        }
        H clCreateContext() { return ""; }
        H clCreateProgramWithSource() { return ""; }
        H clCreateKernel() { return ""; }
        int clBuildProgram() { return 0; }
        int clGetKernelWorkGroupInfo(H k, H d, int key, long room, long *out) { *out = 1; return 0; }
    "#;
    let project = with_driver("{ work-group-size = 256 }", "libOpenCL.so.1", loader);
    let expected = "t: skipped: it needs work-groups of 256, but the limit is 1 on Core i7";
    assert_eq!(verdicts(&project, HOST), [expected]);
}

#[test]
fn a_test_that_needs_a_cuda_device_runs_only_where_the_driver_has_one() {
    let driver = r#"
        #include <stdlib.h>
        int cuDriverGetVersion(int *version) { *version = 12090; return 0; }
        int cuInit() { return getenv("BROKEN") ? (abort(), 1) : getenv("GPU") ? 0 : 100; }
        int cuDeviceGetCount(int *count) { *count = 1; return 0; }
        int cuDeviceGet() { return 0; }
        int cuDeviceGetName() { return 0; }
        int cuDeviceGetAttribute() { return 0; }
    "#;
    let project = with_driver("{ cuda-device = true }", "libcuda.so.1", driver);
    let skipped = "t: skipped: it needs a CUDA device, but the CUDA driver sees no device";
    assert_eq!(verdicts(&project, HOST), [skipped]);
    project.sh("test -x target/gpukiln/host/release/work/test/t").ok();

    let project = project.with_env("GPU", "1");
    assert_eq!(verdicts(&project, HOST), ["t: passed"]);
    let failed = "t: failed: the cuda driver crashed or hung when asked for its devices";
    assert_eq!(verdicts(&project.with_env("BROKEN", "1"), HOST), [failed]);
}

#[test]
fn mistakes_are_named_with_their_lines() {
    check_refused(
        &Project::new("//- t.c\nint main(void) {}"),
        &[
            ("[test.t]\nneeds = { cuda-devise = true }", &["`cuda-device`?", "gpukiln.toml:4"]),
            ("[test.t]\nneeds = { mpi-ranks = 0 }", &["gpukiln.toml:4"]),
            ("[bin.t]\nsources = ['t.c']\nargs = ['x']", &["`args` has no meaning", "[test.*]"]),
        ],
    );
    let project = Project::new(
        "//- gpukiln.toml\n[project]\nname = 'demo'\n[test.t]\nsources = ['t.c']\n\
         needs = { mpi-ranks = 2 }\n//- t.c\nint main(void) {}",
    );
    project.gpukiln(&format!("test {HOST}")).exits(2).says(&["does not use MPI", "gpukiln.toml:5"]);
}

#[test]
fn a_test_may_run_in_another_folder_and_run_what_is_built_elsewhere() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        bin.finder.sources = "finder.c"
        test.own = { sources = "finder.c", dir = "data", args = ["input.txt"] }
        test.program = { program = "${bin.finder}", args = ["data/input.txt"] }
        test.script = { program = "check.sh", dir = "data", args = ["${bin.finder}"] }
        test.absent = { program = "${bin.finder}", args = ["input.txt"] }
        //- finder.c
        #include <stdio.h>
        int main(int count, char **words) { return !fopen(words[count - 1], "r"); }
        //- check.sh
        #!/bin/sh
        exec "$1" input.txt
        //- data/input.txt
        "#,
    );
    let expected = ["passed own", "passed program", "passed script", "failed absent"];
    project.gpukiln(&format!("test {HOST}")).exits(1).says(&expected);
    project.gpukiln(&format!("export make {HOST}")).ok();
    let made = project.sh("make -k -j2 -C make check").exits(2).stdout.to_lowercase();
    assert!(expected.iter().all(|line| made.contains(line)), "{made}");

    project.edit("gpukiln.toml", "check.sh", "chek.sh");
    project
        .gpukiln(&format!("test {HOST}"))
        .exits(2)
        .says(&["no file `chek.sh`", "gpukiln.toml:5"]);
}
