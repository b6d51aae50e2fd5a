//! Keeps the headers of `host-only` dependencies, and those that a fix bars, away from nvcc.
//!
//! A compile that passes is judged by its depfile, at no cost. Only one that is suspect is
//! preprocessed again, to learn the chain of includes.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, FlagOr, Place, Result, Text, files, globs, process};
use gpukiln_compilers::options::{Line, Program, Role};
use gpukiln_engine::{Command, Guard, Inspection, Tool};
use gpukiln_toolchains::{Catalog, Dependency, Setup};
use indexmap::IndexSet;

use super::chain::{self, Trace};
use crate::project::Project;

pub struct HostOnly {
    bans: Vec<Ban>,
    host_compiler: Arc<Tool>,
    /// The dependencies' include folders, which nvcc's arguments may only have in quoted form.
    include_dirs: Vec<Utf8PathBuf>,
}

/// Headers that must not reach nvcc, and why.
struct Ban {
    /// The dependency or the fix.
    name: String,
    /// For headers as `#include` names them. A `*` also crosses folders.
    patterns: Vec<String>,
    /// Folders whose every header is barred.
    folders: IndexSet<Utf8PathBuf>,
    reason: String,
    place: Option<Place>,
}

impl HostOnly {
    /// `None` where nothing is barred. `allow_unsupported` lifts the bans of fixes.
    pub fn of(project: &Project, setup: &Setup, allow_unsupported: bool) -> Option<Self> {
        let dependencies = setup.dependencies.values();
        let of_fixes = setup.fixes.iter().filter(|fix| !fix.remedy.host_only.is_empty());
        let of_fixes = of_fixes.map(|fix| Ban {
            name: fix.id.clone(),
            patterns: fix.remedy.host_only.clone(),
            folders: IndexSet::new(),
            reason: format!("{} (the known failure `{}`)", fix.cause, fix.id),
            place: None,
        });
        let of_fixes = of_fixes.filter(|_| !allow_unsupported);
        let listed = project.manifest.dependencies.iter();
        let marked = listed.filter(|(_, spec)| spec.host_only.is_some());
        let of_manifest = marked.filter_map(|(name, _)| Ban::of_dependency(project, setup, name));
        let bans: Vec<Ban> = of_manifest.chain(of_fixes).collect();
        (!bans.is_empty()).then(|| Self {
            bans,
            host_compiler: setup.toolchain.cxx.clone(),
            include_dirs: dependencies.flat_map(|it| it.flags.system_includes.clone()).collect(),
        })
    }

    /// The command is either one of nvcc's passes, or nvcc itself.
    fn line(&self, command: &Command, cwd: &Utf8Path) -> Line {
        let is_pass = command.tool.identity == self.host_compiler.identity;
        Line::parse(if is_pass { Program::Gcc } else { Program::Nvcc }, command.argv().skip(1), cwd)
    }

    /// Every folder that a header's name may be relative to.
    fn search_path(&self, command: &Command, cwd: &Utf8Path) -> Vec<Utf8PathBuf> {
        let line = self.line(command, cwd);
        let given = line.values(Role::IncludeDir);
        let known = self.include_dirs.iter().chain(&self.host_compiler.include_dirs);
        let dirs = given.chain(known.map(|dir| dir.as_str()));
        dirs.flat_map(|dir| spellings(&cwd.join(dir))).collect()
    }
}

impl Guard for HostOnly {
    fn describe(&self, key: &mut Fingerprint) {
        let bans = self.bans.iter().map(|ban| (&ban.name, &ban.patterns, ban.folders.len()));
        key.add("host only").add_value(&Vec::from_iter(bans));
    }

    fn inspect(&self, run: &Inspection<'_>) -> Result<()> {
        let cwd = run.root.join(run.command.cwd.as_deref().unwrap_or("".as_ref()));
        let search_path = self.search_path(run.command, &cwd);
        // A failed compile, or an old nvcc, leaves no list of headers.
        let is_unlisted = run.failure.is_some() || run.headers.is_empty();
        let mut trace = None;
        for ban in &self.bans {
            let matcher = ban.matcher(&search_path)?;
            let listed = run.headers.iter().find(|header| matcher(&run.root.join(header)));
            if listed.is_none() && !is_unlisted {
                continue;
            }
            let trace = match &trace {
                Some(trace) => trace,
                None => trace.insert(preprocess(run.command, &self.line(run.command, &cwd), &cwd)?),
            };
            // The trace does not show what a forced include brings in.
            let chain = trace.chain_to(|header| matcher(&cwd.join(header)));
            if let Some(chain) = chain.or(listed.map(|header| vec![header.clone()])) {
                return Err(ban.refusal(run, &chain, &search_path));
            }
        }
        Ok(())
    }
}

impl Ban {
    fn of_dependency(project: &Project, setup: &Setup, name: &Text) -> Option<Self> {
        let Setup { target, facts, .. } = setup;
        let found = setup.dependencies.get(name.as_str());
        // The compiler may find the headers of one that no `uses` names.
        let catalog = Catalog {
            recipes: &project.recipes,
            project: &project.manifest,
            target,
            takes_wheels: false,
        };
        let request =
            found.map(|it| it.request.clone()).or_else(|| catalog.request(name, facts).ok())?;
        let (patterns, is_whole) =
            (request.host_only(), matches!(request.spec.host_only, Some(FlagOr::Flag(true))));
        if patterns.is_empty() && !(is_whole && found.is_some()) {
            return None;
        }
        // Where no recipe lists its headers, a folder of its own says which they are.
        let has_own_folders = |it: &&Dependency| {
            is_whole
                && request.recipe.headers.is_empty()
                && (it.prefix.is_some() || patterns.is_empty())
        };
        let folders = found.filter(has_own_folders).map(|it| it.flags.system_includes.clone());
        Some(Self {
            name: name.to_string(),
            patterns,
            folders: folders.unwrap_or_default(),
            reason: format!("`{name}` is host-only: nvcc must not read this header"),
            place: name.place.clone(),
        })
    }

    /// Says of an absolute path whether it is barred.
    fn matcher(&self, search_path: &[Utf8PathBuf]) -> Result<impl Fn(&Utf8Path) -> bool> {
        let invalid = |message: String| {
            Error::invalid(message)
                .at(&self.place)
                .hint("give `host-only` patterns of headers, as in [\"boost/thread*\"]")
        };
        if self.patterns.is_empty() && self.folders.is_empty() {
            return Err(invalid(format!(
                "nothing says which headers are those of `{}`",
                self.name
            )));
        }
        let globs = globs(self.patterns.iter().map(String::as_str))
            .map_err(|cause| invalid(cause.message().to_owned()))?;
        let folders: Vec<_> = self.folders.iter().flat_map(|dir| spellings(dir)).collect();
        Ok(move |header: &Utf8Path| {
            let header = files::normalize(header);
            let below =
                |dir: &Utf8PathBuf| header.as_str().strip_prefix(dir.as_str())?.strip_prefix('/');
            folders.iter().any(|dir| below(dir).is_some())
                || search_path.iter().filter_map(below).any(|name| globs.is_match(name))
        })
    }

    fn refusal(
        &self,
        run: &Inspection<'_>,
        headers: &[Utf8PathBuf],
        search_path: &[Utf8PathBuf],
    ) -> Error {
        let source = run.step.inputs.first().map_or(run.step.subject.as_ref(), |path| &**path);
        let (mut names, mut includer, mut entry) = (vec![source.to_string()], source, None);
        for header in headers {
            let directive = chain::directive(&run.root.join(includer), header);
            if let Some((line, _)) = directive.as_ref().filter(|_| includer.is_relative()) {
                entry = Some(format!("{includer}:{line}"));
            }
            let below = search_path.iter().find_map(|dir| header.strip_prefix(dir).ok());
            names.push(directive.map_or_else(|| below.unwrap_or(header).to_string(), |it| it.1));
            includer = header.strip_prefix(run.root).unwrap_or(header);
        }
        let entry = entry.map(|entry| format!("take the `#include` at {entry} out, and "));
        Error::failed(format!("a host-only header reaches nvcc: {}", names.join(" -> ")))
            .at(&self.place)
            .hint(&self.reason)
            .hint(format!(
                "{}hide the library behind a facade: a header that declares your own functions or \
                 an opaque class, and a .cpp file that implements them with it",
                entry.unwrap_or_default()
            ))
    }
}

/// A compiler may report a header by its real path or as it was led to it.
fn spellings(dir: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut both = vec![files::normalize(dir), files::real_path(dir)];
    both.dedup();
    both
}

/// Runs the command's preprocessing again with `-H`, and has it write no file.
fn preprocess(command: &Command, line: &Line, cwd: &Utf8Path) -> Result<Trace> {
    let kept =
        line.own().filter(|arg| !matches!(arg.role, Role::Goal(_) | Role::Output | Role::Depfile));
    let mut args: Vec<&str> = kept.flat_map(|arg| &arg.words).map(String::as_str).collect();
    // nvcc's `-M` makes all of its passes.
    args.extend(if line.driver == Program::Gcc {
        &["-M", "-H"][..]
    } else {
        &["-M", "-Xcompiler", "-H"]
    });
    let mut again = std::process::Command::new(&command.tool.path);
    again.args(args).env_clear().envs(&*command.env).current_dir(cwd);
    Ok(Trace::parse(&process::run_limited(again, None)?.log))
}
