//! Gathers what a build asks of CUDA, for `compat` to accept or refuse.

use gpukiln_base::{Context, Error, ErrorKind, Located, Result, Text};
use gpukiln_compilers::{ArchChoice, CudaArch};
use gpukiln_toolchains::compat::{self, Verdict};
use gpukiln_toolchains::device::CudaCompiler;
use gpukiln_toolchains::{Conditional, Cuda, Facts, Shelf, Source, Target, native_archs};

use super::Selection;
use crate::manifest::Settings;
use crate::project::Project;

/// conda-forge has no compiler of an earlier release.
const OLDEST_MANAGED_CUDA: u64 = 12;

pub struct Demands<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub target: &'a Target,
    pub selection: &'a Selection,
}

impl Demands<'_> {
    /// A managed target's versions are known from its recipe, so a refusal costs no download.
    pub fn refuse_before_download(&self, declared: &Facts) -> Result<()> {
        if declared.source == Source::System {
            return Ok(());
        }
        self.refuse_without_toolkit(declared)?;
        self.judge(declared, None).map(drop)
    }

    pub fn refuse_without_toolkit(&self, facts: &Facts) -> Result<()> {
        let products = self.project.cuda_products(&|when| when.holds(facts));
        let Some((name, _)) = products.first().filter(|_| facts.cuda().is_none()) else {
            return Ok(());
        };
        let error = compat::ended_on_macos(&self.project.recipes, facts, &format!("`{name}`"))
            .unwrap_or_else(|| {
                let cure = match facts.source {
                    Source::Managed => "choose a target with CUDA, such as linux-cuda12",
                    Source::System => {
                        "set CUDA_HOME to a toolkit, or use `--target linux-cuda12`, which \
                         installs one"
                    }
                };
                Error::unavailable(format!(
                    "`{name}` has CUDA sources, and the target {} has no CUDA",
                    facts.target
                ))
                .hint(cure)
                .hint(
                    "to build the rest without them, list them in a variant with `when = { has = \
                     \"cuda\" }`",
                )
            });
        Err(error.at(&name.place))
    }

    pub fn judge(&self, facts: &Facts, cuda: Option<&Cuda>) -> Result<Verdict> {
        let products = self.project.cuda_products(&|when| when.holds(facts));
        if products.is_empty() && !(self.selection.is_for_other_builds && facts.cuda().is_some()) {
            return Ok(Verdict::default());
        }
        let selected: Vec<Settings> =
            products.iter().filter_map(|(_, it)| it.select(facts)).collect();
        // Of a product's layers the last one's standard counts.
        let standards =
            selected.iter().filter_map(|it| it.std.iter().rfind(|std| std.is_cxx).cloned());
        let (archs, archs_are_default) = self.archs(cuda)?;
        let common = compat::Demands {
            archs: &archs,
            archs_are_default,
            standards: &standards.collect::<Vec<_>>(),
            allow_unsupported: self.selection.allow_unsupported,
        };
        let mut verdict = self.check(facts, cuda, &common, products.is_empty())?;

        let groups =
            selected.iter().flat_map(|it| &it.group).filter_map(|group| group.select(facts));
        let own = groups.chain(selected.iter().cloned()).filter_map(|it| it.cuda_archs);
        let own: Vec<_> = own.flat_map(|archs| archs.value).collect();
        if !own.is_empty() {
            let demands = compat::Demands { archs: &own, archs_are_default: false, ..common };
            verdict.warnings.extend(self.check(facts, cuda, &demands, false)?.warnings);
        }
        verdict.archs.sort();
        verdict.archs.dedup();
        Ok(verdict)
    }

    /// `may_be_unused` says that only another build system would call the toolkit.
    fn check(
        &self,
        facts: &Facts,
        cuda: Option<&Cuda>,
        demands: &compat::Demands<'_>,
        may_be_unused: bool,
    ) -> Result<Verdict> {
        let installed = cuda.map(|cuda| cuda.installed()).unwrap_or_default();
        match compat::check(&self.project.recipes, facts, installed, demands) {
            Err(error) if error.kind() != ErrorKind::Unavailable => Err(error),
            // That build system may never call a toolkit that merely happens to be installed.
            Err(error) if may_be_unused && self.target.recipe.cuda.optional == Some(true) => {
                Ok(Verdict { warnings: [error.message().to_owned()].into(), ..Verdict::default() })
            }
            Err(error) => {
                let others =
                    [self.other_toolkit(facts, demands), self.managed_alternative(demands)];
                let error = others.into_iter().flatten().fold(error, Error::hint);
                Err(error.hint("`--allow-unsupported` tries it anyway"))
            }
            verdict => verdict,
        }
    }

    /// The managed toolkit nearest to this one that suits the machine's compiler, as a hint.
    fn other_toolkit(&self, facts: &Facts, demands: &compat::Demands<'_>) -> Option<String> {
        let (recipes, refused) = (&self.project.recipes, facts.cuda()?.truncated(2));
        let (base, _) =
            self.target.name.split_once("+cuda").filter(|_| self.target.has_managed_cuda())?;
        let releases = compat::Releases::load(recipes).ok()?;
        let versions = releases.all.iter().map(|release| &release.version);
        let versions = versions.filter(|version| version.major() >= OLDEST_MANAGED_CUDA);
        let (older, newer): (Vec<_>, Vec<_>) =
            versions.filter(|it| **it != refused).partition(|it| **it < refused);
        let cuda = newer.into_iter().chain(older.into_iter().rev()).find(|&version| {
            let mut facts = facts.clone();
            facts.versions.insert("cuda".into(), version.clone());
            compat::check(recipes, &facts, compat::Installed::default(), demands).is_ok()
        })?;
        Some(format!("`--target {base}+cuda{cuda}` suits this machine's compiler"))
    }

    /// A target that needs nothing installed by hand and meets the demands, as a hint.
    fn managed_alternative(&self, demands: &compat::Demands<'_>) -> Option<String> {
        let (recipes, ours) = (&self.project.recipes, self.target);
        let mut targets = recipes.names(Shelf::Toolchains).into_iter().filter_map(|name| {
            Target::load(recipes, &Text::nowhere(name), ours.host).ok().filter(|target| {
                target.source == Source::Managed
                    && target.platform == ours.platform
                    && target.recipe.cuda.compiler.as_deref() != Some(&CudaCompiler::Clang)
                    && target.name != ours.name
            })
        });
        targets.find_map(|target| {
            let facts = target.declared_facts();
            compat::check(recipes, &facts, compat::Installed::default(), demands).ok()?;
            let (cuda, family) = (facts.cuda()?, facts.family.title());
            Some(format!(
                "`--target {}` installs CUDA {cuda} with {family} {}, which suits this build",
                target.name,
                facts.compiler_version()?
            ))
        })
    }

    /// The architectures, and whether they are only a built-in recipe's.
    pub fn archs(&self, cuda: Option<&Cuda>) -> Result<(Vec<Located<CudaArch>>, bool)> {
        let called: Vec<_> =
            self.selection.cuda_archs.iter().copied().map(Located::nowhere).collect();
        let choices =
            match (&self.project.manifest.project.cuda_archs, &self.target.recipe.cuda.archs) {
                _ if !called.is_empty() => &called,
                (Some(written), _) if written.is_empty() => {
                    return Err(written
                        .error("`cuda-archs` is empty")
                        .hint("name one, or remove the key to take the target's"));
                }
                (Some(written), _) => &written.value,
                (None, of_target) => {
                    let archs =
                        of_target.as_ref().map(|archs| archs.value.clone()).unwrap_or_default();
                    return Ok((archs, self.target.own.cuda.archs.is_none()));
                }
            };
        let mut archs = Vec::new();
        for choice in choices {
            match **choice {
                ArchChoice::Named(arch) => archs.push(choice.with(arch)),
                // The toolkit can help to find them, so they wait for it.
                ArchChoice::Native if cuda.is_none() => {}
                ArchChoice::Native => {
                    let native = native_archs(&self.context.env, cuda)
                        .map_err(|error| error.at(&choice.place))?;
                    archs.extend(native.into_iter().map(|arch| choice.with(arch)));
                }
            }
        }
        Ok((archs, false))
    }
}
