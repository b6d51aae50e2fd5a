//! Text that reaches a command unchanged, through make and then the shell.

use camino::Utf8Path;
use gpukiln_base::{Error, Result};
use gpukiln_compilers::render;

const WIDTH: usize = 96;

/// Options that read best on one line with their value.
const PAIRED: &[&str] = &["-o", "-Xcompiler", "-Xlinker", "-gencode", "-isystem", "-include"];

/// One argument, for a recipe or the value of a variable.
pub fn word(text: &str) -> String {
    literal(&render::quote(text))
}

/// Text that make leaves as it is. `#` needs an escape in a variable and none in a recipe, but a
/// variable serves in both. A line break can only be within the shell's single quotes.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$").replace('#', "$(hash)").replace('\n', r#"'"$$GPUKILN_NEWLINE"'"#)
}

/// `KILN_CORE` for `kiln-core`.
pub fn variable_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase()
}

/// Whether make and the shell both take this for one file's name, with no quotes.
pub fn is_expressible(path: &Utf8Path) -> bool {
    let is_plain = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_-+./@".contains(c);
    path.as_str().chars().all(is_plain) && !path.as_str().starts_with(['-', '+', '@'])
}

pub fn check_expressible(path: &Utf8Path) -> Result<()> {
    match is_expressible(path) {
        true => Ok(()),
        false => Err(Error::invalid(format!("make cannot express the path `{path}`")).hint(
            "rename it with letters, digits and `_ - + . @`, and start it with none of `- + @`",
        )),
    }
}

/// `start` and `words`, in lines that are continued with `indent`.
pub fn wrapped(start: &str, words: &[String], indent: &str) -> String {
    let (mut text, mut column) = (start.to_owned(), start.len());
    for (index, word) in words.iter().enumerate() {
        let is_value = index > 0 && PAIRED.contains(&words[index - 1].as_str());
        if index > 0 && !is_value && column + word.len() >= WIDTH {
            text += &format!(" \\\n{indent}");
            column = indent.len();
        } else if index > 0 || !start.is_empty() {
            text.push(' ');
        }
        text += word;
        column += 1 + word.len();
    }
    text
}

pub fn assignment(name: &str, operator: &str, words: &[String]) -> String {
    wrapped(&format!("{name} {operator}"), words, "    ") + "\n"
}

/// Any text as one line of comment. A backslash at its end would take the next line with it.
pub fn comment(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("# {}\n", line.trim_end_matches('\\'))
}
