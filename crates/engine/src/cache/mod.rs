//! The build cache: results by what decides them, and files by their content.
//!
//! Nothing in it is believed. Entries carry a checksum and files are hashed as they are restored,
//! so whatever a crash, a full disk or a second build leaves behind is at worst a miss.

mod disk;
mod eviction;
#[cfg(feature = "remote-cache")]
mod shared;
mod stored;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Digest, Event, Result};

pub use self::disk::DiskCache;
#[cfg(feature = "remote-cache")]
pub use self::shared::RemoteCache;
pub use self::stored::{Blob, Condition, Stored, Subject};

/// Part of every key, so that no release finds the entries of another that encodes them otherwise or
/// may have got them wrong. Those are evicted like any that are not used.
pub const GENERATION: &str = "3";

/// Keeps results. It knows nothing of commands, or of where they ran.
pub trait Cache: Send + Sync {
    /// Puts the files of the first result that fits in their places, and returns that result.
    fn restore(&self, key: Digest, places: &Places<'_>) -> Option<Stored>;

    /// Adds a result whose files are at `outputs`.
    fn store(&self, key: Digest, stored: Stored, outputs: &[Utf8PathBuf]) -> Result<()>;

    /// The bytes that the step of this name took when it last ran, in any checkout.
    fn peak_memory(&self, step: Digest) -> Option<u64>;

    fn keep_peak_memory(&self, step: Digest, bytes: u64);

    /// Does what was put off until the end of a build.
    fn settle(&self) -> Result<()>;

    /// Where it keeps files on this machine.
    fn folder(&self) -> &Utf8Path;
}

/// Says where each file of a result goes, if that result fits.
pub type Places<'a> = dyn Fn(&Stored) -> Option<Vec<Utf8PathBuf>> + 'a;

/// Which cache a build uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// One that starts empty and goes with the build, so that equal steps still run once.
    Off,
    /// The user's own.
    Local,
    /// The user's own, and behind it the server that the environment names, if any.
    Shared,
}

/// The one on this machine.
pub fn open(context: &Context, caching: Caching) -> Result<DiskCache> {
    let disk = match caching {
        Caching::Off => DiskCache::scratch()?,
        Caching::Local | Caching::Shared => DiskCache::open(&context.env)?,
    };
    if let Some(newer) = disk.newer_format().filter(|_| caching == Caching::Shared) {
        context.observer.notify(Event::Note(&format!(
            "{newer} is a build cache of a newer format, which this gpukiln neither reads nor \
             shrinks; upgrade gpukiln to use it, or delete it"
        )));
    }
    Ok(disk)
}
