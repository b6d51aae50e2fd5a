//! What became of the compiles of one command.

use std::collections::{BTreeMap, BTreeSet};

use gpukiln_base::Outcome;
use gpukiln_compilers::{CudaArch, gpu_code};

use crate::launcher::Served;

#[derive(Default)]
pub struct Tally {
    /// The ids of steps.
    pub ran: Vec<String>,
    pub cached: Vec<String>,
    /// Those of `ran` that did so on another machine.
    pub remote: Vec<String>,
    /// How many calls with a source were left to the compiler.
    pub missed: usize,
    /// The sources that were compiled for other architectures than those that were asked for.
    pub strays: BTreeMap<BTreeSet<CudaArch>, BTreeSet<String>>,
}

impl Tally {
    /// Of a call that has ended. `asked` is empty if any architecture will do.
    pub(super) fn of(served: &Served, asked: &[CudaArch]) -> Self {
        let ids = |wanted| {
            let steps = served.steps.iter().filter(|(_, outcome)| *outcome == wanted);
            steps.map(|(id, _)| id.clone()).collect()
        };
        let mut strays: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (source, output) in served.device_code.iter().filter(|_| !asked.is_empty()) {
            let built = gpu_code::architectures(&std::fs::read(output).unwrap_or_default());
            // PTX and a cubin have room for one.
            let is_one_of_them = !matches!(output.extension(), Some("o" | "obj" | "fatbin"))
                && built.iter().all(|arch| asked.iter().any(|it| it.number == arch.number));
            if !built.is_empty() && !is_one_of_them && !gpu_code::are_alike(&built, asked) {
                strays.entry(built).or_default().insert(source.clone());
            }
        }
        Self {
            ran: ids(Outcome::Ran),
            cached: ids(Outcome::Cached),
            remote: served.remote.clone(),
            missed: served.is_missed.into(),
            strays,
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.ran.extend(other.ran);
        self.cached.extend(other.cached);
        self.remote.extend(other.remote);
        self.missed += other.missed;
        for (archs, sources) in other.strays {
            self.strays.entry(archs).or_default().extend(sources);
        }
    }
}
