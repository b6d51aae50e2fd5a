//! The reverse of a build.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Result, files, temporary};
use walkdir::WalkDir;

use crate::install::{self, MadeFolders, Record};
use crate::project::{OUTPUT_DIR, Project};

/// Removes what builds of `target` and `profile` wrote, or of all where those are not given, and
/// what they installed in `out`. Returns the folders that were cleaned.
pub fn clean(
    project: &Project,
    target: Option<&str>,
    profile: Option<&str>,
    out: Option<Utf8PathBuf>,
) -> Result<Vec<Utf8PathBuf>> {
    temporary::sweep();
    temporary::sweep_inside(&project.root);
    let top = project.root.join(OUTPUT_DIR);
    let locks = WalkDir::new(&top)
        .max_depth(6)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().ends_with("work/lock"));
    let mut dirs: Vec<Utf8PathBuf> = locks
        .filter_map(|entry| {
            Utf8Path::from_path(entry.path().parent()?.parent()?).map(Utf8Path::to_owned)
        })
        .collect();
    let folders = MadeFolders::of_builds(&dirs);
    let name = &project.manifest.project.name;
    let uninstalled = out
        .as_ref()
        .map_or(Ok(0), |out| install::uninstall(&files::real_path(out), name, &folders))?;

    dirs.retain(|dir| {
        let names: Vec<&str> = dir.strip_prefix(&top).unwrap_or(dir).iter().collect();
        [target, profile].into_iter().flatten().all(|wanted| names.contains(&wanted))
    });
    for dir in &dirs {
        let _guard = files::lock(&dir.join("work/lock"), || {})?;
        let tree = files::real_path(dir).join("out");
        for name in Record::projects_in(&tree) {
            install::uninstall(&tree, &name, &folders)?;
        }
        files::remove_own(&dir.join("work"))?;
        // Only empty folders go, so anything that someone else put here stays.
        let above = dir.ancestors().take_while(|dir| *dir != project.root);
        [&*tree].into_iter().chain(above).for_each(|dir| _ = fs::remove_dir(dir));
    }
    dirs.extend(out.filter(|_| uninstalled > 0));
    Ok(dirs)
}
