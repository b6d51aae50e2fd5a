//! `gpukiln.lock`, and installing what it names.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::{fs, thread};

use crate::support::{Project, run};

/// The system's compiler with one small managed package, which is quick to install afresh.
const SMALL: &str = r#"
    //- gpukiln.toml
    project = { name = "demo", default-target = "host" }
    dependencies.headers = { source = "managed", conda = "opencl-headers", header = "CL/cl_version.h" }
    bin.app = { sources = ["main.c"], uses = ["headers"], defines = ["CL_TARGET_OPENCL_VERSION=120"] }
    //- main.c
    #include <CL/cl_version.h>
    int main(void) { return 0; }
"#;

/// A locked project whose own `GPUKILN_HOME` is empty.
pub fn locked_with_empty_home() -> Project {
    let project = Project::new(SMALL);
    project.sh("rm gpukiln.lock").ok();
    project.gpukiln("lock").ok();
    let home = project.scratch.path().join("a home");
    project.with_env("GPUKILN_HOME", home)
}

/// A server on this machine that answers one kind of reply to all. Returns its address, and the
/// first line of each request.
fn serve(reply: &'static str) -> (String, std::sync::mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = std::sync::mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(64) {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            _ = sender.send(head.into_iter().next().unwrap_or_default());
            _ = write!(
                stream,
                "HTTP/1.1 {reply}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            );
        }
    });
    (address, requests)
}

#[test]
fn the_first_build_locks_every_feature_and_later_ones_change_nothing() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        features.boost = []
        [bin.app]
        sources = ["main.cpp"]
        variant = [{ when = { feature = "boost" }, uses = ["boost"] }]
        //- main.cpp
        int main() {}
        "#,
    );
    project.sh("rm gpukiln.lock").ok();
    project
        .gpukiln("build --locked")
        .exits(1)
        .says(&["--locked forbids", "gpukiln lock --target linux-gcc"]);
    assert!(!project.path("gpukiln.lock").exists());

    project.gpukiln("build").ok().says(&["Locking"]);
    let lock = project.read("gpukiln.lock");
    for text in [
        "\nversion = 1\n",
        "channel = \"conda-forge\"",
        "subdir = \"linux-64\"",
        "file = \"libboost-headers-",
        "sha256 = \"",
    ] {
        assert!(lock.contains(text), "{text} is not in:\n{lock}");
    }
    assert!(!lock.contains("://"));
    let prefixes = |flags: &str| {
        project.gpukiln(&format!("setup --locked --json {flags}")).ok().json()["prefixes"].clone()
    };
    let (plain, with_boost) = (prefixes(""), prefixes("--features boost"));
    assert_eq!(plain["compiler"], with_boost["compiler"]);
    assert!(plain["dep-boost"].is_null() && with_boost["dep-boost"].is_string());

    // A minimum that the locked version meets needs no solver; one that it does not is refused.
    project.edit("gpukiln.toml", "features.boost", "dependencies.boost = '1.60'\nfeatures.boost");
    project.gpukiln("build --locked --offline --features boost").ok();
    project.edit("gpukiln.toml", "1.60", "99");
    project.gpukiln("build --locked").exits(1).says(&["does not cover dep-boost"]);
    project.gpukiln("build").exits(1).says(&[">=99", "conda-forge has 1."]);
    assert_eq!(project.read("gpukiln.lock"), lock);
}

#[test]
fn a_lock_follows_the_projects_recipes_and_outlives_the_built_in_ones() {
    let project = Project::new("//- gpukiln.toml\nproject.name = 'demo'");
    // As if an earlier gpukiln had locked linux-gcc when that meant GCC 12.
    project.edit("gpukiln.lock", "target = \"linux-gcc\"", "target = \"unused\"");
    project.edit("gpukiln.lock", "target = \"linux-cuda12.0\"", "target = \"linux-gcc\"");
    project.gpukiln("setup --locked").ok().says(&["gcc 12."]);
    project.write("toolchains/linux-gcc.toml", "extends = 'linux-gcc'\ncompiler.version = '14'");
    project.gpukiln("setup --locked").exits(1).says(&["does not cover compiler"]);
}

#[test]
fn a_lock_is_the_same_in_whatever_order_it_was_made() {
    let lock = |targets: [&str; 2]| {
        let project = Project::new("//- gpukiln.toml\nproject.name = 'demo'");
        project.sh("rm gpukiln.lock").ok();
        targets
            .iter()
            .for_each(|target| _ = project.gpukiln(&format!("lock --target {target}")).ok());
        project.read("gpukiln.lock")
    };
    assert_eq!(lock(["linux-gcc", "linux-clang"]), lock(["linux-clang", "linux-gcc"]));
}

#[test]
fn a_lock_that_is_newer_or_damaged_is_named_and_left_alone() {
    let project = Project::new("//- gpukiln.toml\nproject.name = 'demo'");
    for (text, expected) in [
        ("version = 2\nnovel = true\n", "upgrade gpukiln"),
        ("version = 1\n<<<<<<< HEAD\n", "restore gpukiln.lock"),
    ] {
        project.write("gpukiln.lock", text);
        project.gpukiln("build").exits(2).says(&["gpukiln.lock:", expected]);
        assert_eq!(project.read("gpukiln.lock"), text);
    }
}

#[test]
fn installs_that_race_or_were_cut_short_give_one_whole_prefix() {
    let project = locked_with_empty_home();
    project.gpukiln("build --offline").exits(1).says(&["--offline forbids", "gpukiln setup"]);

    let racers =
        [(); 3].map(|()| project.command("setup --locked").stderr(Stdio::piped()).spawn().unwrap());
    let outputs = racers.map(|racer| racer.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    assert_eq!(
        outputs
            .iter()
            .filter(|output| String::from_utf8_lossy(&output.stderr).contains("Installing"))
            .count(),
        1
    );

    // What a kill leaves: some of the files, and no mark of completion.
    project.sh("cd \"$GPUKILN_HOME\"/prefixes/dep-headers-*; rm .gpukiln-complete include/CL/cl_version.h").ok();
    project.gpukiln("build --locked").ok().says(&["Installing"]);

    let (mirror, requests) = serve("500 Internal Server Error");
    run(project
        .command("build --offline --no-cache --profile debug")
        .env("GPUKILN_CONDA_MIRROR", mirror))
    .ok();
    assert!(requests.try_recv().is_err());
}

#[test]
fn a_package_whose_hash_is_not_the_locked_one_is_refused() {
    let project = locked_with_empty_home();
    let lock = project.read("gpukiln.lock");
    let (_, hash) = lock.rsplit_once("sha256 = \"").unwrap();
    project.edit("gpukiln.lock", &hash[..64], &"0".repeat(64));
    project.gpukiln("build").exits(1).says(&["not the file that gpukiln.lock names"]);
    let prefixes = fs::read_dir(project.scratch.path().join("a home/prefixes")).unwrap();
    assert!(prefixes.flatten().all(|prefix| !prefix.path().join(".gpukiln-complete").exists()));
}

#[test]
fn downloads_go_to_the_users_mirror_and_through_the_users_proxy() {
    let project = locked_with_empty_home();
    let (mirror, requests) = serve("404 Not Found");
    run(project.command("setup").env("GPUKILN_CONDA_MIRROR", format!("{mirror}/conda")))
        .exits(1)
        .says(&["cannot install dep-headers"]);
    assert!(requests.try_recv().unwrap().starts_with("GET /conda/conda-forge/"));

    let (proxy, proxied) = serve("403 Forbidden");
    let mut setup = project.command("setup");
    run(setup
        .env("GPUKILN_CONDA_MIRROR", &mirror)
        .env("http_proxy", &proxy)
        .env("HTTP_PROXY", &proxy)
        .env_remove("no_proxy")
        .env_remove("NO_PROXY"))
    .exits(1);
    assert!(proxied.try_recv().unwrap().starts_with(&format!("GET {mirror}/conda-forge/")));
}

#[test]
fn a_manifest_that_only_serves_exec_is_locked_whole() {
    let project = Project::new(SMALL);
    project.sh("rm gpukiln.lock; sed -i /^bin.app/d gpukiln.toml").ok();
    project.gpukiln("lock").ok();
    project.gpukiln("exec --locked -- cc -fsyntax-only main.c").ok();
}
