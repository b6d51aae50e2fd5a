//! The depfile that nvcc would write. It makes that from the line markers of all its passes.

use rustc_hash::FxHashSet;

use super::markers::SYSTEM;
use crate::options::Line;

/// `lists` are those of the preprocessing steps, in their order.
pub fn depfile(line: &Line, output: &str, lists: &str, exists: impl Fn(&str) -> bool) -> String {
    let (has_system, mut seen) = (line.last("-MMD").is_none(), FxHashSet::default());
    let files = lists.lines().filter_map(|entry| {
        let (kind, file) = entry.split_once(' ')?;
        (seen.insert(file) && (has_system || kind != SYSTEM) && exists(file)).then_some(file)
    });
    // nvcc escapes nothing else, and nothing in the target.
    let files: Vec<String> = files.map(|file| file.replace(' ', "\\ ")).collect();
    let mut text =
        format!("{} : {}\n", line.last("-MT").unwrap_or(output), files.join(" \\\n    "));
    if line.last("-MP").is_some() {
        text.extend(files.iter().skip(1).map(|file| format!("\n{file}:\n")));
    }
    text
}
