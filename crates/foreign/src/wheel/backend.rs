//! Has the project's own back end build a wheel, in the user's environment.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Event, IoContext, Result, files};
use gpukiln_toolchains::handoff::Changes;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Workbench, toolbox};

/// From 65.2 it reads `DIST_EXTRA_CONFIG`, and from 70.1 it makes wheels without the package `wheel`.
const SETUPTOOLS: [&str; 2] = ["setuptools>=65.2", "setuptools>=70.1"];

impl Workbench<'_> {
    /// `changes` are [`Self::variables`], and `settings` are the back end's, each as `KEY=VALUE`.
    pub fn build(&self, changes: &Changes, settings: &[(String, String)]) -> Result<Utf8PathBuf> {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        settings.iter().for_each(|(key, value)| values.entry(key).or_default().push(value));
        let one_or_all = |all: Vec<_>| if let [one] = all[..] { json!(one) } else { json!(all) };
        let settings =
            json!(BTreeMap::from_iter(values.into_iter().map(|(key, all)| (key, one_or_all(all)))));

        let mut wanted = self.tree.build_system.requires.clone();
        if self.tree.is_for_setuptools() {
            wanted.retain(|requirement| requirement != "setuptools");
            wanted.push(
                SETUPTOOLS[usize::from(self.python.interpreter.installed("wheel").is_none())]
                    .into(),
            );
        }
        let mut lent = self.provide(&wanted)?;
        self.context
            .observer
            .status("Building", &format!("{} with {}", self.name(), self.backend_name()));
        if self.tree.may_require_more() {
            let further: Vec<String> = self.call(
                "get_requires_for_build_wheel",
                json!([settings]),
                changes,
                lent.as_deref(),
            )?;
            if !further.is_empty() {
                lent = self.provide(&[wanted, further].concat())?;
            }
        }
        let into = self.folder("built")?;
        let name: String =
            self.call("build_wheel", json!([into, settings]), changes, lent.as_deref())?;
        Ok(into.join(name))
    }

    /// Keeps each build out of the project's folder. What an earlier one left there would be taken
    /// for up to date, whatever its compiler or its headers were.
    pub(super) fn steer_backends(&self, changes: &mut Changes) -> Result<()> {
        let (build, config) = (self.folder("build")?, self.scratch.join("setuptools.cfg"));
        let base = build.as_str().replace('%', "%%");
        files::write_atomically(
            &config,
            format!("[build]\nbuild_base = {base}\n[egg_info]\negg_base = {base}\n"),
        )?;
        let mut set = |name: &str, value: String| changes.insert(name.to_owned(), Some(value));
        set("DIST_EXTRA_CONFIG", config.into());
        set("SKBUILD_BUILD_DIR", build.into());
        set("PYTHONDONTWRITEBYTECODE", "1".into());
        // Python's own command for links has the run path of its installation.
        for (name, compiler) in [("LDSHARED", "CC"), ("LDCXXSHARED", "CXX")] {
            let compiler = changes.get(compiler).cloned().flatten().unwrap_or_default();
            let command =
                gpukiln_compilers::render::command_line([&*compiler, "-pthread", "-shared"]);
            changes.insert(name.into(), Some(command));
        }
        Ok(())
    }

    fn call<T: DeserializeOwned>(
        &self,
        hook: &str,
        args: Value,
        changes: &Changes,
        lent: Option<&Utf8Path>,
    ) -> Result<T> {
        let (tree, answer) = (self.tree, self.scratch.join(format!("{hook}.json")));
        let (backend, path) = (tree.backend(), &tree.build_system.backend_path);
        let call = json!({ "backend": backend, "path": path, "hook": hook, "args": args, "answer": answer });
        let mut command = Command::new(&self.python.interpreter.executable);
        command
            .args(["-u", "-c", include_str!("backend.py"), &call.to_string()])
            .current_dir(&tree.dir);
        crate::exec::apply(changes, &mut command);
        if let Some(packages) = lent {
            let path = changes.get("PATH").and_then(Option::as_deref);
            let own = self.context.env.get("PYTHONPATH");
            for (name, first, rest) in
                [("PATH", &*packages.join("bin"), path), ("PYTHONPATH", packages, own)]
            {
                command
                    .env(name, Vec::from_iter([first.as_str()].into_iter().chain(rest)).join(":"));
            }
        }
        let (observer, subject) = (&self.context.observer, self.name());
        let show =
            |line: &str| observer.notify(Event::StepOutput { subject, line, progress: None });
        toolbox::run_showing(
            command,
            &format!("{} failed to build {subject}", self.backend_name()),
            &show,
        )?;
        serde_json::from_slice(&fs::read(&answer).cannot("read", &answer)?).map_err(|cause| {
            Error::failed(format!("{backend} gave `{hook}` a wrong result: {cause}"))
        })
    }

    fn name(&self) -> &str {
        self.tree.dir.file_name().unwrap_or("the project")
    }

    fn backend_name(&self) -> &str {
        self.tree.backend().split(['.', ':']).next().unwrap_or_default()
    }
}
