//! How much memory a command will take, by the best that is known of it.

use gpukiln_base::{Digest, Fingerprint};

use crate::cache::Cache;
use crate::executor::Need;
use crate::habits::{Appetite, Habits};
use crate::site::Site;
use crate::step::{Reads, Step};

/// An error of less than this holds no step back, and is not worth a file in the cache.
const SLIGHT: u64 = 64 << 20;

pub struct Expectation {
    pub need: Need,
    /// Stands for the step in every checkout, and after every edit.
    name: Digest,
}

impl Expectation {
    /// `here` is what it took when it last ran in this build folder.
    pub fn of(
        step: &Step,
        site: &Site<'_>,
        habits: &Habits,
        cache: &dyn Cache,
        here: Option<u64>,
    ) -> Self {
        let Appetite { kind, bytes } = (habits.appetite)(site.command);
        let mut name = Fingerprint::default();
        let name = name.add(&kind).add(&*site.roots.to_stable(&step.id)).finish();
        let known = here.or_else(|| cache.peak_memory(name));
        let may_repeat = site.command.is_placeless || matches!(site.command.reads, Reads::Asked(_));
        let need =
            Need { bytes: known.unwrap_or(bytes), kind, is_guess: known.is_none(), may_repeat };
        Self { need, name }
    }

    pub fn correct(&self, cache: &dyn Cache, peak: u64) {
        // Without a figure of its own it would count as much as its neighbours, however small.
        if peak.abs_diff(self.need.bytes) > SLIGHT || self.need.is_guess && peak > SLIGHT {
            cache.keep_peak_memory(self.name, peak);
        }
    }
}
