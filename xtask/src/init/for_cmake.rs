//! The text of a manifest that builds a folder's CMake project.

use std::collections::BTreeSet;
use std::fs;

use camino::Utf8Path;
use gpukiln_base::Pattern;
use gpukiln_compilers::Language;
use gpukiln_project::manifest::FILE_NAME;
use gpukiln_toolchains::CUDA_RUNTIME;
use regex::Regex;

use super::Outcome;
use super::for_sources::{dependencies, found, heading, list};
use super::layout::library_name;
use super::survey::{SIGNS, Survey};

pub fn describe(root: &Utf8Path, survey: &Survey, name: String) -> Outcome {
    let regex = |pattern| Regex::new(pattern).expect("the pattern is fixed");
    let comment = regex("#.*");
    let read = |path: &Utf8Path| {
        let bytes = fs::read(root.join(path)).unwrap_or_default();
        comment.replace_all(&gpukiln_base::text::decode(&bytes), "").into_owned()
    };
    let top = read("CMakeLists.txt".as_ref());
    let lists =
        Pattern::new(root, "**/CMakeLists.txt").map(|it| it.files(root)).unwrap_or_default();
    let all: String = lists.iter().map(|path| read(path)).collect();

    // What only the sources mention may be for an option that is off, or be vendored.
    let names = regex(r"(?i:\bfind_package)\s*\(\s*(\w+)|\b(CUDA::\w+)");
    let names = names.captures_iter(&all).filter_map(|found| found.get(1).or(found.get(2)));
    let asked =
        names.filter_map(|it| SIGNS.cmake_names.get(it.as_str().trim_end_matches("_static")));
    let mut uses = dependencies(&survey.files.values().collect::<Vec<_>>());
    uses.retain(|name| name.starts_with("cu") && name != CUDA_RUNTIME && all.contains(name));
    uses.extend(asked.cloned());

    let version = regex(r"(?i)\bproject\s*\([^)]*\bVERSION\s+(\d[\d.]*)");
    let version = version.captures(&top).map_or("0.1.0".to_owned(), |found| found[1].to_owned());
    let mut text = heading(survey, &name, &version, &uses);
    text += &format!("\n[cmake.{}]\ndir = \".\"\n", library_name(&name));
    text += "exclude = [\"*.log\"]\n";
    text += &list("libs", libraries(&top));
    text += &list("uses", &uses);
    if regex(r"(?i)\b(enable_testing|add_test)\s*\(|\binclude\s*\(\s*CTest").is_match(&all) {
        text += "ctest = true\n";
        if survey.has(Language::Cuda) {
            text += "# needs.cuda-device = true    # skips those tests where there is no GPU\n";
        }
    }
    let off = options_that_are_off(&all);
    text.extend(off.iter().map(|option| format!("# defines.{option} = \"ON\"\n")));
    let note = match Vec::from_iter(off).join(", ") {
        list if list.is_empty() => None,
        list => Some(format!("these CMake options are off until the manifest sets them: {list}")),
    };

    let found = found(survey, uses.into_iter().chain(["cmake".to_owned()]).collect());
    Outcome { name, files: vec![(FILE_NAME.into(), text)], found, notes: Vec::from_iter(note) }
}

/// The options that turn on GPU or parallel code, where that is not the default.
fn options_that_are_off(lists: &str) -> BTreeSet<&str> {
    let option = Regex::new(r#"(?i)\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF|FALSE|NO|0)?\s*\)"#)
        .expect("the pattern is fixed");
    let names = option.captures_iter(lists).map(|found| found.extract::<1>().1[0]);
    let is_of_interest = |name: &&str| {
        let last = name.rsplit('_').next().unwrap_or(name);
        SIGNS.cmake_options.iter().any(|word| word.eq_ignore_ascii_case(last))
    };
    names.filter(is_of_interest).collect()
}

/// The libraries that this list is sure to build, under their own names.
fn libraries(list: &str) -> Vec<&str> {
    let command = Regex::new(r"(\w+)\s*\(([^()]*)").expect("the pattern is fixed");
    let (mut depth, mut project, mut names) = (0, "", Vec::new());
    for found in command.captures_iter(list) {
        let (_, [command, args]) = found.extract();
        let mut args = args.split_whitespace().map(|arg| match arg.trim_matches('"') {
            "${PROJECT_NAME}" | "${CMAKE_PROJECT_NAME}" => project,
            arg => arg,
        });
        let (first, rest) = (args.next().unwrap_or_default(), args.collect::<Vec<_>>());
        let has_any = |words: &[&str]| rest.iter().any(|arg| words.contains(arg));
        match command.to_lowercase().as_str() {
            "if" | "foreach" | "function" | "macro" => depth += 1,
            "endif" | "endforeach" | "endfunction" | "endmacro" => depth -= 1,
            "project" => project = first,
            "add_library" | "cuda_add_library" if depth == 0 && !first.contains('$') => {
                let kinds =
                    ["ALIAS", "IMPORTED", "INTERFACE", "MODULE", "OBJECT", "EXCLUDE_FROM_ALL"];
                names.extend((!has_any(&kinds)).then_some(first));
            }
            "set_target_properties" | "set_property" if has_any(&["OUTPUT_NAME", "PREFIX"]) => {
                names.retain(|name| *name != first && !rest.contains(name));
            }
            _ => {}
        }
    }
    names
}
