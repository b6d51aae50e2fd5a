//! From the bytes of a file or a log to text.

use std::io::{self, Read};

use camino::Utf8Path;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::files;

/// Reads a stream as its byte-order mark says, and one without a mark as it is.
pub fn reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Text to search. Bytes that make no sense become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A file's text, the same whichever editor saved it: with no byte-order mark and no CRLF.
pub fn read_plain(path: &Utf8Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader(std::fs::File::open(path)?).read_to_end(&mut bytes)?;
    Ok(files::replace_bytes(&bytes, b"\r\n", b"\n"))
}

/// A log without its colour codes and other control characters, but for white space.
pub fn strip_ansi(log: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(log.len());
    // Line by line, so that a code which was cut short cannot swallow the rest.
    for line in log.split(|&byte| byte == b'\n') {
        anstream::adapter::strip_bytes(line).for_each(|piece| plain.extend_from_slice(piece));
        plain.push(b'\n');
    }
    plain.pop();
    plain
}

#[cfg(test)]
mod tests {
    #[test]
    fn codes_go_and_lines_stay() {
        for (log, plain) in [
            ("\x1b[01;31m\x1b[Kerror:\x1b[m\x1b[K ‘x’\r\n", "error: ‘x’\r\n"),
            ("[\x1b]8;;https://example.org\x07-Wall\x1b]8;;\x07]", "[-Wall]"),
            ("a\x1b]8;;cut short\nb", "a\nb"),
            ("", ""),
        ] {
            assert_eq!(super::strip_ansi(log.as_bytes()), plain.as_bytes());
        }
    }
}
