//! Two checkouts share a result exactly where they would make the same one.

use crate::support::{Project, Road};

/// Builds the project of `fixture` in `one/app`, and then a copy after `edit`. Returns the steps
/// that ran for the copy, and what its program returns.
fn second_checkout(fixture: &str, edit: &str, road: Road) -> (Vec<String>, Option<i32>) {
    let first = Project::in_folder("one/app", fixture).on(road);
    first.build("");
    first.sh("out/bin/app").exits(1);
    let cache = first.scratch.path().join("cache");
    let second = Project::in_folder("deeper/two/app", fixture).on(road);
    second.sh(&format!("mkdir ../home ../temp; {edit}")).ok();
    let (temp, path) = (second.path("../temp"), format!("/absent:{}", env!("PATH")));
    let second = second.with_env("GPUKILN_CACHE_DIR", cache).with_env("TMPDIR", temp);
    let second = second.with_env("PATH", path).with_env("LANG", "C.UTF-8");
    (second.build(""), second.sh("out/bin/app").code)
}

fn program(target: &str, keys: &str) -> String {
    format!(
        "//- gpukiln.toml
         project = {{ name = 'demo', default-target = '{target}' }}
         check.HAVE_PUTS = {{ header = 'stdio.h', function = 'puts' }}
         [bin.app]
         sources = 'main.c'
         {keys}
         //- main.c
         #include <stdio.h>
         #include <v.h>
         int main(void) {{ return VALUE; }}
         //- ../common/v.h
         #define VALUE 1
         //- make.sh
         cd ..; cat $PWD/common/v.h"
    )
}

#[test]
fn an_equal_checkout_runs_nothing() {
    for road in Road::BOTH {
        for target in ["host", "linux-gcc", "linux-clang"] {
            let fixture = program(target, "cflags = ['-I${project.dir}/../common']");
            assert_eq!(second_checkout(&fixture, "", road), (vec![], Some(1)), "{road:?} {target}");
        }
    }
}

#[test]
fn what_lies_above_a_checkout_is_its_own_however_it_is_reached() {
    for road in Road::BOTH {
        for keys in [
            "cflags = ['-I${project.dir}/../common']",
            "cflags = ['-isystem', '${project.dir}/../common']",
            "include = '../common'",
            "[generate.v]\n command = ['sh', 'make.sh']\n stdout = 'v.h'",
        ] {
            let edit = "echo '#define VALUE 2' > ../common/v.h";
            let (_, value) = second_checkout(&program("linux-gcc", keys), edit, road);
            assert_eq!(value, Some(2), "{road:?} {keys}");
        }
    }
}

#[test]
fn a_program_that_comes_first_on_the_path_is_seen() {
    let project = Project::new(&program(
        "host",
        "[generate.v]\n command = ['sh', 'make.sh']\n stdout = 'v.h'",
    ));
    let path = format!("{}:/usr/bin:/bin", project.path("../bin").display());
    project.build("");
    project.write("../bin/cat", "#!/bin/sh\necho '#define VALUE 2'\n");
    let project = project.with_env("PATH", path);
    project.build("");
    project.sh("out/bin/app").exits(2);
    project.sh("rm ../bin/cat").ok();
    project.build("");
    project.sh("out/bin/app").exits(1);
}

/// Only what is the machine's own could differ on another, and a managed build must rest on none.
#[test]
fn a_managed_build_reads_nothing_of_the_machine() {
    for target in ["linux-cuda12", "linux-clang"] {
        let project = Project::core();
        project
            .gpukiln(&format!("build --target {target} --cuda-archs 80 --inputs ../inputs.json"))
            .ok();
        let inputs: serde_json::Value =
            serde_json::from_str(&project.read("../inputs.json")).unwrap();
        let steps = inputs.as_object().unwrap().iter().filter(|(id, _)| !id.starts_with("cmake:"));
        for (id, step) in steps {
            let mut files = crate::support::strings(&step["read"]);
            files.retain(|file| file.starts_with('/') && !file.contains("/prefixes/"));
            assert_eq!((files, &step["doubt"]), (vec![], &serde_json::Value::Null), "{id}");
        }
    }
}
