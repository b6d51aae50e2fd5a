//! The folders whose location must not matter, and the stable names that stand for them in cache
//! keys, debug information and `__FILE__`.

use std::borrow::Cow;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Result, files};

/// The stable name of the project's root. Debug information calls it `.` instead.
pub const PROJECT: &str = "/gpukiln/project";
pub const BUILD: &str = "/gpukiln/build";
const SCRATCH: &str = "/gpukiln/scratch";
/// Starts the stable name of a folder that another build takes sources or headers from.
const OUTSIDE: &str = "/gpukiln/outside";

#[derive(Clone, Debug)]
pub struct Root {
    /// As commands spell it: the build folder is relative to the project, the others are absolute.
    pub real: Utf8PathBuf,
    pub absolute: Utf8PathBuf,
    pub stable: String,
    /// Set for an installed prefix: its name says what is in it, so its files need no watching.
    pub immutable: bool,
}

impl Root {
    /// Whether every tool writes its name as it is, with nothing escaped.
    pub fn is_plain(&self) -> bool {
        self.real.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "/._-+@,".contains(c))
    }
}

#[derive(Clone, Debug)]
pub struct Roots {
    /// Absolute. Commands run here.
    pub project: Utf8PathBuf,
    /// The folder that is gpukiln's own, as commands spell it: relative to the project, or absolute.
    pub build: Utf8PathBuf,
    /// Longest first, so that a folder inside another wins.
    all: Vec<Root>,
}

impl Roots {
    /// `prefixes` are installed folders, each with a name that is the same wherever it is installed.
    pub fn new(project: &Utf8Path, build: &Utf8Path, prefixes: &[(Utf8PathBuf, String)]) -> Self {
        Self::with(project, build, &[(build, BUILD)], prefixes)
    }

    /// For a compile in someone else's build, where only `scratch` is ours. The `outside` folders
    /// may lie anywhere and may change; they are told apart by their order.
    pub fn as_guest(
        project: &Utf8Path,
        their_build: Option<&Utf8Path>,
        scratch: &Utf8Path,
        outside: &[Utf8PathBuf],
        prefixes: &[(Utf8PathBuf, String)],
    ) -> Self {
        let folders = their_build.map(|dir| (dir, BUILD)).into_iter().chain([(scratch, SCRATCH)]);
        // `../include` means the same only from the same place in the folder around the project.
        let name = |(dir, number)| match project.strip_prefix(dir) {
            Ok(place) => {
                format!("{OUTSIDE}{number}-{}", Fingerprint::default().add(place.as_str()).short())
            }
            Err(_) => format!("{OUTSIDE}{number}"),
        };
        let names = Vec::from_iter(outside.iter().zip(1..).map(name));
        let outside = outside.iter().zip(&names).map(|(dir, name)| (&**dir, &**name));
        Self::with(project, scratch, &Vec::from_iter(folders.chain(outside)), prefixes)
    }

    fn with(
        project: &Utf8Path,
        build: &Utf8Path,
        folders: &[(&Utf8Path, &str)],
        prefixes: &[(Utf8PathBuf, String)],
    ) -> Self {
        let root = |real: &Utf8Path, stable: String, immutable| Root {
            real: real.into(),
            absolute: project.join(real),
            stable,
            immutable,
        };
        let folders = [(project, PROJECT)].into_iter().chain(folders.iter().copied());
        // A project at `/` has no text of its own to replace.
        let folders = folders.filter(|(real, _)| real.file_name().is_some());
        let mut all: Vec<Root> =
            folders.map(|(real, stable)| root(real, stable.into(), false)).collect();
        all.extend(
            prefixes.iter().map(|(real, name)| root(real, format!("/gpukiln/{name}"), true)),
        );
        all.sort_by_key(|root| std::cmp::Reverse(root.absolute.as_str().len()));
        all.dedup_by(|a, b| a.real == b.real);
        Self { project: project.into(), build: build.into(), all }
    }

    /// The innermost root that an absolute path starts at.
    pub fn find(&self, path: &Utf8Path) -> Option<&Root> {
        self.all.iter().find(|root| below(path, &root.absolute).is_some())
    }

    /// The roots that another checkout has elsewhere, each with its own neighbours.
    pub fn movable(&self) -> impl Iterator<Item = &Root> {
        let is_apart =
            |root: &Root| root.stable == BUILD && !root.absolute.starts_with(&self.project);
        self.all
            .iter()
            .filter(move |root| root.stable == PROJECT || is_apart(root))
            .chain(self.outside())
    }

    /// The stable name of an absolute path that starts at a root.
    pub fn stable_path(&self, path: &Utf8Path) -> Option<String> {
        let root = self.find(path)?;
        Some(format!(
            "{}/{}",
            root.stable,
            self.mirrors_to_stable(below(path, &root.absolute)?.into())
        ))
    }

    /// The reverse of [`Self::stable_path`]. Any other name is a path already.
    pub fn real_path(&self, name: &str) -> Utf8PathBuf {
        let real = |root: &Root| {
            let rest = below(name.as_ref(), root.stable.as_ref())?;
            Some(root.absolute.join(&*self.mirrors_to_real(rest.into())))
        };
        self.all.iter().find_map(real).unwrap_or_else(|| name.into())
    }

    /// An absolute path as a plan spells it: relative to the project, if it starts there.
    pub fn spelling<'p>(&self, path: &'p Utf8Path) -> &'p Utf8Path {
        let is_absolute = || self.is_immutable(path) || path.starts_with(&self.build);
        match below(path, &self.project) {
            Some("") => ".".as_ref(),
            Some(inside) if !is_absolute() => inside.as_ref(),
            _ => path,
        }
    }

    /// Whether a path, as a plan spells it or absolute, starts at gpukiln's own folder.
    pub fn is_built(&self, path: &Utf8Path) -> bool {
        below(self.spelling(path), &self.build).is_some()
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
        let rename = |text, root: &Root| replace_folder(text, root.real.as_str(), &root.stable);
        self.mirrors_to_stable(roots.fold(text.into(), rename))
    }

    /// The reverse of [`Self::to_stable`].
    pub fn to_real<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let rename = |text, root: &Root| replace_folder(text, &root.stable, root.real.as_str());
        self.mirrors_to_real(self.all.iter().fold(text.into(), rename))
    }

    /// CMake puts the object of an outside source at `TARGET.dir/` and that source's whole path.
    fn mirrors_to_stable<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        self.outside()
            .fold(text, |text, root| replace_mirror(text, root.real.as_str(), &root.stable))
    }

    fn mirrors_to_real<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        self.outside()
            .fold(text, |text, root| replace_mirror(text, &root.stable, root.real.as_str()))
    }

    /// Whether it is one of the folders that CMake makes in order to repeat an outside folder's path.
    pub fn leads_to_mirror(&self, path: &Utf8Path) -> bool {
        let mirrored = path.as_str().rsplit_once(".dir/").map(|(_, rest)| format!("/{rest}"));
        mirrored.is_some_and(|start| self.outside().any(|root| root.real.starts_with(&start)))
    }

    fn outside(&self) -> impl Iterator<Item = &Root> {
        self.all.iter().filter(|root| root.stable.starts_with(OUTSIDE))
    }

    /// For each root that `is_read`, the value that gives it its stable name in a compiler's prefix
    /// map. The last that matches wins, so the project, which may hold the others, comes first, but
    /// for a root that holds the project.
    pub fn prefix_maps(&self, is_read: impl Fn(&Root) -> bool) -> Vec<String> {
        let mut roots: Vec<&Root> = self.all.iter().filter(|root| is_read(root)).collect();
        let is_around =
            |root: &Root| root.stable.starts_with(OUTSIDE) && self.project.starts_with(&root.real);
        roots.sort_by_key(|root| (!is_around(root), root.stable != PROJECT, &root.stable));
        let maps = roots.iter().map(|Root { real, stable, .. }| {
            format!("{real}={}", if stable == PROJECT { "." } else { stable })
        });
        maps.collect()
    }

    /// Takes the detours, as in `bin/../lib`, out of a log's paths into installed prefixes.
    pub fn shorten_paths<'a>(&self, log: &'a str) -> Cow<'a, str> {
        let prefixes = self.all.iter().filter(|root| root.immutable && log.contains("/../"));
        prefixes.fold(log.into(), |log, prefix| {
            let mut pieces = log.split(prefix.real.as_str());
            let mut short = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let end = piece.find(|c: char| c.is_whitespace() || ":(\"'".contains(c));
                let (path, rest) = piece.split_at(end.unwrap_or(piece.len()));
                let normal = path.contains("/../").then(|| files::normalize(path.as_ref()));
                short.extend([
                    prefix.real.as_str(),
                    normal.as_ref().map_or(path, |it| it.as_str()),
                    rest,
                ]);
            }
            short.into()
        })
    }

    pub fn is_immutable(&self, path: &Utf8Path) -> bool {
        self.all.iter().any(|root| root.immutable && below(path, &root.real).is_some())
    }

    /// Makes room for a step's output in gpukiln's own folder. Anywhere else, what is there is left
    /// to the command.
    pub fn clear(&self, output: &Utf8Path) -> Result<()> {
        let path = files::normalize(&self.absolute(output));
        if self.is_built(&path) { files::remove_own(&path) } else { Ok(()) }
    }

    /// A plan's path as one that can be opened.
    pub fn absolute(&self, path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
        self.project.join(path)
    }
}

/// The rest of a path that starts at `folder`. Both are tidy, so their text can be compared, which
/// is several times quicker than comparing their parts.
fn below<'p>(path: &'p Utf8Path, folder: &Utf8Path) -> Option<&'p str> {
    let rest = path.as_str().strip_prefix(folder.as_str().trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

fn replace_mirror<'a>(text: Cow<'a, str>, folder: &str, with: &str) -> Cow<'a, str> {
    let mirror = format!(".dir{folder}/");
    if text.contains(&mirror) {
        text.replace(&mirror, &format!(".dir{with}/")).into()
    } else {
        text
    }
}

/// Whether `text` has a path that is `folder` or starts at it.
pub fn mentions(text: &str, folder: &str) -> bool {
    matches!(replace_folder(text.into(), folder, ""), Cow::Owned(_))
}

/// Replaces `folder` where it is a whole path or the start of one: `/src` is no part of `/src2` or
/// of `lib/src`, but it is of `-I/src/x`.
pub fn replace_folder<'a>(text: Cow<'a, str>, folder: &str, with: &str) -> Cow<'a, str> {
    // Most words are too short, and preparing the search is most of its cost.
    if text.len() < folder.len() {
        return text;
    }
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

    #[test]
    fn only_a_toolchains_paths_are_shortened() {
        let roots = Roots::new("/p".as_ref(), "b".as_ref(), &[("/gcc".into(), "gcc".into())]);
        let log = "from /gcc/bin/../lib/../include/vector:63,\nsrc/../a.h:1: see '/gcc/bin/'";
        let short = "from /gcc/include/vector:63,\nsrc/../a.h:1: see '/gcc/bin/'";
        assert_eq!(roots.shorten_paths(log), short);
    }
}
