//! `recipes/linux-only.toml`: what to look for, and what macOS has in its place.

use gpukiln_base::{Result, Version};
use gpukiln_toolchains::{Recipes, Shelf};
use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    guards: Guards,
    #[serde(rename = "entry")]
    entries: Vec<Entry>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Guards {
    defined: Patterns,
    undefined: Patterns,
    macos_words: Patterns,
    other_words: Patterns,
    missing_features: Patterns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    #[serde(default)]
    headers: Patterns,
    #[serde(default)]
    calls: Patterns,
    #[serde(default)]
    names: Patterns,
    since: Option<Version>,
    pub counterpart: String,
    /// Whether the `portable` dependency supplies these.
    #[serde(default)]
    pub portable: bool,
    /// A project or an SDK may well have such a name, so only the compiler can tell.
    #[serde(default)]
    doubtful: bool,
}

/// Names, in which a `*` at either end stands for any text.
type Patterns = Vec<String>;

fn matches(patterns: &Patterns, name: &str) -> bool {
    patterns.iter().any(|pattern| is_match(pattern, name))
}

fn is_match(pattern: &str, name: &str) -> bool {
    match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
        (Some(start), _) => name.starts_with(start),
        (_, Some(end)) => name.ends_with(end),
        _ => name == pattern,
    }
}

impl Entry {
    /// Whether a program that must start on this macOS release has to do without it.
    pub(super) fn is_missing_on(&self, macos: Option<&Version>) -> bool {
        self.since.as_ref().is_none_or(|since| macos.is_some_and(|macos| macos < since))
    }
}

impl Table {
    pub fn load(recipes: &Recipes) -> Result<Self> {
        recipes.get(Shelf::Tables, "linux-only")?.map_or(Ok(Self::default()), |file| file.parse())
    }

    /// The entries that hold without a compiler's word.
    pub fn without_doubt(mut self) -> Self {
        self.entries.retain(|entry| !entry.doubtful);
        self
    }

    /// The entry for a function, type or macro.
    pub fn lookup(&self, name: &str) -> Option<&Entry> {
        self.identifier(name, true)
    }

    /// The entry for a header, named as in `sys/epoll.h`.
    pub fn header(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| matches(&entry.headers, name))
    }

    pub(super) fn identifier(&self, name: &str, is_called: bool) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| matches(&entry.names, name) || is_called && matches(&entry.calls, name))
    }

    /// Whether a macro is set on macOS, where its name tells.
    pub(super) fn is_set_on_macos(&self, name: &str) -> Option<bool> {
        if matches(&self.guards.defined, name) {
            return Some(true);
        }
        if matches(&self.guards.undefined, name) || self.lookup(name).is_some() {
            return Some(false);
        }
        let lowercase = name.to_lowercase();
        let words: Vec<_> = lowercase.split('_').filter(|word| !word.is_empty()).collect();
        let has = |patterns: &Patterns| words.iter().any(|word| matches(patterns, word));
        // `LINUX_UTIL_H` guards a header against a second reading, on any system.
        let is_include_guard = words.iter().any(|word| ["h", "hpp", "cuh"].contains(word));
        if let Some(at) = words.iter().position(|word| ["have", "has"].contains(word)) {
            return self.is_checked_for(&words[at + 1..]).then_some(false);
        }
        match (has(&self.guards.macos_words), has(&self.guards.other_words)) {
            (macos, other) if macos != other && !is_include_guard => Some(macos),
            _ => None,
        }
    }

    /// Whether these are the words that follow `HAVE_` in a configure check for one of the entries.
    fn is_checked_for(&self, words: &[&str]) -> bool {
        let name = words.strip_prefix(&["decl"]).unwrap_or(words).join("_");
        let entries = self.entries.iter();
        entries
            .flat_map(|entry| entry.headers.iter().chain(&entry.calls).chain(&entry.names))
            .any(|pattern| is_match(&pattern.to_lowercase().replace(['/', '.'], "_"), &name))
            || matches(&self.guards.missing_features, &name)
    }
}
