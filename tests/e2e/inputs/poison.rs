//! Nothing is stored of a run that met trouble, or during which the ground moved.

use std::fs;

use crate::support::{Project, Road};

/// Puts an assembler on `PATH` that first runs `hook`. It is no script, and its files lie where
/// nothing is noted, as either would be reason enough to doubt the compile.
fn hook_assembler(project: Project, hook: &str) -> Project {
    let (bin, hidden) = (project.path("../bin"), project.path("../__pycache__"));
    let script =
        format!("cd {}; {hook}; cd \"$OLDPWD\"; exec /usr/bin/as \"$@\"", hidden.display());
    let words = format!("char *all[64] = {{\"sh\", \"-c\", {script:?}}};");
    let body = "while (count--) all[count + 3] = words[count]; return execv(\"/bin/sh\", all);";
    let source =
        format!("#include <unistd.h>\nint main(int count, char **words) {{ {words} {body} }}");
    project.write("../as.c", &source);
    project.sh("mkdir ../bin ../__pycache__; cc ../as.c -o ../bin/as").ok();
    project.with_env("PATH", format!("{}:/usr/bin:/bin", bin.display()))
}

/// Does `act` once, after the compiler has read the headers and before it ends.
fn disturbed(act: &str, road: Road) {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo', default-target = 'host' }
         bin.app = { sources = 'main.c', include = 'inc' }
         //- main.c
         #include <v.h>
         int main(void) { return VALUE; }
         //- one/v.h
         #define VALUE 1
         //- two/v.h
         #define VALUE 2",
    );
    let hook = "if [ -p begun ]; then echo > begun; read _ < done; fi";
    let project = hook_assembler(project, hook).on(road);
    let start = if act.contains("ln ") { "ln -s one inc" } else { "mv one inc" };
    let script = format!(
        "{start}; at=../__pycache__; mkfifo $at/begun $at/done
         (read _ < $at/begun; rm $at/begun; {act}; echo > $at/done) &
         $GPUKILN build --out out --inputs ../inputs.json; wait; cat ../inputs.json"
    );
    project.sh(&script).ok().says(&["changed while it ran"]);
    project.sh("out/bin/app").exits(1);
    for _ in ["incremental", "from the cache"] {
        project.build("");
        assert_eq!(project.sh("out/bin/app").code, Some(2), "{road:?}: {act}");
        fs::remove_dir_all(project.path("target")).unwrap();
    }
}

#[test]
fn a_header_that_is_edited_moved_or_led_elsewhere_during_a_compile() {
    for road in Road::BOTH {
        for act in ["cp two/v.h inc", "mv two/v.h inc", "mv inc old; mv two inc", "ln -sfn two inc"]
        {
            disturbed(act, road);
        }
    }
}

#[test]
fn a_check_that_fails_for_want_of_room_or_memory_has_no_answer() {
    for (road, limit) in Road::BOTH.into_iter().flat_map(|it| [(it, "-f 0"), (it, "-v 3000")]) {
        let project = Project::new(
            "//- gpukiln.toml
             project = { name = 'demo', default-target = 'host' }
             check.HAVE_STDIO.header = 'stdio.h'
             bin.app.sources = 'main.c'
             //- main.c
             int main(void) { return HAVE_STDIO; }",
        );
        let hook = format!("trap '' XFSZ; [ -e enough ] || ulimit {limit}");
        let project = hook_assembler(project, &hook).on(road);
        project
            .gpukiln("build")
            .exits(1)
            .says(&["checking HAVE_STDIO failed", "machine's trouble"]);
        project.write("../__pycache__/enough", "");
        project.build("");
        project.sh("out/bin/app").exits(1);
    }
}

#[test]
fn a_step_whose_doings_cannot_be_known_or_repeated_runs_every_time() {
    for (script, why) in [
        ("echo ran >> log", "it adds to log"),
        ("sed -i s/a/aa/ text", "it changes text"),
        ("rm text", "it removes text"),
        ("head -c 1 /dev/full", "a pipe or a device"),
        ("echo > /dev/full; true", "/dev/full"),
        ("cat $(printf 'caf\\351') 2> /dev/null; true", "not UTF-8"),
    ] {
        let project = Project::new(
            "//- gpukiln.toml
             project = { name = 'demo', default-target = 'host' }
             generate.v = { command = ['sh', 'make.sh'], stdout = 'v.h' }
             //- text
             a",
        );
        project.write("make.sh", script);
        project.gpukiln("build --inputs ../inputs.json").ok();
        assert!(project.read("../inputs.json").contains(why), "{}", project.read("../inputs.json"));
        project.write("text", "a");
        assert_eq!(project.build(""), ["generate:v"], "{script}");
    }
}
