//! Gives one section of an ELF object other contents, and moves what follows as the assembler would have.

use object::elf::{FileHeader64, SHT_NOBITS, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, pod};

use super::embedding::PROBING_ALIGNMENT;

/// The most that an assembler aligns a section's place in the file. Later binutils stop at 8.
const ALIGNMENT_LIMITS: [u64; 2] = [u64::MAX, 8];

/// A section, or the table of them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Piece {
    section: Option<usize>,
    offset: u64,
    /// In the file.
    size: u64,
    alignment: u64,
}

/// `None` unless the section holds the stand-in alone, and the file shows how it was laid out.
pub fn fill(object: &[u8], section: &str, data: &[u8]) -> Option<Vec<u8>> {
    let header = FileHeader64::<LE>::parse(object).ok().filter(|it| it.endian().is_ok())?;
    let table = header.sections(LE, object).ok()?;
    let (index, stand_in) = table.section_by_name(LE, section.as_bytes())?;
    let (first, padding) = stand_in.data(LE, object).ok()?.split_first()?;
    let alignment = padding.len() as u64 + 1;
    let is_alone =
        *first == 1 && padding.iter().all(|&byte| byte == 0) && alignment < PROBING_ALIGNMENT;

    let sections = table.enumerate().skip(1).map(|(index, it)| Piece {
        section: Some(index.0),
        offset: it.sh_offset(LE),
        size: if it.sh_type(LE) == SHT_NOBITS { 0 } else { it.sh_size(LE) },
        alignment: it.sh_addralign(LE).max(1),
    });
    let size = (table.len() * size_of::<SectionHeader64<LE>>()) as u64;
    let list = Piece { section: None, offset: header.e_shoff(LE), size, alignment: 8 };
    let mut pieces = Vec::from_iter(sections.chain([list]));
    pieces.sort_by_key(|piece| (piece.offset, piece.size > 0));
    let (before, old) = pieces.split_at(pieces.iter().position(|it| it.section == Some(index.0))?);
    let start = before.last().map(|piece| piece.offset + piece.size).filter(|_| is_alone)?;

    let wanted = [&[Piece { size: data.len() as u64, alignment, ..old[0] }], &old[1..]].concat();
    let limits = ALIGNMENT_LIMITS.into_iter().filter(|&limit| lay_out(old, start, limit) == old);
    let mut layouts = Vec::from_iter(limits.map(|limit| lay_out(&wanted, start, limit)));
    layouts.dedup();
    let [new] = &layouts[..] else { return None };

    let mut filled = object.get(..start as usize)?.to_vec();
    for (old, new) in old.iter().zip(new) {
        filled.resize(new.offset as usize, 0);
        let content = object.get(old.offset as usize..(old.offset + old.size) as usize);
        filled.extend_from_slice(if old.section == Some(index.0) { data } else { content? });
    }
    let list = new.iter().find(|piece| piece.section.is_none()).unwrap_or(&list).offset;
    pod::from_bytes_mut::<FileHeader64<LE>>(&mut filled).ok()?.0.e_shoff.set(LE, list);
    let headers: &mut [SectionHeader64<LE>] =
        pod::slice_from_bytes_mut(&mut filled[list as usize..], table.len()).ok()?.0;
    for piece in new {
        piece.section.inspect(|&index| headers[index].sh_offset.set(LE, piece.offset));
    }
    headers[index.0].sh_size.set(LE, data.len() as u64);
    headers[index.0].sh_addralign.set(LE, alignment);
    Some(filled)
}

fn lay_out(pieces: &[Piece], mut end: u64, alignment_limit: u64) -> Vec<Piece> {
    let place = |piece: &Piece| {
        let offset = end.next_multiple_of(piece.alignment.min(alignment_limit));
        end = offset + piece.size;
        Piece { offset, ..*piece }
    };
    pieces.iter().map(place).collect()
}
