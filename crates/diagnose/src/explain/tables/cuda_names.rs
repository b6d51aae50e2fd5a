//! `recipes/cuda-names.toml` and `recipes/cuda-changes.toml`: the names of CUDA and its libraries.

use std::collections::HashMap;

use gpukiln_base::{Result, Version};
use gpukiln_toolchains::fixes::Values;
use gpukiln_toolchains::{Recipes, Shelf};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    group: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Group {
    of: Option<String>,
    header: Option<String>,
    since: Option<Version>,
    until: Option<Version>,
    sm: Option<u32>,
    sm_until: Option<Version>,
    instead: Option<String>,
    names: String,
}

pub struct CudaNames {
    /// Those of the headers, and then those that were written down.
    groups: Vec<Group>,
    exact: HashMap<String, Vec<usize>>,
    /// The names with a `*`, as what comes before and after it.
    families: Vec<(String, String, usize)>,
}

impl CudaNames {
    pub fn load(recipes: &Recipes) -> Result<Self> {
        let mut all = Self { groups: vec![], exact: HashMap::new(), families: vec![] };
        for name in ["cuda-names", "cuda-changes"] {
            let table: Table =
                recipes.get(Shelf::Tables, name)?.expect("it is built in").parse()?;
            all.groups.extend(table.group);
        }
        for (index, group) in all.groups.iter().enumerate() {
            for name in group.names.split_whitespace() {
                match name.split_once('*') {
                    Some((start, end)) => all.families.push((start.into(), end.into(), index)),
                    None => all.exact.entry(name.into()).or_default().push(index),
                }
            }
        }
        Ok(all)
    }

    /// Empty for a name that is not known. A later group outranks an earlier one.
    pub fn row(&self, name: &str) -> Values {
        // Headers define `cuCtxDestroy` as `cuCtxDestroy_v2`, and the linker sees only that.
        let unversioned =
            || self.exact.get(name.strip_suffix(char::is_numeric)?.strip_suffix("_v")?);
        let exact = self.exact.get(name).or_else(unversioned).into_iter().flatten().copied();
        let families = self.families.iter().filter(|(start, end, _)| {
            name.strip_prefix(start.as_str()).is_some_and(|rest| rest.ends_with(end.as_str()))
        });
        let mut indices = Vec::from_iter(exact.chain(families.map(|(.., index)| *index)));
        indices.sort_unstable();
        let mut row = Values::new();
        for group in indices.into_iter().map(|index| &self.groups[index]) {
            let shown = |release: &Option<Version>| release.as_ref().map(Version::to_string);
            let columns = [
                ("product", group.of.clone()),
                ("header", group.header.clone()),
                ("since", shown(&group.since)),
                ("until", shown(&group.until)),
                ("sm", group.sm.map(|sm| sm.to_string())),
                ("sm-until", shown(&group.sm_until)),
                ("instead", group.instead.clone()),
            ];
            row.extend(columns.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
            row.entry("product".into()).or_insert_with(|| "CUDA".into());
        }
        row
    }
}
