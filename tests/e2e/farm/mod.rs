//! Remote execution, against the real BuildBox.

mod access;
mod buildbox;
mod proxy;
mod same_results;
mod sharing;
mod troubles;

use std::path::PathBuf;
use std::sync::LazyLock;

use self::buildbox::BuildBox;
use crate::support::{Output, Project, strings};
use crate::tools;

const EXECUTOR: &str = "GPUKILN_REMOTE_EXECUTOR";

const THREE_FILES: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    default-target = "linux-gcc"

    [bin.demo]
    sources = ["main.c", "one.c", "two.c"]
    //- words.h
    #define ONE "canary-1"
    //- one.c
    #include "words.h"
    const char *one(void) { return ONE; }
    //- two.c
    const char *two(void) { return "canary-2"; }
    //- main.c
    #include <stdio.h>
    const char *one(void), *two(void);
    int main(void) { printf("%s %s", one(), two()); }
"#;

fn buildbox(jobs: usize) -> BuildBox {
    static BWRAP: LazyLock<PathBuf> = LazyLock::new(|| tools::installed("bwrap"));
    BuildBox::start(&BWRAP, jobs)
}

fn address(port: u16) -> String {
    format!("grpc://127.0.0.1:{port}")
}

/// Where a step runs does not depend on how busy the machine is.
fn using(project: Project, port: u16) -> Project {
    let project = project.with_env(EXECUTOR, address(port)).with_env("GPUKILN_NO_LOCAL_HELP", "1");
    project.with_env("GPUKILN_REMOTE_EXECUTOR_TIMEOUT", "120")
}

fn three_files(port: u16) -> Project {
    using(Project::new(THREE_FILES), port)
}

/// Builds [`THREE_FILES`], and checks that the program is right and that at most this one warning
/// came. Returns how many steps ran remotely.
#[track_caller]
fn check(project: &Project, flags: &str, warning: Option<&str>) -> usize {
    let output = project.gpukiln(&format!("build --out out --json -v {flags}")).ok();
    assert_eq!(project.sh("out/bin/demo").ok().stdout, "canary-1 canary-2");
    let warnings = output.stderr.matches("warning:").count();
    assert_eq!(warnings, usize::from(warning.is_some()), "{}", output.stderr);
    remote(&output.says(warning.as_slice()).never_says(&["sesame"])).len()
}

fn remote(output: &Output) -> Vec<String> {
    let mut ids = strings(&output.json()["remote"]);
    ids.sort();
    ids
}
