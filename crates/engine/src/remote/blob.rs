//! Files and messages as a server names them: by their SHA-256 and their size.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Stamp};
use prost::Message;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Fault, api};

/// No step writes a larger file, so a server that announces one is wrong.
const LARGEST: u64 = 4 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId {
    pub sha256: [u8; 32],
    pub size: u64,
}

impl BlobId {
    pub fn of(bytes: &[u8]) -> Self {
        Self { sha256: Sha256::digest(bytes).into(), size: bytes.len() as u64 }
    }

    /// Also gives the hash that the local cache knows it by.
    pub fn of_file(path: &Utf8Path) -> io::Result<(Digest, Self)> {
        let mut sink = Hashing::new(io::sink());
        io::copy(&mut File::open(path)?, &mut sink)?;
        Ok(sink.finish())
    }

    /// Reads what a server has sent.
    pub fn from_api(digest: Option<&api::Digest>) -> Result<Self, Fault> {
        let read = |digest: &api::Digest| {
            let sha256 = hex::decode(&digest.hash).ok()?.try_into().ok()?;
            Some(Self { sha256, size: digest.size_bytes.try_into().ok()? })
        };
        digest.and_then(read).filter(Self::is_sound).ok_or(Fault::Damaged)
    }

    pub fn is_sound(&self) -> bool {
        self.size <= LARGEST
    }

    pub fn to_api(self) -> api::Digest {
        api::Digest { hash: self.hash(), size_bytes: self.size.cast_signed() }
    }

    pub fn hash(&self) -> String {
        hex::encode(self.sha256)
    }
}

/// As the name of a resource ends.
impl fmt::Display for BlobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "blobs/{}/{}", self.hash(), self.size)
    }
}

/// A blob that a server is to have.
pub struct Payload {
    pub id: BlobId,
    pub content: Content,
}

pub enum Content {
    Bytes(Vec<u8>),
    /// With the stamp that it had before it was hashed, if it may change.
    File(Utf8PathBuf, Option<Stamp>),
    /// Only the server ever had it.
    Elsewhere,
}

impl Payload {
    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self { id: BlobId::of(&bytes), content: Content::Bytes(bytes) }
    }

    pub fn message(message: &impl Message) -> Self {
        Self::bytes(message.encode_to_vec())
    }

    pub fn open(&self) -> Result<Box<dyn Read + Send>, Fault> {
        match &self.content {
            Content::Bytes(bytes) => Ok(Box::new(io::Cursor::new(bytes.clone()))),
            Content::File(path, stamp) if stamp.is_none() || *stamp == Stamp::of(path) => {
                Ok(Box::new(File::open(path)?.take(self.id.size)))
            }
            _ => Err(Fault::Local),
        }
    }
}

/// Names what passes through it, for the local cache and for the server.
pub struct Hashing<W> {
    inner: W,
    blake3: blake3::Hasher,
    sha256: Sha256,
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, blake3: blake3::Hasher::new(), sha256: Sha256::new() }
    }

    pub fn finish(self) -> (Digest, BlobId) {
        let sha256 = self.sha256.finalize().into();
        (self.blake3.finalize(), BlobId { sha256, size: self.blake3.count() })
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write_all(bytes)?;
        self.blake3.update(bytes);
        self.sha256.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
