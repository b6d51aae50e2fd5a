//! Finds calls and headers that only Linux has.
//!
//! [`try_compile`] asks the compiler. [`scan`] reads the text, for a toolchain that is not installed.

mod conditionals;
mod table;
#[cfg(test)]
mod tests;
mod tokens;
mod trial;

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Version, files};
use serde::Serialize;

use self::conditionals::Guards;
pub use self::table::{Entry, Table};
use self::tokens::{Kind, Token, header_name, logical_lines, parenthesized};
pub use self::trial::{Complaint, Verdict, try_compile};

/// What to scan. Paths are relative to `root`, or absolute.
pub struct Sources<'a> {
    pub root: &'a Utf8Path,
    pub files: &'a [Utf8PathBuf],
    /// The project's own. Headers found here are scanned too.
    pub include_dirs: &'a [Utf8PathBuf],
}

/// One use of something that macOS lacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub file: Utf8PathBuf,
    pub line: u32,
    /// An identifier, or a header in angle brackets.
    pub name: String,
    pub counterpart: String,
    /// Whether the `portable` dependency supplies it.
    pub portable: bool,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, name, counterpart, portable } = self;
        write!(f, "{file}:{line}: `{name}` is Linux-only; on macOS: {counterpart}")?;
        if *portable { f.write_str("; or add `portable` to `uses`") } else { Ok(()) }
    }
}

/// The findings in order of file and line, for the deployment target `macos`. A file that cannot
/// be read, such as one that is yet to be generated, has none.
pub fn scan(table: &Table, sources: &Sources<'_>, macos: Option<&Version>) -> Vec<Finding> {
    let mut scan = Scan {
        table,
        sources,
        macos,
        pending: sources.files.iter().map(|file| sources.root.join(file)).collect(),
        own_names: BTreeSet::new(),
        findings: BTreeSet::new(),
    };
    let mut seen = BTreeSet::new();
    while let Some(path) = scan.pending.pop() {
        if path.canonicalize_utf8().is_ok_and(|real| seen.insert(real))
            && let Ok(bytes) = fs::read(&path)
        {
            scan.file(&path, &gpukiln_base::text::decode(&bytes));
        }
    }
    scan.findings.into_iter().filter(|finding| !scan.own_names.contains(&finding.name)).collect()
}

struct Scan<'a> {
    table: &'a Table,
    sources: &'a Sources<'a>,
    macos: Option<&'a Version>,
    pending: Vec<Utf8PathBuf>,
    /// Names from the table that the project defines for itself.
    own_names: BTreeSet<String>,
    findings: BTreeSet<Finding>,
}

impl Scan<'_> {
    fn file(&mut self, path: &Utf8Path, text: &str) {
        let mut guards = Guards::new(self.table);
        let mut code = vec![];
        for line in logical_lines(text) {
            match &line[..] {
                [hash, name, rest @ ..] if hash.text == "#" => {
                    guards.follow(name.text, rest);
                    if guards.is_reachable() {
                        self.directive(path, name, rest);
                    }
                }
                _ if guards.is_reachable() => code.extend(line),
                _ => {}
            }
        }
        self.code(path, &code);
    }

    fn directive(&mut self, path: &Utf8Path, name: &Token<'_>, rest: &[Token<'_>]) {
        match (name.text, rest) {
            ("include", _) => self.include(path, name.line, rest),
            ("define", [defined, body @ ..]) => {
                self.own_names.insert(defined.text.to_owned());
                self.code(path, body);
            }
            _ => {}
        }
    }

    fn include(&mut self, path: &Utf8Path, line: u32, operand: &[Token<'_>]) {
        let Some((header, is_angled)) = header_name(operand) else { return };
        let beside = path.parent().filter(|_| !is_angled).map(Utf8Path::to_owned);
        let listed = self.sources.include_dirs.iter().map(|dir| self.sources.root.join(dir));
        let mut candidates = beside.into_iter().chain(listed).map(|dir| dir.join(&header));
        if let Some(own) = candidates.find(|candidate| candidate.is_file()) {
            self.pending.push(own);
        } else if let Some(entry) = self.table.header(&header) {
            self.report(path, line, format!("<{header}>"), entry);
        }
    }

    fn code(&mut self, path: &Utf8Path, tokens: &[Token<'_>]) {
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            if token.kind != Kind::Word || is_member(before) {
                continue;
            }
            let is_called = after.first().is_some_and(|next| next.text == "(");
            let Some(entry) = self.table.identifier(token.text, is_called) else { continue };
            if is_definition(before, after) {
                self.own_names.insert(token.text.to_owned());
            } else {
                self.report(path, token.line, token.text.to_owned(), entry);
            }
        }
    }

    fn report(&mut self, path: &Utf8Path, line: u32, name: String, entry: &Entry) {
        if entry.is_missing_on(self.macos) {
            let path = files::normalize(path);
            self.findings.insert(Finding {
                file: path.strip_prefix(self.sources.root).unwrap_or(&path).to_owned(),
                line,
                name,
                counterpart: entry.counterpart.clone(),
                portable: entry.portable,
            });
        }
    }
}

/// Whether the name after these tokens belongs to an object, class or namespace.
fn is_member(before: &[Token<'_>]) -> bool {
    match before {
        [.., scope, colons] if colons.text == "::" => {
            scope.kind == Kind::Word && !["return", "else", "const"].contains(&scope.text)
        }
        [.., access] => [".", "->"].contains(&access.text),
        [] => false,
    }
}

/// Whether the name between these tokens is that of a new function or type.
fn is_definition(before: &[Token<'_>], after: &[Token<'_>]) -> bool {
    let starts = |tokens: &[Token<'_>], text| tokens.first().is_some_and(|next| next.text == text);
    let previous = before.last().map_or("", |token| token.text);
    let mut statement = before.iter().rev().take_while(|token| token.text != ";");
    match parenthesized(after) {
        Some((_, after)) => starts(after, "{"),
        None if starts(after, ";") => {
            previous == "}" || statement.any(|token| token.text == "typedef")
        }
        None => previous == "using" || previous == "struct" && starts(after, "{"),
    }
}
