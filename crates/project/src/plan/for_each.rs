//! `for-each`: the combinations of defines that a source is compiled with.

use std::collections::BTreeMap;

use gpukiln_base::{Result, Text};
use gpukiln_compilers::Define;
use gpukiln_toolchains::Scope;
use rustc_hash::FxHashSet;

/// Far above any real table.
const MAX_COMBINATIONS: usize = 10_000;

/// The values of each define.
type Table = BTreeMap<Text, Vec<Text>>;

/// How many [`combinations`] there are, without making any.
pub fn count(tables: &[Table]) -> Result<usize> {
    let of_table = |table: &Table| {
        table.iter().try_fold(1, |count, (name, values)| match count * values.len() {
            count @ 1..=MAX_COMBINATIONS => Ok(count),
            _ => Err(name
                .error(format!("`for-each` must give from 1 to {MAX_COMBINATIONS} combinations"))),
        })
    };
    Ok(tables.iter().map(of_table).sum::<Result<usize>>()?.max(1))
}

/// Those of each table in turn. No table at all is one combination, of nothing.
pub fn combinations(scope: &Scope, tables: &[Table]) -> Result<Vec<Vec<Define>>> {
    let mut all = Vec::new();
    for table in tables {
        let mut combinations = vec![vec![]];
        for (name, values) in table {
            let texts: Vec<_> =
                values.iter().map(|value| value.with(format!("{name}={value}"))).collect();
            let defines: Vec<Define> = scope.parse_all(&texts)?;
            let mut seen = FxHashSet::default();
            if let Some(index) = defines.iter().position(|define| !seen.insert(define)) {
                return Err(values[index].error(format!("`for-each` has {} twice", defines[index])));
            }
            let longer = combinations.iter().flat_map(|before| {
                defines.iter().map(move |define| [before, std::slice::from_ref(define)].concat())
            });
            combinations = longer.collect();
        }
        all.extend(combinations);
    }
    Ok(if all.is_empty() { vec![vec![]] } else { all })
}
