//! What ELF and Mach-O files need of the machine that loads them.

use std::collections::BTreeSet;

use gpukiln_base::Version;
use object::read::archive::ArchiveFile;
use object::read::elf::{Dyn, ElfFile64};
use object::read::macho::{FatArch, LoadCommandVariant, MachOFatFile32, MachOFile64};
use object::{Architecture, Endianness, Object, ObjectKind, elf};
use serde::Serialize;

const MAGICS: [&[u8]; 4] = [b"\x7fELF", b"!<arch>\n", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

/// Each version is the oldest that will do.
#[derive(Default, Serialize)]
pub struct HostCode {
    /// As in `linux x86_64`.
    pub platforms: BTreeSet<String>,
    pub glibc: Option<Version>,
    /// libstdc++'s two versions.
    pub glibcxx: Option<Version>,
    pub cxxabi: Option<Version>,
    pub macos: Option<Version>,
    /// The shared libraries that the loader must find.
    pub libraries: BTreeSet<String>,
}

impl HostCode {
    pub(super) fn may_start(bytes: &[u8]) -> bool {
        MAGICS.iter().any(|magic| bytes.starts_with(magic))
    }

    /// Adds a file's needs, and returns what kind of file it is.
    pub(super) fn read(&mut self, bytes: &[u8]) -> Option<&'static str> {
        let Ok(universal) = MachOFatFile32::parse(bytes) else { return self.read_slice(bytes) };
        let slices = universal.arches().iter().filter_map(|arch| arch.data(bytes).ok());
        slices.filter_map(|slice| self.read_slice(slice)).max()
    }

    fn read_slice(&mut self, bytes: &[u8]) -> Option<&'static str> {
        let Ok(archive) = ArchiveFile::parse(bytes) else { return self.read_image(bytes) };
        // A thin archive only names its objects.
        for member in archive.members() {
            let member = member.ok().filter(|it| !it.is_thin())?;
            self.read_image(member.data(bytes).ok()?);
        }
        Some("static library")
    }

    fn read_image(&mut self, bytes: &[u8]) -> Option<&'static str> {
        self.read_elf(bytes).or_else(|| self.read_macho(bytes))
    }

    fn read_elf(&mut self, bytes: &[u8]) -> Option<&'static str> {
        let file = ElfFile64::<Endianness>::parse(bytes).ok()?;
        let (endian, sections) = (file.endian(), file.elf_section_table());
        if let Some((entries, link)) = sections.dynamic(endian, bytes).ok()? {
            let strings = sections.strings(endian, bytes, link).ok()?;
            let needed = entries.iter().filter(|entry| entry.tag(endian) == elf::DT_NEEDED);
            self.libraries
                .extend(needed.filter_map(|it| it.string(endian, strings).ok()).map(text));
        }
        if let Some((mut needs, link)) = sections.gnu_verneed(endian, bytes).ok()? {
            let strings = sections.strings(endian, bytes, link).ok()?;
            while let Some((_, mut versions)) = needs.next().ok()? {
                while let Some(version) = versions.next().ok()? {
                    self.need(&text(version.name(endian, strings).ok()?));
                }
            }
        }
        // A position-independent program differs from a library only in having a loader.
        let has_loader = file.section_by_name(".interp").is_some();
        let kind = if has_loader { ObjectKind::Executable } else { file.kind() };
        Some(self.describe("linux", file.architecture(), kind))
    }

    /// `name` is that of a symbol version, as in `GLIBC_2.28`.
    fn need(&mut self, name: &str) {
        let (newest, number) = match name.split_once('_') {
            Some(("GLIBC", "ABI_DT_RELR")) => (&mut self.glibc, "2.36"),
            Some(("GLIBC", number)) => (&mut self.glibc, number),
            Some(("GLIBCXX", number)) => (&mut self.glibcxx, number),
            Some(("CXXABI", number)) => (&mut self.cxxabi, number),
            _ => return,
        };
        *newest = newest.take().max(number.parse().ok());
    }

    fn read_macho(&mut self, bytes: &[u8]) -> Option<&'static str> {
        let file = MachOFile64::<Endianness>::parse(bytes).ok()?;
        let (endian, mut commands) = (file.endian(), file.macho_load_commands().ok()?);
        while let Some(command) = commands.next().ok()? {
            let oldest = match command.variant().ok()? {
                LoadCommandVariant::Dylib(it) => {
                    self.libraries.insert(text(command.string(endian, it.dylib.name).ok()?));
                    continue;
                }
                LoadCommandVariant::BuildVersion(it, ..) => it.minos.get(endian),
                LoadCommandVariant::VersionMin(it) => it.version.get(endian),
                _ => continue,
            };
            let oldest = Version::new(&[oldest.major().into(), oldest.minor().into()]);
            self.macos = self.macos.take().max(Some(oldest));
        }
        Some(self.describe("macos", file.architecture(), file.kind()))
    }

    fn describe(&mut self, os: &str, processor: Architecture, kind: ObjectKind) -> &'static str {
        self.platforms.insert(format!("{os} {processor:?}").to_lowercase());
        match kind {
            ObjectKind::Executable => "program",
            ObjectKind::Relocatable => "object",
            _ => "shared library",
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
