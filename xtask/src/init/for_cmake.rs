//! The text of a manifest that builds a folder's CMake project.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Pattern;
use gpukiln_compilers::Language;
use gpukiln_project::manifest::FILE_NAME;
use gpukiln_toolchains::CUDA_RUNTIME;

use super::cmake_needs::Demand;
use super::for_sources::{dependencies, found, heading, list};
use super::layout::library_name;
use super::omissions::Omissions;
use super::survey::{SIGNS, Survey};
use super::{Outcome, cmake_needs};
use crate::fixed_pattern::regex;

pub fn describe(
    root: &Utf8Path,
    survey: &Survey,
    name: String,
    mut omissions: Omissions,
) -> Outcome {
    let comment = regex("#.*");
    let read = |path: &Utf8Path| {
        let bytes = fs::read(root.join(path)).unwrap_or_default();
        comment.replace_all(&gpukiln_base::text::decode(&bytes), "").into_owned()
    };
    let top = read("CMakeLists.txt".as_ref());
    let find = |pattern| Pattern::new(root, pattern).map(|it| it.files(root)).unwrap_or_default();
    let mut lists = BTreeMap::from_iter(
        find("**/CMakeLists.txt").into_iter().map(|it| (it.clone(), read(&it))),
    );
    let all = String::from_iter(lists.values().map(String::as_str));
    let include = regex(r#"(?i)\binclude\s*\(\s*\S*?([\w-]+)(?:\.cmake)?[\s)"]"#);
    let (mut modules, mut unread) = (find("**/*.cmake"), vec![all.clone()]);
    while let Some(text) = unread.pop() {
        let named =
            BTreeSet::from_iter(include.captures_iter(&text).map(|it| it.extract::<1>().1[0]));
        for path in modules.extract_if(.., |it| it.file_stem().is_some_and(|it| named.contains(it)))
        {
            unread.push(read(&path));
            lists.insert(path.clone(), read(&path));
        }
    }
    let uses = choose_uses(survey, &lists, &mut omissions);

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

    let notes = note.into_iter().chain(omissions.notes(&uses)).collect();
    let found = found(survey, uses.into_iter().chain(["cmake".to_owned()]).collect());
    Outcome { name, files: vec![(FILE_NAME.into(), text)], found, notes }
}

/// The dependencies that the project cannot do without, and that have recipes.
fn choose_uses(
    survey: &Survey,
    lists: &BTreeMap<Utf8PathBuf, String>,
    omissions: &mut Omissions,
) -> BTreeSet<String> {
    let included = dependencies(&Vec::from_iter(survey.files.values()));
    let library = regex(r"(?i)add_library\s*\(\s*([\w.+-]+)");
    let own = lists.values().flat_map(|text| library.captures_iter(text));
    let own = BTreeSet::from_iter(own.map(|it| it.extract::<1>().1[0]));
    let (mut uses, mut asked) = (BTreeSet::new(), BTreeSet::new());
    for need in cmake_needs::needs(lists)
        .into_iter()
        .filter(|it| !SIGNS.cmake_own.contains(&it.name) && !own.contains(it.name.as_str()))
    {
        let library = || survey.providers.of_library(need.name.trim_start_matches("CUDA::"));
        let recipe = SIGNS.cmake_names.get(&need.name).cloned().or_else(library);
        // A component, as in `boost:thread`, is named under [dependencies].
        let recipe = recipe.and_then(|it| it.split(':').next().map(String::from));
        match (&recipe, need.demand) {
            (Some(name), Demand::Required | Demand::Linked) => _ = uses.insert(name.clone()),
            // The search may fail, but then a source does.
            (Some(name), Demand::Sought) if survey.always_includes(name) => {
                _ = uses.insert(name.clone())
            }
            (Some(name), _) => omissions.add_optional(name),
            (None, Demand::Required) => omissions.add_package(&need.name),
            (None, Demand::Linked) => omissions.add_library(&need.name),
            (None, _) => omissions.add_optional(&need.name),
        }
        asked.extend(recipe);
    }
    // What only the sources mention may be for an option that is off, or be vendored.
    for name in included.difference(&asked).filter(|name| *name != CUDA_RUNTIME) {
        let is_linked = |text: &String| text.to_lowercase().contains(name);
        match name.starts_with("cu") && lists.values().any(is_linked) {
            true => _ = uses.insert(name.clone()),
            false => omissions.add_optional(name),
        }
    }
    uses
}

/// The options that turn on GPU or parallel code, where that is not the default.
fn options_that_are_off(lists: &str) -> BTreeSet<&str> {
    let names = cmake_needs::options_that_are_off(lists).into_iter();
    let is_of_interest = |name: &&str| {
        let last = name.rsplit('_').next().unwrap_or(name);
        SIGNS.cmake_options.iter().any(|word| word.eq_ignore_ascii_case(last))
    };
    names.filter(is_of_interest).collect()
}

/// The libraries that this list is sure to build, under their own names.
fn libraries(list: &str) -> Vec<&str> {
    let command = regex(r"(\w+)\s*\(([^()]*)");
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
