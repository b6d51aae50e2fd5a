//! What users stored with an earlier release still opens, whole.
//!
//! Each folder of `tests/released/` is a project as the release of that name left it: its manifest,
//! recipes, lock, install tree and matrix reports. Add a folder for a new format, and edit none.

use std::fs;

use serde_json::Value;

use crate::support::{Project, repository, run};

fn samples() -> Vec<Project> {
    let folders = fs::read_dir(repository().join("tests/released")).unwrap();
    let samples = Vec::from_iter(folders.map(|folder| {
        let project = Project::new("");
        run(project.tool("cp", "-R").arg(folder.unwrap().path().join(".")).arg(".")).ok();
        project
    }));
    assert!(!samples.is_empty());
    samples
}

#[test]
fn a_manifest_builds_with_its_recipes_and_its_lock() {
    for project in samples() {
        let lock = project.read("gpukiln.lock");
        // The test passes only with a define from each recipe.
        project.gpukiln("test --locked").ok().says(&["1 passed"]);
        project.gpukiln("explain --check").ok();
        project.gpukiln("lock").ok();
        assert_eq!(project.read("gpukiln.lock"), lock);
    }
}

#[test]
fn a_build_record_still_says_which_files_are_ours() {
    for project in samples() {
        project.write("include/sample.h", "#define EDITED 1\n");
        project.gpukiln("build --locked --out out").ok();
        assert_eq!(project.read("out/include/sample.h"), "#define EDITED 1\n");
    }
    for project in samples() {
        project.write("out/include/mine.h", "");
        project.gpukiln("clean --out out").ok();
        assert_eq!(project.sh("find out -type f").ok().stdout, "out/include/mine.h\n");
    }
}

#[test]
fn matrix_reports_are_merged_without_loss() {
    for project in samples() {
        // One of the cells failed.
        let merged =
            project.gpukiln("matrix merge shard-1.json shard-2.json --json").exits(1).json();
        for (index, file) in ["shard-1.json", "shard-2.json"].into_iter().enumerate() {
            let stored: Value = serde_json::from_str(&project.read(file)).unwrap();
            for (field, value) in stored["cells"][0].as_object().unwrap() {
                assert_eq!(&merged["cells"][index][field], value, "{field} of {file}");
            }
        }
    }
}
