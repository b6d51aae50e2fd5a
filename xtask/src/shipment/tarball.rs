//! Writes a `.tar.gz` whose bytes depend on nothing but its files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

use camino::{Utf8Path, Utf8PathBuf};
use flate2::Compression;
use flate2::write::GzEncoder;
use gpukiln_base::temporary::{self, Draft};
use gpukiln_base::{IoContext, Result, files};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

/// By their place below the archive's one folder.
pub type Members = BTreeMap<Utf8PathBuf, Member>;

pub enum Member {
    File(Utf8PathBuf),
    Link(Utf8PathBuf),
    Text(String),
}

pub fn sha256(path: &Utf8Path) -> Result<String> {
    let hash = || {
        let (mut reader, mut hasher) = (BufReader::new(File::open(path)?), Sha256::new());
        while let count @ 1.. = reader.fill_buf()?.len() {
            hasher.update(reader.buffer());
            reader.consume(count);
        }
        io::Result::Ok(hex::encode(hasher.finalize()))
    };
    hash().cannot("read", path)
}

/// As `sha256sum --check` reads them.
pub fn checksums(members: &Members) -> Result<String> {
    let mut lines = String::new();
    for (place, member) in members {
        let hash = match member {
            Member::File(path) => sha256(path)?,
            Member::Text(text) => hex::encode(Sha256::digest(text)),
            Member::Link(_) => continue,
        };
        let name = place.as_str().replace('\\', r"\\").replace('\n', r"\n");
        let mark = if name == place.as_str() { "" } else { "\\" };
        lines += &format!("{mark}{hash}  {name}\n");
    }
    Ok(lines)
}

/// `top` is the folder that holds all, and `time` the seconds since 1970.
pub fn write(path: &Utf8Path, top: &str, members: &Members, time: u64) -> Result<()> {
    temporary::sweep_beside(path);
    let draft = Draft::of(path).cannot("write", path)?;
    let fill = || {
        let mut archive =
            Builder::new(GzEncoder::new(BufWriter::new(draft.file()), Compression::default()));
        let folders = members.keys().flat_map(|place| place.ancestors().skip(1));
        for place in BTreeSet::from_iter(folders.chain(members.keys().map(AsRef::as_ref))) {
            append(&mut archive, &Utf8Path::new(top).join(place), members.get(place), time)?;
        }
        archive.into_inner()?.finish()?.flush()
    };
    fill().cannot("write", path)?;
    draft.finish(0o644).cannot("write", path)
}

/// No member makes a folder.
fn append(
    archive: &mut Builder<impl Write>,
    place: &Utf8Path,
    member: Option<&Member>,
    time: u64,
) -> io::Result<()> {
    let header = |kind, mode, size| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_mtime(time);
        header.set_uid(0);
        header.set_gid(0);
        header
    };
    match member {
        None => {
            archive.append_data(&mut header(EntryType::Directory, 0o755, 0), place, io::empty())
        }
        Some(Member::Link(to)) => {
            archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), place, to)
        }
        Some(Member::Text(text)) => {
            let mut header = header(EntryType::Regular, 0o644, text.len() as u64);
            archive.append_data(&mut header, place, text.as_bytes())
        }
        Some(Member::File(path)) => {
            let (file, mode) =
                (File::open(path)?, if files::is_executable(path) { 0o755 } else { 0o644 });
            archive.append_data(
                &mut header(EntryType::Regular, mode, file.metadata()?.len()),
                place,
                file,
            )
        }
    }
}
