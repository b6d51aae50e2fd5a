//! Finds the mistakes in a fix recipe that would otherwise only make it silent or its advice odd.

use std::collections::BTreeSet;

use gpukiln_base::{Error, Result, Text};
use gpukiln_toolchains::fixes::{self, FixRecipe};
use gpukiln_toolchains::{Recipes, Shelf, TOOLS, Vocabulary};

use super::dialect::Dialect;
use super::tables::COLUMNS;
use super::{Explainer, Failure, Scene};

/// Checks the names of recipes, tools and values.
pub(super) fn names(failures: &[Failure], dialect: &Dialect, recipes: &Recipes) -> Result<()> {
    let mut dependencies = recipes.names(Shelf::Dependencies);
    dependencies.extend(dialect.tools().map(str::to_owned));
    let known = Vocabulary {
        features: None,
        profiles: None,
        dependencies,
        targets: recipes.names(Shelf::Toolchains),
    };
    let ids = || failures.iter().map(|failure| failure.recipe.id.as_str());
    for Failure { recipe, matchers } in failures {
        if let Some(stranger) = recipe.leads_to.iter().find(|id| !ids().any(|known| known == ***id))
        {
            return Err(stranger.unknown("fix recipe", ids()));
        }
        let mut values: BTreeSet<&str> =
            TOOLS.iter().chain(fixes::DERIVED).chain(COLUMNS).copied().collect();
        values.extend(known.dependencies.iter().map(String::as_str));
        values
            .extend(recipe.when.iter().flat_map(|when| when.subjects()).map(|name| name.as_str()));
        values.extend(matchers.iter().flat_map(|matcher| matcher.names()));
        let mut advice = vec![&recipe.cause, &recipe.fix];
        advice.extend(&recipe.exec);
        for signature in &recipe.signatures {
            advice.extend(signature.cause.iter().chain(&signature.fix).chain(&signature.exec));
            signature
                .when
                .iter()
                .chain(&signature.except)
                .try_for_each(|when| when.validate(&known))?;
        }
        for template in advice {
            if let Some(stranger) =
                fixes::placeholders(template).find(|name| !values.contains(name))
            {
                return Err(Error::unknown("value", stranger, values).at(&template.place));
            }
        }
    }
    Ok(())
}

impl Explainer {
    /// Runs the examples and counterexamples of the recipes that `is_wanted`, and says how many
    /// there were.
    pub fn check_examples(&self, is_wanted: impl Fn(&str) -> bool) -> Result<usize> {
        let recipes = self.failures.iter().map(|failure| &failure.recipe);
        recipes.filter(|recipe| is_wanted(&recipe.id)).map(|recipe| self.check_recipe(recipe)).sum()
    }

    fn check_recipe(&self, recipe: &FixRecipe) -> Result<usize> {
        let root_cause = |log: &Text, expected: Option<&str>| {
            let found = self.explain(log.as_bytes(), "an example", Scene::default())?;
            // A counterexample is about its own recipe. That a whole family covers it too is no fault.
            let is_beside = |it: &super::Diagnosis| {
                let mut recipes = self.failures.iter().map(|failure| &failure.recipe);
                expected.is_none()
                    && !recipe.general
                    && recipes.any(|other| other.id == it.id && other.general)
            };
            let found = found.diagnoses.into_iter().find(|it| !is_beside(it));
            let shown = |id: Option<&str>| id.map_or("no diagnosis".into(), |id| format!("`{id}`"));
            let id = found.as_ref().map(|found| found.id.as_str());
            if id == expected {
                return Ok(found);
            }
            Err(log.error(format!(
                "this log should get {}, but gets {}",
                shown(expected),
                shown(id)
            )))
        };
        for example in &recipe.examples {
            let found = root_cause(&example.log, Some(&recipe.id))?;
            let advice =
                found.map(|it| [it.cause, it.fix, it.command.unwrap_or_default()].join(" "));
            let advice = advice.unwrap_or_default();
            if let Some(missing) = example.says.iter().find(|part| !advice.contains(part.as_str()))
            {
                return Err(missing
                    .error("the advice does not say this")
                    .hint(format!("it says: {advice}")));
            }
        }
        for example in &recipe.counterexamples {
            root_cause(&example.log, example.is.as_ref().map(|id| id.as_str()))?;
        }
        Ok(recipe.examples.len() + recipe.counterexamples.len())
    }
}
