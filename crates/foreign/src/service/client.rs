//! The compiler's side: hands its call to the pool, if there is one.

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::thread;

use camino::Utf8Path;
use gpukiln_base::process::POLL;
use gpukiln_base::{Env, temporary};
use rustix::io::{FdFlags, fcntl_setfd};

use super::POOL;
use super::wire::{self, Answer, Order, Standing};
use crate::launcher::{Reply, Rest};

/// The pool's reply, and the connection. While that is open, the pool counts what is left to the
/// compiler as one of its jobs, and keeps the objects of the link. A program that takes this
/// process's place inherits it.
pub fn ask(env: &Env, words: &[String], has_terminal: bool) -> Option<(Reply, UnixStream)> {
    let stream = connect(env.get(POOL)?.as_ref())?;
    let order = Order {
        standing: Standing::of_this_process(),
        words: words.to_vec(),
        variables: env.all().clone(),
        cwd: env.cwd.clone(),
        cwd_identity: wire::identity(".".as_ref()),
        has_terminal,
        process: std::process::id(),
    };
    wire::send(&stream, &order).ok()?;
    let reply = wire::receive::<Answer>(&stream).ok()??;
    if matches!(reply.rest, Rest::Compile | Rest::Link(_)) {
        fcntl_setfd(&stream, FdFlags::empty()).ok()?;
    }
    Some((reply, stream))
}

/// macOS refuses a connection while the queue is full, just as it does once the server has gone.
fn connect(socket: &Utf8Path) -> Option<UnixStream> {
    loop {
        match UnixStream::connect(socket) {
            Err(error)
                if error.kind() == ErrorKind::ConnectionRefused
                    && temporary::is_in_use(socket.parent()?) =>
            {
                thread::sleep(POLL);
            }
            result => return result.ok(),
        }
    }
}
