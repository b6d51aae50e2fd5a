//! A whole build: plan, run, install. And its reverse, `clean`.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use crate::deps::Providers;
use crate::error::Result;
use crate::install::{self, Contents, MadeFolders, Record};
use crate::plan::{self, Plan};
use crate::project::{OUTPUT_DIR, Project};
use crate::run::{self, Job, Ledger, Report, Runner};
use crate::session::Session;
use crate::{ctest, export, files, nvcc, universal};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Absolute. The default is `out` in the session's folder.
    pub out: Option<Utf8PathBuf>,
    /// Build the tests as well.
    pub tests: bool,
}

pub struct Build {
    pub plan: Plan,
    pub report: Report,
    /// Absolute.
    pub out: Utf8PathBuf,
    pub record: Record,
    /// Keeps other builds out of the folder while its programs are in use.
    pub ledger: Ledger,
}

pub fn build(session: &Session<'_>, runner: &Runner, options: &Options) -> Result<Build> {
    let out = files::real_path(
        &session.project.root.join(options.out.clone().unwrap_or_else(|| session.dir.join("out"))),
    );
    let mut made = make(session, runner, options.tests, &out)?;
    if let Some(twin) = &session.twin {
        made.join(session, runner, twin, make(twin, runner, options.tests, &out)?)?;
    }
    let Made { plan, report, mut contents, ledger } = made;
    export::add_consumer_files(session, &plan, &mut contents);
    let record = install::install(session, &contents, &out, &ledger)?;
    ledger.save()?;
    Ok(Build { plan, report, out, record, ledger })
}

/// A plan that has been run, and what there is to install of it.
struct Made {
    plan: Plan,
    report: Report,
    contents: Contents,
    ledger: Ledger,
}

fn make(session: &Session<'_>, runner: &Runner, tests: bool, out: &Utf8Path) -> Result<Made> {
    let observer = &*session.context.observer;
    let mut plan = plan::plan(session)?;
    let hidden = vec![out.to_owned(), session.project.root.join("target")];
    let ledger = Ledger::open(&plan.roots, &session.context.probes, hidden, observer)?;
    remove_strays(&plan, &ledger)?;
    plan.environments.iter().try_for_each(|environment| environment.install(session.context))?;
    export::refresh_compile_commands(session, &plan, &plan.steps)?;
    let steps = plan.take_steps(tests)?;
    let steps = nvcc::split_for(session, &plan.roots, steps)?;
    let report = runner
        .run(Job { steps: &steps, roots: &plan.roots, ledger: &ledger, observer })
        .map_err(|error| {
        let log = run::shorten_paths(error.log(), &plan.roots).into_owned();
        Providers::advise(&session.project.recipes, error.with_log(log))
    })?;
    plan.steps = steps;
    if tests {
        plan.tests.extend(ctest::tests(session, &plan.suites)?);
    }
    install::add_parts(&session.cmake, &mut plan);
    let mut contents = plan.installs.clone();
    install::add_runtime(session, &plan, &mut contents)?;
    Ok(Made { plan, report, contents, ledger })
}

impl Made {
    /// Makes universal files from these and the other architecture's.
    fn join(
        &mut self,
        session: &Session<'_>,
        runner: &Runner,
        twin: &Session<'_>,
        mut other: Self,
    ) -> Result<()> {
        other.ledger.save()?;
        universal::check_alike(&session.project.root, &self.contents, &other.contents)?;
        let steps = universal::join(session, &mut self.contents, other.contents);
        let (roots, observer) = (&self.plan.roots, &*session.context.observer);
        let joins = runner.run(Job { steps: &steps, roots, ledger: &self.ledger, observer })?;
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

/// Removes what builds of `target` and `profile` wrote, or of all where those are not given, and
/// what they installed in `out`. Returns the folders that were cleaned.
pub fn clean(
    project: &Project,
    target: Option<&str>,
    profile: Option<&str>,
    out: Option<Utf8PathBuf>,
) -> Result<Vec<Utf8PathBuf>> {
    let top = project.root.join(OUTPUT_DIR);
    let locks = WalkDir::new(&top)
        .max_depth(6)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().ends_with("work/lock"));
    let mut dirs: Vec<Utf8PathBuf> = locks
        .filter_map(|entry| {
            Utf8Path::from_path(entry.path().parent()?.parent()?).map(Utf8Path::to_owned)
        })
        .collect();
    let folders = MadeFolders::of_builds(&dirs);
    let name = &project.manifest.project.name;
    let uninstalled = out
        .as_ref()
        .map_or(Ok(0), |out| install::uninstall(&files::real_path(out), name, &folders))?;

    dirs.retain(|dir| {
        let names: Vec<&str> = dir.strip_prefix(&top).unwrap_or(dir).iter().collect();
        [target, profile].into_iter().flatten().all(|wanted| names.contains(&wanted))
    });
    for dir in &dirs {
        let _guard = files::lock(&dir.join("work/lock"), || {})?;
        let tree = files::real_path(dir).join("out");
        for name in Record::projects_in(&tree) {
            install::uninstall(&tree, &name, &folders)?;
        }
        files::remove_own(&dir.join("work"))?;
        // Only empty folders go, so anything that someone else put here stays.
        let above = dir.ancestors().take_while(|dir| *dir != project.root);
        [&*tree].into_iter().chain(above).for_each(|dir| _ = fs::remove_dir(dir));
    }
    dirs.extend(out.filter(|_| uninstalled > 0));
    Ok(dirs)
}
