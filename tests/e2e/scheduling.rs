//! What the cache saves, and when steps are allowed to start.

use std::fs;

use serde_json::Value;

use crate::support::{Project, strings};

const TWINS: &str = "
    //- gpukiln.toml
    [project]
    name = 'demo'
    [features]
    extra = []
    [lib.demo]
    kind = ['static']
    sources = ['a.c']
    [[lib.demo.variant]]
    when = { feature = 'extra' }
    sources = ['b.c']
    //- a.c
    #warning mind this
    int a = 1; // first
    //- b.c
    int b = 2;";

#[test]
fn results_are_shared_by_checkouts_and_features_and_an_equal_output_ends_the_rebuild() {
    let first = Project::new(TWINS);
    first.build("--target linux-gcc");
    let second = Project::in_folder("other", TWINS)
        .with_env("GPUKILN_CACHE_DIR", first.scratch.path().join("cache"));
    let output = second.gpukiln("build --json --target linux-gcc --features extra").ok();
    assert_eq!(strings(&output.json()["cached"]), ["compile:lib.demo:a.c.o"]);
    output.says(&["warning: #warning mind this"]);

    first.edit("a.c", "first", "second");
    assert_eq!(first.build("--target linux-gcc"), ["compile:lib.demo:a.c.o"]);
}

#[test]
fn the_cache_stays_within_its_limit_and_keeps_what_was_used_last() {
    let project = Project::new(TWINS).with_env("GPUKILN_CACHE_SIZE", "100k");
    let build = |value: u32| {
        project.write("a.c", &format!("char a[10000] = {{{value}}};\n"));
        project.build("--target linux-gcc")
    };
    for value in 1..=8 {
        assert!(!build(value).is_empty());
        let stats = project.gpukiln("cache stats --json").ok().json();
        assert!(stats["bytes"].as_u64().unwrap() <= 100_000, "{stats}");
        assert!(build(1).is_empty(), "what is in use stays");
    }
    assert!(!build(2).is_empty(), "what was used longest ago goes");
    assert_eq!(project.gpukiln("cache gc --max-size 0 --json").ok().json()["bytes"], 0);
}

/// A project of generators, each of which runs `script` with its name as `$1`.
fn generators(names: &[&str], script: &str) -> Project {
    let project = Project::new("");
    let table =
        |name| format!("[generate.{name}]\ncommand = ['./step', '{name}']\nstdout = '{name}.h'\n");
    let tables: String = names.iter().map(table).collect();
    let library = "[lib.demo]\nkind = ['static']\nsources = ['a.c']";
    project.write("gpukiln.toml", &format!("[project]\nname = 'demo'\n{library}\n{tables}"));
    project.write("a.c", "int a;\n");
    project.write("step", &format!("#!/bin/sh\n{script}\n"));
    project
}

/// Each step notes how many are running beside it. It lingers, so that one too many would be seen.
const COUNTED: &str = "touch $1.running; sleep 0.3; ls *.running | wc -l >>counts; rm $1.running";

/// The most steps that ran at once since this was last asked.
fn most_at_once(project: &Project) -> u32 {
    let most = project.read("counts").lines().map(|count| count.trim().parse().unwrap()).max();
    fs::remove_file(project.path("counts")).unwrap();
    most.unwrap()
}

#[test]
fn the_longest_step_of_the_last_build_goes_first_and_timings_name_it() {
    let project = generators(&["a", "b", "c"], "echo $1 >>order; [ $1 != c ] || sleep 1");
    project.build("--target linux-gcc -j1");
    assert_eq!(project.read("order"), "a\nb\nc\n");
    project.edit("step", ">>order", ">>again");
    let output = project.gpukiln("build --target linux-gcc -j1 --timings").ok();
    assert!(project.read("again").starts_with("c\n"));

    let slowest = output.stderr.lines().find(|line| line.trim().starts_with(char::is_numeric));
    assert!(slowest.unwrap().contains("c.h"), "{}", output.stderr);
    let trace = project.read("target/gpukiln/linux-gcc/release/work/trace.json");
    let trace: Value = serde_json::from_str(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.len(), 3);
    assert!(events.iter().all(|event| event["ph"] == "X" && event["dur"].is_u64()), "{trace}");
}

/// Each step waits until as many have started as the file `expected` says. A build that runs fewer at
/// once would wait forever, so the step fails after a minute.
const GATHERED: &str = "touch $1.started; n=0
    until [ $(ls *.started | wc -l) -ge $(cat expected) ]; do
        [ $((n += 1)) -lt 600 ] || exit 1
        sleep 0.1
    done";

#[test]
fn as_many_steps_run_at_once_as_jobs_memory_and_the_tokens_of_make_allow() {
    let project = generators(&["a", "b", "c", "d"], &format!("{GATHERED}\n{COUNTED}"));
    project.write("Makefile", "all:\n\t+\"$(GPUKILN)\" build --target linux-gcc -j3\n");
    for (command, expected) in [
        ("\"$GPUKILN\" build --target linux-gcc -j3", 3),
        ("make -j2", 2),
        ("GPUKILN_MEMORY=100k make -j3", 1),
    ] {
        project.write("expected", &expected.to_string());
        project.sh(&format!("rm -f *.started; echo '#' >>step; {command}")).ok();
        assert_eq!(most_at_once(&project), expected, "{command}");
    }
}

#[test]
fn a_killed_step_is_tried_again_alone() {
    let script = format!(
        "[ $1 != big ] || {{ [ -e tried ] || {{ touch tried; kill -9 $$; }}; }}\n{COUNTED}\n\
         [ $1 != big ] || tail -1 counts >beside"
    );
    let project = generators(&["big", "a", "b"], &script);
    project.gpukiln("build --target linux-gcc -j3").ok().says(&["trying it again alone"]);
    assert_eq!(project.read("beside").trim(), "1");

    project.write("step", "#!/bin/sh\nkill -9 $$\n");
    project.gpukiln("build --target linux-gcc").exits(1).says(&["killed even when it ran alone"]);
}

#[test]
fn equal_steps_in_flight_run_once() {
    let project = Project::new("");
    project.write("a.cu", "__global__ void kernel() {}\n");
    let twins = "[lib.one]\nsources = ['a.cu']\n[lib.two]\nsources = ['a.cu']\n";
    project.write("gpukiln.toml", &format!("[project]\nname = 'demo'\n{twins}"));
    let ran = project.build("--target linux-cuda12 --cuda-archs 80 -j4 --no-cache");
    for stage in ["cudafe++", "cicc compute_80", "ptxas sm_80"] {
        assert_eq!(ran.iter().filter(|id| id.ends_with(stage)).count(), 1, "{stage}: {ran:?}");
    }
}
