//! The notation of the option tables, and looking a word up in one.
//!
//! A row is a role and its options, with blanks between them. `|` parts the spellings of one
//! option, of which the first is its name. A spelling's end says how it takes a value:
//!
//! | spelling | matches |
//! |---|---|
//! | `-c` | that word |
//! | `-std=*` | `-std=VALUE` |
//! | `-arch<>` | `-arch VALUE` |
//! | `-I<*>` | `-I VALUE` and `-IVALUE` |
//! | `--sysroot<=>` | `--sysroot VALUE` and `--sysroot=VALUE` |
//!
//! A whole word outranks a start, and a longer start a shorter one.

use rustc_hash::FxHashMap;

use super::{Arg, Program, Role};

pub type Rows = &'static [(Role, &'static str)];

#[derive(Clone, Copy)]
struct Entry {
    name: &'static str,
    role: Role,
}

#[derive(Default)]
pub struct Table {
    flags: FxHashMap<&'static str, Entry>,
    /// The value is the next word.
    separate: FxHashMap<&'static str, Entry>,
    /// The value follows a `=`.
    equals: FxHashMap<&'static str, Entry>,
    /// The value is the rest of the word. Longest first.
    joined: Vec<(&'static str, Entry)>,
    /// Knows further words, which are all [`Role::Plain`].
    is_switch: Option<fn(&str) -> bool>,
}

/// A spelling, parted into its word and the mark at its end.
fn unmark(spelling: &str) -> (&str, &str) {
    spelling.split_at(spelling.find(['<', '*']).unwrap_or(spelling.len()))
}

impl Table {
    pub fn new(rows: &[Rows]) -> Self {
        let mut table = Self::default();
        for &(role, options) in rows.iter().copied().flatten() {
            for option in options.split_ascii_whitespace() {
                let mut name = None;
                for (word, mark) in option.split('|').map(unmark) {
                    table.add(word, mark, Entry { name: name.get_or_insert(word), role });
                }
            }
        }
        table.joined.sort_by_key(|(start, _)| std::cmp::Reverse(start.len()));
        table
    }

    pub fn with_switches(self, is_switch: fn(&str) -> bool) -> Self {
        Self { is_switch: Some(is_switch), ..self }
    }

    fn add(&mut self, word: &'static str, mark: &str, entry: Entry) {
        if mark.is_empty() {
            self.flags.insert(word, entry);
        }
        if mark.starts_with('<') {
            self.separate.insert(word, entry);
        }
        if mark.contains('=') {
            self.equals.insert(word, entry);
        }
        if mark.contains('*') {
            self.joined.push((word, entry));
        }
    }

    /// The option that starts with `word`. `next` takes the word after it.
    pub fn read(
        &self,
        program: Program,
        word: String,
        next: impl FnOnce() -> Option<String>,
    ) -> Arg {
        let arg = |Entry { name, role }, value: &str, words| Arg {
            program,
            name,
            role,
            value: value.to_owned(),
            words,
        };
        let unnamed = |role| Entry { name: "", role };
        if let Some(&entry) = self.flags.get(&*word) {
            return arg(entry, "", vec![word]);
        }
        if let Some(&entry) = self.separate.get(&*word) {
            return match next() {
                Some(value) => arg(entry, &value, vec![word, value.clone()]),
                None => arg(unnamed(Role::Erratic), "", vec![word]),
            };
        }
        let (entry, value) = self.with_attached_value(&word).unwrap_or_else(|| {
            let is_switch = || self.is_switch.is_some_and(|is_switch| is_switch(&word));
            match word.starts_with('-') {
                false => (unnamed(Role::Operand), &word),
                true if is_switch() => (unnamed(Role::Plain), ""),
                true => (unnamed(Role::Unknown), ""),
            }
        });
        arg(entry, value, vec![word.clone()])
    }

    fn with_attached_value<'w>(&self, word: &'w str) -> Option<(Entry, &'w str)> {
        let after_equals = word.split_once('=');
        let after_equals =
            after_equals.and_then(|(name, value)| Some((*self.equals.get(name)?, value)));
        after_equals.or_else(|| {
            self.joined.iter().find_map(|(start, entry)| Some((*entry, word.strip_prefix(start)?)))
        })
    }
}
