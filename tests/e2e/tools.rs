//! Programs from conda-forge that tests need, as `tests/tools/` locks them.

use std::path::PathBuf;

use crate::support::{Project, repository, run};

pub fn installed(name: &str) -> PathBuf {
    let project = Project::new("");
    let mut command = project.command(&format!("exec --locked -- sh -c 'command -v {name}'"));
    run(command.current_dir(repository().join("tests/tools"))).ok().stdout.trim().into()
}
