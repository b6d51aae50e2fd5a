//! Every recipe's examples, as they are and as terminals and CI systems leave them.

use std::io::{self, Read};

use gpukiln_base::{Platform, Text};
use gpukiln_toolchains::Target;

use super::matcher::MOST_REPEATS;
use super::*;

fn built_in() -> Explainer {
    Explainer::new(&Recipes::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn diagnose(explainer: &Explainer, log: impl AsRef<[u8]>) -> Vec<Diagnosis> {
    explainer.explain(log.as_ref(), "the log", Scene::default()).unwrap().diagnoses
}

/// The id, first line and count of each diagnosis.
fn summary(diagnoses: &[Diagnosis]) -> Vec<(&str, u64, u64)> {
    diagnoses.iter().map(|found| (found.id.as_str(), found.line, found.count)).collect()
}

fn each_line(log: &str, change: impl Fn(&str) -> String) -> String {
    log.lines().map(|line| change(line) + "\n").collect()
}

/// Breaks lines between words, as CMake does.
fn wrap(log: &str, width: usize) -> String {
    each_line(log, |line| {
        let mut lines = vec![String::new()];
        for word in line.split(' ') {
            if lines.last().is_some_and(|last| !last.is_empty() && last.len() + word.len() > width)
            {
                lines.push("  ".to_owned());
            }
            lines.last_mut().unwrap().extend([word, " "]);
        }
        lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
    })
}

/// Breaks lines wherever the width is reached, as a terminal does.
fn cut(log: &str, width: usize) -> String {
    each_line(log, |line| {
        let characters: Vec<char> = line.chars().collect();
        characters.chunks(width).map(String::from_iter).collect::<Vec<_>>().join("\n")
    })
}

fn prefix(log: &str, prefix: &str) -> String {
    each_line(log, |line| format!("{prefix}{line}"))
}

fn colour(log: &str) -> String {
    let label = if log.contains("fatal error: ") { "fatal error: " } else { "error: " };
    (log.replace(label, &format!("\x1b[01;31m\x1b[K{label}\x1b[m\x1b[K")))
        .replace('\'', "\x1b[m\x1b[K'\x1b[01m\x1b[K")
}

fn disguises(log: &str) -> Vec<(&'static str, Vec<u8>)> {
    let stamp = "2025-03-04T05:06:07.1234567Z ";
    let texts = [
        ("colour", colour(log)),
        ("CRLF", each_line(log, |line| format!("{line}\r"))),
        ("time stamps", prefix(log, stamp)),
        ("docker", prefix(log, "#14 31.07 ")),
        ("cargo", prefix(log, "  cargo:warning=")),
        ("an unknown prefix", prefix(log, "worker=7 ~ ")),
        ("curly quotes", log.replace(['`', '\'', '"'], "’")),
        ("garbled quotes", log.replace(['`', '\'', '‘', '’'], "â€™")),
        ("double quotes", log.replace(['`', '\'', '‘', '’'], "\"")),
        ("no-break spaces", log.replace(' ', "\u{a0}")),
        ("wrapped", wrap(log, 76)),
        ("wrapped with time stamps", prefix(&wrap(log, 76), stamp)),
        ("cut", cut(log, 80)),
    ];
    let invalid = [b"\xff\xc3(\0\n", log.as_bytes(), b" \xe2\x80"].concat();
    let texts = texts.into_iter().map(|(name, text)| (name, text.into_bytes()));
    let saved = format!("\u{feff}{}", each_line(&cut(log, 120), |line| format!("{line}\r")));
    let saved = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    texts.chain([("invalid UTF-8", invalid), ("PowerShell", saved)]).collect()
}

#[test]
fn every_example_gets_its_diagnosis() {
    let explainer = built_in();
    explainer.check_examples(|_| true).unwrap_or_else(|error| panic!("{error}"));
    for Failure { recipe, .. } in &explainer.failures {
        assert!(recipe.title.is_some(), "{} has no title", recipe.id);
        assert_eq!(recipe.signatures.is_empty(), recipe.examples.is_empty(), "{}", recipe.id);
    }
}

#[test]
fn no_disguise_changes_a_diagnosis() {
    let explainer = built_in();
    let mut wrong = Vec::new();
    for Failure { recipe, .. } in &explainer.failures {
        let examples = recipe.examples.iter().map(|example| (&example.log, Some(&recipe.id)));
        let others = recipe.counterexamples.iter().map(|it| (&it.log, it.is.as_deref()));
        for (log, expected) in examples.chain(others) {
            for (disguise, log) in disguises(log) {
                let found = diagnose(&explainer, &log).into_iter().next().map(|found| found.id);
                if found.as_ref() != expected {
                    let log = String::from_utf8_lossy(&log);
                    wrong.push(format!("{}, {disguise}: got {found:?} for\n{log}", recipe.id));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_pattern_compiles_and_lets_the_sieve_skip_it() {
    let explainer = built_in();
    for Failure { recipe, matchers } in &explainer.failures {
        for matcher in matchers {
            matcher.patterns().try_for_each(|pattern| pattern.regex().map(drop)).unwrap();
            for needle in matcher.needles() {
                let best = needle.landmarks().first().map_or(0, |list| log_pattern::strength(list));
                assert!(best >= 4, "{}: {:?}", recipe.id, needle.landmarks());
            }
        }
    }
}

#[test]
fn the_fine_sieve_passes_every_example_with_colours_and_prefixes() {
    let explainer = built_in();
    let mut sieve = FineSieve::new(needles(&explainer.failures, &explainer.first_error)).unwrap();
    // It compiles its patterns again for each new suspect, so it meets all of them at once.
    let examples = explainer.failures.iter().flat_map(|it| &it.recipe.examples);
    let all = String::from_iter(examples.map(|it| format!("{}\n", it.log)));
    sieve.sift(&Blocks::new(all.as_bytes()).batch().unwrap()).unwrap();
    let mut start = 0;
    for Failure { recipe, matchers } in &explainer.failures {
        let own = start..start + matchers.iter().flat_map(Matcher::needles).count();
        for example in &recipe.examples {
            let log = each_line(&colour(&example.log), |line| format!("#14 31.07 {line}\r"));
            let batch = Blocks::new(log.as_bytes()).batch().unwrap();
            let passed = &sieve.sift(&batch).unwrap()[0];
            assert!(passed[own.clone()].contains(&true), "{}: {log}", recipe.id);
        }
        start = own.end;
    }
}

#[test]
fn advice_reads_well_with_nothing_known() {
    let explainer = built_in();
    for Failure { recipe, .. } in &explainer.failures {
        let logs = recipe.examples.iter().flat_map(|example| diagnose(&explainer, &*example.log));
        for sentence in logs.flat_map(|found| [found.cause, found.fix]) {
            assert_eq!(
                gpukiln_toolchains::fixes::placeholders(&sentence).next(),
                None,
                "{sentence}"
            );
            assert!(!sentence.contains("  ") && sentence.ends_with('.'), "{sentence}");
        }
    }
}

#[test]
fn the_root_cause_comes_first_and_repeats_are_folded() {
    let log = "\
-- Could NOT find OpenMP_C (missing: OpenMP_C_FLAGS)
/usr/include/stdlib.h(141): error: identifier \"_Float32\" is undefined
/usr/include/stdlib.h(147): error: identifier \"_Float64\" is undefined
host_config.h:132:2: error: #error -- unsupported GNU version! gcc versions later than 12 are not supported!
/usr/bin/ld: cannot find -lOpenCL
";
    assert_eq!(
        summary(&diagnose(&built_in(), log)),
        [
            ("unsupported-gnu-version", 4, 1),
            ("floatn-types-undefined", 2, 2),
            ("opencl-loader-link-missing", 5, 1),
        ]
    );
}

#[test]
fn quoted_source_code_is_not_a_failure() {
    let log = "\
probe.c:12:40: error: expected ';' before 'return'
   12 |     if (!count) puts(\"no OpenCL platforms\")
      |                                            ^
";
    assert_eq!(summary(&diagnose(&built_in(), log)), []);
}

#[test]
fn the_facts_of_a_build_outrank_its_log() {
    let log = "/home/ada/pin.c:3:1: error: unknown type name 'cpu_set_t'";
    let explainer = built_in();
    let id = |facts| {
        let found = explainer.explain(log.as_bytes(), "the log", Scene { facts, here: None });
        found.unwrap().diagnoses.remove(0).id
    };
    assert_eq!(id(None), "gnu-source-missing");
    let mac =
        Target::load(&Recipes::default(), &Text::nowhere("mac-clang".into()), Platform::NATIVE);
    let facts = mac.unwrap().declared_facts();
    assert_eq!(id(Some(&facts)), "cpu-set-t-macos");
}

#[test]
fn a_failure_is_seen_once_wherever_a_block_ends() {
    const FILLER: &str = "[ 42%] Building CXX object src/CMakeFiles/app.dir/main.cpp.o\n";
    const FAILURE: &str = "error: no instance of overloaded function \"atomicAdd\" matches the \
                           argument list\n  argument types are: (double *, double)\n";
    let explainer = built_in();
    for end in [blocks::CORE, blocks::CORE + blocks::MARGIN, 2 * blocks::CORE] {
        for lines in end / FILLER.len() - 2..=end / FILLER.len() + 1 {
            let log = [&FILLER.repeat(lines), FAILURE, &FILLER.repeat(5000)].concat();
            let expected = ("atomicadd-double-needs-sm60", lines as u64 + 1, 1);
            assert_eq!(summary(&diagnose(&explainer, log)), [expected]);
        }
    }
}

#[test]
fn a_line_of_any_length_is_read_and_quoted_in_short() {
    let filler = || io::repeat(b'x').take(3 << 20);
    let failure = &b" cannot find -lcuda \x07"[..];
    let log = b"one\n".chain(filler()).chain(failure).chain(filler());
    let found = built_in().explain(log, "the log", Scene::default()).unwrap().diagnoses;
    assert_eq!(summary(&found), [("libcuda-link-missing", 2, 1)]);
    assert_eq!(found[0].text, "... cannot find -lcuda ...");
}

#[test]
fn false_alarms_hide_nothing_and_counting_stops() {
    let alarms = "main.cpp:(.text+0x2e): undefined reference to `blur(float*)'\n".repeat(1 << 12);
    let blocks = alarms.repeat(COARSE_BLOCKS + 4);
    let log =
        [&blocks, &"/usr/bin/ld: cannot find -lcuda\n".repeat(1500), &alarms, &*alarms].concat();
    let line = blocks.lines().count() as u64 + 1;
    assert_eq!(
        summary(&diagnose(&built_in(), log)),
        [("libcuda-link-missing", line, MOST_REPEATS)]
    );
}

#[test]
fn every_name_for_with_is_a_dependency() {
    let known = Recipes::default().names(gpukiln_toolchains::Shelf::Dependencies);
    let owners = include_str!("../../../../recipes/owners.toml");
    let names = owners.lines().filter_map(|line| line.strip_prefix("with = "));
    for name in names.map(|it| it.trim_matches('"')).filter(|it| !it.is_empty()) {
        assert!(known.iter().any(|it| it == name), "{name}");
    }
}
