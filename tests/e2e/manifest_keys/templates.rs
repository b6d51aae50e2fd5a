use super::{HOST, assert_ran, check_refused};
use crate::support::Project;

#[test]
fn templates_take_variables_in_either_form() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"
        version = "2.4.8"

        [vars]
        library = "lib${project.name}.so.${project.version.major}"

        [template.header]
        input = "demo.h.in"
        values = { "demo:Minor" = "${project.version.minor}", "demo:Note" = 'a & b \\1 $0 @X@' }

        [template.icd]
        input = "demo.icd.in"
        values = { LIBRARY = "${library}" }

        [install]
        "etc/OpenCL/vendors" = ["${gen}/demo.icd"]

        [lib.demo]
        sources = ["demo.c"]
        public-headers = ["${gen}/demo.h"]
        //- demo.h.in
        #define MINOR ${demo:Minor} /* ${demo:Note} by @someone@ */
        //- demo.icd.in
        ${ORIGIN}/@LIBRARY@
        //- demo.c
        #include <demo.h>
        int minor(void) { return MINOR; }
        "#,
    );
    project.build(HOST);
    let header = project.read("out/include/demo.h");
    assert_eq!(header, "#define MINOR 4 /* a & b \\\\1 $0 @X@ by @someone@ */\n");
    assert_eq!(project.read("out/etc/OpenCL/vendors/demo.icd"), "${ORIGIN}/libdemo.so.2\n");

    project.edit("demo.icd.in", "${ORIGIN}/", "");
    assert_ran(&project.build(HOST), &[]);
    assert_eq!(project.read("out/etc/OpenCL/vendors/demo.icd"), "libdemo.so.2\n");

    project.edit("gpukiln.toml", "2.4.8", "2.5.0");
    assert!(project.build(HOST).iter().any(|id| id.contains("demo.c")));
    assert!(project.read("out/include/demo.h").starts_with("#define MINOR 5 "));
}

#[test]
fn an_unknown_variable_is_named_with_its_line() {
    let project = Project::new(
        "
        //- at.h.in
        #pragma once
        #define V @VERSOIN@
        //- dollar.h.in
        #define V ${VERSOIN}
        //- main.c
        int main(void) {}
        ",
    );
    let misspelt = |place| ["unknown variable `VERSOIN`", "`VERSION`?", "gpukiln.toml:4", place];
    check_refused(
        &project,
        &[
            ("[template.t]\ninput = 'at.h.in'\nvalues = { VERSION = 1 }", &misspelt("at.h.in:2")),
            (
                "[template.t]\ninput = 'dollar.h.in'\nvalues = { VERSION = 1 }",
                &misspelt("dollar.h.in:1"),
            ),
            ("[template.t]\ninput = '*.in'", &["matches 2 files", "gpukiln.toml:4"]),
            (
                "[bin.app]\nsources = ['main.c']\ndefines = ['V=${project.verison}']",
                &["unknown variable `project.verison`", "gpukiln.toml:5", "`project.version`?"],
            ),
            ("[bin.app]\nsources = ['${main.c']", &["never closed", "gpukiln.toml:4"]),
            ("[vars]\ngen = 'x'", &["one of gpukiln's own", "gpukiln.toml:4"]),
        ],
    );
}
