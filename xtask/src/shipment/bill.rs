//! What an install tree has of other people's code: a bill of materials.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Observer;
use gpukiln_project::manifest::About;
use gpukiln_project::{Build, Content, Session};
use gpukiln_toolchains::{Dependency, Licence, Package, Prefix, Store};
use serde_json::{Value, json};

/// By name and version.
#[derive(Default)]
pub struct Bill(BTreeMap<(String, String), Component>);

#[derive(Default)]
struct Component {
    /// `None` for one from the machine.
    package: Option<Package>,
    licence: Licence,
    /// Its places in the tree. One without is compiled in, or left to the machine that runs it.
    files: BTreeSet<Utf8PathBuf>,
}

impl Bill {
    pub fn of(session: &Session<'_>, build: &Build) -> Self {
        let mut bill = Self::default();
        let is_part =
            |it: &Dependency| session.parts().iter().any(|part| part.name == it.request.name);
        let dependencies = session.setup().dependencies.values();
        let libraries =
            Vec::from_iter(dependencies.filter(|it| !it.request.is_tool() && !is_part(it)));
        for (place, content) in &build.contents {
            let Content::File(file) = content else { continue };
            let is_its = |it: &&&Dependency| it.lib_dirs.iter().any(|dir| file.starts_with(dir));
            let keys = match (bill.add_origins(session, file), libraries.iter().find(is_its)) {
                (keys, Some(dependency)) if keys.is_empty() => vec![Self::key_of(dependency)],
                (keys, _) => keys,
            };
            keys.into_iter()
                .for_each(|it| _ = bill.0.entry(it).or_default().files.insert(place.clone()));
        }
        for dependency in libraries {
            let linked = dependency.links.iter().filter_map(|link| link.file());
            let header = dependency.request.recipe.header.iter().flat_map(|header| {
                dependency.root.iter().map(move |root| root.join(header.as_str()))
            });
            let files = Vec::from_iter(linked.cloned().chain(header));
            let count: usize = files.iter().map(|file| bill.add_origins(session, file).len()).sum();
            // The compiler's own, such as threads, have no files.
            if count == 0 && !files.is_empty() {
                bill.0.entry(Self::key_of(dependency)).or_default();
            }
        }
        bill
    }

    fn key_of(dependency: &Dependency) -> (String, String) {
        let version = dependency.version.as_ref().map(ToString::to_string);
        (dependency.request.name.to_string(), version.unwrap_or_default())
    }

    /// Adds the packages that brought this file, and returns their keys.
    fn add_origins(&mut self, session: &Session<'_>, file: &Utf8Path) -> Vec<(String, String)> {
        let Some(prefix) = session.prefixes().find(|it| file.starts_with(&it.path)) else {
            return vec![];
        };
        // A development package has only a link to the library.
        let real = gpukiln_base::files::real_path(file);
        let origins = prefix.origins_of(real.file_name().unwrap_or_default());
        origins.into_iter().map(|package| self.add(session, prefix, package)).collect()
    }

    fn add(
        &mut self,
        session: &Session<'_>,
        prefix: &Prefix,
        package: &Package,
    ) -> (String, String) {
        let key = (package.name().to_owned(), package.version_text().to_owned());
        self.0.entry(key.clone()).or_insert_with(|| Component {
            package: Some(package.clone()),
            licence: Store::new(session.context()).licence(prefix, package),
            files: BTreeSet::new(),
        });
        key
    }

    /// Each text's place and path. Warns of what is bundled without one.
    pub fn licence_texts(&self, observer: &dyn Observer) -> Vec<(Utf8PathBuf, Utf8PathBuf)> {
        let mut texts = Vec::new();
        for ((name, _), Component { licence, files, .. }) in &self.0 {
            if let Some(file) = files.first().filter(|_| licence.texts.is_empty()) {
                let known = licence.name.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
                observer.warn(&format!(
                    "the archive has {file}, of {name}, but no text of its licence{known} was found; \
                     add one with [install]"
                ));
            }
            let placed = licence.texts.iter();
            texts.extend(placed.map(|(own, path)| (Utf8Path::new(name).join(own), path.clone())));
        }
        texts
    }

    /// It has no time and no serial number, so that the same tree gives the same list.
    pub fn cyclonedx(&self, project: &About) -> Value {
        let components = Vec::from_iter(self.0.iter().map(|(key, it)| it.cyclonedx(key)));
        let references = Vec::from_iter(components.iter().map(|it| it["bom-ref"].clone()));
        let tool = json!({ "type": "application", "name": "gpukiln", "version": env!("CARGO_PKG_VERSION") });
        let (name, version) = (project.name.as_str(), project.version());
        json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.5",
            "version": 1,
            "metadata": {
                "tools": { "components": [tool] },
                "component": { "type": "application", "bom-ref": name, "name": name, "version": version },
            },
            "components": components,
            "dependencies": [{ "ref": name, "dependsOn": references }],
        })
    }
}

impl Component {
    fn cyclonedx(&self, (name, version): &(String, String)) -> Value {
        let files = self.files.iter().map(|it| json!({ "name": "gpukiln:file", "value": it }));
        let mut entry = json!({
            "type": "library",
            "bom-ref": format!("{name}@{version}"),
            "name": name,
            "version": version,
            "properties": Vec::from_iter(files),
        });
        if let Some(package) = &self.package {
            entry["purl"] = purl(package).into();
            entry["hashes"] = json!([{ "alg": "SHA-256", "content": package.sha256 }]);
        }
        if let Some(licence) = &self.licence.name {
            // In an SPDX expression, every second word is an operator.
            let mut joints = licence.split(' ').skip(1).step_by(2);
            entry["licenses"] = match joints.all(|word| ["AND", "OR", "WITH"].contains(&word)) {
                true => json!([{ "expression": licence }]),
                false => json!([{ "license": { "name": licence } }]),
            };
        }
        entry
    }
}

fn purl(package: &Package) -> String {
    let (name, version) = (package.name(), package.version_text().replace('+', "%2B"));
    match package.is_wheel() {
        true => format!("pkg:pypi/{}@{version}", name.replace('_', "-")),
        false => {
            let Package { channel, subdir, file, .. } = package;
            let build =
                file.rsplit('-').next().and_then(|it| it.split('.').next()).unwrap_or_default();
            format!("pkg:conda/{name}@{version}?build={build}&channel={channel}&subdir={subdir}")
        }
    }
}
