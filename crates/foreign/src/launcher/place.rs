//! The folders of the build that a launcher finds itself in.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, files};
use gpukiln_engine::Roots;
use gpukiln_toolchains::Store;

use super::Call;

pub const BASE_DIR: &str = "GPUKILN_BASE_DIR";

pub struct Place {
    pub roots: Roots,
    /// The project's root is known, so results are made not to depend on where it lies. Otherwise
    /// they are the compiler's to the byte.
    pub is_relocatable: bool,
}

impl Place {
    /// The project is `GPUKILN_BASE_DIR`, or else the source folder of the CMake build that we are
    /// in, or else the working folder.
    pub fn find(context: &Context, call: &Call, scratch: &Utf8Path) -> Self {
        let cwd = &context.env.cwd;
        let read_cache =
            |dir| Some((dir, fs::read_to_string(Utf8Path::join(dir, "CMakeCache.txt")).ok()?));
        let cache = cwd.ancestors().find_map(read_cache);
        let source = cache.as_ref().and_then(|(_, text)| {
            text.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))
        });
        let base = context.env.path(BASE_DIR).or(source.map(Into::into));
        let base =
            base.map(|base| files::real_path(&base)).filter(|base| base.file_name().is_some());
        let project = base.as_ref().unwrap_or(cwd);
        let build =
            cache.as_ref().map(|(dir, _)| *dir).filter(|dir| dir != project && base.is_some());
        Self {
            roots: Roots::as_guest(project, build, scratch, &prefixes(context, call)),
            is_relocatable: base.is_some(),
        }
    }
}

/// The installed prefixes that the call names.
fn prefixes(context: &Context, call: &Call) -> Vec<(Utf8PathBuf, String)> {
    let store = Store::new(context).folder();
    let start = format!("{store}/");
    let words = call.line.all().map(|arg| arg.value.as_str()).chain([call.compiler.as_str()]);
    let names =
        words.filter_map(|word| word.split_once(&start)?.1.split(['/', '\'', '"', '=']).next());
    let mut prefixes: Vec<_> = names.map(|name| (store.join(name), name.to_owned())).collect();
    prefixes.sort();
    prefixes.dedup();
    prefixes
}
