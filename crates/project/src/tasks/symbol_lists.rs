//! Turns a GNU version script into what Apple's linkers take: which symbols to export or hide.
//! Mach-O has no symbol versions, so the names of the nodes are dropped.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, IoContext, Result, files};
use gpukiln_compilers::is_identifier;
use gpukiln_engine::{Step, Task, Work};
use regex::Regex;

/// Reads the step's one input, and writes a response file for the compiler.
pub struct Translate;

impl Work for Translate {
    fn describe(&self, _: &mut Fingerprint) {}
}

impl Task for Translate {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let flags = export_flags(root, &step.inputs[0]).map_err(|it| it.at(&step.origin))?;
        files::write_atomically(&root.join(&step.outputs[0]), flags.join("\n") + "\n")?;
        Ok(vec![])
    }
}

/// The compiler's flags that stand for a version script.
pub fn export_flags(folder: &Utf8Path, script: &Utf8Path) -> Result<Vec<String>> {
    let text = fs::read_to_string(folder.join(script)).cannot("read", script)?;
    translate(&text).map_err(|pattern| {
        Error::invalid(format!("{script}: macOS's linker has no way to say `{pattern}`")).hint(
            "in `extern \"C++\"`, name whole scopes as in `ns::*`; or write the mangled name outside it",
        )
    })
}

/// The flags, or the pattern that has no counterpart.
fn translate(script: &str) -> Result<Vec<String>, String> {
    let token = Regex::new(r#"(?s)/\*.*?\*/|#[^\n]*|"[^"]*"|(?:global|local)\s*:|[{};]|[^\s{};]+"#)
        .expect("the pattern is fixed");
    let (mut global, mut local) = (Vec::new(), Vec::new());
    let (mut depth, mut is_global, mut is_cxx) = (0, true, false);
    let mut tokens = token.find_iter(script).map(|token| token.as_str());
    while let Some(token) = tokens.next() {
        match token {
            _ if token.starts_with("/*") || token.starts_with(['#', ';']) => {}
            "{" => (depth, is_global) = (depth + 1, is_global || depth == 0),
            "}" => (depth, is_cxx) = (depth - 1, false),
            _ if depth < 1 => {}
            _ if token.ends_with(':') => is_global = token.starts_with("global"),
            "extern" => is_cxx = tokens.next() == Some("\"C++\""),
            _ => {
                let name = token.trim_matches('"');
                let patterns = if is_cxx { mangled(name).ok_or(name)? } else { vec![name.into()] };
                if is_global { &mut global } else { &mut local }.extend(patterns);
            }
        }
    }
    let (option, patterns) = match local.iter().any(|pattern| pattern == "*") {
        // With no list at all, the linker would export everything.
        true if global.is_empty() => ("-unexported_symbol", local),
        true => ("-exported_symbol", global),
        false => ("-unexported_symbol", local),
    };
    Ok(patterns.iter().map(|pattern| format!("-Wl,{option},{}", symbol(pattern))).collect())
}

/// Mach-O puts an underscore before a name. A plain name that is not defined is an error there and
/// not in a script, so it becomes a pattern with one match.
fn symbol(pattern: &str) -> String {
    if pattern.contains(['*', '?', '[']) { format!("_{pattern}") } else { format!("[_]{pattern}") }
}

/// Patterns for the functions and data in a C++ scope, as in `ns::Class::*` or `ns::*`.
fn mangled(pattern: &str) -> Option<Vec<String>> {
    if pattern == "*" {
        return Some(vec!["_Z*".into()]);
    }
    let names = pattern.strip_suffix("::*")?.split("::");
    let scope: String = names
        .map(|name| is_identifier(name).then(|| format!("{}{name}", name.len())))
        .collect::<Option<_>>()?;
    // Member functions that are `const`, or for `&` or `&&` only, carry a letter for that.
    Some(["", "[KRO]", "K[RO]"].map(|qualifiers| format!("_ZN{qualifiers}{scope}*")).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(script: &str, option: &str, symbols: &[&str]) {
        let lines = symbols.iter().map(|symbol| format!("-Wl,-{option}_symbol,{symbol}"));
        assert_eq!(translate(script), Ok(lines.collect()));
    }

    #[test]
    fn scripts() {
        check("{ global: nccl*; one; local: *; };", "exported", &["_nccl*", "[_]one"]);
        check("V1 { a; /* b; */ local:*; }; # c;\nV2 { d; } V1;", "exported", &["[_]a", "[_]d"]);
        check("{ local: hidden_*; };", "unexported", &["_hidden_*"]);
        check("{ local: *; };", "unexported", &["_*"]);
        check(
            r#"{ global: extern "C++" { ns::Box::*; }; c; local: *; };"#,
            "exported",
            &["__ZN2ns3Box*", "__ZN[KRO]2ns3Box*", "__ZNK[RO]2ns3Box*", "[_]c"],
        );
        assert_eq!(translate(r#"{ extern "C++" { "f(int)"; }; };"#), Err("f(int)".into()));
    }
}
