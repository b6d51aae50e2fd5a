//! A report in the forms that people and services read. Logs, test names and reasons are other
//! people's text, and each form keeps them from becoming its own syntax.

pub mod console;
pub mod github;
pub mod junit;
pub mod markdown;

use gpukiln_base::text::strip_ansi;

/// `text` without colour codes and other control characters, but for tabs and line breaks.
fn printable(text: &str) -> String {
    let plain = strip_ansi(text.as_bytes());
    let text = String::from_utf8_lossy(&plain);
    let keep = |c: char| match c {
        '\n' | '\t' => c,
        '\r' => '\n',
        // XML has no way to spell these two.
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.replace("\r\n", "\n").chars().map(keep).collect()
}

fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// About `limit` bytes of `text`: its start, where the first error is, and its end.
fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (end, start) =
        (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    let gap = start - end;
    format!("{}\n[{gap} bytes left out; the JSON report has all]\n{}", &text[..end], &text[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_lose_their_control_characters_and_their_middle() {
        assert_eq!(printable("\x1b[1;31ma\x1b[0m\r\nb\rc\0\t"), "a\nb\nc\t");
        assert_eq!(shortened("ééééé", 6), "é\n[6 bytes left out; the JSON report has all]\né");
    }
}
