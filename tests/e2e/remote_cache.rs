//! The remote cache, against a real nginx, and against servers that misbehave as nginx will not.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fs, thread};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{GPUKILN, Output, Project, strings};
use crate::tools;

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

/// One process in the foreground, which keeps all of its files in its own folder. conda-forge's
/// nginx has no WebDAV, so it stores a `PUT` by fetching that request's body from itself.
const CONFIGURATION: &str = r#"
    daemon off;
    master_process off;
    user root root; # Only looked up. Its default has a group that Debian lacks.
    pid nginx.pid;
    events {}
    http {
        access_log access.log;
        client_body_temp_path body;
        proxy_temp_path proxy;
        fastcgi_temp_path fastcgi;
        uwsgi_temp_path uwsgi;
        scgi_temp_path scgi;
        map "$request_method $http_authorization" $is_allowed {
            "GET Bearer token-that-reads" 1;
            "~ Bearer token-that-writes$" 1;
        }
        server {
            listen 127.0.0.1:PORT;
            root files;
            if ($is_allowed = "") { return 403; }
            client_max_body_size 0;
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
    }
"#;

struct Nginx {
    process: Child,
    dir: TempDir,
    url: String,
}

impl Nginx {
    fn start() -> Self {
        let program = tools::installed("nginx");
        // Another test may take the port between our look and nginx's.
        for _ in 0..5 {
            let dir = tempfile::tempdir().unwrap();
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let configuration = CONFIGURATION
                .replace("PORT", &port.to_string())
                .replace("HERE", dir.path().to_str().unwrap());
            fs::write(dir.path().join("nginx.conf"), configuration).unwrap();
            let mut command = Command::new(&program);
            command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(dir.path());
            let process = command.stderr(Stdio::null()).spawn().unwrap();
            let mut nginx = Self { process, dir, url: format!("http://127.0.0.1:{port}/team/") };
            while nginx.process.try_wait().unwrap().is_none() {
                // It writes this once it listens.
                if nginx.dir.path().join("nginx.pid").exists() {
                    return nginx;
                }
                thread::sleep(Duration::from_millis(10));
            }
        }
        panic!("{} does not start", program.display());
    }

    /// A machine that has built nothing yet.
    fn machine(&self, token: &str) -> Project {
        machine(&self.url).with_env("GPUKILN_REMOTE_CACHE_TOKEN", token)
    }

    fn files(&self, shelf: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.dir.path().join("files/team").join(shelf));
        files.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    fn requests(&self) -> String {
        fs::read_to_string(self.dir.path().join("access.log")).unwrap()
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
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
    let nginx = Nginx::start();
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
fn another_build_system_shares_its_compiles_too() {
    let nginx = Nginx::start();
    // The second compile reaches the pool through the launcher.
    let exec = r#"exec --json -- sh -ec 'cc -c main.c; "$0" launch /usr/bin/cc -c answer.c'"#;
    for (token, field) in [(WRITER, "ran"), (READER, "cached")] {
        let report = nginx.machine(token).gpukiln(&format!("{exec} {GPUKILN}")).ok().json();
        assert_eq!(strings(&report[field]), ["compile:main.o", "compile:answer.o"]);
    }
}

#[test]
fn only_those_who_may_write_do() {
    let nginx = Nginx::start();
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
    let nginx = Nginx::start();
    check(&nginx.machine(WRITER), "", "42", None);
    let flip_a_byte = |path: &Path| {
        let mut bytes = fs::read(path).unwrap();
        bytes[40] ^= 1;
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
