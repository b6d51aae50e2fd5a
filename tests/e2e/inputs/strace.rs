//! strace is the judge: no step reads a file that is missing from its record.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::support::{GPUKILN, Project, run, strings};

/// What the manual says is not recorded.
const UNRECORDED: &str = "^/(proc|sys|dev)/|^/etc/(ld\\.so|passwd|group|nsswitch|localtime|.*release|debian)|\
    /os-release$|/locale|/gconv/|/zoneinfo/|/__pycache__/|/lib(c|m|dl|pthread|rt|util)\\.so\\.\\d$|\
    /prefixes/|/probes-";

/// What one thread of gpukiln started, with all that that started in turn.
#[derive(Default)]
struct Work {
    /// Real paths.
    read: BTreeSet<PathBuf>,
    written: BTreeSet<PathBuf>,
}

/// The work of each step that ran, in order. A step has a thread, and a lone job runs one at a time.
fn observe(log: &str) -> Vec<Work> {
    let started = Regex::new(r"^(?:<\.\.\. )?(?:clone3?|v?fork)\b.*= (\d+)$").unwrap();
    let opened = Regex::new(r"^open(?:at)?\(.*, (O_[A-Z_|]+).*= \d+<(/.*)>$").unwrap();
    let executed = Regex::new(r#"^execve\("(/[^"]*)".*= 0$"#).unwrap();
    let mut waiting: BTreeMap<&str, &str> = BTreeMap::new();
    let mut calls = vec![];
    for (id, call) in log.lines().filter_map(|line| line.split_once(' ')) {
        match (call.trim_start().strip_suffix(" <unfinished ...>"), call.split_once(" resumed>")) {
            (Some(start), _) => _ = waiting.insert(id, start),
            (_, Some((_, rest))) => {
                calls.push((id, waiting.remove(id).unwrap_or_default().to_owned() + rest))
            }
            _ => calls.push((id, call.trim_start().to_owned())),
        }
    }
    let births = calls.iter().filter_map(|(id, call)| {
        Some((started.captures(call)?.get(1)?.as_str(), (*id, call.contains("CLONE_THREAD"))))
    });
    let parents: BTreeMap<&str, (&str, bool)> = births.collect();

    let mut works: Vec<(&str, Work)> = vec![];
    for (id, call) in &calls {
        let line = std::iter::successors(Some(*id), |id| Some(parents.get(id)?.0));
        let line: Vec<&str> = line.take_while(|id| parents.contains_key(id)).collect();
        // gpukiln's own threads read for themselves, and its main thread starts only probes.
        let Some(thread) = line.last().filter(|thread| parents[*thread].1) else { continue };
        if line.iter().all(|id| parents[id].1) {
            continue;
        }
        if works.last().is_none_or(|(last, _)| last != thread) {
            works.push((thread, Work::default()));
        }
        let work = &mut works.last_mut().unwrap().1;
        if let Some((_, [flags, path])) = opened.captures(call).map(|found| found.extract()) {
            let is_read = flags.starts_with("O_RDONLY") && !work.written.contains(Path::new(path));
            if is_read { &mut work.read } else { &mut work.written }.insert(path.into());
        }
        work.read
            .extend(executed.captures(call).and_then(|found| fs::canonicalize(&found[1]).ok()));
    }
    works.into_iter().map(|(_, work)| work).collect()
}

fn check(project: &Project, flags: &str) {
    project.gpukiln(&format!("setup {flags}")).ok();
    let traced = "open,openat,execve,clone,clone3,fork,vfork";
    let mut strace =
        project.tool("strace", &format!("-f -qq -y -o ../log -e signal=none -e {traced}"));
    let build = format!("build --tests -j1 --json --inputs ../inputs.json {flags}");
    let ran = strings(&run(strace.arg(GPUKILN).args(build.split(' '))).ok().json()["ran"]);
    let records: Value = serde_json::from_str(&project.read("../inputs.json")).unwrap();
    let works = observe(&project.read("../log"));
    assert_eq!(works.len(), ran.len(), "{ran:?}");

    let (unrecorded, cache) =
        (Regex::new(UNRECORDED).unwrap(), project.scratch.path().join("cache"));
    let mut compared = 0;
    for (id, work) in ran.iter().zip(works) {
        let recorded = ["read", "wrote"].into_iter().flat_map(|kind| strings(&records[id][kind]));
        let recorded: BTreeSet<PathBuf> =
            recorded.flat_map(|it| project.path(&it).canonicalize()).collect();
        // A CMake part's build folder is its own.
        let own = id.strip_prefix("cmake:").map(|name| format!("/work/cmake/{name}/"));
        let counts = |file: &&PathBuf| {
            let name = file.to_str().unwrap();
            let is_own =
                own.as_ref().is_some_and(|own| name.contains(own)) || file.starts_with(&cache);
            file.is_file() && !unrecorded.is_match(name) && !is_own
        };
        let missing: Vec<_> =
            work.read.iter().filter(counts).filter(|it| !recorded.contains(*it)).collect();
        assert!(missing.is_empty(), "{id} read {missing:?}");
        assert_eq!(records[id]["doubt"], Value::Null, "{id}");
        compared += work.read.iter().filter(counts).count();
    }
    assert!(compared >= ran.len(), "strace showed too little");
}

#[test]
fn the_core() {
    check(&Project::core(), "--target linux-cuda12 --cuda-archs 80");
}

const PROJECT: &str = r##"
    //- gpukiln.toml
    project.name = "demo"
    check.HAVE_COS = { header = "math.h", function = "cos", libs = ["m"] }
    check.HAVE_NOTHING.header = "nothing.h"
    generate.table = { command = ["sh", "tools/table.sh"], stdout = "table.h" }
    generate.twice = { command = ["${bin.tool}"], stdout = "twice.h" }
    cmake.part = { dir = "part", libs = ["part"] }
    bin.tool.sources = "tools/tool.c"
    lib.demo = { sources = "demo.cpp", cxxflags = ["@flags"], ldflags = ["-Wl,--version-script=map"] }
    bin.app = { sources = ["main.c", "blob.S"], uses = ["demo", "part"], ldflags = ["-lm"] }
    //- tools/table.sh
    . tools/shared.sh; awk '{ print "#define " $0 }' data/*
    //- tools/shared.sh
    //- tools/tool.c
    #include <stdio.h>
    int main(void) { return printf("#define FIRST %d\n", fgetc(fopen("data/one", "r"))) < 0; }
    //- data/one
    ONE 1
    //- flags
    -O1
    //- map
    { global: *; };
    //- demo.cpp
    #include <string>
    extern "C" int length() { return std::string("a").size(); }
    //- blob.S
    .section .note.GNU-stack
    .data
    .incbin "data/one"
    //- main.c
    #include "table.h"
    #include "twice.h"
    int length(void), part(void);
    int main(void) { return length() + part() + ONE + FIRST; }
    //- outside.h
    #define OUTSIDE 1
    //- part/CMakeLists.txt
    cmake_minimum_required(VERSION 3.20)
    project(part C)
    file(READ ../data/one text)
    add_custom_command(OUTPUT made.c COMMAND cp ${PROJECT_SOURCE_DIR}/../outside.h made.c)
    add_library(part part.c made.c)
    //- part/part.c
    #include "../outside.h"
    int part(void) { return OUTSIDE; }
"##;

#[test]
fn a_project_with_every_kind_of_step() {
    for target in ["linux-gcc", "linux-clang"] {
        check(&Project::new(PROJECT), &format!("--target {target}"));
    }
}

#[test]
fn the_systems_own_compiler() {
    let project = Project::new(PROJECT);
    project
        .sh("sed -i '/^cmake/d; s/, \"part\"//' gpukiln.toml; sed -i 's/ + part()//' main.c")
        .ok();
    check(&project, "--target host");
}
