//! What a built file holds and what it needs to run, read from its bytes alone.

mod audience;
mod cubin;
mod device_code;
mod host_code;

use std::fs::File;
use std::io::{self, Cursor, Read};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result, size};
use gpukiln_toolchains::compat::Releases;
use serde::Serialize;
use zip::ZipArchive;

pub use self::audience::{Audience, Gpu, Way};
pub use self::cubin::{Kernel, Resources};
use self::device_code::DeviceCode;
pub use self::host_code::HostCode;

/// A file, and each file in a wheel, is read into memory.
const LARGEST_FILE: u64 = 4 << 30;

#[derive(Serialize)]
pub struct Inspection {
    pub path: Utf8PathBuf,
    /// As in `shared library` or `wheel`.
    pub kind: &'static str,
    pub bytes: u64,
    /// The files in a wheel that have code.
    pub members: Vec<String>,
    #[serde(flatten)]
    pub host: HostCode,
    #[serde(flatten)]
    pub audience: Audience,
    /// In order of name, and then of architecture.
    pub kernels: Vec<Kernel>,
    /// How many pieces of device code are damaged, or in a form that is not known.
    pub unreadable: usize,
}

#[derive(Default)]
struct Reader {
    host: HostCode,
    device: DeviceCode,
    members: Vec<String>,
}

pub fn inspect(path: &Utf8Path, releases: &Releases) -> Result<Inspection> {
    let about = path.metadata().cannot("read", path)?;
    if !about.is_file() {
        return Err(Error::invalid(format!("{path} is not a regular file"))
            .hint("name the libraries or programs in it, as in `gpukiln inspect DIR/lib/*`"));
    }
    let bytes = File::open(path).and_then(|it| read_whole(it, about.len())).cannot("read", path)?;
    let mut reader = Reader::default();
    let kind = match bytes.starts_with(b"PK\x03\x04") {
        true => reader.read_wheel(&bytes).map(|()| Some("wheel")).cannot("read", path)?,
        false => reader.read(&bytes),
    };
    let kind = kind.ok_or_else(|| {
        Error::invalid(format!("{path} is not a built file that gpukiln knows, or it is damaged"))
            .hint("it reads 64-bit ELF and Mach-O files, archives, wheels, fatbins, cubins and PTX")
    })?;
    let Reader { host, device, members } = reader;
    Ok(Inspection {
        path: path.to_owned(),
        kind,
        bytes: about.len(),
        members,
        host,
        audience: Audience::of(&device, releases),
        unreadable: device.unreadable,
        kernels: device.into_kernels(),
    })
}

impl Reader {
    /// Returns what kind of file it is.
    fn read(&mut self, bytes: &[u8]) -> Option<&'static str> {
        self.device.read_alone(bytes).or_else(|| {
            let kind = self.host.read(bytes)?;
            self.device.read_embedded(bytes);
            Some(kind)
        })
    }

    fn read_wheel(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut archive = ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let (name, length, mut start) = (entry.name()?.to_string(), entry.size(), Vec::new());
            entry.by_ref().take(8).read_to_end(&mut start)?;
            let is_code = HostCode::may_start(&start) || DeviceCode::may_start(&start, &name);
            if is_code && self.read(&read_whole(start.chain(entry), length)?).is_some() {
                self.members.push(name);
            }
        }
        let file_name = |path: &str| path.rsplit('/').next().map(str::to_owned);
        let inside = Vec::from_iter(self.members.iter().map(|it| file_name(it)));
        self.host.libraries.retain(|name| !inside.contains(&file_name(name)));
        Ok(())
    }
}

/// `length` is what the file is said to have.
fn read_whole(file: impl Read, length: u64) -> io::Result<Vec<u8>> {
    if length > LARGEST_FILE {
        let limit = size::show(LARGEST_FILE);
        return Err(io::Error::other(format!("`inspect` reads files of up to {limit}")));
    }
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
