//! The tests of the `[cmake.*]` parts that set `ctest`, which are known only once they are built.

use std::collections::BTreeSet;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, files, process};
use gpukiln_toolchains::Toolchain;
use regex::Regex;

use crate::plan::Test;

/// Each test of these [suites](crate::plan::Plan::suites).
pub fn tests(root: &Utf8Path, toolchain: &Toolchain, suites: &[Test]) -> Result<Vec<Test>> {
    let each = suites.iter().map(|suite| tests_of(root, toolchain, suite.clone()));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

fn tests_of(root: &Utf8Path, toolchain: &Toolchain, suite: Test) -> Result<Vec<Test>> {
    let build = root.join(suite.dir.clone().unwrap_or_default());
    let mut command = Command::new(&suite.program);
    command.arg("-N").current_dir(&build).env_clear().envs(&*toolchain.env);
    let listing = process::run_limited(command, None)?;
    if !listing.status.success() {
        let message = format!("cannot list the tests of [cmake.{}]", suite.name);
        return Err(Error::failed(message).with_log(listing.log));
    }

    let common = Test { library_dirs: library_dirs(&build), ..suite };
    let entry = Regex::new(r"(?m)^ *Test +#(\d+): (.*)$").expect("the pattern is fixed");
    let entries = entry.captures_iter(&listing.log).map(|found| found.extract().1);
    let tests =
        entries.filter(|[_, name]| !name.ends_with("(Disabled)")).map(|[number, name]| Test {
            name: format!("{}/{name}", common.name),
            args: vec!["--output-on-failure".into(), "-I".into(), format!("{number},{number}")],
            ..common.clone()
        });
    Ok(tests.collect())
}

/// A part's programs have the run paths of the install tree, which lead nowhere in its build folder.
fn library_dirs(build: &Utf8Path) -> Vec<Utf8PathBuf> {
    let files = files::entries(build).into_iter().map(|name| build.join(name));
    let shared = files.filter(|file| matches!(file.extension(), Some("so" | "dylib")));
    let dirs: BTreeSet<Utf8PathBuf> =
        shared.filter_map(|file| Some(file.parent()?.into())).collect();
    dirs.into_iter().collect()
}
