//! Advice for a build that failed under `exec`: the flag that brings what it lacks.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Result, folders, words};
use gpukiln_project::Session;
use gpukiln_toolchains::{CUDA_RUNTIME, Providers, Shelf, Source};
use regex::Regex;
use serde::Deserialize;

use super::Diagnosis;

/// A first error brings many others.
const MOST_FINDINGS: usize = 5;

words!(Kind { Toolkit = "toolkit", Header = "header", Library = "library", Package = "package" });

/// `recipes/exec-advice.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    missing: BTreeMap<Kind, Vec<String>>,
    system: BTreeMap<Kind, Vec<String>>,
    fixes: BTreeMap<String, String>,
}

struct Cure {
    cause: String,
    fix: String,
    /// Those of `exec` that are the whole fix, if any are.
    flags: Option<[String; 2]>,
}

struct Adviser<'a> {
    session: &'a Session<'a>,
    table: Table,
    providers: Providers,
}

/// The `known` failures of a log with the cures that `exec` has, and what else it shows to be missing.
pub fn advise(session: &Session<'_>, log: &str, mut known: Vec<Diagnosis>) -> Vec<Diagnosis> {
    let Ok(adviser) = Adviser::new(session) else { return known };
    for diagnosis in &mut known {
        if let Some(fix) = adviser.table.fixes.get(&diagnosis.id) {
            diagnosis.fix.clone_from(fix);
        }
    }
    let mut found = adviser.read(&anstream::adapter::strip_str(log).to_string());
    found.retain_mut(|finding| {
        let Some(same) = known.iter().position(|it| it.covers(finding.line)) else { return true };
        // What was seen here, and a package by its name, beat advice in general.
        if !known[same].here.is_empty()
            || finding.fix.contains("PACKAGE") && known[same].flags.is_some()
        {
            return false;
        }
        if let Diagnosis { id, title, sources, general: false, .. } = known.remove(same) {
            (finding.id, finding.title, finding.sources) = (id, title, sources);
        }
        true
    });
    [found, known].concat()
}

impl<'a> Adviser<'a> {
    fn new(session: &'a Session<'a>) -> Result<Self> {
        let recipes = &session.project().recipes;
        let table = recipes.get(Shelf::Tables, "exec-advice")?.expect("it is built in").parse()?;
        Ok(Self { session, table, providers: Providers::new(recipes)? })
    }

    fn read(&self, log: &str) -> Vec<Diagnosis> {
        let patterns =
            self.table.missing.iter().flat_map(|(kind, all)| all.iter().map(move |it| (*kind, it)));
        let patterns =
            Vec::from_iter(patterns.filter_map(|(kind, it)| Some((kind, Regex::new(it).ok()?))));
        let (mut seen, mut fixes) = (BTreeSet::new(), BTreeSet::new());
        let findings = log.lines().zip(1..).filter_map(|(text, line)| {
            let (kind, found) =
                patterns.iter().find_map(|(kind, it)| Some((*kind, it.captures(text)?)))?;
            let name = found.name("name")?.as_str();
            let components = found.name("components").map_or("", |it| it.as_str());
            let Cure { cause, fix, flags } =
                seen.insert(name).then(|| self.cure(kind, name, components))??;
            fixes.insert(fix.clone()).then(|| Diagnosis {
                id: format!("exec-missing-{kind}"),
                title: format!("The target lacks a {kind}"),
                cause,
                fix,
                line,
                text: text.trim().to_owned(),
                count: 1,
                flags: flags.map(Vec::from),
                ..Diagnosis::default()
            })
        });
        findings.take(MOST_FINDINGS).collect()
    }

    /// `missing` are CMake's words for the variables and components of a package.
    fn cure(&self, kind: Kind, name: &str, missing: &str) -> Option<Cure> {
        let provider = match kind {
            Kind::Toolkit => return self.cure_toolkit(name),
            Kind::Header => self.providers.of(name).map(String::from),
            Kind::Library | Kind::Package => {
                let components =
                    missing.split(' ').filter(|word| !word.contains(char::is_uppercase));
                let components =
                    Vec::from_iter(components.filter(|word| !word.is_empty())).join("+");
                let whole = (!components.is_empty()).then(|| format!("{name}_{components}"));
                whole
                    .and_then(|it| self.providers.of_library(&it))
                    .or_else(|| self.providers.of_library(name))
            }
        };
        let setup = self.session.setup();
        let is_there = |wish: &String| match wish.split_once(':') {
            Some((name, wanted)) => setup.dependencies.get(name).is_some_and(|it| {
                let present = &it.request.spec.components;
                wanted.split('+').all(|wanted| present.iter().any(|it| it.as_str() == wanted))
            }),
            None => setup.dependencies.contains_key(wish),
        };
        let with = match provider {
            Some(name) if name == CUDA_RUNTIME => {
                return setup.facts.cuda().is_none().then(|| Cure {
                    cause: "This target has no CUDA.".into(),
                    fix: "Choose a target with CUDA, such as `--target linux-cuda12`.".into(),
                    flags: Some(["--target".into(), "linux-cuda12".into()]),
                });
            }
            provider => provider.filter(|wish| !is_there(wish)),
        };
        let host = match setup.facts.cuda() {
            Some(cuda) => format!("host+cuda{}", cuda.truncated(2)),
            None => "host".to_owned(),
        };
        let own = format!("`--target {host}`");
        let unseen = |file| {
            format!(
                "This machine has {file}, but a managed compiler has its own C library and does not look there."
            )
        };
        Some(match (with, self.on_system(kind, name)) {
            (Some(wish), file) => {
                let from = if setup.target.dependency_source() == Source::System
                    && !self.providers.needs_cuda(&wish)
                {
                    "Install it on this machine, and add"
                } else {
                    "Add"
                };
                let other = file
                    .as_ref()
                    .map(|_| format!(", or use this machine's own with {own}"))
                    .unwrap_or_default();
                let cause = file.map_or_else(
                    || format!("`{name}` comes with `{wish}`, which this build does not have."),
                    unseen,
                );
                let fix = format!("{from} `--with {wish}` to `gpukiln exec`{other}.");
                Cure { cause, fix, flags: Some(["--with".into(), wish]) }
            }
            (None, Some(file)) => {
                let fix = format!(
                    "Use this machine's compiler and libraries with {own}, or take it from conda-forge with `--with conda:PACKAGE`."
                );
                Cure { cause: unseen(file), fix, flags: Some(["--target".into(), host]) }
            }
            (None, None) if kind == Kind::Header => return None,
            (None, None) => {
                let fix = format!(
                    "Take it from conda-forge with `--with conda:PACKAGE`, or install it and use {own}."
                );
                let cause = format!(
                    "`{name}` is not among the target's libraries, or not in the form that the build wants."
                );
                Cure { cause, fix, flags: None }
            }
        })
    }

    fn on_system(&self, kind: Kind, name: &str) -> Option<Utf8PathBuf> {
        let setup = self.session.setup();
        if setup.facts.source == Source::System || !setup.is_native() {
            return None;
        }
        let names = match kind {
            Kind::Header => vec![name.to_owned()],
            _ => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        };
        let dirs = self.table.system.get(&kind)?.iter().flat_map(folders);
        // The folders of the kernel's and the C library's headers have every common name.
        let dirs = dirs.filter(|dir| {
            !matches!(dir.file_name(), Some("linux" | "asm-generic" | "sys" | "net"))
        });
        dirs.flat_map(|dir| Vec::from_iter(names.iter().map(|name| dir.join(name))))
            .find(|it| it.is_file())
    }

    fn cure_toolkit(&self, path: &str) -> Option<Cure> {
        self.session.facts().cuda().filter(|_| !Utf8Path::new(path).exists())?;
        let makefile = std::fs::read_to_string(self.session.context().env.cwd.join("Makefile"));
        let setting = Regex::new(&format!(
            r"(?m)^\s*(?:export\s+)?(\w+)\s*[:?]*=\s*{}(\S*)",
            regex::escape(path)
        ))
        .ok()?;
        let makefile = makefile.unwrap_or_default();
        let (variable, rest) = setting.captures(&makefile).map_or(("ITS_VARIABLE", ""), |it| {
            let (_, [variable, rest]) = it.extract();
            (variable, rest)
        });
        Some(Cure {
            cause: format!(
                "The build insists on {path}. Under `exec`, the toolkit is in `$CUDA_HOME`."
            ),
            fix: format!(
                "Give it that, as in `gpukiln exec -- make '{variable}=$(CUDA_HOME){rest}'`."
            ),
            flags: None,
        })
    }
}
