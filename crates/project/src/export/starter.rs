//! A first Makefile for a C program that uses the project's install tree.

use camino::Utf8Path;
use gpukiln_base::{Pattern, Result, files};

use super::Export;
use super::make::escape::{self, variable_name};
use crate::plan;
use crate::session::Session;

pub fn starter(session: &Session<'_>, out: &Utf8Path) -> Result<Export> {
    let (plan, name) = (plan::plan(session)?, &session.project().manifest.project.name);
    if plan.libraries.is_empty() {
        return Err(name
            .error(format!("{name} installs no library for a program to use"))
            .hint("add a [lib.NAME], or leave out `--consumer`"));
    }
    let prefix = files::relative(&plan.roots.absolute(session.dir().join("out")), out);
    escape::check_expressible(&prefix)?;
    let makefile = include_str!("starter.mk")
        .replace("@STEM@", &variable_name(name))
        .replace("@NAME@", name)
        .replace("@PREFIX@", prefix.as_str());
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
