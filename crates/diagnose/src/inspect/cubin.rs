//! The kernels of a cubin, and what each takes of a GPU.
//!
//! NVIDIA does not document this format. The tests compare every figure with what ptxas reports.

use std::collections::HashMap;

use gpukiln_base::Version;
use gpukiln_compilers::CudaArch;
use gpukiln_compilers::gpu_code::number;
use memchr::memmem;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};
use serde::Serialize;

/// In a symbol's `st_other`, it marks a kernel.
const ENTRY: u8 = 0x10;

// Attributes in the `.nv.info` sections.
const FRAME_SIZE: u8 = 0x11;
const MIN_STACK_SIZE: u8 = 0x12;
const REGISTER_COUNT: u8 = 0x2f;
const ANNOTATIONS: u8 = 0x55;
/// The one format of attribute that has a length, and not a value, in its header.
const SIZED: u8 = 4;
/// The kind of annotation that marks an instruction as a spill.
const SPILL: u64 = 1;
const STORE_LOCAL: u128 = 0x387;
const LOAD_LOCAL: u128 = 0x983;

/// From sm_90 on, a linked kernel's shared memory starts with this much for the driver.
const RESERVED_SHARED: u64 = 1024;

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub symbol: String,
    /// As in `sm_86`, or `compute_86` for one that is only PTX.
    pub arch: String,
    #[serde(flatten)]
    pub resources: Resources,
}

/// All but `registers` are bytes. `None` where the file does not say.
#[derive(Default, Serialize)]
pub struct Resources {
    pub registers: Option<u64>,
    pub spill_stores: Option<u64>,
    pub spill_loads: Option<u64>,
    /// For each thread. Spills go there.
    pub stack: Option<u64>,
    /// For each block, without what a launch adds.
    pub shared: Option<u64>,
    pub size: Option<u64>,
}

pub struct Cubin {
    pub toolkit: Option<Version>,
    /// The `a` of `90a`, as far as the file says.
    pub suffix: Option<char>,
    /// It has a function or a variable.
    pub has_code: bool,
    pub kernels: Vec<(String, Resources)>,
}

impl Cubin {
    pub fn read(bytes: &[u8], arch: CudaArch) -> Option<Self> {
        let header = elf::FileHeader64::<LE>::parse(bytes).ok()?;
        let table = header.sections(LE, bytes).ok()?;
        let named = table.iter().filter_map(|it| Some((table.section_name(LE, it).ok()?, it)));
        let sections = HashMap::<&[u8], _>::from_iter(named);
        let section = |start: &str, name: &[u8]| sections.get(&*[start.as_bytes(), name].concat());
        let data = |start: &str, name: &[u8]| {
            section(start, name).and_then(|it| it.data(LE, bytes).ok()).unwrap_or_default()
        };
        // Each of these is a symbol's index and a value.
        let facts = HashMap::<_, _>::from_iter(
            attributes(data(".nv.info", b""))
                .filter_map(|(id, value)| Some(((id, number(value, 0, 4)?), number(value, 4, 4)?))),
        );
        let tools = data(".note.nv.tkinfo", b"");
        let toolkit = toolkit(number(bytes, 20, 4)?, tools);
        let marks_spills = toolkit.as_ref().is_some_and(|it| *it >= Version::new(&[12, 9]));
        let is_linked = header.e_type(LE) == elf::ET_EXEC;
        let reserved = if arch.number >= 90 && is_linked { RESERVED_SHARED } else { 0 };

        let symbols = table.symbols(LE, bytes, elf::SHT_SYMTAB).ok()?;
        let mut kernels = Vec::new();
        for (symbol, index) in symbols.iter().zip(0..) {
            if symbol.st_other().0 & ENTRY == 0 || symbol.is_undefined(LE) {
                continue;
            }
            let name = symbols.symbol_name(LE, symbol).ok()?;
            let fact = |id| facts.get(&(id, index)).copied();
            let Some(text) = section(".text.", name) else { continue };
            // With recursion, the whole stack's size is not known.
            let stack =
                fact(MIN_STACK_SIZE).filter(|it| *it != u64::from(u32::MAX)).max(fact(FRAME_SIZE));
            let spills = spills(data(".nv.info.", name), data(".text.", name));
            let is_told = spills != [0; 2] || stack == Some(0) || marks_spills;
            let is_known = is_told && (arch.number >= 70 || stack == Some(0));
            let [spill_stores, spill_loads] = spills.map(|it| is_known.then_some(it));
            let shared = section(".nv.shared.", name).map_or(0, |it| it.sh_size(LE));
            let resources = Resources {
                registers: fact(REGISTER_COUNT).or(Some((text.sh_info(LE) >> 24).into())),
                spill_stores,
                spill_loads,
                stack,
                shared: Some(shared.checked_sub(reserved).unwrap_or(shared)),
                size: Some(text.sh_size(LE)),
            };
            kernels.push((String::from_utf8_lossy(name).into_owned(), resources));
        }
        let has_code =
            sections.keys().any(|it| it.starts_with(b".text.") || it.starts_with(b".nv.global"));
        Some(Self { toolkit, has_code, suffix: suffix(bytes, tools), kernels })
    }
}

/// The attributes that have a value of some length, by their ids.
fn attributes(mut info: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[format, id, low, high], rest) = info.split_first_chunk()?;
        let length = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        let value;
        (value, info) = rest.split_at_checked(length.into())?;
        Some((id, value))
    })
}

/// The bytes that a kernel's spills store and load. An instruction has 128 bits from sm_70 on.
fn spills(info: &[u8], code: &[u8]) -> [u64; 2] {
    let lists = attributes(info).filter(|(id, _)| *id == ANNOTATIONS);
    let marks =
        lists.flat_map(|(_, list)| list.chunks(8)).filter(|it| number(it, 0, 4) == Some(SPILL));
    let instructions = marks.filter_map(|mark| {
        Some(u128::from_le_bytes(
            *code.get(usize::try_from(number(mark, 4, 4)?).ok()?..)?.first_chunk()?,
        ))
    });
    let mut totals = [0; 2];
    for instruction in instructions {
        let width = [1, 1, 2, 2, 4, 8, 16, 0][(instruction >> 73 & 7) as usize];
        match instruction & 0xfff {
            STORE_LOCAL => totals[0] += width,
            LOAD_LOCAL => totals[1] += width,
            _ => {}
        }
    }
    totals
}

/// Older cubins have the release in the ELF header, as 129, and newer ones in a note.
fn toolkit(header_version: u64, tools: &[u8]) -> Option<Version> {
    if header_version > 1 {
        return Some(Version::new(&[header_version / 10, header_version % 10]));
    }
    Version::leading(after(tools, "release ")?)
}

fn suffix(bytes: &[u8], tools: &[u8]) -> Option<char> {
    /// In the ELF flags of the older form.
    const ONE_CHIP: u64 = 0x800;
    match after(tools, "-arch ") {
        Some(arch) => arch.parse::<CudaArch>().ok()?.suffix,
        None => (bytes[8] < 8 && number(bytes, 48, 4)? & ONE_CHIP != 0).then_some('a'),
    }
}

/// The word that follows `start`.
fn after<'a>(note: &'a [u8], start: &str) -> Option<&'a str> {
    let rest = &note[memmem::find(note, start.as_bytes())? + start.len()..];
    str::from_utf8(rest.split(|byte| b" ,\0".contains(byte)).next()?).ok()
}
