//! Writes what stands in for one of the driver's libraries at link time: its name and its functions,
//! without any code.

use std::collections::BTreeSet;
use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Arch, Error, IoContext, Pattern, Result, files, text};
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use regex::Regex;

use crate::recipes::compiler_rules::Stub;

/// `folder` has the headers, and gets the stub in `lib/stubs`.
pub fn write(stub: &Stub, arch: Arch, folder: &Utf8Path) -> Result<()> {
    let mut headers = String::new();
    for header in Pattern::new(folder, &stub.headers)?.files(folder) {
        let path = folder.join(header);
        headers += &text::decode(&fs::read(&path).cannot("read", &path)?);
    }
    let mut functions = BTreeSet::new();
    for (pattern, template) in &stub.functions {
        let pattern = Regex::new(pattern).map_err(|cause| Error::invalid(cause.to_string()))?;
        for found in pattern.captures_iter(&headers) {
            let mut name = String::new();
            found.expand(template, &mut name);
            functions.insert(name);
        }
    }
    let stem = stub.soname.split('.').next().unwrap_or_default().replace('/', "");
    let library = library(&stub.soname, &functions, arch)
        .map_err(|cause| Error::failed(format!("cannot write a stub of {stem}: {cause}")))?;
    files::write_atomically(&folder.join(format!("lib/stubs/{stem}.so")), library)
}

fn library(
    soname: &str,
    functions: &BTreeSet<String>,
    arch: Arch,
) -> object::write::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut file = Writer::new(Endianness::Little, true, &mut bytes);
    file.reserve_file_header();
    let (text_name, text) = (file.add_section_name(b".text"), file.reserve_section_index());
    let soname = file.add_dynamic_string(soname.as_bytes());
    let names = Vec::from_iter(functions.iter().map(|it| file.add_dynamic_string(it.as_bytes())));
    file.reserve_null_dynamic_symbol_index();
    names.iter().for_each(|_| _ = file.reserve_dynamic_symbol_index());
    file.reserve_dynsym_section_index();
    file.reserve_dynstr_section_index();
    file.reserve_dynamic_section_index();
    file.reserve_shstrtab_section_index();
    file.reserve_dynsym();
    file.reserve_dynstr()?;
    file.reserve_dynamic(2);
    file.reserve_shstrtab()?;
    file.reserve_section_headers();

    let e_machine = match arch {
        Arch::X86_64 => elf::EM_X86_64,
        Arch::Aarch64 => elf::EM_AARCH64,
    };
    file.write_file_header(&FileHeader {
        e_type: elf::ET_DYN,
        e_machine,
        ..FileHeader::default()
    })?;
    file.write_null_dynamic_symbol();
    for name in names {
        file.write_dynamic_symbol(&Sym {
            section: Some(text.0),
            st_name: file.dynamic_string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_other: Default::default(),
            st_shndx: Default::default(),
            st_value: 0,
            st_size: 0,
        });
    }
    file.write_dynstr();
    file.write_align_dynamic();
    file.write_dynamic_string(elf::DT_SONAME, soname)?;
    file.write_dynamic(elf::DT_NULL, 0)?;
    file.write_shstrtab();
    file.write_null_section_header();
    file.write_section_header(&SectionHeader {
        sh_name: file.section_name_offset(Some(text_name)),
        sh_type: elf::SHT_NOBITS,
        sh_flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        sh_addralign: 4,
        ..SectionHeader::default()
    });
    file.write_dynsym_section_header(0, 1);
    file.write_dynstr_section_header(0);
    file.write_dynamic_section_header(0);
    file.write_shstrtab_section_header();
    Ok(bytes)
}
