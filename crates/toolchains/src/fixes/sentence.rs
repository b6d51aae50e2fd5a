//! The placeholders and alternatives in the sentences of a fix recipe.

use std::collections::BTreeMap;

/// What `{name}` stands for.
pub type Values = BTreeMap<String, String>;

/// Replaces each `{name}`. Of `[this {name}|that]` it keeps the first alternative whose values are
/// all known, or none. Brackets and braces that are not of these forms are ordinary text.
pub fn fill(template: &str, values: &Values) -> String {
    let mut text = String::new();
    let mut rest = template;
    while let Some((before, choice, after)) = next_choice(rest) {
        text += &substitute(before, values);
        let known = |option: &&str| placeholders(option).all(|name| values.contains_key(name));
        text += &substitute(choice.split('|').find(known).unwrap_or(""), values);
        rest = after;
    }
    text + &substitute(rest, values)
}

/// The names that a template asks for.
pub fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).filter(|name| {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    })
}

fn next_choice(template: &str) -> Option<(&str, &str, &str)> {
    template.match_indices('[').find_map(|(open, _)| {
        let (choice, after) = template[open + 1..].split_once(']')?;
        placeholders(choice).next().map(|_| (&template[..open], choice, after))
    })
}

/// In one pass, so that a value which looks like a placeholder stays as it is.
fn substitute(template: &str, values: &Values) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some((values.get(name)?, rest))) {
            Some((value, rest)) => text.extend([value, rest]),
            None => text.extend(["{", piece]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_first_alternative_that_can_be_filled() {
        let values = [("cuda", "12.9"), ("name", "[{cuda}]")];
        let values = values.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        for (template, expected) in [
            ("CUDA {cuda}", "CUDA 12.9"),
            ("[GCC {gcc}|CUDA {cuda}|it] fails[ with {gcc}].", "CUDA 12.9 fails."),
            ("[{gcc} on {cuda}|it] fails", "it fails"),
            (
                "`[abi:cxx11]`, ${CMAKE_DL_LIBS} [{cuda}] {",
                "`[abi:cxx11]`, ${CMAKE_DL_LIBS} 12.9 {",
            ),
            ("{name}", "[{cuda}]"),
        ] {
            assert_eq!(fill(template, &values), expected);
        }
    }
}
