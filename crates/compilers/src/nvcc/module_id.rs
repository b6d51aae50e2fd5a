//! The module id, which makes the names in one source's anonymous namespaces, and its other internal
//! symbols, differ from those of every source that it is linked with.
//!
//! nvcc's front end builds it from the source's path and first external symbol, or else from the time,
//! and the other tools must wait for that. Ours comes from the path and from the source's *outline*: what
//! it declares, without the bodies. So it is known at once, and an edit inside a function keeps it.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Result, files};
use gpukiln_engine::{Step, Task, Work};
use memchr::{memchr, memmem};

use super::markers;

/// Without this option, the front end reads the id from its file.
pub const GENERATE: &str = "--gen_module_id_file";

/// Raise it when the same text gets another id, so that no result with the old one is kept.
pub const REVISION: &str = "2";

/// A function that is defined with none of these cannot be in a program twice.
const MAY_REPEAT: &[&str] = &[
    "static",
    "inline",
    "__inline",
    "__inline__",
    "template",
    "constexpr",
    "consteval",
    "weak",
    "__weak__",
    "=",
    ":",
];

/// Writes the id for the preprocessed text that is its step's input.
pub struct NameModule {
    pub source: String,
    /// Tells apart two objects that are made of the same outline, where both could be linked.
    pub salt: Vec<String>,
}

impl Work for NameModule {
    fn describe(&self, hash: &mut Fingerprint) {
        hash.add(REVISION).add(&self.source).add_all(&self.salt);
    }
}

impl Task for NameModule {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let text = fs::read(root.join(&step.inputs[0])).cannot("read", &step.inputs[0])?;
        files::write_atomically(&root.join(&step.outputs[0]), self.id(&text))?;
        Ok(vec![])
    }
}

impl NameModule {
    /// It has the form of nvcc's own.
    fn id(&self, text: &[u8]) -> String {
        let (outline, mut content) = (Outline::of(text), Fingerprint::default());
        content.add(if outline.is_whole() { &outline.tokens } else { text });
        if !outline.has_unique_symbol {
            content.add_all(&self.salt);
        }
        let name = Utf8Path::new(&self.source).file_name().unwrap_or_default();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let [path, content] = [Fingerprint::default().add(&self.source).finish(), content.finish()];
        format!("_{:.8}_{}_{name}_{:.8}", &*path.to_hex(), name.len(), &*content.to_hex())
    }
}

/// A rough reading. Where it errs, an id changes more often than it has to.
#[derive(Default)]
struct Outline {
    /// Each with a space after it.
    tokens: Vec<u8>,
    /// Where the current declaration starts in `tokens`.
    declaration: usize,
    /// For each open namespace or `extern "C"` block, whether it is anonymous.
    scopes: Vec<bool>,
    /// How many other braces are open.
    depth: usize,
    has_stray_brace: bool,
    has_unique_symbol: bool,
}

impl Outline {
    fn of(mut text: &[u8]) -> Self {
        let (mut outline, mut source, mut is_in_source) = (Self::default(), None, false);
        while !text.is_empty() {
            let (token, rest) = text.split_at(token_length(text));
            if !token.starts_with(b"#") {
                outline.add(token, is_in_source);
            } else if let Some(marker) = markers::Marker::read(token) {
                is_in_source = *source.get_or_insert(marker.file) == marker.file;
            }
            text = rest;
        }
        outline
    }

    fn is_whole(&self) -> bool {
        self.depth == 0 && self.scopes.is_empty() && !self.has_stray_brace
    }

    fn add(&mut self, token: &[u8], is_in_source: bool) {
        match token {
            b"{" if self.depth > 0 => self.depth += 1,
            b"}" if self.depth > 0 => self.depth -= 1,
            _ if self.depth > 0 || token[0].is_ascii_whitespace() => {}
            b"{" | b"}" | b";" => {
                match token {
                    b"{" => self.open(is_in_source),
                    b"}" => self.has_stray_brace |= self.scopes.pop().is_none(),
                    _ => {}
                }
                self.tokens.extend_from_slice(token);
                self.declaration = self.tokens.len();
            }
            _ => self.tokens.extend(token.iter().chain(b" ")),
        }
    }

    fn open(&mut self, is_in_source: bool) {
        let head = String::from_utf8_lossy(&self.tokens[self.declaration..]);
        let words = Vec::from_iter(head.split_whitespace());
        match words[..] {
            [.., "extern", "\"C\"" | "\"C++\""] => self.scopes.push(false),
            [.., last] if words.contains(&"namespace") => self.scopes.push(last == "namespace"),
            _ => {
                // In the parameters these words mean nothing.
                let before_parameters =
                    words.rsplitn(2, |word| *word == "(").last().unwrap_or_default();
                self.has_unique_symbol |= is_in_source
                    && words.last() == Some(&")")
                    && !self.scopes.contains(&true)
                    && !before_parameters.iter().any(|word| MAY_REPEAT.contains(word));
                self.depth = 1;
            }
        }
    }
}

/// A directive is one token.
fn token_length(text: &[u8]) -> usize {
    // The quote is for `1'000`.
    let is_in_word = |byte: &&u8| {
        byte.is_ascii_alphanumeric()
            || **byte == b'_'
            || **byte == b'\'' && text[0].is_ascii_digit()
    };
    match text[0] {
        b'#' => memchr(b'\n', text).unwrap_or(text.len()),
        quote @ (b'"' | b'\'') => {
            let mut at = 1;
            while text.get(at).is_some_and(|&byte| byte != quote && byte != b'\n') {
                at += if text[at] == b'\\' { 2 } else { 1 };
            }
            text.len().min(at + 1)
        }
        _ => match text.split_at(text.iter().take_while(is_in_word).count().max(1)) {
            (prefix @ (b"R" | b"LR" | b"uR" | b"UR" | b"u8R"), rest @ [b'"', ..]) => {
                prefix.len() + raw_string_length(rest).unwrap_or(rest.len())
            }
            (word, _) => word.len(),
        },
    }
}

/// From quote to quote. libcu++, and so Thrust, has such strings of many lines.
fn raw_string_length(text: &[u8]) -> Option<usize> {
    let open = memchr(b'(', text)?;
    let end = [b")", &text[1..open], b"\""].concat();
    Some(open + memmem::find(&text[open..], &end)? + end.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str, salt: &str) -> String {
        let text =
            format!("# 0 \"a.cu\"\n# 1 \"b.h\" 1\nvoid header() {{}}\n# 2 \"a.cu\" 2\n{text}");
        NameModule { source: "src/a.cu".into(), salt: vec![salt.into()] }.id(text.as_bytes())
    }

    #[test]
    fn an_id_follows_the_declarations_and_not_the_bodies() {
        let usual = "namespace a { extern \"C\" { void f(int) { g('}', 1'0, \"{\\\"\"); } } }";
        let changed = |from, to| id(usual, "") != id(&usual.replace(from, to), "");
        assert!(!changed("g(", "\n# 9 \"a.cu\"\nif (1) {} h(") && !changed("void ", "void\n  "));
        assert!(changed("int", "long") && changed("f(", "e(") && changed("g(", "{ g("));
        assert!(id(usual, "").contains("_4_a_cu_"));
    }

    #[test]
    fn nothing_in_a_raw_string_is_code() {
        for raw in ["R\"x(\n{\n)x\"", "u8R\"(\"{)\"", "LR\"a()\" }\n# {\n)a\""] {
            let text =
                |constant| format!("void f() {{ g({raw}); }}\nvoid h() {{ g({constant}); }}");
            assert_eq!(id(&text(1), ""), id(&text(2), ""), "{raw}");
        }
        // One that never ends hides the rest, so every byte counts.
        assert_ne!(id("void f() { R\"( } 1", ""), id("void f() { R\"( } 2", ""));
    }

    #[test]
    fn a_source_that_could_be_linked_twice_is_salted() {
        for (text, is_salted) in [
            ("void f(std::string s) {}", false),
            ("namespace a { __attribute__((global)) void k() {} }", false),
            ("namespace { void f() {} }", true),
            ("static void f() {} inline void g() {} template <class T> void h(T) {}", true),
            ("struct A { void f(); }; static auto a = [](int) {};", true),
        ] {
            assert_eq!(id(text, "a.o") != id(text, "b.o"), is_salted, "{text}");
        }
    }
}
