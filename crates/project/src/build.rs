//! A whole build: plan, run, install.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Event, Os, Result, files};
use gpukiln_compilers::{CudaArch, HABITS, gpu_code};
use gpukiln_engine::{Job, Ledger, Report, Roots, Runner, Step};
use gpukiln_toolchains::compat::Releases;
use gpukiln_toolchains::device::Splitting;
use gpukiln_toolchains::{Facts, Providers, Setup};
use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use crate::install::{self, Contents, Extent, Record};
use crate::loading::stand_ins;
use crate::parts::Part;
use crate::plan::{self, Goal, Plan, PlannedStep, Test};
use crate::session::Session;
use crate::{ctest, export, universal};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Absolute. The default is `out` in the session's folder.
    pub out: Option<Utf8PathBuf>,
    pub goal: Goal,
}

pub struct Build {
    /// Without its steps.
    pub plan: Plan,
    /// The steps as they were run, with compiles for GPUs split.
    pub steps: Vec<Step>,
    pub report: Report,
    /// Absolute.
    pub out: Utf8PathBuf,
    /// What this build has put there.
    pub contents: Contents,
    pub record: Record,
    /// Keeps other builds out of the folder while its programs are in use.
    pub ledger: Ledger,
}

pub fn build(session: &Session<'_>, runner: &Runner, options: &Options) -> Result<Build> {
    let (project, dir) = (session.project(), session.dir());
    let out = files::real_path(
        &project.root.join(options.out.clone().unwrap_or_else(|| dir.join("out"))),
    );
    let mut made = make(session, runner, &options.goal, &out)?;
    if let Some(twin) = session.twin() {
        made.join(session, runner, twin.facts(), make(twin, runner, &options.goal, &out)?)?;
    }
    let Made { plan, steps, report, mut contents, ledger } = made;
    let extent = if options.goal.is_partial() { Extent::Some } else { Extent::Whole };
    if extent == Extent::Whole {
        let (setup, parts) = (session.setup(), session.parts());
        export::add_consumer_files(&project.manifest, setup, parts, &plan, &mut contents);
    }
    install::note_bulk(session.context(), session.setup(), &contents, &out);
    let about =
        Record::new(&project.manifest, session.setup(), &built_archs(session), session.prefixes());
    let record = install::install(&project.root, dir, about, &contents, extent, &out, &ledger)?;
    ledger.save()?;
    Ok(Build { plan, steps, report, out, contents, record, ledger })
}

/// Those that were asked for, unless a part has overruled them.
fn built_archs(session: &Session<'_>) -> Vec<CudaArch> {
    let (project, asked) = (session.project(), &session.setup().archs);
    let of_parts = session.parts().iter().map(|part| part.built_archs(&project.root));
    let (alike, others): (Vec<_>, Vec<_>) =
        of_parts.filter(|it| !it.is_empty()).partition(|it| gpu_code::are_alike(it, asked));
    let has_own = !project.cuda_products(&|when| when.holds(session.facts())).is_empty();
    let mut all =
        if has_own || !alike.is_empty() || others.is_empty() { asked.clone() } else { vec![] };
    all.extend(others.into_iter().flatten());
    all.sort();
    all.dedup_by_key(|arch| arch.name());
    all
}

/// A plan that has been run, and what there is to install of it.
struct Made {
    plan: Plan,
    steps: Vec<Step>,
    report: Report,
    contents: Contents,
    ledger: Ledger,
}

fn make(session: &Session<'_>, runner: &Runner, goal: &Goal, out: &Utf8Path) -> Result<Made> {
    let (context, project, setup) = (session.context(), session.project(), session.setup());
    let observer = &*context.observer;
    let mut plan = plan::plan(session)?;
    let all_tests = plan.tests.clone();
    plan.narrow(session, goal)?;
    let hidden = vec![out.to_owned(), project.root.join("target")];
    let ledger = Ledger::open(&plan.roots, &context.probes, hidden, observer)?;
    remove_strays(&plan, &ledger)?;
    plan.environments.iter().try_for_each(|environment| environment.install(context))?;
    if setup.facts.platform.os == Os::Macos {
        let dirs = Vec::from_iter(setup.dependencies.values().flat_map(|it| it.lib_dirs.clone()));
        let lib = plan.roots.absolute(&plan.roots.build).join("lib");
        stand_ins::prune(&dirs, &lib)?;
        stand_ins::supply_all(&dirs, &lib)?;
    }
    export::refresh_compile_commands(setup, &plan, &plan.steps)?;
    // Only once CMake has run are the compiles of a part known.
    let all_steps = if session.parts().is_empty() { vec![] } else { plan.steps.clone() };
    let steps = runnable(plan.take_steps(goal.has_tests())?);
    let is_built = |part: &&Part| steps.iter().any(|step| step.outputs.contains(&part.stamp()));
    let parts = Vec::from_iter(session.parts().iter().filter(is_built));
    let roots = &plan.roots;
    let steps = split_device_code(session, roots, steps)?;
    let job = Job { steps: &steps, roots, habits: &HABITS, ledger: &ledger, observer };
    let report = runner.run(job).map_err(|error| {
        let log = roots.shorten_paths(error.log()).into_owned();
        Providers::advise(&project.recipes, error.with_log(log))
    })?;
    if goal.has_tests() {
        let of_parts = ctest::tests(&project.root, &setup.toolchain, &plan.suites)?;
        plan.tests = [all_tests, of_parts].concat();
    }
    if let Goal::Tests(filters) = goal {
        Test::check_filters(&plan.tests, filters)?;
        plan.tests.retain(|test| test.is_chosen_by(filters));
    }
    for part in &parts {
        part.warn_of_placeholder(&project.root, observer);
        part.warn_of_other_archs(&project.root, &setup.archs, observer);
    }
    if !session.parts().is_empty() {
        export::refresh_compile_commands(setup, &plan, &all_steps)?;
    }
    install::add_parts(&parts, &mut plan);
    let mut contents = plan.installs.clone();
    install::add_runtime(context, setup, &plan, &mut contents)?;
    if setup.facts.platform.os == Os::Linux {
        install::outlive_glibc(context, &project.recipes, setup, &plan, &mut contents)?;
    }
    Ok(Made { plan, steps, report, contents, ledger })
}

fn runnable(steps: Vec<PlannedStep>) -> Vec<Step> {
    steps.into_iter().map(|step| step.with_kind(())).collect()
}

/// Puts the device compilers' own steps in place of their calls, and says which calls stay whole.
fn split_device_code(
    session: &Session<'_>,
    roots: &Roots,
    mut steps: Vec<Step>,
) -> Result<Vec<Step>> {
    let (context, Setup { toolchain, archs, hip_archs, facts, .. }) =
        (session.context(), session.setup());
    if archs.is_empty() && hip_archs.is_empty() {
        return Ok(steps);
    }
    let releases = Releases::load(&session.project().recipes)?;
    let splitting = Splitting {
        probes: &context.probes,
        roots,
        classes: facts.cuda().map_or(&[], |version| releases.shared_cicc(version)),
        shortcuts: session.selection().shortcuts,
    };
    for (_, compiler) in toolchain.device_compilers() {
        let split = compiler.split(steps, &splitting)?;
        split
            .warnings
            .iter()
            .chain(&split.notes)
            .for_each(|it| context.observer.notify(Event::Note(it)));
        steps = split.steps;
    }
    Ok(steps)
}

impl Made {
    /// Makes universal files from these and the other architecture's.
    fn join(
        &mut self,
        session: &Session<'_>,
        runner: &Runner,
        twin: &Facts,
        mut other: Self,
    ) -> Result<()> {
        other.ledger.save()?;
        let (roots, observer) = (&self.plan.roots, &*session.context().observer);
        universal::check_alike(&roots.project, &self.contents, &other.contents)?;
        let toolchain = &session.setup().toolchain;
        let steps =
            &runnable(universal::join(toolchain, roots, &mut self.contents, other.contents));
        let joins =
            runner.run(Job { steps, roots, habits: &HABITS, ledger: &self.ledger, observer })?;
        for timing in &mut other.report.timings {
            timing.id = universal::twin_id(twin, &timing.id);
        }
        for report in [other.report, joins] {
            self.report.fresh += report.fresh;
            self.report.timings.extend(report.timings);
        }
        Ok(())
    }
}

/// Removes headers that an earlier plan generated, which a clean build would not find.
fn remove_strays(plan: &Plan, ledger: &Ledger) -> Result<()> {
    let is_searched = |output: &Utf8PathBuf| {
        plan.searched.iter().any(|dir| output.as_str().starts_with(dir.as_str()))
    };
    let writers = plan.steps.iter().filter(|step| step.outputs.iter().any(is_searched));
    let written =
        writers.flat_map(|step| [step.outputs.clone(), ledger.written_by(&step.id)].concat());
    let planned: FxHashSet<Utf8PathBuf> =
        written.map(|output| plan.roots.absolute(output)).collect();
    let present = plan
        .searched
        .iter()
        .flat_map(|dir| WalkDir::new(plan.roots.absolute(dir)))
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    let mut strays = present
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
        .filter(|path| !planned.contains(path));
    strays.try_for_each(|path| files::remove_file(&path))
}
