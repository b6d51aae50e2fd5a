//! Where a header or a library may lie, although a build did not find it.

use camino::Utf8PathBuf;
use gpukiln_base::folders;
use gpukiln_compilers::render::quote;

use super::super::tables::Subject;
use super::{Case, Clue, site_packages, toolkits};

const HEADERS: [&str; 4] = [
    "include",
    "include/cccl",
    "targets/*/include",
    "include/{eigen3,opencv4,hdf5/serial,*-linux-gnu/openmpi}",
];
const LIBRARIES: [&str; 5] =
    ["lib", "lib64", "lib/*-linux-gnu", "lib/*-linux-gnu/hdf5/serial", "targets/*/lib"];
const ROOTS: [&str; 5] =
    ["/usr", "/usr/local", "/opt/rocm*", "/opt/homebrew", "/opt/homebrew/opt/*"];

/// The folders `below` each toolkit, environment and package of NVIDIA's or torch.
fn below(case: &Case<'_>, below: &[&str]) -> Vec<Utf8PathBuf> {
    let packages = site_packages::package_dirs(case).into_iter();
    let packages =
        packages.flat_map(|dir| [vec![dir.join("torch")], folders(dir.join("nvidia/*"))].concat());
    let roots = packages.chain(toolkits::roots(case.env)).chain(ROOTS.iter().flat_map(folders));
    roots
        .flat_map(|root| Vec::from_iter(below.iter().flat_map(|it| folders(root.join(it)))))
        .collect()
}

/// The loader's own first.
pub fn library_dirs(case: &Case<'_>) -> Vec<Utf8PathBuf> {
    let listed =
        case.env.get("LD_LIBRARY_PATH").unwrap_or_default().split(':').filter(|it| !it.is_empty());
    listed.map(|it| case.env.absolute(it)).chain(below(case, &LIBRARIES)).collect()
}

pub fn look(case: &Case<'_>) -> Option<Clue> {
    let name = case.name;
    if !case.uses_the_machines() || name.is_empty() || name.starts_with('/') {
        return None;
    }
    let holder =
        |dirs: Vec<Utf8PathBuf>, file: &str| dirs.into_iter().find(|dir| dir.join(file).is_file());
    let clue = |dir: Utf8PathBuf, file: &str, fix: &str| {
        Clue::cause(
            format!("{file} is in {dir}, where it was not looked for."),
            fix.replace('%', &quote(dir.as_str())),
        )
    };
    match case.subject {
        Subject::Header => {
            Some(clue(holder(below(case, &HEADERS), name)?, name, "Give the compiler `-I%`."))
        }
        Subject::Library if name.contains(".so") => {
            let dirs = library_dirs(case);
            if let Some(dir) = holder(dirs.clone(), name) {
                return Some(clue(dir, name, "Run `export LD_LIBRARY_PATH=%:$LD_LIBRARY_PATH`."));
            }
            let stem = format!("{}.so.", name.split_once(".so")?.0);
            let mut files = dirs.iter().flat_map(|dir| gpukiln_base::files::children(dir));
            let other = files.find(|it| it.file_name().is_some_and(|it| it.starts_with(&stem)))?;
            Some(Clue::fact(format!("There is only another release of it, {other}.")))
        }
        Subject::Library => {
            let dirs =
                library_dirs(case).into_iter().flat_map(|dir| [dir.clone(), dir.join("stubs")]);
            let files = ["so", "a", "dylib"].map(|ending| format!("lib{name}.{ending}"));
            let dirs = Vec::from_iter(dirs);
            files.iter().find_map(|file| {
                Some(clue(
                    holder(dirs.clone(), file)?,
                    file,
                    "Give the linker `-L%`, or put that on LIBRARY_PATH.",
                ))
            })
        }
        Subject::Symbol | Subject::Package => None,
    }
}
