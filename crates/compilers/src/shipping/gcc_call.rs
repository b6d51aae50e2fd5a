//! GCC's command line on a worker. Its driver goes along, and is told where everything is.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Question, Stamp, Variables, files, platform};
use gpukiln_engine::parcel::Homebound;

use super::host_compile::{LIST, OBJECT, Survey};
use super::loader::{BIN, Kit, LOADING};
use super::mirror::{self, there};
use crate::options::Role;

/// GCC includes it by itself, unless it is told to forget its own folders.
const PREDEFINED: &str = "stdc-predef.h";
/// glibc's own locale for UTF-8, in which GCC writes typographic quotes.
const UTF8_LOCALE: &str = "C.utf8/LC_CTYPE";

pub fn argv(survey: &Survey<'_>, kit: &mut Kit<'_>, mut env: Variables) -> Homebound<Vec<String>> {
    add_helpers(survey, kit)?;
    add_locale(survey, kit, &mut env)?;
    // GCC takes its folder's name from `PWD`, if that leads there.
    let here = platform::WORKING_FOLDER.unwrap_or(".");
    env.insert("PWD".into(), here.into());
    let mut argv = kit.start(&survey.packing.command.tool.path, &env)?;
    // None of these is among the options that debug information records.
    argv.extend([format!("-B{BIN}/"), "-wrapper".into(), LOADING.join(","), "-nostdinc".into()]);
    argv.extend(search_options(survey)?);
    if survey.files.get(1).is_some_and(|name| Utf8Path::new(name).ends_with(PREDEFINED)) {
        argv.extend(["-include", PREDEFINED].map(String::from));
    }
    // Releases before 8 have no map for macros, and then `__FILE__` keeps the result from being taken.
    let [debug, macros] = mirror::undoing_maps();
    argv.extend([debug].into_iter().chain(knows_macro_maps(survey).then_some(macros)));
    for arg in survey.line.own() {
        match arg.role {
            Role::IncludeDir | Role::Depfile | Role::Output => {}
            Role::ForcedInclude => argv.extend([arg.name.into(), there(&arg.value)]),
            Role::Operand => argv.push(there(&arg.value)),
            _ => argv.extend(arg.words.iter().flat_map(|word| mirror::with_twin(word))),
        }
    }
    argv.push(format!("-fdebug-prefix-map={here}={}", recorded_folder(survey)));
    argv.extend(["-MD", "-MF", LIST, "-o", OBJECT].map(String::from));
    Ok(argv)
}

/// The compiler proper, the assembler, and the file that changes how they are called.
fn add_helpers(survey: &Survey<'_>, kit: &mut Kit<'_>) -> Homebound<()> {
    let (command, cwd) = (survey.packing.command, survey.packing.cwd);
    let [compiler, assembler] = &survey.planned_commands()[..] else {
        return Err("its driver runs more than a compiler and an assembler".into());
    };
    let compiler = cwd.join(&compiler[0]);
    kit.add_program(&compiler, compiler.file_name().unwrap_or_default())?;
    let found = which::which_in(&assembler[0], command.env.get("PATH"), cwd).ok();
    let found = found.and_then(|it| Utf8PathBuf::try_from(it).ok()).ok_or("it has no assembler")?;
    kit.add_program(&found, "as")?;
    let mut specs = survey.plan.lines().filter_map(|line| line.strip_prefix("Reading specs from "));
    specs.try_for_each(|file| kit.add_beside(&cwd.join(file), "specs"))
}

fn add_locale(survey: &Survey<'_>, kit: &mut Kit<'_>, env: &mut Variables) -> Homebound<()> {
    let command = survey.packing.command;
    let all = command.ambient.iter().chain(&*command.env);
    let chosen = all.filter(|(name, _)| ["LANG", "LC_ALL", "LC_CTYPE"].contains(&name.as_str()));
    let chosen = Variables::from_iter(chosen.map(|(name, value)| (name.clone(), value.clone())));
    let (program, args) = ("/usr/bin/locale".as_ref(), &["charmap".to_owned()]);
    let answer =
        survey.packing.probes.ask(Question { program, args, env: &chosen, stdin: "" }, &[]);
    let file = Utf8Path::new("/usr/lib/locale").join(UTF8_LOCALE);
    if answer.is_ok_and(|it| it.stdout.trim() == "UTF-8") && file.is_file() {
        let folder = kit.add_data(&file, UTF8_LOCALE)?;
        env.extend([("LOCPATH".into(), folder), ("LC_CTYPE".into(), "C.utf8".into())]);
    }
    Ok(())
}

/// Every folder that `-v` lists, in its order and of its kind.
fn search_options(survey: &Survey<'_>) -> Homebound<Vec<String>> {
    let lines = Vec::from_iter(survey.search.lines());
    let find = |start| lines.iter().position(|line| line.starts_with(start));
    let marks = ["#include \"...\"", "#include <...>", "End of search list"].map(find);
    let [Some(quoted), Some(angled), Some(end)] = marks else {
        return Err("its compiler does not say where it looks for headers".into());
    };
    let demoted = lines.windows(2).filter(|pair| pair[1].contains("duplicates a system directory"));
    let demoted =
        Vec::from_iter(demoted.filter_map(|pair| pair[0].split_once('"')?.1.strip_suffix('"')));
    let by_variable =
        survey.packing.command.env.get("CPATH").into_iter().flat_map(|it| it.split(':'));
    let users = survey
        .line
        .named(&["-I"])
        .chain(by_variable.map(|it| if it.is_empty() { "." } else { it }));
    let users =
        Vec::from_iter(users.map(Utf8Path::new).filter(|it| !demoted.iter().any(|dir| it == dir)));

    let mut words = vec![];
    for (at, line) in lines.iter().enumerate().take(end).skip(quoted) {
        let Some(dir) = line.strip_prefix(' ') else { continue };
        words.extend(match at < angled {
            true => ["-iquote".into(), there(dir)],
            false if users.contains(&dir.as_ref()) => ["-I".into(), there(dir)],
            false => ["-isystem".into(), there(&system_spelling(survey, dir))],
        });
    }
    Ok(words)
}

/// Unless it is told not to, GCC calls a system header by its real path if that is shorter.
fn system_spelling(survey: &Survey<'_>, dir: &str) -> String {
    let real = files::real_path(&survey.packing.cwd.join(dir));
    let is_kept = || survey.files.iter().any(|file| file.starts_with(dir));
    let keeps_all = survey.line.own().any(|arg| arg.words[0] == "-fno-canonical-system-headers");
    if keeps_all || real.as_str().len() >= dir.len() || is_kept() {
        dir.into()
    } else {
        real.into()
    }
}

fn knows_macro_maps(survey: &Survey<'_>) -> bool {
    let version = survey.plan.lines().find_map(|line| line.strip_prefix("gcc version "));
    version.and_then(|it| it.split('.').next()?.parse::<u32>().ok()).is_some_and(|major| major >= 8)
}

/// What the call would write into debug information here, as the folder in which it ran.
fn recorded_folder(survey: &Survey<'_>) -> String {
    let (command, cwd) = (survey.packing.command, survey.packing.cwd);
    let named = command.env.get("PWD").or(command.ambient.get("PWD")).map(Utf8PathBuf::from);
    let named = named.filter(|it| it.is_absolute() && Stamp::of(it) == Stamp::of(cwd));
    let folder = named.unwrap_or_else(|| files::real_path(cwd));
    let maps = survey.line.named(&["-ffile-prefix-map=", "-fdebug-prefix-map="]);
    let renamed = maps.filter_map(|map| {
        let (old, new) = map.rsplit_once('=')?;
        Some(format!("{new}{}", folder.as_str().strip_prefix(old)?))
    });
    renamed.last().unwrap_or(folder.into())
}
