//! `[profile.*]`, and the profiles that are built in.

use std::collections::BTreeMap;

use gpukiln_base::{Located, Result, Text};
use gpukiln_compilers::{Define, Flags, Profile};
use gpukiln_toolchains::{Recipes, Shelf, Tuning};
use serde::Deserialize;

use super::Manifest;

const HIGHEST_LEVEL: u64 = 3;

/// A way to compile and link everything, on top of another.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProfileTable {
    /// The profile that it adds to. The default is `release`.
    pub inherits: Option<Text>,
    /// What follows `-O` for host code, from 0 to 3.
    pub opt_level: Option<Located<u64>>,
    /// Whether there is `-g`, and line information for device code.
    pub debug: Option<bool>,
    /// `NAME` or `NAME=VALUE`, for every language.
    pub defines: Vec<Define>,
    /// For the C compiler.
    pub cflags: Vec<String>,
    /// For the C++ compiler, also in the host half of a `.cu` file.
    pub cxxflags: Vec<String>,
    /// For nvcc itself.
    pub cudaflags: Vec<String>,
    /// For the compiler of HIP sources.
    pub hipflags: Vec<String>,
    /// For every link.
    pub ldflags: Vec<String>,
}

fn built_in() -> BTreeMap<Text, ProfileTable> {
    let document = Recipes::built_in(Shelf::Tables, "profiles").expect("it is built in");
    document.parse().expect("the tests parse it")
}

impl Manifest {
    pub fn profile_names(&self) -> Vec<String> {
        let named = built_in().into_keys().chain(self.profile.keys().cloned()).map(|it| it.value);
        [Profile::Release, Profile::Debug]
            .map(|it| it.to_string())
            .into_iter()
            .chain(named)
            .collect()
    }

    /// The profile of this name, with all that it inherits.
    pub fn tuning(&self, name: Option<&Text>) -> Result<Tuning> {
        let (built_in, release) = (built_in(), Text::nowhere(Profile::Release.to_string()));
        let (mut next, mut names, mut tables) = (name.unwrap_or(&release), Vec::new(), Vec::new());
        let base = loop {
            if names.contains(&next.value) {
                return Err(next
                    .error(format!("the profile `{next}` inherits from itself"))
                    .hint("have one of these profiles inherit from `release` or `debug`"));
            }
            names.push(next.value.clone());
            let own = Vec::from_iter(self.profile.get(next).into_iter().chain(built_in.get(next)));
            let parent = own.iter().find_map(|table| table.inherits.as_ref());
            tables.extend(own.iter().copied());
            next = match (next.parse::<Profile>(), parent) {
                (Ok(base), None) => break base,
                (Ok(_), Some(parent)) => {
                    return Err(parent
                        .error(format!("the profile `{next}` cannot inherit"))
                        .hint("remove `inherits`, or give the profile a name of your own"));
                }
                _ if own.is_empty() => return Err(next.unknown("profile", self.profile_names())),
                _ => parent.unwrap_or(&release),
            };
        };
        let mut tuning = Tuning { names, ..Tuning::of(base) };
        for table in tables.into_iter().rev() {
            table.add_to(&mut tuning)?;
        }
        Ok(tuning)
    }
}

impl ProfileTable {
    fn add_to(&self, tuning: &mut Tuning) -> Result<()> {
        if let Some(level) = self.opt_level.as_ref().filter(|level| ***level > HIGHEST_LEVEL) {
            return Err(level.error(format!("`opt-level` is a number from 0 to {HIGHEST_LEVEL}")));
        }
        tuning.flags.add(&Flags {
            opt_level: self.opt_level.as_deref().copied(),
            debug: self.debug,
            defines: self.defines.iter().cloned().collect(),
            c: self.cflags.clone(),
            cxx: self.cxxflags.clone(),
            cuda: self.cudaflags.clone(),
            hip: self.hipflags.clone(),
            ..Flags::default()
        });
        tuning.link_flags.extend_from_slice(&self.ldflags);
        Ok(())
    }
}
