//! Which GPUs and drivers can run some device code.

use std::collections::BTreeSet;

use gpukiln_base::{Version, words};
use gpukiln_compilers::{Code, CudaArch};
use gpukiln_toolchains::compat::Releases;
use serde::Serialize;

use super::device_code::DeviceCode;

#[derive(Serialize)]
pub struct Audience {
    /// Architectures, as in `sm_86`.
    pub machine_code: Vec<String>,
    pub ptx: Vec<String>,
    pub lto: Vec<String>,
    pub hip: Vec<String>,
    /// The release that made the code.
    pub cuda: Option<Version>,
    pub ptx_version: Option<Version>,
    /// The oldest Linux drivers that run the machine code, and that compile the PTX.
    pub driver: Option<Version>,
    pub ptx_driver: Option<Version>,
    pub gpus: Vec<Gpu>,
}

#[derive(Serialize)]
pub struct Gpu {
    pub arch: String,
    pub name: Option<String>,
    pub runs: Way,
    /// Some of the sources have no code for it.
    pub partly: bool,
}

words! {
    /// How a GPU runs a file: `ptx` if the driver must compile any of it first.
    Way { MachineCode = "machine-code", Ptx = "ptx" }
}

impl Audience {
    pub(super) fn of(code: &DeviceCode, releases: &Releases) -> Self {
        let all = BTreeSet::from_iter(code.units.iter().flatten());
        let names = |form: &str, kind| {
            let archs = all.iter().filter(|arch| arch.code == kind);
            Vec::from_iter(archs.map(|arch| format!("{form}_{}", arch.name())))
        };
        let of_code = code.toolkit.as_ref().and_then(|it| releases.release(it));
        let of_ptx = code.ptx_version.as_ref().and_then(|version| {
            releases.all.iter().find(|release| release.ptx.as_ref().is_some_and(|it| it >= version))
        });
        let plain = releases.architectures.iter().filter(|it| it.sm.suffix.is_none());
        let gpus = plain.filter_map(|it| {
            let ways = Vec::from_iter(code.units.iter().map(|unit| way(unit, it.sm.number)));
            Some(Gpu {
                arch: format!("sm_{}", it.sm.number),
                name: it.name.clone(),
                runs: ways.iter().copied().max()??,
                partly: ways.contains(&None),
            })
        });
        Self {
            machine_code: names("sm", Code::Real),
            ptx: names("compute", Code::Virtual),
            lto: code.lto.iter().map(|arch| format!("lto_{}", arch.name())).collect(),
            hip: code.hip.iter().cloned().collect(),
            cuda: code.toolkit.clone().or(of_ptx.map(|release| release.version.clone())),
            ptx_version: code.ptx_version.clone(),
            driver: of_code.and_then(|release| releases.min_driver(release)).cloned(),
            ptx_driver: of_ptx.and_then(|release| release.driver.clone()),
            gpus: gpus.collect(),
        }
    }
}

/// How an `sm` GPU runs a source that was compiled for `archs`.
fn way(archs: &BTreeSet<CudaArch>, sm: u32) -> Option<Way> {
    let serving = archs.iter().filter(|arch| arch.serves(sm, arch.code == Code::Virtual));
    serving.map(|arch| if arch.code == Code::Real { Way::MachineCode } else { Way::Ptx }).min()
}
