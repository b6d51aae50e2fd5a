//! Puts a copy of a project somewhere else.

use std::fs;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Result, files};
use walkdir::WalkDir;

/// Copies `root`, less the `skipped` folders, to a folder below `base`, which it returns. The
/// `levels` folders above the copy link to the project's neighbours, so `../common` still leads there.
pub fn copy(
    root: &Utf8Path,
    base: &Utf8Path,
    levels: usize,
    skipped: &[Utf8PathBuf],
) -> Result<Utf8PathBuf> {
    let way: Vec<&Utf8Path> = root.ancestors().take(levels + 1).collect();
    let top = way[way.len() - 1];
    let placed = |path: &Utf8Path| files::normalize(&base.join(files::relative(path, top)));
    fs::create_dir_all(placed(root)).cannot("create", base)?;
    for folder in &way[1..] {
        for entry in folder.read_dir_utf8().cannot("list", folder)?.flatten() {
            if !way.contains(&entry.path()) {
                symlink(entry.path(), placed(entry.path())).cannot("link to", entry.path())?;
            }
        }
    }

    let walk = WalkDir::new(root).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !skipped.iter().any(|path| path == entry.path())) {
        let entry = entry.map_err(Into::into).cannot("list", root)?;
        // No build can name a file that is not UTF-8.
        let Some(path) = Utf8Path::from_path(entry.path()) else { continue };
        let copied = if entry.file_type().is_dir() {
            fs::create_dir(placed(path))
        } else if entry.file_type().is_file() {
            fs::copy(path, placed(path)).map(drop)
        } else if let Ok(target) = path.read_link_utf8() {
            let reached = path.with_file_name(&target);
            let is_inside = files::normalize(&reached).starts_with(root);
            symlink(if is_inside { target } else { reached }, placed(path))
        } else {
            Ok(())
        };
        copied.cannot("copy", path)?;
    }
    Ok(placed(root))
}

/// How far above its folder the paths in a manifest can reach.
pub fn levels_above(manifest: &str) -> usize {
    let words = manifest.split(|c: char| c.is_whitespace() || "\"',".contains(c));
    words.map(|word| word.split('/').filter(|part| part.ends_with("..")).count()).max().unwrap_or(0)
}
