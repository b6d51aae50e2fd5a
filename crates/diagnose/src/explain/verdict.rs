//! Turns what was seen in a log into advice, the root cause first.

use std::collections::{BTreeMap, BTreeSet};

use gpukiln_base::{Os, Platform, Result, Version};
use gpukiln_compilers::Profile;
use gpukiln_toolchains::fixes::{Advisor, FixRecipe, Signature};
use gpukiln_toolchains::{Condition, Facts, Family, Source};
use serde::Serialize;

use super::matcher::{MOST_REPEATS, Sighting};
use super::{Explainer, Findings};

/// A known failure in a log.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// The name of its recipe.
    pub id: String,
    pub title: String,
    pub cause: String,
    pub fix: String,
    /// The number of the first line that shows it, from 1.
    pub line: u64,
    /// That line, without colour codes and prefixes.
    pub text: String,
    /// How many lines show it, up to [`Self::MOST_REPEATS`].
    pub count: u64,
    /// Whether the line may be harmless or have another cause.
    pub weak: bool,
    pub sources: Vec<String>,
}

impl Diagnosis {
    pub const MOST_REPEATS: u64 = MOST_REPEATS;
}

/// What is known about the build that wrote a log.
struct Circumstances {
    os: Option<Os>,
    versions: BTreeMap<String, Version>,
}

pub(super) fn diagnoses(
    explainer: &Explainer,
    findings: Findings,
    facts: Option<&Facts>,
) -> Result<Vec<Diagnosis>> {
    let mut sightings = findings.sightings.into_iter();
    let mut head = None;
    let mut found = Vec::new();
    for recipe in explainer.failures.iter().map(|failure| &failure.recipe) {
        let own = recipe.signatures.iter().zip(&mut sightings);
        let mut own: Vec<_> =
            own.filter_map(|(signature, seen)| Some((signature, seen?))).collect();
        own.sort_by_key(|(signature, _)| signature.weak);
        for (signature, seen) in own {
            let head =
                head.get_or_insert_with(|| explainer.cleaner.views(&findings.head).remove(0).text);
            let known = Circumstances::of(explainer, &seen, head, facts)?;
            if signature.when.as_ref().is_none_or(|when| known.prove(when, facts))
                && !signature.except.as_ref().is_some_and(|except| known.prove(except, facts))
            {
                let (recipes, versions) = (&explainer.recipes, &known.versions);
                let advisor = Advisor { recipes, versions, seen: &seen.values };
                found.push((recipe, diagnosis(recipe, signature, &seen, &advisor)?));
                break;
            }
        }
    }
    Ok(root_cause_first(found))
}

fn diagnosis(
    recipe: &FixRecipe,
    signature: &Signature,
    seen: &Sighting,
    advisor: &Advisor<'_>,
) -> Result<Diagnosis> {
    Ok(Diagnosis {
        id: recipe.id.clone(),
        title: recipe.title.clone().unwrap_or_else(|| recipe.id.clone()),
        cause: advisor.fill(signature.cause.as_ref().unwrap_or(&recipe.cause))?,
        fix: advisor.fill(signature.fix.as_ref().unwrap_or(&recipe.fix))?,
        line: seen.line,
        text: seen.quote.clone(),
        count: seen.count,
        weak: signature.weak,
        sources: recipe.sources.clone(),
    })
}

impl Circumstances {
    /// The match's own values count most, then the build's facts, then the lines around the
    /// match, then the start of the log.
    fn of(
        explainer: &Explainer,
        seen: &Sighting,
        head: &[u8],
        facts: Option<&Facts>,
    ) -> Result<Self> {
        let dialect = &explainer.dialect;
        let mut versions = facts.map(|facts| facts.versions.clone()).unwrap_or_default();
        for tool in dialect.tools() {
            let version = seen.values.get(tool).and_then(|value| Version::leading(value));
            versions.extend(version.map(|version| (tool.to_owned(), version)));
        }
        dialect.read_versions(&seen.context, &mut versions)?;
        dialect.read_versions(head, &mut versions)?;
        let os = match facts {
            Some(facts) => Some(facts.platform.os),
            None => dialect.read_system(&[&seen.context, head])?,
        };
        Ok(Self { os, versions })
    }

    /// Whether `condition` holds on every system that the log leaves possible.
    fn prove(&self, condition: &Condition, facts: Option<&Facts>) -> bool {
        let mut facts = facts.cloned().unwrap_or_else(|| Facts {
            target: String::new(),
            platform: Platform::NATIVE,
            host: Platform::NATIVE,
            source: Source::System,
            family: Family::Gcc,
            cuda_compiler: Default::default(),
            profile: Profile::default(),
            features: BTreeSet::new(),
            versions: BTreeMap::new(),
        });
        facts.versions.clone_from(&self.versions);
        [Os::Linux, Os::Macos].into_iter().all(|os| {
            facts.platform.os = self.os.unwrap_or(os);
            condition.holds(&facts)
        })
    }
}

/// In the log's order, but each before those that it leads to. One line has only one cause: the
/// failure that leads to the other. Weak ones count only where there is nothing surer.
fn root_cause_first(mut found: Vec<(&FixRecipe, Diagnosis)>) -> Vec<Diagnosis> {
    let leads_to =
        |cause: &FixRecipe, effect: &FixRecipe| cause.leads_to.iter().any(|id| **id == effect.id);
    if found.iter().any(|(_, diagnosis)| !diagnosis.weak) {
        found.retain(|(_, diagnosis)| !diagnosis.weak);
    }
    found.sort_by_key(|(_, diagnosis)| diagnosis.line);
    let mut ordered = Vec::new();
    while !found.is_empty() {
        let mut next = 0;
        // The bound keeps recipes that lead to each other from going round for ever.
        for _ in 0..found.len() {
            next =
                found.iter().position(|(other, _)| leads_to(other, found[next].0)).unwrap_or(next);
        }
        let (recipe, diagnosis) = found.remove(next);
        found.retain(|(other, effect)| effect.line != diagnosis.line || !leads_to(recipe, other));
        ordered.push(diagnosis);
    }
    ordered
}
