//! Lets what a new compiler links load beside an old libstdc++.
//!
//! The folder that this fills stands in for `-lstdc++`. What an old release has is still taken from
//! the shared library, so the process keeps one set of streams, locales and exceptions. Only what
//! later releases added is linked in, out of the compiler's own `libstdc++.a`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::mem::offset_of;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, IoContext, Question, Result, Variables, Version, files};
use gpukiln_compilers::render::words;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSymbol, elf};

use super::SONAME;
use crate::recipes::compiler_rules::BackportRules;

pub const PREFIX_NAME: &str = "backports";

const ARCHIVE: &str = "stdc++_backports";
const STREAMS: &str = include_str!("streams.cpp");
/// What [`STREAMS`] defines. The library's own would bring a second `std::cout` along.
const STREAMS_SYMBOL: &str = "_ZSt21ios_base_library_initv";
/// Raise it when the same compiler gives another folder.
const REVISION: u8 = 1;

type Elf<'a> = ElfFile64<'a, Endianness>;
type Names = BTreeSet<String>;

/// What the folder's name must tell, besides the compiler.
pub fn fingerprint(rules: &BackportRules) -> Fingerprint {
    let mut key = Fingerprint::default();
    key.add([REVISION]).add(STREAMS).add(format!("{rules:?}"));
    key
}

pub struct Generator<'a> {
    pub rules: &'a BackportRules,
    pub cxx: &'a Utf8Path,
    pub ar: &'a Utf8Path,
    pub env: &'a Variables,
}

impl Generator<'_> {
    pub fn generate(&self, folder: &Utf8Path) -> Result<()> {
        let (old, mut new) = self.exports(&self.library(SONAME)?.1)?;
        new.remove(STREAMS_SYMBOL);
        let work = folder.join("work");
        let mut objects = vec![self.compile_streams(&work)?];

        let (path, bytes) = self.library("libstdc++.a")?;
        let members = members(&bytes).map_err(|cause| unreadable(&path, cause))?;
        let mut homes = BTreeMap::new();
        for (name, member) in &members {
            for symbol in member.symbols().filter(is_offered).filter_map(|it| it.name().ok()) {
                homes.entry(symbol).or_insert(name);
            }
        }
        // Beside the new functions go the library's internals that they call.
        let (mut wanted, mut taken) = (Vec::from_iter(new), BTreeSet::new());
        while let Some(symbol) = wanted.pop() {
            let home = homes.get(&*symbol).filter(|_| !old.contains(&symbol));
            if let Some(name) = home.filter(|name| taken.insert(**name)) {
                let object = work.join(name);
                wanted.extend(self.cut(name, &members[*name], &old, &object)?);
                objects.push(object);
            }
        }

        objects[1..].sort();
        let mut args = words(["qcsD", folder.join(format!("lib{ARCHIVE}.a")).as_str()]);
        args.extend(objects.into_iter().map(String::from));
        self.run(self.ar, &args, "")?;
        // libgcc_s has newer symbols too, for the smallest floating-point types.
        let script = format!("GROUP ( -l{ARCHIVE} -lgcc -l:{SONAME} )\n");
        files::write_atomically(&folder.join("libstdc++.so"), script)?;
        files::remove_own(&work)
    }

    /// The symbols that the oldest library has, and those that came later.
    fn exports(&self, library: &[u8]) -> Result<(Names, Names)> {
        let read = || {
            let file = Elf::parse(library)?;
            let endian = file.endian();
            let versions = file.elf_section_table().versions(endian, library)?.unwrap_or_default();
            let (mut old, mut new) = (Names::new(), Names::new());
            for symbol in file.dynamic_symbols().filter(is_offered) {
                let index = versions.version_index(endian, symbol.index());
                if let Some(version) =
                    versions.version(index.index())?.filter(|_| !index.is_hidden())
                {
                    let is_new = self.is_new(&String::from_utf8_lossy(version.name()));
                    if is_new { &mut new } else { &mut old }.insert(symbol.name()?.to_owned());
                }
            }
            Ok((old, new))
        };
        read().map_err(|cause| unreadable(SONAME.as_ref(), cause))
    }

    fn is_new(&self, version: &str) -> bool {
        let numbered = version.split_once('_').and_then(|(family, number)| {
            Some((number.parse::<Version>().ok()?, self.rules.oldest.get(family)?))
        });
        numbered.is_some_and(|(number, oldest)| number > *oldest)
    }

    /// Writes a member without what is `old`, and returns the symbols that the rest needs.
    fn cut(&self, name: &str, member: &Elf<'_>, old: &Names, to: &Utf8Path) -> Result<Vec<String>> {
        let (endian, table) = (member.endian(), member.elf_symbol_table());
        let section = member.elf_section_table().section(table.section());
        let start = section.map_err(|cause| unreadable(to, cause))?.sh_offset(endian) as usize;
        let is_private = !self.rules.shared.iter().any(|shared| shared == name);
        let mut bytes = member.data().to_vec();
        let mut args = words(["-r", "-nostdlib", "-Wl,--gc-sections,--strip-debug"]);
        for symbol in member.symbols().filter(is_offered) {
            type Entry = elf::Sym64<Endianness>;
            let entry = &mut bytes[start + symbol.index().0 * size_of::<Entry>()..];
            let symbol = symbol.name().unwrap_or_default();
            if old.contains(symbol) {
                // With no section, value or size, the definition becomes a reference.
                entry[offset_of!(Entry, st_shndx)..size_of::<Entry>()].fill(0);
                let info = &mut entry[offset_of!(Entry, st_info)];
                *info = elf::STB_GLOBAL.0 << 4 | *info & 0xf;
            } else {
                args.extend(words(["-u", symbol]));
                if is_private {
                    entry[offset_of!(Entry, st_other)] = elf::STV_HIDDEN.0;
                }
            }
        }
        let whole = to.with_extension("whole.o");
        files::write_atomically(&whole, bytes)?;
        args.extend(words([whole.as_str(), "-o", to.as_str()]));
        self.run(self.cxx, &args, "")?;

        let bytes = fs::read(to).cannot("read", to)?;
        let rest = Elf::parse(&*bytes).map_err(|cause| unreadable(to, cause))?;
        let needed = rest.symbols().filter(ObjectSymbol::is_undefined);
        Ok(needed.filter_map(|symbol| symbol.name().ok().map(String::from)).collect())
    }

    fn compile_streams(&self, work: &Utf8Path) -> Result<Utf8PathBuf> {
        let object = work.join("streams.o");
        files::create_parent(&object)?;
        let args = words(["-O2", "-fPIC", "-x", "c++", "-c", "-", "-o", object.as_str()]);
        self.run(self.cxx, &args, STREAMS).map(|_| object)
    }

    /// The compiler's own copy, and its contents.
    fn library(&self, name: &str) -> Result<(Utf8PathBuf, Vec<u8>)> {
        let path = self.run(self.cxx, &[format!("-print-file-name={name}")], "")?;
        let path = Utf8PathBuf::from(path.trim_end());
        fs::read(&path).cannot("read", &path).map(|bytes| (path, bytes))
    }

    fn run(&self, program: &Utf8Path, args: &[String], stdin: &str) -> Result<String> {
        let answer = Question { program, args, env: self.env, stdin }.ask()?;
        match answer.success {
            true => Ok(answer.stdout),
            false => Err(Error::failed(format!("{program} failed on libstdc++'s backports"))
                .with_log(answer.stderr)),
        }
    }
}

fn members(archive: &[u8]) -> object::Result<BTreeMap<String, Elf<'_>>> {
    let members = ArchiveFile::parse(archive)?.members().map(|member| {
        let member = member?;
        Ok((String::from_utf8_lossy(member.name()).into(), Elf::parse(member.data(archive)?)?))
    });
    members.collect()
}

fn is_offered<'a>(symbol: &impl ObjectSymbol<'a>) -> bool {
    symbol.is_global() && !symbol.is_undefined()
}

fn unreadable(path: &Utf8Path, cause: object::Error) -> Error {
    Error::failed(format!("cannot read {path}: {cause}"))
        .hint("remove the damaged compiler with `gpukiln toolchain remove`, and build again")
}
