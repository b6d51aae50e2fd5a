//! Which GPU architectures a built file has code for, read from the file itself.

use std::collections::BTreeSet;

use memchr::memmem;

use crate::{Code, CudaArch};

/// A fatbin starts with its magic number, its version and the size of its header.
const FATBIN: &[u8] = b"\x50\xed\x55\xba\x01\x00\x10\x00";
/// The flags of an image that say it is for `90a` or `100f`.
const SUFFIXES: [(u64, char); 2] = [(1 << 20, 'a'), (1 << 21, 'f')];
const PACKINGS: [(u64, Packing); 2] = [(1 << 13, Packing::Lz4), (1 << 15, Packing::Zstd)];
const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const ELF_MACHINE_CUDA: u64 = 190;

/// The code for one architecture in a fatbin.
pub struct Image<'a> {
    pub arch: CudaArch,
    pub kind: ImageKind,
    /// For PTX, that of its instruction set.
    pub version: [u64; 2],
    pub bytes: &'a [u8],
    /// How `bytes` are compressed, and their length once they are not.
    pub packing: Option<(Packing, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ImageKind {
    Cubin,
    Ptx,
    /// What a device link makes code from.
    Intermediate,
}

#[derive(Clone, Copy)]
pub enum Packing {
    Lz4,
    Zstd,
}

/// Of a cubin, of PTX, or of any file with fatbins in it. PTX counts as much as machine code.
pub fn architectures(bytes: &[u8]) -> BTreeSet<CudaArch> {
    if let Some(arch) = of_cubin(bytes).or_else(|| of_ptx(bytes)) {
        return [arch].into();
    }
    images(bytes).into_iter().map(|arch| CudaArch { code: Code::Default, ..arch }).collect()
}

/// Those in a file's fatbins: real for machine code, and virtual for what the driver compiles.
pub fn images(bytes: &[u8]) -> BTreeSet<CudaArch> {
    let code = |kind| if kind == ImageKind::Cubin { Code::Real } else { Code::Virtual };
    fatbins(bytes).flatten().map(|it| CudaArch { code: code(it.kind), ..it.arch }).collect()
}

/// The images of each fatbin in a file. A compile makes one, and the driver picks an image from each.
pub fn fatbins(bytes: &[u8]) -> impl Iterator<Item = Vec<Image<'_>>> {
    let mut end = 0;
    memmem::find_iter(bytes, FATBIN).filter_map(move |at| {
        let (images, length) = (at >= end).then(|| of_fatbin(&bytes[at..]))??;
        end = at + length;
        Some(images)
    })
}

/// Whether these are those that were asked for, whatever their suffixes and forms.
pub fn are_alike<'a>(
    built: impl IntoIterator<Item = &'a CudaArch>,
    asked: impl IntoIterator<Item = &'a CudaArch>,
) -> bool {
    BTreeSet::from_iter(built.into_iter().map(|arch| arch.number))
        == BTreeSet::from_iter(asked.into_iter().map(|arch| arch.number))
}

/// As in `80, 90a`.
pub fn list<'a>(archs: impl IntoIterator<Item = &'a CudaArch>) -> String {
    Vec::from_iter(BTreeSet::from_iter(archs).into_iter().map(|arch| arch.name())).join(", ")
}

/// Little-endian.
pub fn number(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    Some(bytes.get(at..at + size)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

fn arch(number: u64, suffix: Option<char>) -> Option<CudaArch> {
    Some(CudaArch { number: number.try_into().ok()?, suffix, code: Code::Default })
}

/// With its length. `None` where the magic number is only data.
fn of_fatbin(bytes: &[u8]) -> Option<(Vec<Image<'_>>, usize)> {
    let size = |bytes, at, width| usize::try_from(number(bytes, at, width)?).ok();
    let mut rest = bytes.get(16..)?.get(..size(bytes, 8, 8)?)?;
    let (mut images, length) = (Vec::new(), rest.len());
    while !rest.is_empty() {
        let (header, flags) = (size(rest, 4, 4).filter(|&it| it >= 48)?, number(rest, 40, 8)?);
        let suffix = SUFFIXES.into_iter().find(|(flag, _)| flags & flag != 0);
        let packing = PACKINGS.into_iter().find(|(flag, _)| flags & flag != 0);
        let (padded, next) = rest.get(header..)?.split_at_checked(size(rest, 8, 8)?)?;
        images.push(Image {
            arch: arch(number(rest, 28, 4)?, suffix.map(|(_, letter)| letter))?,
            kind: match number(rest, 0, 2)? {
                KIND_CUBIN => ImageKind::Cubin,
                KIND_PTX => ImageKind::Ptx,
                _ => ImageKind::Intermediate,
            },
            version: [number(rest, 26, 2)?, number(rest, 24, 2)?],
            bytes: if packing.is_some() { padded.get(..size(rest, 16, 4)?)? } else { padded },
            packing: packing.map(|(_, packing)| packing).zip(number(rest, 56, 8)),
        });
        rest = next;
    }
    Some((images, length))
}

/// The architecture is a byte of the ELF flags: the first, or from version 8 of the ABI the second.
pub fn of_cubin(bytes: &[u8]) -> Option<CudaArch> {
    if !bytes.starts_with(b"\x7fELF\x02") || number(bytes, 18, 2)? != ELF_MACHINE_CUDA {
        return None;
    }
    arch(number(bytes, 48 + usize::from(bytes[8] >= 8), 1)?, None)
}

pub fn of_ptx(bytes: &[u8]) -> Option<CudaArch> {
    let is_text =
        [&b"//"[..], b".version"].iter().any(|it| bytes.trim_ascii_start().starts_with(it));
    let start = is_text.then(|| memmem::find(bytes, b"\n.target "))?? + 9;
    let name = bytes[start..].split(|byte| b", \r\n".contains(byte)).next()?;
    str::from_utf8(name).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_damaged_file_is_no_reason_to_panic(
            start in prop::sample::select(vec![super::FATBIN, b"\x7fELF\x02", b"//\n.target "]),
            rest in prop::collection::vec(prop::sample::select(vec![0u8, 0, 0, 1, 64, 190, 255]), 0..200),
        ) {
            prop_assert!(super::architectures(&[start, &rest].concat()).len() <= 4);
        }
    }
}
