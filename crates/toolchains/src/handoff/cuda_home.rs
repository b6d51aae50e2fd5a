//! A toolkit laid out as NVIDIA's installer does it, which is what Makefiles expect, whether its
//! files are really in several conda prefixes or scattered over `/usr`.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Arch;
use serde_json::json;

use super::{Additions, Entry, Tree};
use crate::deps::Dependency;
use crate::toolchain::Cuda;

/// What builds take from a toolkit's root, besides nvcc, the headers and the libraries.
const LINKED: &[&str] = &[
    "bin/bin2c",
    "bin/compute-sanitizer",
    "bin/crt",
    "bin/cu++filt",
    "bin/cuda-gdb",
    "bin/cudafe++",
    "bin/cuobjdump",
    "bin/fatbinary",
    "bin/nvdisasm",
    "bin/nvlink",
    "bin/nvprune",
    "bin/ptxas",
    "extras",
    "nvvm",
    "version.json",
    "version.txt",
];

/// The roots that [`merge_headers`] and [`merge_libraries`] were given.
#[derive(Clone, Copy)]
pub struct Merged<'a> {
    pub headers: &'a Utf8Path,
    pub libraries: &'a Utf8Path,
}

/// Everything but `bin/nvcc`.
pub fn lay_out(
    additions: &Additions<'_>,
    cuda: &Cuda,
    merged: Merged<'_>,
    home: &Utf8Path,
    tree: &mut Tree,
) {
    for name in LINKED.iter().filter(|name| cuda.root.join(name).exists()) {
        tree.insert(home.join(name), Entry::Link(cuda.root.join(name)));
    }
    let target = match additions.setup.facts.platform.arch {
        Arch::X86_64 => "targets/x86_64-linux",
        Arch::Aarch64 => "targets/sbsa-linux",
    };
    let (include, lib) = (merged.headers.join("include"), merged.libraries.join("lib"));
    for (name, source) in [("include", &include), ("lib", &lib)] {
        tree.insert(home.join(name), Entry::Link(source.clone()));
        tree.insert(home.join(target).join(name), Entry::Link(source.clone()));
    }
    tree.insert(home.join("lib64"), Entry::Link(lib.clone()));
    let version = cuda.version.to_string();
    let about = json!({ "cuda": { "name": "CUDA SDK", "version": version } });
    tree.entry(home.join("version.json")).or_insert(Entry::Text(format!("{about:#}\n")));
    // CUPTI alone has a place of its own.
    let cupti = additions.dependencies.iter().any(|it| it.request.name.as_str() == "cupti");
    if cupti && !tree.contains_key(&home.join("extras")) {
        for (name, source) in [("include", include), ("lib64", lib)] {
            tree.insert(home.join("extras/CUPTI").join(name), Entry::Link(source));
        }
    }
}

/// `include` below `root`, with the headers of the toolkit and of NVIDIA's libraries.
pub fn merge_headers(additions: &Additions<'_>, cuda: &Cuda, root: &Utf8Path) -> Tree {
    let own = libraries(additions).flat_map(|library| &library.flags.system_includes);
    let lent = additions.loans.iter().flat_map(|loans| &loans.headers);
    let (dirs, mut tree) = (cuda.include_dir.iter().chain(own).chain(lent), Tree::new());
    merge(&root.join("include"), dirs.cloned().collect(), &mut tree);
    tree
}

/// The same for `lib`.
pub fn merge_libraries(additions: &Additions<'_>, root: &Utf8Path) -> Tree {
    let own = libraries(additions).flat_map(|library| &library.lib_dirs);
    let lent = additions.loans.iter().flat_map(|loans| &loans.libraries);
    let dirs = additions.toolkit_libraries().into_iter().chain(own.chain(lent).cloned());
    let mut tree = Tree::new();
    merge(&root.join("lib"), dirs.filter(|dir| !dir.ends_with("stubs")).collect(), &mut tree);
    tree
}

/// cuBLAS and its like come apart from the compiler, but belong in the same folders.
fn libraries<'a>(additions: &'a Additions<'_>) -> impl Iterator<Item = &'a Dependency> {
    let all = additions.dependencies.iter().copied();
    all.filter(|it| it.prefix.is_some() && it.request.recipe.needs_cuda())
}

/// Makes `at` show all of `sources` with as few links as it takes. Of two files the first wins.
fn merge(at: &Utf8Path, sources: Vec<Utf8PathBuf>, tree: &mut Tree) {
    let Some(first) = sources.first() else { return };
    if sources.len() == 1 || !first.is_dir() {
        tree.insert(at.to_owned(), Entry::Link(first.clone()));
        return;
    }
    let mut children: BTreeMap<String, Vec<Utf8PathBuf>> = BTreeMap::new();
    for entry in sources.iter().flat_map(|dir| dir.read_dir_utf8()).flatten().flatten() {
        children.entry(entry.file_name().to_owned()).or_default().push(entry.into_path());
    }
    for (name, sources) in children {
        merge(&at.join(name), sources, tree);
    }
}

#[cfg(test)]
mod tests {
    use gpukiln_base::files;

    use super::*;

    #[test]
    fn only_folders_that_several_sources_have_are_opened() {
        let dir = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(dir.path()).unwrap();
        for file in ["a/both", "a/own/x", "a/stubs/cuda", "b/both", "b/stubs/cublas"] {
            files::write_atomically(&root.join(file), "").unwrap();
        }
        let mut tree = Tree::new();
        merge("lib".as_ref(), vec![root.join("a"), root.join("b")], &mut tree);
        let links = tree.iter().map(|(path, entry)| match entry {
            Entry::Link(to) => format!("{path} {}", to.strip_prefix(root).unwrap()),
            other => panic!("{other:?} is no link"),
        });
        assert_eq!(
            links.collect::<Vec<_>>(),
            [
                "lib/both a/both",
                "lib/own a/own",
                "lib/stubs/cublas b/stubs/cublas",
                "lib/stubs/cuda a/stubs/cuda"
            ]
        );
    }
}
