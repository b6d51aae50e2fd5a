//! gpukiln as a library, through the real crate in `examples/rust`.

use crate::support::{Project, repository, run};

#[test]
fn a_crate_builds_the_core_without_the_installer_or_the_command_line() {
    let project = Project::new("");
    // Without the installer, the library uses what the command has installed.
    run(project.command("setup --locked --target linux-gcc").current_dir(repository())).ok();
    let cargo = |line: &str| {
        run(project
            .tool(env!("CARGO"), &format!("{line} --locked --package kiln-example"))
            .current_dir(repository()))
        .ok()
    };

    cargo("tree --edges normal,build").says(&["gpukiln"]).never_says(&["rattler", "clap", "tokio"]);
    assert_eq!(cargo("run --example sum").stdout, "sum 7, from GCC 13 and GCC 13\n");
    cargo("build --example sum").never_says(&["Compiling"]);
}

#[test]
fn three_lines_give_a_crate_the_ptx_of_its_kernel() {
    let project = Project::new("").with_env("GPUKILN_TARGET", "linux-cuda12");
    // With no manifest, this installs what the user's own lock names, as the build script needs it.
    project.gpukiln("exec --target linux-cuda12 -- true").ok();
    let cargo = |line: &str| {
        let line = format!(
            "run --locked --package ptx-example --example saxpy --no-default-features {line}"
        );
        run(project.tool(env!("CARGO"), &line).current_dir(repository())).ok()
    };

    let example = repository().join("examples/ptx");
    assert_eq!(std::fs::read_to_string(example.join("build.rs")).unwrap().lines().count(), 3);
    cargo("-- --print").says(&[".target sm_75", ".entry saxpy"]);
    cargo("-- --print").never_says(&["Compiling"]);
    assert!(!example.join("gpukiln.lock").exists() && !example.join("target").exists());
}
