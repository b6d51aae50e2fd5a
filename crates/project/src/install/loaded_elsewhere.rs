//! Warns of a library that a program of this machine could not load.
//!
//! What gpukiln links gets by with an old libstdc++. A dependency was linked by others.

use camino::Utf8Path;
use gpukiln_base::{Context, Result};
use gpukiln_toolchains::libstdcxx;

/// `brought` are the libraries that the install tree has for the sake of `product`.
pub fn check(
    context: &Context,
    product: &Utf8Path,
    brought: &[impl AsRef<Utf8Path>],
) -> Result<()> {
    let newest = |file: &Utf8Path| libstdcxx::newest_version(&context.probes, file);
    let is_runtime = |file: &&Utf8Path| file.file_name() == Some(libstdcxx::SONAME);
    for file in brought.iter().map(AsRef::as_ref).filter(|file| !is_runtime(file)) {
        let Some(needed) = newest(file)? else { continue };
        let present = libstdcxx::of_machine().map(|it| newest(&it)).transpose()?.flatten();
        if let Some(present) = present.filter(|present| *present < needed) {
            let [product, file] = [product, file].map(|it| it.file_name().unwrap_or_default());
            context.observer.warn(&format!(
                "{product} will not load into a program that already has this machine's libstdc++, \
                 such as Python with torch: {file} needs GLIBCXX_{needed}, and that ends at \
                 {present}; give that dependency an older `version`, or start the program with the \
                 install tree's `lib` in LD_LIBRARY_PATH"
            ));
            break;
        }
    }
    Ok(())
}
