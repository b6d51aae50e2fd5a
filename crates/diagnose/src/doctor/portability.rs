//! The Linux-only calls and headers in a build for macOS.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Os, Result};
use gpukiln_compilers::Language;
use gpukiln_project::{PlannedStep, Project};
use gpukiln_toolchains::Setup;

use super::Report;
use crate::linux_only::{self, Sources, Table};

const PORTABLE: &str = "portable";

pub fn check(
    report: &mut Report,
    project: &Project,
    setup: &Setup,
    steps: &[PlannedStep],
) -> Result<()> {
    if setup.facts.platform.os != Os::Macos {
        return Ok(());
    }
    let table = Table::load(&project.recipes)?;
    let mut findings = Vec::new();
    for ((include_dirs, has_portable), files) in sources(&project.root, setup, steps) {
        let sources = Sources { root: &project.root, files: &files, include_dirs: &include_dirs };
        let found = linux_only::scan(&table, &sources, setup.facts.version("macos"));
        findings.extend(found.into_iter().filter(|finding| !(finding.portable && has_portable)));
    }
    findings.sort();
    findings.dedup();
    if findings.is_empty() {
        return Ok(());
    }
    for finding in &findings {
        let supplied = if finding.portable { " (`portable` supplies it)" } else { "" };
        let value = format!("{}: {}{supplied}", finding.name, finding.counterpart);
        report.add(
            "Linux-only, and what macOS has instead",
            format!("{}:{}", finding.file, finding.line),
            value,
        );
    }
    let mut error = Error::failed("the sources use Linux-only calls or headers, listed above");
    if findings.iter().any(|finding| finding.portable) {
        error = error.hint(format!("`uses = [\"{PORTABLE}\"]` supplies those that are marked so"));
    }
    report.fail(&error.hint("put Linux-only code under `#ifdef __linux__`, with a macOS side"));
    report.unportable = findings;
    Ok(())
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
