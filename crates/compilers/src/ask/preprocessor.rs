//! Has the preprocessor list a source's headers, and the folders that it searches for them.
//!
//! That is a run of its own, before the compile. The call's own depfile would not do: it may leave
//! out system headers, it comes too late to tell whether one changed meanwhile, and GCC writes in it
//! where a link leads and not the link.

use std::fs;

use camino::Utf8PathBuf;
use gpukiln_engine::look::{self, Aspect};
use gpukiln_engine::{Asking, depfile};

use super::includes::{self, SearchDir};
use super::{Known, Questions, signs};
use crate::offload::front_end;
use crate::options::{Driver, Line, Program, Role};

/// In the scratch folder.
const LIST: &str = "headers";

pub fn ask(asking: &Asking<'_>, driver: Driver, line: &Line, source: &str) -> Known<Questions> {
    let list = asking.scratch.join(LIST);
    let mut args = preprocessing(line, source);
    args.extend(["-M", "-MT", "headers", "-MF", list.as_str(), "-v", "-w"].map(String::from));
    args.extend((driver == Driver::Gcc).then(|| "-fno-canonical-system-headers".to_owned()));
    read_back(asking, driver, line, source, args)
}

/// The same for `clang -cc1`, which also reads the device libraries that it links in.
pub fn ask_front_end(asking: &Asking<'_>) -> Known<Questions> {
    let given = &asking.command.args;
    let mut args = front_end::listing_headers(given, &asking.scratch.join(LIST));
    args.push("-v".into());
    let (line, source) =
        (Line::of(Program::Gcc, given, asking.cwd), given.last().map_or("", |it| it));
    let mut questions = read_back(asking, Driver::Clang, &line, source, args)?;
    let libraries = front_end::libraries(given).map(|file| look::tidy(&asking.cwd.join(file)));
    questions.extend(libraries.map(|file| (file, Aspect::Content)));
    Ok(questions)
}

/// Runs the compiler with `args`, which make it write [`LIST`] and print its folders.
fn read_back(
    asking: &Asking<'_>,
    driver: Driver,
    line: &Line,
    source: &str,
    args: Vec<String>,
) -> Known<Questions> {
    let log = (asking.ask)(args).ok_or("its compiler does not list its headers")?;

    let absolute = |name: &str| look::tidy(&asking.cwd.join(name));
    // For plain assembly, or text that has been preprocessed, there is no list.
    let text = fs::read(asking.scratch.join(LIST)).unwrap_or_default();
    let names = depfile::parse(&String::from_utf8_lossy(&text));
    let mut read: Vec<Utf8PathBuf> =
        [source].into_iter().chain(names.iter().map(|it| &**it)).map(absolute).collect();
    read.dedup();
    for file in read.iter().filter(|file| !asking.roots.is_immutable(file)) {
        if !file.is_file() {
            return Err("the name of one of its headers cannot be read back".into());
        }
        if signs::in_file(file).has_assembler_input {
            return Err(format!("{} has the assembler read a file", asking.roots.spelling(file)));
        }
    }
    if line.values(Role::Macro).any(|text| signs::in_text(text.as_bytes()).has_assembler_input) {
        return Err("one of its macros has the assembler read a file".into());
    }

    let dirs = search_dirs(&log, absolute)?;
    let forced: Vec<&str> = line.values(Role::ForcedInclude).collect();
    let mut questions = includes::places(asking, &dirs, &forced, &read)?;
    let ways = dirs.iter().flat_map(|dir| look::links_along(&dir.path));
    questions.extend(ways.map(|link| (link, Aspect::Link)));
    // GCC writes a system header's real path into the call's own depfile and debug information.
    let resolved = read.iter().filter(|it| driver == Driver::Gcc && !asking.roots.is_immutable(it));
    let system = line.named(&["-isystem", "-idirafter"]).map(absolute).collect::<Vec<_>>();
    let resolved = resolved.filter(|file| system.iter().any(|dir| file.starts_with(dir)));
    questions.extend(resolved.filter_map(|file| {
        Some((file.canonicalize_utf8().ok().filter(|real| real != file)?, Aspect::Kind))
    }));
    let settings = log.lines().filter_map(|line| {
        line.strip_prefix("Configuration file: ").or(line.strip_prefix("Reading specs from "))
    });
    let files = read.into_iter().chain(settings.map(absolute));
    questions.extend(files.map(|file| (file, Aspect::Content)));
    Ok(questions)
}

/// The call, less what it makes and what it links.
pub fn preprocessing(line: &Line, source: &str) -> Vec<String> {
    let mut args = vec![];
    for arg in line.all() {
        match (arg.program, arg.role) {
            (_, Role::Goal(_) | Role::Output | Role::Depfile | Role::Library) => {}
            (_, Role::PassOn(Program::Preprocessor | Program::Linker)) => {}
            (_, Role::Operand) if arg.value != source => {}
            (Program::Gcc, _) => args.extend_from_slice(&arg.words),
            (Program::Preprocessor, _) => {
                args.extend(
                    arg.words.iter().flat_map(|word| ["-Xpreprocessor".into(), word.clone()]),
                );
            }
            _ => {}
        }
    }
    args
}

/// What `-v` says of the search. Folders that it leaves out come first, as it does not say where they
/// would rank.
fn search_dirs(log: &str, absolute: impl Fn(&str) -> Utf8PathBuf) -> Known<Vec<SearchDir>> {
    let left_out = log.lines().filter_map(|line| {
        line.strip_prefix("ignoring ")?.split_once(" directory \"")?.1.strip_suffix('"')
    });
    let listed = log.lines().skip_while(|line| !line.starts_with("#include \"...\""));
    let listed = listed.take_while(|line| !line.starts_with("End of search list"));
    let dirs = left_out.chain(listed.filter_map(|line| line.strip_prefix(' '))).map(|dir| {
        if dir.ends_with(" (headermap)") {
            return Err("it has a header map".to_owned());
        }
        let frameworks = dir.strip_suffix(" (framework directory)");
        Ok(SearchDir {
            path: absolute(frameworks.unwrap_or(dir)),
            has_frameworks: frameworks.is_some(),
        })
    });
    dirs.collect()
}
