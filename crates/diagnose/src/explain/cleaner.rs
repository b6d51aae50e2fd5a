//! Undoes what terminals and CI systems do to a tool's output.

use std::ops::{Range, RangeInclusive};

use gpukiln_base::{Error, Result, Text, text};
use regex::bytes::{NoExpand, Regex, RegexBuilder};

use super::blocks::{MARGIN, count_lines};

/// The start of a colour code as `cat -v`, JSON and shells spell it.
const SPELT_ESCAPE: &str = r"(?:\^\[|\\u001b|\\x1b|\\033)(\[[0-9;:?]*[A-Za-z])";
/// The widths at which a terminal may have cut lines, wherever in a word that fell.
const TERMINAL_WIDTHS: RangeInclusive<usize> = 40..=250;

pub struct Cleaner {
    spelt_escape: Regex,
    line_ends: Regex,
    prefixes: Regex,
}

/// One reading of a stretch of log.
pub struct View {
    pub text: Vec<u8>,
    /// Where in `text` a line break was taken out.
    joins: Vec<usize>,
}

impl Cleaner {
    pub fn new(prefixes: &[Text]) -> Result<Self> {
        let compile = |regex: &str| {
            let regex = RegexBuilder::new(regex).unicode(false).multi_line(true).build();
            regex.map_err(|cause| Error::invalid(format!("a line prefix is wrong: {cause}")))
        };
        let prefixes = prefixes.iter().map(|prefix| prefix.as_str()).collect::<Vec<_>>().join("|");
        Ok(Self {
            spelt_escape: compile(SPELT_ESCAPE)?,
            line_ends: compile(r"\r+$")?,
            prefixes: compile(&format!(r"^(?:[ \t]*(?:{prefixes}) ?)+"))?,
        })
    }

    /// The ways to read `raw`, the likelier first: line by line, and, if a terminal may have cut
    /// its lines, with those joined again.
    pub fn views(&self, raw: &[u8]) -> Vec<View> {
        let plain = text::strip_ansi(&self.spelt_escape.replace_all(raw, b"\x1b$1"));
        let plain = self.line_ends.replace_all(&plain, NoExpand(b""));
        let text = self.prefixes.replace_all(&plain, NoExpand(b"")).into_owned();
        let cut = cut_lines(&plain);
        let mut views = Vec::new();
        if cut.contains(&true) {
            let mut joined = View { text: Vec::new(), joins: Vec::new() };
            for (line, &is_cut) in lines(&text).zip(&cut) {
                joined.text.extend_from_slice(line);
                if is_cut { joined.joins.push(joined.text.len()) } else { joined.text.push(b'\n') }
            }
            views.push(joined);
        }
        // Every text has a longest line. Only several of that length suggest a terminal.
        let is_likely_cut = views.first().is_some_and(|joined| joined.joins.len() > 1);
        views.insert(usize::from(is_likely_cut), View { text, joins: Vec::new() });
        views
    }
}

impl View {
    /// How many of the log's line breaks lie in this part of the text.
    pub fn line_breaks(&self, part: Range<usize>) -> u64 {
        let joins_up_to = |offset| self.joins.partition_point(|&join| join <= offset);
        (joins_up_to(part.end) - joins_up_to(part.start)) as u64 + count_lines(&self.text[part])
    }

    /// The lines of `part`, and `lines` more on either side.
    pub fn around(&self, part: Range<usize>, lines: usize) -> &[u8] {
        let floor = part.start.saturating_sub(MARGIN);
        let before = memchr::memrchr_iter(b'\n', &self.text[floor..part.start]).nth(lines);
        let rest = &self.text[part.end..self.text.len().min(part.end + MARGIN)];
        let after = memchr::memchr_iter(b'\n', rest).nth(lines).unwrap_or(rest.len());
        &self.text[before.map_or(floor, |at| floor + at + 1)..part.end + after]
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).chain([text.len()]).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line
    })
}

/// For each line, whether it is as wide as the widest, in bytes or in characters, and has a
/// different one after it. Empty if no terminal is that wide.
fn cut_lines(text: &[u8]) -> Vec<bool> {
    let mut measured = Vec::new();
    for line in lines(text) {
        let width = String::from_utf8_lossy(line).chars().count();
        if width > *TERMINAL_WIDTHS.end() {
            return Vec::new();
        }
        measured.push((line, width));
    }
    let most_bytes = measured.iter().map(|(line, _)| line.len()).max().unwrap_or(0);
    let widest = measured.iter().map(|&(_, width)| width).max().unwrap_or(0);
    let is_cut = |index: usize| {
        let (line, width) = measured[index];
        (width == widest || line.len() == most_bytes)
            && measured.get(index + 1).is_some_and(|(next, _)| !next.is_empty() && *next != line)
    };
    (0..measured.len()).map(|index| TERMINAL_WIDTHS.contains(&widest) && is_cut(index)).collect()
}

/// A log's bytes as one line of at most `limit` characters that is safe to print.
pub fn printable(bytes: &[u8], limit: usize) -> String {
    let text = String::from_utf8_lossy(bytes);
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(limit) {
        line.replace_range(end.., "...");
    }
    line
}
