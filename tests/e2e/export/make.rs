//! `export make`, with the `make` and `awk` on `PATH`.

use super::consumer::{LIBRARY, check_every_route};
use crate::support::Project;

/// Runs make in `mk`. Returns the subjects of the steps that it announced, sorted.
#[track_caller]
fn make(project: &Project, arguments: &str) -> Vec<String> {
    let output = project.sh(&format!("make -C mk -j4 {arguments}")).ok().stdout;
    let steps = output.lines().filter(|line| line.starts_with(' '));
    let steps = steps.filter_map(|line| line.trim_start().split_once("ing "));
    let mut subjects: Vec<String> = steps.map(|(_, subject)| subject.to_owned()).collect();
    subjects.sort();
    subjects
}

const NOTHING: [&str; 0] = [];

const EVERY_STEP: &str = r##"
    //- gpukiln.toml
    [project]
    name = "demo"
    version = "2.1.0"

    [check]
    HAVE_STDIO = { header = "stdio.h" }
    HAVE_NOTHING = { header = "nothing.h" }
    HAVE_CBRT = { function = "cbrt", libs = ["m"], config-header = "config.h" }

    [template.about]
    input = "about.h.in"
    values = { TEXT = "& \\\\ $(x) 'q' #,\\n", LINES = "/* one\ntwo */" }

    [bin.tool]
    sources = ["tool.c"]
    install = false

    [generate.table]
    command = ["${bin.tool}", "${outputs}"]
    outputs = ["table.c", "deep/table.h"]
    env = { NUMBER = "4 + 1" }

    [generate.copy]
    command = ["sed", "s/x/y/", "${input}"]
    inputs = ["word.txt"]
    stdout = "word.h"

    [lib.demo]
    sources = ["src/*.c", "${gen}/table.c"]
    kernels = ["src/k.cl"]
    check-kernels = false
    include = ["odd dir"]
    public-headers = ["src/demo.h"]
    defines = ['ODD="$HOME `id` \\\\# it, (is"', 'DATA="${project.dir}/word.txt"']
    version-script = "demo.map"

    [bin.show]
    sources = ["show.c"]
    uses = ["demo"]

    [test.passes]
    sources = ["exit.c"]
    args = ["a b"]
    env = { STATUS = "0" }

    [test.skips]
    sources = ["exit.c"]
    args = ["a b"]
    env = { STATUS = "77" }

    [install]
    "share/demo/a b" = ["word.txt"]

    //- about.h.in
    #define TEXT "@TEXT@" @LINES@ // ${KEPT}
    //- word.txt
    #define WORD "x"
    //- demo.map
    { global: demo_*; local: *; };
    //- odd dir/inner.h
    #pragma once
    #define INNER 1 /* é */
    //- src/k.cl
    #include "inner.h" /* a comment
    #include "absent.h" */
    #include <inner.h>
    kernel void k(global int *x) { *x = INNER; }
    //- tool.c
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
        fprintf(fopen(argv[1], "w"), "int table = %s;\n", getenv("NUMBER"));
        fputs("extern int table;\n", fopen(argv[2], "w"));
    }
    //- src/demo.h
    void demo_show(void);
    //- src/demo.c
    #include <stdio.h>
    #include "about.h"
    #include "config.h"
    #include "deep/table.h"
    #include "demo_kernels.h"
    #include "word.h"
    #if !HAVE_STDIO || defined HAVE_NOTHING || !HAVE_CBRT || !__PIC__ || defined __PIE__
    #error a check or -fPIC is lost
    #endif
    void demo_show(void) { printf("%s|%s|%s|%d|%d|%s", TEXT, ODD, WORD, table, !fopen(DATA, "r"), k_cl); }
    //- src/other.c
    #include "inner.h"
    int other;
    //- show.c
    #include <demo.h>
    int main(void) { demo_show(); }
    //- exit.c
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int main(int argc, char **argv) { puts("the reason"); return strcmp(argv[1], "a b") ? 1 : atoi(getenv("STATUS")); }
"##;

#[test]
fn every_kind_of_step_gives_what_a_build_gives_and_is_redone_only_when_it_must() {
    let project = Project::in_folder("it's here", EVERY_STEP);
    project.build("--target linux-gcc");
    project.gpukiln("export make --target linux-gcc --out mk").ok();
    project.sh("! grep -E 'gpukiln-test-|/prefixes/|target/gpukiln' mk/Makefile").ok();

    make(&project, "install DESTDIR=stage PREFIX='/opt/a b'");
    let guard = regex::Regex::new("GPUKILN_ONCE_[0-9a-f]+").unwrap();
    let shown =
        |program: &str| guard.replace_all(&project.sh(program).ok().stdout, "").into_owned();
    assert_eq!(shown("'mk/stage/opt/a b/bin/show'"), shown("out/bin/show"));
    let list = |dir: &str| {
        project.sh(&format!("cd '{dir}'; find . ! -name '*.json' ! -name 'libgcc*' | sort")).stdout
    };
    assert_eq!(list("mk/stage/opt/a b"), list("out"));
    project.sh("! nm -D mk/build/lib/libdemo.so | grep other").ok();

    assert_eq!(make(&project, ""), NOTHING);
    project.sh("make -q -C mk; make -q -f mk/Makefile").ok();
    let library = ["libdemo.a", "libdemo.so.2.1.0", "show"];
    let redone = |subjects: &[&str]| {
        let mut expected = [subjects, &library].concat();
        expected.sort();
        assert_eq!(make(&project, ""), expected);
        assert_eq!(make(&project, ""), NOTHING);
    };
    project.edit("odd dir/inner.h", "INNER 1", "INNER 2");
    redone(&["k_cl.c", "mk/build/kernels/lib.demo/k_cl.c", "src/other.c"]);
    project.edit("about.h.in", "\"@TEXT@", "\"new @TEXT@");
    redone(&["about.h", "src/demo.c"]);
    project.sh("rm mk/build/gen/deep/table.h").ok();
    redone(&["table.c", "mk/build/gen/table.c", "src/demo.c"]);
    assert!(
        shown("mk/build/bin/show").starts_with("new &")
            && shown("mk/build/bin/show").contains("INNER 2")
    );

    project.sh("make -C mk check").ok().says(&["Passed passes", "Skipped skips: the reason"]);
    project.edit("exit.c", "? 1 :", "? 1 : 3 +");
    project.sh("make -C mk check-passes").exits(2).says(&["Failed passes"]);

    // Other flags add to the required ones, and make the steps run again.
    project.sh("make -C mk V=1 CFLAGS=-DMINE LDFLAGS=-s").ok().says(&[
        "-fPIC",
        "-DMINE",
        "src/other.c",
    ]);
    project.sh("make -C mk clean; test ! -e mk/build").ok();
}

#[test]
fn a_shipped_makefile_builds_elsewhere_with_the_machines_own_compiler() {
    let project = Project::new(EVERY_STEP);
    project.gpukiln("export make --target linux-gcc --out mk").ok();
    let moved = project.scratch.path().join("moved");
    project
        .sh(&format!(
            "cp -R . {0}; cd {0}; rm mk/tools.mk gpukiln.*; make -C mk -j4 V=1; mk/build/bin/show",
            moved.display()
        ))
        .ok()
        .says(&["\ncc -O3", "|y|5|0|"])
        .never_says(&["/prefixes/"]);
}

#[test]
fn cuda_tracks_the_headers_of_every_pass_and_installs_a_tree_that_c_can_use() {
    let project = Project::new(LIBRARY);
    project.add(
        r#"
        //- include/host.h
        //- include/device.h
        //- src/twice.cu
        #ifdef __CUDA_ARCH__
        #include <device.h>
        #else
        #include <host.h>
        #endif
        static_assert(sizeof(MINE) == 7, "CXXFLAGS reach nvcc whole");
        __device__ int twice(int x) { return 2 * x; }
        "#,
    );
    project.gpukiln("export make --out mk").ok();
    let flags = r#"CXXFLAGS="-DMINE='\"a, b c\"'""#;
    make(&project, &format!("install PREFIX=$PWD/out {flags}"));
    project.sh("mv out moved").ok();
    check_every_route(&project);

    project.sh(&format!("make -q -C mk {flags}")).ok();
    for header in ["include/host.h", "include/device.h"] {
        let dry = project.sh(&format!("make -n -f mk/Makefile -W {header} {flags}")).ok();
        dry.says(&["src/twice.cu"]).never_says(&["src/launch.cu"]);
    }

    // The toolkit follows NVCC, and nvcc's host compiler follows CXX.
    let setup = project.gpukiln("setup --json").ok().json();
    let nvcc = setup["tools"]["nvcc"].as_str().unwrap();
    project
        .sh(&format!("rm mk/tools.mk; make -C mk -j4 V=1 CC=gcc CXX=g++ NVCC={nvcc} {flags}"))
        .ok()
        .says(&["-ccbin g++"])
        .never_says(&["/compiler-"]);
}

#[test]
fn check_sees_a_stale_makefile_and_nothing_of_the_users_is_replaced() {
    let project = Project::new(
        "
        //- gpukiln.toml
        project = { name = 'demo', default-target = 'host' }
        bin.demo.sources = ['**/*.c']
        check.HAVE_STDIO.header = 'stdio.h'
        //- main.c
        int main(void) {}
        //- Makefile
        mine:
        ",
    );
    project.gpukiln("export make --out .").exits(2).says(&["Makefile exists"]);
    assert!(project.read("Makefile") == "mine:\n" && !project.path("tools.mk").exists());
    project.gpukiln("export make --out mk --check").exits(1).says(&["mk/Makefile"]);

    // Neither this machine's flags, nor its tools file, nor what make writes, is part of the export.
    crate::support::run(project.command("export make --out mk").env("CFLAGS", "-DAMBIENT")).ok();
    project.sh("rm mk/tools.mk; make -C mk").ok();
    project.gpukiln("export make --out mk --check").ok();

    project.write("new.c", "int added;");
    project.gpukiln("export make --out mk --check").exits(1).says(&["out of date"]);
    project.write("a: b.c", "int odd;");
    project.gpukiln("export make --out mk").exits(2).says(&["cannot express the path `a: b.c`"]);
}

#[test]
fn an_absent_toolchain_is_exported_from_its_recipe_with_the_reason_for_each_fix() {
    let project = Project::new(
        "
        //- gpukiln.toml
        project.name = 'old'
        lib.old.sources = ['k.cu']
        //- k.cu
        ",
    );
    project.gpukiln("export make --target ubuntu16-cuda7.5 --out mk").ok();
    assert!(
        project.read("mk/Makefile").contains("# Fix memcpy-force-inlines (-D_FORCE_INLINES): ")
    );
    let dry = project.sh("make -n -C mk CUDA_HOME=/opt/seven CXXFLAGS=-DMINE NVCCFLAGS=-G").ok();
    dry.says(&[
        "/opt/seven/bin/nvcc",
        "-D_FORCE_INLINES",
        "-Xcompiler -fPIC",
        "-Xcompiler -DMINE -G",
    ]);
}

#[test]
fn a_makefile_for_macos_brings_the_portable_headers_and_translates_the_version_script() {
    let project = Project::new(
        "
        //- gpukiln.toml
        project.name = 'demo'
        lib.demo = { sources = ['demo.cpp'], uses = ['portable'], version-script = 'demo.map' }
        //- demo.map
        V1 { global: shown; /* ; */ extern \"C++\" { ns::*; }; local: *; };
        //- demo.cpp
        #include <byteswap.h>
        extern \"C\" int shown(int x) { return bswap_32(x); }
        namespace ns { int also() { return 1; } }
        int hidden;
        ",
    );
    project.build("--target mac-clang");
    project.gpukiln("export make --target mac-clang --out mk").ok();
    project
        .sh("! grep -E '/home/|/prefixes/' mk/Makefile; test -f mk/bundled/portable/byteswap.h")
        .ok();
    make(&project, "");
    let planned = project.read("target/gpukiln/mac-clang/release/work/exports/lib.demo");
    assert_eq!(project.read("mk/build/exports/lib.demo"), planned);
    assert!(project.path("mk/build/lib/libdemo.dylib").exists());
}

#[test]
fn a_cmake_part_is_built_with_the_same_flags_and_only_when_it_changed() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        cmake.part = { dir = "part", libs = ["part", "loaded"], defines = { BASE = "40" }, uses = ["boost"] }
        lib.demo = { sources = ["demo.c"], uses = ["part"] }
        test.run = { sources = ["main.c"], uses = ["demo"] }

        //- part/CMakeLists.txt
        cmake_minimum_required(VERSION 3.12)
        project(part C)
        add_library(part STATIC part.c)
        add_library(loaded SHARED loaded.c)
        target_compile_definitions(part PRIVATE BASE=${BASE})
        install(TARGETS part DESTINATION lib)
        install(FILES part.h DESTINATION include)
        //- part/part.h
        int part(void), loaded(void);
        //- part/part.c
        #include <boost/version.hpp>
        #include "../outside.h"
        int part(void) { return BASE + OUTSIDE + MINE; }
        //- part/loaded.c
        int loaded(void) { return 0; }
        //- outside.h
        #define OUTSIDE 1
        //- demo.c
        #include <part.h>
        int demo(void) { return part() + loaded(); }
        //- main.c
        #include <stdio.h>
        int demo(void);
        int main(void) { printf("%d", demo()); }
        "#,
    );
    project.gpukiln("export make --out mk").ok();
    project
        .sh("! grep -E 'gpukiln-test-|/prefixes/' mk/Makefile; make -n -C mk; test ! -e mk/build")
        .ok();
    let answer = |flags: &str| {
        make(&project, &format!("check {flags}"));
        assert_eq!(make(&project, flags), NOTHING);
        project.sh("mk/build/test/run").ok().stdout
    };
    assert_eq!(answer("CFLAGS=-DMINE=1"), "42");
    project.edit("outside.h", "1", "2");
    assert_eq!(answer("CFLAGS=-DMINE=1"), "43");
    project.edit("part/CMakeLists.txt", "${BASE}", "1${BASE}");
    assert_eq!(answer("CFLAGS=-DMINE=1"), "143");
    assert_eq!(answer("CFLAGS=-DMINE=2 CC=gcc CXX=g++"), "144");

    make(&project, "install PREFIX=out CFLAGS=-DMINE=2 CC=gcc CXX=g++");
    let link =
        "cc main.c $(PKG_CONFIG_PATH=$PWD/mk/out/lib/pkgconfig pkg-config --libs demo-static)";
    assert_eq!(project.sh(&format!("{link}; ./a.out")).ok().stdout, "144");
}

#[test]
fn the_core_passes_its_tests_with_clang() {
    let project = Project::core();
    project.gpukiln("export make --target linux-clang --no-default-features -F openmp,mpi").ok();
    project.sh("make -C make -j2 check").ok().says(&[
        "Passed api",
        "Passed cpu",
        "Passed allreduce",
    ]);
}

#[test]
fn a_second_make_reads_headers_in_folders_of_any_name() {
    let project = Project::new("//- main.c\n#include <v.h>\nint main(void) { return V; }");
    for folder in ["a:b", "a;b c", "a=b%", "a#b|$x"] {
        let manifest = format!(
            "project.name = 'demo'\nbin.app = {{ sources = 'main.c', include = '{folder}' }}"
        );
        project.write("gpukiln.toml", &manifest);
        project.write(&format!("{folder}/v.h"), "");
        project.gpukiln("export make --target host --out mk").ok();
        for value in [1, 2] {
            project.write(&format!("{folder}/v.h"), &format!("#define V {value}\n"));
            make(&project, "");
            project.sh("mk/build/bin/app").exits(value);
        }
    }
}
