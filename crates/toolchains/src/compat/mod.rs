//! Which CUDA releases work with which compilers, architectures and standards.

mod header_checks;
mod limits;
#[cfg(test)]
mod release_table;
mod releases;
#[cfg(test)]
mod tests;

use camino::Utf8Path;
use gpukiln_base::{Error, Located, Os, Result, Version};
use gpukiln_compilers::{CudaArch, Standard};
use indexmap::IndexSet;

use self::limits::{Problem, Toolkit};
pub use self::releases::Releases;
use self::releases::{Release, at_most};
use crate::device::CudaCompiler;
use crate::facts::{Facts, Family};
use crate::recipes::Recipes;

const WITHOUT_CUDA: &str = "build the CUDA code on Linux; for the rest to build without it, list \
                            the CUDA sources in a variant with `when = { has = \"cuda\" }`";

/// What an installed toolkit says of itself, which outranks the table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Installed<'a> {
    /// The folder with `crt/host_config.h`.
    pub include_dir: Option<&'a Utf8Path>,
    /// From `nvcc --list-gpu-arch`; empty where nvcc is too old for that, or absent.
    pub archs: &'a [u32],
}

/// What a build wants from CUDA.
pub struct Demands<'a> {
    pub archs: &'a [Located<CudaArch>],
    /// Whether `archs` is a built-in recipe's list, which may be narrowed, and not the user's.
    pub archs_are_default: bool,
    /// The C++ standards of its CUDA sources.
    pub standards: &'a [Located<Standard>],
    pub allow_unsupported: bool,
}

/// How a build that was not refused goes ahead.
#[derive(Default)]
pub struct Verdict {
    pub archs: Vec<CudaArch>,
    /// For nvcc, such as the one that lets an unsupported compiler through.
    pub cudaflags: Vec<String>,
    pub warnings: IndexSet<String>,
}

/// Refuses a combination that cannot work. Called only for builds that compile CUDA: once with the
/// declared facts before anything is downloaded, and again with the probed ones.
pub fn check(
    recipes: &Recipes,
    facts: &Facts,
    installed: Installed<'_>,
    demands: &Demands<'_>,
) -> Result<Verdict> {
    let archs: Vec<CudaArch> = demands.archs.iter().map(|arch| **arch).collect();
    let Some(cuda) = facts.cuda() else { return Ok(Verdict { archs, ..Verdict::default() }) };
    let table = Releases::load(recipes)?;
    let toolkit = Toolkit::new(&table, cuda, installed);
    let mut verdict = Verdict {
        archs: if demands.archs_are_default { toolkit.narrow(&archs) } else { archs },
        cudaflags: vec![],
        warnings: doubts(toolkit, facts).into_iter().collect(),
    };

    let problems = problems(toolkit, facts, demands);
    if !demands.allow_unsupported {
        return refusal(toolkit, facts, demands, &problems).map_or(Ok(verdict), Err);
    }
    let waived = problems.iter().map(|it| format!("{}; going on, as allowed", it.message));
    verdict.warnings.extend(waived);
    if compiler_problem(toolkit, facts).is_some() && *cuda >= table.compiler_override.since {
        verdict.cudaflags.push(table.compiler_override.flag.clone());
    }
    Ok(verdict)
}

/// The error for CUDA sources on a target that has no CUDA, if the reason is that it is a Mac.
/// `subject` names what has those sources.
pub fn ended_on_macos(recipes: &Recipes, facts: &Facts, subject: &str) -> Option<Error> {
    let table = Releases::load(recipes).ok().filter(|_| facts.platform.os == Os::Macos)?;
    let (target, last) = (&facts.target, &table.last_for_macos()?.version);
    let message = format!(
        "{subject} needs CUDA, and the target `{target}` has none: CUDA ended on macOS at {last}"
    );
    Some(Error::unavailable(message).hint(WITHOUT_CUDA))
}

/// What may go wrong, but is not known to.
fn doubts(toolkit: Toolkit<'_>, facts: &Facts) -> Vec<String> {
    let name = toolkit.name();
    let Some(release) = toolkit.release else {
        let relation = match toolkit.table.all.last() {
            Some(newest) if newest.version < *toolkit.version => {
                format!("is newer than {}, the newest release that gpukiln knows", newest.version)
            }
            _ => "is not a release that gpukiln knows".to_owned(),
        };
        return vec![format!(
            "{name} {relation}; only the limits that it states itself are checked"
        )];
    };
    let gcc = facts.compiler_version().filter(|_| facts.family == Family::Gcc);
    let too_old = gcc.zip(release.min_gcc.as_ref()).filter(|(gcc, min)| gcc < min);
    let warning =
        |(gcc, min)| format!("{name} is supported with GCC {min} or later, not GCC {gcc}");
    too_old.map(warning).into_iter().collect()
}

fn problems(toolkit: Toolkit<'_>, facts: &Facts, demands: &Demands<'_>) -> Vec<Problem> {
    let chosen_archs = demands.archs.iter().filter(|_| !demands.archs_are_default);
    let mut problems = Vec::from_iter(toolkit.platform_problem(facts));
    problems.extend(compiler_problem(toolkit, facts));
    let archs = chosen_archs.clone().filter_map(|arch| toolkit.arch_problem(arch));
    match compiling_clang(facts) {
        Some(clang) => {
            problems.extend(toolkit.clang_problem(clang).into_iter().chain(archs));
            problems
                .extend(chosen_archs.filter_map(|arch| toolkit.clang_arch_problem(clang, arch)));
        }
        None => {
            problems.extend(toolkit.glibc_problem(facts).into_iter().chain(archs));
            problems.extend(demands.standards.iter().filter_map(|it| toolkit.standard_problem(it)));
        }
    }
    problems.dedup_by(|a, b| a.message == b.message);
    problems
}

fn compiler_problem(toolkit: Toolkit<'_>, facts: &Facts) -> Option<Problem> {
    let host = facts.compiler_version().filter(|_| compiling_clang(facts).is_none())?;
    toolkit.compiler_problem(facts.family, host)
}

/// The version of the Clang that compiles CUDA sources, where nvcc does not.
fn compiling_clang(facts: &Facts) -> Option<&Version> {
    facts.compiler_version().filter(|_| facts.cuda_compiler == CudaCompiler::Clang)
}

/// All of the problems at once, so that curing one does not only bring up the next.
fn refusal(
    toolkit: Toolkit<'_>,
    facts: &Facts,
    demands: &Demands<'_>,
    problems: &[Problem],
) -> Option<Error> {
    let (first, others) = problems.split_first()?;
    let mut error = Error::unavailable(&first.message).at(&first.place).hint(&first.cure);
    for other in others {
        error = error.hint(format!("also, {}; {}", other.message, other.cure));
    }
    if let Some(combination) = nearest_combination(toolkit, facts, demands) {
        error = error.hint(format!("{combination} works for this build"));
    }
    Some(error)
}

/// The release nearest to this one that meets every demand, with the same compiler if any does.
fn nearest_combination(
    toolkit: Toolkit<'_>,
    facts: &Facts,
    demands: &Demands<'_>,
) -> Option<String> {
    let table = toolkit.table;
    let here = table.all.partition_point(|release| !at_most(toolkit.version, &release.version));
    let mut nearest: Vec<(usize, &Release)> = table.all.iter().enumerate().collect();
    nearest.sort_by_key(|(index, _)| index.abs_diff(here));

    let (family, present) = (facts.family, facts.compiler_version()?);
    let attempt = |release: &Release, compiler: &Version| {
        let mut facts = facts.clone();
        facts.versions.insert(family.to_string(), compiler.clone());
        let other = Toolkit::new(table, &release.version, Installed::default());
        let works = (compiling_clang(&facts).is_some()
            || at_most(compiler, release.recommended(family)?))
            && problems(other, &facts, demands).is_empty()
            && doubts(other, &facts).is_empty();
        works.then(|| format!("{} with {} {compiler}", other.name(), family.title()))
    };
    // What is installed has just been refused, whatever the table says of its release.
    let mut others = nearest.iter().filter(|(index, _)| *index != here);
    others.find_map(|(_, release)| attempt(release, present)).or_else(|| {
        nearest.iter().find_map(|(_, release)| match compiling_clang(facts) {
            Some(_) => attempt(release, release.clang_compiles.as_ref()?),
            None => attempt(release, release.recommended(family)?),
        })
    })
}
