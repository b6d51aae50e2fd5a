//! From `[matrix]` to its cells.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use gpukiln_base::{
    Error, Fingerprint, Located, Os, Place, Platform, PlatformName, Result, Text, Version,
};
use gpukiln_project::manifest::FILE_NAME;
use gpukiln_project::manifest::matrix_table::{Axis, Matrix};
use gpukiln_project::{OUTPUT_DIR, Project, Selection};
use gpukiln_toolchains::{Facts, Target, Vocabulary};

/// Beyond this, features are too many to name a folder by.
const LONGEST_FOLDER_NAME: usize = 80;

/// Counted before `exclude`, which has to look at each.
const MAX_CELLS: usize = 10_000;

/// One target with one profile and one set of features.
#[derive(Clone, Debug)]
pub struct Cell {
    /// As in `linux-cuda12+gcc12/release/openmp,mpi`.
    pub name: String,
    /// As written. `facts` has those that they turn on as well.
    pub features: Vec<Text>,
    /// What the target declares on a machine that can run its results. Going by that, and not by
    /// this machine, gives every machine of a fleet the same cells.
    pub facts: Facts,
}

impl Cell {
    /// What builds this cell, with the rest taken from `common`.
    pub fn selection(&self, common: &Selection) -> Selection {
        Selection {
            target: Some(Text::nowhere(self.facts.target.clone())),
            profile: Some(Text::nowhere(self.facts.profile.to_string())),
            features: self.features.clone(),
            no_default_features: true,
            dir: Some(self.dir()),
            ..common.clone()
        }
    }

    pub fn feature_names(&self) -> Vec<String> {
        self.features.iter().map(Text::to_string).collect()
    }

    /// Equal for cells that build the same, however their features are spelt.
    pub(super) fn identity(&self) -> impl Ord + '_ {
        (&self.facts.target, self.facts.profile.name(), &self.facts.features)
    }

    fn dir(&self) -> Utf8PathBuf {
        let Facts { target, profile, features, .. } = &self.facts;
        let mut folder = features.iter().fold("matrix".to_owned(), |name, next| name + "+" + next);
        if folder.len() > LONGEST_FOLDER_NAME || features.iter().any(|name| name.contains('+')) {
            folder = format!("matrix-{}", Fingerprint::default().add_all(features).short());
        }
        [OUTPUT_DIR, target, profile.name(), &folder].iter().collect()
    }
}

/// The cells, in the order of the manifest. `host` is the machine that will build them, if it is
/// not each cell's own.
pub fn expand(project: &Project, host: Option<Platform>) -> Result<Vec<Cell>> {
    let matrix = project.manifest.matrix.as_ref().ok_or_else(|| {
        Error::invalid(format!("{FILE_NAME} has no [matrix]"))
            .hint("add one, with a line such as `targets = [\"linux-gcc\", \"linux-clang\"]`")
    })?;
    let expander = Expander { project, matrix, host };
    expander.validate_conditions()?;
    let mut cells = expander.product()?;
    cells.retain(|cell| {
        let facts = Facts { host: host.unwrap_or(cell.facts.host), ..cell.facts.clone() };
        !matrix.exclude.iter().any(|condition| condition.holds(&facts))
    });
    for extra in &matrix.include {
        let versions = [("cuda", &extra.cuda), ("gcc", &extra.gcc), ("clang", &extra.clang)];
        let name = versions.into_iter().fold(extra.target.clone(), |name, (tool, version)| {
            version.iter().fold(name, |name, version| with_version(&name, tool, version))
        });
        let features = extra.features.clone().unwrap_or_else(|| expander.default_features());
        cells.push(expander.cell(&expander.facts(&name)?, extra.profile.as_ref(), features)?);
    }
    let mut seen = BTreeSet::new();
    let cells: Vec<Cell> =
        cells.iter().filter(|cell| seen.insert(cell.identity())).cloned().collect();
    if cells.is_empty() {
        return Err(Error::invalid("`exclude` leaves no cell in [matrix]")
            .hint("remove a condition from it, or add a cell with `include`"));
    }
    Ok(cells)
}

struct Expander<'a> {
    project: &'a Project,
    matrix: &'a Matrix,
    host: Option<Platform>,
}

impl Expander<'_> {
    fn product(&self) -> Result<Vec<Cell>> {
        let profiles = values(&self.matrix.profiles, "profiles")?;
        let profiles = profiles.map_or(vec![None], |names| names.iter().map(Some).collect());
        let defaults = [self.default_features()];
        let feature_sets = values(&self.matrix.features, "features")?.unwrap_or(&defaults);
        let mut cells = Vec::new();
        for facts in self.targets()? {
            for &profile in &profiles {
                for features in feature_sets {
                    cells.push(self.cell(&facts, profile, features.clone())?);
                }
            }
        }
        Ok(cells)
    }

    /// The facts of each target at each of its versions.
    fn targets(&self) -> Result<Vec<Facts>> {
        let Matrix { targets, features, profiles, cuda, gcc, clang, include, .. } = self.matrix;
        self.check_size(targets.as_ref().map_or(0, |names| names.len()))?;
        let mut targets: Vec<Facts> = match values(targets, "targets")? {
            Some(names) => names.iter().map(|name| self.facts(name)).collect::<Result<_>>()?,
            None if !include.is_empty() && features.is_none() && profiles.is_none() => vec![],
            None => vec![self.facts(&Text::nowhere(self.project.target(None, self.here())?.name))?],
        };
        let axes = [("cuda", cuda), ("gcc", gcc), ("clang", clang)];
        let multiples = |facts: &Facts| {
            let own = axes.iter().filter(|(tool, _)| facts.version(tool).is_some());
            own.map(|(_, axis)| length(axis)).fold(1, usize::saturating_mul)
        };
        self.check_size(targets.iter().map(multiples).fold(0, usize::saturating_add))?;
        for (tool, axis) in axes {
            let (Some(versions), Some(axis)) = (values(axis, tool)?, axis) else { continue };
            if !targets.iter().any(|facts| facts.version(tool).is_some()) {
                return Err(axis
                    .error(format!("no target in [matrix] has a version of {tool} to vary"))
                    .hint("add one to `targets`; `gpukiln targets` lists them"));
            }
            for facts in std::mem::take(&mut targets) {
                if facts.version(tool).is_none() {
                    targets.push(facts);
                    continue;
                }
                for version in versions {
                    let name = with_version(&axis.with(facts.target.clone()), tool, version);
                    targets.push(self.facts(&name)?);
                }
            }
        }
        Ok(targets)
    }

    /// Refuses a matrix that this many targets make too large, before any time goes into them.
    fn check_size(&self, targets: usize) -> Result<()> {
        let Matrix { targets: names, features, profiles, cuda, gcc, clang, include, .. } =
            self.matrix;
        let count = targets.saturating_mul(length(features) * length(profiles));
        if count.saturating_add(include.len()) <= MAX_CELLS {
            return Ok(());
        }
        let places = [place(names), place(features), place(cuda), place(gcc), place(clang)];
        let extra = include.last().and_then(|extra| extra.target.place.as_ref());
        Err(Error::invalid(format!("[matrix] has more than {MAX_CELLS} cells before `exclude`"))
            .at(places.into_iter().flatten().next().or(extra))
            .hint("shorten its lists, and name the other cells that matter in `include`"))
    }

    fn facts(&self, name: &Text) -> Result<Facts> {
        let load = |host| Target::load(&self.project.recipes, name, host);
        let Target { mut platform, recipe, .. } = load(self.here())?;
        // A target that suits either processor goes to the same, whichever machine emits or locks it.
        if self.host.is_none() && (platform.os == Os::Macos || recipe.native == Some(true)) {
            let declared = load(PlatformName::Linux64.into())?.platform;
            platform = if declared.os == platform.os { declared } else { platform };
        }
        name.check_file_name()?;
        Ok(load(platform)?.declared_facts())
    }

    fn cell(&self, facts: &Facts, profile: Option<&Text>, features: Vec<Text>) -> Result<Cell> {
        let profile = self.project.manifest.tuning(profile)?;
        let enabled = self.project.manifest.enabled_features(&features, false)?;
        let names: Vec<&str> = features.iter().map(|name| name.as_str()).collect();
        let name = format!("{}/{profile}/{}", facts.target, names.join(","));
        Ok(Cell {
            name: name.trim_end_matches('/').to_owned(),
            features,
            facts: Facts { profile, features: enabled, ..facts.clone() },
        })
    }

    fn default_features(&self) -> Vec<Text> {
        self.project.manifest.features.get("default").cloned().unwrap_or_default()
    }

    fn here(&self) -> Platform {
        self.host.unwrap_or(Platform::NATIVE)
    }

    /// Cells are chosen before anything is installed, so no condition can ask about a dependency.
    fn validate_conditions(&self) -> Result<()> {
        let Project { manifest, recipes, .. } = self.project;
        let known = Vocabulary {
            profiles: Some(self.project.manifest.profile_names()),
            features: Some(manifest.feature_names().map(str::to_owned).collect()),
            dependencies: vec![],
            ..recipes.vocabulary(manifest)
        };
        let runners = self.matrix.runner.iter().map(|machine| &machine.when);
        self.matrix.exclude.iter().chain(runners).try_for_each(|when| when.validate(&known))
    }
}

fn values<'a, T>(axis: &'a Axis<T>, key: &str) -> Result<Option<&'a [T]>> {
    match axis {
        Some(axis) if axis.is_empty() => {
            let cure = match key {
                "features" => "`features = [[]]` is one set, with no feature in it",
                _ => "give it a value, or remove the key",
            };
            Err(axis.error(format!("`{key}` is empty, which leaves no cell")).hint(cure))
        }
        _ => Ok(axis.as_ref().map(|Located { value, .. }| value.as_slice())),
    }
}

/// How many times an axis multiplies the cells.
fn length<T>(axis: &Axis<T>) -> usize {
    axis.as_ref().map_or(1, |axis| axis.len())
}

fn place<T>(axis: &Axis<T>) -> Option<&Place> {
    axis.as_ref()?.place.as_ref()
}

/// The name under which [`Target::load`] gives this target with another version of a tool.
fn with_version(target: &Text, tool: &str, version: &Version) -> Text {
    target.with(format!("{target}+{tool}{version}"))
}
