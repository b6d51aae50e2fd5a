//! What would stop a build for a Python, or the import of its result, found before the first compile.

use gpukiln_base::{Context, Error, Result};
use gpukiln_toolchains::{Facts, Setup, Source, libstdcxx};

use super::PythonBuild;
use super::source_tree::SourceTree;
use super::torch::Gpus;

pub struct Obstacle {
    pub message: String,
    pub cure: String,
    /// Otherwise the build may yet get by.
    pub is_certain: bool,
}

impl Obstacle {
    fn new(is_certain: bool, message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { message: message.into(), cure: cure.into(), is_certain }
    }

    /// Refuses for the first that is certain, unless the user has waived that, and warns of the others.
    pub fn heed(all: Vec<Self>, context: &Context, is_waived: bool) -> Result<()> {
        if let Some(Self { message, cure, .. }) = all.iter().find(|it| it.is_certain && !is_waived)
        {
            return Err(Error::unavailable(message)
                .hint(cure)
                .hint("`--allow-unsupported` tries it anyway"));
        }
        all.iter().for_each(|it| context.observer.warn(&format!("{}; {}", it.message, it.cure)));
        Ok(())
    }
}

impl PythonBuild {
    /// Those that no target would remove.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let python = &self.interpreter.executable;
        let mut all =
            Vec::from_iter(self.trees.iter().filter_map(|tree| self.torch_obstacle(tree)));
        if self.trees.iter().any(SourceTree::is_extension) && !self.interpreter.has_headers() {
            let version = self.interpreter.version.truncated(2);
            all.push(Obstacle::new(
                true,
                format!("{python} has no headers: there is no Python.h in {}", self.interpreter.include_dir),
                format!("install python{version}-dev or python3-devel, or use a Python of uv, pyenv or conda"),
            ));
        }
        self.as_far_as_known(all)
    }

    fn torch_obstacle(&self, tree: &SourceTree) -> Option<Obstacle> {
        let (python, is_needed) = (&self.interpreter.executable, tree.imports_torch_first());
        let subject =
            if is_needed { "setup.py imports torch" } else { "the build looks for torch" };
        let install = format!("install it first, as with `{python} -m pip install torch`");
        Some(match (self.isolates(tree), &self.torch) {
            _ if !tree.uses_torch() => return None,
            (Some(flag), torch) => {
                let cure = match torch {
                    Some(_) => format!("add `{flag}` to the command"),
                    None => format!("{install}, and add `{flag}` to the command"),
                };
                let message = match tree.requires_torch() {
                    true => {
                        "the build is isolated, so it downloads a torch of its own, and its result \
                             may not import with yours"
                            .to_owned()
                    }
                    false => {
                        format!("{subject}, and an isolated build does not see the environment's")
                    }
                };
                Obstacle::new(is_needed && !tree.requires_torch(), message, cure)
            }
            (None, None) => {
                Obstacle::new(is_needed, format!("{subject}, and {python} has none"), install)
            }
            (None, Some(torch)) if torch.backend == Gpus::None && tree.insists_on_cuda() => {
                Obstacle::new(
                    true,
                    format!("setup.py builds a CUDA extension, and {python} has {}", torch.title()),
                    "install a torch for CUDA, such as the one on PyPI; it needs no GPU to build with",
                )
            }
            (None, Some(_)) => return None,
        })
    }

    /// Those of a target, as far as `facts` tell. `fitting` is the target that has none.
    pub fn obstacles_of(&self, facts: &Facts, fitting: &str) -> Vec<Obstacle> {
        let target = &facts.target;
        let cure = match target == fitting {
            false => format!(
                "`--target {fitting}` fits this Python, and is chosen if no target is named"
            ),
            true => {
                "install that CUDA and point CUDA_HOME at it, or install a torch for a later one"
                    .into()
            }
        };
        let mut all = Vec::new();
        let mut add = |is_certain, message| all.push(Obstacle::new(is_certain, message, &cure));
        if facts.platform != facts.host {
            add(true, format!("{target} builds for another kind of machine than this Python's"));
        } else if let Some(why) =
            self.shuts_out_managed(facts).filter(|_| facts.source == Source::Managed)
        {
            add(true, format!("what {target} builds would not import: {why}"));
        }
        let torch = self.torch_in_use().and_then(|torch| Some((torch.title(), torch.cuda()?)));
        match (torch, facts.cuda().map(|cuda| cuda.truncated(2))) {
            (Some((torch, wanted)), Some(cuda)) if cuda.major() != wanted.major() => add(
                self.surely_uses_torch() && !self.fetches_torch(),
                format!("{target} has CUDA {cuda}, and {torch} builds with no other major release"),
            ),
            (Some((torch, wanted)), Some(cuda)) if cuda > *wanted => {
                add(
                    false,
                    format!(
                        "{target} has CUDA {cuda}, whose newest functions {torch} does not bring"
                    ),
                );
            }
            (Some((torch, _)), None) if self.surely_uses_torch() => add(
                target == fitting || self.trees.iter().any(SourceTree::insists_on_cuda),
                format!("{target} has no CUDA, and the project builds against {torch}"),
            ),
            _ => {}
        }
        self.as_far_as_known(all)
    }

    /// Those that show when the machine's own tools have been asked. Its compiler has no backports,
    /// so its libstdc++ must not be the newer one.
    pub fn obstacles_of_own_tools(
        &self,
        context: &Context,
        setup: &Setup,
        fitting: &str,
    ) -> Result<Vec<Obstacle>> {
        let Setup { toolchain, facts, target, .. } = setup;
        let dirs = toolchain.cxx.library_dirs.iter();
        let file = dirs.map(|dir| dir.join(libstdcxx::SONAME)).find(|file| file.is_file());
        let linked = file.map(|it| libstdcxx::newest_version(&context.probes, &it)).transpose()?;
        let versions =
            linked.flatten().zip(self.libstdcxx.as_ref().zip(self.interpreter.libstdcxx.as_ref()));
        let obstacle = versions.filter(|(linked, (loaded, _))| linked > loaded).map(|(linked, (loaded, file))| {
            let message = format!(
                "{} links against GLIBCXX_{linked}, and this Python loads {file}, which ends at GLIBCXX_{loaded}",
                toolchain.cxx.path
            );
            let cure = match facts.target == fitting {
 true => "update that library".to_owned(),
 false => format!("update that library, or build with `--target {fitting}`"),
};
            Obstacle::new(self.surely_uses_torch(), message, cure)
        });
        let mut all = self.as_far_as_known(Vec::from_iter(obstacle));
        if target.declared_facts().cuda().is_none() {
            all.extend(self.obstacles_of(facts, fitting));
        }
        Ok(all)
    }

    /// An earlier command of a script may cure any of them.
    fn as_far_as_known(&self, mut all: Vec<Obstacle>) -> Vec<Obstacle> {
        let is_preceded = self.order.as_ref().is_some_and(|order| order.is_preceded);
        all.iter_mut().for_each(|obstacle| obstacle.is_certain &= !is_preceded);
        all
    }
}
