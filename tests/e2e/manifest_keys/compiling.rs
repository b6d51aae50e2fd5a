use super::{HOST, check_refused};
use crate::support::Project;

#[test]
fn a_group_has_its_own_flags_language_and_combinations() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"
        version = "1.2.3"

        [bin.app]
        sources = ["*.c"]
        defines = ['VERSION="${project.version} on ${os}"']

        [[bin.app.group]]
        sources = ["really_cxx.c"]
        language = "c++"
        defines = ["ONLY_HERE"]

        [[bin.app.group]]
        sources = ["instance.c"]
        for-each = [{ TYPE = ["char", "short"], COUNT = [1, 10] }, { TYPE = "int", COUNT = 100 }]
        //- really_cxx.c
        #ifdef ONLY_HERE
        extern "C" const char *version() { return static_cast<const char *>(VERSION); }
        #endif
        //- instance.c
        extern int total;
        __attribute__((constructor)) static void add(void) { total += sizeof(TYPE) * COUNT; }
        //- main.c
        #include <stdio.h>
        #if defined ONLY_HERE || defined TYPE || defined __cplusplus
        #error a group's settings leaked
        #endif
        int total;
        const char *version(void);
        int main(void) { printf("%s: %d", version(), total); }
        "#,
    );
    project.build(HOST);
    project.sh("out/bin/app").says(&["1.2.3 on linux: 433"]);
}

#[test]
fn only_what_is_public_reaches_a_user() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [lib.shown]
        public-include = ["shown"]
        public-defines = ["SHOWN"]

        [lib.hidden]
        public-include = ["hidden"]
        public-defines = ["HIDDEN"]
        install = false

        [lib.demo]
        sources = ["src/demo.c"]
        public-headers = ["src/demo.h"]
        public-defines = ["CPU_ONLY"]
        defines = ["BUILDING"]
        public-uses = ["shown"]
        uses = ["hidden"]

        [bin.app]
        sources = ["main.c"]
        uses = ["demo"]
        //- shown/shown.h
        //- hidden/hidden.h
        //- src/private.h
        //- src/demo.h
        #include <shown.h>
        int demo(void);
        //- src/demo.c
        #include "demo.h"
        #include "private.h"
        #include <hidden.h>
        int demo(void) { return SHOWN + HIDDEN + CPU_ONLY + BUILDING; }
        //- main.c
        #include <demo.h>
        #if defined HIDDEN || defined BUILDING || __has_include(<hidden.h>) || __has_include(<private.h>)
        #error something private leaked
        #endif
        int main(void) { return demo() + SHOWN + CPU_ONLY; }
        "#,
    );
    project.build(HOST);
    project.sh("out/bin/app").exits(6);
    assert_eq!(project.sh("ls out/include").ok().stdout, "demo.h\nshown.h\n");
}

#[test]
fn kernels_are_embedded_with_their_includes() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [bin.app]
        sources = ["main.c"]
        kernels = ["cl/*.cl"]
        //- cl/factor.h
        #define FACTOR 2
        //- cl/scale.cl
        #include "factor.h"
        __kernel void scale(__global int *items) { items[0] *= FACTOR; }
        //- main.c
        #include <app_kernels.h>
        #include <stdio.h>
        int main(void) { fwrite(scale_cl, 1, scale_cl_size, stdout); }
        "#,
    );
    project.build(HOST);
    project.sh("out/bin/app").says(&["#define FACTOR 2", "void scale"]).never_says(&["#include"]);
    project.edit("cl/factor.h", "2", "3");
    project.build(HOST);
    project.sh("out/bin/app").says(&["#define FACTOR 3"]);
}

#[test]
fn mistakes_are_named_with_their_lines() {
    check_refused(
        &Project::new("//- a/main.c\nint main(void) {}\n//- b/main.c\nint main(void) {}"),
        &[
            ("[bin.app]\nsources = ['a/*.c']\nfor-each = { N = [] }", &["for-each", "toml:5"]),
            ("[bin.app]\nsources = ['a/*.c']\nfor-each = { N = [1, 1] }", &["twice", "toml:5"]),
            ("[[bin.app.group]]\nseparable = true", &["no meaning in a group", "toml:3"]),
            ("[[bin.app.group]]\ndefines = ['X']", &["has no `sources`", "toml:3"]),
            ("[bin.app]\nsources = ['*/main.c']\nper-source = true", &["main", "gpukiln.toml:3"]),
        ],
    );
}

#[test]
fn a_forced_include_is_read_once_by_a_cuda_source() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        bin.app = { sources = ["main.cu", "other.cpp"], cxxflags = ["-include", "a, b/first.h"] }
        //- a, b/first.h
        struct First { int value = 3; };
        //- main.cu
        int other();
        __global__ void kernel(First *first) { first->value = 0; }
        int main() { return First().value + other(); }
        //- other.cpp
        int other() { return First().value; }
        "#,
    );
    project.build(super::CUDA);
    project.edit("a, b/first.h", "3", "4");
    project.build(super::CUDA);
    project.sh("out/bin/app").exits(8);
}
