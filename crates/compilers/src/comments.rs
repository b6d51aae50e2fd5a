//! A hash of C++ text that stays the same when only the wording of its comments changes.
//!
//! Texts with equal hashes preprocess alike. Compilers and dialects differ on much that is rare, such
//! as raw strings and trigraphs; from the first such thing on, every byte counts.

use gpukiln_base::{Digest, Fingerprint};
use memchr::{memchr, memmem};

/// After these, `<a//b>` and `"a\"` are names of files.
const TAKE_A_HEADER: &[&str] =
    &["include", "include_next", "import", "dependency", "__has_include", "__has_include_next"];

/// `None` if the text may `#embed` a file, whose comments would then count.
pub fn hash_without(text: &[u8]) -> Option<Digest> {
    let mut reader = Reader { text, at: 0, kept: Vec::with_capacity(text.len()), word: b"" };
    while reader.at < text.len() && reader.advance().is_some() {}
    let (kept, rest) = (&reader.kept, &text[reader.at..]);
    let embeds = |text: &[u8]| {
        memmem::find_iter(text, "embed").any(|at| !text.get(at + 5).is_some_and(is_in_word))
    };
    (!embeds(kept) && !embeds(rest)).then(|| Fingerprint::default().add(kept).add(rest).finish())
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    kept: Vec<u8>,
    /// The last name or number.
    word: &'a [u8],
}

impl Reader<'_> {
    /// Reads one token or comment. `None` where it cannot be sure how a compiler would.
    fn advance(&mut self) -> Option<()> {
        let (before, rest) = self.text.split_at(self.at);
        let names_header = || TAKE_A_HEADER.iter().any(|it| it.as_bytes() == self.word);
        let length = match rest {
            [b'/', b'/', ..] => return self.comment(first_line(rest), true),
            [b'/', b'*', inner @ ..] => {
                let (comment, after) = rest.split_at(memmem::find(inner, b"*/")? + 4);
                // Clang reads some directives to the end of their line, whatever begins there.
                let mut lead = before.iter().rev().take_while(|&&byte| byte != b'\n');
                if comment.contains(&b'\n') && !lead.all(u8::is_ascii_whitespace) {
                    return None;
                }
                // Preprocessed text keeps the column of what follows.
                return self
                    .comment(comment, matches!(after, [] | [b'\n', ..] | [b'\r', b'\n', ..]));
            }
            // A prefix, or a separator of digits.
            [b'"' | b'\'', ..] if before.last().is_some_and(is_in_word) => return None,
            [b'"' | b'\'', ..] => {
                literal(rest).filter(|it| !names_header() || !it.contains(&b'\\'))?.len()
            }
            [b'<', ..] if names_header() => {
                let line = first_line(rest);
                let name = &line[..memchr(b'>', line).unwrap_or(line.len())];
                let is_odd =
                    name.windows(2).any(|it| matches!(it, [b'/', b'/' | b'*'] | [_, b'"' | b'\'']));
                (!is_odd).then_some(1)?
            }
            // A continued line must not join two tokens.
            [b'\\', b'\n', ..] | [b'\\', b'\r', b'\n', ..] => {
                before.last().filter(|byte| b" \t;,(){}".contains(byte)).map(|_| 1)?
            }
            [b'\\', ..] | [b'?', b'?', ..] => return None,
            [first, ..] if is_in_word(first) => {
                self.word = &rest[..rest.iter().take_while(|byte| is_in_word(byte)).count()];
                self.word.len()
            }
            _ => 1,
        };
        self.kept.extend_from_slice(&rest[..length]);
        self.at += length;
        Some(())
    }

    fn comment(&mut self, comment: &[u8], ends_line: bool) -> Option<()> {
        if may_move_a_line_end(comment) {
            return None;
        }
        // Compilers warn of a nested comment, and of some characters.
        let is_plain = memmem::find(&comment[2..], b"/*").is_none()
            && comment.iter().all(|byte| byte.is_ascii_graphic() || b" \t\r\n".contains(byte));
        if is_plain && ends_line {
            self.kept.extend_from_slice(&comment[..2]);
            self.kept.extend(comment.iter().filter(|&&byte| byte == b'\n'));
            self.kept.extend_from_slice(if comment[1] == b'*' { b"*/" } else { b"" });
        } else {
            self.kept.extend_from_slice(comment);
        }
        self.at += comment.len();
        Some(())
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(byte) || !byte.is_ascii()
}

fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr(b'\n', text).unwrap_or(text.len())]
}

/// A string or character that ends on its line.
fn literal(text: &[u8]) -> Option<&[u8]> {
    let mut at = 1;
    while *text.get(at)? != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(&text[..=at]).filter(|it| !it.contains(&b'\n') && !may_move_a_line_end(it))
}

/// Whether it has a trigraph, a continued line, or a carriage return that ends a line by itself.
fn may_move_a_line_end(text: &[u8]) -> bool {
    let is_odd = |line: &[u8]| {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let last =
            line.iter().rfind(|byte| !byte.is_ascii_whitespace() && !byte.is_ascii_control());
        line.contains(&b'\r') || last == Some(&b'\\')
    };
    memmem::find(text, b"??").is_some() || text.split(|&byte| byte == b'\n').any(is_odd)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, TestRunner};

    use super::*;

    /// The hashes of a text, with two wordings in the place of each `@`.
    fn hashes(text: &str) -> [Option<Digest>; 2] {
        ["one", "a longer one"].map(|words| hash_without(text.replace('@', words).as_bytes()))
    }

    #[test]
    fn usual_comments_do_not_count_and_all_else_does() {
        for text in [
            "// @\nint a; // @\r\n",
            "/* @\n * \\brief don't @\n */\n#include <a/b.h> // @\n#include \"c.h\" /* @ */\n",
            "#define A(x) \\\n  puts(\"\\\"//\"); \\\n  '\"' // @\n",
        ] {
            assert!(matches!(hashes(text), [Some(a), Some(b)] if a == b), "{text}");
        }
        for text in [
            "\"// @\"",
            "R\"(\n// @\n)\"",
            "/* @ */ int a;",
            "// @ \\\nint a;",
            "#include <a//@>",
            "#include \"a\\\" \"// @\"",
            "1'000'000 + '\"' \"// @\"",
            "\"??/\" // @\"",
            "// \rint a = '@';",
            "/* *\\\n/ @ /* */\n",
            "// @ /*\n",
        ] {
            assert!(matches!(hashes(text), [Some(a), Some(b)] if a != b), "{text}");
        }
        assert_eq!(hashes("#embed \"a.h\""), [None; 2]);
        assert_ne!(hash_without(b"/*\n*/\n"), hash_without(b"/**/\n"));
    }

    #[test]
    fn texts_with_one_hash_are_one_to_the_preprocessor() {
        let pieces = "@~@~// @\n~/* @ */\n~\n~\n~ ~//~/*~*/~/~*~\"~'~\\~\\\n~\r~R\"(~)\"~??/~1~x~<~>~\n#define X ~\n#if __has_include(~)\n#endif\n";
        let texts =
            prop::collection::vec(prop::sample::select(Vec::from_iter(pieces.split('~'))), 1..9);
        let folder = tempfile::tempdir().unwrap();
        let preprocess = |text: &str, words| {
            std::fs::write(folder.path().join("a.cc"), text.replace('@', words) + "\nX").unwrap();
            let mut cc = Command::new("cc");
            cc.args(["-E", "-Wall", "-nostdinc", "-std=c++14", "a.cc"]).current_dir(&folder);
            let output = cc.output().unwrap();
            output.stderr.is_empty().then_some(output.stdout)
        };
        let is_tolerated =
            |text: &String| text.contains('@') && matches!(hashes(text), [a, b] if a == b);
        let texts = texts.prop_map(|pieces| pieces.concat()).prop_filter("differs", is_tolerated);
        let config = Config { failure_persistence: None, ..Config::default() };
        let check = |text: String| {
            prop_assert_eq!(preprocess(&text, "one"), preprocess(&text, "a longer one"));
            Ok(())
        };
        TestRunner::new(config).run(&texts, check).unwrap();
    }
}
