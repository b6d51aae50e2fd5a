//! Which cells one call takes.

use std::str::FromStr;

use gpukiln_base::{Error, Fingerprint, Result, Text, suggest};
use gpukiln_project::manifest::Manifest;
use serde::{Deserialize, Serialize};

use super::Cell;

/// A cell is taken if it meets all that is given.
pub struct Filter<'a> {
    /// Its name is one of these.
    pub names: &'a [String],
    /// Its name contains one of these.
    pub words: &'a [String],
    pub target: Option<&'a str>,
    pub profile: Option<String>,
    pub features: &'a [Text],
    /// It has no other feature than `features`.
    pub is_exact: bool,
}

impl Filter<'_> {
    /// Matching nothing is an error, or a misspelling would make a CI job that always passes.
    pub fn apply(&self, manifest: &Manifest, mut cells: Vec<Cell>) -> Result<Vec<Cell>> {
        let names = || cells.iter().map(|cell| &cell.name);
        if let Some(name) = self.names.iter().find(|name| !names().any(|known| known == *name)) {
            return Err(Error::unknown("cell", name, names()));
        }
        let listing = "`gpukiln matrix --list` names them all";
        if let Some(word) = self.words.iter().find(|word| !names().any(|name| name.contains(*word)))
        {
            return Err(Error::invalid(format!("no cell's name contains `{word}`")).hint(listing));
        }
        if let Some(target) = self.target
            && !cells.iter().any(|cell| cell.facts.is_target(target))
        {
            let mut targets: Vec<&String> = cells.iter().map(|cell| &cell.facts.target).collect();
            targets.dedup();
            return Err(Error::invalid(format!("[matrix] has no target `{target}`"))
                .hint(suggest(target, targets)));
        }
        let features = manifest.enabled_features(self.features, false)?;
        cells.retain(|Cell { name, facts, .. }| {
            (self.names.is_empty() || self.names.contains(name))
                && (self.words.is_empty() || self.words.iter().any(|word| name.contains(word)))
                && self.target.is_none_or(|target| facts.is_target(target))
                && self.profile.as_ref().is_none_or(|name| name == facts.profile.name())
                && features.is_subset(&facts.features)
                && (!self.is_exact || features == facts.features)
        });
        if cells.is_empty() {
            return Err(Error::invalid("no cell meets all of the filters").hint(listing));
        }
        Ok(cells)
    }
}

/// The `index`th of `count` shards, from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u16,
    pub count: u16,
    /// A hash of the cells that were divided, so that shards of different wholes are not joined.
    pub of: String,
}

impl Shard {
    /// Cuts the sorted cells into even runs. So a target's cells, which share a toolchain and most
    /// of their work, stay together, and a new cell moves at most one other across each cut.
    pub fn take(&mut self, cells: Vec<Cell>) -> Vec<Cell> {
        let mut sorted: Vec<&Cell> = cells.iter().collect();
        sorted.sort_by(|a, b| a.identity().cmp(&b.identity()));
        let names: Vec<String> = sorted.iter().map(|cell| cell.name.clone()).collect();
        self.of = Fingerprint::default().add_all(&names).short();
        let cut = |index| (names.len() * usize::from(index)).div_ceil(self.count.into());
        let own = &names[cut(self.index - 1)..cut(self.index)];
        cells.into_iter().filter(|cell| own.contains(&cell.name)).collect()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => {
                Ok(Self { index, count, of: String::new() })
            }
            _ => Err("a shard is I/N with I from 1 to N, as in `2/4`".into()),
        }
    }
}
