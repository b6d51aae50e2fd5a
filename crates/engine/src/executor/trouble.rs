//! Tells when the machine, and not the source, made a command fail.

use std::io;
use std::os::unix::process::ExitStatusExt;

use errno::Errno;
use gpukiln_base::process::Finished;

use crate::habits::Habits;

/// Errors that are the machine's and not the source's. A tool says them in the system's words.
const SHORTAGES: &[i32] = &[
    libc::ENOSPC,
    libc::EDQUOT,
    libc::EFBIG,
    libc::ENOMEM,
    libc::EMFILE,
    libc::ENFILE,
    libc::EAGAIN,
    libc::EIO,
    libc::EROFS,
    libc::EACCES,
];

pub fn lacked_memory(finished: &Finished, habits: &Habits) -> bool {
    let was_killed = finished.status.signal() == Some(libc::SIGKILL)
        || finished.status.code() == Some(128 + libc::SIGKILL);
    was_killed
        || !finished.status.success()
            && habits.out_of_memory.iter().any(|sign| finished.log.contains(sign))
}

/// The words in a log that say that the machine let the command down.
pub fn sign_in(log: &str, habits: &Habits) -> Option<String> {
    let shortages = SHORTAGES.iter().map(|&number| Errno(number).to_string());
    let signs = shortages.chain(habits.breakdowns.iter().map(|it| it.to_string()));
    // A diagnostic quotes source lines, indented, and those may say anything.
    let said: Vec<&str> =
        log.lines().filter(|line| !line.starts_with(char::is_whitespace)).collect();
    signs.take_while(|_| !said.is_empty()).find(|sign| said.iter().any(|line| line.contains(sign)))
}

/// A line that just fits is too long once the tool has added its own arguments and passed it on.
pub fn was_too_long(ended: Result<&Finished, &io::Error>) -> bool {
    match ended {
        Ok(ran) => !ran.status.success() && ran.log.contains(&Errno(libc::E2BIG).to_string()),
        Err(error) => error.kind() == io::ErrorKind::ArgumentListTooLong,
    }
}
