//! The compiles of a CMake project, which only configuring it can tell.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result, process};
use serde::Deserialize;

use super::{CmakeBuild, generated};
use crate::rehearsal::Compile;

const LIST: &str = "compile_commands.json";

impl CmakeBuild {
    /// Configures into the empty folder `build`. The part's toolchain file must be in place.
    pub fn compiles(&self, root: &Utf8Path, build: &Utf8Path) -> Result<Vec<Compile>> {
        let own = self.work.join("build");
        let args =
            self.configure.args.iter().map(|arg| if *arg == own { build.as_str() } else { arg });
        let mut command = Command::new(&self.configure.tool.path);
        command.args(args);
        command.current_dir(root).env_clear().envs(&*self.configure.env);
        let run = || process::run_limited(command, None);
        let finished = generated::record(root, &self.work, &self.source, run)?;
        if !finished.status.success() {
            let message = format!("CMake cannot configure the project in {}", self.source);
            return Err(Error::failed(message).with_log(finished.log));
        }
        self.listed_in(&build.join(LIST))
    }

    /// Where its own build lists them.
    pub fn compile_list(&self, root: &Utf8Path) -> Utf8PathBuf {
        root.join(&self.work).join("build").join(LIST)
    }

    pub fn listed_in(&self, list: &Utf8Path) -> Result<Vec<Compile>> {
        #[derive(Deserialize)]
        struct Entry {
            file: Utf8PathBuf,
            directory: Utf8PathBuf,
            command: String,
        }
        // A project that compiles nothing has no such file.
        let text = std::fs::read_to_string(list).unwrap_or_else(|_| "[]".into());
        let entries: Vec<Entry> =
            serde_json::from_str(&text).map_err(Into::into).cannot("read", list)?;
        let compiles = entries.into_iter().map(|Entry { file, directory, command }| Compile {
            source: directory.join(file),
            cwd: directory,
            argv: shlex::split(&command).unwrap_or_default(),
            env: self.configure.env.clone(),
            may_lack_inputs: true,
        });
        Ok(compiles.collect())
    }
}
