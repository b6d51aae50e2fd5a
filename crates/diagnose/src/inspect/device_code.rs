//! Gathers the GPU code of files: its architectures, its versions and its kernels.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::LazyLock;

use gpukiln_base::Version;
use gpukiln_compilers::gpu_code::{self, Image, ImageKind, Packing};
use gpukiln_compilers::{Code, CudaArch};
use regex::bytes::Regex;
use ruzstd::decoding::StreamingDecoder;

use super::cubin::{Cubin, Kernel, Resources};

/// An image that claims to unpack to more than this is taken as damaged.
const LARGEST_IMAGE: u64 = 1 << 30;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

static PTX_KERNEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\.entry\s+([\w$]+)"));
static PTX_VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m-u)^\.version (\d+\.\d+)"));
static HIP_TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)hip(?:v4)?-amdgcn-amd-amdhsa--?(gfx[0-9a-f]+)"));

#[derive(Default)]
pub struct DeviceCode {
    /// The architectures of each fatbin: real for machine code, and virtual for PTX.
    pub units: BTreeSet<BTreeSet<CudaArch>>,
    /// Those that have code for link-time optimisation.
    pub lto: BTreeSet<CudaArch>,
    pub hip: BTreeSet<String>,
    /// The newest that made any machine code.
    pub toolkit: Option<Version>,
    pub ptx_version: Option<Version>,
    pub unreadable: usize,
    /// By symbol. Many sources have the same instance of a template.
    kernels: BTreeMap<(String, CudaArch), Option<Resources>>,
}

impl DeviceCode {
    /// Whether a file with this start and name is worth reading. A cubin is an ELF file.
    pub fn may_start(bytes: &[u8], name: &str) -> bool {
        bytes.starts_with(b"\x50\xed\x55\xba") || name.ends_with(".ptx")
    }

    /// Reads a file that is nothing but device code, and returns its kind.
    pub fn read_alone(&mut self, bytes: &[u8]) -> Option<&'static str> {
        if let Some(arch) = gpu_code::of_cubin(bytes) {
            let cubin = Cubin::read(bytes, arch)?;
            let arch = CudaArch { code: Code::Real, suffix: cubin.suffix, ..arch };
            self.units.insert([arch].into());
            self.add_cubin(cubin, arch);
            Some("cubin")
        } else if let Some(arch) = gpu_code::of_ptx(bytes) {
            let arch = CudaArch { code: Code::Virtual, ..arch };
            let version = PTX_VERSION.captures(bytes).and_then(|it| text(&it[1]).parse().ok());
            self.ptx_version = self.ptx_version.take().max(version);
            self.units.insert([arch].into());
            self.add_ptx(bytes, arch);
            Some("PTX")
        } else if Self::may_start(bytes, "") && gpu_code::fatbins(bytes).next().is_some() {
            self.read_embedded(bytes);
            Some("fatbin")
        } else {
            None
        }
    }

    pub fn read_embedded(&mut self, bytes: &[u8]) {
        self.hip.extend(HIP_TARGET.captures_iter(bytes).map(|it| text(&it[1])));
        for images in gpu_code::fatbins(bytes) {
            let has = |kind| images.iter().any(|image| image.kind == kind);
            let kinds = Vec::from_iter(
                [ImageKind::Cubin, ImageKind::Ptx].into_iter().filter(|it| has(*it)),
            );
            let unit = BTreeSet::from_iter(images.iter().filter_map(|it| self.add(it, &kinds)));
            self.units.extend(Some(unit).filter(|unit| !unit.is_empty()));
        }
    }

    /// Returns what a driver can load it as. `kinds` are those in its fatbin: PTX gives its kernels only
    /// where no cubin does.
    fn add(&mut self, image: &Image<'_>, kinds: &[ImageKind]) -> Option<CudaArch> {
        let code = if image.kind == ImageKind::Cubin { Code::Real } else { Code::Virtual };
        let arch = CudaArch { code, ..image.arch };
        let read = match image.kind {
            ImageKind::Intermediate => {
                self.lto.insert(arch);
                return None;
            }
            ImageKind::Cubin => match unpack(image).and_then(|bytes| Cubin::read(&bytes, arch)) {
                // nvcc adds an empty one to every link, for whichever architecture is its default.
                Some(cubin) if !cubin.has_code && !kinds.contains(&ImageKind::Ptx) => return None,
                cubin => cubin.map(|cubin| self.add_cubin(cubin, arch)),
            },
            ImageKind::Ptx => {
                self.ptx_version = self.ptx_version.take().max(Some(Version::new(&image.version)));
                let has_cubin = kinds.contains(&ImageKind::Cubin);
                if has_cubin { Some(()) } else { unpack(image).map(|it| self.add_ptx(&it, arch)) }
            }
        };
        self.unreadable += usize::from(read.is_none());
        Some(arch)
    }

    fn add_cubin(&mut self, cubin: Cubin, arch: CudaArch) {
        self.toolkit = self.toolkit.take().max(cubin.toolkit);
        let kernels = cubin.kernels.into_iter();
        self.kernels.extend(kernels.map(|(symbol, resources)| ((symbol, arch), Some(resources))));
    }

    fn add_ptx(&mut self, ptx: &[u8], arch: CudaArch) {
        self.kernels.extend(PTX_KERNEL.captures_iter(ptx).map(|it| ((text(&it[1]), arch), None)));
    }

    pub fn into_kernels(self) -> Vec<Kernel> {
        let mut kernels = Vec::<Kernel>::new();
        for ((symbol, arch), resources) in self.kernels {
            let same = kernels.last().filter(|last| last.symbol == symbol);
            let name = same.map_or_else(|| demangle(&symbol), |last| last.name.clone());
            let form = if arch.code == Code::Real { "sm" } else { "compute" };
            let (arch, resources) =
                (format!("{form}_{}", arch.name()), resources.unwrap_or_default());
            kernels.push(Kernel { name, symbol, arch, resources });
        }
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        kernels
    }
}

fn unpack<'a>(image: &Image<'a>) -> Option<Cow<'a, [u8]>> {
    let Some((packing, length)) = image.packing else { return Some(image.bytes.into()) };
    let length = Some(length).filter(|length| *length <= LARGEST_IMAGE)?;
    let mut bytes = Vec::new();
    match packing {
        Packing::Lz4 => {
            bytes = lz4_flex::block::decompress(image.bytes, length.try_into().ok()?).ok()?
        }
        Packing::Zstd => {
            StreamingDecoder::new(image.bytes).ok()?.take(length).read_to_end(&mut bytes).ok()?;
        }
    }
    Some(bytes.into())
}

fn demangle(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    // With separable code, nvcc puts a prefix before the name of a static kernel.
    let mangled = symbol.find("_Z").filter(|&at| at == 0 || symbol.starts_with("__nv_static_"));
    let parsed = mangled.and_then(|at| cpp_demangle::Symbol::new(&symbol[at..]).ok());
    parsed.and_then(|it| it.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.into())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
