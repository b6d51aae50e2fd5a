//! `gpukiln matrix`: which cells there are, and what becomes of them.

mod fleet;
mod reports;

use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::remote_cache::serve;
use crate::support::{Project, strings};

/// A library and its test. Each feature but `plain` and `all` changes how one of them fares.
const SOURCES: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"

    [features]
    default = ["plain"]
    plain = []
    all = ["plain", "skips"]
    broken = []
    fails = []
    skips = []
    skips-all = []

    [lib.demo]
    kind = "static"
    sources = "demo.c"
    variant = [{ when = { feature = "broken" }, sources = "broken.c" }]

    [test.first]
    sources = "test.c"
    uses = "demo"
    variant = [
        { when = { feature = "fails" }, args = "1" },
        { when = { feature = "skips-all" }, args = "77" },
    ]

    [test.second]
    when = { feature = "skips" }
    sources = "test.c"
    uses = "demo"
    args = "77"
    //- demo.c
    int demo(void) { return 0; }
    //- broken.c
    int before;
    #include <cuda_runtime.h>
    //- test.c
    #include <stdio.h>
    #include <stdlib.h>
    int demo(void);
    int main(int argc, char **argv) {
        FILE *says = fopen("says.txt", "r");
        for (int c; says && (c = getc(says)) != EOF;) putchar(c);
        return argc > 1 ? atoi(argv[1]) : demo();
    }
    //- says.txt
    no device here
    //- toolchains/absent.toml
    source = "system"
    compiler = { family = "gcc", version = "3" }
    tools = { cc = "no-such-compiler" }
"#;

fn project(matrix: &str) -> Project {
    let project = Project::new(SOURCES);
    project.write("gpukiln.toml", &format!("{}\n[matrix]\n{matrix}", project.read("gpukiln.toml")));
    project
}

#[track_caller]
fn listed(project: &Project, flags: &str) -> Vec<String> {
    let output = project.gpukiln(&format!("matrix --list {flags}")).ok();
    output.stdout.lines().map(str::to_owned).collect()
}

/// One field of every cell.
fn column(report: &Value, field: &str) -> Value {
    report["cells"].as_array().unwrap().iter().map(|cell| cell[field].clone()).collect()
}

fn steps(report: &Value, outcome: &str) -> u64 {
    let cells = report["cells"].as_array().unwrap();
    cells.iter().map(|cell| cell["steps"][outcome].as_u64().unwrap()).sum()
}

#[test]
fn axes_multiply_and_filters_choose() {
    let project = project(
        r#"
        targets = ["linux-gcc", "linux-cuda12", "mac-clang"]
        features = [[], ["all"], ["skips", "all"]]
        profiles = ["release", "debug"]
        cuda = [12.6, 12.10]
        gcc = ["12"]
        exclude = [{ os = "macos", feature = "skips" }, { has = "cuda", profile = "debug" }, { cuda = "12.6", feature = "plain" }]
        include = [{ target = "linux-cuda12", cuda = "12.6", profile = "debug" }, { target = "mac-clang", features = [] }]
        "#,
    );
    let all = [
        "linux-gcc+gcc12/release",
        "linux-gcc+gcc12/release/all",
        "linux-gcc+gcc12/debug",
        "linux-gcc+gcc12/debug/all",
        "linux-cuda12+cuda12.6+gcc12/release",
        "linux-cuda12+cuda12.10+gcc12/release",
        "linux-cuda12+cuda12.10+gcc12/release/all",
        "mac-clang/release",
        "mac-clang/debug",
        "linux-cuda12+cuda12.6/debug/plain",
    ];
    assert_eq!(listed(&project, ""), all);
    for (flags, chosen) in [
        ("--target linux-cuda12", &[4, 5, 6, 9][..]),
        ("--features plain", &[1, 3, 6, 9]),
        ("--features plain --no-default-features", &[9]),
        ("--profile debug --no-default-features", &[2, 8]),
        ("mac 12.10 --profile release", &[5, 6, 7]),
        ("--cell linux-gcc+gcc12/release --cell mac-clang/debug", &[0, 8]),
    ] {
        assert_eq!(listed(&project, flags), Vec::from_iter(chosen.iter().map(|&at| all[at])));
    }
    assert!(!project.path("target").exists());

    for (flags, complaint) in [
        ("--target mac-clnag", "did you mean `mac-clang`?"),
        ("--cell mac-clang/relase", "did you mean `mac-clang/release`?"),
        ("mac windows", "no cell's name contains `windows`"),
        ("--features broken", "no cell meets all of the filters"),
        ("--shard 0/2", "I from 1 to N"),
        ("--shard 3/2", "I from 1 to N"),
    ] {
        project.gpukiln(&format!("matrix {flags}")).exits(2).says(&[complaint]);
    }
}

#[test]
fn mistakes_in_the_table_are_placed() {
    for (matrix, complaint) in [
        ("targets = ['linux-gc']", "did you mean `linux-gcc`?"),
        ("target = ['linux-gcc']", "did you mean `targets`?"),
        ("features = [['plian']]", "did you mean `plain`?"),
        ("features = []", "`features = [[]]` is one set"),
        ("profiles = ['fast']", "unknown profile `fast`"),
        ("exclude = [{ feature = 'skip' }]", "did you mean `skips`?"),
        ("exclude = [{ boost = '1.80' }]", "unknown condition key `boost`"),
        ("cuda = ['12.6']", "no target in [matrix] has a version of cuda"),
        ("gcc = ['new']", "`new` is not a version"),
        ("include = [{ target = 'linux-gcc', clang = '18' }]", "no version of clang to replace"),
    ] {
        project(matrix).gpukiln("matrix").exits(2).says(&[complaint, "gpukiln.toml:", matrix]);
    }
    project("exclude = [{}]").gpukiln("matrix").exits(2).says(&["leaves no cell"]);
    Project::new(SOURCES).gpukiln("matrix").exits(2).says(&["has no [matrix]"]);
}

#[test]
fn each_cell_gets_its_own_verdict() {
    let project = project(
        r#"
        targets = ["host"]
        features = [["broken"], ["fails"], [], ["skips"], ["skips-all"]]
        include = [{ target = "absent" }, { target = "linux-cuda12", gcc = "15", features = ["cuda"] }]

        [lib.kernel]
        when = { feature = "cuda" }
        sources = "kernel.cu"
        "#,
    );
    project.edit("gpukiln.toml", "plain = []", "plain = []\ncuda = []");
    project.write("kernel.cu", "");
    let output = project.gpukiln("matrix --json").exits(1);
    let report = output.json();
    assert_eq!(
        column(&report, "status"),
        json!(["failed", "failed", "passed", "passed", "built", "unavailable", "unavailable"])
    );
    assert_eq!(column(&report, "skipped"), json!([0, 0, 0, 1, 1, 0, 0]));
    let reasons =
        ["broken.c failed", "first failed", "", "", "no device here", "no-such-compiler", "GCC 15"];
    for (cell, reason) in report["cells"].as_array().unwrap().iter().zip(reasons) {
        assert_eq!(cell["reason"].is_null(), reason.is_empty(), "{cell}");
        assert!(cell["reason"].as_str().unwrap_or_default().contains(reason), "{cell}");
    }

    let broken = &report["cells"][0];
    assert_eq!(broken["diagnoses"][0]["id"], "cuda-header-not-found");
    let command = broken["command"].as_str().unwrap();
    output.says(&["| broken.c:2:10: fatal error", "[cuda-header-not-found]", command]);
    project.gpukiln(command.strip_prefix("gpukiln ").unwrap()).exits(1).says(&["broken.c:2:10"]);

    project
        .gpukiln("matrix skips absent")
        .ok()
        .says(&["1 passed, 1 built, 0 failed, 1 unavailable"]);
    project.gpukiln("matrix skips absent --strict").exits(1).says(&["--strict allows no"]);
    project.gpukiln("matrix skips --strict").ok();
    project.gpukiln("matrix absent").ok().says(&["warning: no cell could be built here"]);

    let cut_short = project.gpukiln("matrix --fail-fast -j1 --json").exits(1).json();
    assert_eq!(column(&cut_short, "name"), json!(["host/release/broken"]));
    assert_eq!(strings(&cut_short["not_run"]).len(), 6);
}

#[test]
fn shared_work_is_done_once_and_then_not_at_all() {
    let project = project("targets = 'host'\nfeatures = [[], ['plain'], ['skips-all']]");
    let alone = project.gpukiln("matrix --cell host/release --no-cache --json").ok().json();
    project.gpukiln("clean --target host --profile release").ok();
    assert!(!project.path("target").exists());

    let first = project.gpukiln("matrix -j3 --json").ok().json();
    assert!(steps(&alone, "ran") >= 4);
    assert_eq!(steps(&first, "ran"), steps(&alone, "ran"));
    let second = project.gpukiln("matrix --json").ok().json();
    assert_eq!((steps(&second, "ran"), steps(&second, "cached")), (0, 0));

    project.write("demo.c", "int demo(void) { return 3; }\n");
    let third = project.gpukiln("matrix --json").exits(1).json();
    assert_eq!(column(&third, "status"), json!(["failed", "failed", "built"]));
}

#[test]
fn a_version_axis_installs_and_locks_that_version() {
    let project = project(
        r#"
        targets = ["linux-gcc"]
        gcc = ["12", "99"]
        include = [{ target = "mac-clang" }]

        [test.version]
        when = { target = "linux-gcc" }
        sources = "version.c"
        "#,
    );
    project.write("version.c", "int main(void) { return __GNUC__ != 12; }\n");
    project.gpukiln("matrix gcc12 --locked").exits(1).says(&["lock --target linux-gcc+gcc12"]);

    project.gpukiln("lock").ok();
    project.gpukiln("matrix gcc12 --locked").ok();
    let report = project.gpukiln("matrix --json").ok().json();
    assert_eq!(column(&report, "status"), json!(["passed", "unavailable", "built"]));
    assert_eq!(report["cells"][0]["tests"][1]["name"], "version");
    assert!(report["cells"][2]["reason"].as_str().unwrap().contains("cannot run here"));
}

#[test]
fn a_download_that_fails_is_a_failure() {
    let (mirror, requests) = serve(|stream| _ = stream.write_all(b"HTTP/1.1 404 Gone\r\n\r\n"));
    let project = project("targets = ['linux-gcc']").with_env("GPUKILN_CONDA_MIRROR", mirror);
    let home = project.scratch.path().join("empty-home");
    let report = project.with_env("GPUKILN_HOME", home).gpukiln("matrix --locked --json");
    assert_eq!(column(&report.exits(1).json(), "status"), json!(["failed"]));
    assert!(requests.load(SeqCst) > 0);
}
