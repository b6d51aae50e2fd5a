//! The ways to build a CUDA project, each as the commands that its users would type.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::Result;
use crate::bench::{Bench, code_flags, measure, write};

pub const TARGET: &str = "linux-cuda12";

#[derive(Clone, Copy)]
pub enum Contender {
    CMake(Help),
    Make(Help),
    /// `gpukiln build`, with one of its switches turned on, if any.
    Manifest(Option<&'static str>),
}

/// What stands between a build system and nvcc.
#[derive(Clone, Copy, PartialEq)]
pub enum Help {
    None,
    /// nvcc's own `--threads`.
    Threads,
    Launcher(&'static str),
    Exec,
}

/// A contender with a cache of its own, which starts empty.
pub struct Racer<'a> {
    bench: &'a Bench,
    contender: Contender,
    /// How gpukiln would call nvcc.
    nvcc: &'a [String],
    pub folder: Utf8PathBuf,
}

impl Contender {
    fn help(self) -> Help {
        match self {
            Self::CMake(help) | Self::Make(help) => help,
            Self::Manifest(_) => Help::None,
        }
    }

    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Manifest(_)) && self.help() != Help::Exec
    }
}

impl<'a> Racer<'a> {
    pub fn start(bench: &'a Bench, contender: Contender, nvcc: &'a [String]) -> Result<Self> {
        let racer = Self { bench, contender, nvcc, folder: bench.folder("racer")? };
        if contender.help() == Help::Launcher("sccache") {
            measure(racer.plain("sccache", &racer.folder).arg("--start-server"))?;
        }
        Ok(racer)
    }

    /// Chooses the architectures: machine code for each, and PTX for the last, as gpukiln does.
    pub fn configure(&self, dir: &Utf8Path, archs: &[&str]) -> Result<f64> {
        match self.contender {
            Contender::Manifest(_) => Ok(0.0),
            Contender::Make(_) => {
                let real = archs.iter().map(|it| format!("arch=compute_{it},code=sm_{it}"));
                let ptx = archs.last().map(|it| format!("arch=compute_{it},code=compute_{it}"));
                let flags = String::from_iter(real.chain(ptx).map(|it| format!(" -gencode {it}")));
                write(&dir.join("archs.mk"), &format!("GENCODE ={flags}\n")).map(|()| 0.0)
            }
            Contender::CMake(help) => {
                let mut cmake = self.helped("cmake", dir);
                cmake.args(["-G", "Ninja", "-B", "build"]).args([
                    format!("-DCMAKE_CUDA_ARCHITECTURES={}", archs.join("-real;")),
                    format!("-DCMAKE_CUDA_FLAGS={}", self.flags()),
                ]);
                if help != Help::Exec {
                    cmake.args([
                        format!("-DCMAKE_CUDA_COMPILER={}", self.nvcc[0]),
                        format!("-DCMAKE_CUDA_HOST_COMPILER={}", self.host_compiler()?),
                        format!("-DCMAKE_CUDA_COMPILER_LAUNCHER={}", self.launcher()),
                    ]);
                }
                Ok(measure(&mut cmake)?.seconds)
            }
        }
    }

    pub fn build(&self, dir: &Utf8Path, archs: &[&str]) -> Result<f64> {
        let mut command;
        match self.contender {
            Contender::CMake(_) => {
                command = self.helped("ninja", dir);
                command.args(["-C", "build"]);
            }
            Contender::Make(help) => {
                command = self.helped("make", dir);
                command.arg(format!("NVCCFLAGS={}", self.flags()));
                if help != Help::Exec {
                    let (launcher, host) = (self.launcher(), self.host_compiler()?);
                    command.arg(format!("NVCC={launcher} {} -ccbin {host}", self.nvcc[0]));
                }
            }
            Contender::Manifest(switch) => {
                command = self.plain("gpukiln", dir);
                command.args(["build", "--target", TARGET, "--cuda-archs", &archs.join(",")]);
                command.envs(switch.map(|name| (name, "1")));
            }
        }
        Ok(measure(command.args(["-j", &self.bench.jobs.to_string()]))?.seconds)
    }

    fn flags(&self) -> String {
        match self.contender.help() {
            Help::Threads => format!("{} --threads={}", code_flags(self.nvcc), self.bench.jobs),
            _ => code_flags(self.nvcc),
        }
    }

    fn host_compiler(&self) -> Result<&str> {
        Ok(self.nvcc.iter().skip_while(|arg| *arg != "-ccbin").nth(1).ok_or("no -ccbin")?)
    }

    fn launcher(&self) -> &str {
        if let Help::Launcher(name) = self.contender.help() { name } else { "" }
    }

    fn helped(&self, program: &str, dir: &Utf8Path) -> Command {
        if self.contender.help() != Help::Exec {
            return self.plain(program, dir);
        }
        let mut command = self.plain("gpukiln", dir);
        command.args(["exec", "--target", TARGET, "--", self.bench.program(program).as_str()]);
        command
    }

    fn plain(&self, program: &str, dir: &Utf8Path) -> Command {
        let mut command = self.bench.cached(program, dir, &self.folder.join("cache"));
        command.env("SCCACHE_SERVER_UDS", self.folder.join("socket"));
        command
    }
}

impl Drop for Racer<'_> {
    fn drop(&mut self) {
        if self.contender.help() == Help::Launcher("sccache") {
            _ = self.plain("sccache", &self.folder).arg("--stop-server").output();
        }
    }
}
