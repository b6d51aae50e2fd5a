//! The seccomp filter that stops a thread's calls, and the descriptor on which they arrive.

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;
use std::time::Duration;

use libc::{seccomp_data, seccomp_notif, sock_filter};

use super::syscalls::{self, Call, Stopped};

/// `AUDIT_ARCH_X86_64` or `AUDIT_ARCH_AARCH64`.
const MACHINE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// Calls of x32 programs have numbers from here on.
const X32: u32 = 0x4000_0000;
/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the two sides take turns on one processor.
const TAKE_TURNS: u64 = 1;

pub struct Listener(OwnedFd);

pub enum Heard {
    Call(seccomp_notif),
    Nothing,
    /// No process is left that has the filter.
    End,
}

fn filter() -> Vec<sock_filter> {
    let op = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let jump =
        |test, value, if_so, if_not| op(libc::BPF_JMP | test | libc::BPF_K, value, if_so, if_not);
    let give = |action| op(libc::BPF_RET | libc::BPF_K, action, 0, 0);
    let (stop, allow) = (give(libc::SECCOMP_RET_USER_NOTIF), give(libc::SECCOMP_RET_ALLOW));

    let mut filter =
        vec![load(offset_of!(seccomp_data, arch)), jump(libc::BPF_JEQ, MACHINE, 1, 0), stop];
    filter.extend([load(offset_of!(seccomp_data, nr)), jump(libc::BPF_JGE, X32, 0, 1), stop]);
    // A ring opens files unseen. Programs that use one do without where the kernel has none.
    let refuse = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
    filter.extend([jump(libc::BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1), refuse]);
    for &(number, call) in syscalls::all() {
        let verdict = match call {
            // With an empty path it is `fstat`, of a file that we saw opened.
            Call::StatAt(flags) => vec![
                load(offset_of!(seccomp_data, args) + 8 * flags),
                jump(libc::BPF_JSET, libc::AT_EMPTY_PATH as u32, 0, 1),
                allow,
                stop,
            ],
            _ => vec![stop],
        };
        filter.push(jump(libc::BPF_JEQ, number as u32, 0, verdict.len() as u8));
        filter.extend(verdict);
    }
    filter.push(allow);
    filter
}

/// Before glibc first shrinks a thread's heap, it reads `/proc/sys/vm/overcommit_memory`, and holds the
/// heap's lock meanwhile. On a thread with the filter, that waits for a listener which may itself be
/// waiting for the lock. No heap is larger than this threshold, so none is shrunk; empty ones are still
/// given back.
fn keep_the_allocator_from_opening_files() {
    // SAFETY: this only sets a number, under the allocator's own lock.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}

impl Listener {
    /// Puts the filter on the calling thread alone, for good, and on whatever that starts. Nobody can
    /// release a call until the result has reached another thread, so pass it on without allocating.
    pub fn install() -> io::Result<Self> {
        static FILTER: LazyLock<Vec<sock_filter>> = LazyLock::new(|| {
            keep_the_allocator_from_opening_files();
            filter()
        });
        let program =
            libc::sock_fprog { len: FILTER.len() as u16, filter: FILTER.as_ptr().cast_mut() };
        let attempt = |flags: libc::c_ulong| {
            // Without the second flag, older kernels slow down all that the process computes.
            let flags = flags
                | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
                | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            // SAFETY: `program` describes a live filter, and a result is a new descriptor.
            match unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
            } {
                ..0 => Err(io::Error::last_os_error()),
                fd => Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) }),
            }
        };
        // Since Linux 5.19, a signal need not cut short a call that we are looking at.
        let install =
            || attempt(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| attempt(0));
        let fd = install().or_else(|_| {
            // SAFETY: this only sets a flag of the thread. It is the price of a filter without root.
            unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) };
            install()
        })?;
        // SAFETY: the request takes a number. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, TAKE_TURNS) };
        Ok(Self(fd))
    }

    pub fn hear(&self, patience: Duration) -> Heard {
        let mut wanted = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one live value.
        unsafe { libc::poll(&mut wanted, 1, patience.as_millis() as i32) };
        match wanted.revents {
            0 => Heard::Nothing,
            events if events & libc::POLLIN != 0 => self.next(),
            _ => Heard::End,
        }
    }

    /// Like [`Self::hear`] at half the cost, but it may wait for ever if no call comes.
    pub fn next(&self) -> Heard {
        // SAFETY: `seccomp_notif` is plain numbers, and is what the request fills.
        unsafe {
            let mut call: seccomp_notif = std::mem::zeroed();
            match libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
                0 => Heard::Call(call),
                _ => Heard::Nothing,
            }
        }
    }

    /// Lets the call go on. Returns whether it was still waiting.
    pub fn release(&self, call: &seccomp_notif) -> bool {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        // SAFETY: the pointer is to a live value of the type that the request takes.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) == 0 }
    }

    /// Leaves a process behind that releases every call for as long as there are any. Without one, a
    /// server that a step has started could open no file once we are gone.
    pub fn hand_over(self) {
        let fd = self.0.as_raw_fd();
        // SAFETY: the children make only system calls, and take no lock that another thread may hold.
        unsafe {
            match libc::fork() {
                0 if libc::fork() == 0 => {
                    libc::setsid();
                    libc::chdir(c"/".as_ptr());
                    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                        libc::signal(signal, libc::SIG_DFL);
                    }
                    // Our pipes and locks must end with us.
                    let most = libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 16) as i32;
                    (0..most).filter(|&other| other != fd).for_each(|other| _ = libc::close(other));
                    loop {
                        match self.hear(Duration::from_secs(3600)) {
                            Heard::Call(call) => _ = self.release(&call),
                            Heard::Nothing => {}
                            Heard::End => libc::_exit(0),
                        }
                    }
                }
                0 => libc::_exit(0),
                ..0 => {}
                child => _ = libc::waitpid(child, std::ptr::null_mut(), 0),
            }
        }
    }
}

/// `None` for a call of a 32-bit program, whose numbers are others.
pub fn decode(notice: &seccomp_notif) -> Option<(Call, Stopped)> {
    let known = syscalls::all().find(|(number, _)| *number == libc::c_long::from(notice.data.nr));
    let (_, call) = known.filter(|_| notice.data.arch == MACHINE)?;
    Some((*call, Stopped { thread: notice.pid, args: notice.data.args }))
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::sync::mpsc;
    use std::{env, hint, thread};

    use super::*;

    #[test]
    fn freeing_memory_makes_no_call_that_the_filter_stops() {
        // glibc reads its file once in a process, so this needs a process in which nothing else has run.
        if !env::args().any(|argument| argument == "--exact") {
            let mut again = Command::new(env::current_exe().unwrap());
            again.args(["--exact", thread::current().name().unwrap()]);
            let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
            return assert!(report.contains("ok. 1 passed"), "{report}");
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        let filtered = thread::spawn(move || {
            sender.send(Listener::install().unwrap()).unwrap();
            drop(hint::black_box(vec![vec![1u8; 1 << 16]; 100]));
        });
        let listener = receiver.recv().unwrap();
        while !filtered.is_finished() {
            assert!(!matches!(listener.hear(Duration::from_millis(10)), Heard::Call(_)));
        }
    }
}
