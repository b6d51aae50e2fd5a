//! Reads Mach-O files, which cannot be run here, so that tests can assert what is in them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, LoadCommandVariant, MachHeader, MachOFatFile32, MachOFile64};
use object::{Architecture, BigEndian, Endianness, NameOrOrdinal, Object, macho};
use sha2::{Digest, Sha256};

/// A program, library or object file for one architecture.
#[derive(Debug, Default)]
pub struct Image {
    pub arch: &'static str,
    pub kind: &'static str,
    pub minimum_os: String,
    pub sdk: String,
    /// The install name, the compatibility version and the current version.
    pub id: Option<[String; 3]>,
    pub libraries: BTreeSet<String>,
    pub rpaths: Vec<String>,
    /// Symbols that it defines for others.
    pub exports: BTreeSet<String>,
    /// Undefined symbols, each with the library that it is bound to.
    pub imports: BTreeMap<String, String>,
    /// Whether it has an ad-hoc signature whose hashes match all that comes before it.
    pub is_signed: bool,
}

/// The one image in a file.
#[track_caller]
pub fn image(path: impl AsRef<Path>) -> Image {
    let [image] = images(path).try_into().expect("the file has one image");
    image
}

/// Every slice of a universal file and every member of an archive.
#[track_caller]
pub fn images(path: impl AsRef<Path>) -> Vec<Image> {
    let path = path.as_ref();
    match fs::read(path) {
        Ok(bytes) => unpack(&bytes).expect("the file is Mach-O"),
        Err(cause) => panic!("{}: {cause}", path.display()),
    }
}

fn unpack(bytes: &[u8]) -> object::Result<Vec<Image>> {
    let parts: object::Result<Vec<_>> = if let Ok(universal) = MachOFatFile32::parse(bytes) {
        universal.arches().iter().map(|slice| slice.data(bytes)).collect()
    } else if let Ok(archive) = ArchiveFile::parse(bytes) {
        archive.members().map(|member| member?.data(bytes)).collect()
    } else {
        return Ok(vec![read(bytes)?]);
    };
    let images: object::Result<Vec<_>> = parts?.into_iter().map(unpack).collect();
    Ok(images?.into_iter().flatten().collect())
}

fn read(bytes: &[u8]) -> object::Result<Image> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let file = MachOFile64::<Endianness>::parse(bytes)?;
    let endian = file.endian();
    let mut image = Image {
        arch: if file.architecture() == Architecture::Aarch64 { "arm64" } else { "x86_64" },
        kind: match file.macho_header().filetype(endian) {
            macho::MH_EXECUTE => "program",
            macho::MH_DYLIB => "dylib",
            macho::MH_BUNDLE => "bundle",
            _ => "object",
        },
        ..Image::default()
    };
    let mut commands = file.macho_load_commands()?;
    while let Some(command) = commands.next()? {
        match command.variant()? {
            LoadCommandVariant::IdDylib(id) => {
                image.id = Some([
                    text(command.string(endian, id.dylib.name)?),
                    id.dylib.compatibility_version.get(endian).to_string(),
                    id.dylib.current_version.get(endian).to_string(),
                ]);
            }
            LoadCommandVariant::Dylib(load) => {
                image.libraries.insert(text(command.string(endian, load.dylib.name)?));
            }
            LoadCommandVariant::Rpath(rpath) => {
                image.rpaths.push(text(command.string(endian, rpath.path)?));
            }
            LoadCommandVariant::BuildVersion(build, _) => {
                image.minimum_os = build.minos.get(endian).to_string();
                image.sdk = build.sdk.get(endian).to_string();
            }
            LoadCommandVariant::VersionMin(minimum) => {
                image.minimum_os = minimum.version.get(endian).to_string();
                image.sdk = minimum.sdk.get(endian).to_string();
            }
            LoadCommandVariant::LinkeditData(data) if command.cmd() == macho::LC_CODE_SIGNATURE => {
                image.is_signed = signature_holds(data, endian, bytes)?;
            }
            _ => {}
        }
    }
    for export in file.exports()? {
        if let NameOrOrdinal::Name(name) = export?.name() {
            image.exports.insert(text(name));
        }
    }
    for import in file.imports()? {
        let import = import?;
        if let NameOrOrdinal::Name(name) = import.name() {
            image.imports.insert(text(name), text(import.library()));
        }
    }
    Ok(image)
}

/// Checks what the kernel checks before it maps a page.
fn signature_holds(
    command: &macho::LinkeditDataCommand<Endianness>,
    endian: Endianness,
    bytes: &[u8],
) -> object::Result<bool> {
    let signed = &bytes[..command.dataoff.get(endian) as usize];
    let Some(blob) = command.code_signature(endian, bytes)?.blobs().next()? else {
        return Ok(false);
    };
    let Some(directory) = blob.code_directory()? else { return Ok(false) };
    let mut pages = (0..).zip(signed.chunks(1 << directory.header().page_size));
    Ok(directory.header().flags.get(BigEndian).contains(macho::CS_ADHOC)
        && directory.code_limit() == signed.len() as u64
        && pages.all(|(index, page)| directory.code_hash(index) == Ok(&Sha256::digest(page)[..])))
}
