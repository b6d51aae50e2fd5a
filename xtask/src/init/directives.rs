//! The `#include` lines of a source, and the switches that they stand under.

use std::sync::LazyLock;

use regex::Regex;

use crate::fixed_pattern::regex;

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*(.*)"));
static HEADER: LazyLock<Regex> = LazyLock::new(|| regex(r#"^([<"])([^>"]+)"#));
/// A test for one macro, perhaps with further demands.
static SWITCH: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\(?(?:defined\b\s*\(?\s*)?(\w+)\s*\)*\s*(?:$|&&|== *1|> *0)"));

pub struct IncludeLine<'a> {
    pub name: &'a str,
    pub is_quoted: bool,
    /// The macros that must be set for it to count.
    pub switches: Vec<&'a str>,
}

/// `text` has no comments.
pub fn includes(text: &str) -> Vec<IncludeLine<'_>> {
    let (mut open, mut lines) = (Vec::new(), Vec::new());
    for found in DIRECTIVE.captures_iter(text) {
        let (_, [directive, rest]) = found.extract();
        if ["elif", "else", "endif"].contains(&directive) {
            open.pop();
        }
        match directive {
            "if" | "ifdef" | "elif" => open.push(switch(rest.trim())),
            "ifndef" | "else" => open.push(None),
            "include" => lines.extend(HEADER.captures(rest).map(|it| {
                let (_, [mark, name]) = it.extract();
                let switches = open.iter().copied().flatten().collect();
                IncludeLine { name, is_quoted: mark == "\"", switches }
            })),
            _ => {}
        }
    }
    lines
}

/// The macros that it defines.
pub fn definitions(text: &str) -> impl Iterator<Item = &str> {
    let lines = DIRECTIVE.captures_iter(text).map(|found| found.extract().1);
    let values = lines.filter(|[directive, _]| *directive == "define").map(|[_, rest]| rest.trim());
    values.filter(|it| !it.ends_with(" 0")).filter_map(|it| it.split_whitespace().next())
}

/// A name that starts with an underscore is the compiler's, and no switch of the project's.
fn switch(condition: &str) -> Option<&str> {
    let name = SWITCH.captures(condition).filter(|_| !condition.contains("||"))?.get(1)?.as_str();
    let is_elsewhere = ["_WIN32", "_WIN64", "_MSC_VER", "__APPLE__"].contains(&name);
    (is_elsewhere || !name.starts_with(['_', '1'])).then_some(name)
}
