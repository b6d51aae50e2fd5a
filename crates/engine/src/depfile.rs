//! Reads the make rule in which a compiler lists the files that it read.

/// The prerequisites of the first rule.
pub fn parse(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut rest = text.chars().peekable();
    while let Some(character) = rest.next() {
        let word = words.last_mut().expect("there is always a last word");
        match (character, rest.peek().copied()) {
            ('\\', Some('\n' | '\r')) => {
                rest.next_if_eq(&'\r');
                rest.next_if_eq(&'\n');
                words.push(String::new());
            }
            // A name's own backslashes are doubled, but only before a blank.
            ('\\', Some('\\')) if is_blank(rest.clone().find(|next| *next != '\\')) => {
                word.extend(rest.next());
            }
            ('\\', Some(' ' | '\t' | '#' | ':')) | ('$', Some('$')) => word.extend(rest.next()),
            ('\n', _) => break,
            (' ' | '\t' | '\r', _) => words.push(String::new()),
            _ => word.push(character),
        }
    }
    words
        .into_iter()
        .skip_while(|word| !word.ends_with(':'))
        .skip(1)
        .filter(|word| !word.is_empty())
        .collect()
}

fn is_blank(character: Option<char>) -> bool {
    matches!(character, Some(' ' | '\t'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn nvcc_puts_a_space_before_the_colon_and_gcc_adds_phony_rules() {
        assert_eq!(parse("a.o : a.cu \\\n    /x/b.h\n\n/x/b.h:\n"), ["a.cu", "/x/b.h"]);
    }

    #[test]
    fn backslashes() {
        assert_eq!(
            parse(r"a.o: a\\\ b.h c\d.h e\\f.h g\:h.h"),
            [r"a\ b.h", r"c\d.h", r"e\\f.h", "g:h.h"]
        );
    }

    proptest! {
        #[test]
        fn any_name_comes_back(
            names in prop::collection::vec("[a-zé/.,:'$# ]{1,12}", 0..6),
            end in "\r?\n",
        ) {
            let escaped = names.iter().map(|name| name.replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#"));
            let list = escaped.collect::<Vec<_>>().join(&format!(" \\{end} "));
            let rule = format!("out\\ put.o: {list}{end}");
            prop_assert_eq!(parse(&rule), names);
        }

        #[test]
        fn no_text_gives_a_name_that_is_empty_or_spans_lines(text in r"[aé:$#\\ \t\r\n]{0,24}") {
            let is_whole = |name: &String| !name.is_empty() && !name.contains(['\r', '\n']);
            prop_assert!(parse(&text).iter().all(is_whole));
        }
    }
}
