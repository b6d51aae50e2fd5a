//! A Python and its environment, as it describes itself.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, Error, Question, Result, Version, files};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Interpreter {
    /// With its links as they are, since those make it the environment's.
    pub executable: Utf8PathBuf,
    pub version: Version,
    /// The environment, and the installation that it was made from.
    pub prefix: Utf8PathBuf,
    pub base_prefix: Utf8PathBuf,
    pub include_dir: Utf8PathBuf,
    multiarch: Option<String>,
    /// The endings of extension modules' names, longest first.
    pub module_suffixes: Vec<String>,
    pub search_path: Vec<Utf8PathBuf>,
    pub torch_dir: Option<Utf8PathBuf>,
    /// The one that its process loads, if the machine has any.
    pub libstdcxx: Option<Utf8PathBuf>,
    /// `None` with another C library.
    pub glibc: Option<Version>,
}

impl Interpreter {
    pub fn ask(program: &Utf8Path, env: &Env) -> Result<Self> {
        let args = ["-c".to_owned(), include_str!("interpreter.py").to_owned()];
        let answer = Question { program, args: &args, env: env.all(), stdin: "" }.ask()?;
        let facts = answer.stdout.lines().find_map(|line| serde_json::from_str(line).ok());
        facts.ok_or_else(|| {
            Error::invalid(format!("{program} does not answer as a Python 3 does"))
                .with_log(answer.stderr)
                .hint("name a working one, as in `--python .venv/bin/python`")
        })
    }

    /// The program for a name on `PATH`, a path, or an environment's folder.
    pub fn locate(name: &str, env: &Env) -> Option<Utf8PathBuf> {
        let inside = env.absolute(name).join("bin/python");
        env.which(name).map(|path| env.absolute(path)).or(inside.is_file().then_some(inside))
    }

    /// The one that someone who works in `project` means.
    pub fn usual(project: &Utf8Path, env: &Env) -> Option<Utf8PathBuf> {
        let environments = env.path("VIRTUAL_ENV").into_iter().chain([project.join(".venv")]);
        let names = environments.map(String::from).chain(["python3", "python"].map(String::from));
        { names }.find_map(|name| Self::locate(&name, env))
    }

    /// `env` with the environment's programs on `PATH`, as its `activate` would have it.
    pub fn activate(&self, env: &Env) -> Env {
        let (bin, path) = (self.prefix.join("bin"), env.get("PATH").unwrap_or("/usr/bin:/bin"));
        match path.split(':').any(|dir| bin == dir) {
            true => env.clone(),
            false => env.with([("PATH", &*format!("{bin}:{path}"))]),
        }
    }

    /// The version of a distribution that is installed, by its name as a wheel spells it.
    pub fn installed(&self, name: &str) -> Option<Version> {
        self.search_path.iter().flat_map(|dir| files::children(dir)).find_map(|entry| {
            let is_record = matches!(entry.extension(), Some("dist-info" | "egg-info"));
            let (own, version) = entry.file_name()?.split_once('-').filter(|_| is_record)?;
            Version::leading(version).filter(|_| own.eq_ignore_ascii_case(name))
        })
    }

    pub fn has_headers(&self) -> bool {
        self.include_dir.join("Python.h").is_file()
    }

    /// Debian's `pyconfig.h` only includes this one, from a folder that a managed compiler does not
    /// search. Returns the name by which it does, and the file.
    pub fn split_config(&self) -> Option<(Utf8PathBuf, Utf8PathBuf)> {
        let name: Utf8PathBuf =
            [self.multiarch.as_ref()?, self.include_dir.file_name()?, "pyconfig.h"]
                .iter()
                .collect();
        let file = self.include_dir.parent()?.join(&name);
        file.is_file().then_some((name, file))
    }
}
