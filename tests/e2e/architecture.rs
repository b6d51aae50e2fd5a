//! The code keeps to the map in `docs/architecture.md`. The compiler holds it to the order of the
//! crates, as long as their manifests do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::support::repository;

/// The crates' folders in the map's order, each with the modules that the map gives it.
fn map() -> Vec<(String, BTreeSet<String>)> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let quoted = |text: &str| Vec::from_iter(text.split('`').skip(1).step_by(2).map(str::to_owned));
    let sections = page.split("\n### `").skip(1).map(|section| {
        let (folder, rest) = section.split_once('`').unwrap();
        let rows = rest.split("\n## ").next().unwrap().lines().filter(|it| it.starts_with("| `"));
        (folder.to_owned(), rows.flat_map(|row| quoted(row.split('|').nth(1).unwrap())).collect())
    });
    sections.collect()
}

fn name_of(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn the_map_has_every_crate_and_module() {
    let names_in = |folder: &str| -> BTreeSet<String> {
        let entries = fs::read_dir(repository().join(folder)).unwrap();
        let names = entries.map(|entry| name_of(&entry.unwrap().path()));
        names.filter(|name| !["lib", "main"].contains(&name.as_str())).collect()
    };
    let crates = names_in("crates").into_iter().map(|name| format!("crates/{name}"));
    let found = crates.chain(["xtask".into()]).map(|it| (names_in(&format!("{it}/src")), it));
    let found: BTreeMap<_, _> = found.map(|(modules, folder)| (folder, modules)).collect();
    assert_eq!(BTreeMap::from_iter(map()), found);
}

#[test]
fn a_crate_uses_only_those_above_it() {
    let mut above = BTreeSet::new();
    for (folder, _) in map() {
        let text = fs::read_to_string(repository().join(&folder).join("Cargo.toml")).unwrap();
        let manifest: toml::Table = text.parse().unwrap();
        let tables = ["dependencies", "dev-dependencies"].map(|key| manifest.get(key));
        for used in tables.into_iter().flatten().flat_map(|it| it.as_table().unwrap().keys()) {
            assert!(!used.starts_with("gpukiln") || above.contains(used), "{folder} uses {used}");
        }
        above.insert(manifest["package"]["name"].as_str().unwrap().to_owned());
    }
}

/// Tests are always `tests`, and a command's file is named after the command.
#[test]
fn no_two_modules_share_a_name() {
    let mut seen = BTreeMap::new();
    for (folder, _) in map() {
        for entry in WalkDir::new(repository().join(folder).join("src")).min_depth(1) {
            let path = entry.unwrap().into_path();
            let is_module =
                path.extension().is_some_and(|it| it == "rs") || path.join("mod.rs").exists();
            let is_exempt = ["lib", "mod", "tests"].contains(&name_of(&path).as_str())
                || path.parent().unwrap().ends_with("cli/commands");
            if is_module && !is_exempt {
                assert_eq!(seen.insert(name_of(&path), path.clone()), None, "{}", path.display());
            }
        }
    }
}
