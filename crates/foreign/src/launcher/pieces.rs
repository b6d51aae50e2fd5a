//! Takes a call apart into compiles of one source each, and the link that may follow them.

use camino::Utf8Path;
use gpukiln_base::{Env, Os, Probes, Scratch};
use gpukiln_compilers::Language;
use gpukiln_compilers::options::{Arg, Driver, Goal, Program, Role, is_source};
use gpukiln_compilers::render::words;

use super::intake::{Call, Invocation, NVCC_FLAGS};

/// Each compile comes with the folder that it works in, and that holds its object for the link.
pub struct Pieces {
    pub compiles: Vec<(Call, Scratch)>,
    /// The arguments of the link.
    pub link: Option<Vec<String>>,
}

/// A source, and the language that `-x` gives it.
type Source<'a> = (&'a Arg, Option<&'a str>);

/// Fails with the reason that the call is left to the compiler. "It" is the call. `adapt` may change
/// the arguments of each compile.
pub fn of(
    whole: &Invocation,
    env: &Env,
    probes: &Probes,
    adapt: &dyn Fn(Invocation) -> Invocation,
) -> Result<Pieces, String> {
    whole.check_is_orderly(env)?;
    let new_scratch = || Scratch::new().map_err(|error| error.message().to_owned());
    let call = |args: Vec<String>| {
        let words = [vec![whole.compiler.to_string()], args].concat();
        Call::new(adapt(Invocation::parse(&words, env)?), &env.cwd)
    };
    let (line, sources) = (&whole.line, sources(whole));
    match line.goal() {
        Goal::Text | Goal::Syntax => return Err("it makes no code".into()),
        Goal::Link if line.operands().is_empty() => return Err("it makes no code".into()),
        Goal::Link if sources.is_empty() && !whole.is_nvcc => return Err("it only links".into()),
        Goal::Link => {}
        Goal::Object | Goal::Code if sources.len() > 1 && line.last("-o").is_none() => {}
        _ => {
            let compiles = vec![(call(whole.args.clone())?, new_scratch()?)];
            return Ok(Pieces { compiles, link: None });
        }
    }

    let driver =
        Driver::of(&whole.compiler, probes).ok_or("it is a wrapper's, with several tasks")?;
    check_can_be_parted(whole, &sources, env)?;
    let links = line.goal() == Goal::Link;
    // Clang would remark on the options that are for the other half.
    let quiet =
        Vec::from_iter((links && driver == Driver::Clang).then(|| "-Qunused-arguments".to_owned()));
    let is_for_compile = |arg: &&Arg| match arg.role {
        Role::Operand | Role::Output | Role::Language => false,
        Role::Library | Role::LibraryDir | Role::PassOn(Program::Linker) => !links,
        Role::Goal(goal) => goal != Goal::Link,
        _ => true,
    };
    let common =
        [words_of(line.own().filter(is_for_compile)), quiet.clone(), depfile_names(whole)].concat();
    let mut compiles = Vec::new();
    for (source, language) in &sources {
        let (scratch, mut args) = (new_scratch()?, common.clone());
        args.extend(language.iter().flat_map(|language| words(["-x", language])));
        args.push(source.value.clone());
        if links {
            let stem = Utf8Path::new(&source.value).file_stem().unwrap_or("source");
            args.extend(words(["-c", "-o", &format!("{}/{stem}.o", &*scratch)]));
        }
        compiles.push((call(args)?, scratch));
    }
    let mut outputs = Vec::from_iter(compiles.iter().map(|(call, _)| &call.output));
    outputs.sort();
    if outputs.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err("two of its sources have one output".into());
    }

    let link = links.then(|| {
        let kept = line.own().filter(|arg| !matches!(arg.role, Role::Language | Role::Depfile));
        let in_link = |arg: &Arg| match sources.iter().position(|(it, _)| std::ptr::eq(*it, arg)) {
            Some(index) => vec![compiles[index].0.output.clone()],
            None => arg.words.clone(),
        };
        kept.flat_map(in_link).chain(quiet).collect()
    });
    Ok(Pieces { compiles, link })
}

fn words_of<'a>(args: impl Iterator<Item = &'a Arg>) -> Vec<String> {
    args.flat_map(|arg| arg.words.clone()).collect()
}

/// To GCC, `-x` holds for the files after it; to nvcc, for all.
fn sources(whole: &Invocation) -> Vec<Source<'_>> {
    let mut language = whole.line.last("-x").filter(|_| whole.is_nvcc);
    let mut sources = Vec::new();
    for arg in whole.line.own() {
        match arg.role {
            Role::Language if !whole.is_nvcc => {
                language = Some(&*arg.value).filter(|it| *it != "none")
            }
            Role::Operand if language.is_some() || is_source(&arg.value) => {
                sources.push((arg, language))
            }
            _ => {}
        }
    }
    sources
}

/// Refuses what a compiler does otherwise when it is given everything at once.
fn check_can_be_parted(
    whole: &Invocation,
    sources: &[Source<'_>],
    env: &Env,
) -> Result<(), String> {
    let (line, refuse) =
        (&whole.line, |what: &str| Err(format!("it has several tasks, and {what}")));
    let links = line.goal() == Goal::Link;
    let is_for_macos =
        line.last("--target=").map_or(env.host().os == Os::Macos, |it| it.contains("apple"));
    let has_one_depfile = sources.len() == 1 && line.last("-o").is_some();
    let odd = line.all().find(|arg| match arg.role {
        // The linker's own options reach it unchanged.
        _ if arg.program == Program::Linker => false,
        Role::Depfile if links => !has_one_depfile || arg.program != line.driver || whole.is_nvcc,
        Role::Depfile => arg.program != line.driver || arg.name == "-MF",
        // The driver would then gather debug information from its objects.
        Role::RecordsFolder => links && is_for_macos,
        Role::Language => arg.value.ends_with("-header"),
        Role::Operand => {
            !links
                && arg.program == line.driver
                && !sources.iter().any(|(it, _)| std::ptr::eq(*it, *arg))
        }
        _ => {
            !arg.is_accounted_for() || links && ["-dlto", "-lto", "-emit-llvm"].contains(&arg.name)
        }
    });
    // Clang then links otherwise than it would link the objects.
    let links_device_code =
        line.last("-fgpu-rdc").is_some() || line.gpu_language() == Some(Language::Hip);
    match odd {
        None if links && !whole.is_nvcc && links_device_code => refuse("device code to link"),
        Some(arg) => refuse(&format!("`{}`", arg.text())),
        None if whole.is_nvcc && NVCC_FLAGS.iter().any(|name| env.get(name).is_some()) => {
            refuse("options from nvcc's variables")
        }
        None => Ok(()),
    }
}

/// A call that also links names its depfile, and the rule in it, after the program.
fn depfile_names(whole: &Invocation) -> Vec<String> {
    let line = &whole.line;
    let is_asked_for = line.last("-MD").or(line.last("-MMD")).is_some();
    let Some(program) = line.last("-o").filter(|_| is_asked_for) else { return vec![] };
    let file = Utf8Path::new(program).with_extension("d");
    let file = line.last("-MF").is_none().then(|| words(["-MF", file.as_str()]));
    let target = line.last("-MT").or(line.last("-MQ")).is_none().then(|| words(["-MQ", program]));
    file.into_iter().chain(target).flatten().collect()
}
