//! How the work is shared out between this machine and the server, and what travels.

use std::thread;

use super::proxy::Proxy;
use super::{THREE_FILES, address, buildbox, check, remote, three_files};
use crate::support::{Project, strings};

#[test]
fn more_steps_than_jobs_run_at_once_up_to_their_own_limit() {
    let exec = "exec --json -j1 -- sh -ec 'for c in *.c; do cc -c $c & done; wait'";
    for (command, at_once) in
        [("build --json -j1", 3), (exec, 3), ("build --json --remote-jobs 2", 2)]
    {
        let server = buildbox(4);
        let project = three_files(server.port);
        server.set("hold");
        thread::scope(|threads| {
            let build = threads.spawn(|| project.gpukiln(command).ok());
            server.wait_until(|| server.started().len() >= at_once);
            // Time for one too many to begin.
            thread::sleep(std::time::Duration::from_millis(if at_once < 3 { 1000 } else { 0 }));
            let started = server.started().len();
            server.release();
            assert_eq!((started, remote(&build.join().unwrap()).len()), (at_once, 3));
        });
    }
}

#[test]
fn idle_jobs_take_the_steps_that_would_have_to_wait() {
    let server = buildbox(1);
    let project = three_files(server.port).with_env("GPUKILN_NO_LOCAL_HELP", "0");
    server.set("hold");
    thread::scope(|threads| {
        let build = threads.spawn(|| check(&project, "--remote-jobs 1", None));
        server.wait_until(|| project.sh("find target -name '*.c.o'").stdout.lines().count() == 2);
        server.release();
        assert_eq!((build.join().unwrap(), server.started().len()), (1, 1));
    });

    // These wait in the server's own queue.
    server.set("slow");
    project.edit("gpukiln.toml", "\"two.c\"", "\"two.c\", \"more/*.c\"");
    (0..12).for_each(|it| project.write(&format!("more/{it}.c"), &format!("int more{it};")));
    assert!((2..12).contains(&check(&project, "", None)));
}

#[test]
fn tools_travel_once_and_an_edit_sends_little() {
    let server = buildbox(2);
    let proxy = Proxy::to(server.port);
    let sent = || std::mem::take(&mut proxy.wire.lock().unwrap().sent);
    let project = three_files(proxy.port);
    let output = project.gpukiln("build --timings").ok().says(&[
        "3 of them remotely",
        "3 steps in all",
        "queue",
    ]);
    let everything = sent();
    let compiler =
        project.gpukiln("exec -- sh -c 'wc -c < $(cc -print-prog-name=cc1)'").ok().stdout;
    let compiler: u64 = compiler.trim().parse().unwrap();
    assert!((compiler..2 * compiler).contains(&everything), "{everything}: {}", output.stderr);
    let trace = project.read("target/gpukiln/linux-gcc/release/work/trace.json");
    for leg in ["upload", "queue", "work", "download"] {
        assert_eq!(trace.matches(&format!("\"name\":\"{leg}\"")).count(), 3);
    }

    project.edit("main.c", "printf(", "printf( ");
    assert_eq!(check(&project, "", None), 1);
    assert!(sent() < 100_000);
}

#[test]
fn the_executor_is_the_cache_too_and_a_cache_may_speak_grpc() {
    let ran = |project: Project| {
        strings(&project.gpukiln("build --json").ok().never_says(&["warning"]).json()["ran"]).len()
    };
    let executor = buildbox(2);
    assert_eq!([(); 2].map(|()| ran(three_files(executor.port))), [4, 0]);

    let cache = buildbox(0);
    let with_cache =
        |project: Project| project.with_env("GPUKILN_REMOTE_CACHE", address(cache.port));
    assert_eq!(check(&with_cache(three_files(executor.port)), "", None), 3);
    assert_eq!(ran(with_cache(Project::new(THREE_FILES))), 0);
    // Eviction is no fault.
    assert!(cache.evict(|bytes| bytes.starts_with(b"\x7fELF")) >= 4);
    assert_eq!(ran(with_cache(Project::new(THREE_FILES))), 4);

    assert_eq!(check(&three_files(cache.port), "--no-cache", Some("does not run steps")), 0);
}

#[test]
fn tests_and_matrices_use_the_server_and_repro_does_not() {
    let server = buildbox(2);
    let project = three_files(server.port);
    project.edit("gpukiln.toml", "[bin.demo]", "[matrix]\nprofiles = [\"debug\"]\n[test.demo]");
    for (command, started) in [("repro", 0), ("test", 3), ("matrix", 6)] {
        project.gpukiln(command).ok().never_says(&["warning"]);
        assert_eq!(server.started().len(), started, "{command}");
    }
}

#[test]
fn another_build_is_told_to_start_enough_compiles() {
    let project = three_files(1).with_env("MAX_JOBS", "3").with_env("GPUKILN_REMOTE_JOBS", "");
    let told = |script: &str| {
        project.sh(&format!("{script} -j2 -- printenv CMAKE_BUILD_PARALLEL_LEVEL MAX_JOBS")).stdout
    };
    assert_eq!(told("$GPUKILN exec"), "66\n3\n");
    assert_eq!(told("ulimit -n 256; $GPUKILN exec --remote-jobs 1000"), "34\n3\n");
    assert_eq!(told("$GPUKILN exec --offline"), "3\n");
}
