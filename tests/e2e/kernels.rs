//! The includes of OpenCL kernels, as a build and an exported Makefile put them in place.

use crate::support::Project;

fn project() -> Project {
    Project::new(
        r#"
        //- gpukiln.toml
        project = { name = "demo", default-target = "host" }
        bin.app = { sources = ["main.c"], kernels = ["k.cl"], check-kernels = false }
        //- k.cl
        #include "0.h"
        //- main.c
        #include <app_kernels.h>
        #include <stdio.h>
        int main(void) { fwrite(k_cl, 1, k_cl_size, stdout); }
        "#,
    )
}

/// Each header includes the next `times` times, and `wrap` makes its text.
fn write_chain(project: &Project, length: usize, times: usize, wrap: fn(usize, String) -> String) {
    for index in 0..length {
        let includes = format!("#include \"{}.h\"\n", index + 1).repeat(times);
        project.write(&format!("{index}.h"), &wrap(index, format!("{includes}int v{index};\n")));
    }
    project.write(&format!("{length}.h"), "int last;\n");
}

#[test]
fn a_guarded_header_is_inlined_once_and_means_what_it_does_to_a_preprocessor() {
    let project = project();
    write_chain(&project, 40, 2, |index, text| match index % 2 {
        0 => format!("#pragma once\n{text}"),
        _ => format!("/* A guard. */\n#ifndef G{index}\n#define G{index}\n{text}#endif\n"),
    });
    project.add(
        r#"
        //- k.cl
        #ifdef OPTION
        #include "sometimes.h"
        #endif
        #include "sometimes.h"
        #include "0.h"
        #define X(name) int name;
        #include "list.h"
        #undef X
        #define X(name) float name##_f;
        #include "list.h"
        //- sometimes.h
        #pragma once
        int sometimes;
        //- list.h
        X(item)
        "#,
    );
    project.build("");
    let embedded = project.sh("out/bin/app | tee ../embedded.cl").ok().stdout;
    assert_eq!(embedded.matches("int v39;").count(), 1);
    project.gpukiln("export make --out mk").ok();
    let by_make = project.sh("make -C mk >&2; mk/build/bin/app | tee ../by-make.cl").ok().stdout;
    assert_eq!(by_make.len(), embedded.len());
    for option in ["", "-DOPTION"] {
        let tokens =
            |file| project.sh(&format!("cpp -P {option} {file} | tr -d ' \n'")).ok().stdout;
        assert_eq!(tokens("../embedded.cl"), tokens("k.cl"));
        assert_eq!(tokens("../by-make.cl"), tokens("k.cl"));
    }
}

#[test]
fn includes_that_go_too_deep_or_multiply_are_refused() {
    for (length, times, limit) in [(300, 1, "200"), (40, 2, "50000")] {
        let project = project();
        write_chain(&project, length, times, |_, text| text);
        project.gpukiln("build").exits(2).says(&["k.cl", limit]);
    }
}
