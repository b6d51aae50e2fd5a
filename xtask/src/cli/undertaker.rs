//! Ends the user's command if gpukiln is killed.
//!
//! The command must stay in our process group, to have the terminal. So a shell in a group of its
//! own waits for a pipe from us to close, which happens however gpukiln ends.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// gpukiln's hidden command for this.
pub const COMMAND: &str = "end-processes";

/// While this lives, the process and all that it has started die with gpukiln.
pub struct Undertaker(Child);

impl Undertaker {
    pub fn hire(id: u32) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read _ || exec "$@""#, "sh"]).arg(std::env::current_exe()?);
        shell.args([COMMAND, &id.to_string()]).process_group(0).current_dir("/");
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        _ = self.0.stdin.take().map(|mut pipe| pipe.write_all(b"\n"));
        _ = self.0.wait();
    }
}
