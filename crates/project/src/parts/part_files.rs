//! The files of a CMake project.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Pattern, Result, files, text};
use gpukiln_compilers::Language;

use crate::manifest::FILE_NAME;

pub fn has_language(files: &[Utf8PathBuf], language: Language) -> bool {
    files.iter().any(|file| Language::of_file(file) == Some(language))
}

/// Every file of a CMake project that a build may read: all but what builds have left there.
pub fn sources(root: &Utf8Path, dir: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let mut files = Pattern::new(root, dir.join("**").as_str())?.files(root);
    let results = files.iter().filter_map(|file| match file.file_name()? {
        "CMakeCache.txt" | "CACHEDIR.TAG" => file.parent(),
        "build-record.json" => file.ancestors().nth(3),
        _ => None,
    });
    let results: Vec<Utf8PathBuf> =
        results.map(Utf8Path::to_owned).filter(|folder| files::normalize(folder) != dir).collect();
    files.retain(|file| {
        let is_ours = matches!(file.file_name(), Some(FILE_NAME | "gpukiln.lock"));
        !is_ours
            && !results.iter().any(|folder| file.starts_with(folder))
            && !is_binary(&root.join(file))
    });
    Ok(files)
}

/// The sources among `files` that a CMake file names, or all of them if one asks for a listing.
pub fn named_sources(root: &Utf8Path, files: &[Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    let scripts = files.iter().filter(|file| {
        file.file_name() == Some("CMakeLists.txt") || file.extension() == Some("cmake")
    });
    let text: String = scripts
        .filter_map(|file| Some(text::decode(&std::fs::read(root.join(file)).ok()?).to_lowercase()))
        .collect();
    let words: BTreeSet<&str> =
        text.split(|c: char| c.is_whitespace() || "()\"/;}".contains(c)).collect();
    let lists =
        ["glob", "glob_recurse", "aux_source_directory"].iter().any(|it| words.contains(it));
    let is_named = |file: &Utf8Path| {
        file.file_name().is_some_and(|name| words.contains(name.to_lowercase().as_str()))
    };
    let sources = files.iter().filter(|file| Language::of_file(file).is_some());
    sources.filter(|file| lists || is_named(file)).cloned().collect()
}

/// Whether this is an object, a library or a compiled program. Some projects write those beside
/// their sources.
pub fn is_binary(file: &Utf8Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let is_image = || {
        std::fs::File::open(file)
            .is_ok_and(|file| object::FileKind::parse(&object::ReadCache::new(file)).is_ok())
    };
    file.extension().map_or_else(is_image, |extension| {
        ["a", "o", "so", "dylib"].contains(&extension) || name.contains(".so.")
    })
}
