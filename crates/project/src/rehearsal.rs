//! The compiles of a build, made ready to be tried without building anything.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, Variables};
use gpukiln_compilers::HABITS;
use gpukiln_engine::{Caching, Graph, Job, Ledger, Runner, Step};

use crate::plan::{Plan, PlannedStep, StepKind};
use crate::session::Session;

pub struct Compile {
    /// Absolute.
    pub source: Utf8PathBuf,
    pub cwd: Utf8PathBuf,
    pub argv: Vec<String>,
    pub env: Arc<Variables>,
    /// A generator or a CMake project, which have not run, may make a header of it.
    pub may_lack_inputs: bool,
}

#[derive(Default)]
pub struct Rehearsal {
    pub compiles: Vec<Compile>,
    /// Why CMake could not list a part's, and whether that may be for want of another part.
    pub unconfigured: Vec<(Error, bool)>,
}

/// Runs those of `steps` that only write headers, and configures each CMake part in `scratch`.
pub fn rehearse(
    session: &Session<'_>,
    plan: &Plan,
    steps: &[PlannedStep],
    scratch: &Utf8Path,
) -> Result<Rehearsal> {
    let graph = Graph::new(steps)?;
    let (mut is_ready, mut runs) = (vec![false; steps.len()], vec![false; steps.len()]);
    for &index in &graph.order {
        is_ready[index] = graph.needs[index].iter().all(|&need| runs[need]);
        runs[index] = is_ready[index] && is_preparation(&steps[index].kind);
    }
    let preparations = steps.iter().zip(&runs).filter(|(_, runs)| **runs);
    let preparations: Vec<Step> = preparations.map(|(it, _)| it.clone().with_kind(())).collect();

    let (context, roots) = (session.context(), &plan.roots);
    let (observer, root) = (&*context.observer, &roots.project);
    let ledger = Ledger::open(roots, &context.probes, vec![root.join("target")], observer)?;
    plan.environments.iter().try_for_each(|environment| environment.install(context))?;
    let job = Job { steps: &preparations, roots, habits: &HABITS, ledger: &ledger, observer };
    Runner::new(context, None, Caching::Local)?.run(job)?;

    let mut rehearsal = Rehearsal::default();
    for (index, step) in steps.iter().enumerate() {
        match (&step.kind, step.command()) {
            (StepKind::Compile { .. }, Some(command)) => rehearsal.compiles.push(Compile {
                source: roots.absolute(&step.inputs[0]),
                cwd: root.clone(),
                argv: command.argv().map(String::from).collect(),
                env: command.env.clone(),
                may_lack_inputs: !is_ready[index],
            }),
            (StepKind::Part(part), _) => {
                match part.compiles(root, &scratch.join(index.to_string())) {
                    Ok(compiles) => rehearsal.compiles.extend(compiles),
                    Err(error) => rehearsal.unconfigured.push((error, !is_ready[index])),
                }
            }
            _ => {}
        }
    }
    rehearsal.compiles.retain(|compile| compile.source.is_file());
    Ok(rehearsal)
}

/// Whether it is quick, and runs nothing of the project's own.
fn is_preparation(kind: &StepKind) -> bool {
    use StepKind::{
        Check, CheckSource, ConfigHeader, Header, KernelHeader, PartToolchain, Template,
    };
    matches!(
        kind,
        Check
            | CheckSource
            | ConfigHeader(_)
            | Header { .. }
            | KernelHeader { .. }
            | PartToolchain
            | Template(_)
    )
}
