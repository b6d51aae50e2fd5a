//! Chooses CUDA, the host compiler and the GPU architectures for a Python, each with its reason.

use camino::Utf8Path;
use gpukiln_base::{Context, Env, Result, Text, Version};
use gpukiln_compilers::{ArchChoice, CudaArch, gpu_code};
use gpukiln_project::{Project, Selection};
use gpukiln_toolchains::compat::Releases;
use gpukiln_toolchains::{Facts, Family, Source, Target, native_archs};

use super::torch::{Gpus, Torch};
use super::{Obstacle, PythonBuild};
use crate::exec::has_cuda_sources;

/// Where torch looks for the architectures.
pub const ARCH_LIST: &str = "TORCH_CUDA_ARCH_LIST";

pub struct Fit {
    /// A name that `--target` takes.
    pub target: String,
    /// Each reads as "CUDA 13.2, since ...".
    pub reasons: Vec<String>,
}

/// A built-in target, and the CUDA to give it.
struct Base<'a> {
    target: &'a str,
    cuda: Option<&'a Version>,
    reason: String,
}

impl PythonBuild {
    /// Completes what the user has chosen, says how and why, and refuses what cannot work. Returns
    /// the name of the target that fits.
    pub(crate) fn settle(
        &self,
        context: &Context,
        project: &Project,
        selection: &mut Selection,
    ) -> Result<String> {
        context.observer.status("Found", &self.title(&context.env));
        let (fit, facts) = self.complete(&context.env, project, selection)?;
        let mut obstacles = self.obstacles();
        // The machine's own tools are known only once they have been asked.
        if facts.source == Source::Managed || facts.cuda().is_some() {
            obstacles.extend(self.obstacles_of(&facts, &fit.target));
        }
        Obstacle::heed(obstacles, context, selection.allow_unsupported)?;
        fit.reasons.iter().for_each(|reason| context.observer.status("Chose", reason));
        Ok(fit.target)
    }

    /// Adds the target, the architectures and the dependencies that the user has left open. The
    /// reasons are for those alone, and the facts are what the target declares.
    pub fn complete(
        &self,
        env: &Env,
        project: &Project,
        selection: &mut Selection,
    ) -> Result<(Fit, Facts)> {
        let (mut fit, written) = (self.fit(env, project)?, &project.manifest.project);
        // A manifest's products have their own needs, and only torch outranks those.
        let has_own_needs =
            project.manifest.products().next().is_some() && !self.surely_uses_torch();
        if selection.target.is_some() || written.default_target.is_some() || has_own_needs {
            fit.reasons.clear();
        } else {
            selection.target = Some(Text::nowhere(fit.target.clone()));
            fit.reasons.push(format!("the target {} for that", fit.target));
        }
        let facts = project.target(selection.target.as_ref(), env.host())?.declared_facts();
        if selection.cuda_archs.is_empty()
            && written.cuda_archs.is_none()
            && !has_own_needs
            && let Some((archs, reason)) =
                self.archs(env, &facts, &*Releases::load(&project.recipes)?)
        {
            selection.cuda_archs = archs.into_iter().map(ArchChoice::Named).collect();
            fit.reasons.push(reason);
        }
        selection.with.extend(self.missing_dependencies(&facts));
        Ok((fit, facts))
    }

    fn fit(&self, env: &Env, project: &Project) -> Result<Fit> {
        let Base { target, cuda, reason } = self.base(project);
        let load =
            |name: &str| Target::load(&project.recipes, &Text::nowhere(name.into()), env.host());
        let facts = load(target)?.declared_facts();
        let mut fit = Fit { target: target.to_owned(), reasons: vec![reason] };
        let cuda = cuda.or(facts.cuda());
        if let Some(why) = self.shuts_out_managed(&facts) {
            fit.reasons.push(format!("this machine's compiler, since {why}"));
            fit.target = cuda.map_or("host".into(), |cuda| format!("host+cuda{cuda}"));
            return Ok(fit);
        }
        if let Some(cuda) = cuda.filter(|&cuda| Some(cuda) != facts.cuda()) {
            fit.target += &format!("+cuda{cuda}");
        }
        if let Some(usual) = facts.version(Family::Gcc.as_str()) {
            let (gcc, why) = self.gcc(usual, cuda, &*Releases::load(&project.recipes)?);
            fit.reasons.push(format!("GCC {gcc}, since {why}"));
            if gcc != *usual {
                fit.target += &format!("+gcc{gcc}");
            }
        }
        Ok(fit)
    }

    fn base(&self, project: &Project) -> Base<'_> {
        let plain = |target, reason: &str| Base { target, cuda: None, reason: reason.into() };
        let dirs = self.trees.iter().map(|tree| &*tree.dir);
        let dirs: Vec<&Utf8Path> =
            if self.trees.is_empty() { vec![&project.root] } else { dirs.collect() };
        let has_kernels = dirs.into_iter().any(has_cuda_sources);
        let torch = self.torch.as_ref().filter(|_| has_kernels || self.may_use_torch());
        let backend = torch.map(|torch| &torch.backend);
        if let Some(Gpus::Cuda(wanted)) = backend {
            if let Some((target, cuda)) = self.lore.toolkit_for(wanted) {
                let reason = match cuda == wanted {
                    true => format!("CUDA {cuda}, since torch was built with it"),
                    false => format!(
                        "CUDA {cuda}, since gpukiln installs none nearer to torch's {wanted}"
                    ),
                };
                return Base { target, cuda: Some(cuda), reason };
            }
            if self.surely_uses_torch() {
                let reason = format!(
                    "this machine's tools, since gpukiln installs no CUDA {}",
                    wanted.major()
                );
                return plain("host", &reason);
            }
        }
        let newest = self.lore.newest_toolkit().filter(|_| self.fetches_torch() && has_kernels);
        match (backend.filter(|_| self.may_use_torch()), newest) {
            (_, Some((target, cuda))) => {
                let reason =
                    format!("CUDA {cuda}, since the newest torch is fetched for the build");
                Base { target, cuda: Some(cuda), reason }
            }
            (Some(Gpus::Rocm), _) => plain("host", "this machine's tools, since torch is for ROCm"),
            (Some(Gpus::None), _) if self.surely_uses_torch() => {
                plain("linux-gcc", "no CUDA, since torch has none")
            }
            _ if has_kernels => plain("linux-cuda12", "CUDA 12, since there are CUDA sources"),
            _ => plain("linux-gcc", "no CUDA, since there are no CUDA sources"),
        }
    }

    /// With torch, C++ objects cross the module's border all the time. So the headers are those of
    /// the library that the process loads, where CUDA and torch allow it.
    fn gcc(
        &self,
        usual: &Version,
        cuda: Option<&Version>,
        releases: &Releases,
    ) -> (Version, String) {
        let mut choice = (usual, "what it builds loads with this Python's libstdc++".to_owned());
        if let Some(own) =
            self.gcc_of_libstdcxx().filter(|&own| own <= usual && self.torch.is_some())
        {
            choice = match *own >= self.lore.oldest_gcc {
                true => (own, "this Python loads that release's libstdc++".to_owned()),
                false => (&self.lore.oldest_gcc, "torch's headers need that much".to_owned()),
            };
        }
        let release = cuda.and_then(|cuda| releases.release(cuda));
        if let Some(newest) =
            release.and_then(|it| it.recommended(Family::Gcc)).filter(|&it| it < choice.0)
        {
            choice = (newest, "that CUDA takes no later one".to_owned());
        }
        (choice.0.clone(), choice.1)
    }

    /// Why this Python could not load what the compiler of a managed target makes.
    pub(super) fn shuts_out_managed(&self, facts: &Facts) -> Option<String> {
        let needed = facts.version("glibc")?;
        match (&self.interpreter.glibc, &self.libstdcxx) {
            (None, _) => Some("this Python does not run on glibc".into()),
            (Some(glibc), _) if glibc < needed => Some(format!(
                "this machine has glibc {glibc}, and {} is for {needed}",
                facts.target
            )),
            (_, Some(version)) if self.gcc_of_libstdcxx().is_none() => {
                Some(format!("this Python loads a libstdc++ that ends at GLIBCXX_{version}"))
            }
            _ => None,
        }
    }

    /// The architectures for a user who has named none, and why those. `None` leaves them to the target.
    fn archs(
        &self,
        env: &Env,
        facts: &Facts,
        releases: &Releases,
    ) -> Option<(Vec<CudaArch>, String)> {
        let release = releases.release(facts.cuda()?)?;
        let listed = env.get(ARCH_LIST).into_iter().flat_map(|list| list.split([';', ' ']));
        let listed =
            Vec::from_iter(listed.filter_map(|it| it.trim_end_matches("+PTX").parse().ok()));
        if !listed.is_empty() {
            let reason = format!(
                "the GPU architectures {}, since {ARCH_LIST} names them",
                gpu_code::list(&listed)
            );
            return Some((listed, reason));
        }
        let Torch { archs: own, .. } = self.torch_in_use()?;
        // A wheel is for other machines too.
        let stays_here = self.order.as_ref().is_some_and(|it| it.stays_here());
        let (mut archs, why) = match stays_here.then(|| native_archs(env, None).ok()).flatten() {
            Some(native) => (native, "this machine has them"),
            None => (own.clone(), "torch has them; naming yours with `--cuda-archs` is quicker"),
        };
        archs.retain(|arch| releases.architecture(*arch).is_some_and(|it| it.is_in(release)));
        let reason = format!("the GPU architectures {}, since {why}", gpu_code::list(&archs));
        (!archs.is_empty()).then_some((archs, reason))
    }
}
