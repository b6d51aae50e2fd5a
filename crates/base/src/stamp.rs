//! Tells that a file has changed without reading it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

/// What `stat` says of a file. The change time is part of it because no program can set that back,
/// so an edit that keeps the size and the modification time is still seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    modified: (i64, i64),
    /// Seconds and nanoseconds since 1970.
    changed: (i64, i64),
    pub is_dir: bool,
}

/// Longer than a tick of the clock that file systems stamp with.
pub const TICK: Duration = Duration::from_millis(15);
/// The tick of file systems that keep whole seconds.
pub const COARSE_TICK: Duration = Duration::from_secs(2);

impl From<&fs::Metadata> for Stamp {
    fn from(metadata: &fs::Metadata) -> Self {
        Self {
            size: metadata.size(),
            inode: metadata.ino(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            is_dir: metadata.is_dir(),
        }
    }
}

impl Stamp {
    /// `None` for a file that is not there.
    pub fn of(path: &Utf8Path) -> Option<Self> {
        fs::metadata(path).ok().map(|metadata| Self::from(&metadata))
    }

    /// The moment from which any further edit must give the file another stamp.
    pub fn settled_at(&self) -> SystemTime {
        let (seconds, nanos) = self.changed;
        let changed = Duration::new(seconds.try_into().unwrap_or(0), nanos.try_into().unwrap_or(0));
        SystemTime::UNIX_EPOCH + changed + if nanos == 0 { COARSE_TICK } else { TICK }
    }

    pub fn is_settled(&self) -> bool {
        self.settled_at() <= SystemTime::now()
    }

    /// Whether its last change was not one of its content. For a folder, that is a renaming.
    pub fn was_moved(&self) -> bool {
        self.changed != self.modified
    }
}
