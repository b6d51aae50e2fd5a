//! `share/NAME/build-record.json`: what an install tree was built with, and what is in it.

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, IoContext, Result, files};
use gpukiln_compilers::CudaArch;
use gpukiln_toolchains::{Package, Prefix, Setup};
use serde::{Deserialize, Serialize};

use super::MadeFolders;
use crate::manifest::Manifest;

/// It holds no time and no path of the machine, so it is as reproducible as the rest of the tree.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    format: u32,
    pub(super) project: String,
    version: String,
    target: String,
    profile: String,
    features: Vec<String>,
    cuda_archs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hip_archs: Vec<String>,
    versions: BTreeMap<String, String>,
    packages: Vec<Package>,
    fixes: Vec<String>,
    pub files: BTreeMap<Utf8PathBuf, Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Blake3(String),
    Link(String),
}

impl Entry {
    pub(super) fn file(digest: Digest) -> Self {
        Self::Blake3(digest.to_hex().to_string())
    }

    /// What is at `path` now.
    pub(super) fn of(
        path: &Utf8Path,
        digest: impl FnOnce(&Utf8Path) -> Option<Digest>,
    ) -> Option<Self> {
        path.read_link_utf8()
            .ok()
            .map(|target| Self::Link(target.into()))
            .or_else(|| digest(path).map(Self::file))
    }
}

impl Record {
    /// One that lists no files yet.
    pub(crate) fn new<'p>(
        manifest: &Manifest,
        setup: &Setup,
        archs: &[CudaArch],
        prefixes: impl Iterator<Item = &'p Prefix>,
    ) -> Self {
        let (about, facts) = (&manifest.project, &setup.facts);
        let mut packages: Vec<Package> =
            prefixes.flat_map(|prefix| prefix.packages.clone()).collect();
        packages.sort_by(|a, b| (&a.file, &a.subdir).cmp(&(&b.file, &b.subdir)));
        packages.dedup();
        Self {
            format: 1,
            project: about.name.to_string(),
            version: about.version().to_owned(),
            target: facts.target.clone(),
            profile: facts.profile.to_string(),
            features: facts.features.iter().cloned().collect(),
            cuda_archs: archs.iter().map(ToString::to_string).collect(),
            hip_archs: setup.hip_archs.iter().map(ToString::to_string).collect(),
            versions: facts
                .versions
                .iter()
                .map(|(name, version)| (name.clone(), version.to_string()))
                .collect(),
            packages,
            fixes: setup.fixes.iter().map(|fix| fix.id.clone()).collect(),
            files: BTreeMap::new(),
        }
    }

    /// Its place in the tree.
    pub fn path(project: &str) -> Utf8PathBuf {
        ["share", project, "build-record.json"].iter().collect()
    }

    /// The folder of the tree `out` that holds it.
    pub(super) fn folder(out: &Utf8Path, project: &str) -> Utf8PathBuf {
        out.join("share").join(project)
    }

    /// The projects that may have a record in this tree.
    pub fn projects_in(out: &Utf8Path) -> Vec<String> {
        out.join("share")
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_owned())
            .collect()
    }

    pub fn read(out: &Utf8Path, project: &str) -> Option<Self> {
        let mut record: Self =
            serde_json::from_slice(&fs::read(out.join(Self::path(project))).ok()?).ok()?;
        // Files are removed on its word, so none of its names may lead out of the tree.
        record.files.retain(|name, _| {
            name.components().all(|part| matches!(part, Utf8Component::Normal(_)))
        });
        Some(record)
    }

    pub(super) fn write(&self, out: &Utf8Path, folders: &MadeFolders) -> Result<()> {
        let path = out.join(Self::path(&self.project));
        folders.create(path.parent().unwrap_or(out)).cannot("write", &path)?;
        files::write_for_user(
            &path,
            serde_json::to_string_pretty(self).expect("a record is plain data") + "\n",
        )
    }
}
