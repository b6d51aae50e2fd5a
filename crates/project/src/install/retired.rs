//! Keeps the tree's static libraries linkable on a glibc that has retired names that they use.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Error, Fingerprint, IoContext, Result, Version, files, process};
use gpukiln_toolchains::handoff::Additions;
use gpukiln_toolchains::{Recipes, Setup, Shelf};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};

use super::Contents;
use crate::plan::{Content, Plan};

/// `recipes/glibc.toml`.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Table {
    retired: Vec<Retired>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Retired {
    since: Version,
    #[serde(default)]
    successors: Vec<(String, String)>,
    #[serde(default)]
    names: Vec<String>,
    cure: Option<String>,
}

/// What became of one archive.
#[derive(Deserialize, Serialize)]
struct Outcome {
    /// A copy with the successors' names.
    copy: Option<Utf8PathBuf>,
    warnings: Vec<String>,
}

/// Puts a mended copy in the place of each archive of the project that needs one.
pub fn outlive_glibc(
    context: &Context,
    recipes: &Recipes,
    setup: &Setup,
    plan: &Plan,
    contents: &mut Contents,
) -> Result<()> {
    let roots = &plan.roots;
    let mut archives = (contents.iter_mut())
        .filter(|(place, _)| place.extension() == Some("a"))
        .filter_map(|(place, content)| match content {
            Content::File(path) if !roots.is_immutable(path) => Some((place, path)),
            _ => None,
        })
        .peekable();
    if archives.peek().is_none() {
        return Ok(());
    }
    let table: Table = recipes.get(Shelf::Tables, "glibc")?.expect("it is built in").parse()?;
    let tools = Additions::new(setup, &[]).binary_tools();
    let objcopy = tools.into_iter().find(|(name, _)| *name == "objcopy").map(|(_, path)| path);
    for (place, path) in archives {
        let archive = roots.absolute(&*path);
        let copy = roots.absolute(&roots.build).join("mended").join(place);
        let mut key = Fingerprint::default();
        key.add(archive.as_str()).add(copy.as_str()).add_value(&(&table, &objcopy));
        let Outcome { copy, warnings } = context.probes.remember("retired names", &key, || {
            let outcome = table.mend(&archive, objcopy.as_deref(), &copy)?;
            Ok((outcome, vec![archive.clone(), copy.clone()]))
        })?;
        warnings.iter().for_each(|it| context.observer.warn(&format!("{place} {it}")));
        *path = copy.unwrap_or(archive);
    }
    Ok(())
}

impl Table {
    fn mend(
        &self,
        archive: &Utf8Path,
        objcopy: Option<&Utf8Path>,
        copy: &Utf8Path,
    ) -> Result<Outcome> {
        let Symbols { wanted, defined } = Symbols::of(archive)?;
        let (mut renamings, mut warnings) = (Vec::new(), Vec::new());
        for name in wanted.difference(&defined) {
            let Some((retired, successor)) = self.find(name) else { continue };
            match successor {
                Some(new) if objcopy.is_some() && !defined.contains(&new) => {
                    renamings.push((name, new));
                }
                _ => warnings.push(format!(
                    "uses `{name}`, so it will not link with glibc {} or later; {}",
                    retired.since,
                    successor
                        .map(|new| format!("use {new}"))
                        .or(retired.cure.clone())
                        .unwrap_or_default()
                )),
            }
        }
        let Some(objcopy) = objcopy.filter(|_| !renamings.is_empty()) else {
            return Ok(Outcome { copy: None, warnings });
        };
        files::create_parent(copy)?;
        fs::copy(archive, copy).cannot("write", copy)?;
        // One by one, as objcopy refuses to give two names the same successor.
        for (old, new) in renamings {
            let mut command = Command::new(objcopy);
            command.args(["-D", "--redefine-sym", &format!("{old}={new}"), copy.as_str()]);
            let finished = process::run_limited(command, None)?;
            if !finished.status.success() {
                let message =
                    format!("cannot replace `{old}`, which glibc has retired, in {archive}");
                return Err(Error::failed(message).with_log(finished.log));
            }
        }
        Ok(Outcome { copy: Some(copy.to_owned()), warnings })
    }

    fn find(&self, name: &str) -> Option<(&Retired, Option<String>)> {
        self.retired.iter().find_map(|retired| {
            let mut successors = retired.successors.iter();
            let new =
                successors.find_map(|(old, new)| Some(new.replace('*', wildcard(old, name)?)));
            let is_listed = retired.names.iter().any(|it| wildcard(it, name).is_some());
            (new.is_some() || is_listed).then_some((retired, new))
        })
    }
}

/// What the `*` of `pattern` stands for, if `name` matches.
fn wildcard<'n>(pattern: &str, name: &'n str) -> Option<&'n str> {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == name).then_some(""),
    }
}

/// The global names of an archive's objects.
#[derive(Default)]
struct Symbols {
    wanted: BTreeSet<String>,
    defined: BTreeSet<String>,
}

impl Symbols {
    fn of(path: &Utf8Path) -> Result<Self> {
        let (bytes, mut symbols) = (fs::read(path).cannot("read", path)?, Self::default());
        let Ok(archive) = ArchiveFile::parse(&*bytes) else { return Ok(symbols) };
        let members = archive.members().flatten().filter_map(|member| member.data(&*bytes).ok());
        for object in members.filter_map(|data| object::File::parse(data).ok()) {
            for symbol in object.symbols().filter(|symbol| symbol.is_global()) {
                let name = symbol.name().unwrap_or_default().to_owned();
                match (symbol.is_undefined(), symbol.is_weak()) {
                    (true, true) => false,
                    (true, false) => symbols.wanted.insert(name),
                    (false, _) => symbols.defined.insert(name),
                };
            }
        }
        Ok(symbols)
    }
}
