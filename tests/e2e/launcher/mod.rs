//! `gpukiln launch` is the compiler, only faster.

mod keys;
mod oracle;

use crate::support::Project;

/// A managed target's programs, as `setup` names them.
fn tool(target: &str, name: &str) -> String {
    let project = Project::new("//- gpukiln.toml\nproject.name = 'p'\nlib.p.sources = 'k.*'");
    project.write(if target.contains("cuda") { "k.cu" } else { "k.c" }, "");
    let setup = project.gpukiln(&format!("setup --json --target {target}")).ok().json();
    setup["tools"][name].as_str().unwrap().to_owned()
}

/// The hits and the misses so far.
fn counts(project: &Project) -> (u64, u64) {
    let stats = project.gpukiln("cache stats --json").ok().json();
    (stats["hits"].as_u64().unwrap(), stats["misses"].as_u64().unwrap())
}
