//! The installed prefixes in `GPUKILN_HOME`.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use camino::Utf8PathBuf;
use gpukiln_base::{Context, Event, Fingerprint, IoContext, Result, files, size};

use super::{Package, PackageSet};

/// Lists a prefix's packages, and is written last: one without it is the remains of an interrupted
/// install. Its time is that of the last use, and whoever uses the prefix holds a shared lock on it.
pub(super) const COMPLETE: &str = ".gpukiln-complete";

/// Names a prefix's main package.
pub(super) const ABOUT: &str = ".gpukiln-about";

pub(super) const DAY: Duration = Duration::from_secs(24 * 3600);

/// A set's folder, which never changes once it is complete.
#[derive(Clone, Debug)]
pub struct Prefix {
    /// The name of its package set, or of whatever else it holds.
    pub name: String,
    pub path: Utf8PathBuf,
    pub packages: Vec<Package>,
}

impl Prefix {
    /// A folder that gpukiln has filled from its own files, and named after their contents.
    pub fn unpacked(name: &str, path: Utf8PathBuf) -> Result<Self> {
        files::write_if_changed(&path.join(COMPLETE), "")?;
        Ok(Self { name: name.to_owned(), path, packages: vec![] })
    }

    /// The folder's name: the set's, and a hash of everything in it.
    pub fn id(&self) -> &str {
        self.path.file_name().unwrap_or_default()
    }

    /// Where its packages come from, for a sentence.
    pub fn origin(&self) -> &'static str {
        let has = |is_wheel| self.packages.iter().any(|package| package.is_wheel() == is_wheel);
        match (has(false), has(true)) {
            (_, false) => "conda-forge",
            (false, true) => "NVIDIA's wheels",
            (true, true) => "conda-forge and NVIDIA's wheels",
        }
    }

    pub fn is_installed(&self) -> bool {
        self.path.join(COMPLETE).exists()
    }
}

pub struct Store<'a> {
    pub(super) context: &'a Context,
}

impl<'a> Store<'a> {
    /// The folder of unpacked downloads, from which prefixes are linked.
    pub const PACKAGES: &'static str = "packages";

    /// The folder of wheels that are downloaded and not yet unpacked.
    pub const WHEELS: &'static str = "wheels";

    pub fn new(context: &'a Context) -> Self {
        Self { context }
    }

    pub fn folder(&self) -> Utf8PathBuf {
        self.context.home.join("prefixes")
    }

    /// Where these packages are, or would be, installed.
    pub fn prefix(&self, set: &PackageSet, packages: &[Package]) -> Prefix {
        let mut contents = Fingerprint::default();
        contents.add_all(packages.iter().map(|package| &package.sha256));
        set.fittings.describe(&mut contents);
        if let Some(wheels) = set.wheels.as_ref().filter(|_| packages.iter().any(Package::is_wheel))
        {
            contents.add(&wheels.folder).add_value(&wheels.stubs);
        }
        self.named(&set.name, &contents, packages.to_vec())
    }

    /// Where a prefix with these contents is, or would be.
    pub fn named(&self, name: &str, contents: &Fingerprint, packages: Vec<Package>) -> Prefix {
        let path = self.folder().join(format!("{name}-{}", contents.short()));
        Prefix { name: name.to_owned(), path, packages }
    }

    pub fn install(&self, set: &PackageSet, prefix: &Prefix) -> Result<()> {
        self.fill(prefix, || {
            let (observer, count) = (&self.context.observer, prefix.packages.len());
            let size = size::show(prefix.packages.iter().map(|package| package.size).sum());
            let main = set.main_package(&prefix.packages);
            let main = main.map(|main| format!("{} {}", main.name(), main.version_text()));
            let about = main.as_ref().map(|main| format!("{main}, ")).unwrap_or_default();
            let noun = if count == 1 { "package" } else { "packages" };
            let subject =
                format!("{} ({about}{count} {noun}, {size} from {})", set.name, prefix.origin());
            observer.status("Installing", &subject);
            set.notice.iter().for_each(|notice| observer.notify(Event::Note(notice)));

            super::unpack(self.context, set, prefix)?;
            files::write_atomically(&prefix.path.join(ABOUT), main.unwrap_or_default())?;
            set.fittings.finish(&prefix.path)
        })
    }

    /// Makes a prefix with `write`, unless it is there, and keeps it from being removed while this
    /// process lives. Nobody sees it before it is whole.
    pub fn fill(&self, prefix: &Prefix, write: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.lease(prefix) {
            return Ok(());
        }
        let waiting = || {
            self.context.observer.status("Waiting", &format!("for {} to be installed", prefix.name))
        };
        let _installing = files::lock(&self.lock_path(prefix.id()), waiting)?;
        if !prefix.is_installed() {
            self.tidy_packages()?;
            let _packages = files::lock_shared(&self.lock_path(Self::PACKAGES))?;
            // Packages have their prefix written into them, so it cannot be made elsewhere and moved.
            files::remove_own(&prefix.path)?;
            fs::create_dir_all(&prefix.path).cannot("create", &prefix.path)?;
            write()?;
            let list: String = prefix.packages.iter().map(|it| format!("{}\n", it.file)).collect();
            files::write_atomically(&prefix.path.join(COMPLETE), list)?;
        }
        self.lease(prefix);
        Ok(())
    }

    /// Returns whether the prefix is installed. A store that cannot be locked or written still serves.
    fn lease(&self, prefix: &Prefix) -> bool {
        let Ok(mark) = File::open(prefix.path.join(COMPLETE)) else { return false };
        _ = mark.lock_shared();
        let used = mark.metadata().and_then(|mark| mark.modified());
        if used.is_ok_and(|used| used + DAY / 24 < SystemTime::now()) {
            _ = mark.set_modified(SystemTime::now());
        }
        // It may have been removed while we waited for the lock.
        let is_installed = prefix.is_installed();
        if is_installed {
            self.context.leases.lock().unwrap().insert(prefix.path.clone(), mark);
        }
        is_installed
    }

    pub(super) fn lock_path(&self, name: &str) -> Utf8PathBuf {
        self.context.home.join("locks").join(name)
    }
}
