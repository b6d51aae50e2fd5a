//! Says so when bundled libraries make an install tree huge.

use std::collections::BTreeSet;

use camino::Utf8Path;
use gpukiln_base::{Context, Event, size};
use gpukiln_toolchains::Setup;

use super::Contents;
use crate::plan::Content;

/// From here on, what is bundled is worth a note.
const HUGE: u64 = 100_000_000;

/// Speaks when they are first copied to `out`, and not in every build.
pub fn note_bulk(context: &Context, setup: &Setup, contents: &Contents, out: &Utf8Path) {
    let (mut total, mut is_new) = (0, false);
    let (mut large, mut owners) = (Vec::new(), BTreeSet::new());
    for (place, content) in contents.iter().filter(|(place, _)| place.starts_with("lib")) {
        let (Content::File(file), Some(name)) = (content, place.file_name()) else { continue };
        let bytes = file.metadata().map_or(0, |it| it.len());
        let is_toolchains = setup.toolchain.prefixes.iter().any(|it| file.starts_with(&it.path));
        if bytes < HUGE / 10 || !file.is_absolute() || is_toolchains {
            continue;
        }
        // Several may have a copy, and each would stand in for the others.
        let having = setup.dependencies.iter().filter(|(_, it)| {
            it.request.ships() && it.lib_dirs.iter().any(|dir| dir.join(name).exists())
        });
        let having = Vec::from_iter(having.map(|(name, _)| name));
        if !having.is_empty() {
            total += bytes;
            is_new |= !out.join(place).exists();
            large.push(format!("{name} {}", size::show(bytes)));
            owners.extend(having);
        }
    }
    if total >= HUGE && is_new {
        let lines = owners.iter().map(|name| format!("\n    {name} = {{ ship = false }}"));
        context.observer.notify(Event::Note(&format!(
            "the install tree bundles {} of libraries ({}). If the machines that run it have them, \
             leave them out in [dependencies]:{}",
            size::show(total),
            large.join(", "),
            String::from_iter(lines),
        )));
    }
}
