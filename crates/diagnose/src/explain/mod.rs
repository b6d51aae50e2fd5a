//! Finds the known failures in a log of any build system.
//!
//! The log is read in [blocks]. A [sieve] says which patterns a block could match; only then is it
//! [clean]ed and given to those [matcher]s. What was seen becomes advice in [verdict].

mod blocks;
mod cleaner;
mod dialect;
mod log_pattern;
mod matcher;
mod recipe_checks;
mod sieve;
#[cfg(test)]
mod tests;
pub mod under_exec;
mod verdict;

use std::io::Read;

use gpukiln_base::{Error, IoContext, Result, text};
use gpukiln_toolchains::fixes::FixRecipe;
use gpukiln_toolchains::{Facts, Recipes};

use self::blocks::{Block, Blocks};
use self::cleaner::Cleaner;
use self::dialect::Dialect;
use self::matcher::{MOST_REPEATS, Matcher, Sighting};
use self::sieve::{FineSieve, Needle, Sieve};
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
    dialect: Dialect,
    cleaner: Cleaner,
    coarse: Sieve,
}

/// A recipe, with a matcher for each of its signatures.
struct Failure {
    recipe: FixRecipe,
    matchers: Vec<Matcher>,
}

/// What reading a log turned up.
struct Findings {
    /// One for each matcher of each failure, in their order.
    sightings: Vec<Option<Sighting>>,
    /// The log's first block, where tools say what they are.
    head: Vec<u8>,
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
        let coarse = Sieve::coarse(&needles(&failures))?;
        Ok(Self { recipes: recipes.clone(), failures, dialect, cleaner, coarse })
    }

    /// The known failures in a log, the root cause first. `name` is what errors call the log.
    /// `facts` are those of the build that wrote it, where they are known.
    pub fn explain(
        &self,
        log: impl Read,
        name: &str,
        facts: Option<&Facts>,
    ) -> Result<Vec<Diagnosis>> {
        verdict::diagnoses(self, self.read(log, name)?, facts)
    }

    fn read(&self, log: impl Read, name: &str) -> Result<Findings> {
        let mut sightings: Vec<Option<Sighting>> = matchers(&self.failures).map(|_| None).collect();
        let (mut fine, mut cleaned) = (None, 0);
        let mut blocks = Blocks::new(text::reader(log));
        let mut batch = blocks.batch().cannot("read", name)?;
        let head = batch[0].text.clone();
        require_text(&head, name)?;
        while let Some(last) = batch.last() {
            if cleaned >= COARSE_BLOCKS && fine.is_none() {
                fine = Some(FineSieve::new(needles(&self.failures))?);
            }
            let mut passed = match &mut fine {
                Some(fine) => fine.sift(&batch[..batch.len() - usize::from(last.is_last)])?,
                None => Vec::new(),
            };
            passed.extend(self.coarse.sift(&batch[passed.len()..]));
            for (block, passed) in batch.iter().zip(passed) {
                cleaned += usize::from(self.scan(block, &passed, &mut sightings)?);
            }
            batch = blocks.batch().cannot("read", name)?;
        }
        Ok(Findings { sightings, head })
    }

    /// Tries the patterns that have `passed` the sieve. Returns whether there were any to try.
    fn scan(
        &self,
        block: &Block,
        mut passed: &[bool],
        sightings: &mut [Option<Sighting>],
    ) -> Result<bool> {
        let mut views = None;
        for (matcher, sighting) in matchers(&self.failures).zip(sightings) {
            let worth_trying;
            (worth_trying, passed) = passed.split_at(matcher.needles().len());
            let is_counted = sighting.as_ref().is_some_and(|seen| seen.count == MOST_REPEATS);
            if worth_trying.contains(&true) && !is_counted {
                let views = views.get_or_insert_with(|| self.cleaner.views(&block.text));
                matcher.scan(block, views, worth_trying, sighting)?;
            }
        }
        Ok(views.is_some())
    }
}

fn matchers(failures: &[Failure]) -> impl Iterator<Item = &Matcher> {
    failures.iter().flat_map(|failure| &failure.matchers)
}

fn needles(failures: &[Failure]) -> Vec<Needle<'_>> {
    matchers(failures).flat_map(Matcher::needles).collect()
}

/// Finding nothing in a compressed log would read as if it had no known failure.
fn require_text(start: &[u8], name: &str) -> Result<()> {
    match NOT_TEXT.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some((_, fault, cure)) => Err(Error::invalid(format!("{name} {fault}"))
            .hint(format!("pass it through `{cure} LOG | gpukiln explain`"))),
        None => Ok(()),
    }
}
