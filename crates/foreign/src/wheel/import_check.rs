//! Imports a wheel's extensions, with nothing of the build around.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Event, Result};
use memchr::memmem;
use serde_json::json;

use super::repair::Repaired;
use super::{Workbench, toolbox};

/// Starts a line of the script's that is for the user.
const NOTE: &str = "gpukiln-note: ";

impl Workbench<'_> {
    /// Returns the names of what was loaded.
    pub(super) fn check_import(&self, wheel: &Repaired) -> Result<Vec<String>> {
        let contents = &wheel.contents;
        let (mut folders, mut modules, mut libraries) =
            (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
        for binary in contents.binaries.iter().filter(|it| wheel.own.contains(&it.name)) {
            let Some(name) = binary.installed_name() else { continue };
            let file = contents.root.join(&binary.name);
            folders.extend(file.ancestors().nth(name.iter().count()).map(Utf8Path::to_owned));
            match self.module_name(name, &contents.bytes(&binary.name)?) {
                Some(module) => modules.insert(module, file),
                None if name.as_str().contains(".so") => libraries.insert(name.to_string(), file),
                None => None,
            };
        }
        // Beside modules, a library may be a plug-in that loads only when one of them asks.
        if !modules.is_empty() {
            libraries.clear();
        }
        let names = Vec::from_iter(modules.keys().chain(libraries.keys()).cloned());
        if names.is_empty() {
            return Ok(names);
        }
        let torch = self
            .python
            .torch
            .as_ref()
            .filter(|_| wheel.links_torch || self.python.surely_uses_torch());
        // The run paths lead to NVIDIA's packages as if the wheel were installed beside them.
        for (torch, folder) in
            torch.iter().flat_map(|it| folders.iter().map(move |folder| (it, folder)))
        {
            _ = symlink(torch.dir.with_file_name("nvidia"), folder.join("nvidia"));
        }

        let plan = json!({
            "folders": folders,
            "stubs": self.driver_stubs(wheel)?,
            "torch": torch.is_some(),
            "modules": modules,
            "libraries": Vec::from_iter(libraries.values()),
        });
        let mut command = Command::new(&self.python.interpreter.executable);
        command.args([
            "-B",
            "-X",
            "faulthandler",
            "-c",
            include_str!("import_check.py"),
            &plan.to_string(),
        ]);
        command.current_dir(&*self.scratch);
        let log =
            toolbox::run(command, "the wheel was built, but does not import, and so was not kept")?;
        let notes = log.lines().filter_map(|line| line.strip_prefix(NOTE));
        notes.for_each(|note| self.context.observer.notify(Event::Note(note)));
        Ok(names)
    }

    /// As in `package._C`, if Python can import the file.
    fn module_name(&self, file: &Utf8Path, bytes: &[u8]) -> Option<String> {
        let suffixes = &self.python.interpreter.module_suffixes;
        let path = suffixes.iter().find_map(|suffix| file.as_str().strip_suffix(suffix))?;
        let last = path.rsplit('/').next()?;
        let has =
            |start: &str| memmem::find(bytes, format!("{start}_{last}\0").as_bytes()).is_some();
        (!path.contains('.') && (has("PyInit") || has("PyModExport")))
            .then(|| path.replace('/', "."))
    }

    /// For each library of the driver that the wheel loads, the toolkit's stand-in.
    fn driver_stubs<'w>(&self, wheel: &'w Repaired) -> Result<BTreeMap<&'w str, Utf8PathBuf>> {
        let toolkit = self.stage.additions()?.toolkit_libraries().map(|dir| dir.join("stubs"));
        let dependencies = self.stage.session.setup().dependencies.values();
        let dirs = Vec::from_iter(dependencies.flat_map(|it| &it.lib_dirs).chain(&toolkit));
        let stubs = wheel
            .contents
            .needed()
            .into_iter()
            .filter(|name| self.is_of_driver(name))
            .filter_map(|name| {
                let plain = format!("{}.so", name.split(".so").next()?);
                Some((name, dirs.iter().map(|dir| dir.join(&plain)).find(|file| file.is_file())?))
            });
        Ok(stubs.collect())
    }

    pub(super) fn is_of_driver(&self, library: &str) -> bool {
        self.python.lore.driver_libraries.iter().any(|start| library.starts_with(start))
    }
}
