//! Nothing is stored of a run that met trouble, or during which the ground moved.

use std::fs;

use crate::support::{Project, Road};

/// The source's first header is a pipe to the test, in effect: the compiler is the true one, and
/// its assembler, found on `PATH`, does `act` once, after the headers have been read.
fn disturbed(act: &str, road: Road) {
    let project = Project::new(&format!(
        "//- gpukiln.toml
         project = {{ name = 'demo', default-target = 'host' }}
         bin.app = {{ sources = 'main.c', include = 'inc' }}
         //- main.c
         #include <v.h>
         int main(void) {{ return VALUE; }}
         //- one/v.h
         #define VALUE 1
         //- two/v.h
         #define VALUE 2
         //- ../bin/as
         #!/bin/sh
         if [ -p ../begun ]; then echo > ../begun; read _ < ../done; fi
         exec /usr/bin/as \"$@\"
         //- ../act.sh
         read _ < ../begun; rm ../begun; {act}; echo > ../done"
    ));
    // The pipes would be reason enough to doubt a watched run, so they lie where nothing is noted.
    let pipes = project.scratch.path().join("__pycache__");
    for script in ["../bin/as", "../act.sh"] {
        for pipe in ["begun", "done"] {
            project.edit(script, &format!("../{pipe}"), pipes.join(pipe).to_str().unwrap());
        }
    }
    let path = format!("{}:/usr/bin:/bin", project.path("../bin").display());
    let project = project.with_env("PATH", path).on(road);
    let start = if act.contains("ln ") { "ln -s one inc" } else { "mv one inc" };
    project.sh(&format!("{start}; mkdir {0}; mkfifo {0}/begun {0}/done", pipes.display())).ok();
    project.sh("sh ../act.sh & $GPUKILN build --out out; wait").ok();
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
    for (road, limit) in Road::BOTH.into_iter().flat_map(|it| [(it, "-f 0"), (it, "-v 9000")]) {
        let project = Project::new(
            "//- gpukiln.toml
             project = { name = 'demo', default-target = 'host' }
             check.HAVE_STDIO.header = 'stdio.h'
             bin.app.sources = 'main.c'
             //- main.c
             int main(void) { return HAVE_STDIO; }
             //- ../bin/as
             #!/bin/sh
             trap '' XFSZ; [ -e ${0%/*}/__pycache__/limit ] && ulimit $(cat ${0%/*}/__pycache__/limit)
             exec /usr/bin/as \"$@\"",
        );
        project.write("../bin/__pycache__/limit", if limit == "-f 0" { limit } else { "-v 3000" });
        let path = format!("{}:/usr/bin:/bin", project.path("../bin").display());
        let project = project.with_env("PATH", path).on(road);
        project.gpukiln("build").exits(1).says(&["checking HAVE_STDIO failed"]);
        project.sh("rm ../bin/__pycache__/limit").ok();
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
        ("cat /dev/full > /dev/null & kill $!; head -c 1 /dev/full", "a pipe or a device"),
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
