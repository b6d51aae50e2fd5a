//! The commands that Clang's driver would run for a call, as `-###` shows them.

use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Probes, Question, Result, Scratch, process};
use gpukiln_engine::{Command, Roots};
use indexmap::IndexSet;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::front_end;
use crate::options::gcc_words;
use crate::substitution::Understood;

/// Stands for the folder of intermediate files.
pub const WORK: &str = "__gpukiln_work/";

#[derive(Clone, Serialize, Deserialize)]
pub struct Jobs {
    /// Each is a program and its arguments.
    pub lines: Vec<Vec<String>>,
    pub warnings: Vec<String>,
}

/// Asks with `args` in place of the command's own.
pub fn ask(
    command: &Command,
    args: &[String],
    roots: &Roots,
    probes: &Probes,
) -> Result<Understood<Jobs>> {
    let (program, env) = (&command.tool.path, &command.env);
    let cwd = roots.absolute(command.cwd.as_deref().unwrap_or("".as_ref()));
    let mut key = Question { program, args, env, stdin: cwd.as_str() }.fingerprint();
    key.add(command.tool.identity.as_bytes());
    let run = || {
        // The driver makes some of its temporary folders even so.
        let scratch = Scratch::new()?;
        let mut driver = std::process::Command::new(program);
        driver.arg("-###").args(args).current_dir(&cwd).env_clear().envs(&**env);
        driver.env("TMPDIR", &*scratch);
        let finished = process::run_limited(driver, None)?;
        let jobs = parse(&finished.log, &scratch).filter(|_| finished.status.success());
        let jobs = jobs.ok_or_else(|| gpukiln_base::Error::failed("`clang -###` failed"))?;
        let sources = rests_on(&jobs, &finished.log, program, roots);
        Ok((jobs, sources))
    };
    Ok(probes.remember("clang's jobs", &key, run).map_err(|error| error.message().to_owned()))
}

fn parse(log: &str, scratch: &Utf8Path) -> Option<Jobs> {
    static RANDOM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-[0-9a-f]{6}(\.\w+)$").expect("the pattern is fixed"));
    if log.contains(": error: ") {
        return None;
    }
    let folder = format!("{scratch}/");
    let rename = |word: String| match word.split_once(&folder) {
        Some((before, path)) => {
            let name = path.split(',').next().unwrap_or(path);
            let stable = RANDOM.replace(name.rsplit('/').next().unwrap_or(name), "$1");
            format!("{before}{WORK}{stable}{}", &path[name.len()..])
        }
        None => word,
    };
    let lines = log.lines().filter(|line| line.starts_with(" \""));
    let lines = Vec::from_iter(lines.map(|line| gcc_words(line).into_iter().map(rename).collect()));
    let warnings = log.lines().filter(|line| !line.starts_with(' ') && line.contains("warning: "));
    (!lines.is_empty()).then(|| Jobs { lines, warnings: warnings.map(String::from).collect() })
}

/// The driver has searched for GCC's headers, a toolkit and its settings. A folder on the way to what
/// it found changes when it could find something else.
fn rests_on(jobs: &Jobs, log: &str, driver: &Utf8Path, roots: &Roots) -> Vec<Utf8PathBuf> {
    let settings = log.lines().filter_map(|line| line.strip_prefix("Configuration file: "));
    let found = jobs.lines.iter().flat_map(|line| {
        let folders = line.windows(2).filter(|pair| pair[0].starts_with("-internal-"));
        line.first()
            .into_iter()
            .chain(folders.map(|pair| &pair[1]))
            .map(String::as_str)
            .chain(front_end::libraries(line))
    });
    let paths = found.chain(settings).map(Utf8Path::new).chain([driver]);
    let changeable = paths.filter(|path| path.is_absolute() && !roots.is_immutable(path));
    IndexSet::<_>::from_iter(changeable.flat_map(Utf8Path::ancestors))
        .into_iter()
        .map(Into::into)
        .collect()
}

/// Splits a word around the name of an intermediate file.
pub fn intermediate(word: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = word.split_once(WORK)?;
    let (name, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
    Some((before, name, after))
}
