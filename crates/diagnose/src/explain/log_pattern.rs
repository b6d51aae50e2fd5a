//! The patterns of fix recipes: regular expressions that do not mind wrapping or quotation marks.

use std::cell::OnceCell;

use gpukiln_base::{Error, Result, Text};
use gpukiln_toolchains::fixes::Values;
use regex::bytes::{Captures, Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

/// What a space stands for. After a line break, words that could be a prefix are skipped.
const GAP: &str = r#"(?:[ \t\r]+|[ \t\r]*\n(?:[^\n`'"(<,]*?[ \t])??)"#;
/// Colour codes, which a log that has not been cleaned has on either side of gaps and quotes.
const COLOURS: &str = r"(?:\x1b\[[0-9;]*[mK])*";
/// What a backquote stands for: straight, curly, escaped and garbled marks, or none.
const QUOTE: &str = r#"(?:\\?["'`]|[\x80-\xFF?]|\\x[89a-f][0-9a-f]|\\u201[89cd])*"#;
/// Not even a mangled name is longer.
const LONGEST_VALUE: usize = 2000;

/// Pieces of plain text, of which every match has at least one.
pub type Landmarks = Vec<Vec<u8>>;

/// A pattern whose syntax has been checked. Most are never needed, so compiling waits until one is.
pub struct Pattern {
    source: Text,
    regex: OnceCell<Result<Regex>>,
    /// Every match has one landmark from each of these.
    pub landmarks: Vec<Landmarks>,
    /// The values that its named groups give.
    pub names: Vec<String>,
}

impl Pattern {
    pub fn new(source: Text) -> Result<Self> {
        let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
        let syntax = parser.parse(&source).map_err(|cause| {
            let reason = match &cause {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            };
            invalid(&source, &reason)
        })?;
        if syntax.properties().minimum_len() == Some(0) {
            return Err(source.error("this pattern matches every log, even an empty one"));
        }
        let (landmarks, names) = (landmarks(&syntax), names(&syntax));
        Ok(Self { source, regex: OnceCell::new(), landmarks, names })
    }

    pub fn regex(&self) -> Result<&Regex> {
        let compile = || {
            let mut builder = RegexBuilder::new(&expand(&self.source, ""));
            builder.unicode(false).case_insensitive(true).multi_line(true);
            builder.build().map_err(|cause| invalid(&self.source, &cause.to_string()))
        };
        self.regex.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    /// Several patterns for one pass over a log that has not been cleaned.
    pub fn set<'a>(patterns: impl Iterator<Item = &'a Self>) -> Result<RegexSet> {
        let mut builder = RegexSetBuilder::new(patterns.map(|it| expand(&it.source, COLOURS)));
        builder.unicode(false).case_insensitive(true).multi_line(true).crlf(true);
        let set = builder.size_limit(32 << 20).dfa_size_limit(5 << 20).build();
        set.map_err(|cause| Error::invalid(format!("the fix recipes are too large: {cause}")))
    }

    /// The named groups of the first match in `text`, if there is one.
    pub fn search(&self, text: &[u8]) -> Result<Option<Values>> {
        Ok(self.regex()?.captures(text).map(|found| self.values(&found)))
    }

    pub fn values(&self, found: &Captures<'_>) -> Values {
        let values = self.names.iter().filter_map(|name| {
            let value = found.name(&name.replace('-', "_"))?.as_bytes();
            Some((name.clone(), super::cleaner::printable(value, LONGEST_VALUE)))
        });
        values.collect()
    }
}

fn invalid(source: &Text, reason: &str) -> Error {
    source.error(format!("this pattern is not a regular expression: {reason}")).hint(
        "put a backslash before each of `\\.+*?()|[]{}^$` that stands for itself, in a 'literal' string",
    )
}

/// Replaces the spaces and backquotes that are neither escaped nor in a character class. `padding`
/// may stand on either side of them.
fn expand(pattern: &str, padding: &str) -> String {
    let mut regex = String::new();
    let (mut class_depth, mut escaped) = (0_u32, false);
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            // A colour code ends in a letter, which would hide the start of a word.
            'b' if escaped && !padding.is_empty() => {
                regex.pop();
            }
            _ if escaped => regex.push(character),
            ' ' if class_depth == 0 => {
                while characters.next_if_eq(&' ').is_some() {}
                regex += &format!("(?:{padding}{GAP}{padding})");
            }
            '`' if class_depth == 0 => regex += &format!("(?:{padding}{QUOTE}{padding})"),
            _ => {
                class_depth += u32::from(character == '[');
                class_depth = class_depth.saturating_sub(u32::from(character == ']'));
                regex.push(character);
            }
        }
        escaped = !escaped && character == '\\';
    }
    regex
}

/// The length of the shortest landmark, which says how rare a false alarm is.
pub fn strength(landmarks: &Landmarks) -> usize {
    landmarks.iter().map(Vec::len).min().unwrap_or(0)
}

fn landmarks(syntax: &Hir) -> Vec<Landmarks> {
    match syntax.kind() {
        // Compilers put colour codes and padding at quotation marks and colons.
        HirKind::Literal(text) => (text.0.split(|byte| b"`:".contains(byte)))
            .map(<[u8]>::trim_ascii)
            .filter(|piece| !piece.is_empty())
            .map(|piece| vec![piece.to_ascii_lowercase()])
            .collect(),
        HirKind::Capture(group) => landmarks(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => landmarks(&repeat.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(landmarks).collect(),
        HirKind::Alternation(branches) => {
            let best = |branch| landmarks(branch).into_iter().max_by_key(strength);
            let each: Option<Vec<_>> = branches.iter().map(best).collect();
            each.map(|each| each.concat()).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn names(syntax: &Hir) -> Vec<String> {
    let own = match syntax.kind() {
        HirKind::Capture(group) => group.name.as_ref().map(|name| name.replace('_', "-")),
        _ => None,
    };
    own.into_iter().chain(syntax.kind().subs().iter().flat_map(names)).collect()
}
