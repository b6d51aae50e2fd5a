//! `--watch`, by what it prints after each edit.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::support::Project;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Watching {
    child: Child,
    lines: Receiver<String>,
}

impl Watching {
    fn start(project: &Project, line: &str) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = project
            .command(line)
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).all(|it| sender.send(it).is_ok())
        });
        Self { child, lines }
    }

    /// Returns the next line that has `text`.
    #[track_caller]
    fn until(&self, text: &str) -> String {
        let mut before = String::new();
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            if line.contains(text) {
                return line;
            }
            before += &(line + "\n");
        }
        panic!("{text:?} did not follow:\n{before}")
    }

    /// Returns when every process that has its output has ended.
    fn stop(mut self, project: &Project, signal: &str) {
        project.sh(&format!("kill -{signal} {}", self.child.id())).ok();
        self.child.wait().unwrap();
        let end =
            std::iter::repeat_with(|| self.lines.recv_timeout(PATIENCE)).find_map(Result::err);
        assert_eq!(end, Some(mpsc::RecvTimeoutError::Disconnected));
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}

const SERVER: &str = r#"
    //- gpukiln.toml
    project.name = "demo"
    bin.app = { sources = "src/*.c", cflags = "-I../outside" }
    test.quick = { program = "quick.sh" }
    //- src/main.c
    #include <stdio.h>
    #include <unistd.h>
    int main(void) {
        fclose(fopen("result.txt", "w"));
        printf("serving %d\n",
    #include "value.txt"
        );
        fflush(stdout);
        pause();
    }
    //- ../outside/value.txt
    1
    //- quick.sh
    #!/bin/sh
"#;

#[test]
fn a_running_program_is_started_again_after_each_change_of_an_input() {
    let project = Project::new(SERVER);
    let watching = Watching::start(&project, "run --watch");
    watching.until("serving 1");
    project.write("README.md", "no input");
    project.write("../outside/value.txt", "2");
    assert!(watching.until("Changed").ends_with("value.txt"));
    watching.until("serving 2");

    project.write("src/new.c", "half written");
    watching.until("error");
    watching.until("Watching");
    project.write("../outside/value.txt", "3");
    watching.until("Changed");
    watching.until("Watching");
    project.write("src/new.c", "int whole;");
    watching.until("serving 3");
    watching.stop(&project, "KILL");
}

#[test]
fn a_broken_manifest_is_waited_for_and_a_tests_script_is_an_input() {
    let project = Project::new(SERVER);
    project.edit("gpukiln.toml", "sources", "sauces");
    let watching = Watching::start(&project, "test --watch");
    watching.until("sauces");
    watching.until("Watching");
    project.edit("gpukiln.toml", "sauces", "sources");
    watching.until("1 passed");
    project.write("quick.sh", "#!/bin/sh\nexit 1");
    watching.until("1 failed");
    watching.stop(&project, "TERM");

    project.sh("rm gpukiln.toml; $GPUKILN build --watch").exits(2).says(&["gpukiln init"]);
}
