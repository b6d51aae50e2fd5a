//! What a git checkout may lack: its submodules, and the files in Git LFS.

use std::fs::{self, File};
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_compilers::render::quote;

use super::{Case, Clue};

const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// An empty submodule counts if the failure names its folder, or a file that would be in it.
pub fn submodules(case: &Case<'_>) -> Option<Clue> {
    let is_named = |path: &Utf8Path| {
        let folder = path.file_name().unwrap_or_default().to_lowercase();
        let words = case.paths().chain([case.name]).flat_map(|it| it.split(['/', '.']));
        words
            .map(str::to_lowercase)
            .any(|word| word == folder || word == "cute" && folder == "cutlass")
    };
    let root = case.env.cwd.ancestors().find(|dir| dir.join(".gitmodules").is_file())?;
    let empty = empty_submodules(root, 0).into_iter().find(|it| is_named(it))?;
    let fix = match root.join(".git").exists() {
        true => format!("Run `git -C {} submodule update --init --recursive`.", quote(root.as_str())),
        false => "This is an archive of the sources, which has no submodules. Get them with `git clone --recursive`.".into(),
    };
    Some(Clue::cause(format!("The submodule {} is empty.", empty.strip_prefix(root).ok()?), fix))
}

fn empty_submodules(root: &Utf8Path, depth: usize) -> Vec<Utf8PathBuf> {
    let list = Some(root.join(".gitmodules")).filter(|it| it.is_file() && depth < 4);
    let text = list.and_then(|it| fs::read_to_string(it).ok()).unwrap_or_default();
    let settings = text.lines().filter_map(|line| line.split_once('='));
    let paths =
        settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| root.join(path.trim()));
    let is_empty = |dir: &Utf8Path| {
        dir.read_dir().into_iter().flatten().flatten().all(|it| it.file_name() == ".git")
    };
    paths
        .flat_map(|dir| if is_empty(&dir) { vec![dir] } else { empty_submodules(&dir, depth + 1) })
        .collect()
}

pub fn lfs_pointer(case: &Case<'_>) -> Option<Clue> {
    let is_pointer = |path: &Utf8PathBuf| {
        let mut start = [0; LFS_POINTER.len()];
        // Opening a pipe would wait for ever.
        path.is_file()
            && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok()
            && start == LFS_POINTER
    };
    let pointer = case.paths().map(|it| case.env.absolute(it)).find(is_pointer)?;
    let found = format!("{pointer} is only Git LFS's pointer to the file.");
    Some(Clue::cause(found, "Install git-lfs, and run `git lfs install && git lfs pull`.".into()))
}
