//! From text to a tree of TOML values that is shallow enough to recurse over.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Document, Place};
use crate::error::{Error, Result};

/// The `toml` crate limits brackets and dotted keys one by one, and together they reach thousands.
const MAX_DEPTH: usize = 64;

pub fn parse(document: &Arc<Document>) -> Result<Spanned<DeValue<'_>>> {
    let table = DeTable::parse(&document.text)
        .map_err(|error| explain(error.message(), &document.place(error.span().unwrap_or(0..0))))?;
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    match below_depth(&root, MAX_DEPTH) {
        Some(value) => Err(too_deep(&document.place(value.span()))),
        None => Ok(root),
    }
}

/// The first value with more than `depth` tables and lists around it.
fn below_depth<'a>(
    value: &'a Spanned<DeValue<'a>>,
    depth: usize,
) -> Option<&'a Spanned<DeValue<'a>>> {
    let inner = |inner| if depth == 0 { Some(inner) } else { below_depth(inner, depth - 1) };
    match value.get_ref() {
        DeValue::Table(table) => table.values().find_map(inner),
        DeValue::Array(items) => items.iter().find_map(inner),
        _ => None,
    }
}

fn too_deep(place: &Place) -> Error {
    Error::invalid(format!("tables and lists are nested more than {MAX_DEPTH} deep"))
        .at(place)
        .hint("flatten them: `any` and `all` take whole lists, and variants may stand side by side")
}

/// The parser's complaint, with the cure if the text there shows a common mistake.
fn explain(message: &str, place: &Place) -> Error {
    let (before, found) = place.text().split_at_checked(place.span.start).unwrap_or_default();
    let line = place.text().lines().nth(before.matches('\n').count()).unwrap_or_default();
    let most_dots = |in_word: fn(char) -> bool| {
        line.split(|c| c != '.' && !in_word(c)).map(|word| word.matches('.').count()).max()
    };
    let open =
        before.matches(['[', '{']).count().saturating_sub(before.matches([']', '}']).count());
    if open > MAX_DEPTH || most_dots(char::is_alphanumeric) > Some(MAX_DEPTH) {
        return too_deep(place);
    }
    let error = Error::invalid(format!("this is not valid TOML: {message}")).at(place);
    let hint = match () {
        () if line.contains('\0') => "save the file as UTF-8, with no NUL characters",
        () if line.contains('\r') => "save the file with LF or CRLF line ends",
        () if line.starts_with("```") => "remove this line, which is Markdown's",
        () if line.contains('\u{a0}') => "retype the blanks: one in this line is a no-break space",
        () if found.starts_with(['“', '”', '„', '‘', '’']) => {
            "use straight quotes: \" or '"
        }
        () if line.contains('\\') => {
            "write paths with `/`; for a backslash itself, use 'single quotes'"
        }
        () if !line.contains(['"', '\'']) && most_dots(|c| c.is_ascii_digit()) > Some(1) => {
            "put a version in quotes, as in \"1.2.3\""
        }
        () => return error,
    };
    error.hint(hint)
}
