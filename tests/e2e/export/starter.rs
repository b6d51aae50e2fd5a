//! `export make --consumer`, and the fragment that it includes.

use super::consumer::{LIBRARY, check_program};
use crate::part_builds::part;
use crate::support::Project;

#[test]
fn the_starter_makefile_links_either_form_and_is_never_replaced() {
    let project = Project::new(LIBRARY);
    project.sh("rm src/*.cu").ok();
    project.gpukiln("build").ok();
    project.gpukiln("export make --consumer --out fresh").ok();
    project.sh("make -C fresh; fresh/main").ok().says(&["linked with demo"]);

    project.write("src/launch.c", "int demo_launch(void) { return 7; }");
    project.build("");
    project.gpukiln("export make --consumer --out user").ok();
    project.sh("make -C user PREFIX=../out").ok();
    check_program(&project, "user/main", true);
    project.sh("make -C user PREFIX=../out LINK=static").ok();
    check_program(&project, "user/main", false);

    project.edit("user/Makefile", "-Wall", "-Wextra");
    project.gpukiln("export make --consumer --out user").exits(2).says(&["Makefile exists"]);
    assert!(project.read("user/Makefile").contains("-Wextra"));
}

#[test]
fn it_serves_a_cmake_part() {
    let project = part(
        "libs = ['demo']",
        "
project(demo C)
add_library(demo SHARED demo.c)
install(TARGETS demo)
//- demo.c
int demo(void) { return 7; }",
    );
    project.gpukiln("build").ok();
    project.write("../app/main.c", "int demo(void); int main(void) { return demo(); }");
    project.gpukiln("export make --consumer --out ../app").ok();
    project.sh("make -C ../app; ../app/main").exits(7);
}

#[test]
fn it_finds_the_headers_that_the_librarys_own_include() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project = { name = "demo", cuda-archs = ["80"] }
        lib.demo = { sources = ["demo.cu"], public-headers = ["demo.h"], public-uses = ["boost"] }
        //- demo.h
        #include <boost/version.hpp>
        #include <cuda_runtime.h>
        //- demo.cu
        "#,
    );
    project.gpukiln("build").ok();
    project.gpukiln("export make --consumer").ok();
    project.sh("make -C consumer; consumer/main").ok().says(&["linked with demo"]);
}

#[test]
fn it_survives_odd_folders_and_follows_the_tree() {
    for folder in ["two  words, (one) [more]", "it's \"a=b\"; 50% & #1 $x", "plain"] {
        let project = Project::in_folder(
            folder,
            r#"
            //- gpukiln.toml
            project = { name = "demo", default-target = "host" }
            lib.demo = { sources = ["demo.c"], public-headers = ["demo.h"], whole-archive = true }
            //- demo.h
            enum { MORE = 10 }; int demo(void);
            //- demo.c
            int demo(void) { return 1; }
            //- app/main.c
            #include <demo.h>
            int main(void) { return demo() + MORE; }
            "#,
        );
        project.write("../app/main.c", &project.read("app/main.c"));
        let check = |expected| {
            project.gpukiln("build").ok();
            for (app, link) in [("app", "static"), ("../app", "static"), ("../app", "shared")] {
                let make = format!("make -C {app} LINK={link}");
                project.sh(&format!("{make} && {make} -q || exit; {app}/main")).exits(expected);
            }
        };
        for app in ["app", "../app"] {
            project.gpukiln(&format!("export make --consumer --out {app}")).ok();
        }
        check(11);
        project.edit("demo.h", "10", "20");
        project.edit("demo.c", "1", "2");
        check(22);
    }
}
