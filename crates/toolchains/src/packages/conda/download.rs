//! Downloads locked packages, checks their hashes, and links them into a prefix.

use std::sync::{Arc, Mutex};

use camino::Utf8Path;
use gpukiln_base::{Context, Error, Event, Observer, Result};
use rattler::install::{AppleCodeSignBehavior, Installer, InstallerError, Reporter, Transaction};
use rattler::package_cache::{PackageCacheError, PackageCacheLayerError};
use rattler_conda_types::package::DistArchiveIdentifier;
use rattler_conda_types::{PackageRecord, PrefixRecord, RepoDataRecord, VersionWithSource};
use rattler_package_streaming::ExtractError;

use super::{NETWORK_HINT, with_causes};
use crate::packages::{Package, PackageSet};

pub fn install(
    context: &Context,
    set: &PackageSet,
    packages: &[&Package],
    prefix: &Utf8Path,
) -> Result<()> {
    let records = packages.iter().map(|it| record(context, it)).collect::<Result<Vec<_>>>()?;
    let total = packages.iter().map(|package| package.size).sum();
    let progress = Progress {
        observer: context.observer.clone(),
        name: set.name.clone(),
        total,
        packages: Mutex::default(),
    };
    // Only a Mac can sign, and only its own packages have a prefix written into their code.
    let signing = if cfg!(target_os = "macos") {
        AppleCodeSignBehavior::Fail
    } else {
        AppleCodeSignBehavior::DoNothing
    };
    let installer = Installer::new()
        .with_download_client(super::client()?)
        .with_package_cache(super::package_cache(context))
        .with_target_platform(super::subdir(set.platform))
        .with_apple_code_signing_behavior(signing)
        .with_execute_link_scripts(false)
        .with_installed_packages(vec![])
        .with_max_concurrent_requests(8)
        .with_reporter(progress);
    let result = super::runtime()?.block_on(installer.install(prefix, records));
    context.observer.notify(Event::Download { name: &set.name, done: total, total });
    result.map(drop).map_err(|cause| {
        let hint = match is_hash_mismatch(&cause) {
            true => {
                "the download is not the file that gpukiln.lock names, so it was refused; check \
                 the mirror and the lock's history"
            }
            false => NETWORK_HINT,
        };
        Error::failed(format!("cannot install {}: {}", set.name, with_causes(&cause))).hint(hint)
    })
}

fn is_hash_mismatch(error: &InstallerError) -> bool {
    let InstallerError::FailedToFetch(_, PackageCacheError::LayerError(cause)) = error else {
        return false;
    };
    let Some(PackageCacheLayerError::FetchError(cause)) = cause.downcast_ref() else {
        return false;
    };
    matches!(cause.downcast_ref(), Some(ExtractError::HashMismatch { .. }))
}

/// As much of a record as installing takes. All of it is in the lock, so no index is fetched.
fn record(context: &Context, package: &Package) -> Result<RepoDataRecord> {
    let channel = super::channel(context, &package.channel)?;
    let record = || {
        let identifier = DistArchiveIdentifier::try_from_filename(&package.file)?;
        let about = &identifier.identifier;
        let version: VersionWithSource = about.version.parse().ok()?;
        let mut package_record =
            PackageRecord::new(about.name.parse().ok()?, version, about.build_string.parse().ok()?);
        package_record.sha256 =
            Some(rattler_digest::parse_digest_from_hex::<rattler_digest::Sha256>(&package.sha256)?);
        package_record.size = Some(package.size);
        package_record.subdir.clone_from(&package.subdir);
        let url =
            channel.base_url.url().join(&format!("{}/{}", package.subdir, package.file)).ok()?;
        Some(RepoDataRecord {
            package_record,
            identifier,
            url,
            channel: Some(package.channel.clone()),
        })
    };
    record().ok_or_else(|| {
        Error::invalid(format!("gpukiln.lock names `{}`, which is no conda package", package.file))
            .hint("run `gpukiln lock --update`")
    })
}

/// Adds up the downloads of one set.
struct Progress {
    observer: Arc<dyn Observer>,
    name: String,
    total: u64,
    /// For each package, its size and how much of it is here.
    packages: Mutex<Vec<(u64, u64)>>,
}

impl Progress {
    fn advance(&self, index: usize, bytes: u64) {
        let mut packages = self.packages.lock().unwrap();
        packages[index].1 = bytes.min(packages[index].0);
        let done: u64 = packages.iter().map(|(_, done)| done).sum();
        // The last byte is reported once the prefix is linked as well.
        self.observer.notify(Event::Download {
            name: &self.name,
            done: done.min(self.total.saturating_sub(1)),
            total: self.total,
        });
    }
}

#[rustfmt::skip]
impl Reporter for Progress {
    fn on_populate_cache_start(&self, _: usize, record: &RepoDataRecord) -> usize {
        let mut packages = self.packages.lock().unwrap();
        packages.push((record.package_record.size.unwrap_or(0), 0));
        packages.len() - 1
    }
    fn on_download_start(&self, index: usize) -> usize { index }
    fn on_download_progress(&self, index: usize, bytes: u64, _: Option<u64>) { self.advance(index, bytes) }
    fn on_populate_cache_complete(&self, index: usize) { self.advance(index, u64::MAX) }

    fn on_transaction_start(&self, _: &Transaction<PrefixRecord, RepoDataRecord>) {}
    fn on_transaction_operation_start(&self, _: usize) {}
    fn on_validate_start(&self, _: usize) -> usize { 0 }
    fn on_validate_complete(&self, _: usize) {}
    fn on_download_completed(&self, _: usize) {}
    fn on_unlink_start(&self, _: usize, _: &PrefixRecord) -> usize { 0 }
    fn on_unlink_complete(&self, _: usize) {}
    fn on_link_start(&self, _: usize, _: &RepoDataRecord) -> usize { 0 }
    fn on_link_complete(&self, _: usize) {}
    fn on_transaction_operation_complete(&self, _: usize) {}
    fn on_transaction_complete(&self) {}
    fn on_post_link_start(&self, _: &str, _: &str) -> usize { 0 }
    fn on_post_link_complete(&self, _: usize, _: bool) {}
    fn on_pre_unlink_start(&self, _: &str, _: &str) -> usize { 0 }
    fn on_pre_unlink_complete(&self, _: usize, _: bool) {}
}
