//! Known failures: which fix recipes bear on a build, and what they add to it.

mod advice;
mod fix_recipe;
#[cfg(test)]
mod page;
mod sentence;
#[cfg(test)]
mod tests;

use gpukiln_base::{Error, Result};

pub use self::advice::{Advisor, DERIVED};
pub use self::fix_recipe::{FixRecipe, Look, Lookup, Remedy, Signature};
pub use self::sentence::{Values, fill, placeholders};
use crate::condition::Vocabulary;
use crate::facts::Facts;
use crate::recipes::Recipes;

/// A fix that is in force.
#[derive(Clone, Debug)]
pub struct Fix {
    pub id: String,
    pub cause: String,
    pub remedy: Remedy,
}

/// The fixes whose condition holds. One that refuses is an error, unless `allow_unsupported`.
pub fn select(
    recipes: &Recipes,
    known: &Vocabulary,
    facts: &Facts,
    allow_unsupported: bool,
) -> Result<Vec<Fix>> {
    // Recipes serve every project, so any feature may be named.
    let (dependencies, targets) = (known.dependencies.clone(), known.targets.clone());
    let known = &Vocabulary { features: None, profiles: None, dependencies, targets };
    let advisor = Advisor { recipes, versions: &facts.versions, seen: &Values::new() };
    let mut fixes = Vec::new();
    for recipe in FixRecipe::preventive(recipes)? {
        let Some(when) = &recipe.when else { continue };
        when.validate(known)?;
        if !when.holds(facts) {
            continue;
        }
        let cause = advisor.fill(&recipe.cause)?;
        if *recipe.refuse && !allow_unsupported {
            let waiver =
                format!("`--allow-unsupported` tries it anyway, despite the fix `{}`", recipe.id);
            return Err(Error::unavailable(cause).hint(advisor.fill(&recipe.fix)?).hint(waiver));
        }
        fixes.extend(recipe.apply.map(|remedy| Fix { id: recipe.id, cause, remedy: remedy.value }));
    }
    Ok(fixes)
}
