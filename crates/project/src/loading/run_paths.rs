//! Makes the run paths of a file that another build system linked fit for the install tree.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Os, Result, files};
use gpukiln_compilers::render::words;

use super::Dynamic;

/// What stands for a file's own folder in its run paths.
pub fn origin(os: Os) -> &'static str {
    if os == Os::Macos { "@loader_path" } else { "$ORIGIN" }
}

/// Those of a CMake part's files, wherever in `bin` and `lib` they end up.
pub fn usual(os: Os) -> [String; 2] {
    [origin(os).to_owned(), format!("{}/../lib", origin(os))]
}

/// Takes out the run paths that lead into the `private` folders, and adds one to `lib`. `edit` is
/// given the arguments for `install_name_tool`.
pub fn localize(
    file: &Utf8Path,
    lib: &Utf8Path,
    private: &[Utf8PathBuf],
    edit: impl FnOnce(Vec<String>) -> Result<()>,
) -> Result<()> {
    let Dynamic { os: Some(os), needed, run_paths, .. } = Dynamic::of(file)? else { return Ok(()) };
    let is_private =
        |path: &&String| private.iter().any(|dir| Utf8Path::new(path).starts_with(dir));
    let (dropped, kept): (Vec<&String>, Vec<&String>) = run_paths.iter().partition(is_private);
    let folder = file.parent().unwrap_or(lib);
    let finds_lib = |path: &&String| {
        let way = path.strip_prefix(origin(os));
        way.is_some_and(|way| files::normalize(format!("{folder}/{way}").as_ref()) == lib)
    };
    let added = (!needed.is_empty() && !kept.iter().any(finds_lib)).then(|| {
        let way = files::relative(lib, folder);
        if way == "." { origin(os).to_owned() } else { format!("{}/{way}", origin(os)) }
    });
    if os == Os::Macos {
        let mut args: Vec<String> =
            dropped.iter().flat_map(|it| words(["-delete_rpath", it])).collect();
        args.extend(added.iter().flat_map(|it| words(["-add_rpath", it])));
        return if args.is_empty() {
            Ok(())
        } else {
            edit([args, vec![file.to_string()]].concat())
        };
    }
    // An ELF file has one string for them all, which cannot grow.
    let (old, kept) = (run_paths.join(":"), kept.into_iter().map(String::as_str));
    let choices =
        [added.as_deref(), None].map(|added| Vec::from_iter(kept.clone().chain(added)).join(":"));
    match choices.iter().find(|new| new.len() <= old.len()).filter(|new| **new != old) {
        Some(new) => replace_string(file, &old, new),
        None => Ok(()),
    }
}

/// The loader's strings come before any of the program's own.
fn replace_string(file: &Utf8Path, old: &str, new: &str) -> Result<()> {
    let mut bytes = fs::read(file).cannot("read", file)?;
    let Some(start) = memchr::memmem::find(&bytes, format!("\0{old}\0").as_bytes()) else {
        return Ok(());
    };
    let place = &mut bytes[start + 1..][..old.len()];
    place.fill(0);
    place[..new.len()].copy_from_slice(new.as_bytes());
    match files::is_executable(file) {
        true => files::write_executable(file, bytes),
        false => files::write_atomically(file, bytes),
    }
}
