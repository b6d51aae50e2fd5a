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
use crate::device::{ClangCuda, CudaCompiler, DeviceCompiler, Kit, Nvcc};
use crate::facts::Facts;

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
    pub compiler: Arc<dyn DeviceCompiler>,
    pub toolkit: Toolkit,
}

#[derive(Clone, Debug)]
pub struct Toolkit {
    /// It is there even where Clang compiles.
    pub nvcc: Utf8PathBuf,
    pub version: Version,
    pub root: Utf8PathBuf,
    /// Where `cuda_runtime.h` is.
    pub include_dir: Option<Utf8PathBuf>,
    /// What nvcc can compile for; empty if it is too old to say, or is not asked.
    pub archs: Vec<u32>,
    identity: Digest,
}

impl std::ops::Deref for Cuda {
    type Target = Toolkit;

    fn deref(&self) -> &Toolkit {
        &self.toolkit
    }
}

impl Cuda {
    /// The toolkit with the compiler that `facts` name. `host` is the C++ compiler.
    pub(super) fn new(
        workshop: &Workshop<'_>,
        facts: &Facts,
        toolkit: Toolkit,
        host: &Arc<Tool>,
    ) -> Result<Self> {
        let Toolkit { nvcc, version, root, include_dir, identity, .. } = &toolkit;
        let kit = Kit {
            program: nvcc,
            root,
            include_dir: include_dir.as_deref(),
            version,
            identity: *identity,
            host,
        };
        let compiler: Arc<dyn DeviceCompiler> = match facts.cuda_compiler {
            CudaCompiler::Nvcc => Arc::new(Nvcc::probe(workshop, facts, &kit)?),
            CudaCompiler::Clang => Arc::new(ClangCuda::probe(workshop, facts, &kit)?),
        };
        Ok(Self { compiler, toolkit })
    }
}

impl Toolkit {
    pub(super) fn probe(workshop: &Workshop<'_>, nvcc: &Utf8Path, env: &Variables) -> Result<Self> {
        let probes = &workshop.context.probes;
        // nvcc finds its own files from the name that it was started by, so a link will not do.
        let real = files::real_path(nvcc);
        let nvcc = if real.file_name() == nvcc.file_name() { &real } else { nvcc };
        let has_clang =
            workshop.target.recipe.cuda.compiler.as_deref() == Some(&CudaCompiler::Clang);
        let program = &if has_clang { nvcc.with_file_name("ptxas") } else { nvcc.to_owned() };
        let ask = |args: &[&str]| {
            let args: Vec<String> = args.iter().map(|arg| arg.to_string()).collect();
            probes.ask(Question { program, args: &args, env, stdin: "" }, &[])
        };
        let banner = ask(&["--version"])?;
        let version = read_banner(&banner.stdout).ok_or_else(|| {
            let hint = match program.as_str().contains("clang") {
                true => "for Clang to compile CUDA, use `--target linux-clang-cuda`, or a recipe with `cuda = { compiler = \"clang\" }`",
                false => "reinstall the toolkit, or set CUDA_HOME to another",
            };
            Error::unavailable(format!("{program} does not say which CUDA release it is"))
                .with_log(banner.stdout.clone() + &banner.stderr)
                .hint(hint)
        })?;
        let mut root = root_of(nvcc);
        if include_dir(&root).is_none() {
            // A wrapper script: the real nvcc says where it lives.
            let plan = ask(&["--dryrun", "-E", "-x", "cu", "/dev/null"])?.stderr;
            let here = plan.lines().find_map(|line| line.strip_prefix("#$ _HERE_="));
            root = here.map_or(root, |here| root_of(&Utf8Path::new(here).join("nvcc")));
        }
        let lists_archs = version.major() >= 11 && !has_clang;
        let archs = if lists_archs { ask(&["--list-gpu-arch"])?.stdout } else { String::new() };
        let archs = archs
            .split_whitespace()
            .filter_map(|name| name.strip_prefix("compute_")?.parse().ok())
            .collect();

        let components: Vec<Utf8PathBuf> = [nvcc.to_owned()]
            .into_iter()
            .chain(COMPONENTS.iter().map(|name| root.join(name)))
            .collect();
        let (identity, include_dir) = (workshop.identify(&components)?, include_dir(&root));
        Ok(Self { nvcc: nvcc.to_owned(), version, root, include_dir, archs, identity })
    }

    pub(super) fn assume(nvcc: &Utf8Path, version: &Version) -> Self {
        Self {
            nvcc: nvcc.to_owned(),
            version: version.clone(),
            root: if nvcc.is_absolute() { root_of(nvcc) } else { "/usr/local/cuda".into() },
            include_dir: None,
            archs: vec![],
            identity: Fingerprint::default().add(nvcc.as_str()).finish(),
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
