//! What a CMake project made: gathered into its prefix.

use std::fs;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Os, Result, files};
use gpukiln_compilers::library_name;
use gpukiln_engine::roots::replace_folder;
use gpukiln_engine::{Command, Commands};

use super::CmakeBuild;
use super::part_files::is_binary;
use crate::loading::run_paths;
use crate::loading::stand_ins::{self, others_in};

/// The install prefix of a build that is not told where its tree will lie.
pub const PLACEHOLDER: &str = "/gpukiln/out";

/// Lists the files that have it in them.
const WITH_PLACEHOLDER: &str = "with-placeholder";

/// What it takes to make a part's results independent of this machine. Paths are absolute.
pub struct Gathering {
    pub os: Os,
    /// The prefix that CMake is told, and installs into below `stage`.
    pub install_prefix: Utf8PathBuf,
    /// Folders that no run path may lead into.
    pub private: Vec<Utf8PathBuf>,
    /// `install_name_tool`, without arguments.
    pub editor: Command,
    /// Where the libraries of the part's dependencies are.
    pub library_dirs: Vec<Utf8PathBuf>,
    /// Where the run paths of the project's own programs lead.
    pub project_lib: Utf8PathBuf,
}

/// Makes the prefix from what was installed, and from the `libs` that were only built.
/// Returns the text of the stamp.
pub(super) fn gather(
    build: &CmakeBuild,
    root: &Utf8Path,
    commands: &mut dyn Commands,
) -> Result<String> {
    let (work, gathering) = (root.join(&build.work), &build.gathering);
    let (prefix, lib) = (work.join("prefix"), work.join("prefix/lib"));
    files::remove_own(&prefix)?;
    let installed = take_installed(&work.join("stage"), &gathering.install_prefix, &prefix)?;
    fs::create_dir_all(&lib).cannot("create", &prefix)?;
    if installed == 0 && build.stands_alone {
        take_everything_built(&work.join("build"), &prefix)?;
    }
    for name in &build.libs {
        take_library(name, &work.join("build"), &root.join(&build.source), &prefix)?;
    }

    let (mut stamp, mut with_placeholder) = (String::new(), String::new());
    for name in files::entries(&prefix) {
        let path = prefix.join(&name);
        if !path.is_symlink() {
            gathering.settle(&path, &lib, commands)?;
            let bytes = fs::read(&path).cannot("read", &path)?;
            if memchr::memmem::find(&bytes, PLACEHOLDER.as_bytes()).is_some() {
                with_placeholder += &format!("{name}\0");
            }
        }
        let digest = files::digest_file(&path).map(|digest| digest.to_string());
        stamp += &format!("{} {name}\n", digest.unwrap_or_default());
    }
    files::write_atomically(&work.join(WITH_PLACEHOLDER), with_placeholder)?;
    if gathering.os == Os::Macos {
        stand_ins::supply_all(&[lib], &gathering.project_lib)?;
    }
    Ok(stamp)
}

pub(super) fn with_placeholder(work: &Utf8Path) -> Vec<String> {
    let list = fs::read_to_string(work.join(WITH_PLACEHOLDER)).unwrap_or_default();
    list.split_terminator('\0').map(Into::into).collect()
}

impl Gathering {
    /// Lets a file find its libraries: in the install tree, and where it is now.
    fn settle(&self, file: &Utf8Path, lib: &Utf8Path, commands: &mut dyn Commands) -> Result<()> {
        let edit = |args| commands.run(&Command { args, ..self.editor.clone() }).map(drop);
        run_paths::localize(file, lib, &self.private, edit)?;
        if self.os == Os::Macos && !file.starts_with(lib) {
            stand_ins::supply(file, &[&[lib.to_owned()], &self.library_dirs[..]].concat(), lib)?;
        }
        Ok(())
    }
}

/// Returns how many files there were.
fn take_installed(stage: &Utf8Path, install_prefix: &Utf8Path, prefix: &Utf8Path) -> Result<usize> {
    // A project may also install to a fixed place, such as /etc/OpenCL/vendors.
    let place_of = |path: &Utf8Path| {
        let below = path.strip_prefix(install_prefix).or_else(|_| path.strip_prefix("/"));
        prefix.join(below.unwrap_or(path))
    };
    let mut names = files::all_entries(stage)?;
    names.retain(|name| !stand_ins::is_one(&stage.join(name)));
    for name in &names {
        let (staged, place) = (stage.join(name), place_of(&Utf8Path::new("/").join(name)));
        let way_to = |path: &Utf8Path| files::relative(path, place.parent().unwrap_or(prefix));
        files::create_parent(&place)?;
        match staged.read_link_utf8() {
            Ok(target) if target.starts_with(PLACEHOLDER) => {
                symlink(way_to(&place_of(&target)), &place)
            }
            Err(_) if name.extension() == Some("pc") => {
                let text = fs::read(&staged).cannot("read", &staged)?;
                fs::write(
                    &place,
                    movable(&String::from_utf8_lossy(&text), install_prefix, &way_to(prefix)),
                )
            }
            _ => fs::rename(&staged, &place),
        }
        .cannot("write", &place)?;
    }
    Ok(names.len())
}

/// A `.pc` file that finds the tree from its own place. A real prefix, such as `/usr`, may also
/// stand for other packages' files, so it is replaced only in the variables.
fn movable(text: &str, install_prefix: &Utf8Path, way: &Utf8Path) -> String {
    let is_ours = |line: &str| {
        let is_variable = line.split_once('=').is_some_and(|(name, _)| !name.contains(':'));
        install_prefix == PLACEHOLDER || is_variable && install_prefix != "/"
    };
    let lines = text.split_inclusive('\n').map(|line| match is_ours(line) {
        true => {
            replace_folder(line.into(), install_prefix.as_str(), &format!("${{pcfiledir}}/{way}"))
        }
        false => line.into(),
    });
    lines.collect()
}

fn take_everything_built(build: &Utf8Path, prefix: &Utf8Path) -> Result<()> {
    // CMake keeps objects and its own trial programs there.
    for name in others_in(build).iter().filter(|name| name.iter().all(|it| it != "CMakeFiles")) {
        let path = build.join(name);
        if library_name(&path).is_some() {
            copy_into(&path, &prefix.join("lib"))?;
        } else if name.extension().is_none() && is_binary(&path) {
            copy_into(&path, &prefix.join("bin"))?;
        }
    }
    Ok(())
}

/// Brings the files of a library that was built but not installed.
fn take_library(name: &str, build: &Utf8Path, source: &Utf8Path, prefix: &Utf8Path) -> Result<()> {
    let libraries = |dir: &Utf8Path| {
        let paths = others_in(dir).into_iter().map(|name| dir.join(name));
        paths.filter(|path| library_name(path).is_some()).collect::<Vec<_>>()
    };
    let (lib, is_wanted) =
        (prefix.join("lib"), |path: &Utf8PathBuf| library_name(path) == Some(name));
    if libraries(&lib).iter().any(|path| is_wanted(path) && path.parent() == Some(&lib)) {
        return Ok(());
    }
    let mut built = libraries(build);
    if !built.iter().any(is_wanted) {
        let is_theirs = |path: &Utf8PathBuf| !path.as_str().contains("/target/gpukiln/");
        built.extend(libraries(source).into_iter().filter(is_theirs));
    }
    if !built.iter().any(is_wanted) {
        let known = built.iter().filter_map(|path| library_name(path));
        return Err(Error::unknown("library of this CMake project", name, known));
    }
    built.iter().filter(|path| is_wanted(path)).try_for_each(|path| copy_into(path, &lib))
}

/// A link stays a link.
fn copy_into(path: &Utf8Path, folder: &Utf8Path) -> Result<()> {
    let place = folder.join(path.file_name().unwrap_or_default());
    files::create_parent(&place)?;
    files::remove_file(&place)?;
    match path.read_link_utf8() {
        Ok(target) => symlink(target, &place),
        Err(_) => fs::copy(path, &place).map(drop),
    }
    .cannot("write", &place)
}
