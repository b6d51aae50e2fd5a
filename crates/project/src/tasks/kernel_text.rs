//! A file of an OpenCL kernel, read as far as inlining its includes takes.

use gpukiln_base::Fingerprint;

pub struct KernelText {
    pub lines: Vec<Line>,
    /// The macro of an `#ifndef` that encloses all of it, and that it defines at once.
    pub guard: Option<String>,
    /// A macro to do the work of its `#pragma once`, which means nothing once it is inlined.
    pub once: Option<String>,
}

pub struct Line {
    pub bytes: Vec<u8>,
    pub directive: Directive,
    pub starts_in_comment: bool,
    pub ends_in_comment: bool,
}

#[derive(PartialEq)]
pub enum Directive {
    /// Space and comments.
    Blank,
    Include {
        name: String,
        is_quoted: bool,
    },
    Once,
    /// With the macro, if all that it asks is whether one is unset.
    If(Option<String>),
    Else,
    End,
    Define(String),
    Undefine(String),
    /// Code, or a directive of no interest here.
    Other,
}

impl KernelText {
    pub fn parse(bytes: &[u8]) -> Self {
        let (mut lines, mut in_comment, mut is_continued) = (Vec::new(), false, false);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let starts_in_comment = in_comment;
            let code = without_comments(line, &mut in_comment);
            let directive = if is_continued { Directive::Other } else { Directive::of(&code) };
            is_continued = line.ends_with(b"\\\n");
            lines.push(Line {
                bytes: line.to_vec(),
                directive,
                starts_in_comment,
                ends_in_comment: in_comment,
            });
        }
        let has_once = lines.iter().any(|line| line.directive == Directive::Once);
        let once =
            has_once.then(|| format!("GPUKILN_ONCE_{}", Fingerprint::default().add(bytes).short()));
        let mut text = Self { lines, guard: None, once };
        text.guard = text.take_guard();
        text
    }

    /// Finds the guard, and leaves its `#ifndef` and `#endif` as plain lines.
    fn take_guard(&mut self) -> Option<String> {
        let directives = self.lines.iter_mut().map(|line| &mut line.directive);
        let mut directives: Vec<_> =
            directives.filter(|it| !matches!(it, Directive::Blank | Directive::Once)).collect();
        let [first, Directive::Define(defined), inside @ .., last] = &mut directives[..] else {
            return None;
        };
        let depth = inside.iter().try_fold(0_usize, |depth, directive| match directive {
            Directive::If(_) => Some(depth + 1),
            Directive::End => depth.checked_sub(1),
            Directive::Else if depth == 0 => None,
            _ => Some(depth),
        });
        let is_guard = **first == Directive::If(Some(defined.clone())) && **last == Directive::End;
        (is_guard && depth == Some(0)).then(|| {
            (**first, **last) = (Directive::Other, Directive::Other);
            defined.clone()
        })
    }
}

impl Directive {
    fn of(code: &str) -> Self {
        let Some(rest) = code.trim().strip_prefix('#').map(str::trim_start) else {
            return if code.trim().is_empty() { Self::Blank } else { Self::Other };
        };
        let (name, operand) = first_word(rest);
        let is_bracket = |c: char| c.is_whitespace() || "()".contains(c);
        let only_word =
            |text| Some(first_word(text)).filter(|it| it.1.is_empty()).map(|it| it.0.to_owned());
        match name {
            "include" => Self::include(operand).unwrap_or(Self::Other),
            "pragma" if first_word(operand).0 == "once" => Self::Once,
            "ifndef" => Self::If(only_word(operand)),
            "if" | "ifdef" => {
                let unset = operand
                    .strip_prefix('!')
                    .and_then(|it| it.trim_start().strip_prefix("defined"));
                Self::If(unset.and_then(|it| only_word(it.trim_matches(is_bracket))))
            }
            "else" | "elif" | "elifdef" | "elifndef" => Self::Else,
            "endif" => Self::End,
            "define" => Self::Define(first_word(operand).0.to_owned()),
            "undef" => Self::Undefine(first_word(operand).0.to_owned()),
            _ => Self::Other,
        }
    }

    fn include(operand: &str) -> Option<Self> {
        let (name, is_quoted) = match operand.strip_prefix('"') {
            Some(rest) => (rest.split_once('"')?.0, true),
            None => (operand.strip_prefix('<')?.split_once('>')?.0, false),
        };
        Some(Self::Include { name: name.to_owned(), is_quoted })
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    (&text[..end], text[end..].trim_start())
}

fn without_comments(mut rest: &[u8], in_comment: &mut bool) -> String {
    let (mut code, mut quote) = (Vec::new(), None);
    while let [first, tail @ ..] = rest {
        let length = match (*in_comment, quote, first, tail.first()) {
            (true, _, b'*', Some(b'/')) | (false, None, b'/', Some(b'*')) => {
                *in_comment = !*in_comment;
                code.push(b' ');
                rest = &rest[2..];
                continue;
            }
            (false, None, b'/', Some(b'/')) => break,
            (false, Some(_), b'\\', Some(_)) => 2,
            (false, None, b'"' | b'\'', _) => {
                quote = Some(first);
                1
            }
            _ => {
                quote = quote.filter(|open| *open != first);
                1
            }
        };
        code.extend(rest[..length].iter().filter(|_| !*in_comment));
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&code).into_owned()
}
