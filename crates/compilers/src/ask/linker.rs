//! Has the linker list what it reads, and works out where it would have looked first.

use std::fs;

use camino::Utf8PathBuf;
use gpukiln_engine::look::{self, Aspect};
use gpukiln_engine::{Asking, depfile};

use super::{Known, Questions, start_of};
use crate::libraries::link_name;
use crate::options::{Line, Role};

const REPORT: &str = "libraries";

fn is_for_macos(line: &Line) -> bool {
    let target = line.last("--target=");
    target.map_or(cfg!(target_os = "macos") || line.last("-arch").is_some(), |it| {
        it.contains("apple")
    })
}

pub fn report_args(asking: &Asking<'_>, line: &Line) -> Vec<String> {
    let report = asking.scratch.join(REPORT);
    let words = match is_for_macos(line) {
        true => vec!["-dependency_info".to_owned(), report.into()],
        false => vec![format!("--dependency-file={report}")],
    };
    words.into_iter().flat_map(|word| ["-Xlinker".to_owned(), word]).collect()
}

pub fn read_report(asking: &Asking<'_>, line: &Line) -> Known<Questions> {
    let report = fs::read(asking.scratch.join(REPORT)).map_err(|_| "its linker lists no files")?;
    let report =
        String::from_utf8(report).map_err(|_| "it reads a file whose name is not UTF-8")?;
    let absolute = |name: &str| look::tidy(&asking.cwd.join(name));
    let (read, missed) = match is_for_macos(line) {
        true => (records(&report, '\x10'), records(&report, '\x11')),
        false => (listed(&report), vec![]),
    };
    let mut questions: Questions =
        missed.iter().map(|name| (absolute(name), Aspect::Kind)).collect();

    let (command, temp) =
        (asking.command, asking.command.env.get("TMPDIR").map_or("/tmp", |it| it));
    let given = line.values(Role::LibraryDir).map(absolute);
    let dirs: Vec<Utf8PathBuf> = given.chain(command.tool.library_dirs.iter().cloned()).collect();
    let (named, mut names) =
        (line.operands(), Vec::from_iter(line.values(Role::Library).map(String::from)));
    for name in &read {
        let file = absolute(name);
        match start_of(&file) {
            // The driver's own, which it has removed.
            None if file.parent() == Some(temp.as_ref()) => continue,
            // lld for macOS also lists the members that it took from archives.
            None if is_for_macos(line) && !name.contains('/') && name.ends_with(".o") => continue,
            None => return Err("the name of one of its libraries cannot be read back".into()),
            Some(start) if start == b"!<thin>\n" => {
                return Err(format!("{name} is a thin archive"));
            }
            Some(_) => {}
        }
        if let Some(found) = file.file_name().filter(|_| !named.contains(&name.as_str())) {
            names.push(link_name(found).map_or_else(|| format!(":{found}"), String::from));
        }
        questions.push((file, Aspect::Content));
    }
    // Whatever it found by searching, another folder or another ending may come to outrank.
    for name in names {
        let files = match name.strip_prefix(':') {
            Some(file) => vec![file.to_owned()],
            None => ["so", "a", "dylib", "tbd"].map(|ending| format!("lib{name}.{ending}")).into(),
        };
        let places = dirs.iter().flat_map(|dir| files.iter().map(|file| dir.join(file)));
        let places = places.filter(|place| !asking.roots.is_built(place));
        questions.extend(places.map(|place| (place, Aspect::Kind)));
    }
    // The tool's identity covers its usual linker only.
    let linker = line.last("-fuse-ld=").and_then(|name| {
        let program = if name.contains('/') { name.to_owned() } else { format!("ld.{name}") };
        which::which_in(program, command.env.get("PATH"), asking.cwd).ok()?.try_into().ok()
    });
    questions.extend(linker.map(|linker| (linker, Aspect::Content)));
    Ok(questions)
}

/// Apple's format: a byte that says what each name is, and a NUL after it.
fn records(report: &str, kind: char) -> Vec<String> {
    report.split('\0').filter_map(|record| record.strip_prefix(kind)).map(String::from).collect()
}

/// GNU ld puts each name on a line of its own, and unlike lld escapes nothing.
fn listed(report: &str) -> Vec<String> {
    let lines = report.lines().skip(1).take_while(|line| !line.is_empty());
    let names = lines.map(|line| line.trim_start().trim_end_matches(" \\"));
    let unescaped = |name: &str| match name.contains('\\') || name.contains("$$") {
        true => depfile::parse(&format!("_: {name}")).concat(),
        false => name.to_owned(),
    };
    names.map(unescaped).collect()
}
