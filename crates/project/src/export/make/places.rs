//! Puts variables in place of the folders that differ between machines.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Result;
use gpukiln_engine::Roots;
use gpukiln_toolchains::Setup;

use super::escape::{self, variable_name};
use crate::plan::Plan;

/// Surrounds a variable's name in text. No argument can hold it.
const MARK: char = '\0';

pub struct Places {
    project: Utf8PathBuf,
    build: Utf8PathBuf,
    installed: Vec<Utf8PathBuf>,
    marker: Roots,
    /// What `tools.mk` defines where the Makefile uses it.
    pub roots: Vec<(String, Utf8PathBuf)>,
    /// Headers that come with gpukiln, and so must go with the Makefile: by their dependency.
    pub bundled: Vec<(String, Utf8PathBuf)>,
}

impl Places {
    pub fn new(home: &Utf8Path, setup: &Setup, native: Option<&Setup>, plan: &Plan) -> Self {
        let is_special = |root: &Utf8Path| !["/", "/usr", "/usr/local"].contains(&root.as_str());
        let toolkit = setup.toolchain.cuda.iter().map(|cuda| cuda.root.clone());
        let toolkit: Vec<Utf8PathBuf> = toolkit.filter(|root| is_special(root)).collect();
        let dependencies = setup.dependencies.iter();
        let found = dependencies.clone().filter_map(|(name, it)| Some((name, it.root.as_ref()?)));
        let prefixes = setup.prefixes().map(|prefix| (&prefix.name, &prefix.path));
        let mut roots: Vec<(String, Utf8PathBuf)> = Vec::new();
        for (name, root) in found.chain(prefixes) {
            let is_known = toolkit.contains(root) || roots.iter().any(|(_, known)| known == root);
            let is_own = root.starts_with(&plan.roots.project) && !plan.roots.is_immutable(root);
            if is_special(root) && !is_known && !is_own {
                roots.push((format!("{}_ROOT", variable_name(name)), root.clone()));
            }
        }
        for prefix in native.into_iter().flat_map(Setup::prefixes) {
            if roots.iter().all(|(_, known)| *known != prefix.path) {
                roots.push((
                    format!("{}_ROOT_FOR_BUILD", variable_name(&prefix.name)),
                    prefix.path.clone(),
                ));
            }
        }
        let unpacked = home.join("bundled");
        let bundled = dependencies.filter_map(|(name, dependency)| {
            let mut dirs = dependency.flags.system_includes.iter();
            Some((name.clone(), dirs.find(|dir| dir.starts_with(&unpacked))?.clone()))
        });
        let bundled: Vec<_> = bundled.collect();

        let own = [
            ("root", plan.roots.project.clone()),
            ("BUILD", plan.roots.build.clone()),
            ("absolute_build", plan.roots.absolute(&plan.roots.build)),
        ];
        let named = own
            .into_iter()
            .chain(toolkit.into_iter().map(|root| ("CUDA_HOME", root)))
            .map(|(name, path)| (name.to_owned(), path))
            .chain(roots.iter().cloned())
            .chain(bundled.iter().map(|(name, dir)| (format!("bundled.{name}"), dir.clone())));
        let marked: Vec<_> = named
            .filter(|(_, path)| path.file_name().is_some())
            .map(|(name, path)| (path, format!("{MARK}{name}{MARK}")))
            .collect();
        let nowhere = Utf8Path::new("/");
        let marker = Roots::new(nowhere, nowhere, &marked);
        let (project, build) = (plan.roots.project.clone(), plan.roots.build.clone());
        let installed = setup.prefixes().map(|prefix| prefix.path.clone()).collect();
        Self { project, build, installed, marker, roots, bundled }
    }

    /// One argument of a command.
    pub fn word(&self, text: &str) -> String {
        let marked = self.marker.to_stable(text).replace(&format!("/gpukiln/{MARK}"), "\0");
        let pieces: Vec<&str> = marked.split(MARK).collect();
        if pieces.len() == 1 {
            return escape::word(text);
        }
        // Only the build folder is known to need no quotes.
        let is_plain = |(index, piece): (usize, &&str)| match index % 2 {
            0 => piece.is_empty() || escape::word(piece) == **piece,
            _ => *piece == "BUILD",
        };
        let quote = if pieces.iter().enumerate().all(is_plain) { "" } else { "'" };
        let pieces = pieces.iter().enumerate().map(|(index, piece)| match index % 2 {
            0 => escape::literal(&piece.replace('\'', r"'\''")),
            _ => format!("$({piece})"),
        });
        format!("{quote}{}{quote}", pieces.collect::<String>())
    }

    /// A target or a prerequisite.
    pub fn file(&self, path: &Utf8Path) -> Result<String> {
        let path = self.in_project(path).unwrap_or(path);
        match path.strip_prefix(&self.build) {
            Ok(below) => escape::check_expressible(below).map(|()| format!("$(BUILD)/{below}")),
            Err(_) => escape::check_expressible(path).map(|()| path.to_string()),
        }
    }

    /// The path from the project's root, if it is a file of the project or of the build.
    pub fn in_project<'p>(&self, path: &'p Utf8Path) -> Option<&'p Utf8Path> {
        let is_installed = self.installed.iter().any(|prefix| path.starts_with(prefix));
        let below = path.strip_prefix(&self.project).ok().filter(|_| !is_installed);
        below.or(path.is_relative().then_some(path))
    }
}
