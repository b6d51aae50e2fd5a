use super::HOST;
use crate::support::Project;

#[test]
fn a_whole_archive_keeps_what_registers_itself() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [lib.layers]
        kind = "static"
        sources = ["relu.c"]
        whole-archive = true

        [bin.app]
        sources = ["main.c"]
        uses = ["layers"]
        //- relu.c
        extern int registered;
        __attribute__((constructor)) static void add(void) { registered++; }
        //- main.c
        int registered;
        int main(void) { return registered; }
        "#,
    );
    project.build(HOST);
    project.sh("out/bin/app").exits(1);
    project.edit("gpukiln.toml", "whole-archive = true", "");
    project.build(HOST);
    project.sh("out/bin/app").exits(0);
}

#[test]
fn a_module_is_loaded_by_its_output_name_and_exports_what_its_script_says() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [lib.inner]
        kind = "static"
        sources = ["inner.c"]
        install = false

        [lib.plugin]
        kind = "module"
        output-name = "_fast"
        sources = ["plugin.c"]
        version-script = "exports.map"
        uses = ["inner"]

        [bin.loader]
        output-name = "load"
        sources = ["main.c"]
        uses = ["dl"]
        //- exports.map
        { global: entry; local: *; };
        //- inner.c
        int inner(void) { return 5; }
        //- plugin.c
        int inner(void);
        int entry(void) { return inner() + 2; }
        //- main.c
        #include <dlfcn.h>
        int main(int argc, char **argv) {
            int (*function)(void) = dlsym(dlopen("out/lib/_fast.so", RTLD_NOW), argv[1]);
            return function ? function() : 100;
        }
        "#,
    );
    project.build(HOST);
    project.sh("out/bin/load entry").exits(7);
    project.sh("out/bin/load inner").exits(100);
    project.sh("find out").ok().never_says(&["inner", "plugin.so", "loader"]);

    project.edit("exports.map", "entry;", "entry; inner;");
    project.build(HOST);
    project.sh("out/bin/load inner").exits(5);
}
