//! The compilers of code for GPUs, behind one trait: nvcc, and Clang for CUDA and for HIP.

mod clang_cuda;
mod clang_hip;
mod nvidia;

use std::fmt::Debug;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Probes, Result, Variables, Version, words};
use gpukiln_compilers::nvcc::{CiccClass, Shortcuts};
use gpukiln_compilers::{CudaArch, Flags, HipArch, Link, Profile, Split};
use gpukiln_engine::{Command, Roots, Step, Tool};

pub use self::clang_cuda::{ClangCuda, Fatbinary, STAND_INS};
pub use self::clang_hip::ClangHip;
pub use self::nvidia::Nvcc;
use crate::facts::Facts;
use crate::toolchain::Workshop;

words! {
    /// What compiles CUDA sources.
    #[derive(Default)]
    CudaCompiler {
        #[default]
        Nvcc = "nvcc",
        Clang = "clang",
    }
}

/// Why a compiler cannot do something, and what to do instead.
pub struct Unable {
    pub message: String,
    pub hint: &'static str,
}

pub trait DeviceCompiler: Debug + Send + Sync {
    /// Finds it in or beside the `kit`, and asks it what there is to know.
    fn probe(workshop: &Workshop<'_>, facts: &Facts, kit: &Kit<'_>) -> Result<Self>
    where
        Self: Sized;

    /// Its arguments are part of every call, and its identity covers the host compiler's.
    fn tool(&self) -> &Arc<Tool>;

    /// Whether it takes nvcc's options, and not those of GCC.
    fn is_nvcc(&self) -> bool {
        false
    }

    /// What follows `-x`.
    fn language_name(&self) -> &'static str;

    /// Whether `-MD` lists the headers of all its passes.
    fn has_depfiles(&self) -> bool {
        true
    }

    fn render(&self, flags: &Flags, profile: Profile) -> Vec<String>;

    /// The words that ask for this code in an object.
    fn render_code(&self, code: &DeviceCode<'_>) -> Result<Vec<String>, Unable>;

    /// The words that keep an object's internal names apart from any other's, and the same in every
    /// checkout. `name` is the object's own.
    fn render_unit(&self, _name: &str) -> Vec<String> {
        vec![]
    }

    fn making(&self, file: DeviceFile, code: &DeviceCode<'_>) -> Result<Making<'_>, Unable>;

    /// The commands that link relocatable code, in order. The last makes the object that holds it.
    fn device_link(&self, link: &DeviceLink<'_>) -> Vec<LinkJob>;

    /// Puts its own steps in the place of its calls.
    fn split(&self, steps: Vec<Step>, splitting: &Splitting<'_>) -> Result<Split>;
}

/// A toolkit or a ROCm, with the C++ compiler that it is to go with.
pub struct Kit<'a> {
    /// The program by which it was found.
    pub program: &'a Utf8Path,
    pub root: &'a Utf8Path,
    pub include_dir: Option<&'a Utf8Path>,
    pub version: &'a Version,
    /// Stands for its programs.
    pub identity: Digest,
    pub host: &'a Arc<Tool>,
}

/// The device code that a compile is to make. A compiler takes its own kind of architectures, which are
/// sorted.
#[derive(Clone, Copy, Default)]
pub struct DeviceCode<'a> {
    pub cuda_archs: &'a [CudaArch],
    pub hip_archs: &'a [HipArch],
    pub is_separable: bool,
    pub has_lto: bool,
}

/// Device code as a file of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum DeviceFile {
    Ptx(CudaArch),
    Cubin(CudaArch),
    Fatbin,
}

pub enum Making<'a> {
    /// One compile, with these words and then `mode` where `-c` would be.
    Compile { args: Vec<String>, mode: &'static str },
    /// These files are compiled, and then joined.
    Pack(Vec<DeviceFile>, &'a Fatbinary),
}

pub struct DeviceLink<'a> {
    pub flags: &'a Flags,
    pub profile: Profile,
    pub code: DeviceCode<'a>,
    pub objects: &'a [Utf8PathBuf],
    /// What may hold more such code.
    pub libraries: &'a [Link],
    pub output: &'a Utf8Path,
    pub env: &'a Arc<Variables>,
}

pub struct LinkJob {
    /// Tells it from the others; empty for the last.
    pub name: String,
    pub command: Command,
    /// `None` stands for the link's objects and libraries.
    pub inputs: Option<Vec<Utf8PathBuf>>,
    pub outputs: Vec<Utf8PathBuf>,
}

pub struct Splitting<'a> {
    pub probes: &'a Probes,
    pub roots: &'a Roots,
    /// Those of the toolkit's release.
    pub classes: &'a [CiccClass],
    pub shortcuts: Shortcuts,
}

impl DeviceFile {
    /// What its name ends in, after the source's stem.
    pub fn ending(self) -> String {
        match self {
            Self::Ptx(arch) => format!(".compute_{}.ptx", arch.name()),
            Self::Cubin(arch) => format!(".sm_{}.cubin", arch.name()),
            Self::Fatbin => ".fatbin".into(),
        }
    }
}

/// A host compiler with further arguments, which then also runs the programs of `kit`.
fn extend(compiler: &Tool, args: Vec<String>, kit: &Kit<'_>) -> Arc<Tool> {
    let mut identity = gpukiln_base::Fingerprint::default();
    Arc::new(Tool {
        path: compiler.path.clone(),
        args: [compiler.args.clone(), args].concat(),
        identity: identity.add(kit.identity.as_bytes()).add(compiler.identity.as_bytes()).finish(),
        include_dirs: compiler.include_dirs.clone(),
        library_dirs: compiler.library_dirs.clone(),
    })
}
