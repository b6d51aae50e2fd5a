//! `recipes/python.toml`.

use std::collections::BTreeMap;

use gpukiln_base::{Result, Text, Version};
use gpukiln_toolchains::{Recipes, Shelf};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Lore {
    /// Oldest first, as are the releases of each.
    toolkits: Vec<Toolkits>,
    /// Oldest first.
    libstdcxx: Vec<Libstdcxx>,
    pub oldest_gcc: Version,
    pub torch_headers: BTreeMap<String, Text>,
    pub driver_libraries: Vec<String>,
    pub toolkit_libraries: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Toolkits {
    target: Text,
    releases: Vec<Version>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Libstdcxx {
    gcc: Version,
    version: Version,
}

impl Lore {
    pub fn load(recipes: &Recipes) -> Result<Self> {
        recipes.get(Shelf::Tables, "python")?.expect("it is built in").parse()
    }

    /// The target and the managed release that serve for `cuda`. An earlier one of the same major
    /// release asks nothing of that one's runtime that it lacks.
    pub fn toolkit_for(&self, cuda: &Version) -> Option<(&Text, &Version)> {
        let mut alike = self.releases().filter(|(_, release)| release.major() == cuda.major());
        alike.clone().rfind(|(_, release)| *release <= cuda).or(alike.next())
    }

    pub fn newest_toolkit(&self) -> Option<(&Text, &Version)> {
        self.releases().next_back()
    }

    fn releases(&self) -> impl DoubleEndedIterator<Item = (&Text, &Version)> + Clone {
        self.toolkits.iter().flat_map(|it| it.releases.iter().map(|release| (&it.target, release)))
    }

    /// The newest GCC whose whole libstdc++ is in one of this `GLIBCXX` version.
    pub fn gcc_of(&self, version: &Version) -> Option<&Version> {
        self.libstdcxx.iter().rfind(|it| it.version <= *version).map(|it| &it.gcc)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolkit_is_of_the_same_major_release_and_no_later_if_possible() {
        let lore = Lore::load(&Recipes::default()).unwrap();
        let find = |cuda: &str| {
            let found = lore.toolkit_for(&cuda.parse().unwrap());
            found.map_or(String::new(), |(target, release)| format!("{target} {release}"))
        };
        assert_eq!(find("12.8"), "linux-cuda12 12.8");
        assert_eq!(find("12.7"), "linux-cuda12 12.6");
        assert_eq!(find("13.9"), format!("linux-cuda13 {}", lore.newest_toolkit().unwrap().1));
        assert_eq!(find("11.8"), "");
    }
}
