//! Which package an installed file came from, and what its licence is.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;
use serde::Deserialize;

use super::{Package, Prefix, Store};

/// What an installed package says of itself.
#[derive(Default)]
pub struct Licence {
    /// Usually an SPDX expression.
    pub name: Option<String>,
    /// Each with its own name.
    pub texts: Vec<(Utf8PathBuf, Utf8PathBuf)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CondaRecord {
    files: Vec<Utf8PathBuf>,
    license: Option<String>,
}

impl CondaRecord {
    fn read(path: &Utf8Path) -> Self {
        serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
    }
}

/// The name that a conda package's record and unpacked folder have.
pub(super) fn conda_stem(file: &str) -> &str {
    file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
}

impl Prefix {
    /// Its files, from the prefix's folder. Nothing lists those of a wheel.
    pub fn files_of(&self, package: &Package) -> Vec<Utf8PathBuf> {
        CondaRecord::read(&self.path.join(format!("conda-meta/{}.json", conda_stem(&package.file))))
            .files
    }

    /// The packages that may have brought a file of this name.
    pub fn origins_of(&self, file_name: &str) -> Vec<&Package> {
        let has_it = |package: &&Package| {
            self.files_of(package).iter().any(|file| file.file_name() == Some(file_name))
        };
        match Vec::from_iter(self.packages.iter().filter(has_it)) {
            found if found.is_empty() => self.packages.iter().filter(|it| it.is_wheel()).collect(),
            found => found,
        }
    }
}

impl Store<'_> {
    /// Of the packages that are cut from one source, some lack the text that the others have.
    pub fn licence(&self, prefix: &Prefix, package: &Package) -> Licence {
        let own = self.own_licence(prefix, package);
        let stem = |it: &Package| it.name().split('-').next().map(String::from);
        let kin = prefix.packages.iter().filter(|it| stem(it) == stem(package));
        let mut kin = kin.map(|it| self.own_licence(prefix, it));
        let is_lacking = own.texts.is_empty() && own.name.is_some();
        kin.find(|it| is_lacking && it.name == own.name && !it.texts.is_empty()).unwrap_or(own)
    }

    fn own_licence(&self, prefix: &Prefix, package: &Package) -> Licence {
        let below = |dir: Utf8PathBuf| {
            files::entries(&dir).into_iter().map(move |name| (name.clone(), dir.join(name)))
        };
        if package.is_wheel() {
            let roots = files::children(&prefix.path.join("targets"))
                .into_iter()
                .chain([prefix.path.clone()]);
            let dirs = roots.flat_map(|root| files::children(&root.join("share/licenses")));
            let is_its = |dir: &Utf8PathBuf| {
                dir.file_name().is_some_and(|it| it.replace('-', "_") == package.name())
            };
            return Licence { name: None, texts: dirs.filter(is_its).flat_map(below).collect() };
        }
        let info =
            self.context.home.join(Self::PACKAGES).join(conda_stem(&package.file)).join("info");
        let installed = prefix.files_of(package).into_iter().filter_map(|file| {
            Some((file.strip_prefix("share/licenses").ok()?.to_owned(), prefix.path.join(&file)))
        });
        let texts = below(info.join("licenses")).chain(installed).filter(|(_, it)| it.is_file());
        Licence {
            name: CondaRecord::read(&info.join("index.json")).license,
            texts: texts.collect(),
        }
    }
}
