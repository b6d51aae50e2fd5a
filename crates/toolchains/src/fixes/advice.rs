//! Fills the sentences of a fix recipe with the versions at hand, and what follows from them.

use std::collections::BTreeMap;

use gpukiln_base::{Result, Version};

use super::sentence::{Values, fill, placeholders};
use crate::compat::Releases;
use crate::facts::Family;
use crate::recipes::Recipes;

/// The values that come from `recipes/cuda.toml`.
pub const DERIVED: &[&str] = &[
    "max-gcc",
    "max-clang",
    "oldest-sm",
    "newest-sm",
    "min-driver",
    "ptx-driver",
    "gcc-first-cuda",
    "sm-first-cuda",
    "sm-last-cuda",
];

pub struct Advisor<'a> {
    pub recipes: &'a Recipes,
    pub versions: &'a BTreeMap<String, Version>,
    /// What a log says in so many words, which outranks the rest.
    pub seen: &'a Values,
}

impl Advisor<'_> {
    pub fn fill(&self, template: &str) -> Result<String> {
        let mut values = Values::new();
        for name in placeholders(template) {
            let value = match (self.seen.get(name), self.versions.get(name)) {
                (Some(seen), _) => Some(seen.clone()),
                (None, Some(version)) if name == "cuda" => Some(version.truncated(2).to_string()),
                (None, Some(version)) => Some(version.to_string()),
                _ if DERIVED.contains(&name) => self.derive(name, &*Releases::load(self.recipes)?),
                _ => None,
            };
            values.extend(value.map(|value| (name.to_owned(), value)));
        }
        Ok(fill(template, &values))
    }

    fn derive(&self, name: &str, table: &Releases) -> Option<String> {
        let release = || table.release(self.versions.get("cuda")?);
        let architecture = || table.architecture(self.seen.get("sm")?.parse().ok()?);
        Some(match name {
            "max-gcc" => release()?.max(Family::Gcc)?.to_string(),
            "max-clang" => release()?.max(Family::Clang)?.to_string(),
            "oldest-sm" => table.arch_numbers(release()?).first()?.to_string(),
            "newest-sm" => table.arch_numbers(release()?).last()?.to_string(),
            "min-driver" => table.min_driver(release()?)?.to_string(),
            "ptx-driver" => release()?.driver.as_ref()?.to_string(),
            "gcc-first-cuda" => {
                table.oldest_accepting(Family::Gcc, self.versions.get("gcc")?)?.version.to_string()
            }
            "sm-first-cuda" => architecture()?.since.to_string(),
            "sm-last-cuda" => architecture()?.until.as_ref()?.to_string(),
            _ => return None,
        })
    }
}
