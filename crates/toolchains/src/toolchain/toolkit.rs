//! Asks a CUDA toolkit what it is.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{
    Digest, Env, Error, Fingerprint, Question, Result, Variables, Version, files, folders,
};
use gpukiln_compilers::CudaArch;
use gpukiln_engine::Tool;

use super::Workshop;
use crate::compat::Installed;

/// What nvcc starts or reads, below the toolkit's root.
const COMPONENTS: &[&str] = &[
    "bin/nvcc",
    "bin/nvcc.profile",
    "bin/cudafe++",
    "bin/ptxas",
    "bin/fatbinary",
    "bin/nvlink",
    "bin/crt/link.stub",
    "nvvm/bin/cicc",
    "nvvm/libdevice/libdevice.10.bc",
];

#[derive(Clone, Debug)]
pub struct Cuda {
    /// Its identity covers the host compiler's.
    pub nvcc: Arc<Tool>,
    pub version: Version,
    pub root: Utf8PathBuf,
    /// Where `cuda_runtime.h` is.
    pub include_dir: Option<Utf8PathBuf>,
    /// What it can compile for; empty if it is too old to say.
    pub archs: Vec<u32>,
}

impl Cuda {
    pub(super) fn probe(
        workshop: &Workshop<'_>,
        nvcc: &Utf8Path,
        host_compiler: Digest,
        env: &Variables,
    ) -> Result<Self> {
        let probes = &workshop.context.probes;
        // nvcc finds its own files from the name that it was started by, so a link will not do.
        let real = files::real_path(nvcc);
        let nvcc = if real.file_name() == nvcc.file_name() { &real } else { nvcc };
        let ask = |args: &[&str]| {
            let args: Vec<String> = args.iter().map(|arg| arg.to_string()).collect();
            probes.ask(Question { program: nvcc, args: &args, env, stdin: "" }, &[])
        };
        let banner = ask(&["--version"])?;
        let version = read_banner(&banner.stdout).ok_or_else(|| {
            Error::unavailable(format!("{nvcc} does not say which CUDA release it is"))
                .with_log(banner.stdout.clone() + &banner.stderr)
                .hint("reinstall the toolkit, or set CUDA_HOME to another")
        })?;
        let mut root = root_of(nvcc);
        if include_dir(&root).is_none() {
            // A wrapper script: the real nvcc says where it lives.
            let plan = ask(&["--dryrun", "-E", "-x", "cu", "/dev/null"])?.stderr;
            let here = plan.lines().find_map(|line| line.strip_prefix("#$ _HERE_="));
            root = here.map_or(root, |here| root_of(&Utf8Path::new(here).join("nvcc")));
        }
        let archs =
            if version.major() >= 11 { ask(&["--list-gpu-arch"])?.stdout } else { String::new() };
        let archs = archs
            .split_whitespace()
            .filter_map(|name| name.strip_prefix("compute_")?.parse().ok())
            .collect();

        let components: Vec<Utf8PathBuf> = [nvcc.to_owned()]
            .into_iter()
            .chain(COMPONENTS.iter().map(|name| root.join(name)))
            .collect();
        let identity = Fingerprint::default()
            .add(workshop.identify(&components)?.as_bytes())
            .add(host_compiler.as_bytes())
            .finish();
        let include_dir = include_dir(&root);
        let tool = Tool {
            include_dirs: include_dir.iter().cloned().collect(),
            ..Tool::new(nvcc, identity)
        };
        Ok(Self { nvcc: Arc::new(tool), version, root, include_dir, archs })
    }

    pub(super) fn assume(nvcc: &Utf8Path, version: &Version) -> Self {
        let root = if nvcc.is_absolute() { root_of(nvcc) } else { "/usr/local/cuda".into() };
        Self {
            nvcc: Arc::new(super::assumed(&[nvcc.to_string()])),
            version: version.clone(),
            root,
            include_dir: None,
            archs: vec![],
        }
    }

    pub fn installed(&self) -> Installed<'_> {
        Installed { include_dir: self.include_dir.as_deref(), archs: &self.archs }
    }
}

fn root_of(nvcc: &Utf8Path) -> Utf8PathBuf {
    files::normalize(&nvcc.join("../.."))
}

fn include_dir(root: &Utf8Path) -> Option<Utf8PathBuf> {
    let targets = std::iter::once_with(|| folders(root.join("targets/*/include"))).flatten();
    [root.join("include")]
        .into_iter()
        .chain(targets)
        .find(|dir| dir.join("cuda_runtime.h").is_file())
}

/// The last version in `Cuda compilation tools, release 12.9, V12.9.86`.
fn read_banner(text: &str) -> Option<Version> {
    let (_, release) = text.split_once("release ")?;
    Version::leading(release.split_once(", V").map_or(release, |(_, exact)| exact))
}

/// The architectures of this machine's GPUs. Nothing else in a build looks for a GPU.
pub fn native_archs(env: &Env, cuda: Option<&Cuda>) -> Result<Vec<CudaArch>> {
    let smi = env
        .which("nvidia-smi")
        .map(|smi| (smi, vec!["--query-gpu=compute_cap".into(), "--format=csv,noheader".into()]));
    let toolkit = cuda.map(|cuda| (cuda.root.join("bin/__nvcc_device_query"), vec![]));
    let found = smi.into_iter().chain(toolkit).find_map(|(program, args)| {
        let answer = Question { program: &program, args: &args, env: env.all(), stdin: "" }
            .ask()
            .ok()
            .filter(|answer| answer.success)?;
        let archs: Vec<CudaArch> =
            answer.stdout.split([',', '\n']).filter_map(|arch| arch.parse().ok()).collect();
        (!archs.is_empty()).then_some(archs)
    });
    found.ok_or_else(|| {
        Error::unavailable("the architecture `native` needs a GPU, and this machine shows none")
            .hint("name the architectures instead, as in `--cuda-archs 80,86,90`")
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_banner_gives_its_most_exact_version(
            release in r"[1-9][0-9]?\.[0-9]{1,2}",
            patch in "[0-9]{1,3}",
            end in "\r?\n",
        ) {
            let head = format!("Copyright (c) 2005-2025{end}Cuda compilation tools, release {release}");
            let banner = format!("{head}, V{release}.{patch}{end}Build cuda_1.2.r3{end}");
            prop_assert_eq!(read_banner(&banner), format!("{release}.{patch}").parse().ok());
            prop_assert_eq!(read_banner(&(head + &end)), release.parse().ok());
        }
    }
}
