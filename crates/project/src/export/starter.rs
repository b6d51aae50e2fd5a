//! A first Makefile for a C program that uses the project's install tree.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Pattern, Result, files};
use indexmap::IndexSet;

use super::Export;
use super::make::escape::{self, variable_name};
use crate::parts::Part;
use crate::plan;
use crate::session::Session;

pub fn starter(session: &Session<'_>, out: &Utf8Path) -> Result<Export> {
    let (plan, name) = (plan::plan(session)?, &session.project().manifest.project.name);
    let is_offered =
        |part: &Part| part.settings.install != Some(false) && !part.settings.libs.is_empty();
    if plan.libraries.is_empty() && !session.parts().iter().any(is_offered) {
        return Err(name
            .error(format!("{name} installs no library for a program to use"))
            .hint("add a [lib.NAME], name the libraries of a [cmake.NAME] in its `libs`, or leave out `--consumer`"));
    }
    let prefix = files::relative(&plan.roots.absolute(session.dir().join("out")), out);
    if prefix.as_str().contains(['\n', '\t', '\\']) {
        return Err(Error::invalid(format!("make cannot express the path `{prefix}`"))
            .hint("choose an `--out` inside the project"));
    }
    let dependencies: String = header_dirs(session)
        .map(|dir| format!(" -isystem {}", escape::word(dir.as_str())))
        .collect();
    let makefile = include_str!("starter.mk")
        .replace("@STEM@", &variable_name(name))
        .replace("@NAME@", name)
        .replace("@DEPENDENCIES@", &dependencies)
        .replacen("@PREFIX@", &prefix.as_str().replace('$', "$$").replace('#', "\\#"), 1);
    let mut export = Export { is_starter: true, ..Export::single("Makefile", makefile) };

    if Pattern::new(out, "*.c")?.files(out).is_empty() {
        let headers = plan.installs.keys().filter_map(|path| path.strip_prefix("include").ok());
        // A header of the project's name is the likeliest to be meant for C, and to bring the rest.
        let main = { headers }.find(|path| path.file_name() == Some(&format!("{name}.h")));
        let include = main.map(|header| format!("#include <{header}>\n")).unwrap_or_default();
        let text = format!(
            "{include}#include <stdio.h>\n\nint main(void) {{\n    puts(\"linked with {name}\");\n    return 0;\n}}\n"
        );
        export.local.insert("main.c".into(), text);
    }
    Ok(export)
}

/// The headers of the dependencies, which the tree does not hold.
fn header_dirs<'s>(session: &'s Session<'_>) -> impl Iterator<Item = &'s Utf8PathBuf> {
    let is_part = |name| session.parts().iter().any(|part| part.name == name);
    // Bundled headers stand in for the system's, and are for the project's own sources alone.
    let others = (session.setup().dependencies.values())
        .filter(move |it| it.request.recipe.bundled.is_none() && !is_part(it.request.name.clone()));
    IndexSet::<_>::from_iter(others.flat_map(|it| &it.flags.system_includes)).into_iter()
}
