//! Takes this machine out of a wheel, and puts the libraries in that other machines lack.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Result, files};
use gpukiln_engine::roots;
use memchr::memmem;

use super::unpacked::{Binary, Unpacked};
use super::{Workbench, toolbox};
use crate::python::Torch;

const ORIGIN: &str = "$ORIGIN";

pub struct Repaired {
    pub file: Utf8PathBuf,
    pub contents: Unpacked,
    /// The files of `contents` that the back end did not put there, by their own names.
    pub bundled: Vec<String>,
    /// The binaries that it did.
    pub own: BTreeSet<Utf8PathBuf>,
    pub links_torch: bool,
}

impl Workbench<'_> {
    pub(super) fn repair(&self, wheel: &Utf8Path) -> Result<Repaired> {
        let built = Unpacked::read(self.toolbox.unpack(wheel, &self.folder("as-built")?)?)?;
        let own = BTreeSet::from_iter(built.binaries.iter().map(|it| it.name.clone()));
        let is_torchs = |name: &&str| name.starts_with("libtorch") || name.starts_with("libc10");
        let torch = self.python.torch.as_ref().filter(|_| built.needed().iter().any(is_torchs));
        let root = match own.is_empty() {
            true => built.root.clone(),
            false => self.toolbox.unpack(&self.audit(wheel, torch)?, &self.folder("repaired")?)?,
        };

        let (contents, mut bundled) = (Unpacked::read(root)?, Vec::new());
        for binary in &contents.binaries {
            match built.binaries.iter().find(|it| it.name == binary.name) {
                Some(before) => self.set_run_paths(&contents, binary, before, torch)?,
                None => {
                    self.blank_out_prefixes(&contents.root.join(&binary.name))?;
                    bundled.extend(binary.dynamic.soname.as_deref().map(without_hash));
                }
            }
        }
        // The modes of a checkout's files follow its owner's umask.
        for path in contents.files.iter().map(|name| contents.root.join(name)) {
            let mode = if files::is_executable(&path) { 0o755 } else { 0o644 };
            fs::set_permissions(&path, Permissions::from_mode(mode)).cannot("change", &path)?;
        }
        let file = self.toolbox.pack(&contents.root, &self.folder("packed")?)?;
        Ok(Repaired { file, contents, bundled, own, links_torch: torch.is_some() })
    }

    /// auditwheel bundles the libraries, and finds the tag from the symbols that are used.
    fn audit(&self, wheel: &Utf8Path, torch: Option<&Torch>) -> Result<Utf8PathBuf> {
        let (lore, into) = (&self.python.lore, self.folder("audited")?);
        let args = [
            "-m",
            "auditwheel",
            "repair",
            "--plat=auto",
            "--zip-compression-level=0",
            "--wheel-dir",
        ];
        let mut command = self.toolbox.python(&args);
        let of_driver = lore.driver_libraries.iter().map(|start| format!("{start}*"));
        let of_torch = torch.map(|torch| torch.libraries(lore)).transpose()?.unwrap_or_default();
        command.arg(&into).args(of_driver.chain(of_torch).map(|name| format!("--exclude={name}")));

        let dirs = self.stage.additions()?.runtime_dirs(|_| true).into_iter().map(String::from);
        let named = self.context.env.get("LD_LIBRARY_PATH").map(String::from);
        let of_python = self.python.interpreter.base_prefix.join("lib").into();
        command
            .env("LD_LIBRARY_PATH", Vec::from_iter(dirs.chain(named).chain([of_python])).join(":"));
        command.arg(wheel);
        toolbox::run(command, "auditwheel cannot make a manylinux wheel of this one").map_err(
            |error| {
                error.hint(
                    "a library that it cannot find belongs in `--with`, or in LD_LIBRARY_PATH",
                )
            },
        )?;
        toolbox::only_entry(&into)
    }

    /// Leaves only run paths that start at the file, and adds those that lead to torch.
    fn set_run_paths(
        &self,
        contents: &Unpacked,
        binary: &Binary,
        before: &Binary,
        torch: Option<&Torch>,
    ) -> Result<()> {
        let is_relative =
            |path: &&String| path.starts_with(ORIGIN) || path.starts_with("${ORIGIN}");
        let mut paths =
            Vec::from_iter(binary.dynamic.run_paths.iter().filter(is_relative).cloned());
        if let Some((torch, name)) = torch.zip(binary.installed_name()) {
            let place = torch.dir.with_file_name(name);
            let loads_from =
                |dir: &Utf8PathBuf| binary.dynamic.needed.iter().any(|it| dir.join(it).exists());
            let dirs = torch.library_dirs().into_iter().filter(loads_from);
            paths.extend(dirs.map(|dir| {
                format!("{ORIGIN}/{}", files::relative(&dir, place.parent().unwrap_or(&place)))
            }));
        }
        let file = contents.root.join(&binary.name);
        if paths != binary.dynamic.run_paths {
            let mut command = self.toolbox.program("patchelf");
            match &paths[..] {
                [] => command.arg("--remove-rpath"),
                _ => command.args(["--force-rpath", "--set-rpath", &paths.join(":")]),
            };
            command.arg(&file);
            toolbox::run(command, &format!("patchelf cannot change {}", binary.name))?;
        }
        // patchelf leaves the text of a run path that it removes.
        if !before.dynamic.run_paths.iter().all(|path| is_relative(&path)) {
            let old = format!("\0{}\0", before.dynamic.run_paths.join(":"));
            let bytes = files::replace_bytes(
                &contents.bytes(&binary.name)?,
                old.as_bytes(),
                &vec![0; old.len()],
            );
            fs::write(&file, bytes).cannot("write", &file)?;
        }
        Ok(())
    }

    fn blank_out_prefixes(&self, file: &Utf8Path) -> Result<()> {
        let mut bytes = fs::read(file).cannot("read", file)?;
        let installed = self.stage.session.prefixes().map(|prefix| &prefix.path);
        let is_conda = |prefix: &&Utf8PathBuf| prefix.join("conda-meta").is_dir();
        let prefixes =
            installed.chain([&self.python.interpreter.base_prefix].into_iter().filter(is_conda));
        match prefixes.filter(|prefix| files::blank_out(&mut bytes, prefix)).count() {
            0 => Ok(()),
            _ => fs::write(file, bytes).cannot("write", file),
        }
    }

    /// A project can write a path into its files on purpose, and no tool may take that out.
    pub(super) fn warn_of_local_paths(&self, contents: &Unpacked) -> Result<()> {
        let interpreter = &self.python.interpreter;
        let folders = [
            &*self.tree.dir,
            &self.scratch,
            &self.context.home,
            &interpreter.prefix,
            &interpreter.base_prefix,
        ];
        let folders =
            folders.into_iter().filter(|dir| !["/", "/usr", "/usr/local"].contains(&dir.as_str()));
        for name in &contents.files {
            let bytes = contents.bytes(name)?;
            let is_named = |dir: &&Utf8Path| {
                memmem::find_iter(&bytes, dir.as_str()).any(|at| {
                    let around = at.saturating_sub(3)..bytes.len().min(at + dir.as_str().len() + 1);
                    roots::mentions(&String::from_utf8_lossy(&bytes[around]), dir.as_str())
                })
            };
            if let Some(dir) = folders.clone().find(is_named) {
                self.context.observer.warn(&format!(
                    "{name} in the wheel names {dir}, so a build elsewhere gives other bytes; the \
                     project's build writes that path, as with a define"
                ));
            }
        }
        Ok(())
    }
}

/// auditwheel makes `libz-1a2b3c4d.so.1` of `libz.so.1`.
fn without_hash(soname: &str) -> String {
    let (stem, rest) = soname.split_once('.').unwrap_or((soname, ""));
    format!("{}.{rest}", stem.rsplit_once('-').map_or(stem, |(name, _)| name))
}
