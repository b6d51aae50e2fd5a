//! Has the compiler read a source, and finds what only Linux has among its complaints.

use std::process::Command;
use std::sync::LazyLock;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, Scratch, files, process};
use gpukiln_compilers::options::{Line, Program, Role};
use gpukiln_project::Compile;
use gpukiln_toolchains::Family;
use regex::Regex;

use super::{Finding, Table};

/// Each costs one more run of the compiler.
const MOST_MISSING_HEADERS: usize = 100;

static DIAGNOSTIC: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(.+?):(\d+):\d+: (?:fatal )?(error|warning): (.*)$"));
static MISSING_HEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^'?([^\s:']+)(?:' file not found|: No such file)"));
/// What Clang and GCC say of a name that the system lacks.
static MISSING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "undeclared|not (been )?declared|implicit|unknown type|name a type|incomplete|no member|no type|only available|unavailable",
    )
});
static QUOTED_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"'(?:\w+ |::)*(\w+)'"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

#[derive(Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// The first error, if no finding may be its cause.
    pub error: Option<Complaint>,
    /// A header that is missing, but that the build may make. Errors then prove nothing.
    pub awaited: Option<Complaint>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Complaint {
    pub file: Utf8PathBuf,
    pub line: u32,
    pub message: String,
}

/// A compiler stops at a missing header, so each gets an empty stand-in and the compiler runs again.
pub fn try_compile(
    table: &Table,
    root: &Utf8Path,
    family: Family,
    compile: &Compile,
) -> Result<Verdict> {
    let (stand_ins, mut verdict) = (Scratch::new()?, Verdict::default());
    for _ in 0..MOST_MISSING_HEADERS {
        let finished = process::run_limited(command(compile, family, &stand_ins), None)?;
        let (mut missing, mut has_errors) = (None, false);
        for found in DIAGNOSTIC.captures_iter(&finished.log) {
            let (_, [file, line, severity, message]) = found.extract();
            let file = files::normalize(&compile.cwd.join(file));
            let complaint = Complaint {
                file: file.strip_prefix(root).unwrap_or(&file).to_owned(),
                line: line.parse().unwrap_or(0),
                message: message.to_owned(),
            };
            has_errors |= severity == "error";
            let header = MISSING_HEADER.captures(message).map(|it| it[1].to_owned());
            match finding(table, &complaint, header.as_deref()) {
                Some(finding) => verdict.findings.push(finding),
                None if severity != "error" => continue,
                None if header.is_some() && compile.may_lack_inputs => {
                    verdict.awaited.get_or_insert(complaint);
                }
                None => _ = verdict.error.get_or_insert(complaint),
            }
            missing = missing.or(header);
        }
        if !finished.status.success() && !has_errors {
            let reason = finished.log.lines().next().unwrap_or("it says nothing");
            return Err(Error::failed(format!(
                "the compiler fails on {}: {reason}",
                compile.source
            )));
        }
        let is_below = |header: &String| {
            Utf8Path::new(header).components().all(|it| matches!(it, Utf8Component::Normal(_)))
        };
        let Some(header) = missing.filter(is_below) else { break };
        files::write_atomically(&stand_ins.join(header), "")?;
    }
    if !verdict.findings.is_empty() || verdict.awaited.is_some() {
        verdict.error = None;
    }
    Ok(verdict)
}

/// The same compile, with no file written and no limit on errors.
fn command(compile: &Compile, family: Family, stand_ins: &Utf8Path) -> Command {
    let line = Line::of(Program::Gcc, &compile.argv[1..], &compile.cwd);
    let kept =
        line.own().filter(|it| !matches!(it.role, Role::Goal(_) | Role::Output | Role::Depfile));
    let mut command = Command::new(&compile.argv[0]);
    command.args(kept.flat_map(|arg| &arg.words));
    command.args(["-fsyntax-only", "-fdiagnostics-color=never", "-idirafter", stand_ins.as_str()]);
    command.args((family != Family::Gcc).then_some("-ferror-limit=0"));
    command.current_dir(&compile.cwd).env_clear().envs(&*compile.env).env("LC_ALL", "C");
    command
}

fn finding(table: &Table, complaint: &Complaint, header: Option<&str>) -> Option<Finding> {
    let Complaint { file, line, message } = complaint;
    let (name, entry) = match header {
        Some(header) => (format!("<{header}>"), table.header(header)?),
        None if MISSING_NAME.is_match(message) => {
            let name = QUOTED_NAME.captures(message)?[1].to_owned();
            let entry = table.lookup(&name)?;
            (name, entry)
        }
        // A header of the system that is there only to say that it will not serve.
        None => {
            let header = file.as_str().split_once("/usr/include/")?.1;
            (format!("<{header}>"), table.header(header)?)
        }
    };
    let (counterpart, portable) = (entry.counterpart.clone(), entry.portable);
    Some(Finding { file: file.clone(), line: *line, name, counterpart, portable })
}
