//! A compile by GCC or Clang.
//!
//! The preprocessor runs here and shows which files it needs. The worker gets those files, and not the
//! preprocessed text: that has lost the macros and columns on which warnings and debug information
//! depend, and would be sent whole after every edit.

use std::collections::BTreeSet;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Variables, files};
use gpukiln_engine::parcel::{Homebound, Packing, Parcel};
use gpukiln_engine::{Reads, depfile};

use super::loader::Kit;
use super::mirror::{self, Mirror};
use super::{check_unmarked, clang_call, gcc_call, mentions};
use crate::ask::{self, signs};
use crate::options::{Arg, Driver, Goal, Line, Program, Role};

/// What the worker writes.
pub const OBJECT: &str = "__gpukiln_object.o";
pub const LIST: &str = "__gpukiln_headers";

/// With options that start so, an object or a message holds what differs there, or headers are found
/// in a way that we do not repeat.
const HOMEBOUND: &[&str] = &[
    "-flto",
    "-emit-llvm",
    "-frecord-",
    "-grecord-command-line",
    "-gembed-source",
    "-g3",
    "-ggdb3",
    "-fdebug-macro",
    "-fsanitize=",
    "-fcanon-prefix-map",
    "-fdiagnostics-absolute-paths",
    "-H",
    "-Wmissing-include-dirs",
    "-Wpoison-system-directories",
    "-imacros",
    "-iwith",
];

/// The variables that the compiler proper heeds. No others leave this machine.
const VARIABLES: &[&str] = &["SOURCE_DATE_EPOCH", "TZ", "GCC_COLORS", "GCC_URLS"];

/// What is known of a call, once its driver and its preprocessor have been asked.
pub struct Survey<'a> {
    pub packing: &'a Packing<'a>,
    pub line: Line,
    /// What `-###` prints: the programs that the driver would run.
    pub plan: String,
    /// What `-v` prints while it preprocesses.
    pub search: String,
    /// The source and its headers, as the compiler spells them.
    pub files: Vec<String>,
}

impl Survey<'_> {
    pub fn planned_commands(&self) -> Vec<Vec<String>> {
        let lines =
            self.plan.lines().filter(|line| line.starts_with(' ') && !line.starts_with(" ("));
        lines.filter_map(shlex::split).collect()
    }
}

pub fn pack(packing: &Packing<'_>) -> Homebound<Parcel> {
    let Packing { command, roots, probes, cwd, .. } = *packing;
    let (driver, line) = ask::understand(command, cwd, probes)?;
    check_options(&line)?;
    let plan = (packing.scout)(command.argv().skip(1).chain(["-###"]).map(String::from).collect())?;
    // Its response files are being watched only from now on.
    let (_, line) = ask::understand(command, cwd, probes)?;
    let mut mirror = Mirror::default();
    let real_cwd = mirror.add(cwd).ok_or("its folder is gone")?;
    let survey = survey(packing, driver, line, plan.log, &mut mirror)?;

    let sources = Vec::from_iter(survey.files.iter().map(|name| cwd.join(name)));
    for file in &sources {
        mirror
            .add_with_content(file)
            .ok_or("the name of one of its headers cannot be read back")?;
    }
    let own = Vec::from_iter(sources.iter().map(|it| &**it).filter(|it| !roots.is_immutable(it)));
    check_sources(packing, &own)?;

    let (mut tree, far_cwd) = mirror.into_tree(&real_cwd);
    let heeded =
        VARIABLES.iter().filter_map(|&name| Some((name.into(), command.env.get(name)?.clone())));
    let env = Variables::from_iter(heeded);
    let mut kit = Kit::new(&far_cwd, &mut tree, probes, &command.env);
    let argv = match driver {
        Driver::Gcc => gcc_call::argv(&survey, &mut kit, env)?,
        _ => clang_call::argv(&survey, &mut kit, &env)?,
    };
    let mut questions = kit.questions;
    questions.extend(ask::helpers(command, roots, cwd, driver)?);

    let object =
        survey.line.last("-o").map_or(roots.absolute(&packing.step.outputs[0]), |it| cwd.join(it));
    let outputs = vec![(OBJECT.into(), Some(object)), (LIST.into(), None)];
    let (files, cwd) = (BTreeSet::from_iter(survey.files), cwd.to_owned());
    let accept = Box::new(move |log, folder: &Utf8Path| accept(log, folder, &cwd, &files));
    Ok(Parcel { argv, cwd: far_cwd, tree, outputs, questions, accept })
}

fn check_options(line: &Line) -> Homebound<()> {
    let is_homebound = |arg: &&Arg| match arg.program {
        Program::Gcc => {
            HOMEBOUND.iter().any(|it| arg.words[0].starts_with(it) || arg.name.starts_with(it))
        }
        Program::Preprocessor => arg.role != Role::Macro && arg.name != "-fopenmp",
        Program::ClangFrontEnd => arg.role != Role::Plain,
        _ => arg.role == Role::RecordsFolder,
    };
    if let Some(arg) = line.all().find(is_homebound) {
        return Err(format!("with `{}` its result could differ elsewhere", arg.text()));
    }
    let is_c = |name: &str| match line.last("-x") {
        Some(language) => ["c", "c++"].contains(&language),
        None => [".c", ".cc", ".cpp", ".cxx", ".c++", ".C"].iter().any(|end| name.ends_with(end)),
    };
    match line.operands()[..] {
        [source] if line.goal() == Goal::Object && is_c(source) => Ok(()),
        _ => Err("it does not compile one C or C++ source".into()),
    }
}

/// `own` are the files that are not a toolchain's.
fn check_sources(packing: &Packing<'_>, own: &[&Utf8Path]) -> Homebound<()> {
    let Packing { command, roots, .. } = *packing;
    let in_words =
        command.args.iter().any(|arg| signs::in_text(arg.as_bytes()).has_assembler_input);
    if in_words || own.iter().any(|file| signs::in_file(file).has_assembler_input) {
        return Err("it has the assembler read a file".into());
    }
    let Reads::Asked(inquiry) = command.reads else { return Ok(()) };
    match inquiry.unseen(command, roots, own) {
        unseen if unseen.processor => Err("it compiles for this machine's processor".into()),
        unseen => unseen.doubt.map_or(Ok(()), Err),
    }
}

/// Has the preprocessor list the headers, and write the call's own depfile.
fn survey<'a>(
    packing: &'a Packing<'a>,
    driver: Driver,
    line: Line,
    plan: String,
    mirror: &mut Mirror,
) -> Homebound<Survey<'a>> {
    let Packing { command, roots, scratch, .. } = *packing;
    let has = |names: &[&str]| line.named(names).next().is_some();
    let mut args = ask::preprocessing(&line, line.operands()[0]);
    args.push("-w".into());
    let rule = line.own().filter(|arg| ["-MT", "-MQ", "-MP"].contains(&arg.name));
    args.extend(rule.flat_map(|arg| arg.words.clone()));
    if let Some(output) = line.last("-o").filter(|_| !has(&["-MT", "-MQ"])) {
        args.extend(["-MQ".into(), output.into()]);
    }
    let listing = |words: &[&str]| {
        args.iter().cloned().chain(words.iter().map(|it| it.to_string())).collect()
    };

    let depfile =
        command.depfile.iter().chain(&command.file_lists).next().map(|it| roots.absolute(it));
    let mut list = scratch.join("list");
    match (depfile, has(&["-MD"]), has(&["-MMD"])) {
        (_, false, false) => {}
        (Some(depfile), true, false) => list = depfile,
        (Some(depfile), false, true) => {
            _ = (packing.scout)(listing(&["-MM", "-MF", depfile.as_str()]))?
        }
        _ => return Err("it asks for a depfile in an unusual way".into()),
    }
    // Without the last, GCC does not look for precompiled headers.
    let words = ["-M", "-MF", list.as_str(), "-v", "-fpch-preprocess"];
    let scouted = (packing.scout)(listing(&words[..4 + usize::from(driver == Driver::Gcc)]))?;
    for path in scouted.found.iter().filter(|path| **path != list) {
        match path.extension() {
            Some("gch" | "pch") => return Err(format!("{path} is a precompiled header")),
            // Clang reads the version of Apple's SDK from one.
            Some("json") => _ = mirror.add_with_content(path),
            // `__has_include` may ask for a file that is never included.
            _ => _ = mirror.add(path),
        }
    }
    let files = listed(&list).ok_or("its compiler does not list its headers")?;
    Ok(Survey { packing, line, plan, search: scouted.log, files })
}

fn listed(list: &Utf8Path) -> Option<Vec<String>> {
    Some(depfile::parse(&fs::read_to_string(list).ok()?)).filter(|names| !names.is_empty())
}

/// `files` are those that the preprocessor read here.
fn accept(
    log: String,
    folder: &Utf8Path,
    cwd: &Utf8Path,
    files: &BTreeSet<String>,
) -> Homebound<String> {
    let object = fs::read(folder.join(OBJECT)).unwrap_or_default();
    check_unmarked(&object)?;
    let read = listed(&folder.join(LIST)).unwrap_or_default();
    let read = BTreeSet::from_iter(read.iter().map(|name| mirror::here(name)));
    let real = |names: &BTreeSet<String>| {
        BTreeSet::<Utf8PathBuf>::from_iter(names.iter().map(|it| files::real_path(&cwd.join(it))))
    };
    if read != *files && real(&read) != real(files) {
        return Err("it would read other headers elsewhere".into());
    }
    for name in read.symmetric_difference(files) {
        let file = Utf8Path::new(name).file_name().unwrap_or_default();
        if log.contains(file) || mentions(&object, file) {
            return Err(format!("{name} would have another name elsewhere"));
        }
    }
    // A line marker may name a file that is not included, and a message quotes it if it can.
    let mut cited = log.lines().filter_map(|line| Some(line.split_once(':')?.0));
    let is_unseen =
        |name: &&str| (name.starts_with('/') || !read.contains(*name)) && cwd.join(name).is_file();
    match cited.find(is_unseen) {
        Some(name) => Err(format!("its messages quote {name}, which it does not include")),
        None => Ok(mirror::here(&log)),
    }
}
