//! Finds the known failures in a log of any build system.
//!
//! The log is read in [blocks]. A [sieve] says which patterns a block could match; only then is it
//! [clean]ed and given to those [matcher]s. What was seen becomes advice in [verdict], with
//! what the [tables] know of its names and what a look at the machine, [here], shows.

mod blocks;
mod cleaner;
pub mod cure_command;
mod dialect;
mod first_error;
mod here;
mod log_pattern;
mod matcher;
mod recipe_checks;
mod sieve;
mod tables;
#[cfg(test)]
mod tests;
pub mod under_exec;
mod verdict;

use std::io::Read;

use gpukiln_base::{Env, Error, IoContext, Result, text};
use gpukiln_toolchains::fixes::FixRecipe;
use gpukiln_toolchains::{Facts, Recipes};

use self::blocks::{Block, Blocks};
use self::cleaner::Cleaner;
use self::dialect::Dialect;
pub use self::first_error::FirstError;
use self::matcher::{Matcher, Sighting, Tally};
use self::sieve::{FineSieve, Needle, Sieve};
use self::tables::Tables;
pub use self::tables::{Owners, Subject};
pub use self::verdict::Diagnosis;

/// How many blocks may get through the coarse sieve. A log with more false alarms than this gets
/// the fine one, but for its last block, where failures usually are.
const COARSE_BLOCKS: usize = 16;

/// How the files start that people mistake for their logs, and what makes text of them.
const NOT_TEXT: &[(&[u8], &str, &str)] = &[
    (b"\x1f\x8b", "is compressed", "zcat"),
    (b"PK\x03\x04", "is a ZIP archive", "unzip -p"),
    (b"\x28\xb5\x2f\xfd", "is compressed", "zstdcat"),
    (b"\xfd7zXZ\0", "is compressed", "xzcat"),
];

/// The fix recipes, ready to be looked for.
pub struct Explainer {
    recipes: Recipes,
    failures: Vec<Failure>,
    first_error: Matcher,
    tables: Tables,
    dialect: Dialect,
    cleaner: Cleaner,
    coarse: Sieve,
}

/// What is known of a log's origin.
#[derive(Clone, Copy, Default)]
pub struct Scene<'a> {
    /// Those of the build that wrote it.
    pub facts: Option<&'a Facts>,
    /// Set where it was written on this machine, and in this folder.
    pub here: Option<&'a Env>,
}

#[derive(Default)]
pub struct Explanation {
    /// The root cause comes first.
    pub diagnoses: Vec<Diagnosis>,
    /// Only where there is no sure diagnosis.
    pub first_error: Option<FirstError>,
}

/// A recipe, with a matcher for each of its signatures.
struct Failure {
    recipe: FixRecipe,
    matchers: Vec<Matcher>,
}

/// What reading a log turned up.
struct Findings {
    /// One for each matcher of each failure, in their order, and then the first error.
    sightings: Vec<Option<Sighting>>,
    /// The log's first block, where tools say what they are.
    head: Vec<u8>,
    /// Its last, where the build system gives up. Empty if that is also the first.
    tail: Vec<u8>,
}

impl Explainer {
    pub fn new(recipes: &Recipes) -> Result<Self> {
        let dialect = Dialect::load(recipes)?;
        let mut failures = Vec::new();
        for recipe in FixRecipe::all(recipes)? {
            let matchers =
                recipe.signatures.iter().map(|signature| Matcher::new(signature, &dialect));
            failures.push(Failure { matchers: matchers.collect::<Result<_>>()?, recipe });
        }
        recipe_checks::names(&failures, &dialect, recipes)?;
        let cleaner = Cleaner::new(&dialect.prefixes)?;
        let (first_error, tables) = (FirstError::matcher(&dialect)?, Tables::new(recipes));
        let coarse = Sieve::coarse(&needles(&failures, &first_error))?;
        Ok(Self {
            recipes: recipes.clone(),
            failures,
            first_error,
            tables,
            dialect,
            cleaner,
            coarse,
        })
    }

    /// `name` is what errors call the log.
    pub fn explain(&self, log: impl Read, name: &str, scene: Scene<'_>) -> Result<Explanation> {
        let mut findings = self.read(log, name)?;
        let first_error = findings.sightings.pop().flatten().map(FirstError::new);
        let diagnoses = verdict::diagnoses(self, findings, first_error.as_ref(), scene)?;
        let is_open = diagnoses.iter().all(|it| it.weak);
        Ok(Explanation { first_error: first_error.filter(|_| is_open), diagnoses })
    }

    fn read(&self, log: impl Read, name: &str) -> Result<Findings> {
        let all = matchers(&self.failures, &self.first_error);
        let mut tallies = Vec::from_iter(all.map(|_| Tally::default()));
        let (mut fine, mut cleaned) = (None, 0);
        let mut blocks = Blocks::new(text::reader(log));
        let mut batch = blocks.batch().cannot("read", name)?;
        let (head, mut tail) = (batch[0].text.clone(), Vec::new());
        require_text(&head, name)?;
        while let Some(last) = batch.last() {
            if cleaned >= COARSE_BLOCKS && fine.is_none() {
                fine = Some(FineSieve::new(needles(&self.failures, &self.first_error))?);
            }
            let mut passed = match &mut fine {
                Some(fine) => fine.sift(&batch[..batch.len() - usize::from(last.is_last)])?,
                None => Vec::new(),
            };
            passed.extend(self.coarse.sift(&batch[passed.len()..]));
            for (block, passed) in batch.iter().zip(passed) {
                cleaned += usize::from(self.scan(block, &passed, &mut tallies)?);
            }
            tail = batch.pop().map(|it| it.text).filter(|it| *it != head).unwrap_or_default();
            batch = blocks.batch().cannot("read", name)?;
        }
        Ok(Findings { sightings: tallies.into_iter().map(|it| it.sighting).collect(), head, tail })
    }

    /// Tries the patterns that have `passed` the sieve. Returns whether there were any to try.
    fn scan(&self, block: &Block, mut passed: &[bool], tallies: &mut [Tally]) -> Result<bool> {
        let mut views = None;
        for (matcher, tally) in matchers(&self.failures, &self.first_error).zip(tallies) {
            let worth_trying;
            (worth_trying, passed) = passed.split_at(matcher.needles().len());
            if worth_trying.contains(&true) && !matcher.is_done(tally, block) {
                let views = views.get_or_insert_with(|| self.cleaner.views(&block.text));
                matcher.scan(block, views, worth_trying, &self.tables, tally)?;
            }
        }
        Ok(views.is_some())
    }
}

fn matchers<'a>(failures: &'a [Failure], last: &'a Matcher) -> impl Iterator<Item = &'a Matcher> {
    failures.iter().flat_map(|failure| &failure.matchers).chain([last])
}

fn needles<'a>(failures: &'a [Failure], last: &'a Matcher) -> Vec<Needle<'a>> {
    matchers(failures, last).flat_map(Matcher::needles).collect()
}

/// Finding nothing in a compressed log would read as if it had no known failure.
fn require_text(start: &[u8], name: &str) -> Result<()> {
    match NOT_TEXT.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some((_, fault, cure)) => Err(Error::invalid(format!("{name} {fault}"))
            .hint(format!("pass it through `{cure} LOG | gpukiln explain`"))),
        None => Ok(()),
    }
}
