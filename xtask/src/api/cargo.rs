//! What a build made, in cargo's words.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Event, Observer, Result};
use gpukiln_compilers::Link;
use gpukiln_project::{Build, Library, Session};

/// The variables that can change what is built.
const VARIABLES: &[&str] = &[
    "GPUKILN_TARGET",
    "GPUKILN_HOME",
    "SOURCE_DATE_EPOCH",
    "SDKROOT",
    "CC",
    "CXX",
    "AR",
    "CUDACXX",
    "CUDAHOSTCXX",
    "CUDA_HOME",
    "CUDA_PATH",
    "CFLAGS",
    "CXXFLAGS",
    "CUDAFLAGS",
    "LDFLAGS",
    "PKG_CONFIG_PATH",
];

/// A finished build.
#[derive(Debug)]
pub struct Artifacts {
    out: Utf8PathBuf,
    root: Utf8PathBuf,
    libraries: Vec<Library>,
    watched: BTreeSet<Utf8PathBuf>,
    warnings: Vec<String>,
}

impl Artifacts {
    pub(super) fn new(session: &Session<'_>, build: Build, warnings: &Warnings) -> Self {
        let (roots, root) = (&build.plan.roots, &session.project().root);
        let own = roots.absolute(session.dir());
        let read = build.ledger.files().into_iter().map(|file| roots.absolute(file));
        let mut watched: BTreeSet<Utf8PathBuf> =
            read.filter(|file| !file.starts_with(&own) && !roots.is_immutable(file)).collect();
        // Cargo watches all of a folder, so a new file is seen. One that holds the results would
        // never be at rest, so there the files have to do.
        let folders = watched
            .iter()
            .filter_map(|file| file.parent())
            .filter(|dir| dir.starts_with(root) && !own.starts_with(dir));
        let settings = ["gpukiln.lock", "toolchains", "recipes"].map(|name| root.join(name));
        let more = folders.map(Utf8Path::to_owned).chain(settings);
        let more = more.chain([session.project().manifest_path.clone()]);
        watched.extend(Vec::from_iter(more.filter(|path| path.exists())));
        let warnings = std::mem::take(&mut *warnings.0.lock().unwrap());
        Self {
            out: build.out,
            root: root.clone(),
            libraries: build.plan.libraries,
            watched,
            warnings,
        }
    }

    /// The install tree, with `include`, `lib` and `bin`.
    pub fn out_dir(&self) -> &Path {
        self.out.as_std_path()
    }

    /// The lines that a build script prints in order to link the manifest's `[lib.NAME]`, and to run
    /// again when one of its inputs changes. It links the static form, if the library has one.
    pub fn cargo_lines(&self, library: &str) -> Result<String> {
        let names = || self.libraries.iter().map(|library| &library.name);
        let library = self
            .libraries
            .iter()
            .find(|known| known.name == library)
            .ok_or_else(|| Error::unknown("installed library", library, names()))?;
        let mut lines = vec![
            format!("rustc-link-search=native={}", self.out.join("lib")),
            format!("include={}", self.out.join("include")),
        ];
        let (own, links) = match &library.archive {
            Some(_) => (library.archive.clone(), &library.static_links),
            None => (library.soname.clone(), &library.shared_links),
        };
        let own = own.map(|name| Link::File(self.out.join("lib").join(name)));
        lines.extend(own.iter().chain(links).flat_map(|link| self.link_lines(link)));
        Ok(self.with_reruns(lines))
    }

    /// These instructions, those that say when to run again, and the warnings.
    pub(super) fn with_reruns(&self, mut lines: Vec<String>) -> String {
        lines.extend(self.watched.iter().map(|path| format!("rerun-if-changed={path}")));
        lines.extend(VARIABLES.iter().map(|name| format!("rerun-if-env-changed={name}")));
        lines.extend(
            self.warnings
                .iter()
                .flat_map(|text| text.lines())
                .map(|line| format!("warning={line}")),
        );
        // A line break would let a file's name start an instruction of its own.
        lines
            .iter()
            .filter(|line| !line.contains('\n'))
            .map(|line| format!("cargo:{line}\n"))
            .collect()
    }

    fn link_lines(&self, link: &Link) -> Vec<String> {
        let in_tree = |name: &str| self.out.join("lib").join(name).exists();
        let by_file = |name: &str| {
            let is_whole = self
                .libraries
                .iter()
                .any(|library| library.whole_archive && library.archive.as_deref() == Some(name));
            let stem = name.trim_start_matches("lib");
            match stem.strip_suffix(".a") {
                Some(stem) => format!(
                    "rustc-link-lib=static{}={stem}",
                    if is_whole { ":+whole-archive" } else { "" }
                ),
                None => format!("rustc-link-lib=dylib:+verbatim={name}"),
            }
        };
        match link {
            Link::File(path) => {
                let name = path.file_name().unwrap_or_default();
                let folder = self.root.join(path.parent().unwrap_or(path));
                let search = (!in_tree(name)).then(|| format!("rustc-link-search=native={folder}"));
                search.into_iter().chain([by_file(name)]).collect()
            }
            Link::Name(name) if in_tree(&format!("lib{name}.a")) => {
                vec![by_file(&format!("lib{name}.a"))]
            }
            Link::Name(name) => vec![format!("rustc-link-lib={name}")],
            Link::Framework(name) => vec![format!("rustc-link-lib=framework={name}")],
            Link::Flag(flag) => vec![match flag.split_at_checked(2) {
                Some(("-L", dir)) => format!("rustc-link-search=native={}", self.root.join(dir)),
                Some(("-l", name)) => format!("rustc-link-lib={name}"),
                _ => format!("rustc-link-arg={flag}"),
            }],
        }
    }
}

/// Keeps gpukiln's and the compilers' warnings for cargo to show.
#[derive(Default)]
pub(super) struct Warnings(Mutex<Vec<String>>);

impl Observer for Warnings {
    fn notify(&self, event: Event<'_>) {
        if let Event::Warning(text) | Event::StepFinished { log: text, .. } = event {
            self.0.lock().unwrap().push(text.to_owned());
        }
    }
}
