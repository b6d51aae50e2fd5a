//! A project in a temporary folder, and the real binary run in it.
//!
//! All tests share the user's installed toolchains. Each project has a build cache of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// What would make a test's result depend on who runs it.
const AMBIENT: &[&str] = &[
    "CC",
    "CXX",
    "CUDACXX",
    "CUDAHOSTCXX",
    "CUDA_HOME",
    "CUDA_PATH",
    "HIPCXX",
    "HIP_PATH",
    "ROCM_PATH",
    "CFLAGS",
    "CXXFLAGS",
    "LDFLAGS",
    "MAKEFLAGS",
    "CARGO_MAKEFLAGS",
    "LD_LIBRARY_PATH",
    "SOURCE_DATE_EPOCH",
    "GITHUB_ACTIONS",
    "GITHUB_STEP_SUMMARY",
    "GPUKILN_REMOTE_CACHE",
    "GPUKILN_REMOTE_CACHE_TOKEN",
    "GPUKILN_REMOTE_CACHE_READ_ONLY",
    "GPUKILN_REMOTE_EXECUTOR",
    "GPUKILN_REMOTE_JOBS",
    "GPUKILN_NO_LOCAL_HELP",
    "CLICOLOR_FORCE",
    "GPUKILN_NO_WATCH",
];

pub const GPUKILN: &str = env!("CARGO_BIN_EXE_gpukiln");

/// How gpukiln learns what a step reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Road {
    Watched,
    Asked,
}

impl Road {
    pub const BOTH: [Self; 2] = [Self::Watched, Self::Asked];

    pub fn variable(self) -> Option<(&'static str, &'static str)> {
        (self == Self::Asked).then_some(("GPUKILN_NO_WATCH", "1"))
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Project {
    /// Holds the project, its cache, and whatever else a test wants outside the project.
    pub scratch: TempDir,
    pub root: PathBuf,
    env: Vec<(String, String)>,
    /// The words before every command.
    sandbox: Vec<String>,
}

impl Project {
    /// Writes the files of `fixture`, in which a line `//- PATH` starts each one. The repository's
    /// lock comes along, so that its packages are used and most tests need no solver.
    pub fn new(fixture: &str) -> Self {
        Self::in_folder("project", fixture)
    }

    pub fn in_folder(name: &str, fixture: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("gpukiln-test-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(&root).unwrap();
        fs::copy(repository().join("gpukiln.lock"), root.join("gpukiln.lock")).unwrap();
        let cache = scratch.path().join("cache").display().to_string();
        let project =
            Self { scratch, root, env: vec![("GPUKILN_CACHE_DIR".into(), cache)], sandbox: vec![] };
        project.add(fixture);
        project
    }

    /// A copy of the repository's own project.
    pub fn core() -> Self {
        let project = Self::new("");
        run(Command::new("cp")
            .arg("-R")
            .args(["core", "gpukiln.toml"])
            .arg(&project.root)
            .current_dir(repository()))
        .ok();
        project
    }

    /// Sets a variable for every later run.
    pub fn with_env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().display().to_string()));
        self
    }

    /// Runs every later command after these words.
    pub fn within(self, sandbox: Vec<String>) -> Self {
        Self { sandbox, ..self }
    }

    pub fn on(self, road: Road) -> Self {
        road.variable()
            .into_iter()
            .fold(self, |project, (name, value)| project.with_env(name, value))
    }

    /// Writes more files, in the form that `new` takes. Each loses the indentation of its `//-`.
    pub fn add(&self, fixture: &str) {
        let mut files: Vec<(&str, usize, String)> = Vec::new();
        for line in fixture.lines() {
            let indent = line.len() - line.trim_start().len();
            match (line.trim_start().strip_prefix("//- "), files.last_mut()) {
                (Some(path), _) => files.push((path, indent, String::new())),
                (None, Some((_, margin, text))) => {
                    *text += &format!("{}\n", &line[indent.min(*margin)..])
                }
                (None, None) => assert!(line.trim().is_empty(), "a fixture starts with `//- PATH`"),
            }
        }
        files
            .iter()
            .for_each(|(path, _, text)| self.write(path, &format!("{}\n", text.trim_end())));
    }

    /// A text that starts with `#!` becomes executable.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} does not contain {from:?}");
        self.write(path, &text.replace(from, to));
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// Any program, set up to run in the project. `line` is split as a shell would split it.
    pub fn tool(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut words = self.sandbox.iter().map(Path::new).chain([program.as_ref()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        AMBIENT.iter().for_each(|name| _ = command.env_remove(name));
        command
            .args(shlex::split(line).unwrap())
            .envs(self.env.iter().cloned())
            .current_dir(&self.root)
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.tool(GPUKILN, line)
    }

    pub fn gpukiln(&self, line: &str) -> Output {
        run(&mut self.command(line))
    }

    /// `$GPUKILN` is the binary.
    pub fn sh(&self, script: &str) -> Output {
        run(self.tool("sh", "-ec").arg(script).env("GPUKILN", GPUKILN))
    }

    /// The command of a planned step, as a shell takes it.
    #[track_caller]
    pub fn planned(&self, flags: &str, id: &str) -> String {
        let plan = self.gpukiln(&format!("plan --json {flags}")).ok().json();
        let step = plan["steps"].as_array().unwrap().iter().find(|step| step["id"] == id);
        shlex::try_join(strings(&step.unwrap()["argv"]).iter().map(String::as_str)).unwrap()
    }

    /// Builds into `out` with these flags. Returns the ids of the steps whose commands ran, sorted.
    #[track_caller]
    pub fn build(&self, flags: &str) -> Vec<String> {
        let mut ran =
            strings(&self.gpukiln(&format!("build --out out --json {flags}")).ok().json()["ran"]);
        ran.sort();
        ran
    }
}

pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap().to_owned()).collect()
}

pub fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.text());
        self
    }

    /// Each of `texts` is on standard output or standard error.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.text().contains(text), "{text:?} is missing from:\n{}", self.text());
        }
        self
    }

    #[track_caller]
    pub fn never_says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(!self.text().contains(text), "{text:?} should not be in:\n{}", self.text());
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.text()))
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
