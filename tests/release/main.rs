//! The ways of getting gpukiln, followed as the manual gives them.
//!
//! These run cargo in the repository's own target folder, so that no dependency is compiled twice.
//! That replaces the binary which other tests run, which is why they are a program of their own.

#[expect(dead_code, reason = "most of it serves the end-to-end tests")]
#[path = "../e2e/support.rs"]
mod support;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::support::{Output, Project, repository, run};

const NOBODY: u32 = 65534;

/// A scratch project with nothing in it, and the sole use of the target folder.
fn empty_folder() -> (Project, MutexGuard<'static, ()>) {
    static TARGET: Mutex<()> = Mutex::new(());
    let project = Project::new("").with_env("CARGO_TARGET_DIR", target_dir());
    project.sh("rm gpukiln.lock").ok();
    (project, TARGET.lock().unwrap_or_else(PoisonError::into_inner))
}

fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// The blocks of code in one language on a page of the manual.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    let fence = format!("```{language}\n");
    text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// The repository's `[profile]` table, with which its compiled dependencies serve elsewhere too.
fn profiles() -> String {
    let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    manifest[manifest.find("[profile.").unwrap()..].to_owned()
}

/// Installs with these further arguments. Returns the program.
fn cargo_install(project: &Project, arguments: &str) -> PathBuf {
    project.sh(&format!("cargo install --locked --root ../tools {arguments}")).ok();
    project.path("../tools/bin/gpukiln")
}

/// Runs `init` and `build` as someone who is not root and has never used gpukiln.
fn first_build(project: &Project, gpukiln: &Path) -> Output {
    let home = project.scratch.path().join("home");
    fs::create_dir(&home).unwrap();
    let is_root = project.sh("id -u").ok().stdout == "0\n";
    if is_root {
        project.sh(&format!("chown -R {NOBODY}:{NOBODY} ..")).ok();
    }
    let as_user = |command: &mut Command| {
        for name in ["GPUKILN_HOME", "GPUKILN_CACHE_DIR", "XDG_CACHE_HOME", "TMPDIR"] {
            command.env_remove(name);
        }
        command.env("HOME", &home).env("PATH", "/usr/bin:/bin");
        run(if is_root { command.uid(NOBODY).gid(NOBODY) } else { command })
    };
    as_user(&mut project.tool(gpukiln, "init")).ok();
    let output = as_user(&mut project.tool(gpukiln, "build --out out")).ok();
    project.sh("readelf -S out/lib/libproject.so").ok().says(&[".nv_fatbin"]);
    assert!(home.join(".cache/gpukiln/home/prefixes").is_dir());
    output
}

#[test]
fn the_readmes_commands_work() {
    let (project, _turn) = empty_folder();
    let tools = project.scratch.path().join("tools");
    let project = project.with_env("CARGO_INSTALL_ROOT", &tools);
    let text = blocks("README.md", "sh").concat();
    let lines = text.lines().map(|line| line.split(" #").next().unwrap().trim());
    // `cargo test` is running.
    let commands: Vec<&str> = lines.filter(|line| *line != "cargo test").collect();
    assert!(commands.len() >= 4);
    for command in commands {
        let quickly = command.replace("cargo install", "cargo install --debug");
        let folder = if command.starts_with("cargo") { repository() } else { &project.root };
        let script = format!("PATH='{}/bin':$PATH; {quickly}", tools.display());
        run(project.tool("sh", "-ec").arg(script).current_dir(folder)).ok();
    }
    project.sh("ls target/gpukiln/linux-cuda12/release/out/lib").ok().says(&["libproject.so"]);
}

#[test]
#[ignore = "takes a minute or more; .ci/run runs it"]
fn the_crates_archives_build_anywhere_and_serve_a_new_user() {
    let (project, _turn) = empty_folder();
    run(project
        .tool("cargo", "package --locked --no-verify --allow-dirty")
        .current_dir(repository()))
    .ok();
    // The archives stand in for the registry that they would be published to.
    let mut settings = profiles() + "\n[patch.crates-io]\n";
    let libraries = fs::read_dir(repository().join("crates")).unwrap();
    let libraries = libraries.map(|it| format!("gpukiln-{}", it.unwrap().file_name().display()));
    for name in libraries.chain(["gpukiln".to_owned()]) {
        let archive = format!("package/{name}-{}.crate", env!("CARGO_PKG_VERSION"));
        let folder = format!("../crates/{name}");
        project.sh(&format!("mkdir -p {folder}")).ok();
        let mut unpack = project.tool("tar", &format!("-C {folder} --strip-components 1 -xzf"));
        run(unpack.arg(target_dir().join(archive))).ok();
        assert!(project.read(&format!("{folder}/LICENSE")).contains("MIT"));
        settings += &format!("{name}.path = '{}'\n", project.path(&folder).display());
    }

    project.write("../settings.toml", &settings);
    let gpukiln =
        cargo_install(&project, "--debug --config ../settings.toml --path ../crates/gpukiln");
    project.sh("rm -r ../crates").ok();
    let output = first_build(&project, &gpukiln).stderr;
    let (_, cuda) = output.split_once("Installing cuda (cuda-nvcc-impl 12.9").expect(&output);
    let [size, licence] = [0, 1].map(|line| cuda.lines().nth(line).unwrap());
    assert!(size.contains("MB from conda-forge") && licence.contains("NVIDIA's, and its licence"));
}

/// With a second one, `cargo install --git` would ask which is meant.
#[test]
fn one_package_has_a_program() {
    let (project, _turn) = empty_folder();
    let mut metadata = project.tool(env!("CARGO"), "metadata --no-deps --format-version 1");
    let workspace = run(metadata.current_dir(repository())).ok().json();
    let packages = workspace["packages"].as_array().unwrap().iter();
    let with_programs = packages.filter(|package| {
        package["targets"].as_array().unwrap().iter().any(|target| target["kind"][0] == "bin")
    });
    assert_eq!(Vec::from_iter(with_programs.map(|package| &package["name"])), ["gpukiln"]);
}

#[test]
#[ignore = "compiles every dependency again, optimised, and takes the last commit"]
fn the_repository_installs_from_its_url_and_serves_a_new_user() {
    let (project, _turn) = empty_folder();
    let gpukiln = cargo_install(&project, &format!("--git 'file://{}'", repository().display()));
    first_build(&project, &gpukiln);
}

#[test]
#[ignore = "compiles every dependency again, optimised"]
fn the_wheel_and_the_archive_serve_a_machine_with_an_old_glibc_and_no_rust() {
    let (project, _turn) = empty_folder();
    let mut dist = project.tool(repository().join("tools/dist"), "");
    run(dist.arg(project.path("../dist")).env("GPUKILN", support::GPUKILN)).ok();
    project.sh("python3 -m venv ../uv; ../uv/bin/pip install uv").ok();

    let ways = blocks("docs/install.md", "sh").pop().unwrap();
    let script = format!(
        "cd ..; export PATH=$PWD/uv/bin:/usr/bin:/bin HOME=$PWD/user; unset XDG_DATA_HOME XDG_BIN_HOME
         if command -v cargo; then exit 1; fi
         {ways}
         uv/bin/gpukiln --version; user/.local/bin/gpukiln --version; mv gpukiln-*/gpukiln plain"
    );
    let answer = concat!("gpukiln ", env!("CARGO_PKG_VERSION"));
    assert_eq!(project.sh(&script).ok().stdout.matches(answer).count(), 3);
    project.sh("readelf -d ../plain").ok().never_says(&["RUNPATH", "RPATH"]);
    project.sh("ls ../dist").ok().says(&["manylinux_2_28"]);
    first_build(&project, &project.path("../plain"));

    // The loader and the C library of the sysroot are those of glibc 2.28 itself.
    let setup = project.gpukiln("setup --json").ok().json();
    let root = setup["prefixes"]["compiler"].as_str().unwrap();
    let old = format!(
        "lib=$(echo '{root}'/*/sysroot/lib64); $lib/ld-linux-*.so.? $lib/libc.so.6 | grep 'version 2.28'
         $lib/ld-linux-*.so.? --library-path \"$lib:{root}/lib\" ../plain inspect out/lib/libproject.so"
    );
    project.sh(&old).ok().says(&["made by CUDA"]);
}

#[test]
fn another_repository_gets_its_own_xtask_from_three_lines() {
    let (project, _turn) = empty_folder();
    let last = |language| blocks("docs/rust.md", language).pop().unwrap();
    project.write("xtask/src/main.rs", &last("rust"));
    assert_eq!(project.read("xtask/src/main.rs").lines().count(), 3);
    project.write(".cargo/config.toml", &last("toml"));
    project.write(
        "Cargo.toml",
        &format!("workspace = {{ members = ['xtask'], resolver = '3' }}\n{}", profiles()),
    );
    project.add(&format!(
        "//- xtask/Cargo.toml
package = {{ name = 'xtask', version = '0.1.0', edition = '2024' }}
dependencies.gpukiln.path = '{}'
//- native/CMakeLists.txt
cmake_minimum_required(VERSION 3.16)
project(native C)
add_executable(app main.c)
//- native/main.c
int main(void) {{ return 5; }}",
        env!("CARGO_MANIFEST_DIR")
    ));
    for (lock, folder) in [("Cargo.lock", "."), ("gpukiln.lock", "native")] {
        fs::copy(repository().join(lock), project.path(folder).join(lock)).unwrap();
    }
    project.sh("cd native; cargo xtask init").ok();
    // The part's compiles come back to this other program, as CMake's launcher.
    project
        .sh("cd native; cargo xtask build --out ../out; cargo xtask cache stats")
        .ok()
        .says(&["misses   1"]);
    project.sh("out/bin/app").exits(5);
}
