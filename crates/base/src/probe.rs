//! Asks tools about themselves, and remembers the answers so that a later build starts no process.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::environment::Variables;
use crate::error::{Error, Result};
use crate::fingerprint::{Digest, Fingerprint};
use crate::stamp::Stamp;
use crate::{files, sealed};

/// Changes whenever a remembered type does.
const FORMAT: &str = concat!("probes-1-", env!("CARGO_PKG_VERSION"));

/// Remembered answers, shared by all projects of a user.
#[derive(Clone, Debug)]
pub struct Probes {
    dir: Utf8PathBuf,
}

/// One short run of a tool.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub program: &'a Utf8Path,
    pub args: &'a [String],
    /// The whole environment of the run.
    pub env: &'a Variables,
    pub stdin: &'a str,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Question<'_> {
    /// Runs the tool now. Failing to start it is an error; its own failure is an answer.
    pub fn ask(self) -> Result<Answer> {
        let run = || {
            let shell = xshell::Shell::new()?;
            let command = shell.cmd(self.program).args(self.args).env_clear().envs(self.env);
            command.stdin(self.stdin).quiet().ignore_status().output()
        };
        let output = run()
            .map_err(|cause| Error::unavailable(format!("cannot run {}: {cause}", self.program)))?;
        Ok(Answer {
            success: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// Everything that the answer depends on, but for the files that the tool reads.
    pub fn fingerprint(self) -> Fingerprint {
        let mut key = Fingerprint::default();
        key.add(self.program.as_str()).add_all(self.args).add(self.stdin);
        key.add_all(self.env.iter().flat_map(|(name, value)| [name, value]));
        key
    }
}

impl Probes {
    pub fn new(home: &Utf8Path) -> Self {
        Self { dir: home.join(FORMAT) }
    }

    pub fn dir(&self) -> &Utf8Path {
        &self.dir
    }

    /// The tool's answer, remembered while the program and the `watched` files stay as they are.
    /// A failure is never remembered.
    pub fn ask(&self, question: Question<'_>, watched: &[&Utf8Path]) -> Result<Answer> {
        let mut key = question.fingerprint();
        for path in watched.iter().chain([&question.program]) {
            key.add_value(&(path, Stamp::of(path)));
        }
        if let Some(answer) = self.recall(&key) {
            return Ok(answer);
        }
        let answer = question.ask()?;
        if answer.success {
            self.keep(&key, &answer);
        }
        Ok(answer)
    }

    /// What `compute` returned for this key. It also returns the files that its result came from,
    /// and runs again when one of them changes, appears or goes. Each caller has a `topic` of its own.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        topic: &str,
        key: &Fingerprint,
        compute: impl FnOnce() -> Result<(T, Vec<Utf8PathBuf>)>,
    ) -> Result<T> {
        let mut key = key.clone();
        key.add(topic);
        if let Some((value, stamps)) = self.recall::<(T, Vec<(Utf8PathBuf, Option<Stamp>)>)>(&key)
            && stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
        {
            return Ok(value);
        }
        let (value, sources) = compute()?;
        let stamps: Vec<_> = sources.iter().map(|path| (path, Stamp::of(path))).collect();
        self.keep(&key, &(&value, stamps));
        Ok(value)
    }

    /// A hash of the contents of programs or other large files that rarely change.
    pub fn identify(&self, paths: &[Utf8PathBuf]) -> Result<Digest> {
        self.remember(
            "identity",
            Fingerprint::default().add_all(paths.iter().map(|path| path.as_str())),
            || {
                let digests = paths.iter().filter_map(|path| files::digest_file(path).ok());
                let identity = Fingerprint::default()
                    .add_all(digests.map(|digest| *digest.as_bytes()))
                    .finish();
                Ok((identity, paths.to_vec()))
            },
        )
    }

    fn recall<T: DeserializeOwned>(&self, key: &Fingerprint) -> Option<T> {
        sealed::decode(&fs::read(self.dir.join(key.finish().to_hex().as_str())).ok()?)
    }

    fn keep(&self, key: &Fingerprint, value: &impl Serialize) {
        // A folder that cannot be written only costs the next build some time.
        _ = files::write_atomically(
            &self.dir.join(key.finish().to_hex().as_str()),
            sealed::encode(value),
        );
    }
}
