//! Installs what a back end needs and the environment lacks, beside that environment and not into it.

use std::process::Command;

use camino::Utf8PathBuf;
use gpukiln_base::{Error, Fingerprint, Result};
use gpukiln_toolchains::Store;
use serde_json::json;

use super::{Workbench, toolbox};
use crate::python::{LENT_PACKAGES, is_torch};

impl Workbench<'_> {
    /// Returns the folder with those that were missing, if any were.
    pub(super) fn provide(&self, wanted: &[String]) -> Result<Option<Utf8PathBuf>> {
        let (observer, interpreter) = (&self.context.observer, &self.python.interpreter);
        let (torches, missing): (Vec<_>, Vec<_>) =
            self.unmet(wanted)?.into_iter().partition(|it| is_torch(it));
        if let Some(requirement) = torches.first() {
            let python = &interpreter.executable;
            let has =
                self.python.torch.as_ref().map_or("none".to_owned(), |it| it.version.to_string());
            return Err(Error::unavailable(format!("the build requires `{requirement}`, and {python} has {has}"))
                .hint("install the torch that the wheel is for, or name another environment with `--python`"));
        }
        if missing.is_empty() {
            return Ok(None);
        }
        // The scripts among them name their Python.
        let mut key = Fingerprint::default();
        key.add(interpreter.executable.as_str())
            .add(interpreter.version.to_string())
            .add_all(&missing);
        let (store, list) = (Store::new(self.context), missing.join(", "));
        let prefix = store.named(LENT_PACKAGES, &key, vec![]);
        let packages = prefix.path.join("site-packages");
        store.fill(&prefix, || {
            if self.context.offline {
                return Err(Error::unavailable(format!(
                    "the build requires {list}, and `--offline` forbids fetching that"
                ))
                .hint("install it into the environment, or run once without `--offline`"));
            }
            observer.status("Installing", &format!("{list}, for the build only"));
            let mut pip = self.pip();
            pip.args([
                "install",
                "--disable-pip-version-check",
                "--no-input",
                "--no-user",
                "--target",
            ]);
            pip.arg(&packages).arg("--").args(&missing).env("PIP_REQUIRE_VIRTUALENV", "0");
            toolbox::run(pip, &format!("pip cannot install {list}")).map(drop)
        })?;
        Ok(Some(packages))
    }

    fn unmet(&self, wanted: &[String]) -> Result<Vec<String>> {
        let interpreter = &self.python.interpreter;
        let question = json!({ "wanted": wanted, "version": interpreter.version, "path": interpreter.search_path });
        let command = self.toolbox.python(&[
            "-c",
            include_str!("build_requirements.py"),
            &question.to_string(),
        ]);
        let failure =
            format!("{}/pyproject.toml has a build requirement that cannot be read", self.tree.dir);
        let log = toolbox::run(command, &failure)?;
        serde_json::from_str(log.lines().last().unwrap_or_default())
            .map_err(|_| Error::failed(failure).with_log(log))
    }

    /// The environment's own has that one's settings, and suits its age. uv makes environments without.
    fn pip(&self) -> Command {
        let interpreter = &self.python.interpreter;
        if interpreter.installed("pip").is_none() {
            return self.toolbox.python(&[
                "-m",
                "pip",
                "--python",
                interpreter.executable.as_str(),
            ]);
        }
        let mut command = Command::new(&interpreter.executable);
        command.args(["-m", "pip"]).current_dir(&*self.scratch);
        command
    }
}
