//! What CMake parts bring to the install tree, which is known only once they are built.

use gpukiln_compilers::{Link, library_name};

use crate::loading::stand_ins;
use crate::parts::Part;
use crate::parts::part_files::is_binary;
use crate::plan::{Content, Plan};

/// Adds what the parts installed. Of a part with `install = false`, only the libraries come along
/// that users of the project's own static libraries must link.
pub fn add_parts(parts: &[&Part], plan: &mut Plan) {
    let links = || {
        plan.libraries.iter().flat_map(|library| {
            library
                .static_links
                .iter()
                .filter(|_| library.archive.is_some())
                .chain(&library.shared_links)
        })
    };
    let mut additions = Vec::new();
    for part in parts {
        let prefix = part.prefix();
        for name in stand_ins::others_in(&plan.roots.absolute(&prefix)) {
            let is_linked = || {
                library_name(&name)
                    .is_some_and(|lib| links().any(|link| *link == Link::Name(lib.to_owned())))
            };
            if part.settings.install != Some(false) || is_linked() {
                let (file, absolute) =
                    (prefix.join(&name), plan.roots.absolute(prefix.join(&name)));
                let content = match absolute.read_link_utf8() {
                    Ok(target) => Content::Link(target.into()),
                    Err(_) if is_binary(&absolute) && name.extension() != Some("a") => {
                        Content::Binary(file)
                    }
                    Err(_) => Content::File(file),
                };
                additions.push((name, content));
            }
        }
    }
    for (name, content) in additions {
        plan.installs.entry(name).or_insert(content);
    }
}
