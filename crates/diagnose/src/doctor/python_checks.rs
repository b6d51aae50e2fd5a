//! In the folder of a Python extension: Python, torch and CUDA, each against the others.

use gpukiln_base::{Context, Os, Result, Version};
use gpukiln_compilers::gpu_code;
use gpukiln_foreign::python::{Obstacle, PythonBuild, SourceTree};
use gpukiln_project::{Project, Selection};
use gpukiln_toolchains::{Setup, Source};

use super::{Report, Severity, note};

const PYTHON: &str = "Python";

pub struct Patient {
    python: PythonBuild,
    /// The target that fits it.
    fitting: String,
}

/// Completes `selection` as `wheel` would. `None` outside such a folder, or without a Python.
pub fn admit(
    report: &mut Report,
    context: &Context,
    project: &Project,
    python: Option<&str>,
    selection: &mut Selection,
) -> Result<Option<Patient>> {
    let env = &context.env;
    let tree = match python {
        Some(_) => SourceTree::read(&env.cwd)?,
        None => SourceTree::read(&env.cwd).ok().flatten().filter(SourceTree::is_extension),
    };
    let Some(tree) = tree.filter(|_| env.host().os == Os::Linux) else { return Ok(None) };
    let found = PythonBuild::of_tree(context, &project.recipes, tree, python);
    let Some(python) = note(report, found)? else { return Ok(None) };
    describe(report, &python);
    let (fit, _) = python.complete(env, project, selection)?;
    fit.reasons.iter().for_each(|reason| report.add(PYTHON, "chosen", reason));
    complain(report, python.obstacles());
    Ok(Some(Patient { python, fitting: fit.target }))
}

impl Patient {
    pub fn check_target(
        &self,
        report: &mut Report,
        context: &Context,
        setup: &Setup,
    ) -> Result<()> {
        complain(report, self.python.obstacles_of(&setup.facts, &self.fitting));
        if setup.facts.source == Source::System {
            complain(report, self.python.obstacles_of_own_tools(context, setup, &self.fitting)?);
        }
        Ok(())
    }

    /// `toolkits` are those that a build without gpukiln would meet.
    pub fn check_toolkits(&self, report: &mut Report, toolkits: &[Version]) {
        let torch = self.python.torch.as_ref().filter(|_| self.python.surely_uses_torch());
        let Some(wanted) = torch.and_then(|it| it.cuda()) else { return };
        if let Some(own) = toolkits.iter().find(|own| own.major() != wanted.major()) {
            report.warn(
                format!("this machine has CUDA {own} and torch is for {wanted}, so a plain `pip install` can fail"),
                "build with `gpukiln wheel` or under `gpukiln exec`, which bring the CUDA that fits",
            );
        }
    }
}

fn describe(report: &mut Report, python: &PythonBuild) {
    let interpreter = &python.interpreter;
    report.add(
        PYTHON,
        "interpreter",
        format!("{} at {}", interpreter.version, interpreter.executable),
    );
    report.versions.insert("python".into(), interpreter.version.clone());
    report.add(PYTHON, "back end", python.trees[0].backend());
    if let Some((version, file)) = python.libstdcxx.as_ref().zip(interpreter.libstdcxx.as_ref()) {
        report.add(PYTHON, "libstdc++", format!("up to GLIBCXX_{version}, at {file}"));
    }
    let Some(torch) = &python.torch else { return report.add(PYTHON, "torch", "not installed") };
    report.versions.insert("torch".into(), torch.version.clone());
    report.add(PYTHON, "torch", format!("{}, at {}", torch.title(), torch.dir));
    report.add(
        PYTHON,
        "its C++ ABI",
        if torch.has_old_abi { "from before C++11" } else { "C++11" },
    );
    if !torch.archs.is_empty() {
        report.add(PYTHON, "its GPUs", gpu_code::list(&torch.archs));
    }
    if python.trees[0].uses_torch() {
        report.add(PYTHON, "pip", "needs `--no-build-isolation` to build against this torch");
    }
}

fn complain(report: &mut Report, obstacles: Vec<Obstacle>) {
    for Obstacle { message, cure, is_certain } in obstacles {
        let severity = if is_certain { Severity::Error } else { Severity::Warning };
        report.complain(severity, &message, &[cure]);
    }
}
