//! One project on one target, with everything settled that planning needs: the toolchain, the
//! dependencies, the facts and the fixes.

mod demands;
mod gathering;
mod rocm;
mod supply;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, ErrorKind, Result, Text};
use gpukiln_compilers::nvcc::Shortcuts;
use gpukiln_compilers::{ArchChoice, HipArch};
use gpukiln_engine::Roots;
use gpukiln_toolchains::fixes;
use gpukiln_toolchains::{Facts, Prefix, Setup, Target};

pub use self::supply::Supply;
use crate::parts::Part;
use crate::project::{OUTPUT_DIR, Project};

/// What the caller chooses.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// `None` takes the project's default.
    pub target: Option<Text>,
    /// `None` is `release`.
    pub profile: Option<Text>,
    pub features: Vec<Text>,
    pub no_default_features: bool,
    /// Empty leaves it to the manifest, and then to the target.
    pub cuda_archs: Vec<ArchChoice>,
    /// The same for HIP.
    pub hip_archs: Vec<HipArch>,
    /// Turns refusals into warnings.
    pub allow_unsupported: bool,
    pub shortcuts: Shortcuts,
    /// Dependencies to have besides those that the manifest uses.
    pub with: Vec<Text>,
    /// The toolchain is for a build that the manifest does not describe, so all fixes may matter.
    pub is_for_other_builds: bool,
    /// Where the install tree will lie in the end, if the user has said. Absolute.
    pub install_prefix: Option<Utf8PathBuf>,
    /// Where `work` and `out` go, instead of `target/gpukiln/TARGET/PROFILE`.
    pub dir: Option<Utf8PathBuf>,
}

/// What to do about tools that are not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provision {
    /// Lock and install them, or fail.
    Install,
    /// Go on with what the recipes declare. Nothing is written or downloaded.
    Assume,
}

/// Only what drives a whole build takes one. The rest takes the pieces that it uses.
pub struct Session<'a> {
    context: &'a Context,
    project: &'a Project,
    selection: Selection,
    setup: Setup,
    parts: Vec<Part>,
    dir: Utf8PathBuf,
    twin: Option<Box<Session<'a>>>,
    toolmaker: Option<Box<Session<'a>>>,
    supply: Supply<'a>,
}

impl<'a> Session<'a> {
    pub fn open(
        context: &'a Context,
        project: &'a Project,
        selection: &Selection,
        provision: Provision,
    ) -> Result<Self> {
        let target = project.target(selection.target.as_ref(), context.env.host())?;
        Self::for_target(context, project, target, selection, provision)
    }

    /// Like [`Self::open`], for a target that need not have a file.
    pub fn for_target(
        context: &'a Context,
        project: &'a Project,
        target: Target,
        selection: &Selection,
        provision: Provision,
    ) -> Result<Self> {
        let features = project
            .manifest
            .enabled_features(&selection.features, !selection.no_default_features)?;
        let profile = project.manifest.tuning(selection.profile.as_ref())?;
        let mut facts = Facts { profile, features, ..target.declared_facts() };
        let has_cmake = project
            .manifest
            .cmake
            .values()
            .any(|part| part.when.as_ref().is_none_or(|when| when.may_hold(&facts)));
        let selection = &Selection {
            is_for_other_builds: selection.is_for_other_builds || has_cmake,
            ..selection.clone()
        };
        let mut supply = Supply::new(context, project, &target, &selection.with)?;
        let demands = demands::Demands { context, project, target: &target, selection };
        demands.refuse_before_download(&facts)?;
        if target.has_managed_cuda() {
            let prefixes = supply.toolchain(Provision::Assume)?;
            if !prefixes.iter().all(Prefix::is_installed) {
                demands.judge(&supply.workshop(&prefixes).facts_of_compiler(&facts)?, None)?;
            }
        }

        let prefixes = supply.toolchain(provision)?;
        let workshop = supply.workshop(&prefixes);
        let mut probed = facts.clone();
        let toolchain =
            match prefixes.iter().all(Prefix::is_installed).then(|| workshop.probe(&mut probed)) {
                Some(Ok(toolchain)) => {
                    facts = probed;
                    toolchain
                }
                // `host` declares nothing that a plan could be made from.
                Some(Err(error))
                    if provision == Provision::Install
                        || error.kind() != ErrorKind::Unavailable
                        || facts.compiler_version().is_none() =>
                {
                    return Err(error);
                }
                _ => workshop.assume(&facts)?,
            };

        let dir = selection
            .dir
            .clone()
            .unwrap_or_else(|| [OUTPUT_DIR, &target.name, facts.profile.name()].iter().collect());
        let mut session = Self {
            context,
            project,
            selection: selection.clone(),
            setup: Setup::new(target.clone(), facts, toolchain, &context.env),
            parts: vec![],
            dir,
            twin: None,
            toolmaker: None,
            supply,
        };
        demands.refuse_without_toolkit(session.facts())?;
        session.find_dependencies(&selection.with, provision)?;
        session.find_hip_compiler(&prefixes)?;
        let setup = &mut session.setup;
        let verdict = demands.judge(&setup.facts, setup.toolchain.cuda.as_ref())?;
        verdict.warnings.iter().for_each(|warning| context.observer.warn(warning));
        (setup.archs, setup.cudaflags) = (verdict.archs, verdict.cudaflags);
        let known = project.recipes.vocabulary(&project.manifest);
        // A toolkit that compiles nothing here is no reason for a fix, or for a refusal.
        let mut facts = setup.facts.clone();
        if project.cuda_products(&|when| when.holds(&setup.facts)).is_empty()
            && !selection.is_for_other_builds
        {
            facts.versions.remove("cuda");
        }
        setup.fixes = fixes::select(&project.recipes, &known, &facts, selection.allow_unsupported)?;
        setup.fixes.retain(|fix| selection.is_for_other_builds || !fix.remedy.is_only_for_cmake());
        if let Some(twin) = target.twin() {
            let dir = Some(session.dir.join(twin.platform.arch.as_str()));
            let selection = Selection { dir, ..selection.clone() };
            session.twin =
                Some(Self::for_target(context, project, twin, &selection, provision)?.into());
        }
        if let Some((tools, target)) = project.for_this_machine(&target)? {
            let selection = Selection {
                dir: Some(session.dir.join("work/native")),
                with: vec![],
                is_for_other_builds: false,
                ..selection.clone()
            };
            session.toolmaker =
                Some(Self::for_target(context, tools, target, &selection, provision)?.into());
        }
        Ok(session)
    }

    pub fn context(&self) -> &'a Context {
        self.context
    }

    pub fn project(&self) -> &'a Project {
        self.project
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn facts(&self) -> &Facts {
        &self.setup.facts
    }

    /// The `[cmake.*]` parts, which are among the dependencies as well.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Holds `work` and the default `out`. Relative to the project, if it is inside.
    pub fn dir(&self) -> &Utf8Path {
        &self.dir
    }

    /// For a universal target: the same project, for the other architecture.
    pub(crate) fn twin(&self) -> Option<&Self> {
        self.twin.as_deref()
    }

    /// For a cross build: the programs that its generators run, for this machine.
    pub(crate) fn toolmaker(&self) -> Option<&Self> {
        self.toolmaker.as_deref()
    }

    /// Installs what tests need in order to run with this dependency, if they need anything.
    pub fn test_support(&self, dependency: &str) -> Result<Option<Prefix>> {
        let set = self.setup.dependencies[dependency].request.test_package_set(self.facts())?;
        Ok(self.supply.provide(set, Provision::Install)?.map(|(_, prefix)| prefix))
    }

    /// Every prefix that this build uses.
    pub fn prefixes(&self) -> impl Iterator<Item = &Prefix> {
        let both = std::iter::once(self).chain(self.twin());
        let all = both.flat_map(|session| std::iter::once(session).chain(session.toolmaker()));
        all.flat_map(|session| session.setup.prefixes())
    }

    pub fn roots(&self) -> Roots {
        let prefixes: Vec<_> =
            self.prefixes().map(|prefix| (prefix.path.clone(), prefix.id().to_owned())).collect();
        Roots::new(&self.project.root, &self.dir.join("work"), &prefixes)
    }
}
