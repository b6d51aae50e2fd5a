//! What the CMake files in a prefix say of using its libraries.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Pattern, Result};
use gpukiln_compilers::library_name;
use indexmap::IndexSet;

use crate::fixed_pattern::regex;

const FILES: &str = "{lib,share}/{cmake/*,*/cmake}/*.cmake";

/// All that some libraries ask of their users, and what those that they link do.
#[derive(Default)]
pub struct Requirements {
    /// Any word of a link that is no target stands here too.
    pub libs: IndexSet<String>,
    pub defines: IndexSet<String>,
    /// From the prefix's folder.
    pub include_dirs: IndexSet<String>,
}

#[derive(Default)]
struct ImportedTarget {
    library: Option<String>,
    is_static: bool,
    links: Vec<String>,
    defines: Vec<String>,
    include_dirs: Vec<String>,
}

pub struct ImportedTargets(BTreeMap<String, ImportedTarget>);

impl ImportedTargets {
    pub fn of_prefix(root: &Utf8Path) -> Result<Self> {
        let files = Pattern::new(root, FILES)?.files(root);
        let texts = files.iter().filter_map(|file| fs::read_to_string(root.join(file)).ok());
        Ok(Self::parse(&String::from_iter(texts)))
    }

    /// Reads only the layout that `install(EXPORT)` writes, and not CMake's language.
    fn parse(text: &str) -> Self {
        let call = regex(r#"(?m)^set_target_properties\((\S+) PROPERTIES\n((?:  \w+ ".*"\n)+)"#);
        let (property, expression) = (regex(r#"(\w+) "(.*)""#), regex(r"\\\$<[^<>]*>"));
        let mut targets = BTreeMap::<String, ImportedTarget>::new();
        for (_, [name, lines]) in call.captures_iter(text).map(|it| it.extract()) {
            let target = targets.entry(name.to_owned()).or_default();
            for (_, [key, value]) in property.captures_iter(lines).map(|it| it.extract()) {
                let mut value = value.replace("${_IMPORT_PREFIX}/", "").replace("\\\"", "\"");
                // A generator expression holds for some builds only.
                while expression.is_match(&value) {
                    value = expression.replace_all(&value, "$$").into_owned();
                }
                target.set(key, value.split(';').filter(|it| !it.is_empty() && !it.contains('$')));
            }
        }
        Self(targets)
    }

    pub fn requirements(&self, libraries: &[&str]) -> Requirements {
        let target_of = |library| {
            let own = self.0.iter().filter(|(_, it)| it.library.as_deref() == Some(library));
            own.min_by_key(|(_, it)| it.is_static).map_or(library, |(name, _)| name)
        };
        let mut pending = VecDeque::from_iter(libraries.iter().copied().map(target_of));
        let (mut all, mut seen) = (Requirements::default(), BTreeSet::new());
        while let Some(name) = pending.pop_front() {
            match self.0.get(name) {
                Some(target) if seen.insert(name) => {
                    all.libs.extend(target.library.clone());
                    all.defines.extend(target.defines.iter().cloned());
                    all.include_dirs.extend(target.include_dirs.iter().cloned());
                    pending.extend(target.links.iter().map(String::as_str));
                }
                Some(_) => {}
                None => _ = all.libs.insert(name.to_owned()),
            }
        }
        all
    }
}

impl ImportedTarget {
    fn set<'a>(&mut self, key: &str, values: impl Iterator<Item = &'a str>) {
        let mut values = values.map(String::from);
        match key {
            "INTERFACE_LINK_LIBRARIES" => self.links = values.collect(),
            "INTERFACE_COMPILE_DEFINITIONS" => self.defines = values.collect(),
            "INTERFACE_INCLUDE_DIRECTORIES" => {
                self.include_dirs = values.filter(|it| !it.starts_with('/')).collect();
            }
            _ if key.starts_with("IMPORTED_LOCATION") => {
                let file = values.next().unwrap_or_default();
                self.library = library_name(file.as_ref()).map(String::from);
                self.is_static = file.ends_with(".a");
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn export(name: &str, properties: &[(&str, &str)]) -> String {
        let lines = properties.iter().map(|(key, value)| format!("  {key} \"{value}\"\n"));
        format!("set_target_properties({name} PROPERTIES\n{})\n", String::from_iter(lines))
    }

    #[test]
    fn a_library_brings_what_its_shared_form_asks_of_every_build() {
        let (defines, links) = ("INTERFACE_COMPILE_DEFINITIONS", "INTERFACE_LINK_LIBRARIES");
        let (file, dirs) = ("IMPORTED_LOCATION_RELEASE", "INTERFACE_INCLUDE_DIRECTORIES");
        let text = [
            export("a::archive", &[(defines, "STATIC"), (file, "${_IMPORT_PREFIX}/lib/liba.a")]),
            export(
                "a::shared",
                &[(defines, r#"A=\"1\";\$<\$<CONFIG:Debug>:X;Y;Z>;N=\$<BOOL:ON>"#)],
            ),
            export("a::shared", &[(links, r"b::b;\$<LINK_ONLY:private>;m")]),
            export("a::shared", &[(file, "${_IMPORT_PREFIX}/lib/liba.so.1.2")]),
            export("b::b", &[(dirs, "${_IMPORT_PREFIX}/include/b3;/abroad"), (links, "a::shared")]),
            export("unused", &[(defines, "UNUSED")]),
        ];
        let all = ImportedTargets::parse(&text.concat()).requirements(&["a", "plain"]);
        assert_eq!(Vec::from_iter(all.libs), ["a", "plain", "m"]);
        assert_eq!(Vec::from_iter(all.defines), ["A=\"1\""]);
        assert_eq!(Vec::from_iter(all.include_dirs), ["include/b3"]);
    }
}
