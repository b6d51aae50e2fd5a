//! A real nginx on loopback: one process in the foreground, with all of its files in its own folder.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::tools;

const FRAME: &str = r#"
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
        client_max_body_size 0;
        SERVERS
    }
"#;

pub struct Nginx {
    process: Child,
    pub dir: TempDir,
    pub port: u16,
}

impl Nginx {
    /// In `servers`, `PORT` stands for a free port and `HERE` for its folder.
    pub fn start(servers: &str) -> Self {
        let program = tools::installed("nginx");
        let mut errors = String::new();
        // Another test may take the port between our look and nginx's.
        for _ in 0..5 {
            let dir = tempfile::tempdir().unwrap();
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let servers = servers
                .replace("PORT", &port.to_string())
                .replace("HERE", dir.path().to_str().unwrap());
            fs::write(dir.path().join("nginx.conf"), FRAME.replace("SERVERS", &servers)).unwrap();
            let mut command = Command::new(&program);
            command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(dir.path());
            let process =
                command.stderr(File::create(dir.path().join("errors")).unwrap()).spawn().unwrap();
            let mut nginx = Self { process, dir, port };
            while nginx.process.try_wait().unwrap().is_none() {
                // It writes this once it listens.
                if nginx.dir.path().join("nginx.pid").exists() {
                    return nginx;
                }
                thread::sleep(Duration::from_millis(10));
            }
            errors = fs::read_to_string(nginx.dir.path().join("errors")).unwrap();
        }
        panic!("nginx does not start: {errors}");
    }

    /// Its access log.
    pub fn requests(&self) -> String {
        fs::read_to_string(self.dir.path().join("access.log")).unwrap()
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
