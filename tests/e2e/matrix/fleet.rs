//! One matrix on many machines: shards, jobs for CI services, and joining their reports.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::{column, listed, project};
use crate::support::{Project, repository, run};

#[test]
fn shards_are_even_whole_and_stable() {
    let features = "features = [[], ['plain'], ['skips'], ['fails']]";
    let shards = |rest: &str| {
        let project = project(&format!("{features}\n{rest}"));
        [1, 2, 3, 4, 5].map(|index| {
            let mut cells = listed(&project, &format!("--shard {index}/5"));
            cells.sort();
            cells
        })
    };
    let targets = "targets = ['linux-gcc', 'mac-clang', 'host']";
    let before = shards(targets);
    assert_eq!(before.each_ref().map(Vec::len), [3, 2, 3, 2, 2]);
    let mut all = before.concat();
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 12);
    assert_eq!(shards("targets = ['host', 'mac-clang', 'linux-gcc']"), before);
    let after = shards(&format!("{targets}\ninclude = [{{ target = 'absent' }}]"));
    for (old, new) in before.iter().zip(&after) {
        assert!(old.iter().filter(|cell| !new.contains(cell)).count() <= 1, "{after:?}");
    }
}

#[test]
fn merging_needs_every_shard_and_hides_no_failure() {
    let project = project("targets = 'host'\nfeatures = [[], ['fails']]");
    for (index, code) in [(1, 0), (2, 1), (3, 0)] {
        project.gpukiln(&format!("matrix --shard {index}/3 --report {index}.json")).exits(code);
    }
    let merged = project.gpukiln("matrix merge 3.json 2.json 1.json --json --junit j.xml").exits(1);
    assert_eq!(column(&merged.json(), "status"), json!(["passed", "failed"]));
    merged.says(&["repeat: gpukiln test"]);
    assert!(project.read("j.xml").contains("<failure"));

    project.gpukiln("matrix merge 1.json 3.json").exits(1).says(&["shard 2/3 is missing"]);
    project.gpukiln("matrix --cell host/release --shard 2/3 --report other.json").ok();
    project.gpukiln("matrix merge 1.json other.json 3.json").exits(1).says(&["different cells"]);
    project.gpukiln("matrix merge demo.c").exits(2).says(&["demo.c is not a report"]);

    // The same cell on three machines: one without a device, one with, and one where it fails.
    project.edit("gpukiln.toml", "args = \"1\"", "args = \"77\"");
    project.gpukiln("matrix fails --report built.json").ok();
    project.edit("gpukiln.toml", "\"fails\" }, args = \"77\"", "\"fails\" }, args = \"0\"");
    project.gpukiln("matrix fails --report passed.json").ok();
    for (reports, statuses) in [
        ("built.json passed.json built.json", json!(["passed"])),
        ("passed.json 1.json 2.json 3.json passed.json", json!(["failed", "passed"])),
    ] {
        let merged = project.gpukiln(&format!("matrix merge {reports} --json")).json();
        assert_eq!(column(&merged, "status"), statuses);
    }
}

#[test]
fn github_jobs_go_to_machines_that_run_their_tests() {
    let project = project(
        r#"
        targets = ["host", "linux-cuda12", "mac-clang", "mac-clang-x86_64", "mac-gcc"]
        features = [["plain", "skips"]]
        exclude = [{ host = "linux", target = "mac-gcc" }]
        runner = [{ when = { has = "cuda" }, github = ["self-hosted", "gpu"] }]
        "#,
    );
    let output = project.gpukiln("matrix --emit github --locked --cuda-archs 86").ok();
    assert_eq!(output.stdout.lines().count(), 1);
    let jobs = output.json()["include"].as_array().unwrap().clone();
    assert_eq!(
        Value::from_iter(jobs.iter().map(|job| job["runner"].clone())),
        json!(["ubuntu-24.04", ["self-hosted", "gpu"], "macos-15", "macos-15-intel", "macos-15"])
    );
    assert_eq!(jobs[0]["args"], "--cell host/release/plain,skips --cuda-archs 86 --locked");
    for job in &jobs[..4] {
        assert_eq!(
            listed(&project, job["args"].as_str().unwrap()),
            [job["name"].as_str().unwrap()]
        );
        assert!(!job["id"].as_str().unwrap().contains(['/', ',']));
    }
}

#[test]
fn the_gitlab_pipeline_runs_as_it_is_written() {
    let project = project("targets = ['host', 'mac-clang']\nfeatures = [[], ['plain', 'skips']]");
    let yaml = project.gpukiln("matrix --emit gitlab --target mac-clang").ok();
    yaml.says(&["\n\"mac-clang/release\":\n  ", "\n  tags: [\"saas-macos-medium-m1\"]\n"]);

    let yaml = project.gpukiln("matrix --emit gitlab --target host").ok().stdout;
    let scripts = yaml.lines().filter_map(|line| line.strip_prefix("  script: "));
    let mut scripts: Vec<[String; 1]> =
        scripts.map(|list| serde_json::from_str(list).unwrap()).collect();
    assert_eq!(scripts.len(), 3);
    scripts.sort_by_key(|[script]| script.contains("merge"));
    let bin = Path::new(env!("CARGO_BIN_EXE_gpukiln")).parent().unwrap();
    for [script] in scripts {
        project.sh(&format!("PATH=\"{}:$PATH\"; {script}", bin.display())).ok();
    }
    assert!(project.read("matrix.md").contains("| tested | tested, 1 skipped (1) |"));
}

#[test]
fn the_repositorys_workflows_pass_actionlint() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "lint"

        [dependencies]
        actionlint = { conda = "actionlint", tool = true }

        [generate.version]
        command = ["actionlint", "-version"]
        stdout = "version.txt"
        uses = "actionlint"
        "#,
    );
    let setup = project.gpukiln("setup --target linux-gcc --json").ok().json();
    let actionlint =
        format!("{}/bin/actionlint", setup["prefixes"]["tool-actionlint"].as_str().unwrap());

    // With the emitted jobs in place of the expression, their keys and labels are checked too.
    let jobs = run(project.command("matrix --emit github").current_dir(repository())).ok().stdout;
    let workflow = std::fs::read_to_string(repository().join(".github/workflows/ci.yml")).unwrap();
    project.write("as-written.yml", &workflow);
    project.write("expanded.yml", &workflow);
    project.edit("expanded.yml", "${{ fromJSON(needs.plan.outputs.cells) }}", jobs.trim());
    let release = repository().join(".github/workflows/release.yml");
    run(project.tool(&actionlint, "as-written.yml expanded.yml").arg(release)).ok();

    project.edit("expanded.yml", "matrix.args", "matrix.arguments");
    run(&mut project.tool(&actionlint, "expanded.yml")).exits(1).says(&["arguments"]);
}

/// The build platform of each job that either service would run, with the job's target.
fn emitted_jobs(project: &Project) -> BTreeSet<(String, &'static str)> {
    let github = project.gpukiln("matrix --emit github").ok().json();
    let on_github = github["include"].as_array().unwrap().iter().map(|job| {
        let platform = match job["runner"].as_str().unwrap() {
            "ubuntu-24.04" => "linux-64",
            "macos-15" => "osx-arm64",
            "macos-15-intel" => "osx-64",
            other => panic!("what kind of machine is {other}?"),
        };
        (job["target"].as_str().unwrap().to_owned(), platform)
    });
    let gitlab = project.gpukiln("matrix --emit gitlab").ok().stdout;
    let on_gitlab = gitlab.split("\n\"").filter(|job| job.contains("--cell")).map(|job| {
        let target = job.trim_start_matches('"').split('/').next().unwrap().to_owned();
        (target, if job.contains("saas-macos-medium-m1") { "osx-arm64" } else { "linux-64" })
    });
    on_github.chain(on_gitlab).collect()
}

/// Whether a job's `--locked` would pass. A Mac's job is asked as that Mac.
fn is_locked(project: &Project, (target, platform): &(String, &str)) -> bool {
    let mut job = project.command(&format!("lock --locked --offline --target {target}"));
    run(job.args(["--platform", platform]).env("GPUKILN_HOST", platform)).code == Some(0)
}

#[test]
fn the_repositorys_lock_covers_every_job_that_it_emits() {
    let project = Project::core();
    let jobs = emitted_jobs(&project);
    assert!(jobs.contains(&("mac-universal".into(), "osx-arm64")));
    assert!(jobs.contains(&("mac-clang-x86_64".into(), "osx-64")));
    jobs.iter().for_each(|job| assert!(is_locked(&project, job), "{job:?}"));

    project.edit("gpukiln.lock", "platform = \"osx-", "platform = \"lost-");
    let uncovered = jobs.iter().filter(|job| !is_locked(&project, job));
    assert_eq!(
        Vec::from_iter(uncovered.map(|(target, platform)| format!("{target} {platform}"))),
        ["mac-clang-x86_64 osx-64", "mac-clang-x86_64 osx-arm64", "mac-universal osx-arm64"]
    );
}

#[test]
fn a_lock_from_any_machine_covers_the_jobs_of_all() {
    let project = Project::new(
        "//- gpukiln.toml
        project.name = 'demo'
        dependencies.openmp.managed-when = { arch = 'x86_64', os = 'macos' }
        lib.demo = { sources = ['demo.c'], uses = ['openmp'] }
        matrix.targets = ['linux-gcc', 'mac-clang-x86_64', 'mac-universal']
        //- demo.c",
    );
    let jobs = emitted_jobs(&project);
    for machine in ["linux-64", "osx-64", "osx-arm64"] {
        project.sh("rm gpukiln.lock").ok();
        run(project.command("lock").env("GPUKILN_HOST", machine)).ok();
        jobs.iter().for_each(|job| assert!(is_locked(&project, job), "{job:?} from {machine}"));
    }
    assert!(project.read("gpukiln.lock").contains("\"mac-clang-x86_64\"\nplatform = \"osx-64\""));
    project.gpukiln("lock --platform osx-arm").exits(2).says(&["osx-arm64"]);
}
