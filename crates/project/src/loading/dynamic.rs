//! What the dynamic loader reads in an ELF or Mach-O file.

use std::fs::File;

use camino::Utf8Path;
use gpukiln_base::{IoContext, Os, Result};
use object::read::elf::{Dyn, ElfFile64};
use object::read::macho::{LoadCommandVariant, MachOFile64};
use object::{Endianness, ReadCache, elf};
use serde::{Deserialize, Serialize};

/// Libraries are named as they are looked for in the run paths. Those that are loaded by their
/// full paths are left out.
#[derive(Default, Serialize, Deserialize)]
pub struct Dynamic {
    /// `None` for a file that no loader reads.
    pub os: Option<Os>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub run_paths: Vec<String>,
}

impl Dynamic {
    pub fn of(path: &Utf8Path) -> Result<Self> {
        let file = ReadCache::new(File::open(path).cannot("read", path)?);
        Ok(read_elf(&file).or_else(|| read_macho(&file)).unwrap_or_default())
    }
}

fn read_elf(data: &ReadCache<File>) -> Option<Dynamic> {
    let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
    let (endian, sections) = (file.endian(), file.elf_section_table());
    let (entries, strings) = sections.dynamic(endian, data).ok()??;
    let strings = sections.strings(endian, data, strings).ok()?;
    let values = |tag| {
        let tagged = entries.iter().filter(move |entry| entry.tag(endian) == tag);
        tagged.filter_map(move |entry| str::from_utf8(entry.string(endian, strings).ok()?).ok())
    };
    let run_path = values(elf::DT_RUNPATH).chain(values(elf::DT_RPATH)).take(1);
    Some(Dynamic {
        os: Some(Os::Linux),
        soname: values(elf::DT_SONAME).next().map(Into::into),
        needed: values(elf::DT_NEEDED).filter(|name| !name.contains('/')).map(Into::into).collect(),
        run_paths: run_path.flat_map(|list| list.split(':')).map(Into::into).collect(),
    })
}

fn read_macho(data: &ReadCache<File>) -> Option<Dynamic> {
    let file = MachOFile64::<Endianness, _>::parse(data).ok()?;
    let (endian, mut commands) = (file.endian(), file.macho_load_commands().ok()?);
    let mut dynamic = Dynamic { os: Some(Os::Macos), ..Dynamic::default() };
    while let Some(command) = commands.next().ok()? {
        let text = |text| str::from_utf8(command.string(endian, text).ok()?).ok();
        let name = |name| Some(text(name)?.strip_prefix("@rpath/")?.to_owned());
        match command.variant().ok()? {
            LoadCommandVariant::Dylib(library) => dynamic.needed.extend(name(library.dylib.name)),
            LoadCommandVariant::IdDylib(library) => dynamic.soname = name(library.dylib.name),
            LoadCommandVariant::Rpath(it) => {
                dynamic.run_paths.extend(text(it.path).map(Into::into))
            }
            _ => {}
        }
    }
    Some(dynamic)
}
