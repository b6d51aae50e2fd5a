//! Options of GNU's linker, in a link for macOS. A project passes them when it asks which machine
//! builds, or never asks at all.

use camino::Utf8Path;
use gpukiln_base::Result;
use gpukiln_compilers::render::words;

use crate::tasks::export_flags;

#[derive(Clone, Copy)]
enum Counterpart {
    /// Apple's linker does that anyway, or Mach-O has no such thing.
    Nothing,
    Option(&'static str),
    /// Its value is a version script.
    Exports,
    /// Whether the archives that follow are linked whole.
    Whole(bool),
}

/// Without their dashes. A final `=` marks one that takes a value.
const TABLE: &[(&str, Counterpart)] = &[
    ("version-script=", Counterpart::Exports),
    ("whole-archive", Counterpart::Whole(true)),
    ("no-whole-archive", Counterpart::Whole(false)),
    ("gc-sections", Counterpart::Option("-dead_strip")),
    ("export-dynamic", Counterpart::Option("-export_dynamic")),
    ("as-needed no-as-needed no-undefined start-group end-group", Counterpart::Nothing),
    ("enable-new-dtags disable-new-dtags Bsymbolic Bsymbolic-functions", Counterpart::Nothing),
    ("z= soname= rpath-link= hash-style= build-id", Counterpart::Nothing),
];

/// Parts of Linux's C library that are all in libSystem, and of which no SDK has a stub.
const ABSENT_LIBRARIES: &[&str] = &["-lrt"];

/// The compiler's arguments, as Apple's linker takes them. `cwd` is where the link runs.
pub fn translate(args: &[String], cwd: &Utf8Path) -> Result<Vec<String>> {
    let (mut translated, mut args) = (Vec::new(), args.iter());
    // The option whose value is the linker's next word.
    let (mut pending, mut is_whole) = (None, false);
    while let Some(arg) = args.next() {
        let (written, list): (Vec<&String>, Vec<&str>) = match arg.strip_prefix("-Wl,") {
            Some(list) => (vec![arg], list.split(',').collect()),
            None if arg == "-Xlinker"
                && let Some(word) = args.next() =>
            {
                (vec![arg, word], vec![word])
            }
            None => {
                if is_whole && arg.ends_with(".a") {
                    translated.extend(words(["-Xlinker", "-force_load", "-Xlinker"]));
                }
                translated.extend((!ABSENT_LIBRARIES.contains(&arg.as_str())).then(|| arg.clone()));
                continue;
            }
        };
        if pending.is_none() && list.iter().all(|word| look_up(word).is_none()) {
            translated.extend(written.into_iter().cloned());
            continue;
        }
        for word in list {
            let (counterpart, value) = match (pending.take(), look_up(word)) {
                (Some(counterpart), _) => (counterpart, word),
                (None, Some((counterpart, Some(value)))) => (counterpart, value),
                (None, Some((counterpart, None))) => {
                    pending = Some(counterpart);
                    continue;
                }
                (None, None) => {
                    let forced = (is_whole && word.ends_with(".a")).then_some("-force_load");
                    translated.extend(
                        forced.into_iter().chain([word]).flat_map(|it| words(["-Xlinker", it])),
                    );
                    continue;
                }
            };
            match counterpart {
                Counterpart::Nothing => {}
                Counterpart::Option(option) => translated.push(format!("-Wl,{option}")),
                Counterpart::Exports => translated.extend(export_flags(cwd, value.as_ref())?),
                Counterpart::Whole(is_on) => is_whole = is_on,
            }
        }
    }
    Ok(translated)
}

/// The option's counterpart and its value, unless that is the next word.
fn look_up(word: &str) -> Option<(Counterpart, Option<&str>)> {
    let bare = word.strip_prefix('-')?.trim_start_matches('-');
    let (name, value) = bare.split_once('=').map_or((bare, None), |(name, it)| (name, Some(it)));
    TABLE.iter().find_map(|(names, counterpart)| {
        let known = names.split(' ').find(|known| known.trim_end_matches('=') == name)?;
        Some((*counterpart, value.or((!known.ends_with('=')).then_some(""))))
    })
}

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(line: &str, expected: &str) {
        let args: Vec<String> = line.split(' ').map(String::from).collect();
        assert_eq!(super::translate(&args, "/".as_ref()).unwrap().join(" "), expected);
    }

    #[test]
    fn each_spelling_is_read_and_apples_own_stay() {
        check("a.o -Wl,-rpath,x -Xlinker -S -lm", "a.o -Wl,-rpath,x -Xlinker -S -lm");
        check("-Wl,-z,now,--gc-sections,-x -lrt", "-Wl,-dead_strip -Xlinker -x");
        check("-Xlinker -soname -Xlinker a.so -Wl,-z -Wl,defs -Wl,--build-id=sha1 a.o", "a.o");
        check(
            "-Wl,--whole-archive a.a -Wl,--no-whole-archive b.a",
            "-Xlinker -force_load -Xlinker a.a b.a",
        );
    }
}
