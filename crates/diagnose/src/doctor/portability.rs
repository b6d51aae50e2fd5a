//! The Linux-only calls and headers in a build for macOS.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::thread;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Observer, Os, Result, Scratch};
use gpukiln_compilers::{Language, is_header};
use gpukiln_project::{Compile, Plan, PlannedStep, Session, rehearse};
use gpukiln_toolchains::{Prefix, Setup};
use indexmap::IndexMap;

use super::{Report, Severity};
use crate::linux_only::{self, Complaint, Finding, Sources, Table, Verdict};

const PORTABLE: &str = "portable";

pub fn check(
    report: &mut Report,
    observer: &dyn Observer,
    session: &Session<'_>,
    plan: &Plan,
    steps: &[PlannedStep],
) -> Result<()> {
    let setup = session.setup();
    if setup.facts.platform.os != Os::Macos {
        return Ok(());
    }
    let table = Table::load(&session.project().recipes)?;
    let findings = if setup.toolchain.is_present && session.prefixes().all(Prefix::is_installed) {
        observer.status("Checking", "the sources with the compiler");
        ask_compiler(report, &table, session, plan, steps)?
    } else {
        let cure = format!("`gpukiln setup --target {}`", setup.target.name);
        report.add("Sources", "read", format!("as text; after {cure}, the compiler reads them"));
        read_text(&table.without_doubt(), session, steps)
    };
    list(report, findings);
    Ok(())
}

fn ask_compiler(
    report: &mut Report,
    table: &Table,
    session: &Session<'_>,
    plan: &Plan,
    steps: &[PlannedStep],
) -> Result<BTreeSet<Finding>> {
    let scratch = Scratch::new()?;
    let mut rehearsal = rehearse(session, plan, steps, &scratch)?;
    for (error, may_lack_inputs) in &rehearsal.unconfigured {
        let severity = if *may_lack_inputs { Severity::Warning } else { Severity::Error };
        let hint = format!("`gpukiln build --target {}` shows why", report.target);
        report.complain(severity, error.message(), &[hint]);
    }
    let is_for_host = |compile: &Compile| {
        matches!(Language::of_file(&compile.source), Some(Language::C | Language::Cxx))
    };
    rehearsal.compiles.retain(is_for_host);
    report.add("Sources", "read", format!("{}, by the compiler", rehearsal.compiles.len()));

    let (root, family) = (&session.project().root, session.facts().family);
    let verdicts =
        in_parallel(&rehearsal.compiles, |it| linux_only::try_compile(table, root, family, it));
    let (mut findings, mut errors, mut unsure) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for verdict in verdicts {
        let Verdict { findings: found, error, awaited } = verdict?;
        findings.extend(found);
        errors.extend(error);
        unsure.extend(awaited);
    }
    for (title, complaints) in
        [("Other errors", &errors), ("Headers that are not there yet", &unsure)]
    {
        for Complaint { file, line, message } in complaints {
            report.add(title, format!("{file}:{line}"), message);
        }
    }
    let build = format!("`gpukiln build --keep-going --target {}`", report.target);
    if !errors.is_empty() {
        let error = Error::failed("some sources do not compile; the first error of each is above");
        report.fail(&error.hint(format!("{build} shows all")));
    }
    if !unsure.is_empty() {
        let message = "some sources include a header that is missing, unless the build makes it";
        report.warn(message, format!("{build} tells"));
    }
    Ok(findings)
}

/// In no particular order.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let pending = Mutex::new(items.iter());
    let next = || pending.lock().unwrap().next();
    thread::scope(|scope| {
        let workers = (0..thread::available_parallelism().map_or(1, usize::from))
            .map(|_| scope.spawn(|| Vec::from_iter(std::iter::from_fn(next).map(&work))));
        Vec::from_iter(workers).into_iter().flat_map(|it| it.join().unwrap()).collect()
    })
}

fn read_text(table: &Table, session: &Session<'_>, steps: &[PlannedStep]) -> BTreeSet<Finding> {
    let (root, setup) = (&session.project().root, session.setup());
    let mut groups = sources(root, setup, steps);
    for part in session.parts() {
        // Only CMake knows which of its folders are searched.
        let headers = part.files.iter().filter(|file| is_header(file));
        let folders = headers.flat_map(|file| file.ancestors().skip(1)).map(Utf8Path::to_owned);
        let include_dirs = Vec::from_iter(BTreeSet::from_iter(folders));
        let used = part.uses(&setup.dependencies, root);
        let has_portable = used.iter().any(|it| it.request.name.as_str() == PORTABLE);
        groups.entry((include_dirs, has_portable)).or_default().extend(part.likely_sources(root));
    }
    let mut findings = BTreeSet::new();
    for ((include_dirs, has_portable), files) in groups {
        let sources = Sources { root, files: &files, include_dirs: &include_dirs };
        let found = linux_only::scan(table, &sources, setup.facts.version("macos"));
        findings.extend(found.into_iter().filter(|finding| !(finding.portable && has_portable)));
    }
    findings
}

fn list(report: &mut Report, findings: BTreeSet<Finding>) {
    if findings.is_empty() {
        return;
    }
    // One line serves all uses of a name in a file.
    let mut uses: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    findings.iter().for_each(|it| uses.entry((&it.file, &it.name)).or_default().push(it));
    for uses in uses.values() {
        let Finding { file, line, name, counterpart, portable } = uses[0];
        let more = if uses.len() > 1 { format!(" and {} more", uses.len() - 1) } else { "".into() };
        let supplied = if *portable { " (`portable` supplies it)" } else { "" };
        report.add(
            "Linux-only, and what macOS has instead",
            format!("{file}:{line}{more}"),
            format!("{name}: {counterpart}{supplied}"),
        );
    }
    let mut error = Error::failed("the sources use Linux-only calls or headers, listed above");
    if findings.iter().any(|finding| finding.portable) {
        error = error.hint(format!("`uses = [\"{PORTABLE}\"]` supplies those that are marked so"));
    }
    report.fail(&error.hint("put Linux-only code under `#ifdef __linux__`, with a macOS side"));
    report.unportable = Vec::from_iter(findings);
}

/// The compiled sources, by the project's folders that they search and whether they use `portable`.
fn sources(
    root: &Utf8Path,
    setup: &Setup,
    steps: &[PlannedStep],
) -> BTreeMap<(Vec<Utf8PathBuf>, bool), Vec<Utf8PathBuf>> {
    let shim = setup.dependencies.get(PORTABLE).and_then(|it| it.flags.system_includes.first());
    let is_own = |path: &&Utf8Path| path.is_relative() || path.starts_with(root);
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (step, command) in steps.iter().filter_map(|step| Some((step, step.command()?))) {
        let searched = command.args.iter().filter_map(|arg| arg.strip_prefix("-I"));
        let include_dirs = searched.map(Utf8Path::new).filter(is_own).map(Utf8Path::to_owned);
        let has_portable =
            shim.is_some_and(|shim| command.args.iter().any(|arg| arg.contains(shim.as_str())));
        let files = step.inputs.iter().filter(|it| Language::of_file(it).is_some());
        groups.entry((include_dirs.collect(), has_portable)).or_default().extend(files.cloned());
    }
    groups
}
