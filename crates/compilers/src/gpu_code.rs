//! Which GPU architectures a built file has code for, read from the file itself.

use std::collections::BTreeSet;

use memchr::memmem;

use crate::{Code, CudaArch};

/// A fatbin starts with its magic number, its version and the size of its header.
const FATBIN: &[u8] = b"\x50\xed\x55\xba\x01\x00\x10\x00";
/// The flags of an image that say it is for `90a` or `100f`.
const SUFFIXES: [(u64, char); 2] = [(1 << 20, 'a'), (1 << 21, 'f')];
const KIND_CUBIN: u64 = 2;
const ELF_MACHINE_CUDA: u64 = 190;

/// Of a cubin, of PTX, or of any file with fatbins in it. PTX counts as much as machine code.
pub fn architectures(bytes: &[u8]) -> BTreeSet<CudaArch> {
    if let Some(arch) = of_cubin(bytes).or_else(|| of_ptx(bytes)) {
        return [arch].into();
    }
    images(bytes).into_iter().map(|arch| CudaArch { code: Code::Default, ..arch }).collect()
}

/// Those in a file's fatbins: real for machine code, and virtual for what the driver compiles.
pub fn images(bytes: &[u8]) -> BTreeSet<CudaArch> {
    memmem::find_iter(bytes, FATBIN).filter_map(|at| of_fatbin(&bytes[at..])).flatten().collect()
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

fn number(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    Some(bytes.get(at..at + size)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

fn arch(number: u64, suffix: Option<char>) -> Option<CudaArch> {
    Some(CudaArch { number: number.try_into().ok()?, suffix, code: Code::Default })
}

/// `None` where the magic number is only data.
fn of_fatbin(bytes: &[u8]) -> Option<Vec<CudaArch>> {
    let mut images = bytes.get(16..)?.get(..number(bytes, 8, 8)?.try_into().ok()?)?;
    let mut archs = Vec::new();
    while !images.is_empty() {
        let (header, flags) =
            (number(images, 4, 4).filter(|&size| size >= 48)?, number(images, 40, 8)?);
        let suffix = SUFFIXES.into_iter().find(|(flag, _)| flags & flag != 0);
        let code = if number(images, 0, 2)? == KIND_CUBIN { Code::Real } else { Code::Virtual };
        let arch = arch(number(images, 28, 4)?, suffix.map(|(_, letter)| letter))?;
        archs.push(CudaArch { code, ..arch });
        images = images.get(header.checked_add(number(images, 8, 8)?)?.try_into().ok()?..)?;
    }
    Some(archs)
}

/// The architecture is a byte of the ELF flags: the first, or from version 8 of the ABI the second.
fn of_cubin(bytes: &[u8]) -> Option<CudaArch> {
    if !bytes.starts_with(b"\x7fELF\x02") || number(bytes, 18, 2)? != ELF_MACHINE_CUDA {
        return None;
    }
    arch(number(bytes, 48 + usize::from(bytes[8] >= 8), 1)?, None)
}

fn of_ptx(bytes: &[u8]) -> Option<CudaArch> {
    let start = memmem::find(bytes.strip_prefix(b"//")?, b"\n.target ")? + 2 + 9;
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
