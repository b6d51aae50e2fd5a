//! Keeps a Mach-O file's ad-hoc signature true when its bytes are edited. Apple silicon kills a
//! process that loads a page whose hash is wrong.

use std::ops::Range;

use object::read::macho::{LoadCommandVariant, MachOFile64};
use object::{BigEndian, Endianness, macho};
use sha2::{Digest, Sha256};

/// Hashes every page again. An ad-hoc signature is no more than those hashes, so it takes no key.
/// Any other kind of file, and one without a signature, stays as it is.
pub fn refresh(file: &mut [u8]) {
    for (page, slot) in pages(file).unwrap_or_default() {
        let hash = file.get(page).map(Sha256::digest);
        if let Some((hash, slot)) = hash.zip(file.get_mut(slot..slot + Sha256::output_size())) {
            slot.copy_from_slice(&hash);
        }
    }
}

/// Each signed page, and where its SHA-256 stands. macOS reads no weaker hash beside that one.
fn pages(file: &[u8]) -> object::Result<Vec<(Range<usize>, usize)>> {
    let parsed = MachOFile64::<Endianness>::parse(file)?;
    let (endian, mut commands) = (parsed.endian(), parsed.macho_load_commands()?);
    let mut pages = Vec::new();
    while let Some(command) = commands.next()? {
        let (macho::LC_CODE_SIGNATURE, LoadCommandVariant::LinkeditData(signature)) =
            (command.cmd(), command.variant()?)
        else {
            continue;
        };
        let mut blobs = signature.code_signature(endian, file)?.blobs();
        while let Some(blob) = blobs.next()? {
            let Some(directory) = blob.code_directory()? else { continue };
            let header = directory.header();
            if header.hash_type != macho::CS_HASHTYPE_SHA256 {
                continue;
            }
            let offsets =
                [signature.dataoff.get(endian), blob.offset(), header.hash_offset.get(BigEndian)];
            let first_slot: usize = offsets.iter().map(|&offset| offset as usize).sum();
            let end = file.len().min(directory.code_limit() as usize);
            let size = 1 << header.page_size.min(30);
            let slots = (first_slot..).step_by(Sha256::output_size());
            pages.extend(
                (0..end).step_by(size).map(|start| start..end.min(start + size)).zip(slots),
            );
        }
    }
    Ok(pages)
}
