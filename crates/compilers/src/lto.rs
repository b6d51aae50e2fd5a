//! GCC's link-time optimisation, which left to itself never gives the same bytes twice.

use std::sync::Arc;

use gpukiln_base::platform::WORKING_FOLDER;
use gpukiln_engine::Command;

pub fn is_asked_for(flags: &[String]) -> bool {
    flags.iter().any(|flag| flag == "-flto" || flag.starts_with("-flto="))
}

/// GCC names an object's sections by chance, and writes its working folder into them, past any
/// prefix map. `name` tells this compile or link from the others, and is the same everywhere.
pub fn make_reproducible(command: &mut Command, name: &str) {
    let mut added = vec![format!("-frandom-seed={name}")];
    // A program that is profiled must know the real folder.
    let is_profiled = |arg: &String| arg == "--coverage" || arg.starts_with("-fprofile-");
    if let Some(here) = WORKING_FOLDER.filter(|_| !command.args.iter().any(is_profiled)) {
        Arc::make_mut(&mut command.env).insert("PWD".into(), here.into());
        added.push(format!("-fdebug-prefix-map={here}=."));
    }
    command.args.splice(..0, added);
}
