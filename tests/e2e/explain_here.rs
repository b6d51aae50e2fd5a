//! What `explain` learns from its tables and from the machine. The logs are those of real tools.

use serde_json::{Value, json};

use crate::support::Project;

/// Runs `script`, which must fail, and explains its log.
fn explained(project: &Project, script: &str, flags: &str) -> Value {
    let script =
        format!("if ({script}) > log 2>&1; then exit 9; fi; $GPUKILN explain --json {flags} log");
    project.sh(&script).ok().json()
}

fn assert_says(found: &Value, field: &str, part: &str) {
    assert!(
        found["diagnoses"][0][field].to_string().contains(part),
        "{field} lacks {part}: {found:#}"
    );
}

/// The folder of a managed toolkit.
fn toolkit(project: &Project, target: &str) -> String {
    let setup = project.gpukiln(&format!("setup --json --target {target}")).ok().json();
    setup["tools"]["nvcc"].as_str().unwrap().strip_suffix("/bin/nvcc").unwrap().to_owned()
}

#[test]
fn the_first_error_is_shown_where_no_cause_is_known() {
    let project = Project::new(
        "//- Makefile
         all: ; @echo 'sh: 1: git: not found'; seq 9; cc -Werror -c src/a.c
         //- src/a.c
         int f(void) { return 1; }
         int g(void) { return cuont; }
         int h(void) { return other; }
         //- run.py
         import json
         def main(): return 1 / 0
         main()",
    );
    let found = explained(&project, "make", "");
    assert_eq!(found["diagnoses"], json!([]));
    let first = &found["first_error"];
    assert_eq!(
        (&first["file"], &first["file_line"], &first["own"]),
        (&json!("src/a.c"), &json!(2), &json!(true))
    );
    let shown = ["first error", "src/a.c:2", "cuont", "project's own"];
    project.gpukiln("explain log").ok().says(&shown);
    project.gpukiln("exec --target host -- make").exits(2).says(&shown);
    assert_eq!(explained(&project, "python3 run.py", "")["first_error"]["file_line"], 2);
    assert_eq!(explained(&project, "echo all is well; false", "")["first_error"], json!(null));
}

#[test]
fn a_name_that_cuda_has_removed_ends_with_a_command_that_builds() {
    let project = Project::new(
        "//- Makefile
         a.o: a.cu; nvcc -c a.cu
         //- a.cu
         int main() { return cudaThreadSynchronize(); }",
    );
    let failed = project.gpukiln("exec --json --target=linux-cuda13 -- make").exits(2).json();
    assert_says(&failed, "cause", "last in CUDA 12.9, and this is 13.0");
    assert_says(&failed, "fix", "cudaDeviceSynchronize");
    let command = failed["diagnoses"][0]["command"].as_str().unwrap();
    assert_eq!(command, "gpukiln exec --json --target linux-cuda12 -- make");

    let plain = explained(&project, "eval \"$($GPUKILN env --target linux-cuda13)\"; make", "");
    let command = plain["diagnoses"][0]["command"].as_str().unwrap();
    project.sh(&format!("{}; test -f a.o", command.replace("gpukiln", "$GPUKILN"))).ok();
}

#[test]
fn the_toolkit_that_would_do_is_found_and_nothing_is_run() {
    let project = Project::new("//- gpukiln.toml\nproject = { name = 'demo' }");
    let [old, new] = ["linux-cuda12.0", "linux-cuda12"].map(|it| toolkit(&project, it));
    let script = format!(
        "touch a.cu; export PATH={old}/bin:$PATH:{new}/bin; nvcc -arch=sm_120 -c a.cu > log 2>&1 || true
         strace -f -e trace=execve -o calls $GPUKILN explain --json --here log; test $(grep -c execve calls) = 1"
    );
    let found = project.sh(&script).ok().json();
    assert_says(&found, "here", "The nvcc on PATH is CUDA 12.0");
    assert_says(&found, "fix", &format!("export CUDA_HOME={new};"));
    let elsewhere = project.gpukiln("explain --json log").ok().json();
    assert_eq!(elsewhere["diagnoses"][0]["here"], json!([]));
}

#[test]
fn an_empty_submodule_and_a_pointer_are_causes_only_where_they_are_so() {
    let project = Project::new(
        "//- .gitmodules
         [submodule \"vec\"]
         path = libs/vec
         //- .git/HEAD
         //- a.c
         #include \"vec/vec.h\"
         //- data.a
         version https://git-lfs.github.com/spec/v1",
    );
    let compile = "mkdir -p libs/vec; cc -Ilibs -c a.c";
    assert_eq!(explained(&project, compile, "")["diagnoses"], json!([]));
    let found = explained(&project, compile, "--here");
    assert_says(&found, "here", "The submodule libs/vec is empty");
    assert_says(&found, "fix", "submodule update --init --recursive");
    project.gpukiln("exec --target host -- cc -Ilibs -c a.c").exits(1).says(&["libs/vec is empty"]);
    project.write("libs/vec/other.h", "");
    assert_eq!(explained(&project, compile, "--here")["diagnoses"], json!([]));

    // A pipe that the log names is not opened.
    let found = explained(&project, "mkfifo a.pipe; echo ./a.pipe; nm data.a", "--here");
    assert_says(&found, "here", "data.a is only Git LFS's pointer");
}

#[test]
fn an_extension_for_another_torch_is_held_against_the_installed_one() {
    let project = Project::new(
        "
         //- env/site-packages/torch/version.py
         __version__ = '2.5.1+cu121'
         cuda = '12.1'
         //- c10.cpp
         #include <string>
         namespace c10 { void warn(std::string) {} void wait(long) {} }
         //- ext.cpp
         #include <string>
         namespace c10 { void warn(std::string), wait(int), gone(); }
         void use() { c10::CALL; }",
    );
    let torch = "$PWD/env/site-packages/torch/lib";
    project.sh(&format!("mkdir {torch}; c++ -shared -fPIC -D_GLIBCXX_USE_CXX11_ABI=0 c10.cpp -o {torch}/libc10.so")).ok();
    for (call, id, seen) in [
        ("gone()", "torch-extension-mismatch", "has `c10::gone`, so that is another release"),
        ("wait(1)", "torch-extension-mismatch", "has `c10::wait` with other parameters"),
        ("warn({})", "cxx11-abi-mismatch", "-D_GLIBCXX_USE_CXX11_ABI=0"),
    ] {
        let build =
            format!("c++ -shared -fPIC '-DCALL={call}' ext.cpp -o env/site-packages/ext.so");
        let found = explained(
            &project,
            &format!("{build}; PYTHONPATH=$PWD/env/site-packages python3 -c 'import ext'"),
            "--here",
        );
        assert_says(&found, "id", id);
        assert_says(&found, "here", seen);
        if id.starts_with("torch") {
            assert_says(&found, "here", "is torch 2.5.1, for CUDA 12.1");
        }
    }
}

#[test]
fn a_library_that_is_here_is_pointed_to() {
    let project = Project::new(
        "//- z.c\nint zip(void) { return 0; }\n//- main.c\nint zip(void);\nint main(void) { return zip(); }",
    );
    project.sh("mkdir -p 'my env/lib'; cc -shared -fPIC z.c -o 'my env/lib/libzipper.so'").ok();
    let project = project.with_env("CONDA_PREFIX", "my env");
    assert_says(&explained(&project, "cc main.c -lzipper", "--here"), "fix", "my env/lib'`");
    let run = "cc main.c '-Lmy env/lib' -lzipper && ./a.out";
    assert_says(&explained(&project, run, "--here"), "fix", "export LD_LIBRARY_PATH='");
}

#[test]
fn a_released_copy_of_the_table_of_messages_still_serves() {
    let project = Project::new(
        "//- recipes/logs.toml
         prefixes = ['job:']
         messages = { undeclared = ['unheard of: %'] }
         versions = { driver = ['driver (?<v>[0-9]+)'] }
         systems = { macos = 'darwin', linux = 'linux' }",
    );
    assert_says(
        &explained(&project, "echo unheard of: cudaThreadExit; false", ""),
        "id",
        "cuda-name-removed",
    );
}

#[test]
fn under_exec_a_missing_package_has_one_diagnosis() {
    let project = Project::new(
        "//- CMakeLists.txt
         cmake_minimum_required(VERSION 3.20)
         project(demo C)
         find_package(ZLIB REQUIRED)",
    );
    let failed = project.gpukiln("exec --json -- cmake -B build .").exits(1).json();
    assert_eq!(failed["diagnoses"].as_array().unwrap().len(), 1, "{failed:#}");
    assert_says(&failed, "command", "gpukiln exec --json --with zlib -- cmake -B build .");
}
