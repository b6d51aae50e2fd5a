//! The folders whose location must not matter, and the stable names that stand for them in cache
//! keys, debug information and `__FILE__`.

use std::borrow::Cow;

use camino::{Utf8Path, Utf8PathBuf};

use crate::error::Result;
use crate::files;

/// The stable name of the project's root. Debug information calls it `.` instead.
pub const PROJECT: &str = "/gpukiln/project";
pub const BUILD: &str = "/gpukiln/build";

#[derive(Clone, Debug)]
pub struct Root {
    /// As commands spell it: the build folder is relative to the project, the others are absolute.
    pub real: Utf8PathBuf,
    pub stable: String,
    /// Set for an installed prefix: its name says what is in it, so its files need no watching.
    pub immutable: bool,
}

#[derive(Clone, Debug)]
pub struct Roots {
    /// Absolute. Commands run here.
    pub project: Utf8PathBuf,
    /// As commands spell it: relative to the project, or absolute.
    pub build: Utf8PathBuf,
    /// Longest first, so that a folder inside another wins.
    all: Vec<Root>,
}

impl Roots {
    /// `prefixes` are installed folders, each with a name that is the same wherever it is installed.
    pub fn new(project: &Utf8Path, build: &Utf8Path, prefixes: &[(Utf8PathBuf, String)]) -> Self {
        let root = |real: &Utf8Path, stable: &str| Root {
            real: real.into(),
            stable: stable.into(),
            immutable: false,
        };
        let mut all = vec![root(project, PROJECT), root(build, BUILD)];
        // A project at `/` has no text of its own to replace.
        all.retain(|root| root.real.file_name().is_some());
        all.extend(prefixes.iter().map(|(real, name)| Root {
            real: real.clone(),
            stable: format!("/gpukiln/{name}"),
            immutable: true,
        }));
        all.sort_by_key(|root| std::cmp::Reverse(root.real.as_str().len()));
        all.dedup_by(|a, b| a.real == b.real);
        Self { project: project.into(), build: build.into(), all }
    }

    pub fn all(&self) -> &[Root] {
        &self.all
    }

    /// `text` with every root under its stable name.
    pub fn to_stable<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // The build folder goes last, as it may be spelt with the project's root before it.
        let (relative, absolute): (Vec<_>, Vec<_>) =
            self.all.iter().partition(|root| root.real.is_relative());
        let roots = absolute.into_iter().chain(relative);
        roots.fold(text.into(), |text, root| replace_folder(text, root.real.as_str(), &root.stable))
    }

    /// The reverse of [`Self::to_stable`].
    pub fn to_real<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.all
            .iter()
            .fold(text.into(), |text, root| replace_folder(text, &root.stable, root.real.as_str()))
    }

    /// For each root that `is_read`, the value that gives it its stable name in a compiler's prefix
    /// map. The last that matches wins, so the project, which may hold the others, comes first.
    pub fn prefix_maps(&self, is_read: impl Fn(&Root) -> bool) -> Vec<String> {
        let mut roots: Vec<&Root> = self.all.iter().filter(|root| is_read(root)).collect();
        roots.sort_by_key(|root| (root.stable != PROJECT, &root.stable));
        let maps = roots.iter().map(|Root { real, stable, .. }| {
            format!("{real}={}", if stable == PROJECT { "." } else { stable })
        });
        maps.collect()
    }

    pub fn is_immutable(&self, path: &Utf8Path) -> bool {
        self.all.iter().any(|root| root.immutable && path.starts_with(&root.real))
    }

    /// Makes room for a step's output. Outside the build folder only a regular file gives way.
    pub fn clear(&self, output: &Utf8Path) -> Result<()> {
        let path = self.absolute(output);
        if files::normalize(&path).starts_with(self.absolute(&self.build)) {
            return files::remove_own(&path);
        }
        files::check_replaceable(&path)?;
        files::remove_file(&path)
    }

    /// A plan's path as one that can be opened.
    pub fn absolute(&self, path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
        self.project.join(path)
    }
}

/// Replaces `folder` where it is a whole path or the start of one: `/src` is no part of `/src2` or
/// of `lib/src`, but it is of `-I/src/x`.
pub fn replace_folder<'a>(text: Cow<'a, str>, folder: &str, with: &str) -> Cow<'a, str> {
    let in_name = |c: char| c.is_alphanumeric() || "._-+".contains(c);
    let mut result = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(folder) {
        let end = start + folder.len();
        let word = text[..start].rsplit(|c| !in_name(c)).next().unwrap_or_default();
        let starts = word.starts_with('-')
            || word.is_empty() && !text[..start].ends_with('/')
            || text[..start].ends_with(&format!("{PROJECT}/"));
        if starts && !text[end..].starts_with(in_name) {
            result += &text[done..start];
            result += with;
            done = end;
        }
    }
    if done == 0 { text } else { (result + &text[done..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folders_are_renamed_and_come_back() {
        let roots = Roots::new(
            "/src".as_ref(),
            "target/x".as_ref(),
            &[("/src/.home/gcc".into(), "gcc".into())],
        );
        for (real, stable) in [
            ("-I/src/include", "-I/gpukiln/project/include"),
            ("--map=/src=.", "--map=/gpukiln/project=."),
            ("/src/.home/gcc/bin/cc", "/gpukiln/gcc/bin/cc"),
            ("target/x/a.o", "/gpukiln/build/a.o"),
            ("/src/target/x/a.o", "/gpukiln/project//gpukiln/build/a.o"),
            (
                "/src2/a.c lib/src/a.c my/target/x target/xy",
                "/src2/a.c lib/src/a.c my/target/x target/xy",
            ),
        ] {
            assert_eq!(roots.to_stable(real), stable);
            assert_eq!(roots.to_real(stable), real);
        }
    }
}
