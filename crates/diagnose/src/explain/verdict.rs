//! Turns what was seen in a log into advice, the root cause first.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use gpukiln_base::{Os, Platform, Result, Version};
use gpukiln_toolchains::fixes::{Advisor, FixRecipe, Signature, Values};
use gpukiln_toolchains::{Condition, Facts, Family, Source};
use serde::Serialize;

use super::cleaner::printable;
use super::cure_command;
use super::here::Case;
use super::matcher::{MOST_REPEATS, Matcher, Sighting};
use super::{Explainer, Failure, Findings, FirstError, Scene};

/// Advice must stay short, whatever the log holds.
const LONGEST_VALUE: usize = 400;
/// Two matches this close are taken to be of one message.
const LINES_OF_A_MESSAGE: u64 = 4;

/// A known failure in a log.
#[derive(Clone, Debug, Default, Serialize)]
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
    /// What a look at the machine showed.
    pub here: Vec<String>,
    /// The command of gpukiln's that cures it, where there is one.
    pub command: Option<String>,
    /// The flags of `exec` in that.
    #[serde(skip)]
    pub flags: Option<Vec<String>>,
    /// Whether its recipe covers a whole family.
    #[serde(skip)]
    pub general: bool,
}

impl Diagnosis {
    pub const MOST_REPEATS: u64 = MOST_REPEATS;

    /// Whether it is about the message that has this line.
    pub(super) fn covers(&self, line: u64) -> bool {
        self.line == line || self.general && self.line + 1 == line
    }
}

/// What is known about the build that wrote a log.
struct Circumstances {
    os: Option<Os>,
    versions: BTreeMap<String, Version>,
}

/// Weighs the sightings of one log.
struct Judge<'a> {
    explainer: &'a Explainer,
    scene: Scene<'a>,
    /// The log's start and end, cleaned.
    ends: &'a dyn Fn() -> [&'a [u8]; 2],
}

pub(super) fn diagnoses(
    explainer: &Explainer,
    findings: Findings,
    first_error: Option<&FirstError>,
    scene: Scene<'_>,
) -> Result<Vec<Diagnosis>> {
    let clean = |text| explainer.cleaner.views(text).remove(0).text;
    let ends = LazyCell::new(|| [&findings.head, &findings.tail].map(|it| clean(it)));
    let judge = Judge { explainer, scene, ends: &|| ends.each_ref().map(Vec::as_slice) };
    let mut sightings = findings.sightings.into_iter();
    let mut found = Vec::new();
    for Failure { recipe, matchers } in &explainer.failures {
        let own = recipe.signatures.iter().zip(matchers).zip(&mut sightings);
        let mut own: Vec<_> = own.filter_map(|(both, seen)| Some((both, seen?))).collect();
        own.sort_by_key(|((signature, _), _)| signature.weak);
        let mut own = own.into_iter().filter_map(|((signature, matcher), seen)| {
            judge.diagnose(recipe, signature, matcher, seen).transpose()
        });
        found.extend(own.next().transpose()?.map(|diagnosis| (recipe, diagnosis)));
    }
    // The build went on after these, and then failed in a file of its own.
    let own_error = first_error.filter(|it| it.own).map_or(0, |it| it.line);
    found.retain(|(recipe, it)| !recipe.general || it.line + LINES_OF_A_MESSAGE >= own_error);
    Ok(root_cause_first(found))
}

impl Judge<'_> {
    /// `None` where the circumstances rule it out.
    fn diagnose(
        &self,
        recipe: &FixRecipe,
        signature: &Signature,
        matcher: &Matcher,
        mut seen: Sighting,
    ) -> Result<Option<Diagnosis>> {
        let (Explainer { recipes, tables, .. }, facts) = (self.explainer, self.scene.facts);
        let [head, tail] = (self.ends)();
        let known = Circumstances::of(self.explainer, &seen, head, facts)?;
        let (os, versions, subject) = (known.os, &known.versions, matcher.subject);
        let os = os.or(self.scene.here.map(|env| env.host().os));
        if !signature.when.as_ref().is_none_or(|when| known.prove(when, facts))
            || signature.except.as_ref().is_some_and(|except| known.prove(except, facts))
            || !tables.complete(matcher.lookup, subject, &mut seen.values, versions, os)?
        {
            return Ok(None);
        }
        let (since, until) = cuda_range(&Advisor { recipes, versions, seen: &seen.values })?;
        let case = self.scene.here.map(|env| Case {
            env,
            facts,
            tables,
            subject,
            name: seen.values.get("name").map_or("", String::as_str),
            context: String::from_utf8_lossy(&seen.context),
            since: since.clone(),
            until: until.clone(),
        });
        let (here, cure) = case.map(|case| case.examine(&recipe.look)).unwrap_or_default();
        if signature.only_here && cure.is_none() {
            return Ok(None);
        }

        let shorten =
            |(key, value): (String, String)| (key, printable(value.as_bytes(), LONGEST_VALUE));
        let mut values = Values::from_iter(seen.values.into_iter().map(shorten));
        let commands = tables.commands()?;
        let target = (since.is_some() || until.is_some()).then(|| commands.target(since, until));
        values.extend(target.flatten().map(|name| ("target".into(), name.clone())));
        let template = signature.exec.as_ref().or(recipe.exec.as_ref());
        // Managed toolchains are for Linux.
        let template = template.filter(|_| cure.is_none() && os != Some(Os::Macos));
        let flags = template.and_then(|it| cure_command::flags(it, &values));
        let command = flags.as_ref().map(|it| commands.for_log(it, &[&seen.context, tail, head]));
        let advisor = Advisor { recipes, versions, seen: &values };
        Ok(Some(Diagnosis {
            id: recipe.id.clone(),
            title: recipe.title.clone().unwrap_or_else(|| recipe.id.clone()),
            cause: advisor.fill(signature.cause.as_ref().unwrap_or(&recipe.cause))?,
            line: seen.line,
            text: seen.quote,
            count: seen.count,
            weak: signature.weak && cure.is_none(),
            fix: cure
                .map_or_else(|| advisor.fill(signature.fix.as_ref().unwrap_or(&recipe.fix)), Ok)?,
            sources: recipe.sources.clone(),
            here,
            command: command.transpose()?.flatten(),
            flags,
            general: recipe.general,
        }))
    }
}

/// The first and the last CUDA release with which the failure would not happen, where its values tell.
fn cuda_range(advisor: &Advisor<'_>) -> Result<(Option<Version>, Option<Version>)> {
    if advisor.seen.get("product").is_some_and(|it| !it.to_uppercase().starts_with("CUDA")) {
        return Ok((None, None));
    }
    let release =
        |template| Result::Ok(Version::leading(&advisor.fill(template)?).map(|it| it.truncated(2)));
    Ok((
        release("[{since}|{torch-cuda}|{sm-first-cuda}]")?,
        release("[{until}|{torch-cuda}|{sm-last-cuda}]")?,
    ))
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
            profile: Default::default(),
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
/// failure that leads to the other. General ones come last, and weak ones count only where there is
/// nothing surer.
fn root_cause_first(mut found: Vec<(&FixRecipe, Diagnosis)>) -> Vec<Diagnosis> {
    let leads_to =
        |cause: &FixRecipe, effect: &FixRecipe| cause.leads_to.iter().any(|id| **id == effect.id);
    let particular = Vec::from_iter(found.iter().filter(|it| !it.0.general).map(|it| it.1.line));
    let is_known = |line: u64| particular.iter().any(|it| it.abs_diff(line) <= LINES_OF_A_MESSAGE);
    found.retain(|(recipe, it)| !recipe.general || !is_known(it.line));
    if found.iter().any(|(_, diagnosis)| !diagnosis.weak) {
        found.retain(|(_, diagnosis)| !diagnosis.weak);
    }
    found.sort_by_key(|(recipe, diagnosis)| (recipe.general, diagnosis.line));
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
