use super::{HOST, assert_ran, check_refused};
use crate::support::Project;

const CONSTANTS: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"

    [generate.constants]
    command = ["./compile.sh", "${input}", "${input.stem}", "${output.dir}"]
    inputs = ["data/*.txt"]
    per-input = true
    outputs = ["data/${input.stem}.c", "data/${input.stem}.h"]

    [bin.app]
    sources = ["main.c", "${gen}/data/*.c"]
    //- compile.sh
    #!/bin/sh
    echo "extern const int $2;" > "$3/$2.h"
    echo "const int $2 = $(cat "$1");" > "$3/$2.c"
    //- data/width.txt
    6
    //- data/height.txt
    7
    //- main.c
    #include <data/height.h>
    #include <data/width.h>
    #include <stdio.h>
    int main(void) { printf("area %d", width * height); }
"#;

#[test]
fn a_generator_runs_again_when_its_input_or_its_script_changes() {
    let project = Project::new(CONSTANTS);
    project.build(HOST);
    project.sh("out/bin/app").says(&["area 42"]);
    assert_ran(&project.build(HOST), &[]);

    // The header comes out the same, so main.c is left alone.
    project.write("data/width.txt", "10");
    assert_ran(&project.build(HOST), &["width.c", "generate:constants:data/width.txt", "link"]);
    project.sh("out/bin/app").says(&["area 70"]);

    project.edit("compile.sh", "= $(cat", "= 2 * $(cat");
    project.build(HOST);
    project.sh("out/bin/app").says(&["area 280"]);
}

#[test]
fn the_output_of_a_deleted_input_is_not_used() {
    let project = Project::new(CONSTANTS);
    project.build(HOST);
    project.sh("rm data/width.txt").ok();
    project.gpukiln(&format!("build {HOST}")).exits(1).says(&["data/width.h"]);
}

#[test]
fn a_generator_may_be_built_here_and_feed_another() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [lib.step]
        sources = ["step.c"]
        install = false

        [bin.tabulate]
        sources = ["tabulate.c"]
        uses = ["step"]
        install = false

        [generate.table]
        command = ["${bin.tabulate}", "3"]
        stdout = "table.txt"

        [generate.header]
        command = ["sed", "s/^/#define TABLE /", "${input}"]
        inputs = ["${gen}/table.txt"]
        stdout = "table.h"

        [bin.app]
        sources = ["main.c"]
        //- step.c
        int step(int n) { return n * n; }
        //- tabulate.c
        #include <stdio.h>
        #include <stdlib.h>
        int step(int);
        int main(int argc, char **argv) { printf("%d\n", step(atoi(argv[1]))); }
        //- main.c
        #include <stdio.h>
        #include <table.h>
        int main(void) { printf("table %d", TABLE); }
        "#,
    );
    project.build(HOST);
    assert_eq!(project.sh("out/bin/app; ls out/bin").ok().stdout, "table 9app\n");

    project.edit("step.c", "n * n", "n * n * n");
    project.build(HOST);
    project.sh("out/bin/app").says(&["table 27"]);
}

#[test]
fn a_generator_that_leaves_out_an_output_is_named_with_its_line() {
    let project = Project::new(CONSTANTS);
    project.build(HOST);
    // The file of the run before must not pass for this run's.
    project.edit("compile.sh", r#"> "$3/$2.h""#, "> /dev/null");
    project.gpukiln(&format!("build {HOST}")).exits(2).says(&[
        "gpukiln.toml:8",
        "did not write",
        ".h",
    ]);
}

#[test]
fn a_failing_generator_shows_what_it_printed() {
    let project = Project::new(CONSTANTS);
    project.write("compile.sh", "#!/bin/sh\necho 'line 3: no such unit' >&2\nexit 1\n");
    project.gpukiln(&format!("build {HOST}")).exits(1).says(&["line 3: no such unit"]);
}

#[test]
fn mistakes_are_named_with_their_lines() {
    let project = Project::new("//- main.c\n#include <extra.h>\nint main(void) {}");
    check_refused(
        &project,
        &[
            (
                "[generate.a]\ncommand = ['true']\noutputs = ['x.h']\n\
                 [generate.b]\ncommand = ['true']\noutputs = ['./x.h']",
                &["x.h is the output of two steps", "gpukiln.toml:5", "outputs = ['./x.h']"],
            ),
            (
                "[template.a]\ninput = 'main.c'\noutput = 'x.h'\n\
                 [generate.b]\ncommand = ['true']\noutputs = ['x.h']",
                &["the output of two steps", "gpukiln.toml:5"],
            ),
            (
                "[generate.a]\ncommand = ['true']\noutputs = ['x', 'x/y.h']",
                &["both a file and a folder", "gpukiln.toml:5"],
            ),
            (
                "[generate.a]\ncommand = ['touch', '${outpt}']\noutputs = ['x.h']",
                &["unknown variable `outpt`", "gpukiln.toml:4", "did you mean `output`?"],
            ),
            ("[generate.a]\ncommand = ['true']\noutputs = ['../x.h']", &["leads out", "toml:5"]),
            ("[generate.a]\ncommand = ['true']", &["needs a `command` and `outputs`", "toml:3"]),
            (
                "[generate.a]\ncommand = ['true']\ninputs = ['${gen}/b']\noutputs = ['a']\n\
                 [generate.b]\ncommand = ['true']\ninputs = ['${gen}/a']\noutputs = ['b']",
                &["wait for each other"],
            ),
            (
                "[generate.a]\ncommand = ['touch', '${output}', '${gen}/extra.h']\nstdout = 'x.h'\n\
                 [bin.app]\nsources = ['main.c']",
                &["extra.h", "no step declares"],
            ),
        ],
    );
}
