//! `${name}` in the values of manifests and recipes.

use std::collections::BTreeMap;

use camino::Utf8Path;
use gpukiln_base::{Arch, Error, Result, Text, Version};

use crate::facts::Facts;

/// Variables that each use the one above twice would otherwise fill any memory.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// The variables that a value may use. Any other `$` is text, and `$${` is a literal `${`.
#[derive(Clone, Debug, Default)]
pub struct Scope(BTreeMap<String, String>);

impl Scope {
    /// The target, its platform, and the version of everything that has one.
    pub fn of(facts: &Facts) -> Self {
        let mut scope = Self::default();
        scope.set("target", &facts.target).set("profile", &facts.profile);
        scope.set("os", facts.platform.os).set("arch", facts.platform.arch);
        scope.set("subdir", facts.platform.subdir()).set("host.subdir", facts.host.subdir());
        let is_intel = facts.platform.arch == Arch::X86_64;
        scope.set("homebrew.root", if is_intel { "/usr/local" } else { "/opt/homebrew" });
        scope.set("compiler.family", facts.family);
        let compiler = facts.compiler_version().map(|version| ("compiler", version));
        let versions = facts.versions.iter().map(|(name, version)| (name.as_str(), version));
        for (name, version) in versions.chain(compiler) {
            scope.set_version(name, version);
        }
        scope
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl ToString) -> &mut Self {
        self.0.insert(name.into(), value.to_string());
        self
    }

    /// Takes all of `other`'s variables, in place of any of the same name.
    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    pub fn set_version(&mut self, owner: &str, version: &Version) -> &mut Self {
        self.set(format!("{owner}.version"), version)
            .set(format!("{owner}.version.major"), version.major())
            .set(format!("{owner}.version.minor"), version.minor())
            .set(format!("{owner}.version.patch"), version.patch())
    }

    /// Makes each value that is a path below `from` the same path below `to`.
    pub fn rebase(&mut self, from: &Utf8Path, to: &Utf8Path) {
        for value in self.0.values_mut() {
            if let Ok(below) = Utf8Path::new(value).strip_prefix(from) {
                *value = to.join(below).into();
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn expand(&self, text: &Text) -> Result<String> {
        let mut result = String::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                result.extend([before, "${"]);
                rest = after;
                continue;
            }
            let escape = |error: Error| error.hint("for the text `${` itself, write `$${`");
            let (name, after) = after
                .split_once('}')
                .ok_or_else(|| escape(text.error("this `${` is never closed")))?;
            let unknown =
                || escape(Error::unknown("variable", name, self.0.keys()).at(&text.place));
            result.extend([before, self.get(name).ok_or_else(unknown)?]);
            if result.len() > MAX_VALUE_BYTES {
                let limit = MAX_VALUE_BYTES >> 20;
                return Err(text
                    .error(format!("with its variables, this value is longer than {limit} MiB"))
                    .hint("keep long text in a file"));
            }
            rest = after;
        }
        Ok(result + rest)
    }

    pub fn expand_all<'a>(&self, texts: impl IntoIterator<Item = &'a Text>) -> Result<Vec<String>> {
        texts.into_iter().map(|text| self.expand(text)).collect()
    }

    /// Like [`Self::expand_all`], and each keeps its place.
    pub fn expand_texts(&self, texts: &[Text]) -> Result<Vec<Text>> {
        texts.iter().map(|text| Ok(text.with(self.expand(text)?))).collect()
    }

    /// Expands a value and then reads it as a `T`.
    pub fn parse<T: std::str::FromStr<Err = String>>(&self, text: &Text) -> Result<T> {
        self.expand(text)?.parse().map_err(|message: String| text.error(message))
    }

    pub fn parse_all<T: std::str::FromStr<Err = String>>(&self, texts: &[Text]) -> Result<Vec<T>> {
        texts.iter().map(|text| self.parse(text)).collect()
    }

    /// The names of the variables in a text.
    pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
        let starts = text.match_indices("${").filter(|(at, _)| !text[..*at].ends_with('$'));
        starts.filter_map(|(at, _)| Some(text[at + 2..].split_once('}')?.0))
    }
}
