//! The CUDA and OpenCL devices that a program would find.
//!
//! Drivers are loaded in a child process: there they see the program's environment and not ours,
//! and one that crashes or hangs does no harm.

use std::fmt::{self, Display};

use gpukiln_base::{Error, IoContext, Question, Result, Variables, Version, files, words};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{cuda_driver, opencl_loader};

/// The hidden command whose output is that of [`Survey::answer`].
pub const COMMAND: &str = "survey-devices";

const PATIENCE_SECONDS: u32 = 120;

words! {
    /// What the child is asked for.
    Survey { Cuda = "cuda", OpenCl = "opencl" }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CudaDriver {
    /// The newest CUDA release that it supports.
    pub version: Version,
    /// Or why it has none; never empty.
    pub devices: Found<Vec<CudaDevice>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CudaDevice {
    pub name: String,
    /// As in `sm_86`.
    pub architecture: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenClDevice {
    pub platform: String,
    pub name: String,
    /// The largest work-group in which a kernel with a barrier runs.
    pub work_group_limit: u64,
}

/// Why the machine has no such thing. That is an answer, not an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Absent(pub String);

pub type Found<T> = Result<T, Absent>;

impl Display for Absent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The driver of a program whose whole environment is `env`.
pub fn cuda_driver(env: &Variables) -> Result<Found<CudaDriver>> {
    Survey::Cuda.ask(env)
}

/// The devices, at least one, of a program whose whole environment is `env`.
pub fn opencl_devices(env: &Variables) -> Result<Found<Vec<OpenClDevice>>> {
    Survey::OpenCl.ask(env)
}

impl Survey {
    /// The child's side: loads the driver into this process, and gives one line of JSON.
    pub fn answer(self) -> String {
        // SAFETY: it only starts a timer, whose signal ends the process.
        unsafe { libc::alarm(PATIENCE_SECONDS) };
        match self {
            Self::Cuda => serde_json::json!(cuda_driver::driver()).to_string(),
            Self::OpenCl => serde_json::json!(opencl_loader::devices()).to_string(),
        }
    }

    fn ask<T: DeserializeOwned>(self, env: &Variables) -> Result<Found<T>> {
        let program = files::utf8(std::env::current_exe().cannot("find", "this program")?)?;
        let args = [COMMAND.to_owned(), self.to_string()];
        let answer = Question { program: &program, args: &args, env, stdin: "" }.ask()?;
        // A driver may print lines of its own.
        answer.stdout.lines().find_map(|line| serde_json::from_str(line).ok()).ok_or_else(|| {
            Error::failed(format!("the {self} driver crashed or hung when asked for its devices"))
                .with_log(answer.stdout + &answer.stderr)
        })
    }
}
