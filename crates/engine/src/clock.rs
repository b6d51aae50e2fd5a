//! The time of a build, and what it says about files that were read unwatched.

use std::time::{Duration, Instant, SystemTime};

use camino::Utf8Path;
use gpukiln_base::{Stamp, TICK};
use rustc_hash::FxHashSet;

use crate::roots::Roots;

#[derive(Clone, Copy)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn elapsed(self) -> Duration {
        self.0.elapsed()
    }

    /// The time, once it is a tick past the start, so that earlier edits are plainly earlier.
    pub fn now(self) -> SystemTime {
        std::thread::sleep(TICK.saturating_sub(self.elapsed()));
        SystemTime::now()
    }
}

/// Says which of these files may not be what it was at `began`. Without watching, only the times of
/// files and of the way to them can tell.
pub fn changed_since<'p>(
    began: SystemTime,
    paths: impl Iterator<Item = &'p Utf8Path>,
    roots: &Roots,
) -> Option<String> {
    let is_new = |stamp: &Stamp| stamp.settled_at() > began;
    let mut folders = FxHashSet::default();
    for path in paths.map(|path| roots.absolute(path)) {
        if roots.is_built(&path) || roots.is_immutable(&path) {
            continue;
        }
        let is_edited = Stamp::of(&path).is_some_and(|stamp| !stamp.is_dir && is_new(&stamp));
        let mut way = path.ancestors().take_while(|part| folders.insert(part.to_path_buf()));
        let has_moved = way.any(|part| {
            let stamp = part.symlink_metadata().map(|metadata| Stamp::from(&metadata));
            stamp.is_ok_and(|stamp| is_new(&stamp) && (!stamp.is_dir || stamp.was_moved()))
        });
        if is_edited || has_moved {
            return Some(format!("{} changed while it ran", roots.spelling(&path)));
        }
    }
    None
}
