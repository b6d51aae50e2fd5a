//! What a build takes from a Python's environment, and the tools that it needs beside that.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Fingerprint, IoContext, Result, Text, files};
use gpukiln_compilers::Flags;
use gpukiln_toolchains::handoff::{Additions, Changes, Loans};
use gpukiln_toolchains::{Facts, Setup, Source, Store};
use walkdir::WalkDir;

use super::PythonBuild;
use super::fit::ARCH_LIST;
use super::torch::{Torch, shared_libraries};

/// Starts the name of a prefix that pip has filled. Unlike any other's, that does not tell what is in it.
pub const LENT_PACKAGES: &str = "build-requirements";

/// Files by the names that they are lent under.
type Files = BTreeMap<Utf8PathBuf, Utf8PathBuf>;

impl PythonBuild {
    /// The dependencies with the headers that torch's own include, and that pip has not installed.
    pub(super) fn missing_dependencies(&self, facts: &Facts) -> Vec<Text> {
        // conda's torch has its headers in the environment's own folder.
        let needs_them = |torch: &Torch| {
            let mut roots = [&torch.dir, &self.interpreter.prefix].into_iter();
            torch.cuda().is_some() && roots.any(|root| root.join("include/ATen/cuda").is_dir())
        };
        let dirs = match &self.torch {
            _ if facts.cuda().is_none() || !self.surely_uses_torch() => return vec![],
            Some(torch) if needs_them(torch) => torch.nvidia_dirs("include"),
            None if self.fetches_torch() => vec![],
            _ => return vec![],
        };
        let is_missing = |header: &String| !dirs.iter().any(|dir| dir.join(header).is_file());
        let missing = self.lore.torch_headers.iter().filter(|(header, _)| is_missing(header));
        missing.map(|(_, dependency)| dependency.clone()).collect()
    }

    /// Without Ninja, torch compiles one file after another, and the other back ends download one.
    pub fn wants_ninja(&self) -> bool {
        self.torch_in_use().is_some()
            || self.trees.iter().any(|it| it.uses_torch() || it.has_compiling_backend())
    }

    pub fn lend<'a>(&self, context: &Context, additions: Additions<'a>) -> Result<Additions<'a>> {
        let (setup, mut flags, mut loans) = (additions.setup, Flags::default(), Loans::default());
        if setup.facts.source == Source::Managed {
            let config = Files::from_iter(self.interpreter.split_config());
            flags.system_includes.extend(copies(context, "python-headers", &config)?);
        }
        if let Some(torch) = self.torch_in_use() {
            if torch.has_old_abi && self.surely_uses_torch() {
                flags.defines.extend("_GLIBCXX_USE_CXX11_ABI=0".parse().ok());
            }
            if torch.cuda().map(|it| it.major()) == setup.facts.cuda().map(|it| it.major()) {
                loans.headers = copies(context, "torch-headers", &headers_beyond(torch, setup)?)?;
                loans.libraries = links(context, torch, additions.toolkit_libraries().as_deref())?;
            }
            // So that the module imports before torch too.
            loans.run_paths = torch.library_dirs();
        }
        Ok(additions.and(&flags, &[]).for_python(loans))
    }

    /// `names_archs` says that the user has, with a flag or in a manifest.
    pub fn adjust(&self, context: &Context, changes: &mut Changes, names_archs: bool) {
        if !names_archs && context.env.get(ARCH_LIST).is_some() {
            changes.remove(ARCH_LIST);
        }
        // torch would put ccache before our scripts, and so have every file preprocessed once more.
        changes.insert("TORCH_NO_COMPILER_WRAPPER".into(), Some("1".into()));
    }
}

/// The headers of NVIDIA's packages, but for those of the runtime, which must match nvcc.
fn headers_beyond(torch: &Torch, setup: &Setup) -> Result<Files> {
    let toolkit = setup.toolchain.cuda.as_ref().and_then(|cuda| cuda.include_dir.as_ref());
    let mut headers = Files::new();
    for dir in torch.nvidia_dirs("include") {
        let is_lacking = |entry: &walkdir::DirEntry| {
            let is_in_toolkit =
                toolkit.is_some_and(|it| it.as_std_path().join(entry.file_name()).exists());
            entry.depth() == 0
                || entry.file_name() != "__pycache__" && (entry.depth() > 1 || !is_in_toolkit)
        };
        let entries = WalkDir::new(&dir).follow_links(true).into_iter().filter_entry(is_lacking);
        for entry in entries.flatten().filter(|entry| entry.file_type().is_file()) {
            let file = files::utf8(entry.into_path())?;
            headers.entry(files::relative(&file, &dir)).or_insert(file);
        }
    }
    Ok(headers)
}

/// A prefix never changes, and an environment does. So the headers are copied, into a folder named
/// after their contents, which also lets all environments with this torch share their compiles.
fn copies(context: &Context, name: &str, lent: &Files) -> Result<Option<Utf8PathBuf>> {
    let mut contents = Fingerprint::default();
    contents.add_all(lent.keys().map(|name| name.as_str()));
    contents.add(context.probes.identify(&Vec::from_iter(lent.values().cloned()))?.as_bytes());
    fill(context, name, &contents, lent, |file, copy| fs::copy(file, copy).map(drop))
}

/// Links to the libraries that the toolkit lacks, also under the names that `-l` looks for.
fn links(
    context: &Context,
    torch: &Torch,
    toolkit: Option<&Utf8Path>,
) -> Result<Option<Utf8PathBuf>> {
    let mut lent = Files::new();
    for file in torch.nvidia_dirs("lib").iter().flat_map(|dir| shared_libraries(dir)) {
        let name = file.file_name().unwrap_or_default();
        let plain = format!("{}.so", name.split(".so").next().unwrap_or(name));
        if !toolkit.is_some_and(|dir| dir.join(&plain).exists()) {
            for name in [name, &plain] {
                lent.entry(name.into()).or_insert_with(|| file.clone());
            }
        }
    }
    let mut contents = Fingerprint::default();
    contents.add_value(&lent);
    fill(context, "torch-libraries", &contents, &lent, |file, link| symlink(file, link))
}

fn fill(
    context: &Context,
    name: &str,
    contents: &Fingerprint,
    lent: &Files,
    put: impl Fn(&Utf8Path, &Utf8Path) -> std::io::Result<()>,
) -> Result<Option<Utf8PathBuf>> {
    if lent.is_empty() {
        return Ok(None);
    }
    let store = Store::new(context);
    let prefix = store.named(name, contents, vec![]);
    let dir = prefix.path.join("lent");
    store.fill(&prefix, || {
        lent.iter().try_for_each(|(name, file)| {
            files::create_parent(&dir.join(name))?;
            put(file, &dir.join(name)).cannot("take", file)
        })
    })?;
    Ok(Some(dir))
}
