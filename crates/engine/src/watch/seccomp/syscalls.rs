//! The system calls that name files, and what each does with which argument.

use std::ffi::c_long;
use std::io;
use std::os::unix::ffi::OsStringExt;

use super::journal::{Access, Journal, Write};
use crate::watch::noise;

/// The arguments that hold a path: the descriptor of the folder that it starts at, if the call takes
/// one, and the text.
#[derive(Clone, Copy)]
pub struct Name(Option<usize>, usize);

const FIRST: Name = Name(None, 0);
const FIRST_AT: Name = Name(Some(0), 1);

#[derive(Clone, Copy)]
pub enum Call {
    Simple(Name, Access),
    /// Its flags follow the name.
    Open(Name),
    /// `openat2`, whose flags are behind a pointer.
    OpenHow,
    /// Its flags are in this argument.
    StatAt(usize),
    Rename(Name, Name),
    HardLink(Name, Name),
    List,
    Connect,
    /// Afterwards a path may not mean to the process what it means to us.
    LeavesSight,
}

const fn write(name: Name, write: Write) -> Call {
    Call::Simple(name, Access::Write(write))
}

const ON_EVERY_MACHINE: &[(c_long, Call)] = &[
    (libc::SYS_readlinkat, Call::Simple(FIRST_AT, Access::ReadLink)),
    (libc::SYS_openat, Call::Open(FIRST_AT)),
    (libc::SYS_newfstatat, Call::StatAt(3)),
    (libc::SYS_statx, Call::StatAt(2)),
    (libc::SYS_openat2, Call::OpenHow),
    (libc::SYS_faccessat, Call::Simple(FIRST_AT, Access::Probe)),
    (libc::SYS_faccessat2, Call::Simple(FIRST_AT, Access::Probe)),
    (libc::SYS_execve, Call::Simple(FIRST, Access::Run)),
    (libc::SYS_execveat, Call::Simple(FIRST_AT, Access::Run)),
    (libc::SYS_chdir, Call::Simple(FIRST, Access::Enter)),
    (libc::SYS_getdents64, Call::List),
    (libc::SYS_unlinkat, write(FIRST_AT, Write::Remove)),
    (libc::SYS_mkdirat, write(FIRST_AT, Write::MakeFolder)),
    (libc::SYS_mknodat, write(FIRST_AT, Write::Create)),
    (libc::SYS_symlinkat, write(Name(Some(1), 2), Write::Create)),
    (libc::SYS_truncate, write(FIRST, Write::Update)),
    (libc::SYS_fchmodat, write(FIRST_AT, Write::Update)),
    (libc::SYS_renameat2, Call::Rename(FIRST_AT, Name(Some(2), 3))),
    (RENAMEAT, Call::Rename(FIRST_AT, Name(Some(2), 3))),
    (libc::SYS_linkat, Call::HardLink(FIRST_AT, Name(Some(2), 3))),
    (libc::SYS_connect, Call::Connect),
    (libc::SYS_chroot, Call::LeavesSight),
    (libc::SYS_pivot_root, Call::LeavesSight),
    (libc::SYS_mount, Call::LeavesSight),
    (libc::SYS_move_mount, Call::LeavesSight),
    (libc::SYS_setns, Call::LeavesSight),
    (libc::SYS_open_by_handle_at, Call::LeavesSight),
];

/// The libc crate lacks this number on some targets.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

#[cfg(target_arch = "x86_64")]
const OLDER: &[(c_long, Call)] = &[
    (libc::SYS_readlink, Call::Simple(FIRST, Access::ReadLink)),
    (libc::SYS_open, Call::Open(FIRST)),
    (libc::SYS_stat, Call::Simple(FIRST, Access::Stat)),
    (libc::SYS_lstat, Call::Simple(FIRST, Access::StatLink)),
    (libc::SYS_access, Call::Simple(FIRST, Access::Probe)),
    (libc::SYS_getdents, Call::List),
    (libc::SYS_creat, write(FIRST, Write::Truncate)),
    (libc::SYS_unlink, write(FIRST, Write::Remove)),
    (libc::SYS_rmdir, write(FIRST, Write::Remove)),
    (libc::SYS_mkdir, write(FIRST, Write::MakeFolder)),
    (libc::SYS_mknod, write(FIRST, Write::Create)),
    (libc::SYS_symlink, write(Name(None, 1), Write::Create)),
    (libc::SYS_chmod, write(FIRST, Write::Update)),
    (libc::SYS_rename, Call::Rename(FIRST, Name(None, 1))),
    (libc::SYS_link, Call::HardLink(FIRST, Name(None, 1))),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[(c_long, Call)] = &[];

pub fn all() -> impl Iterator<Item = &'static (c_long, Call)> {
    OLDER.iter().chain(ON_EVERY_MACHINE)
}

/// A call that is waiting for us.
pub struct Stopped {
    pub thread: u32,
    pub args: [u64; 6],
}

impl Stopped {
    pub fn note(&self, call: Call, journal: &mut Journal<'_>) {
        let failure = self.try_to_note(call, journal).err().map(|error| error.kind());
        // Any other failure is one that the call will have as well.
        if failure == Some(io::ErrorKind::PermissionDenied) {
            journal.doubt("it runs a program that may not be watched");
        }
    }

    fn try_to_note(&self, call: Call, journal: &mut Journal<'_>) -> io::Result<()> {
        let mut note = |name, access| self.path(name, access).map(|it| journal.note(&it, access));
        match call {
            Call::Simple(name, access) => note(name, access)?,
            Call::Open(name) => note(name, opening(self.args[name.1 + 1]))?,
            Call::OpenHow => {
                let mut flags = [0; 8];
                self.read(self.args[2], &mut flags)?;
                note(FIRST_AT, opening(u64::from_ne_bytes(flags)))?;
            }
            Call::StatAt(flags) => match self.args[flags] as i32 & libc::AT_SYMLINK_NOFOLLOW {
                0 => note(FIRST_AT, Access::Stat)?,
                _ => note(FIRST_AT, Access::StatLink)?,
            },
            Call::Rename(from, to) => {
                note(from, Access::Write(Write::Remove))?;
                note(to, Access::Write(Write::Create))?;
            }
            Call::HardLink(from, to) => {
                note(from, Access::Open)?;
                note(to, Access::Write(Write::Create))?;
            }
            Call::List => journal.note(&self.behind(Some(self.args[0] as i32))?, Access::List),
            Call::Connect => journal.trace.has_connected |= self.reaches_a_server()?,
            Call::LeavesSight => journal.doubt("it runs in a container of its own"),
        }
        Ok(())
    }

    /// The absolute path that a name stands for.
    fn path(&self, Name(start, text): Name, access: Access) -> io::Result<Vec<u8>> {
        let text = self.text(self.args[text])?;
        let folder = start.map(|at| self.args[at] as i32).filter(|&fd| fd != libc::AT_FDCWD);
        let below = |folder, rest: &[u8]| Ok([&self.behind(folder)?[..], b"/", rest].concat());
        if let Some(rest) = text.strip_prefix(b"/proc/self/cwd/") {
            return below(None, rest);
        }
        let descriptor = text.strip_prefix(b"/proc/self/fd/").or(text.strip_prefix(b"/dev/fd/"));
        match descriptor.and_then(|number| str::from_utf8(number).ok()?.parse().ok()) {
            Some(number) if access != Access::ReadLink => self.behind(Some(number)),
            _ if text.starts_with(b"/") => Ok(text),
            _ if text.is_empty() => self.behind(folder),
            _ => below(folder, &text),
        }
    }

    /// The path behind a descriptor, or else the working folder.
    fn behind(&self, descriptor: Option<i32>) -> io::Result<Vec<u8>> {
        let link = descriptor.map_or("cwd".into(), |number| format!("fd/{number}"));
        let path = std::fs::read_link(format!("/proc/{}/{link}", self.thread))?;
        // A pipe has no path.
        let is_file = path.is_absolute();
        is_file.then(|| path.into_os_string().into_vec()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn text(&self, address: u64) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            // The page after the one that holds its end may not be there.
            let at = address + text.len() as u64;
            let piece = &mut [0; 512][..(4096 - at % 4096).min(512) as usize];
            self.read(at, piece)?;
            let end = memchr::memchr(0, piece);
            text.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
        Err(io::ErrorKind::InvalidFilename.into())
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let there = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: `here` describes a live buffer, and the kernel checks `there`.
        match unsafe { libc::process_vm_readv(self.thread.cast_signed(), &here, 1, &there, 1, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    fn reaches_a_server(&self) -> io::Result<bool> {
        let address = &mut [0; size_of::<libc::sockaddr_un>()];
        let length = (self.args[2] as usize).min(address.len());
        self.read(self.args[1], &mut address[..length])?;
        let name = address[2..].split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(match i32::from(u16::from_ne_bytes([address[0], address[1]])) {
            libc::AF_UNIX => !noise::is_of_the_machine(&String::from_utf8_lossy(name)),
            family => family != libc::AF_NETLINK,
        })
    }
}

fn opening(flags: u64) -> Access {
    let flags = flags as i32;
    let has = |wanted| flags & wanted == wanted;
    match flags & libc::O_ACCMODE {
        // This names the folder, and the file has no name until it is linked.
        _ if has(libc::O_TMPFILE) => Access::Probe,
        _ if has(libc::O_CREAT | libc::O_EXCL) => Access::Write(Write::Create),
        _ if has(libc::O_TRUNC) => Access::Write(Write::Truncate),
        _ if flags == libc::O_RDONLY | libc::O_CLOEXEC => Access::Load,
        libc::O_RDONLY if !has(libc::O_CREAT) => Access::Open,
        _ => Access::Write(Write::Update),
    }
}
