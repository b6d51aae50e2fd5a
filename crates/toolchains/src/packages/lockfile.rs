//! `gpukiln.lock`: the exact packages of each target on each platform that builds it.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{
    Context, Document, Error, Fingerprint, Located, PlatformName, Result, Text, Version, files,
};
use serde::{Deserialize, Serialize};

use super::{PackageSet, Role};
use crate::recipes::Target;

const FORMAT: u64 = 1;
const HEADER: &str = "# Written by gpukiln. Commit it; change it with `gpukiln lock --update`.\n";

/// One file of a channel. Its address is left out, so the lock holds behind any mirror.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub channel: String,
    pub subdir: String,
    pub file: String,
    pub sha256: String,
    pub size: u64,
}

impl Package {
    /// The `channel` of a wheel, whichever index it came from.
    pub(super) const PYTHON_INDEX: &str = "pypi";

    pub fn is_wheel(&self) -> bool {
        self.channel == Self::PYTHON_INDEX
    }

    /// The file is named `NAME-VERSION-BUILD.conda`, or `NAME-VERSION-TAGS.whl`.
    pub fn name(&self) -> &str {
        match self.is_wheel() {
            true => self.file.split('-').next(),
            false => self.file.rsplitn(3, '-').nth(2),
        }
        .unwrap_or(&self.file)
    }

    pub fn version_text(&self) -> &str {
        let version = if self.is_wheel() {
            self.file.split('-').nth(1)
        } else {
            self.file.rsplit('-').nth(1)
        };
        version.unwrap_or_default()
    }

    pub fn version(&self) -> Option<Version> {
        Version::leading(self.version_text())
    }

    fn key(&self) -> String {
        format!("{}/{}", self.subdir, self.file)
    }

    fn is_well_formed(&self) -> bool {
        let is_name =
            |text: &&String| !text.starts_with('.') && !text.contains(['/', '\\', '?', '#', ':']);
        let is_hash =
            self.sha256.len() == 64 && self.sha256.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash && [&self.channel, &self.subdir, &self.file].iter().all(is_name)
    }
}

/// The locked sets of one target on one build platform.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry(BTreeMap<String, Locked>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Locked {
    asked: Vec<String>,
    packages: Vec<Package>,
}

impl Entry {
    /// The set's packages, whether or not they still are what it asks for.
    #[cfg(feature = "managed")]
    pub(super) fn previous(&self, set: &PackageSet) -> &[Package] {
        self.0.get(&set.name).map_or(&[], |locked| &locked.packages)
    }

    /// The set's packages, if they meet what is asked of it. No solver is needed to tell.
    pub fn packages(&self, set: &PackageSet) -> Option<&[Package]> {
        let locked = self.0.get(&set.name).filter(|locked| locked.asked == set.asked)?;
        let version = set.main_package(&locked.packages).and_then(Package::version);
        let is_met = version
            .is_none_or(|version| set.requirements.iter().all(|needed| needed.matches(&version)));
        is_met.then_some(&locked.packages)
    }

    #[cfg(feature = "managed")]
    pub(super) fn lock(&mut self, set: &PackageSet, mut packages: Vec<Package>) {
        packages.sort_by(|a, b| a.file.cmp(&b.file));
        packages.dedup();
        self.0.insert(set.name.clone(), Locked { asked: set.asked.clone(), packages });
    }
}

/// By target and build platform.
type Entries = BTreeMap<(String, String), Entry>;

fn key_of(target: &Target) -> (String, String) {
    (target.lock_name(), target.host.subdir().to_owned())
}

#[derive(Clone, Debug)]
pub struct LockFile {
    path: Utf8PathBuf,
}

impl LockFile {
    pub fn in_folder(folder: &Utf8Path) -> Self {
        Self { path: folder.join("gpukiln.lock") }
    }

    /// Does `work`, and puts the file back as it was if that fails.
    pub fn undo_on_error<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let before = std::fs::read(&self.path);
        work().inspect_err(|_| match &before {
            Ok(bytes) => _ = files::write_for_user(&self.path, bytes),
            Err(cause)
                if cause.kind() == std::io::ErrorKind::NotFound && !self.path.is_symlink() =>
            {
                _ = files::remove_file(&self.path);
            }
            Err(_) => {}
        })
    }

    /// What is locked for the target now, which may be nothing.
    pub fn entry(&self, target: &Target) -> Result<Entry> {
        Ok(self.read()?.remove(&key_of(target)).unwrap_or_default())
    }

    /// The targets that are locked, each with the platform that builds it.
    pub fn targets(&self) -> Result<Vec<(String, PlatformName)>> {
        let keys = self.read()?.into_keys();
        Ok(keys.filter_map(|(target, host)| Some((target, host.parse().ok()?))).collect())
    }

    /// An entry that covers `sets`. Only the sets that the lock does not cover yet are solved.
    pub fn ensure(&self, context: &Context, target: &Target, sets: &[PackageSet]) -> Result<Entry> {
        if sets.is_empty() {
            return Ok(Entry::default());
        }
        // Parsing the lock would be a tenth of a build with nothing to do.
        let mut key = Fingerprint::default();
        let text = || std::fs::read(&self.path).unwrap_or_default();
        let before = text();
        key.add(&before).add(target.lock_name()).add(target.host.subdir());
        let parse = || {
            let entry = self.entry(target)?;
            Ok((Some(entry).filter(|_| text() == before), vec![]))
        };
        let entry = context.probes.remember("lock entry", &key, parse)?.unwrap_or_default();
        match sets.iter().all(|set| entry.packages(set).is_some()) {
            true => Ok(entry),
            false => self.rewrite(context, target, sets, Renewal::Missing),
        }
    }

    /// Makes the entry cover `sets` and nothing else; with `update`, at their newest versions.
    pub fn refresh(
        &self,
        context: &Context,
        target: &Target,
        sets: &[PackageSet],
        update: bool,
    ) -> Result<Entry> {
        self.rewrite(context, target, sets, if update { Renewal::Newest } else { Renewal::Exact })
    }

    fn rewrite(
        &self,
        context: &Context,
        target: &Target,
        sets: &[PackageSet],
        renewal: Renewal,
    ) -> Result<Entry> {
        let update = renewal == Renewal::Newest;
        // Two builds that each add a target must not lose each other's.
        let guard =
            context.home.join("locks").join(Fingerprint::default().add(self.path.as_str()).short());
        let _guard = files::lock(&guard, || {
            context.observer.status("Waiting", "for gpukiln.lock to be written")
        })?;
        let mut entries = self.read()?;
        let key = key_of(target);
        let before = entries.remove(&key).unwrap_or_default();
        let mut entry = if update { Entry::default() } else { before.clone() };
        let is_spared =
            |name: &str| renewal == Renewal::Missing && name.starts_with(PackageSet::OF_TOOL);
        entry.0.retain(|name, _| is_spared(name) || sets.iter().any(|set| set.name == *name));

        // Libraries are solved against the toolchain's runtime, so they follow when it changes.
        let is_missing = |set: &PackageSet| entry.packages(set).is_none();
        let toolchain_changes =
            sets.iter().any(|set| set.role == Role::Toolchain && is_missing(set));
        let stale: Vec<&PackageSet> = sets
            .iter()
            .filter(|set| is_missing(set) || toolchain_changes && set.role == Role::Library)
            .collect();
        if context.locked && (entry != before || !stale.is_empty()) {
            let names: Vec<&str> = stale.iter().map(|set| set.name.as_str()).collect();
            let fault = if names.is_empty() {
                "has package sets that are no longer used".to_owned()
            } else {
                format!("does not cover {}", names.join(", "))
            };
            let (name, host) = &key;
            return Err(Error::failed(format!(
                "gpukiln.lock {fault} for {name} on {host}, and --locked forbids changing it"
            ))
            .hint(format!("run `gpukiln lock --target {}` and commit the result", target.name))
            .hint(format!("on another kind of machine, add `--platform {host}`")));
        }
        if !stale.is_empty() {
            context.observer.status("Locking", &key.0);
            super::solve(context, sets, &stale, &mut entry, update)?;
        }
        if entry != before {
            entries.insert(key, entry.clone());
            files::write_for_user(&self.path, render(&entries))?;
        }
        Ok(entry)
    }

    fn read(&self) -> Result<Entries> {
        if !self.path.exists() {
            return Ok(Entries::new());
        }
        parse(&Document::read(&self.path, "gpukiln.lock")?)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Renewal {
    /// Adds what a command lacks. Tools stay, as they depend on nothing else, and the next command
    /// would otherwise have to solve for them again.
    Missing,
    Exact,
    Newest,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "Name: Deserialize<'de>, Item: Deserialize<'de>"))]
struct Stored<Name, Item> {
    version: u64,
    #[serde(default)]
    environment: Vec<StoredEntry<Name>>,
    #[serde(default)]
    package: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredEntry<Name> {
    target: String,
    platform: String,
    #[serde(rename = "parts")]
    sets: BTreeMap<String, StoredSet<Name>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSet<Name> {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    asked: Vec<String>,
    packages: Vec<Name>,
}

fn parse(document: &std::sync::Arc<Document>) -> Result<Entries> {
    #[derive(Deserialize)]
    struct Head {
        version: Located<u64>,
    }
    let damaged = |error: Error| {
        error.hint("restore gpukiln.lock from version control, or delete it to lock afresh")
    };
    let stored = match document.parse::<Stored<Text, Located<Package>>>() {
        Ok(stored) if stored.version == FORMAT => stored,
        other => {
            let Head { version } = document.parse().map_err(damaged)?;
            let newer = version.error(format!(
                "gpukiln.lock has format {version}, and this gpukiln reads format {FORMAT}"
            ));
            return Err(other
                .err()
                .filter(|_| *version == FORMAT)
                .map_or_else(|| newer.hint("upgrade gpukiln"), damaged));
        }
    };
    if let Some(package) = stored.package.iter().find(|package| !package.is_well_formed()) {
        return Err(damaged(
            package.error(format!("the package `{}` has a malformed name or sha256", package.file)),
        ));
    }
    let packages: BTreeMap<String, &Package> =
        stored.package.iter().map(|package| (package.key(), &**package)).collect();
    let find = |key: &Text| {
        let package = packages
            .get(key.as_str())
            .ok_or_else(|| damaged(key.error("no [[package]] describes this file")))?;
        Ok(Package::clone(package))
    };
    let mut entries = Entries::new();
    for StoredEntry { target, platform, sets } in stored.environment {
        let entry = entries.entry((target, platform)).or_default();
        for (name, StoredSet { asked, packages }) in sets {
            entry.0.insert(
                name,
                Locked { asked, packages: packages.iter().map(find).collect::<Result<_>>()? },
            );
        }
    }
    Ok(entries)
}

fn render(entries: &Entries) -> String {
    let all =
        entries.values().flat_map(|entry| entry.0.values()).flat_map(|locked| &locked.packages);
    let packages: BTreeMap<String, &Package> =
        all.map(|package| (package.key(), package)).collect();
    let environment = entries.iter().filter(|(_, entry)| !entry.0.is_empty()).map(
        |((target, platform), entry)| {
            let sets = entry.0.iter().map(|(name, locked)| {
                let packages = locked.packages.iter().map(Package::key).collect();
                (name.clone(), StoredSet { asked: locked.asked.clone(), packages })
            });
            StoredEntry { target: target.clone(), platform: platform.clone(), sets: sets.collect() }
        },
    );
    let stored = Stored {
        version: FORMAT,
        environment: environment.collect(),
        package: packages.into_values().collect(),
    };
    HEADER.to_owned()
        + &toml::to_string_pretty(&stored).expect("a lock is tables of text and numbers")
}
