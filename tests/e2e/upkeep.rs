//! `gpukiln toolchain`: listing what is installed, and removing it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::locking::locked_with_empty_home;
use crate::support::Project;

fn installed(project: &Project) -> Vec<Value> {
    let list = project.gpukiln("toolchain list --json").ok().json();
    list["installed"].as_array().unwrap().clone()
}

#[test]
fn what_has_not_been_used_lately_is_removed_with_its_download() {
    let project = locked_with_empty_home();
    assert_eq!(installed(&project), [""; 0]);
    project.build("");
    project.gpukiln("toolchain list").ok().says(&[
        "dep-headers-",
        "used today",
        "opencl-headers 20",
    ]);

    let age = "touch -d '40 days ago' \"$GPUKILN_HOME\"/prefixes/*/.gpukiln-complete";
    project.sh(age).ok();
    assert_eq!(installed(&project)[0]["days_unused"], 40);
    project.build("");
    let remove = || project.gpukiln("toolchain remove --unused-for 30 --json").ok().json();
    assert_eq!(remove()["removed"], json!([]), "a build with nothing to do is a use");

    project.sh(age).ok();
    let (listed, removal) = (installed(&project).remove(0), remove());
    assert_eq!(removal["removed"], json!([listed["name"]]));
    assert!(removal["bytes"].as_u64() >= listed["bytes"].as_u64(), "{removal} {listed}");
    project.sh("find \"$GPUKILN_HOME\"").ok().never_says(&["opencl-headers", "cl_version.h"]);

    project.edit("main.c", "0;", "7;");
    project.gpukiln("build --out out").ok().says(&["Installing dep-headers"]);
    project.sh("out/bin/app").exits(7);
}

#[test]
fn what_is_in_use_stays_and_a_wrong_name_removes_nothing() {
    let project = locked_with_empty_home();
    let mut user = project.command("exec -q -- sh -c 'echo started; read line'");
    let mut user = user.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(user.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    project.gpukiln("toolchain remove --all").exits(1).says(&["which is in use"]);
    drop(user.stdin.take());
    user.wait().unwrap();

    let name = installed(&project)[0]["name"].as_str().unwrap().to_owned();
    project.gpukiln(&format!("toolchain remove {name} ../packages")).exits(2).says(&["unknown"]);
    project.gpukiln("toolchain remove").exits(2);
    project.gpukiln("build --offline").ok();
    project.gpukiln(&format!("toolchain remove {name}")).ok();
    assert!(installed(&project).iter().all(|left| left["name"] != name));
}

#[test]
fn what_else_lies_in_the_home_or_the_cache_stays() {
    let project = locked_with_empty_home();
    project.build("");
    let cache = project.gpukiln("cache stats --json").ok().json()["dir"].to_string();
    let places =
        format!("\"$GPUKILN_HOME\"/packages/mine \"$GPUKILN_HOME\"/prefixes/mine {cache}/files");
    project
        .sh(&format!("for it in {places}; do mkdir -p \"$it\"; echo > \"$it/notes\"; done"))
        .ok();
    project.gpukiln("toolchain remove --all").ok();
    project.gpukiln("cache gc --max-size 0").ok();
    project.sh(&format!("for it in {places}; do test -f \"$it/notes\"; done")).ok();
}
