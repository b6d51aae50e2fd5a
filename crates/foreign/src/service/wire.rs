//! What a client and the server say to each other: one order, and one answer.

use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Variables, sealed};
use rustix::fs::Mode;
use rustix::process::{Resource, geteuid, getrlimit, umask};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::launcher::Reply;

/// Far more than a command line, or a compiler's messages.
const LONGEST_MESSAGE: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub standing: Standing,
    pub words: Vec<String>,
    pub variables: Variables,
    pub cwd: Utf8PathBuf,
    /// Tells the client's folder from one of the same name outside its container.
    pub cwd_identity: Option<(u64, u64)>,
    pub has_terminal: bool,
    pub process: u32,
}

/// `None` sends the client off to do without the server.
pub type Answer = Option<Reply>;

/// What a compiler inherits besides its variables. The server's children must get the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    version: String,
    user: u32,
    umask: u32,
    limits: [Option<u64>; 4],
    root: Option<(u64, u64)>,
}

impl Standing {
    /// Reading the umask changes it for a moment, so no other thread may be making files.
    pub fn of_this_process() -> Self {
        let mask = umask(Mode::empty());
        umask(mask);
        let limits = [Resource::Stack, Resource::As, Resource::Cpu, Resource::Fsize];
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            user: geteuid().as_raw(),
            umask: mask.bits() as _,
            limits: limits.map(|resource| getrlimit(resource).current),
            root: identity("/".as_ref()),
        }
    }
}

pub fn identity(folder: &Utf8Path) -> Option<(u64, u64)> {
    folder.metadata().ok().map(|it| (it.dev(), it.ino()))
}

/// The connection stays open afterwards, as its end says that the other side has gone.
pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let bytes = sealed::encode(message);
    stream.write_all(&[&(bytes.len() as u64).to_le_bytes(), &bytes[..]].concat())
}

pub fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::with_capacity(16 << 10));
    stream.read_exact(&mut length)?;
    stream.take(u64::from_le_bytes(length).min(LONGEST_MESSAGE)).read_to_end(&mut bytes)?;
    sealed::decode(&bytes).ok_or(io::ErrorKind::InvalidData.into())
}
