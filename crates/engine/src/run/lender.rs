//! Lends jobs to another build system, as make does to its children.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use camino::Utf8Path;
use gpukiln_base::process::POLL;
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::executor::{Pool, Slot};

/// A jobserver whose tokens are slots of our pool that none of our own steps wants.
pub struct Lender<'a> {
    pool: &'a Pool,
    fifo: File,
    lent: Vec<Slot<'a>>,
}

impl<'a> Lender<'a> {
    pub fn new(pool: &'a Pool, path: &Utf8Path) -> io::Result<Self> {
        mkfifoat(CWD, path.as_std_path(), Mode::RUSR | Mode::WUSR)?;
        let fifo =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        Ok(Self { pool, fifo, lent: vec![] })
    }

    pub fn lend_during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let is_done = AtomicBool::new(false);
        self.balance();
        thread::scope(|scope| {
            let balancer = scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    thread::park_timeout(POLL);
                    self.balance();
                }
            });
            let result = work();
            is_done.store(true, Relaxed);
            balancer.thread().unpark();
            result
        })
    }

    fn balance(&mut self) {
        if self.pool.is_wanted() {
            if self.fifo.read(&mut [0]).is_ok_and(|count| count == 1) {
                self.lent.pop();
            }
            return;
        }
        while let Some(slot) = self.pool.spare().filter(|_| self.fifo.write_all(b"+").is_ok()) {
            self.lent.push(slot);
        }
    }
}
