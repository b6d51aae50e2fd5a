//! Whatever the server or the wire does, the build is right, and costs at most one warning.

use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use super::buildbox::BuildBox;
use super::proxy::Proxy;
use super::{buildbox, check, three_files};
use crate::nginx::Nginx;
use crate::support::Project;

const TIMEOUT: &str = "GPUKILN_REMOTE_EXECUTOR_TIMEOUT";

/// Builds, and does `mischief` while a worker has the first step.
#[track_caller]
fn check_during(
    project: &Project,
    server: &mut BuildBox,
    warning: Option<&str>,
    mischief: impl FnOnce(&mut BuildBox),
) -> usize {
    server.set("hold");
    thread::scope(|threads| {
        let build = threads.spawn(|| check(project, "--remote-jobs 1 -j1", warning));
        server.wait_until(|| !server.started().is_empty());
        mischief(server);
        server.release();
        build.join().unwrap()
    })
}

#[test]
fn a_server_that_is_dead_or_dies_costs_one_warning() {
    let mut server = buildbox(2);
    let project = three_files(server.port);
    assert_eq!(check_during(&project, &mut server, Some("cannot be reached"), BuildBox::kill), 0);

    let closer = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = three_files(closer.local_addr().unwrap().port());
    thread::spawn(move || closer.incoming().for_each(drop));
    assert_eq!(check(&project, "", Some("cannot be reached")), 0);
    project.gpukiln("doctor").ok().says(&["warning: the remote executor grpc://127.0.0.1:"]);
}

#[test]
fn a_wire_that_is_slow_or_goes_silent_costs_one_warning() {
    let mut server = buildbox(2);
    let proxy = Proxy::to(server.port);
    let delay = |seconds| proxy.wire.lock().unwrap().delay = Duration::from_secs(seconds);
    let impatient = || three_files(proxy.port).with_env(TIMEOUT, "3");
    assert_eq!(check_during(&impatient(), &mut server, Some("is too slow"), |_| delay(3600)), 0);
    // No one call takes too long.
    delay(1);
    assert_eq!(check(&impatient(), "", Some("is too slow")), 0);
}

#[test]
fn a_broken_connection_loses_no_work() {
    let mut server = buildbox(2);
    let proxy = Proxy::to(server.port);
    let project = three_files(proxy.port);
    // In the middle of the compiler, of a step, and of an object.
    project.edit("two.c", "const", "char large[8 << 20] = {1};\nconst");
    proxy.wire.lock().unwrap().breaks_after_sent = Some(20 << 20);
    proxy.wire.lock().unwrap().breaks_after_received = Some(6 << 20);
    let cut = |_: &mut BuildBox| proxy.wire.lock().unwrap().cut();
    assert_eq!(check_during(&project, &mut server, None, cut), 3);
    let wire = proxy.wire.lock().unwrap();
    assert_eq!(
        (server.started().len(), wire.breaks_after_sent, wire.breaks_after_received),
        (3, None, None)
    );
}

#[test]
fn what_comes_back_damaged_is_not_used() {
    let server = buildbox(2);
    let proxy = Proxy::to(server.port);
    proxy.wire.lock().unwrap().corrupts = Some("canary");
    assert!(check(&three_files(proxy.port), "", Some("fails its hash")) <= 1);
}

#[test]
fn inputs_that_were_evicted_are_sent_again() {
    let mut server = buildbox(2);
    let project = three_files(server.port);
    let evict = |server: &mut BuildBox| assert!(server.evict(|bytes| bytes.len() > 1 << 20) > 0);
    assert_eq!(check_during(&project, &mut server, None, evict), 3);
}

#[test]
fn a_busy_server_is_asked_again_and_a_full_one_given_up() {
    let server = buildbox(2);
    let door = |rule: &str| {
        Nginx::start(&format!(
            "limit_req_zone $server_port zone=all:32k rate=20r/s;
            server {{ listen 127.0.0.1:PORT; http2 on; location / {{ {rule}; grpc_pass 127.0.0.1:{}; }} }}",
            server.port
        ))
    };
    let busy = door("limit_req zone=all");
    assert_eq!(check(&three_files(busy.port), "--no-cache", None), 3);
    assert!(busy.requests().contains("\" 503 "));
    let full = door("return 429");
    assert_eq!(
        check(&three_files(full.port).with_env(TIMEOUT, "1"), "", Some("is full or too busy")),
        0
    );
}

#[test]
fn a_bad_worker_cannot_fail_a_build() {
    let server = buildbox(2);
    server.set("broken");
    let project = three_files(server.port);
    assert_eq!(check(&project, "", Some("which works here (the worker is on fire)")), 0);
    project.gpukiln("doctor").ok().says(&["cannot run this machine's programs", "on fire"]);

    // The server has kept those failures.
    server.unset("broken");
    project.sh("rm -r target $GPUKILN_CACHE_DIR").ok();
    let empty = buildbox(0);
    let project = project.with_env("GPUKILN_REMOTE_CACHE", super::address(empty.port));
    assert_eq!(check(&project, "", None), 3);
}

#[test]
fn steps_that_are_no_longer_wanted_are_cancelled() {
    let server = buildbox(3);
    server.set("hold");
    let has_ended =
        |id: &String| fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default().is_empty();
    let have_ended = || server.started().iter().all(has_ended);
    let project = three_files(server.port);
    let mut build = project.command("build").stderr(Stdio::null()).spawn().unwrap();
    server.wait_until(|| server.started().len() == 3);
    project.sh(&format!("kill -INT {}", build.id())).ok();
    assert!(!build.wait().unwrap().success());
    server.wait_until(have_ended);

    // Another build kills its compiler, and goes on.
    let script = "cc -c two.c & read line; kill $!; read line; true";
    let mut command = project.command(&format!("exec -- sh -c '{script}'"));
    let mut exec = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    server.wait_until(|| server.started().len() == 4);
    exec.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    server.wait_until(have_ended);
    assert!(exec.wait().unwrap().success());

    // A build ends with its first error, although the server never ends a step.
    project.write("two.c", "#error no");
    project.gpukiln("build").exits(1).never_says(&["warning"]);
    server.wait_until(have_ended);
}
