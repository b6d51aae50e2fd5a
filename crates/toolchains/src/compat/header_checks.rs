//! Reads what an installed toolkit really enforces out of its headers.
//!
//! Distributions and users patch these files, so the conditions are read and not the messages.

use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Version, text};

use crate::facts::Family;

/// What `host_config.h` does about a family of host compilers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ceiling {
    AtMost(Version),
    /// The check was taken out.
    Lifted,
}

/// `None` where the header is absent, or says nothing that is understood.
pub fn compiler_ceiling(include_dir: &Utf8Path, family: Family) -> Option<Ceiling> {
    ceiling_in(&read(include_dir, "host_config.h")?, family)
}

/// Whether CUDA's declaration of a math function has an exception specification, as glibc's has.
pub fn declares_noexcept(include_dir: &Utf8Path, function: &str) -> Option<bool> {
    noexcept_in(&read(include_dir, "math_functions.h")?, function)
}

/// These headers moved into `crt/` with CUDA 9, and left stubs behind.
fn read(include_dir: &Utf8Path, name: &str) -> Option<String> {
    let bytes =
        fs::read(include_dir.join("crt").join(name)).or_else(|_| fs::read(include_dir.join(name)));
    Some(text::decode(&bytes.ok()?))
}

fn ceiling_in(header: &str, family: Family) -> Option<Ceiling> {
    let (complaint, major, minor) = match family {
        Family::Gcc => ("unsupported GNU version", "__GNUC__", "__GNUC_MINOR__"),
        Family::Clang => ("unsupported clang version", "__clang_major__", "__clang_minor__"),
        Family::AppleClang => return None,
    };
    let code = without_comments(header);
    let mut conditions = Vec::new();
    for directive in code.lines().filter_map(|line| line.trim_start().strip_prefix('#')) {
        let directive = directive.trim_start();
        if directive.starts_with("if") {
            conditions.push(directive);
        } else if directive.starts_with("endif") {
            conditions.pop();
        } else if directive.starts_with("error") && directive.contains(complaint) {
            if conditions.iter().any(|condition| condition.split_whitespace().eq(["if", "0"])) {
                return Some(Ceiling::Lifted);
            }
            let condition = conditions.last()?.replace([' ', '\t'], "");
            let major = highest_allowed(&condition, major)?;
            let numbers: Vec<u64> =
                [major].into_iter().chain(highest_allowed(&condition, minor)).collect();
            return Some(Ceiling::AtMost(Version::new(&numbers)));
        }
    }
    // Every release checks GCC here, while the older ones check Clang in nvcc itself.
    let was_there = header.contains(complaint) || family == Family::Gcc && code.contains(major);
    was_there.then_some(Ceiling::Lifted)
}

/// 12, for a condition that has `NAME>12` or `NAME>=13`.
fn highest_allowed(condition: &str, name: &str) -> Option<u64> {
    let (_, rest) = condition.split_once(&format!("{name}>"))?;
    match rest.strip_prefix('=') {
        Some(rest) => Version::leading(rest)?.major().checked_sub(1),
        None => Some(Version::leading(rest)?.major()),
    }
}

fn noexcept_in(header: &str, function: &str) -> Option<bool> {
    let call = format!(" {function}(double");
    let line = header.lines().find(|line| line.starts_with("extern") && line.contains(&call))?;
    let (_, after_parameters) = line.split_once(&call)?.1.split_once(')')?;
    Some(!after_parameters.trim_start().starts_with(';'))
}

fn without_comments(source: &str) -> String {
    let source = source.replace("\\\n", " ");
    let mut code = String::with_capacity(source.len());
    let mut rest = source.as_str();
    while let Some((before, after)) = rest.split_once('/') {
        code += before;
        rest = if let Some(comment) = after.strip_prefix('*') {
            comment.split_once("*/").map_or("", |(_, rest)| rest)
        } else if after.starts_with('/') {
            after.find('\n').map_or("", |end| &after[end..])
        } else {
            code.push('/');
            after
        };
    }
    code + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(family: Family, header: &str, expected: &str) {
        let found = match ceiling_in(header, family) {
            Some(Ceiling::AtMost(version)) => version.to_string(),
            Some(Ceiling::Lifted) => "lifted".to_owned(),
            None => "unknown".to_owned(),
        };
        assert_eq!(found, expected);
    }

    #[test]
    fn the_condition_counts_and_not_the_message() {
        let gcc =
            |condition| format!("#if {condition}\n\n#error unsupported GNU version 12\n#endif");
        check(Family::Gcc, &gcc("__GNUC__ > 13 /* was __GNUC__ > 12 */"), "13");
        check(
            Family::Gcc,
            &gcc("__GNUC__ > 4 || \\\n (__GNUC__ == 4 && __GNUC_MINOR__ > 9)"),
            "4.9",
        );
        check(Family::Gcc, &gcc("SOMETHING_NEW"), "unknown");
        check(Family::Clang, &gcc("__GNUC__ > 13"), "unknown");
        check(
            Family::Clang,
            "#if (__clang_major__ >= 20) || (__clang_minor__ < 3)\n# error unsupported clang version",
            "19",
        );
    }

    #[test]
    fn a_check_that_was_taken_out() {
        for body in [
            "// #error unsupported GNU version",
            "/*\n#error unsupported GNU version\n*/",
            "#if 0\n#error unsupported GNU version\n#endif",
            "",
        ] {
            check(Family::Gcc, &format!("#if __GNUC__ > 12\n{body}\n#endif\n"), "lifted");
        }
        check(Family::Gcc, "", "unknown");
    }

    #[test]
    fn exception_specifications() {
        let header = " * cospi(double) in a comment\nextern double  cospi(double x);\n\
                      extern double  rsqrt(double x) noexcept (true);\n";
        let found = ["cospi", "rsqrt", "tanpi"].map(|function| noexcept_in(header, function));
        assert_eq!(found, [Some(false), Some(true), None]);
    }
}
