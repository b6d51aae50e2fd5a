//! macOS targets. No Mach-O file can run here, so these tests read what was built.

mod cross;
mod on_a_mac;
mod parts;
mod porting;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Project, strings};

const SYSTEM: &str = "/usr/lib/libSystem.B.dylib";

/// A project whose fixture goes on from within the manifest's `[project]`.
fn demo(fixture: &str) -> Project {
    Project::new(&format!("//- gpukiln.toml\n[project]\nname = 'demo'\nversion = '1.0.0'{fixture}"))
}

fn set(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(|name| name.to_string()).collect()
}

/// The commands of a build, each on one line.
#[track_caller]
fn planned(project: &Project, flags: &str) -> Vec<String> {
    let plan = project.gpukiln(&format!("plan --json {flags}")).ok().json();
    plan["steps"].as_array().unwrap().iter().map(|step| strings(&step["argv"]).join(" ")).collect()
}

/// Where the cross toolchain has this part, once it is installed.
fn cross_part(name: &str) -> &'static str {
    static SETUP: LazyLock<Value> =
        LazyLock::new(|| Project::core().gpukiln("setup --target mac-clang --json").ok().json());
    SETUP["prefixes"][name].as_str().unwrap()
}
