//! Manifests, and the steps that they give. The tools are assumed, so nothing is installed or run.

use std::sync::Arc;

use gpukiln_base::{Context, Env, Scratch, Silent, Text, files};
use gpukiln_engine::Graph;

use super::{PlannedStep, plan};
use crate::project::Project;
use crate::session::{Provision, Selection, Session};

const FILES: [&str; 8] =
    ["a.c", "b.c", "main.c", "k.cu", "k.cl", "a.h", "v.h.in", "part/CMakeLists.txt"];

/// The steps of `build` for a manifest, less its `[project]`.
fn steps(target: &str, manifest: &str) -> Vec<PlannedStep> {
    let scratch = Scratch::new().unwrap();
    let (home, root) = (scratch.join("home"), scratch.join("project"));
    FILES.iter().for_each(|name| files::write_atomically(&root.join(name), "").unwrap());
    let path = root.join("gpukiln.toml");
    files::write_atomically(&path, format!("project.name = 'demo'\n{manifest}")).unwrap();

    let env = Env::capture().unwrap().with([("GPUKILN_HOME", home.as_str()), ("PATH", "")]);
    let context = Context::new(env, Arc::new(Silent)).unwrap();
    let selection = Selection { target: Some(Text::nowhere(target.into())), ..Default::default() };
    let planned = Project::load(&path).and_then(|project| {
        plan(&Session::open(&context, &project, &selection, Provision::Assume)?)?.take_steps(false)
    });
    planned.unwrap_or_else(|error| panic!("{error}"))
}

/// `expected` has a line for each step, with those that it waits for after a `<`.
#[track_caller]
fn check(target: &str, manifest: &str, expected: &str) {
    let steps = steps(target, manifest);
    let graph = Graph::new(&steps).unwrap();
    let lines = steps.iter().zip(&graph.needs).map(|(step, needs)| {
        let needs: Vec<&str> = needs.iter().map(|&need| steps[need].id.as_str()).collect();
        format!("{} < {}", step.id, needs.join(" ")).trim_end_matches(" < ").to_owned()
    });
    let expected: Vec<&str> = expected.lines().map(str::trim).collect();
    assert_eq!(Vec::from_iter(lines).join("\n"), expected.join("\n"));
}

#[test]
fn a_program_waits_for_its_library_and_its_compiles_only_for_headers() {
    check(
        "linux-gcc",
        "lib.a = { sources = 'a.c', kind = 'static', public-headers = 'a.h' }
         bin.app = { sources = 'main.c', uses = 'a' }",
        "header:lib.a:a.h
         compile:lib.a:a.c.o < header:lib.a:a.h
         archive:lib.a < compile:lib.a:a.c.o
         compile:bin.app:main.c.o < header:lib.a:a.h
         link:bin.app:app < archive:lib.a compile:bin.app:main.c.o",
    );
}

#[test]
fn tests_and_variants_that_do_not_hold_are_left_out() {
    check(
        "linux-gcc",
        "test.t.sources = 'main.c'
         lib.a = { sources = 'a.c', kind = 'static', variant = { when.os = 'macos', sources = 'b.c' } }",
        "compile:lib.a:a.c.o
         archive:lib.a < compile:lib.a:a.c.o",
    );
}

#[test]
fn separable_code_is_linked_for_the_device_first() {
    check(
        "linux-cuda12",
        "bin.app = { sources = ['main.c', 'k.cu'], separable = true }",
        "compile:bin.app:main.c.o
         compile:bin.app:k.cu.o
         device-link:bin.app:app < compile:bin.app:k.cu.o
         link:bin.app:app < compile:bin.app:main.c.o compile:bin.app:k.cu.o device-link:bin.app:app",
    );
}

#[test]
fn compiles_wait_for_all_that_is_generated() {
    check(
        "linux-gcc",
        "check.HAVE_X.header = 'x.h'
         template.v.input = 'v.h.in'
         generate.g = { command = ['./gen'], stdout = 'g.h' }
         bin.app.sources = 'main.c'",
        "check-source:HAVE_X
         check:HAVE_X < check-source:HAVE_X
         config-header:gpukiln-checks.h < check:HAVE_X
         template:v
         generate:g
         compile:bin.app:main.c.o < config-header:gpukiln-checks.h template:v generate:g
         link:bin.app:app < compile:bin.app:main.c.o",
    );
}

#[test]
fn a_cmake_part_is_waited_for_by_those_who_use_or_name_it() {
    const COMPILE: &str = "compile:bin.app:main.c.o";
    const LINK: &str = "link:bin.app:app";
    let app = |keys: &str| format!("bin.app = {{ sources = 'main.c', {keys} }}\n");
    let through = |keys: &str| {
        format!("lib.a = {{ sources = 'a.c', kind = 'static', {keys} }}\n{}", app("uses = 'a'"))
    };
    let generator = |keys: &str| format!("generate.g = {{ stdout = 'g.h', {keys} }}");
    for (manifest, users) in [
        (app("defines = 'X=part'"), &[][..]),
        (app("uses = 'part'"), &[COMPILE, LINK]),
        (app("cflags = '-I${part.root}/x'"), &[COMPILE]),
        (app("defines = 'X=$${part.root}'"), &[]),
        (app("ldflags = '-L${part.root}/x'"), &[LINK]),
        (app("defines = 'X=${b}'") + "[vars]\na = '${part.root}'\nb = '${a}/x'", &[COMPILE]),
        (through("uses = 'part'"), &["compile:lib.a:a.c.o", LINK]),
        (through("public-uses = 'part'"), &["compile:lib.a:a.c.o", COMPILE, LINK]),
        (through("public-defines = 'X=${part.root}'"), &["compile:lib.a:a.c.o", COMPILE]),
        (through("ldflags = '-L${part.root}/x'"), &[LINK]),
        (generator("command = ['./gen', '${part.root}']"), &["generate:g"]),
        (generator("command = ['./gen'], env.X = '${part.root}'"), &["generate:g"]),
        (generator("command = ['./gen'], uses = 'part'"), &["generate:g"]),
        ("check.X = { header = 'x.h', uses = 'part' }".into(), &["check:X"]),
        ("cmake.other = { dir = 'part', uses = 'part' }".into(), &["cmake:other"]),
    ] {
        let steps = steps("linux-gcc", &format!("cmake.part.dir = 'part'\n{manifest}"));
        let part = steps.iter().position(|step| step.id == "cmake:part").unwrap();
        let graph = Graph::new(&steps).unwrap();
        let found = Vec::from_iter(graph.users[part].iter().map(|&user| steps[user].id.as_str()));
        assert_eq!(found, users, "{manifest}");
    }
}

#[test]
fn a_compile_has_each_flag_once_and_the_nearest_define_last() {
    for (manifest, flags) in [
        ("bin.app = { sources = 'main.c', defines = ['A', 'B', 'A'] }", "-DA -DB"),
        (
            "bin.app = { sources = 'main.c', defines = ['N=1', 'N=2'], for-each.N = 1 }",
            "-DN=2 -DN=1",
        ),
        (
            "lib.a = { public-defines = 'A', public-include = 'part', defines = 'PRIVATE' }
             bin.app = { sources = 'main.c', uses = 'a', include = 'part', defines = 'B' }",
            "-DB -DA -Ipart",
        ),
    ] {
        let steps = steps("linux-gcc", manifest);
        let args = steps[0].command().unwrap().argv().filter(|arg| *arg != "-DNDEBUG");
        let found =
            Vec::from_iter(args.filter(|arg| arg.starts_with("-D") || arg.starts_with("-I")));
        assert_eq!(found.join(" "), flags, "{manifest}");
    }
}
