//! An entry of `[dependencies]`.

use std::collections::BTreeMap;

use gpukiln_base::{FlagOr, Located, Minimum, Text, TextOr};
use gpukiln_compilers::Linkage;
use serde::{Deserialize, Deserializer};

use crate::condition::Condition;
use crate::facts::Source;

/// What the project asks of a dependency and, if there is no recipe, how to get it.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct DependencySpec {
    /// A minimum, or a range such as `>=1.56, <1.86`.
    pub version: Option<Located<Minimum>>,
    /// Which of its compiled libraries to link, as for Boost.
    pub components: Vec<Text>,
    /// `true`, or patterns of its headers: a build in which one reaches nvcc stops.
    pub host_only: Option<FlagOr>,
    /// Which form to link. `none` takes its headers alone.
    pub link: Option<Linkage>,
    /// Whether its shared libraries are copied into the install tree.
    pub ship: Option<bool>,
    /// `system` takes it from the machine even with a managed toolchain.
    pub source: Option<Source>,
    /// Where this holds, it comes from conda-forge, whatever the toolchain and `source`.
    pub managed_when: Option<Condition>,

    // These say how to get a dependency that has no recipe.
    /// conda-forge packages, for a managed toolchain.
    pub conda: Vec<Text>,
    /// Names to ask pkg-config for; the first that it knows wins.
    pub pkg_config: Vec<Text>,
    /// A header that shows it is there.
    pub header: Option<Text>,
    /// The libraries to link.
    pub libs: Vec<Text>,
    /// `NAME` or `NAME=VALUE`, for sources that use it.
    pub defines: Vec<Text>,
    /// The folders of its headers, below its root. The default is `include`.
    pub include_dirs: Vec<Text>,
    /// It is programs for the machine that builds, and nothing to link.
    pub tool: Option<bool>,
}

impl DependencySpec {
    pub fn is_inline(&self) -> bool {
        self.header.is_some()
            || self.tool.is_some()
            || [&self.conda, &self.pkg_config, &self.libs].iter().any(|list| !list.is_empty())
    }
}

/// An entry as it is written: a string is short for `{ version = ... }`.
pub type WrittenSpec = Located<TextOr<DependencySpec>>;

pub fn read_specs<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<Text, DependencySpec>, D::Error> {
    #[derive(Deserialize)]
    #[serde(try_from = "WrittenSpec")]
    struct Entry(DependencySpec);

    impl TryFrom<WrittenSpec> for Entry {
        type Error = String;

        fn try_from(entry: WrittenSpec) -> Result<Self, String> {
            Ok(Self(match &entry.value {
                TextOr::Table(spec) => spec.clone(),
                TextOr::Text(version) => DependencySpec {
                    version: Some(entry.with(version.parse()?)),
                    ..DependencySpec::default()
                },
            }))
        }
    }

    let entries = BTreeMap::<Text, Entry>::deserialize(input)?;
    Ok(entries.into_iter().map(|(name, entry)| (name, entry.0)).collect())
}
