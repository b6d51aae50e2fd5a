//! Turns the specs of sets into exact packages.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpukiln_base::{Arch, Context, Error, ErrorKind, Os, Result, Text, Version, files};
use rattler_conda_types::{
    Channel, GenericVirtualPackage, MatchSpec, Matches, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::fetch::CacheAction;
use rattler_repodata_gateway::{ChannelConfig, Gateway, RepoData, SourceConfig};
use rattler_solve::{SolverImpl, SolverTask, resolvo};

use super::{CHANNEL, NETWORK_HINT, with_causes};
use crate::packages::{Entry, Package, PackageSet, Role, spec_name};

/// How long an index serves without asking the channel again. Some mirrors send all of it each time.
const INDEX_LIFE: Duration = Duration::from_secs(3600);

/// Keeps the entry's packages where they still fit. With `update` it insists on the newest index.
pub fn solve(
    context: &Context,
    sets: &[PackageSet],
    stale: &[&PackageSet],
    entry: &mut Entry,
    update: bool,
) -> Result<()> {
    let fetched = context.home.join("repodata/fetched");
    let age = fetched
        .metadata()
        .and_then(|mark| mark.modified())
        .ok()
        .and_then(|time| time.elapsed().ok());
    if context.offline || !update && age.is_some_and(|age| age < INDEX_LIFE) {
        match solve_with(&Solver::new(context, CacheAction::ForceCacheOnly)?, sets, stale, entry) {
            Err(error) if error.kind() == ErrorKind::Failed && !context.offline => {}
            result => return result,
        }
    }
    solve_with(&Solver::new(context, CacheAction::CacheOrFetch)?, sets, stale, entry)?;
    files::write_atomically(&fetched, "")
}

fn solve_with(
    solver: &Solver,
    sets: &[PackageSet],
    stale: &[&PackageSet],
    entry: &mut Entry,
) -> Result<()> {
    let (libraries, mut alone): (Vec<&PackageSet>, Vec<&PackageSet>) =
        stale.iter().partition(|set| set.role == Role::Library);
    alone.sort_by_key(|set| set.role != Role::Toolchain);
    for set in alone {
        let pins = if set.role == Role::TestSupport { pins(sets, set, entry) } else { vec![] };
        solver.solve_together(&[set], &pins, entry)?;
    }
    // A cross build takes some headers for the machine that builds.
    let by_platform = BTreeMap::from_iter(libraries.iter().map(|set| (set.platform, set)));
    for library in by_platform.into_values() {
        let is_alike =
            |set: &&PackageSet| set.role == Role::Library && set.platform == library.platform;
        let all = Vec::from_iter(sets.iter().filter(is_alike));
        solver.solve_together(&all, &pins(sets, library, entry), entry)?;
    }
    Ok(())
}

/// The exact versions that the toolchain imposes on `user`.
fn pins(sets: &[PackageSet], user: &PackageSet, entry: &Entry) -> Vec<Text> {
    let pinned = sets.iter().filter(|set| set.platform == user.platform).flat_map(|set| {
        entry
            .previous(set)
            .iter()
            .filter(|package| set.pins.iter().any(|name| name == package.name()))
    });
    pinned
        .map(|package| Text::nowhere(format!("{} =={}", package.name(), package.version_text())))
        .collect()
}

struct Solver {
    runtime: tokio::runtime::Runtime,
    gateway: Gateway,
    channel: Channel,
    offline: bool,
}

impl Solver {
    fn new(context: &Context, cache_action: CacheAction) -> Result<Self> {
        let config = ChannelConfig {
            default: SourceConfig { cache_action, ..SourceConfig::default() },
            ..ChannelConfig::default()
        };
        let gateway = Gateway::builder()
            .with_client(super::client()?)
            .with_cache_dir(context.home.join("repodata"))
            .with_package_cache(super::package_cache(context))
            .with_channel_config(config)
            .finish();
        Ok(Self {
            runtime: super::runtime()?,
            gateway,
            channel: super::channel(context, CHANNEL)?,
            offline: context.offline,
        })
    }

    /// One solution for all of `sets`, of which each gets the packages that it needs.
    fn solve_together(&self, sets: &[&PackageSet], pins: &[Text], entry: &mut Entry) -> Result<()> {
        let specs: Vec<Text> = sets.iter().flat_map(|set| narrowed_specs(set)).collect();
        let available = self.fetch(sets[0], &specs, true)?;
        let records = || available.iter().flat_map(RepoData::iter);
        specs.iter().try_for_each(|spec| newest(spec, sets[0], records()).map(drop))?;

        let previous: BTreeSet<&str> = sets
            .iter()
            .flat_map(|set| entry.previous(set))
            .map(|package| package.file.as_str())
            .collect();
        let task = SolverTask {
            specs: specs.iter().map(match_spec).collect::<Result<_>>()?,
            constraints: pins.iter().map(match_spec).collect::<Result<_>>()?,
            locked_packages: records()
                .filter(|record| previous.contains(record.identifier.to_file_name().as_str()))
                .collect(),
            virtual_packages: virtual_packages(sets[0]),
            ..SolverTask::from_iter(&available)
        };
        let solution = resolvo::Solver.solve(task).map_err(|conflict| {
            let specs: Vec<&str> = specs.iter().map(|spec| spec.as_str()).collect();
            Error::unavailable(format!(
                "conda-forge has no set of packages for {} that meets `{}`",
                sets[0].platform.subdir(),
                specs.join("`, `")
            ))
            .with_log(conflict.to_string())
            .hint("loosen one of the versions that conflict above")
        })?;

        for set in sets {
            let mut records = needed_by(set, &solution.records);
            let bare = self.fetch(set, &set.bare_specs, false)?;
            for spec in &set.bare_specs {
                records.push(newest(spec, set, bare.iter().flat_map(RepoData::iter))?);
            }
            entry.lock(set, records.into_iter().map(package).collect::<Result<_>>()?);
        }
        Ok(())
    }

    fn fetch(&self, set: &PackageSet, specs: &[Text], recursive: bool) -> Result<Vec<RepoData>> {
        // By name alone, so that an error can say which versions there are.
        let names = specs.iter().map(|spec| match_spec(&spec.with(spec_name(spec).to_owned())));
        let subdirs = [super::subdir(set.platform), Subdir::NoArch];
        let query =
            self.gateway.query([self.channel.clone()], subdirs, names.collect::<Result<Vec<_>>>()?);
        let output = self.runtime.block_on(query.recursive(recursive).execute()).map_err(
            |cause| match self.offline {
                true => Error::failed(format!(
                    "`{}` is not locked, and --offline forbids asking conda-forge",
                    set.name
                ))
                .hint("run `gpukiln setup` once with the network"),
                false => Error::failed(format!(
                    "cannot read conda-forge's index: {}",
                    with_causes(&cause)
                ))
                .hint(NETWORK_HINT),
            },
        )?;
        Ok(output.repodata)
    }
}

/// The set's specs, with one more for each requirement on its main package.
fn narrowed_specs(set: &PackageSet) -> Vec<Text> {
    let main = set.specs.first().into_iter();
    let narrowed = main.flat_map(|main| {
        set.requirements
            .iter()
            .map(|needed| main.with(format!("{} {}", spec_name(main), needed.to_conda())))
    });
    set.specs.iter().cloned().chain(narrowed).collect()
}

fn match_spec(spec: &Text) -> Result<MatchSpec> {
    let malformed = |cause: &dyn std::fmt::Display| {
        spec.error(format!("`{spec}` is not a conda-forge package: {cause}"))
            .hint("write a name, or a name and a version as in `zlib 1.3.*`")
    };
    if spec.contains([':', '/']) {
        return Err(malformed(&"it names a channel or a file"));
    }
    MatchSpec::from_str(spec.trim(), ParseStrictness::Lenient).map_err(|cause| malformed(&cause))
}

fn newest<'a>(
    spec: &Text,
    set: &PackageSet,
    records: impl Iterator<Item = &'a RepoDataRecord>,
) -> Result<&'a RepoDataRecord> {
    let (wanted, name, subdir) = (match_spec(spec)?, spec_name(spec), set.platform.subdir());
    let mut named: Vec<&RepoDataRecord> = records
        .filter(|record| record.package_record.name.as_normalized().eq_ignore_ascii_case(name))
        .collect();
    named.sort_by_key(|&record| {
        (
            &record.package_record.version,
            record.package_record.build_number,
            &record.package_record.build,
        )
    });
    named.iter().rfind(|record| wanted.matches(&record.package_record)).copied().ok_or_else(|| {
        match (named.first(), named.last()) {
            (Some(oldest), Some(newest)) => {
                let (oldest, newest) =
                    (&oldest.package_record.version, &newest.package_record.version);
                Error::unavailable(format!(
                    "`{spec}` is needed for {}, but conda-forge has {oldest} to {newest} for \
                     {subdir}",
                    set.name
                ))
                .hint(
                    "ask for a version that it has, or install that one yourself and use \
                     `--target host`",
                )
            }
            _ => Error::unavailable(format!("conda-forge has no package `{name}` for {subdir}"))
                .at(&spec.place)
                .hint("check the name, or keep it off this target with a `when`")
                .hint("if the name is right, your mirror may lack it; `--target host` takes the machine's own"),
        }
    })
}

/// The set's own packages in a solution, and all that they depend on.
fn needed_by<'a>(set: &PackageSet, solution: &'a [RepoDataRecord]) -> Vec<&'a RepoDataRecord> {
    let mut pending: Vec<&str> = set.specs.iter().map(|spec| spec_name(spec)).collect();
    let mut needed: Vec<&RepoDataRecord> = Vec::new();
    while let Some(name) = pending.pop() {
        let is_named = |record: &&RepoDataRecord| {
            record.package_record.name.as_normalized().eq_ignore_ascii_case(name)
        };
        if let Some(record) =
            solution.iter().find(is_named).filter(|_| !needed.iter().any(is_named))
        {
            pending.extend(record.package_record.depends.iter().map(|spec| spec_name(spec)));
            needed.push(record);
        }
    }
    needed
}

/// Fixed ones, not this machine's, so that a lock is the same wherever it is made.
fn virtual_packages(set: &PackageSet) -> Vec<GenericVirtualPackage> {
    let (system, usual, kernel) = match set.platform.os {
        Os::Linux => ("__glibc", Version::new(&[2, 28]), Some(("__linux", Version::new(&[5, 15])))),
        Os::Macos => ("__osx", Version::new(&[13, 0]), None),
    };
    // A compiler for an old system need not run on one.
    let version = match (set.oldest_system.clone(), set.role) {
        (Some(oldest), Role::Library) => oldest,
        (oldest, _) => oldest.into_iter().fold(usual, Version::max),
    };
    // The oldest processor of each kind, so that the packages run on all.
    let processor = match (set.platform.os, set.platform.arch) {
        (_, Arch::X86_64) => "x86_64",
        (Os::Linux, Arch::Aarch64) => "aarch64",
        (Os::Macos, Arch::Aarch64) => "m1",
    };
    let versions = [(system, version), ("__unix", Version::new(&[0]))].into_iter().chain(kernel);
    let packages = versions.map(|(name, version)| (name, version, "0"));
    let packages = packages.chain([("__archspec", Version::new(&[1]), processor)]);
    let packages = packages.map(|(name, version, build)| GenericVirtualPackage {
        name: name.parse().expect("these names are valid"),
        version: version.to_string().parse().expect("numbers and dots are a conda version"),
        build_string: build.parse().expect("these are build strings"),
    });
    packages.collect()
}

fn package(record: &RepoDataRecord) -> Result<Package> {
    let file = record.identifier.to_file_name();
    let about = &record.package_record;
    let sha256 = about.sha256.ok_or_else(|| {
        Error::failed(format!("conda-forge's index has no sha256 for {file}"))
            .hint("ask for a newer version of it")
    })?;
    let sha256 = hex::encode(sha256);
    Ok(Package {
        channel: CHANNEL.into(),
        subdir: about.subdir.clone(),
        file,
        sha256,
        size: about.size.unwrap_or(0),
    })
}
