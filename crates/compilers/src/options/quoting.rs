//! How each tool cuts a response file, or a list in one word, into words.

/// A response file of GCC, Clang or binutils. Unlike in a shell, a backslash also counts between
/// single quotes.
pub fn gcc_words(text: &str) -> Vec<String> {
    split(text, &['"', '\''])
}

/// A file of nvcc's `--options-file`. `None` if a word is left with a quote or a backslash, which
/// nvcc reads otherwise there than on its command line.
pub fn nvcc_words(text: &str) -> Option<Vec<String>> {
    Some(split(text, &['"'])).filter(|words| !words.iter().any(|word| word.contains(['"', '\\'])))
}

fn split(text: &str, quotes: &[char]) -> Vec<String> {
    let (mut words, mut word, mut open) = (vec![], None::<String>, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.get_or_insert_default().extend(chars.next()),
            _ if open == Some(c) => open = None,
            _ if open.is_none() && quotes.contains(&c) => {
                word.get_or_insert_default();
                open = Some(c);
            }
            _ if open.is_none() && c.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

/// The items of one of nvcc's lists: commas part them, and a backslash protects a character.
/// `None` where the text is written for nvcc's shell, which is then left to read it.
pub fn nvcc_list(list: &str) -> Option<Vec<String>> {
    let mut items = vec![String::new()];
    let mut chars = list.chars();
    while let Some(c) = chars.next() {
        match if c == '\\' { (chars.next()?, true) } else { (c, false) } {
            ('"' | '\\', _) => return None,
            (',', false) => items.push(String::new()),
            (c, _) => items.last_mut()?.push(c),
        }
    }
    items.iter().all(|item| !item.is_empty()).then_some(items)
}

/// What a tool gets for a value of `-Xcompiler` or the like, which nvcc reads as a list and then
/// hands to a shell.
pub fn host_words(value: &str) -> Vec<String> {
    let (mut line, mut chars, mut is_quoted) = (String::new(), value.chars(), false);
    while let Some(c) = chars.next() {
        is_quoted ^= c == '"';
        match c {
            '\\' => line.extend(chars.next()),
            ',' if !is_quoted => line.push(' '),
            _ => line.push(c),
        }
    }
    shlex::split(&line).unwrap_or_else(|| vec![line])
}
