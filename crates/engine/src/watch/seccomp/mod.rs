//! Watching through seccomp.
//!
//! A filter belongs to a thread, so each process is started from a thread of its own that has one.
//! gpukiln itself stays unfiltered, and needs no `fork` and no passing of descriptors.

mod journal;
mod listener;
mod syscalls;

use std::process::{Child, Command};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use gpukiln_base::process::{self, Finished, Group, Launch};

use self::journal::Journal;
use self::listener::{Heard, Listener};
use super::{Scope, Trace};

/// How long after a process has ended its children may take to be gone.
const GRACE: Duration = Duration::from_millis(500);

/// Tries all that watching takes, on a thread of our own.
pub fn check() -> Result<(), String> {
    let tracing = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if tracing.trim().parse().is_ok_and(|scope: u8| scope > 1) {
        return Err("kernel.yama.ptrace_scope keeps a process from reading its children".into());
    }
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || {
        _ = sender.send(Listener::install());
        knock();
    });
    let listener =
        receiver.recv().expect("the thread sends").map_err(|cause| match cause.kind() {
            io::ErrorKind::ResourceBusy => "something else is watching gpukiln itself".to_owned(),
            _ => format!("the kernel or the container refuses a seccomp listener ({cause})"),
        })?;
    let (mut is_readable, start) = (false, Instant::now());
    while start.elapsed() < 10 * GRACE {
        match listener.hear(GRACE) {
            Heard::Call(notice) => {
                let mut byte = [0];
                is_readable |= listener::decode(&notice).is_some_and(|(_, stopped)| {
                    let cwd = std::fs::read_link(format!("/proc/{}/cwd", stopped.thread));
                    stopped.read(c"/".as_ptr() as u64, &mut byte).is_ok() && cwd.is_ok()
                });
                if !listener.release(&notice) {
                    break;
                }
            }
            Heard::Nothing if is_readable && start.elapsed() > GRACE => break,
            Heard::Nothing => {}
            Heard::End if is_readable => return Ok(()),
            Heard::End => return Err("the container refuses `process_vm_readv` or /proc".into()),
        }
    }
    Err("it takes Linux 5.8 or later".into())
}

pub fn run(
    group: &Group,
    launch: &Launch,
    scope: &Scope,
    on_line: &dyn Fn(&str),
) -> io::Result<(Finished, Trace)> {
    let has_ended = &AtomicBool::new(false);
    thread::scope(|threads| {
        let (order, orders) = mpsc::channel::<Command>();
        let (report, reports) = mpsc::channel::<io::Result<Child>>();
        let (announce, announced) = mpsc::sync_channel(1);
        threads.spawn(move || {
            // SAFETY: `gettid` cannot fail.
            let id = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
            _ = announce.send(Listener::install().map(|listener| (listener, id)));
            orders.into_iter().for_each(|command| _ = report.send(process::spawn(command)));
            has_ended.store(true, SeqCst);
            knock();
        });
        let (listener, starter) = announced.recv().expect("the thread sends")?;
        let listening = threads.spawn(move || listen(listener, starter, scope, has_ended));
        let finished = group.watch(launch, on_line, |command| {
            _ = order.send(command);
            reports.recv().expect("the thread answers each order")
        });
        drop(order);
        let trace = listening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok((finished?, trace))
    })
}

/// Makes a call that the filter stops.
fn knock() {
    while std::fs::read_link("/").is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
}

/// Notes calls until no process is left. Those of the thread `starter` are our own, and its last
/// comes when the process has ended.
fn listen(listener: Listener, starter: u32, scope: &Scope, has_ended: &AtomicBool) -> Trace {
    let (mut journal, mut end) = (Journal::new(scope), None::<Instant>);
    while end.is_none_or(|end| end.elapsed() < GRACE) {
        let notice = match if end.is_none() { listener.next() } else { listener.hear(GRACE) } {
            Heard::Call(notice) => notice,
            Heard::Nothing => continue,
            Heard::End => return journal.finish(),
        };
        match listener::decode(&notice) {
            _ if notice.pid == starter => end = has_ended.load(SeqCst).then(Instant::now),
            Some((call, stopped)) => stopped.note(call, &mut journal),
            None => journal.doubt("it runs a 32-bit program"),
        }
        listener.release(&notice);
    }
    listener.hand_over();
    journal.doubt("it leaves a process running");
    journal.finish()
}
