//! What a wheel needs of the machine that it goes to, read from the wheel.

use std::collections::BTreeSet;

use gpukiln_base::{Result, Version};
use gpukiln_compilers::{Code, CudaArch, gpu_code};
use gpukiln_toolchains::compat::Releases;
use serde::Serialize;

use super::Workbench;
use super::repair::Repaired;
use crate::exec::has_cuda_sources;

/// `None` and an empty list stand for no need at all.
#[derive(Serialize)]
pub struct Needs {
    /// As in `3.12`, or `3.9 or later`.
    pub python: String,
    /// The release whose C++ interface it was compiled against, and the CUDA of that torch.
    pub torch: Option<Version>,
    pub torch_cuda: Option<Version>,
    pub glibc: Option<Version>,
    /// The oldest that runs its machine code, and the oldest that compiles its PTX.
    pub driver: Option<Version>,
    pub driver_for_ptx: Option<Version>,
    /// The GPU architectures that it has machine code for, and those that it has PTX for.
    pub machine_code: Vec<String>,
    pub ptx: Vec<String>,
}

impl Workbench<'_> {
    /// `name` is the wheel's file name, which ends in its three tags.
    pub(super) fn needs(&self, name: &str, wheel: &Repaired) -> Result<Needs> {
        let mut tags = name.trim_end_matches(".whl").rsplit('-');
        let [platform, abi, python] = std::array::from_fn(|_| tags.next().unwrap_or_default());
        let mut images = BTreeSet::new();
        for binary in &wheel.own {
            images.extend(gpu_code::images(&wheel.contents.bytes(binary).unwrap_or_default()));
        }
        let archs =
            |code| Vec::from_iter(images.iter().filter(|it| it.code == code).map(CudaArch::name));
        let (machine_code, ptx) = (archs(Code::Real), archs(Code::Virtual));
        if images.is_empty() && !wheel.own.is_empty() && has_cuda_sources(&self.tree.dir) {
            self.context.observer.warn(
                "the project has CUDA sources, and the wheel has no GPU code; many builds leave that \
                 out where they find no GPU, unless a variable such as FORCE_CUDA=1 is set",
            );
        }

        let session = &self.stage.session;
        let releases = Releases::load(&session.project().recipes)?;
        let uses_driver =
            !images.is_empty() || wheel.contents.needed().iter().any(|it| self.is_of_driver(it));
        let release =
            session.facts().cuda().filter(|_| uses_driver).and_then(|cuda| releases.release(cuda));
        let torch = self.python.torch.as_ref().filter(|_| wheel.links_torch);
        Ok(Needs {
            python: python_of(python, abi),
            torch: torch.map(|torch| torch.version.truncated(2)),
            torch_cuda: torch.and_then(|torch| torch.cuda().filter(|_| uses_driver).cloned()),
            glibc: platform.split('.').filter_map(glibc_of).min(),
            driver: release.and_then(|release| releases.min_driver(release).cloned()),
            driver_for_ptx: release.filter(|_| !ptx.is_empty()).and_then(|it| it.driver.clone()),
            machine_code,
            ptx,
        })
    }
}

fn python_of(tag: &str, abi: &str) -> String {
    let digits = tag.rsplit('.').next().unwrap_or(tag).trim_start_matches(char::is_alphabetic);
    match (digits.split_at_checked(1), abi) {
        (Some((major, "")), _) => major.to_owned(),
        (Some((major, minor)), "abi3" | "none") => format!("{major}.{minor} or later"),
        (Some((major, minor)), _) if abi.ends_with('t') => {
            format!("{major}.{minor}, free-threaded")
        }
        (Some((major, minor)), _) => format!("{major}.{minor}"),
        (None, _) => tag.to_owned(),
    }
}

/// Of `manylinux_2_28_x86_64`. A tag with a year stands beside one of these.
fn glibc_of(tag: &str) -> Option<Version> {
    let mut numbers = tag.strip_prefix("manylinux_")?.split('_').map(str::parse);
    Some(Version::new(&[numbers.next()?.ok()?, numbers.next()?.ok()?]))
}
