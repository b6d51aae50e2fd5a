//! Splits C and C++ into tokens, as far as it takes to tell code from comments and strings.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string or character, with its quotes.
    Quoted,
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: u32,
}

/// The lines that the preprocessor sees: a backslash or a block comment continues one.
pub fn logical_lines(source: &str) -> Vec<Vec<Token<'_>>> {
    let mut lines = vec![];
    let mut tokens = vec![];
    let mut line = 1;
    let mut rest = source;
    while !rest.is_empty() {
        let (kind, length) = measure(rest);
        let text;
        (text, rest) = rest.split_at(length);
        tokens.extend(kind.map(|kind| Token { kind, text, line }));
        line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        if (text == "\n" || rest.is_empty()) && !tokens.is_empty() {
            lines.push(std::mem::take(&mut tokens));
        }
    }
    lines
}

/// The kind and length of what `text` starts with. Space and comments have no kind.
fn measure(text: &str) -> (Option<Kind>, usize) {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let span = |within: &dyn Fn(char) -> bool| text.find(|c| !within(c)).unwrap_or(text.len());
    let after = |start: usize, end: &str| {
        text[start..].find(end).map_or(text.len(), |at| start + at + end.len())
    };
    let first = text.chars().next().unwrap_or_default();
    match text.as_bytes() {
        [b'/', b'/', ..] => (None, up_to(text, b'\n')),
        [b'/', b'*', ..] => (None, after(2, "*/")),
        [b'\\', b'\n' | b'\r', ..] => (None, after(1, "\n")),
        [quote @ (b'"' | b'\''), ..] => (Some(Kind::Quoted), up_to(text, *quote)),
        [b'0'..=b'9', ..] => (Some(Kind::Number), span(&|c| in_word(c) || c == '.' || c == '\'')),
        [b'&', b'&', ..]
        | [b'|', b'|', ..]
        | [b'-', b'>', ..]
        | [b':', b':', ..]
        | [b'=' | b'!' | b'<' | b'>', b'=', ..] => (Some(Kind::Punctuation), 2),
        _ if in_word(first) => {
            let (word, rest) = text.split_at(span(&in_word));
            let is_raw = ["R", "LR", "uR", "UR", "u8R"].contains(&word);
            match rest.strip_prefix('"').filter(|_| is_raw).and_then(|rest| rest.split_once('(')) {
                Some((fence, _)) => (Some(Kind::Quoted), after(word.len(), &format!("){fence}\""))),
                None => (Some(Kind::Word), word.len()),
            }
        }
        _ => ((!first.is_whitespace()).then_some(Kind::Punctuation), first.len_utf8()),
    }
}

/// The length through the next `end` that has no backslash before it. The line's end stops this
/// too, as an apostrophe in an `#error` opens nothing.
fn up_to(text: &str, end: u8) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        match bytes[at.min(bytes.len())..] {
            [] => return bytes.len(),
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [b'\n', ..] => return at,
            [byte, ..] if byte == end => return at + 1,
            _ => at += 1,
        }
    }
}

/// The header that these tokens start with, and whether it is in angle brackets.
pub fn header_name(tokens: &[Token<'_>]) -> Option<(String, bool)> {
    let (first, rest) = tokens.split_first()?;
    match first.text {
        "<" => {
            let end = rest.iter().position(|token| token.text == ">")?;
            Some((rest[..end].iter().map(|token| token.text).collect(), true))
        }
        text => Some((text.strip_prefix('"')?.strip_suffix('"')?.to_owned(), false)),
    }
}

/// What stands in the parentheses that `tokens` starts with, and what follows them.
pub fn parenthesized<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> Option<(&'t [Token<'a>], &'t [Token<'a>])> {
    tokens.first().filter(|token| token.text == "(")?;
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0
    })?;
    Some((&tokens[1..end], &tokens[end + 1..]))
}
