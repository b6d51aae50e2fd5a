//! Reads a log of any size, with lines of any length, in blocks that overlap.

use std::io::{self, Read};
use std::iter;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::bytes::Regex;

pub const CORE: usize = 256 << 10;
/// How far from a match its context can be.
pub const MARGIN: usize = 16 << 10;
const BATCH: usize = 16;

pub struct Block {
    /// The block's own bytes, with a margin of its neighbours' on either side.
    pub text: Vec<u8>,
    /// The number of the line that `text` starts in.
    pub first_line: u64,
    /// The lines that the block's own bytes touch. A match elsewhere is a neighbour's to report.
    pub own_lines: RangeInclusive<u64>,
    pub is_last: bool,
}

pub struct Blocks<R> {
    input: R,
    buffer: Vec<u8>,
    first_line: u64,
    is_done: bool,
}

impl<R: Read> Blocks<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), first_line: 1, is_done: false }
    }

    /// The next few blocks, which can be sifted at the same time; none at the end.
    pub fn batch(&mut self) -> io::Result<Vec<Block>> {
        iter::from_fn(|| self.next().transpose()).take(BATCH).collect()
    }

    fn next(&mut self) -> io::Result<Option<Block>> {
        if self.is_done {
            return Ok(None);
        }
        let start = if self.buffer.is_empty() { 0 } else { MARGIN };
        if start > 0 {
            let done = self.buffer.len() - 2 * MARGIN;
            self.first_line += count_lines(&self.buffer[..done]);
            self.buffer.copy_within(done.., 0);
            self.buffer.truncate(2 * MARGIN);
        }
        let wanted = start + CORE + MARGIN - self.buffer.len();
        self.buffer.reserve(wanted);
        self.is_done =
            (&mut self.input).take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        let end = self.buffer.len() - if self.is_done { 0 } else { MARGIN };
        let first_own = self.first_line + count_lines(&self.buffer[..start]);
        Ok(Some(Block {
            text: plain_spaces(&self.buffer),
            first_line: self.first_line,
            own_lines: first_own..=first_own + count_lines(&self.buffer[start..end]),
            is_last: self.is_done,
        }))
    }
}

/// A log that was copied from a web page has other spaces than those of patterns.
fn plain_spaces(text: &[u8]) -> Vec<u8> {
    static ODD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\u{a0}\u{2007}\u{202f}]").expect("the pattern is fixed"));
    ODD.replace_all(text, b" ").into_owned()
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
