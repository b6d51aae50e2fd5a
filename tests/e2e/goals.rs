//! `build NAME`, `test FILTER` and `run`, and tests side by side.

use serde_json::json;

use crate::support::{Project, run};

fn workshop() -> Project {
    Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        features.extra = []
        lib.sums = { sources = "sums.c", public-include = "include" }
        bin.app = { sources = "app.c", uses = "sums" }
        bin.other.sources = "other.c"
        bin.draft.sources = "draft.c"
        bin.later = { sources = "other.c", when.feature = "extra" }
        test.fine.sources = "other.c"
        test.through-app = { program = "check.sh", args = "${bin.app}" }
        //- include/sums.h
        int sum(int, int);
        //- sums.c
        int sum(int a, int b) { return a + b; }
        //- app.c
        #include <stdio.h>
        #include <sums.h>
        int main(int count, char **words) {
            char line[9] = "";
            if (!fgets(line, sizeof line, stdin)) fputs("no input\n", stderr);
            for (int i = 1; i < count; i++) printf("[%s]", words[i]);
            printf("%s", line);
            return sum(count, 4);
        }
        //- other.c
        int main(void) { return 0; }
        //- draft.c
        half written
        //- check.sh
        #!/bin/sh
        "$1"; test $? = 5
        "#,
    )
}

#[test]
fn named_products_build_beside_a_broken_one_and_join_the_tree() {
    let project = workshop();
    project.gpukiln("build").exits(1);
    project.build("other");
    project.sh("out/bin/other; ! ls out/lib/libsums* out/bin/app").ok();
    project.build("bin.app");
    project.sh("out/bin/other; ls out/include/sums.h; out/bin/app").exits(5);
    assert_eq!(project.build("app other"), [""; 0]);

    // What was built with other settings does not stay beside it.
    project.build("later --features extra");
    assert_eq!(project.sh("ls out/bin").stdout, "later\n");

    project.write("draft.c", "int main(void) { return 0; }");
    project.build("");
    project.gpukiln("build --out clean").ok();
    project.build("sums");
    project.sh("diff -r out clean").ok();
    project.gpukiln("clean --out out").ok();
    project.sh("! find out -type f | grep .").ok();
}

#[test]
fn a_header_is_installed_only_with_its_library() {
    let project = workshop();
    project.build("other");
    project.sh("! ls out/include/sums.h").ok();
    project.build("sums");
    project.edit("include/sums.h", "int sum(int, int);", "int sum(int, int); // new");
    project.build("other");
    project.sh("test -e out/include/sums.h && ! grep new out/include/sums.h").ok();
    project.build("app");
    project.sh("grep new out/include/sums.h").ok();
}

#[test]
fn a_wrong_name_is_refused_before_anything_is_compiled() {
    let project = workshop();
    for (line, message) in [
        ("build apq", "`app`"),
        ("build later", "its `when` does not hold"),
        ("test finne", "`fine`"),
        ("run", "several programs: app, draft, other"),
        ("run sums", "unknown program `sums`"),
    ] {
        project.gpukiln(line).exits(2).says(&[message]).never_says(&["Compiling"]);
    }
}

#[test]
fn a_test_builds_what_it_runs_and_nothing_else() {
    let project = workshop();
    project.gpukiln("test fine").ok().says(&["1 passed"]).never_says(&["sums.c"]);
    project.gpukiln("test through").ok().says(&["1 passed"]);
    project.edit("sums.c", "a + b", "a - b");
    project.gpukiln("test through").exits(1).says(&["1 failed"]);

    // Nothing says what this script uses.
    project.edit("gpukiln.toml", r#", args = "${bin.app}""#, "");
    project.gpukiln("test through").exits(1).says(&["draft.c"]);
}

#[test]
fn what_a_test_loads_or_names_in_a_define_is_built_for_it() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        lib.plugin = { sources = "tool.c", kind = "module" }
        bin.tool.sources = "tool.c"
        bin.tool2.sources = "draft.c"
        test.t = { sources = "t.c", defines = 'TOOL="${bin.tool}"' }
        //- tool.c
        int main(void) { return 0; }
        //- draft.c
        half written
        //- t.c
        #include <stdlib.h>
        int main(void) { return system(TOOL) != 0; }
        "#,
    );
    project.gpukiln("test t").ok().says(&["1 passed", "plugin.so"]);
}

#[test]
fn run_gives_the_program_its_arguments_streams_folder_and_status() {
    let project = workshop();
    let output = project.sh("echo in | $GPUKILN run app -- 'a b' --watch -v").exits(8);
    assert_eq!(output.stdout, "[a b][--watch][-v]in\n");
    assert_eq!(project.gpukiln("run app --json -- x").exits(6).says(&["[x]"]).json()["status"], 6);

    project
        .write("other.c", "#include <unistd.h>\nint main(void) { return access(\"sums.h\", 0); }");
    run(project.command("run other").current_dir(project.path("include"))).ok();
    project.gpukiln("run other --target mac-clang").exits(1).says(&["cannot run here"]);
}

#[test]
fn run_finds_one_program_of_many_sources_and_those_of_a_cmake_part() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        bin.tools = { sources = "*.c", per-source = true }
        //- good.c
        int main(void) { return 3; }
        //- draft.c
        half written
        //- part/CMakeLists.txt
        cmake_minimum_required(VERSION 3.16)
        project(part C)
        add_executable(inner ../good.c)
        install(TARGETS inner)
        "#,
    );
    project.gpukiln("run good").exits(3);
    project.write("gpukiln.toml", "project.name = 'demo'\ncmake.part.dir = 'part'");
    project.gpukiln("run").exits(3);
    project.gpukiln("run inner").exits(3);
}

#[test]
fn tests_run_side_by_side_but_for_those_that_need_a_device() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        lib.cl = { sources = "cl.c", uses = "opencl" }
        test.meet-a = { program = "meet.sh", args = ["a", "b"], timeout = 60 }
        test.meet-b = { program = "meet.sh", args = ["b", "a"], timeout = 60 }
        test.device-a = { program = "alone.sh", needs.opencl-device = true }
        test.device-b = { program = "alone.sh", needs.opencl-device = true }
        //- cl.c
        int unused;
        //- meet.sh
        #!/bin/sh
        touch $1; until test -e $2; do sleep 0.05; done
        //- alone.sh
        #!/bin/sh
        mkdir taken && sleep 1 && rmdir taken
        "#,
    );
    let report = project.gpukiln("test -j4 --json").ok().says(&["4 passed"]).json();
    let names = report["tests"].as_array().unwrap().iter().map(|test| &test["name"]);
    assert_eq!(json!(Vec::from_iter(names)), json!(["device-a", "device-b", "meet-a", "meet-b"]));
}
