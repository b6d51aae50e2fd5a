//! Says so when bundled libraries make an install tree huge.

use std::collections::BTreeMap;

use camino::Utf8Path;
use gpukiln_base::{Context, Event, size};
use gpukiln_toolchains::Setup;

use super::Contents;
use crate::plan::Content;

/// From here on, what is bundled is worth a note.
const HUGE: u64 = 100_000_000;

/// Speaks when they are first copied to `out`, and not in every build.
pub fn note_bulk(context: &Context, setup: &Setup, contents: &Contents, out: &Utf8Path) {
    let (mut sizes, mut is_new) = (BTreeMap::<&str, u64>::new(), false);
    for (place, content) in contents.iter().filter(|(place, _)| place.starts_with("lib")) {
        let Content::File(file) = content else { continue };
        let owner = setup.dependencies.iter().find(|(_, dependency)| {
            let mut dirs = dependency.prefix.iter().map(|it| &it.path).chain(&dependency.lib_dirs);
            dependency.request.ships() && dirs.any(|dir| file.starts_with(dir))
        });
        if let Some((name, _)) = owner {
            *sizes.entry(name).or_default() += file.metadata().map_or(0, |it| it.len());
            is_new |= !out.join(place).exists();
        }
    }
    let total: u64 = sizes.values().sum();
    if total < HUGE || !is_new {
        return;
    }
    sizes.retain(|_, size| *size >= HUGE / 10);
    let shares = sizes.iter().map(|(name, bytes)| format!("{name} {}", size::show(*bytes)));
    let lines = sizes.keys().map(|name| format!("\n    {name} = {{ ship = false }}"));
    context.observer.notify(Event::Note(&format!(
        "the install tree bundles {} of libraries ({}). If the machines that run it have them, \
         leave them out in [dependencies]:{}",
        size::show(total),
        Vec::from_iter(shares).join(", "),
        String::from_iter(lines),
    )));
}
