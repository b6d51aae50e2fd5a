//! `[matrix]`.

use gpukiln_base::{Located, PlatformName, Text, Version};
use gpukiln_toolchains::Condition;
use serde::Deserialize;

/// A list that may be left out, but not left empty.
pub type Axis<T> = Option<Located<Vec<T>>>;

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Matrix {
    /// Names of targets. Left out, there is one: the project's default.
    pub targets: Axis<Text>,
    /// Sets of features, each exact. Left out, there is one: the default features.
    pub features: Axis<Vec<Text>>,
    /// Left out, there is one: `release`.
    pub profiles: Axis<Text>,

    /// Versions, which multiply the targets that have CUDA.
    pub cuda: Axis<Version>,
    /// Versions, which multiply the targets that have GCC.
    pub gcc: Axis<Version>,
    /// Versions, which multiply the targets that have Clang.
    pub clang: Axis<Version>,

    /// A cell for which one of these conditions holds is dropped.
    pub exclude: Vec<Condition>,
    /// Single cells to add, whatever `exclude` says.
    pub include: Vec<Extra>,
    /// Which CI machines take which cells. These come before the built-in ones.
    pub runner: Vec<Machine>,
}

/// One more cell.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Extra {
    /// The name of a target.
    pub target: Text,
    /// Exactly these. Left out, the default features.
    pub features: Option<Vec<Text>>,
    /// The default is `release`.
    pub profile: Option<Text>,
    /// In place of the target's version of CUDA.
    pub cuda: Option<Version>,
    /// In place of the target's version of GCC.
    pub gcc: Option<Version>,
    /// In place of the target's version of Clang.
    pub clang: Option<Version>,
}

/// Which machines of a CI service take the cells that `when` holds for.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Machine {
    /// The cells that these machines take.
    pub when: Condition,
    /// What these machines are, if that is not the platform of each cell's results.
    pub platform: Option<PlatformName>,
    /// The labels of `runs-on`.
    pub github: Option<Vec<String>>,
    /// How GitLab picks a runner.
    pub gitlab: Option<GitlabRunner>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct GitlabRunner {
    /// The job's `tags`.
    pub tags: Vec<String>,
    /// The job's `image`.
    pub image: Option<String>,
}
