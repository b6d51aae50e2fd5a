//! Files for builds and tools that do not run gpukiln.

mod compile_commands;
mod consumer;
mod make;
mod starter;

use crate::support::Project;

/// The folder of a managed tool's programs. `dependency` is its line in `[dependencies]`.
fn managed_tool(name: &str, dependency: &str) -> String {
    let project = Project::new(&format!(
        r#"
        //- gpukiln.toml
        project.name = "tools"
        dependencies.{name} = {dependency}
        generate.nothing = {{ command = ["true"], stdout = "nothing", uses = ["{name}"] }}
        "#
    ));
    let setup = project.gpukiln("setup --target linux-gcc --json").ok().json();
    let prefixes = setup["prefixes"].as_object().unwrap();
    let (_, prefix) = prefixes.iter().find(|(part, _)| part.ends_with(name)).unwrap();
    format!("{}/bin", prefix.as_str().unwrap())
}

fn cmake() -> String {
    managed_tool("cmake", r#"{ conda = "cmake", tool = true }"#)
}
