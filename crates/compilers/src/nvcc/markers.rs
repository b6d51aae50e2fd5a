//! The line markers of preprocessed text, which carry file names into device line information.
//! The host compiler's prefix maps do not reach them.

use std::fs;
use std::ops::Range;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result};
use gpukiln_engine::{Finisher, Step};
use rustc_hash::FxHashSet;

/// In a list of files, what stands before a system header. Any other has `user`.
pub const SYSTEM: &str = "system";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub from: String,
    pub to: String,
}

/// Renames the folders in the markers of a step's output.
pub struct Markers {
    pub prefixes: Vec<Replacement>,
    /// Gets a line for each file that they name, as it was named.
    pub list: Option<Utf8PathBuf>,
}

impl Finisher for Markers {
    fn settings(&self) -> Vec<&str> {
        self.prefixes.iter().flat_map(|prefix| [&*prefix.from, &prefix.to]).collect()
    }

    fn finish(&self, step: &Step, root: &Utf8Path) -> Result<()> {
        let output = root.join(&step.outputs[0]);
        let text = fs::read(&output).cannot("read", &output)?;
        if let Some(path) = &self.list {
            let list =
                list_files(&text).ok_or_else(|| Error::unavailable("a header has an odd name"))?;
            fs::write(root.join(path), list).cannot("write", path)?;
        }
        fs::write(&output, rename_in_line_markers(&text, &self.prefixes)).cannot("write", &output)
    }
}

/// A line such as `# 12 "/usr/include/a.h" 3`.
pub struct Marker<'a> {
    pub line: u64,
    pub file: &'a [u8],
    pub is_system: bool,
}

impl<'a> Marker<'a> {
    pub fn read(text: &'a [u8]) -> Option<Self> {
        let name = text.starts_with(b"# ").then(|| file_name(text, 0))??;
        let line = str::from_utf8(&text[2..name.start - 2]).ok()?.parse().ok()?;
        Some(Self { line, is_system: text[name.end..].contains(&b'3'), file: &text[name] })
    }
}

/// `None` if a name is escaped or not UTF-8, as only nvcc knows what it makes of those.
fn list_files(text: &[u8]) -> Option<String> {
    let (mut list, mut seen) = (String::new(), FxHashSet::default());
    for name in file_names(text).filter(|name| seen.insert(&text[name.clone()])) {
        let mut flags = text[name.end..].iter().take_while(|&&byte| byte != b'\n');
        let kind = if flags.any(|&flag| flag == b'3') { SYSTEM } else { "user" };
        let name = str::from_utf8(&text[name]).ok().filter(|name| !name.contains('\\'))?;
        list.extend([kind, " ", name, "\n"]);
    }
    Some(list)
}

/// The name that the longest fitting prefix gives to `path`.
pub fn rename(path: &str, prefixes: &[Replacement]) -> String {
    let fitting = prefixes.iter().filter_map(|prefix| {
        let rest = path.strip_prefix(&prefix.from)?;
        (rest.is_empty() || rest.starts_with('/') || prefix.from.ends_with('/'))
            .then_some((&prefix.to, rest))
    });
    fitting
        .min_by_key(|(_, rest)| rest.len())
        .map_or(path.into(), |(to, rest)| format!("{to}{rest}"))
}

/// Renames the files in lines such as `# 12 "/usr/include/a.h" 3`. A path anywhere else, as in a
/// string of the program, stays.
pub fn rename_in_line_markers(text: &[u8], prefixes: &[Replacement]) -> Vec<u8> {
    let prefixes: Vec<Replacement> = (prefixes.iter())
        .flat_map(|prefix| {
            [false, true].map(|octal| Replacement {
                from: quoted(&prefix.from, octal),
                to: quoted(&prefix.to, octal),
            })
        })
        .collect();
    let mut result = Vec::with_capacity(text.len());
    let mut done = 0;
    let mut last = (&b""[..], String::new());
    for name in file_names(text) {
        // Most markers name the same file as the one before.
        if last.0 != &text[name.clone()] {
            let Ok(path) = str::from_utf8(&text[name.clone()]) else { continue };
            last = (path.as_bytes(), rename(path, &prefixes));
        }
        result.extend_from_slice(&text[done..name.start]);
        result.extend_from_slice(last.1.as_bytes());
        done = name.end;
    }
    result.extend_from_slice(&text[done..]);
    result
}

fn file_names(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let starts =
        memchr::memmem::find_iter(text, b"# ").filter(|&at| at == 0 || text[at - 1] == b'\n');
    starts.filter_map(|start| file_name(text, start))
}

/// Where the file's name lies, if a marker begins at `start`.
fn file_name(text: &[u8], start: usize) -> Option<Range<usize>> {
    let digits = text[start + 2..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let rest = text[start + 2 + digits..].strip_prefix(b" \"").filter(|_| digits > 0)?;
    let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
    let first = text.len() - rest.len();
    Some(first..first + memchr::memrchr(b'"', line)?)
}

/// A path as a marker spells it. Clang writes bytes beyond ASCII in octal, and GCC as they are.
fn quoted(path: &str, octal: bool) -> String {
    let spell = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if octal && !c.is_ascii() => c.to_string().bytes().map(|b| format!("\\{b:o}")).collect(),
        _ => c.into(),
    };
    path.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folders_in_markers_are_renamed() {
        let prefixes = [("/p", "."), ("/p/home", "/kit"), ("/é\"", "/odd")]
            .map(|(from, to)| Replacement { from: from.into(), to: to.into() });
        let lines = [
            (r#"# 1 "/p/a.cu""#, r#"# 1 "./a.cu""#),
            (r#"# 1 "/p//""#, r#"# 1 ".//""#),
            (r#"# 20 "/p/home/b.h" 1 3"#, r#"# 20 "/kit/b.h" 1 3"#),
            (r#"# 21 "/p/home/b.h""#, r#"# 21 "/kit/b.h""#),
            (r#"# 2 "/é\"/c.h""#, r#"# 2 "/odd/c.h""#),
            (r#"# 2 "/\303\251\"/c.h""#, r#"# 2 "/odd/c.h""#),
            (r#"# 3 "/pq/d.h""#, r#"# 3 "/pq/d.h""#),
            (r#"open("/p/data"); // # 1 "/p/e""#, r#"open("/p/data"); // # 1 "/p/e""#),
            ("# ", "# "),
        ];
        let text = lines.map(|line| line.0).join("\n");
        let renamed = rename_in_line_markers(text.as_bytes(), &prefixes);
        assert_eq!(String::from_utf8(renamed).unwrap(), lines.map(|line| line.1).join("\n"));
    }
}
