//! The install tree: what a build made, the libraries that it needs, and a record of both.
//!
//! The record is also how gpukiln knows its own files. It replaces and removes no others.

mod bulk;
mod changes;
mod folders;
mod from_parts;
mod loaded_elsewhere;
mod record;
mod retired;
mod runtime;
mod staged;

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::process::Unfinished;
use gpukiln_base::{IoContext, Result, files, temporary};
use gpukiln_engine::Ledger;

pub use self::bulk::note_bulk;
use self::changes::{Changes, Tree};
pub use self::folders::MadeFolders;
pub use self::from_parts::add_parts;
pub use self::record::{Entry, Record};
pub use self::retired::outlive_glibc;
pub use self::runtime::add_runtime;
use self::staged::Staged;
use crate::plan::Content;

/// By their place in the tree.
pub type Contents = BTreeMap<Utf8PathBuf, Content>;

/// How much of the project a build is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// The other products stay in the tree, if they were built with the same settings.
    Some,
}

/// Makes `out` hold `contents`. Everything is first written under a temporary name, so a failure
/// leaves the tree as it was. `dir` is the session's folder in `root`.
pub fn install(
    root: &Utf8Path,
    dir: &Utf8Path,
    mut record: Record,
    contents: &Contents,
    extent: Extent,
    out: &Utf8Path,
    ledger: &Ledger,
) -> Result<Record> {
    let _unfinished = Unfinished::begin();
    let project = &record.project.clone();
    let folders = MadeFolders::of_builds(&[root.join(dir)]);
    // The default tree is this project's alone, so another's record there is from before a renaming.
    if out == files::real_path(&root.join(dir).join("out")) {
        Record::projects_in(out)
            .iter()
            .filter(|other| *other != project.as_str())
            .try_for_each(|other| uninstall(out, other, &folders).map(drop))?;
    }
    let mut last = Record::read(out, project).unwrap_or_default();
    let mut before = std::mem::take(&mut last.files);
    if extent == Extent::Some && last == record {
        record.files = before.extract_if(.., |name, _| !contents.contains_key(name)).collect();
    }
    let Changes { entries, changed, gone } =
        Tree { root, out, before: &before, folders: &folders, ledger }.changes(contents)?;
    record.files.extend(entries);

    Staged::sweep(out);
    temporary::sweep_inside(Record::folder(out, project));
    let staged = Staged::write(root, &changed, out, &folders)?;
    remove_all(out, gone.into_iter(), &folders)?;
    // The record goes first: after a crash, it must not take the new files for a stranger's.
    record.write(out, &folders)?;
    for (index, (name, _)) in changed.iter().enumerate() {
        let path = out.join(name);
        folders.create(path.parent().unwrap_or(out)).cannot("write", &path)?;
        staged.place(index, &path).cannot("write", &path)?;
        ledger.see_written(&path);
    }
    Ok(record)
}

/// Removes the files that gpukiln installed and nobody has changed since. Returns how many.
pub fn uninstall(out: &Utf8Path, project: &str, folders: &MadeFolders) -> Result<usize> {
    Staged::sweep(out);
    temporary::sweep_inside(Record::folder(out, project));
    let Some(record) = Record::read(out, project) else { return Ok(0) };
    let is_ours = |(name, entry): &(&Utf8PathBuf, &Entry)| {
        Entry::of(&out.join(name), |path| files::digest_file(path).ok()).as_ref() == Some(entry)
    };
    let names: Vec<Utf8PathBuf> = record
        .files
        .iter()
        .filter(is_ours)
        .map(|(name, _)| name.clone())
        .chain([Record::path(project)])
        .collect();
    remove_all(out, names.iter().map(AsRef::as_ref), folders)?;
    Ok(names.len())
}

/// Removes the files, and those of gpukiln's folders that this leaves empty.
fn remove_all<'a>(
    out: &Utf8Path,
    names: impl Iterator<Item = &'a Utf8Path>,
    folders: &MadeFolders,
) -> Result<()> {
    let is_ours = folders.recognizer();
    for name in names {
        files::remove_file(&out.join(name))?;
        let above = name.ancestors().skip(1).filter(|folder| *folder != "");
        let above = above.map(|folder| out.join(folder));
        above.filter(|folder| is_ours(folder)).for_each(|folder| _ = fs::remove_dir(folder));
    }
    Ok(())
}
