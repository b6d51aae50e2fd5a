//! Reads what pkg-config says of a library.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Question, Result, Variables, Version, files};
use gpukiln_compilers::Define;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Description {
    pub version: Option<Version>,
    pub prefix: Option<Utf8PathBuf>,
    pub include_dirs: IndexSet<Utf8PathBuf>,
    pub lib_dirs: IndexSet<Utf8PathBuf>,
    pub defines: Vec<Define>,
    pub compile_flags: Vec<String>,
    pub libs: Vec<String>,
    pub link_flags: Vec<String>,
}

/// `None` if pkg-config does not know the name.
pub fn describe(
    program: &Utf8Path,
    env: &Variables,
    name: &str,
    statically: bool,
) -> Result<Option<Description>> {
    let ask = |options: &[&str]| {
        let args: Vec<String> =
            options.iter().chain(&["--", name]).map(|arg| arg.to_string()).collect();
        let answer = Question { program, args: &args, env, stdin: "" }.ask()?;
        Ok(answer.success.then(|| answer.stdout.trim().to_owned()))
    };
    let words = |text: Option<String>| {
        text.and_then(|text| shlex::split(&text)).unwrap_or_default().into_iter()
    };
    let Some(cflags) = ask(&["--cflags"])? else { return Ok(None) };
    let mut found = Description {
        version: ask(&["--modversion"])?.and_then(|text| Version::leading(&text)),
        prefix: ask(&["--variable=prefix"])?.filter(|prefix| !prefix.is_empty()).map(Into::into),
        ..Description::default()
    };
    let mut cflags = words(Some(cflags));
    while let Some(word) = cflags.next() {
        match word.split_at_checked(2) {
            _ if word == "-isystem" => found.include_dirs.extend(cflags.next().map(Into::into)),
            Some(("-I", dir)) => _ = found.include_dirs.insert(files::normalize(dir.as_ref())),
            Some(("-D", define)) => found.defines.extend(define.parse::<Define>()),
            _ => found.compile_flags.push(word),
        }
    }
    let mut libs = words(ask(if statically { &["--libs", "--static"] } else { &["--libs"] })?);
    while let Some(word) = libs.next() {
        match word.split_at_checked(2) {
            Some(("-L", dir)) => _ = found.lib_dirs.insert(files::normalize(dir.as_ref())),
            Some(("-l", name)) => found.libs.push(name.to_owned()),
            // A run path would tie the install tree to this machine.
            _ if word == "-Wl,-rpath" => _ = libs.next(),
            _ if word.starts_with("-Wl,-rpath") => {}
            _ => found.link_flags.push(word),
        }
    }
    Ok(Some(found))
}
