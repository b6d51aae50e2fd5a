//! What comes back is what this machine would have made, to the byte and to the word.

use super::{address, buildbox, remote, three_files, using};
use crate::staleness::{Tree, assert_same};
use crate::support::{Project, strings};

const CUDA: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    cuda-archs = ["75", "90"]

    [lib.demo]
    sources = ["src/kernel.cu", "src/host.cpp"]
    //- src/kernel.cu
    #include <assert.h>
    __global__ void scale(float *x) { assert(x); x[threadIdx.x] = sinf(x[0]) * 2; }
    const char *launch(float *x) { scale<<<1, 32>>>(x); return __FILE__; }
    //- src/host.cpp
    #include <cassert>
    #include <utility>
    int first(std::pair<int, int> pair) { assert(pair.first); return pair.first; }
"#;

/// Links, detours, absolute paths and all kinds of search folder.
const AWKWARD: &str = r#"
    //- src/with space.cpp
    #include "quoted.h"
    #include <near.h>
    #include <far.h>
    #include <cassert>
    #include <utility>
    #if __has_include(<never_included.h>) && __has_include(<tar.h>) && !__has_include(<absent.h>)
    int has_them = 1;
    #endif
    #define SAME(x) ((x) == (x))
    const char *names[] = {__FILE__, NEAR, far(), FORCED};
    int count(std::pair<int, int> pair) { int unused; assert(pair.first); return SAME(pair.second) + near(); }
    //- src/quote/quoted.h
    #pragma once
    //- src/forced.h
    #define FORCED __FILE__
    //- real/near.h
    #define NEAR __FILE__
    static inline int near() { int idle; return 1; }
    #ifdef __STDC_IEC_559__
    int is_predefined;
    #endif
    //- real/never_included.h
    //- system/far.h
    #include "detail/../inner.h"
    inline const char *far() { return __FILE__; }
    //- system/inner.h
    #define INNER 1
    //- system/detail/empty.h
    //- compile.sh
    mkdir -p build; cd build; ln -sfn "$PWD/../real" linked; top=${PWD%/build}
    flags="-Wall -iquote ../src/quote -Ilinked -I$top/system -isystem $top/system -include $top/src/forced.h"
    $CXX $flags -g -MD -c "$top/src/with space.cpp" -o debug.o
    $CXX $flags -g -O2 -ffile-prefix-map=$top=/elsewhere -MMD -MP -MF lean.deps -c "../src/with space.cpp"
"#;

#[test]
fn a_cuda_library_has_the_same_bytes_whatever_the_input_root_is() {
    let here = Project::new(CUDA);
    let build = "build --out out --json --profile debug --no-cache";
    here.gpukiln(build).ok();
    for is_plain in [false, true] {
        let server = buildbox(2);
        is_plain.then(|| server.set("plain"));
        let there = using(Project::in_folder("another checkout", CUDA), server.port);
        let output = there.gpukiln(build).ok().never_says(&["warning"]);
        let steps = [
            "",
            " cicc compute_75",
            " cicc compute_90",
            " cudafe++",
            " ptxas sm_75",
            " ptxas sm_90",
        ];
        let steps = steps.map(|step| format!("compile:lib.demo:kernel.cu.o{step}"));
        assert_eq!(
            remote(&output),
            [&["compile:lib.demo:host.cpp.o".to_owned()], &steps[..]].concat()
        );
        assert_eq!(server.started().len(), 7);
        // Or no other machine could take the results from a cache.
        there.gpukiln(&format!("{build} --inputs inputs.json")).ok();
        let inputs: serde_json::Value = serde_json::from_str(&there.read("inputs.json")).unwrap();
        let read = remote(&output).into_iter().flat_map(|id| strings(&inputs[id]["read"]));
        assert_eq!(Vec::from_iter(read.filter(|it| it.starts_with('/'))), [""; 0]);
        assert_same(&Tree::read(&here.path("out")), &Tree::read(&there.path("out")), "remotely");
    }
}

#[test]
fn another_builds_objects_depfiles_and_warnings_are_the_compilers_own() {
    let server = buildbox(2);
    let project = Project::new(AWKWARD).with_env("LC_ALL", "C.UTF-8");
    for (target, is_plain) in
        [("host", false), ("linux-clang", false), ("host", true), ("linux-gcc", true)]
    {
        is_plain.then(|| server.set("plain"));
        let compile = format!(
            "$GPUKILN exec --target {target} --no-cache --json -v -- sh -ec 'sh -e compile.sh 2>log'"
        );
        let keep = |name| {
            project.sh(&format!("rm -rf {name} build/linked; mv log build; mv build {name}")).ok()
        };
        project.sh(&compile).ok();
        keep("here");
        let output = project.sh(&format!(
            "GPUKILN_NO_LOCAL_HELP=1 GPUKILN_REMOTE_EXECUTOR={} {compile}",
            address(server.port)
        ));
        let (output, objects) =
            (output.ok(), ["compile:build/debug.o", "compile:build/with space.o"]);
        assert_eq!(remote(&output), objects, "{target}: {}", output.stderr);
        keep("there");
        assert!(project.read("there/log").contains("int idle;"));
        project.sh("diff -r here there").ok();
    }
}

#[test]
fn nvcc_in_another_build_gives_its_own_bytes() {
    let server = buildbox(2);
    let project = using(Project::new(CUDA), server.port);
    let nvcc = r#"nvcc -g -lineinfo -arch=sm_86 -c "$PWD/src/kernel.cu" -o $0.o; nvcc -arch=sm_86 -cubin src/kernel.cu -o $0.cubin"#;
    for (name, flag, steps) in [("here", "--offline", 0), ("there", "", 6)] {
        let output =
            project.gpukiln(&format!("exec --no-cache --json {flag} -- sh -ec '{nvcc}' out")).ok();
        assert_eq!(remote(&output).len(), steps, "{}", output.stdout);
        project.sh(&format!("mkdir {name}; mv out.* {name}")).ok();
    }
    project.sh("diff -r here there").ok();
}

#[test]
fn an_error_reads_as_it_does_here_and_blames_no_server() {
    let server = buildbox(2);
    let project = three_files(server.port);
    project.edit("words.h", "\"canary-1\"", "undeclared");
    let there = project.gpukiln("build -q --keep-going").exits(1).says(&["words.h:1:13"]);
    assert_eq!(server.started().len(), 3);
    assert_eq!(there.stderr, project.gpukiln("build -q --offline").exits(1).stderr);
}

#[test]
fn what_would_differ_on_a_worker_stays_here() {
    let server = buildbox(2);
    let project = three_files(server.port);
    project.write("time.c", "const char *when = __TIMESTAMP__;");
    project.write("data.c", r#"__asm__(".incbin \"words.h\"");"#);
    project.write("cited.c", "#line 1 \"two.c\"\nstatic int unused;");
    let cases = [
        ("-march=native -c two.c", "this machine's processor"),
        ("-flto -c two.c", "with `-flto`"),
        ("-fsanitize=address -c two.c", "with `-fsanitize=address`"),
        ("--coverage -c two.c", "`--coverage` may use files"),
        ("-c time.c", "asks for the time"),
        ("-c data.c", "has the assembler read a file"),
        ("-c one.c", "words.h.gch is a precompiled header"),
        ("-Wall -c cited.c", "its messages quote two.c"),
    ];
    let script: String = cases.iter().map(|(words, _)| format!("cc {words}; ")).collect();
    let output =
        project.gpukiln(&format!("exec --target host -v --json -- sh -ec 'cc words.h; {script}'"));
    let output = output.ok().says(&cases.map(|(_, why)| why)).never_says(&["remote executor"]);
    assert_eq!((remote(&output).len(), server.started().len()), (0, 1));
}

#[test]
fn a_remote_result_is_redone_when_anything_that_it_rests_on_changes() {
    let server = buildbox(2);
    let project = three_files(server.port);
    project.edit("gpukiln.toml", "sources", "include = [\"first\", \"second\"]\nsources");
    project.write("first/other.h", "");
    project.write("second/two.h", "#define TWO \"second\"");
    project.write("two.c", "#include <two.h>\nconst char *two(void) { return TWO; }");
    let check = |steps: usize, said: &str| {
        assert_eq!(remote(&project.gpukiln("build --out out --json").ok()).len(), steps);
        assert_eq!(project.sh("out/bin/demo").ok().stdout, said);
    };
    check(3, "canary-1 second");
    assert!(project.build("").is_empty() && project.build("--offline").is_empty());
    project.edit("words.h", "canary", "robin");
    check(1, "robin-1 second");
    project.write("first/two.h", "#define TWO \"first\"");
    check(1, "robin-1 first");
    project.gpukiln("clean").ok();
    assert!(project.build("--offline").is_empty());
}

#[test]
fn ptx_that_only_ptxas_needs_stays_at_the_server_until_it_is_wanted() {
    let mut server = buildbox(2);
    let project = using(Project::new(CUDA), server.port);
    project.edit("gpukiln.toml", ", \"src/host.cpp\"", "");
    let ptx = || project.sh("find target -path '*compute_75/unit.ptx'").ok().stdout;
    let ran = |flags: &str| {
        let output = project.gpukiln(&format!("build --out out --json {flags}")).ok();
        let of =
            |tool| strings(&output.json()["ran"]).iter().filter(|id| id.contains(tool)).count();
        (of("cicc"), of("ptxas"))
    };
    assert_eq!((ran(""), &*ptx()), ((2, 2), ""));
    assert_eq!((ran(""), ran("--offline")), ((0, 0), (0, 0)));

    // ptxas has to run again, there; then here, as the worker fails; and then without the server.
    project.edit("gpukiln.toml", "sources", "cudaflags = [\"-Xptxas=-O2\"]\nsources");
    assert_eq!((ran(""), &*ptx()), ((0, 2), ""));
    server.set("broken");
    project.edit("gpukiln.toml", "-O2", "-O1");
    assert_eq!(ran(""), (0, 2));
    project.sh(&format!("rm {}", ptx())).ok();
    server.kill();
    project.edit("gpukiln.toml", "-O1", "-O0");
    assert_eq!((ran(""), ran("")), ((0, 2), (0, 0)));

    project.sh("mv out before; $GPUKILN clean; $GPUKILN build --offline --no-cache --out out").ok();
    assert_same(
        &Tree::read(&project.path("before")),
        &Tree::read(&project.path("out")),
        "made again",
    );
}
