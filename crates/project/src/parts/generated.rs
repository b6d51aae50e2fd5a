//! The files that a CMake project writes beside its sources while it is configured. They are its
//! results and not its inputs, for as long as they stay as it wrote them.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Result, files, sealed};

use super::part_files::sources;

const FILE_NAME: &str = "generated";

pub fn read(root: &Utf8Path, work: &Utf8Path) -> Vec<Utf8PathBuf> {
    let list: Option<Vec<(Utf8PathBuf, Digest)>> = std::fs::read(root.join(work).join(FILE_NAME))
        .ok()
        .and_then(|bytes| sealed::decode(&bytes));
    let unchanged = list
        .into_iter()
        .flatten()
        .filter(|(file, digest)| files::digest_file(&root.join(file)).ok() == Some(*digest));
    unchanged.map(|(file, _)| file).collect()
}

/// Runs `configure`, and notes the files that it adds below `dir`.
pub fn record<T>(
    root: &Utf8Path,
    work: &Utf8Path,
    dir: &Utf8Path,
    configure: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (before, known) = (sources(root, dir)?, read(root, work));
    let result = configure();
    let is_new = |file: &Utf8PathBuf| {
        before.binary_search_by(|old| old.as_str().cmp(file.as_str())).is_err()
    };
    let written =
        sources(root, dir)?.into_iter().filter(|file| is_new(file) || known.contains(file));
    let list: Vec<(Utf8PathBuf, Digest)> = written
        .filter_map(|file| Some((file.clone(), files::digest_file(&root.join(file)).ok()?)))
        .collect();
    files::write_atomically(&root.join(work).join(FILE_NAME), sealed::encode(&list))?;
    result
}
