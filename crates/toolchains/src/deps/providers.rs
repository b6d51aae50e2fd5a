//! Which dependency a header belongs to.

use globset::GlobSet;
use gpukiln_base::{Error, Result, globs};
use gpukiln_compilers::Linkage;
use regex::Regex;

use crate::layer::Conditional;
use crate::recipes::{DependencyRecipe, Recipes, Shelf};

/// Patterns of headers, each with the name of the recipe that has them.
pub struct Providers(Vec<(GlobSet, String)>);

impl Providers {
    pub fn new(recipes: &Recipes) -> Result<Self> {
        let mut all = Vec::new();
        for name in recipes.names(Shelf::Dependencies) {
            let Some(document) = recipes.get(Shelf::Dependencies, &name)? else { continue };
            let recipe: DependencyRecipe = document.parse()?;
            let layers = recipe.layers();
            // Such headers stand in for another's, which is the one that a source asks for.
            if layers.iter().any(|it| it.bundled.is_some() || it.link == Some(Linkage::None)) {
                continue;
            }
            for layer in layers {
                let patterns =
                    layer.header.iter().map(|header| &header.value).chain(&layer.headers);
                all.extend(globs(patterns.map(String::as_str)).map(|set| (set, name.clone())));
            }
        }
        Ok(Self(all))
    }

    /// `header` is as `#include` names it.
    pub fn of(&self, header: &str) -> Option<&str> {
        self.0.iter().find(|(pattern, _)| pattern.is_match(header)).map(|(_, name)| name.as_str())
    }

    /// Names the cure of a compile that failed for want of a header.
    pub fn advise(recipes: &Recipes, error: Error) -> Error {
        let missing = Regex::new(r"fatal error: '?([^\s:']+)(?:' file not found|: No such file)")
            .expect("the pattern is fixed");
        let hint = missing.captures(error.log()).and_then(|found| {
            let (header, providers) = (&found[1], Self::new(recipes).ok()?);
            Some(match providers.of(header) {
                Some(name) => format!(
                    "<{header}> comes with `{name}`: add that to the `uses` of what includes it"
                ),
                None => format!(
                    "add the folder or the dependency that has <{header}>; if the source is for \
                     another system or an option, `exclude` it or turn that option off"
                ),
            })
        });
        hint.into_iter().fold(error, Error::hint)
    }
}
