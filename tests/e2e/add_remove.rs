//! `add` and `remove`. The edits themselves are tested beside their code.

use crate::support::Project;

const MANIFEST: &str = "\
# Ours.
[project]
name = \"demo\"  # short

# The program.
[bin.app]
sources = [\"main.c\"]

[test.t]
sources = [\"main.c\"]
";

fn project(main: &str) -> Project {
    let project = Project::new("");
    project.write("gpukiln.toml", MANIFEST);
    project.write("main.c", main);
    project.sh("rm gpukiln.lock; $GPUKILN lock").ok();
    project
}

#[test]
fn a_recipe_and_a_package_are_added_used_and_removed_without_a_trace() {
    let project = project(
        "#include <zlib.h>\n#include <lz4.h>\n\
         int main(void) { return !zlibVersion() || LZ4_versionNumber() < 10000; }",
    );
    let saved = format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n"));
    project.write("gpukiln.toml", &saved);
    let lock = project.read("gpukiln.lock");
    project.gpukiln("add 'zlib>=1.2' lz4-c").ok().says(&["zlib to bin.app"]);
    let added = project.read("gpukiln.toml");
    assert!(added.contains("]\r\n\r\n[dependencies]\r\nzlib = \">=1.2\"\r\n"), "{added}");
    project.gpukiln("run --locked").ok();
    project.gpukiln("add zlib lz4-c").ok();
    assert_eq!(project.read("gpukiln.toml"), added);
    project.gpukiln("add zlib lz4-c --to t").ok();
    project.gpukiln("test --locked").ok();

    project.gpukiln("remove zlib lz4-c").ok();
    assert_eq!([project.read("gpukiln.toml"), project.read("gpukiln.lock")], [saved, lock]);
}

/// glog tells only CMake of its defines, and spdlog tells pkg-config under the name `CFlags`.
#[test]
fn a_package_brings_the_defines_and_libraries_that_its_headers_need() {
    let project = project("");
    let manifest = "[project]\nname = 'demo'\n[bin.app]\nsources = 'main.cpp'\nstd = 'c++17'\n";
    project.write("gpukiln.toml", manifest);
    project.write(
        "main.cpp",
        "#include <glog/logging.h>\n#include <spdlog/spdlog.h>\n\
         int main() { LOG(ERROR) << \"six sevens are \" << 6 * 7; spdlog::info(\"{} more\", 1); }",
    );
    project.gpukiln("add glog spdlog").ok();
    project.gpukiln("run").ok().says(&["six sevens are 42", "1 more"]);
}

#[test]
fn what_cannot_be_done_changes_nothing() {
    let project = project("");
    project.write("gpukiln.toml", &format!("{MANIFEST}[lib.b]\nsources = 'main.c'\n"));
    let state = || [project.read("gpukiln.toml"), project.read("gpukiln.lock")];
    let before = state();
    for (line, code, message) in [
        ("add zlib", 2, "--to lib.b"),
        ("add zlib --to apq", 2, "`app`"),
        ("add b --to b", 2, "cannot use itself"),
        ("add zlib zlibb --to app", 1, "`zlib`"),
        ("add zlib@99 --to app", 1, "conda-forge has"),
        ("add zlib@new --to app", 2, "new"),
        ("add '../a\"b' --to app", 2, "../a"),
        ("add zlib --to app --locked", 1, "--locked"),
        ("remove zlib", 2, "`zlib`"),
    ] {
        project.gpukiln(line).exits(code).says(&[message]);
        assert_eq!(state(), before, "{line}");
    }
}
