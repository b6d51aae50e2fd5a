//! What a CMake project asks for, and whether it can do without.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;
use regex::Regex;

/// Words of `find_library` and `pkg_check_modules` that name nothing.
const KEYWORDS: [&str; 5] = ["NAMES", "REQUIRED", "QUIET", "IMPORTED_TARGET", "GLOBAL"];

/// These are off wherever gpukiln runs.
const OTHER_SYSTEMS: [&str; 3] = ["WIN32", "MSVC", "ANDROID"];

/// A package, a library or an imported target, by CMake's name.
pub struct Need {
    pub name: String,
    /// It stands in a part that an option turns on, and that option is off.
    pub is_switched_off: bool,
    /// Configuring fails without it.
    pub is_required: bool,
}

struct Call<'a> {
    folder: &'a Utf8Path,
    command: String,
    args: Vec<&'a str>,
    is_switched_off: bool,
}

/// `lists` are the project's CMake files, without their comments.
pub fn needs(lists: &BTreeMap<Utf8PathBuf, String>) -> Vec<Need> {
    let off = lists.values().flat_map(|text| options_that_are_off(text));
    let off = BTreeSet::from_iter(off.chain(OTHER_SYSTEMS));
    let calls = Vec::from_iter(lists.iter().flat_map(|(path, text)| calls(path, text, &off)));
    let unvisited =
        calls.iter().filter(|it| it.is_switched_off && it.command == "add_subdirectory");
    let unvisited = BTreeSet::from_iter(
        unvisited.filter_map(|it| Some(files::normalize(&it.folder.join(it.args.first()?)))),
    );
    let is_off = |call: &Call<'_>| {
        call.is_switched_off || call.folder.ancestors().any(|dir| unvisited.contains(dir))
    };
    // A link to `NAME::target` fails without its package, whether that was REQUIRED or not.
    let tested = calls.iter().filter(|it| it.command.ends_with("if")).flat_map(|it| &it.args);
    let tested = BTreeSet::from_iter(
        tested.filter_map(|it| it.split(['_', ':']).next()).map(str::to_lowercase),
    );
    let links = calls.iter().filter(|it| it.command.ends_with("link_libraries") && !is_off(it));
    let linked = links
        .flat_map(|it| &it.args)
        .filter_map(|it| it.trim_start_matches("${").split(['_', ':']).next());
    let linked = BTreeSet::from_iter(linked.map(str::to_lowercase));

    let mut needs = Vec::new();
    for call in &calls {
        let values = call.args.iter().skip(1).copied().filter(|it| !KEYWORDS.contains(it));
        let names = match call.command.as_str() {
            "find_package" => Vec::from_iter(call.args.first().copied()),
            "find_library" => values.take(1).collect(),
            "pkg_check_modules" => {
                values.filter_map(|it| it.split(['>', '<', '=']).next()).collect()
            }
            _ => call.args.iter().copied().filter(|it| it.starts_with("CUDA::")).collect(),
        };
        let subject = call.args.first().and_then(|it| it.split('_').next()).unwrap_or_default();
        let subject = subject.to_lowercase();
        let is_insisted_on = call.args.contains(&"REQUIRED")
            || call.command.ends_with("link_libraries")
            || call.command == "set"
            || call.command == "list"
            || linked.contains(&subject) && !tested.contains(&subject);
        let is_switched_off = is_off(call);
        let names = names.into_iter().filter(|it| !it.is_empty() && !it.contains('$'));
        needs.extend(names.map(|name| Need {
            name: name.trim_end_matches("_static").to_owned(),
            is_switched_off,
            is_required: is_insisted_on && !is_switched_off,
        }));
    }
    needs
}

pub fn options_that_are_off(list: &str) -> Vec<&str> {
    let option = Regex::new(r#"(?i)\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF|FALSE|NO|0)?\s*\)"#)
        .expect("the pattern is fixed");
    option.captures_iter(list).map(|found| found.extract::<1>().1[0]).collect()
}

fn calls<'a>(path: &'a Utf8Path, text: &'a str, off: &BTreeSet<&str>) -> Vec<Call<'a>> {
    let call = Regex::new(r"(?m)^[ \t]*(\w+)\s*\(([^()]*)").expect("the pattern is fixed");
    // For each open `if`, whether its present branch is switched off.
    let (mut branches, mut calls) = (Vec::new(), Vec::new());
    for found in call.captures_iter(text) {
        let (_, [command, args]) = found.extract();
        let command = command.to_lowercase();
        let args = Vec::from_iter(args.split_whitespace().map(|arg| arg.trim_matches('"')));
        if ["elseif", "else", "endif"].contains(&command.as_str()) {
            branches.pop();
        }
        match command.as_str() {
            "if" | "elseif" => branches.push(is_false(&args, off)),
            "else" => branches.push(false),
            _ => {}
        }
        let (folder, is_switched_off) = (path.parent().unwrap_or(path), branches.contains(&true));
        calls.push(Call { folder, command, args, is_switched_off });
    }
    calls
}

/// Whether a condition is sure to be false while these options are off.
fn is_false(condition: &[&str], off: &BTreeSet<&str>) -> bool {
    let is_off = |term: &[&str]| match term {
        [name] => off.contains(name.trim_start_matches("${").trim_end_matches('}')),
        _ => false,
    };
    condition.split(|it| *it == "OR").all(|all| all.split(|it| *it == "AND").any(is_off))
}
