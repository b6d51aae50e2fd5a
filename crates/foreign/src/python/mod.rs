//! A build for a Python: which one that is, the toolchain that fits it, and what it lends the build.

mod fit;
mod frontend;
mod interpreter;
mod loans;
mod lore;
mod obstacles;
mod source_tree;
mod torch;

use camino::Utf8Path;
use gpukiln_base::{Context, Env, Error, Os, Result, Version};
use gpukiln_toolchains::{Recipes, libstdcxx};

pub use self::fit::Fit;
use self::frontend::{Frontend, Order};
pub use self::interpreter::Interpreter;
pub use self::loans::LENT_PACKAGES;
pub(crate) use self::lore::Lore;
pub use self::obstacles::Obstacle;
pub use self::source_tree::SourceTree;
pub(crate) use self::source_tree::is_torch;
pub use self::torch::{Gpus, Torch};

pub struct PythonBuild {
    pub interpreter: Interpreter,
    pub torch: Option<Torch>,
    /// The `GLIBCXX` version of the libstdc++ that its process loads.
    pub libstdcxx: Option<Version>,
    /// The projects on this machine that are built. Empty if the command names none.
    pub trees: Vec<SourceTree>,
    /// `None` where gpukiln is the front end itself.
    order: Option<Order>,
    pub(crate) lore: Lore,
}

impl PythonBuild {
    /// `None` for a command that has nothing to do with a Python. Where it is not known what a
    /// command will do, as with a shell, the folder that it starts in decides.
    pub fn of_command(
        context: &Context,
        recipes: &Recipes,
        command: &[String],
    ) -> Result<Option<Self>> {
        let env = &context.env;
        if env.host().os != Os::Linux {
            return Ok(None);
        }
        // What is wrong with a project or a Python, the command says best itself.
        let tree = |dir: &Utf8Path| SourceTree::read(dir).ok().flatten();
        let order = Order::read(command, env).or_else(|| {
            tree(&env.cwd).filter(|it| it.is_extension() && it.uses_torch())?;
            let (frontend, python) = (Frontend::Script, Interpreter::usual(&env.cwd, env)?);
            Some(Order { frontend, python, dirs: vec![], args: vec![], is_preceded: true })
        });
        let Some(order) = order else { return Ok(None) };
        let Ok(interpreter) = Interpreter::ask(&order.python, env) else { return Ok(None) };
        let (trees, builds) =
            (order.dirs.iter().filter_map(|dir| tree(dir)), order.frontend != Frontend::Script);
        let build = Self::new(context, recipes, interpreter, trees.collect(), Some(order))?;
        Ok((builds || build.torch.is_some()).then_some(build))
    }

    /// For the project in `tree`, with the Python of this name or else the usual one.
    pub fn of_tree(
        context: &Context,
        recipes: &Recipes,
        tree: SourceTree,
        python: Option<&str>,
    ) -> Result<Self> {
        let env = &context.env;
        let program = match python {
            Some(name) => Interpreter::locate(name, env).ok_or_else(|| {
                Error::invalid(format!(
                    "`--python {name}` is no program, and no environment's folder"
                ))
                .hint("name one, as in `--python .venv/bin/python`")
            })?,
            None => Interpreter::usual(&tree.dir, env).ok_or_else(|| {
                Error::unavailable("there is no Python on PATH")
                    .hint("activate the environment to build for, or name it with `--python`")
            })?,
        };
        Self::new(context, recipes, Interpreter::ask(&program, env)?, vec![tree], None)
    }

    fn new(
        context: &Context,
        recipes: &Recipes,
        interpreter: Interpreter,
        trees: Vec<SourceTree>,
        order: Option<Order>,
    ) -> Result<Self> {
        let probes = &context.probes;
        let torch = interpreter.torch_dir.as_ref().map(|dir| Torch::read(dir, probes));
        let version =
            interpreter.libstdcxx.as_ref().map(|it| libstdcxx::newest_version(probes, it));
        let (torch, libstdcxx) = (torch.transpose()?.flatten(), version.transpose()?.flatten());
        Ok(Self { interpreter, torch, libstdcxx, trees, order, lore: Lore::load(recipes)? })
    }

    /// As in `Python 3.12.1 (.venv/bin/python), with torch 2.16.0 for CUDA 13.2`.
    pub fn title(&self, env: &Env) -> String {
        let Interpreter { version, executable, .. } = &self.interpreter;
        let torch = self.torch.as_ref().map_or("no torch".to_owned(), Torch::title);
        let shown = executable.strip_prefix(&env.cwd).unwrap_or(executable);
        format!("Python {version} ({shown}), with {torch}")
    }

    /// The GCC that its libstdc++ comes from, unless that is older than any we know.
    pub fn gcc_of_libstdcxx(&self) -> Option<&Version> {
        self.lore.gcc_of(self.libstdcxx.as_ref()?)
    }

    pub fn surely_uses_torch(&self) -> bool {
        self.trees.iter().any(SourceTree::uses_torch)
    }

    /// Of a package that pip has yet to fetch, nothing is known.
    fn may_use_torch(&self) -> bool {
        self.trees.is_empty() || self.surely_uses_torch()
    }

    /// The environment's torch, if the build may be against it.
    fn torch_in_use(&self) -> Option<&Torch> {
        self.torch.as_ref().filter(|_| self.may_use_torch())
    }

    /// The flag that the command lacks, if it builds this project apart from the environment.
    fn isolates(&self, tree: &SourceTree) -> Option<&'static str> {
        /// Before it, pip ran a bare `setup.py` in the environment, if that had what it takes.
        const PIP_ALWAYS_ISOLATES: &[u64] = &[25, 3];
        let (order, installed) = (self.order.as_ref()?, |name| self.interpreter.installed(name));
        let is_open = match order.frontend {
            Frontend::Pip => {
                !tree.has_pyproject()
                    && !order.args.iter().any(|arg| arg == "--use-pep517")
                    && installed("pip").is_some_and(|it| it < Version::new(PIP_ALWAYS_ISOLATES))
                    && installed("setuptools").and(installed("wheel")).is_some()
            }
            Frontend::Uv => tree.opens_uvs_isolation(),
            _ => false,
        };
        order.missing_flag().filter(|_| !is_open)
    }

    /// Whether the front end fetches a torch for the build.
    fn fetches_torch(&self) -> bool {
        self.trees.iter().any(|tree| tree.requires_torch() && self.isolates(tree).is_some())
    }
}
