//! What a CMake project asks for, and whether it can do without.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;

use crate::fixed_pattern::regex;

/// Words of `find_library` and `pkg_check_modules` that name nothing.
const KEYWORDS: [&str; 5] = ["NAMES", "REQUIRED", "QUIET", "IMPORTED_TARGET", "GLOBAL"];

/// The conditions that may hold though the project does not set them, by their starts and ends.
const OF_CMAKE: [&str; 7] = ["CMAKE_", "PROJECT_", "UNIX", "LINUX", "BUILD_TESTING", "TRUE", "1"];
const OF_PACKAGES: &str = "_FOUND";

/// A package, a library or an imported target, by CMake's name.
pub struct Need {
    pub name: String,
    pub demand: Demand,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    /// Configuring fails without it.
    Required,
    /// It is linked by this name, which may also be one of the project's own.
    Linked,
    /// It is looked for, and the project may do without.
    Sought,
    /// Only a choice that is not the default asks for it.
    SwitchedOff,
}

struct Call<'a> {
    folder: &'a Utf8Path,
    command: String,
    args: Vec<&'a str>,
}

impl Call<'_> {
    fn is_condition(&self) -> bool {
        matches!(self.command.as_str(), "if" | "elseif")
    }

    fn is_link(&self) -> bool {
        self.command.ends_with("link_libraries")
    }
}

/// `lists` are the project's CMake files, without their comments.
pub fn needs(lists: &BTreeMap<Utf8PathBuf, String>) -> Vec<Need> {
    let calls = Vec::from_iter(lists.iter().flat_map(|(path, text)| calls(path, text)));
    let off = BTreeSet::from_iter(lists.values().flat_map(|text| options_that_are_off(text)));
    let runs = runs_by_default(&calls, &off);
    let subjects = |keep: &dyn Fn(&Call<'_>, bool) -> bool| {
        let kept = calls.iter().zip(&runs).filter(|(call, runs)| keep(call, **runs));
        BTreeSet::from_iter(kept.flat_map(|(call, _)| &call.args).map(|arg| subject(arg)))
    };
    // A link to `NAME::target` fails without its package, whether that was REQUIRED or not.
    let linked = subjects(&|call, runs| runs && call.is_link());
    let tested = subjects(&|call, _| call.is_condition());

    let mut needs = Vec::new();
    for (call, &runs) in calls.iter().zip(&runs) {
        let (first, args) =
            (call.args.first().copied().unwrap_or_default(), call.args.iter().copied());
        let values = args.clone().skip(1).filter(|it| !KEYWORDS.contains(it));
        let is_vital = call.args.contains(&"REQUIRED")
            || linked.contains(&subject(first)) && !tested.contains(&subject(first));
        let search = if is_vital { Demand::Required } else { Demand::Sought };
        let (names, demand) = match call.command.as_str() {
            "find_package" => (vec![first], search),
            "find_library" => (values.take(1).collect(), search),
            "pkg_check_modules" => {
                (values.filter_map(|it| it.split(['>', '<', '=']).next()).collect(), search)
            }
            _ if call.is_link() && runs => (values.collect(), Demand::Linked),
            "set" if runs && linked.contains(&subject(first)) => (values.collect(), Demand::Linked),
            _ if call.is_condition() => continue,
            _ => (args.filter(|it| it.starts_with("CUDA::")).collect(), Demand::Required),
        };
        let demand = if runs { demand } else { Demand::SwitchedOff };
        let names = names.into_iter().filter(|it| !it.is_empty() && !it.contains('$'));
        let names = names.map(|it| it.trim_start_matches("-l").trim_end_matches("_static"));
        needs.extend(names.map(|name| Need { name: name.to_owned(), demand }));
    }
    needs
}

/// What a word is about: `zlib` for `ZLIB::ZLIB`, `${ZLIB_LIBRARIES}` and `ZLIB_FOUND`.
fn subject(word: &str) -> String {
    word.trim_start_matches("${").split(['_', ':', '}']).next().unwrap_or_default().to_lowercase()
}

/// Many projects have a macro of their own for options, such as `demo_option`.
pub fn options_that_are_off(list: &str) -> Vec<&str> {
    let option = regex(r#"(?i)option\s*\(\s*(\w+)\s+"[^"]*"\s*(?:(?:OFF|FALSE|NO|0)\b|\))"#);
    option.captures_iter(list).map(|found| found.extract::<1>().1[0]).collect()
}

fn calls<'a>(path: &'a Utf8Path, text: &'a str) -> Vec<Call<'a>> {
    let call = regex(r"(?m)^[ \t]*(\w+)\s*\(([^()]*)");
    let calls = call.captures_iter(text).map(|found| {
        let (_, [command, args]) = found.extract();
        let args = args.split_whitespace().map(|arg| arg.trim_matches('"')).collect();
        Call { folder: path.parent().unwrap_or(path), command: command.to_lowercase(), args }
    });
    calls.collect()
}

/// For each call, whether a configure with no options may reach it.
fn runs_by_default(calls: &[Call<'_>], off: &BTreeSet<&str>) -> Vec<bool> {
    let others = calls.iter().filter(|it| !it.is_condition() && !it.command.starts_with('e'));
    let set = BTreeSet::from_iter(others.flat_map(|it| it.args.iter().copied()));
    let is_off = |term: &[&str]| {
        let name = term.first().map_or("", |it| it.trim_start_matches("${").trim_end_matches('}'));
        let is_given =
            OF_CMAKE.iter().any(|it| name.starts_with(it)) || name.ends_with(OF_PACKAGES);
        match term {
            [_] => off.contains(name) || !set.contains(name) && !is_given,
            // One of several choices, and which is the default is not known.
            [_, "STREQUAL" | "MATCHES", _] => !is_given,
            _ => false,
        }
    };
    // For each open `if`, whether its present branch is off.
    let (mut branches, mut runs) = (Vec::new(), Vec::new());
    for Call { command, args, .. } in calls {
        if ["elseif", "else", "endif"].contains(&command.as_str()) {
            branches.pop();
        }
        let mut alternatives = args.split(|it| *it == "OR");
        match command.as_str() {
            "if" | "elseif" => {
                branches.push(alternatives.all(|all| all.split(|it| *it == "AND").any(is_off)))
            }
            "else" => branches.push(false),
            _ => {}
        }
        runs.push(!branches.contains(&true));
    }
    let skipped =
        calls.iter().zip(&runs).filter(|(it, runs)| !**runs && it.command == "add_subdirectory");
    let skipped =
        skipped.filter_map(|(it, _)| Some(files::normalize(&it.folder.join(it.args.first()?))));
    let skipped = BTreeSet::from_iter(skipped);
    let is_visited = |call: &Call<'_>| !call.folder.ancestors().any(|dir| skipped.contains(dir));
    calls.iter().zip(runs).map(|(call, runs)| runs && is_visited(call)).collect()
}
