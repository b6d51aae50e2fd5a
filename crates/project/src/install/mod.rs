//! The install tree: what a build made, the libraries that it needs, and a record of both.
//!
//! The record is also how gpukiln knows its own files. It replaces and removes no others.

mod folders;
mod from_parts;
mod record;
mod runtime;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::process::Unfinished;
use gpukiln_base::{Error, IoContext, Result, files};
use gpukiln_engine::Ledger;
use tempfile::TempPath;

pub use self::folders::MadeFolders;
pub use self::from_parts::add_parts;
pub use self::record::{Entry, Record};
pub use self::runtime::add_runtime;
use crate::plan::Content;

/// By their place in the tree.
pub type Contents = BTreeMap<Utf8PathBuf, Content>;

/// Makes `out` hold `contents`. Everything is first written under a temporary name, so a failure
/// leaves the tree as it was. `dir` is the session's folder in `root`.
pub fn install(
    root: &Utf8Path,
    dir: &Utf8Path,
    mut record: Record,
    contents: &Contents,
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
    let before = Record::read(out, project).map(|record| record.files).unwrap_or_default();
    let present = |name: &Utf8Path| Entry::of(&out.join(name), |path| ledger.see_again(path).1);

    let (mut entries, mut changed) = (BTreeMap::new(), Vec::new());
    for (name, content) in contents {
        let entry = match content {
            Content::File(path) | Content::Binary(path) => Entry::file(
                ledger
                    .see_again(path)
                    .1
                    .ok_or_else(|| Error::failed(format!("cannot read {path} to install it")))?,
            ),
            Content::Link(target) => Entry::Link(target.clone()),
            Content::Text(text) => Entry::file(blake3::hash(text.as_bytes())),
        };
        match present(name) {
            // An equal file of someone else's serves, and stays theirs.
            Some(present) if present == entry && !before.contains_key(name) => continue,
            Some(present) if present == entry => {}
            Some(_) if !before.contains_key(name) => {
                return Err(Error::failed(format!(
                    "{} exists, and gpukiln did not write it",
                    out.join(name)
                ))
                .hint("move it away, or choose another --out"));
            }
            // A link of gpukiln's gives way; one that someone has put in its place does not.
            Some(link @ Entry::Link(_)) if before.get(name) == Some(&link) => {
                changed.push((out.join(name), content));
            }
            _ => {
                files::check_replaceable(&out.join(name))?;
                changed.push((out.join(name), content));
            }
        }
        entries.insert(name.clone(), entry);
    }

    let staged = changed
        .iter()
        .map(|(path, content)| stage(root, content, path, &folders))
        .collect::<Result<Vec<_>>>()?;
    record.files = entries;
    let gone = before.iter().filter(|(name, entry)| {
        !record.files.contains_key(*name) && present(name).as_ref() == Some(entry)
    });
    remove_all(out, gone.map(|(name, _)| name.as_path()), &folders)?;
    // The record goes first: after a crash, it must not take the new files for a stranger's.
    record.write(out, &folders)?;
    for (temporary, (path, _)) in staged.into_iter().zip(&changed) {
        temporary.persist(path).map_err(|failure| failure.error).cannot("write", path)?;
        ledger.see_written(path);
    }
    Ok(record)
}

/// Removes the files that gpukiln installed and nobody has changed since. Returns how many.
pub fn uninstall(out: &Utf8Path, project: &str, folders: &MadeFolders) -> Result<usize> {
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

/// Writes what will be at `path` beside it. Modes are fixed, whatever the umask.
fn stage(
    root: &Utf8Path,
    content: &Content,
    path: &Utf8Path,
    folders: &MadeFolders,
) -> Result<TempPath> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        folders.create(folder)?;
        if let Content::Link(target) = content {
            return Ok(tempfile::Builder::new()
                .make_in(folder, |path| std::os::unix::fs::symlink(target, path))?
                .into_temp_path());
        }
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let mut is_executable = matches!(content, Content::Binary(_));
        match content {
            Content::File(source) | Content::Binary(source) => {
                let mut source = File::open(root.join(source))?;
                is_executable |= source.metadata()?.permissions().mode() & 0o100 != 0;
                io::copy(&mut source, file.as_file_mut())?;
            }
            Content::Text(text) | Content::Link(text) => file.write_all(text.as_bytes())?,
        }
        file.as_file().set_permissions(fs::Permissions::from_mode(if is_executable {
            0o755
        } else {
            0o644
        }))?;
        Ok(file.into_temp_path())
    };
    write().cannot("write", path)
}
