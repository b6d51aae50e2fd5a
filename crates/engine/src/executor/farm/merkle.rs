//! A parcel's tree as the API wants it: each folder is a message that names its entries by hash.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Probes, Result, Stamp, files, sealed};
use rustc_hash::FxHashMap;

use crate::parcel::{self, Entry};
use crate::remote::{BlobId, Content, Fault, Payload, api};

/// The hash of a larger program or library is remembered for all builds of the user.
const LARGE: u64 = 1 << 20;

type Hashed = Arc<OnceLock<Option<BlobId>>>;

/// Hashes each file once, however many steps need it.
pub struct Hasher {
    probes: Probes,
    known: Mutex<FxHashMap<(Utf8PathBuf, Stamp), Hashed>>,
}

impl Hasher {
    pub fn new(probes: &Probes) -> Self {
        Self { probes: probes.clone(), known: Mutex::default() }
    }

    /// Returns the root, and adds it with all that is below it to `payloads`.
    pub fn tree(
        &self,
        tree: &BTreeMap<Utf8PathBuf, Entry>,
        payloads: &mut Vec<Payload>,
    ) -> Result<BlobId, Fault> {
        // Paths compare part by part, so each list of a folder comes out sorted by name.
        let mut folders: BTreeMap<&Utf8Path, api::Directory> = BTreeMap::new();
        for (path, entry) in tree {
            let name = path.file_name().unwrap_or_default().to_owned();
            let parent = path.parent().unwrap_or(path);
            let (payload, is_executable) = match entry {
                Entry::Folder => {
                    folders.entry(path).or_default();
                    continue;
                }
                Entry::Link(target) => {
                    let link =
                        api::SymlinkNode { name, target: target.to_string(), ..Default::default() };
                    folders.entry(parent).or_default().symlinks.push(link);
                    continue;
                }
                Entry::Blank => (Payload::bytes(vec![]), false),
                Entry::File(source) => (self.file(source, false)?, false),
                Entry::Program(source) => (self.file(source, true)?, true),
            };
            let digest = Some(payload.id.to_api());
            let file = api::FileNode { name, digest, is_executable, ..Default::default() };
            folders.entry(parent).or_default().files.push(file);
            payloads.push(payload);
        }
        // The last is never the parent of another.
        while let Some((path, mut folder)) = folders.pop_last() {
            folder.directories.reverse();
            let payload = Payload::message(&folder);
            let id = payload.id;
            payloads.push(payload);
            let Some((parent, name)) = path.parent().zip(path.file_name()) else { return Ok(id) };
            let node = api::DirectoryNode { name: name.into(), digest: Some(id.to_api()) };
            folders.entry(parent).or_default().directories.push(node);
        }
        Ok(BlobId::of(&[]))
    }

    fn file(&self, path: &Utf8Path, is_lasting: bool) -> Result<Payload, Fault> {
        let Some(stamp) = Stamp::of(path) else {
            return Ok(Payload { id: read_receipt(path)?, content: Content::Elsewhere });
        };
        let hash = || Ok((BlobId::of_file(path).cannot("read", path)?.1, vec![path.to_owned()]));
        let find = || match is_lasting && stamp.size > LARGE && stamp.is_settled() {
            true => self
                .probes
                .remember("blob", Fingerprint::default().add_value(&(path, stamp)), hash)
                .ok(),
            false => hash().ok().map(|(id, _)| id),
        };
        // An edit within the same tick of the clock would keep the stamp.
        let cell = match stamp.is_settled() {
            true => self.known.lock().unwrap().entry((path.into(), stamp)).or_default().clone(),
            false => Hashed::default(),
        };
        let id = cell.get_or_init(find).ok_or(Fault::Local)?;
        Ok(Payload { id, content: Content::File(path.into(), Some(stamp)) })
    }
}

/// `path` is the place of the file that was left at the server.
pub fn write_receipt(path: &Utf8Path, id: BlobId) -> Result<()> {
    files::write_atomically(&parcel::receipt_for(path), sealed::encode(&id))
}

pub fn read_receipt(path: &Utf8Path) -> Result<BlobId, Fault> {
    sealed::decode(&fs::read(parcel::receipt_for(path))?).ok_or(Fault::Local)
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn every_folder_lists_its_entries_in_the_order_of_their_bytes() {
        let paths = ["a/x", "a-b/x", "B/x", "é/x", "a.c/deep/x", "z", "a.h", "Z"];
        let tree = paths.map(|path| (path.into(), Entry::Blank)).into();
        let mut payloads = vec![];
        let root = Hasher::new(&Probes::new("/none".as_ref())).tree(&tree, &mut payloads).unwrap();
        let Some(Payload { id, content: Content::Bytes(bytes) }) = payloads.last() else {
            panic!()
        };
        let folder = api::Directory::decode(&bytes[..]).unwrap();
        assert_eq!(*id, root);
        let folders = Vec::from_iter(folder.directories.iter().map(|it| &it.name));
        assert_eq!(folders, ["B", "a", "a-b", "a.c", "é"]);
        assert_eq!(Vec::from_iter(folder.files.iter().map(|it| &it.name)), ["Z", "a.h", "z"]);
    }
}
