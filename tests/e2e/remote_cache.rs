//! The remote cache, against a real nginx, and against servers that misbehave as nginx will not.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fs, thread};

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use prost::Message;
use sha2::{Digest, Sha256};

use crate::nginx::Nginx;
use crate::support::{GPUKILN, Output, Project, strings};

const WRITER: &str = "token-that-writes";
const READER: &str = "token-that-reads";
/// Two compiles and a link.
const STEPS: usize = 3;

const SOURCES: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    default-target = "linux-gcc"

    [bin.demo]
    sources = ["main.c", "answer.c"]
    //- answer.h
    #define ANSWER 42
    //- answer.c
    #include "answer.h"
    int answer(void) { return ANSWER; }
    //- main.c
    #include <stdio.h>
    int answer(void);
    int main(void) { printf("%d", answer()); }
"#;

/// conda-forge's nginx has no WebDAV, so it stores a `PUT` by fetching that request's body from itself.
const CONFIGURATION: &str = r#"
    map "$request_method $http_authorization" $is_allowed {
        "GET Bearer token-that-reads" 1;
        "~ Bearer token-that-writes$" 1;
    }
    server {
        listen 127.0.0.1:PORT;
        root files;
        if ($is_allowed = "") { return 403; }
        set $file $uri;
        if ($request_method = PUT) { rewrite ^ /put last; }
        location = /put {
            internal;
            client_body_in_file_only clean;
            proxy_method GET;
            proxy_pass_request_body off;
            proxy_set_header Content-Length "";
            proxy_set_header Body $request_body_file;
            proxy_pass http://unix:HERE/bodies.sock;
            proxy_store HERE/files$file;
        }
    }
    server {
        listen unix:HERE/bodies.sock;
        access_log off;
        location = /put { alias $http_body; }
    }
"#;

impl Nginx {
    /// A machine that has built nothing yet.
    fn machine(&self, token: &str) -> Project {
        let url = format!("http://127.0.0.1:{}/team/", self.port);
        machine(&url).with_env("GPUKILN_REMOTE_CACHE_TOKEN", token)
    }

    fn files(&self, shelf: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.dir.path().join("files/team").join(shelf));
        files.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }
}

fn machine(url: &str) -> Project {
    Project::new(SOURCES).with_env("GPUKILN_REMOTE_CACHE", url)
}

/// Builds, and checks that the program is right and that at most this one warning came.
/// Returns how many steps ran.
#[track_caller]
fn check(machine: &Project, flags: &str, answer: &str, warning: Option<&str>) -> usize {
    let output: Output = machine.gpukiln(&format!("build --out out --json -v {flags}")).ok();
    assert_eq!(machine.sh("out/bin/demo").ok().stdout, answer);
    let warnings = output.stderr.matches("warning").count();
    assert_eq!(warnings, usize::from(warning.is_some()), "{}", output.stderr);
    let output = output.says(warning.as_slice()).never_says(&["token-that", "password"]);
    strings(&output.json()["ran"]).len()
}

#[test]
fn one_machines_work_serves_the_others() {
    let nginx = Nginx::start(CONFIGURATION);
    let first = nginx.machine(WRITER);
    assert_eq!(check(&first, "", "42", None), STEPS);
    assert_eq!(nginx.files("ac").len(), STEPS);
    assert!(nginx.files("cas").len() >= STEPS);
    for file in nginx.files("cas") {
        let hash = Sha256::digest(fs::read(&file).unwrap());
        assert!(file.ends_with(hex::encode(hash)));
    }

    let second = nginx.machine(READER);
    assert_eq!(check(&second, "", "42", None), 0);
    assert_eq!(second.gpukiln("cache stats --json").ok().json()["remote_hits"], STEPS);

    // A header is no part of a key, so each entry holds a result for each state of its headers.
    first.edit("answer.h", "42", "43");
    assert_eq!(check(&first, "", "43", None), 2);
    let third = nginx.machine(READER);
    assert_eq!(check(&third, "", "42", None), 0);
    third.edit("answer.h", "42", "43");
    assert_eq!(check(&third, "", "43", None), 0);

    let requests = nginx.requests();
    second.gpukiln("clean").ok();
    assert_eq!(check(&second, "", "42", None), 0);
    for flags in ["--offline", "--no-cache"] {
        assert_eq!(check(&nginx.machine(WRITER), flags, "42", None), STEPS);
    }
    assert_eq!(nginx.requests(), requests);
}

#[test]
fn entries_are_bazels_messages_and_a_file_is_uploaded_once() {
    let nginx = Nginx::start(CONFIGURATION);
    // Each flag makes other entries for the same files.
    for flag in ["-DONE", "-DTWO"] {
        let compiles = format!("cc {flag} -c answer.c; cc {flag} -DMORE -c answer.c");
        nginx.machine(WRITER).gpukiln(&format!("exec -- sh -ec '{compiles}'")).ok();
    }
    let entries = nginx.files("ac");
    assert_eq!(entries.len(), 4);
    for entry in entries {
        let result = ActionResult::decode(&fs::read(entry).unwrap()[..]).unwrap();
        assert!(result.output_files.len() > 1);
        // What bazel-remote checks.
        for file in result.output_files {
            let digest = file.digest.unwrap();
            let stored = fs::read(nginx.dir.path().join("files/team/cas").join(&digest.hash));
            assert_eq!(stored.unwrap_or_default().len() as i64, digest.size_bytes);
            assert!(!file.path.is_empty() && !file.path.starts_with('/'));
        }
    }
    assert_eq!(nginx.requests().matches("PUT /team/cas/").count(), nginx.files("cas").len());
}

#[test]
fn a_busy_server_is_asked_again_after_a_wait() {
    for status in [429, 503] {
        let limit = format!(
            "limit_req_zone $server_port zone=all:32k rate=20r/s; limit_req_status {status};"
        );
        let limited = CONFIGURATION.replace("root files;", "root files; limit_req zone=all;");
        let nginx = Nginx::start(&(limit + &limited));
        let patient = |token| nginx.machine(token).with_env("GPUKILN_REMOTE_CACHE_TIMEOUT", "120");
        assert_eq!(check(&patient(WRITER), "", "42", None), STEPS);
        assert_eq!(check(&patient(READER), "", "42", None), 0);
        assert!(nginx.requests().contains(&format!("\" {status} ")));
    }
}

#[test]
fn another_build_system_shares_its_compiles_too() {
    let nginx = Nginx::start(CONFIGURATION);
    // The second compile reaches the pool through the launcher.
    let exec = r#"exec --json -- sh -ec 'cc -c main.c; "$0" launch /usr/bin/cc -c answer.c'"#;
    for (token, field) in [(WRITER, "ran"), (READER, "cached")] {
        let report = nginx.machine(token).gpukiln(&format!("{exec} {GPUKILN}")).ok().json();
        assert_eq!(strings(&report[field]), ["compile:main.o", "compile:answer.o"]);
    }
}

#[test]
fn only_those_who_may_write_do() {
    let nginx = Nginx::start(CONFIGURATION);
    let pull_request = || nginx.machine(WRITER).with_env("GPUKILN_REMOTE_CACHE_READ_ONLY", "1");
    assert_eq!(check(&pull_request(), "", "42", None), STEPS);
    assert!(nginx.requests().contains("GET /team/ac/") && !nginx.requests().contains("PUT"));

    check(&nginx.machine(READER), "", "42", Some("refuses uploads (403 Forbidden)"));
    check(&nginx.machine("token-that-is-wrong"), "", "42", Some("answers 403 Forbidden"));
    assert!(nginx.files("ac").is_empty());

    check(&nginx.machine(WRITER), "", "42", None);
    assert_eq!(check(&pull_request(), "", "42", None), 0);
}

#[test]
fn what_a_server_gets_wrong_is_built_here_and_mended() {
    let nginx = Nginx::start(CONFIGURATION);
    check(&nginx.machine(WRITER), "", "42", None);
    // The top bit: a hash with another digit names an absent file, which looks like eviction.
    let flip_a_byte = |path: &Path| {
        let mut bytes = fs::read(path).unwrap();
        bytes[40] ^= 0x80;
        fs::write(path, bytes).unwrap();
    };
    // Each is then whole and well formed, under another's name.
    let rotate = |paths: Vec<PathBuf>| {
        let contents: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
        for (path, bytes) in paths.iter().cycle().skip(1).zip(contents) {
            fs::write(path, bytes).unwrap();
        }
    };
    let damages: [&dyn Fn(); 4] = [
        &|| nginx.files("cas").iter().for_each(|path| flip_a_byte(path)),
        &|| nginx.files("ac").iter().for_each(|path| flip_a_byte(path)),
        &|| rotate(nginx.files("cas")),
        &|| rotate(nginx.files("ac")),
    ];
    for damage in damages {
        damage();
        assert_eq!(check(&nginx.machine(WRITER), "", "42", Some("fails its hash")), STEPS);
        assert_eq!(check(&nginx.machine(READER), "", "42", None), 0);
    }

    // Eviction is no fault.
    nginx.files("cas").iter().for_each(|path| fs::remove_file(path).unwrap());
    assert_eq!(check(&nginx.machine(WRITER), "", "42", None), STEPS);
}

/// A server on loopback that answers each request with `answer`. Returns its address, with a
/// password in it, and its count of requests.
pub fn serve(answer: fn(&mut TcpStream)) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://user:password@{}", listener.local_addr().unwrap());
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            count.fetch_add(1, SeqCst);
            thread::spawn(move || answer(&mut stream));
        }
    });
    (url, requests)
}

fn send_without_end(stream: &mut TcpStream, piece: &[u8], pause: Duration) {
    _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
    while stream.write_all(piece).is_ok() {
        thread::sleep(pause);
    }
}

#[test]
fn a_dead_slow_or_senseless_server_is_asked_once() {
    let check_server = |warning, answer| {
        let (url, requests) = serve(answer);
        let machine = machine(&url).with_env("GPUKILN_REMOTE_CACHE_READ_ONLY", "true");
        let patience = if warning == "is too slow" { "0.2" } else { "60" };
        let machine = machine.with_env("GPUKILN_REMOTE_CACHE_TIMEOUT", patience);
        assert_eq!(check(&machine, "-j1", "42", Some(warning)), STEPS);
        assert!(requests.load(SeqCst) <= 1, "{warning}");
    };
    check_server("cannot be reached", |_| {});
    check_server("is too slow", |stream| _ = std::io::copy(stream, &mut std::io::sink()));
    check_server("is too slow", |stream| send_without_end(stream, b"x", Duration::from_millis(50)));
    check_server("fails its hash", |stream| send_without_end(stream, &[0; 65536], Duration::ZERO));
    check_server("is full or too busy (429", |stream| {
        _ = stream.write_all(b"HTTP/1.1 429 Later\r\nRetry-After: 3600\r\n\r\n");
    });
    check_server("answers 500", |stream| _ = stream.write_all(b"HTTP/1.1 500 No\r\n\r\n"));
    check_server("answers 302", |stream| {
        _ = stream.write_all(b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n");
    });
}

#[test]
fn settings_are_checked_and_secrets_kept() {
    let (url, _) = serve(|_| {});
    for (name, value, complaint) in [
        ("GPUKILN_REMOTE_CACHE", "user:password@cache", "not an http:// or https:// address"),
        ("GPUKILN_REMOTE_CACHE_TOKEN", "pass\nword", "has a line break"),
        ("GPUKILN_REMOTE_CACHE_READ_ONLY", "maybe", "`maybe` is not a switch"),
        ("GPUKILN_REMOTE_CACHE_TIMEOUT", "-1", "not a number of seconds"),
    ] {
        let machine = machine(&url).with_env(name, value);
        machine.gpukiln("build").exits(2).says(&[name, complaint]).never_says(&["pass"]);
    }

    let machine = Project::new(SOURCES).with_env("GPUKILN_REMOTE_CACHE_TOKEN", WRITER);
    machine.edit("gpukiln.toml", "[bin.demo]", "[test.demo]");
    machine.write("main.c", "#include <stdlib.h>\nint main(void) { return system(\"env\"); }\n");
    machine.gpukiln("test -v").ok().says(&["GPUKILN_CACHE_DIR="]).never_says(&[WRITER]);
}
