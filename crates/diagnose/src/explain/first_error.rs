//! The first real error of a log, for when no recipe knows the cause.

use gpukiln_base::{Located, Result, Text};
use gpukiln_toolchains::fixes::Signature;
use serde::Serialize;

use super::dialect::Dialect;
use super::matcher::{Matcher, Sighting};

/// Parts of the paths of files that a project only uses.
const FOREIGN: &[&str] = &[
    "/usr/",
    "/opt/",
    "/Library/",
    "/Applications/",
    "/site-packages/",
    "/dist-packages/",
    "/include/c++/",
    "/envs/",
    "/prefixes/",
    "/Modules/",
];

#[derive(Clone, Debug, Serialize)]
pub struct FirstError {
    /// The number of the log's line, from 1.
    pub line: u64,
    pub text: String,
    /// The file that it is about, and the line there.
    pub file: Option<String>,
    pub file_line: Option<u64>,
    /// Whether that file looks like one of the project's.
    pub own: bool,
}

impl FirstError {
    pub(super) fn matcher(dialect: &Dialect) -> Result<Matcher> {
        let text = |it: &str| Some(Text::nowhere(it.into()));
        let signature = Signature {
            message: text("error"),
            name: text(r"[\w./+@~-]+"),
            ..Signature::default()
        };
        Ok(Matcher::new(&Located::nowhere(signature), dialect)?.once())
    }

    pub(super) fn new(mut seen: Sighting) -> Self {
        let file = seen.values.remove("name");
        Self {
            line: seen.line,
            text: seen.quote,
            file_line: seen.values.get("line").and_then(|it| it.parse().ok()),
            own: file.as_ref().is_some_and(|file| !FOREIGN.iter().any(|it| file.contains(it))),
            file,
        }
    }
}
