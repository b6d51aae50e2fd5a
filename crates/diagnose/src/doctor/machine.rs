//! The machine and its environment, whatever the target.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, Question, Version, files};
use gpukiln_engine::Watcher;

use super::Report;

/// The variables that choose tools or devices. No others are shown, as any might hold a secret.
const VARIABLES: &[&str] = &[
    "CC",
    "CXX",
    "CUDACXX",
    "CUDAHOSTCXX",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "NVCC_CCBIN",
    "LD_LIBRARY_PATH",
    "OCL_ICD_VENDORS",
    "SDKROOT",
    "DEVELOPER_DIR",
    "MACOSX_DEPLOYMENT_TARGET",
];

pub fn describe(report: &mut Report, env: &Env, project: Option<&Utf8PathBuf>) {
    let host = env.host();
    let kernel = env.which("uname").and_then(|uname| output(&uname, "-sr", env));
    let kernel = kernel.map(|kernel| format!(" ({})", kernel.trim())).unwrap_or_default();
    report.add("Machine", "gpukiln", env!("CARGO_PKG_VERSION"));
    report.add("Machine", "system", format!("{} {}{kernel}", host.os, host.arch));
    report.add("Machine", "project", project.map_or("none", |root| root.as_str()));
    let inputs = match Watcher::find(env) {
        Ok(_) => "watched: gpukiln sees every file that a step uses".to_owned(),
        Err(why) => format!(
            "asked of the tools, and a step that cannot say runs every time; watching is off, as {why}"
        ),
    };
    report.add("Machine", "inputs", inputs);
    for (name, value) in VARIABLES.iter().filter_map(|name| Some((name, env.get(name)?))) {
        report.add("Machine", name, value);
    }
}

/// Lists the CUDA toolkits that a Makefile or CMake would meet, which ought to be just one, and
/// returns their releases.
pub fn check_toolkits(report: &mut Report, env: &Env) -> Vec<Version> {
    let on_path =
        env.which_all("nvcc").into_iter().chain(env.which("ptxas")).map(|it| ("PATH", it));
    let roots =
        ["CUDA_HOME", "CUDA_PATH"].map(|name| Some((name, env.path(name)?.join("bin/nvcc"))));
    let named = env.get("CUDACXX").and_then(|name| env.which(name)).map(|nvcc| ("CUDACXX", nvcc));

    let mut toolkits: Vec<(Version, Utf8PathBuf)> = Vec::new();
    for (origin, program) in on_path.chain(roots.into_iter().flatten()).chain(named) {
        let real = files::real_path(&program);
        if toolkits.iter().any(|(_, seen)| files::real_path(seen) == real) {
            continue;
        }
        let Some(release) = release(&program, env) else {
            let cure =
                format!("point {origin} at a whole CUDA toolkit, or leave this one out of it");
            report.warn(format!("{origin} leads to {program}, which does not run"), cure);
            continue;
        };
        let is_new = toolkits.iter().all(|(seen, _)| *seen != release);
        if is_new || program.file_name() != Some("ptxas") {
            report.add("CUDA toolkits", &release, format!("{program} (from {origin})"));
            toolkits.push((release, program));
        }
    }
    if let Some((first, program)) = toolkits.first()
        && let Some((second, other)) = toolkits.iter().find(|(release, _)| release != first)
    {
        report.warn(
            format!("CUDA toolkits are mixed: {program} is {first}, but {other} is {second}"),
            "keep one toolkit's `bin` on PATH and point CUDA_HOME at it; gpukiln keeps to one \
             toolkit, but other build systems take parts of both",
        );
    }
    let mut folders = env.get("LD_LIBRARY_PATH").unwrap_or_default().split(':').map(Utf8Path::new);
    if let Some(stubs) = folders.find(|it| it.ends_with("stubs") && it.join("libcuda.so").exists())
    {
        report.warn(
            format!("LD_LIBRARY_PATH has {stubs}, whose libraries cannot run anything"),
            "take it off; stubs are for linking, through LIBRARY_PATH or -L",
        );
    }
    toolkits.into_iter().map(|(release, _)| release).collect()
}

fn release(program: &Utf8Path, env: &Env) -> Option<Version> {
    Version::leading(output(program, "--version", env)?.split_once("release ")?.1)
}

fn output(program: &Utf8Path, flag: &str, env: &Env) -> Option<String> {
    let answer = Question { program, args: &[flag.to_owned()], env: env.all(), stdin: "" }.ask();
    answer.ok().filter(|answer| answer.success).map(|answer| answer.stdout)
}
