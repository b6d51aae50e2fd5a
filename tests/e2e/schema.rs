//! `gpukiln export schema`: a validator that has the schemas agrees with gpukiln's own reader.

use std::fs;
use std::path::PathBuf;

use crate::support::{Project, repository, run, strings};
use crate::tools;

/// taplo, which is what editors validate TOML with.
struct Validator {
    program: PathBuf,
    project: Project,
    schema: PathBuf,
}

impl Validator {
    fn of(kind: &str) -> Self {
        let project = Project::new("");
        project.gpukiln("export schema").ok();
        let schema = project.path(&format!("schemas/{kind}.schema.json"));
        Self { program: tools::installed("taplo"), project, schema }
    }

    fn check(&self, text: &str) -> Result<(), String> {
        self.project.write("file.toml", text);
        let mut lint = self.project.tool(&self.program, "lint --no-auto-config file.toml --schema");
        let output = run(lint.arg(format!("file://{}", self.schema.display())));
        if output.code == Some(0) { Ok(()) } else { Err(format!("{}\n{text}", output.stderr)) }
    }
}

/// The files below the repository's root that a pattern matches; at least one.
fn texts(pattern: &str) -> Vec<String> {
    let listing =
        Project::new("").with_env("ROOT", repository()).sh(&format!("cd \"$ROOT\"; ls {pattern}"));
    let read = |path| fs::read_to_string(repository().join(path)).unwrap();
    listing.ok().stdout.lines().map(read).collect()
}

#[test]
fn it_works_outside_a_project_and_beside_a_broken_manifest() {
    let project = Project::new("");
    project.gpukiln("export schema --out s --check").exits(1).says(&["s/manifest.schema.json"]);
    let files = strings(&project.gpukiln("export schema --out s --json").ok().json()["files"]);
    assert!(files.contains(&"fix.schema.json".into()), "{files:?}");
    project.gpukiln("export schema --out s --check").ok().says(&["Fresh"]);
    project.edit("s/fix.schema.json", "cause", "reason");
    project.gpukiln("export schema --out s --check").exits(1).never_says(&["manifest"]);

    project.write("gpukiln.toml", "[porject");
    project.write("src/a.c", "");
    crate::support::run(project.command("export schema").current_dir(project.path("src"))).ok();
    assert!(project.path("schemas/manifest.schema.json").is_file());
}

#[test]
fn the_repositorys_files_are_valid() {
    for (kind, pattern) in [
        ("manifest", "gpukiln.toml examples/*/gpukiln.toml"),
        ("toolchain", "toolchains/*.toml"),
        ("dependency", "recipes/deps/*.toml"),
        ("fix", "recipes/fixes/*.toml"),
        ("compilers", "recipes/compilers.toml"),
    ] {
        let validator = Validator::of(kind);
        for text in texts(pattern) {
            validator.check(&text).unwrap_or_else(|error| panic!("{error}"));
        }
    }
}

#[test]
fn the_manuals_examples_are_valid() {
    let [manifest, toolchain, dependency, fix] =
        ["manifest", "toolchain", "dependency", "fix"].map(Validator::of);
    let pages = texts("README.md docs/*.md");
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
    let mut checked = 0;
    for block in blocks.filter_map(|block| block.split("```").next()) {
        let table: toml::Table = block.parse().unwrap();
        let has = |key| table.contains_key(key);
        let verdict = match () {
            // Cargo's own files.
            () if has("build-dependencies") || has("alias") => continue,
            () if has("extends") => toolchain.check(block),
            () if has("packages") => dependency.check(block),
            () if has("cause") => fix.check(block),
            () if has("project") => manifest.check(block),
            () => manifest.check(&format!("project.name = 'demo'\n{block}")),
        };
        verdict.unwrap_or_else(|error| panic!("{error}"));
        checked += 1;
    }
    assert!(checked > 15);
}

#[test]
fn a_manifest_is_refused_just_where_gpukiln_refuses_it() {
    let (validator, project) = (Validator::of("manifest"), Project::new(""));
    let verdicts = |keys: &str| {
        let text = format!("project.name = 'demo'\n{keys}");
        project.write("gpukiln.toml", &text);
        (validator.check(&text).is_ok(), project.gpukiln("clean").code == Some(0))
    };
    for keys in [
        "project.version = 1.10\nproject.cuda-archs = [86, 8.9, 'sm_90']",
        "project.cuda-archs = 86",
        "lib.a = { sources = 'a.c', kind = 'static', std = 17, language = 'cpp' }",
        "lib.a.variant = { when = { arch = 'arm64', cuda = 12.9, boost = ['>=1.56', '<2'] } }",
        "lib.a.when.any = { not = { os = ['linux', 'macos'] } }",
        "lib.a.for-each = { N = [1, 2], T = 'int' }",
        "test.a = { timeout = '60', env = { N = 1, ON = true }, needs.mpi-ranks = 2 }",
        "dependencies = { openmp = 4.5, boost = { version = 1.56, host-only = 'boost/thread*' } }",
        "dependencies.boost.host-only = true",
        "features.a = []\nmatrix = { targets = 'host', features = 'a', gcc = [12, '13'] }",
    ] {
        assert_eq!(verdicts(keys), (true, true), "{keys}");
    }
    for keys in [
        "project.verison = '1'",
        "libs.a = {}",
        "lib.a.sourcse = ['a.c']",
        "lib.a.variant = [{ group = [{ sourcse = 'a.c' }] }]",
        "lib.a.when = { featrue = 'fast' }",
        "lib.a.when = { not = { os = 'mac' } }",
        "dependencies.boost.verison = '1'",
        "matrix.include = [{ profile = 'debug' }]",
        "lib.a.separable = 'yes'",
        "lib.a.kind = ['sharde']",
        "lib.a.sources = { a = 'a.c' }",
        "lib.a.output-name = ['a']",
        "test.a.timeout = 'long'",
        "test.a.timeout = -1",
        "dependencies.boost = true",
    ] {
        assert_eq!(verdicts(keys), (false, false), "{keys}");
    }
}

#[test]
fn a_recipe_with_a_misspelt_key_or_a_wrong_type_is_refused() {
    for (kind, right, wrong) in [
        ("toolchain", "glibc = 2.28", ["glibs = 2.28", "glibc = [2, 28]"]),
        ("toolchain", "on.macos.pic = true", ["on.mac.pic = true", "on.macos.pic = 1"]),
        ("dependency", "version.names.201511 = 4.5", ["version.nmaes = {}", "version = 4.5"]),
        (
            "fix",
            "cause = 'c'\nfix = 'f'",
            ["cause = 'c'\nfixes = 'f'", "cause = 'c'\nfix = 'f'\nrefuse = 'no'"],
        ),
    ] {
        let validator = Validator::of(kind);
        assert_eq!(validator.check(right), Ok(()));
        assert!(wrong.iter().all(|text| validator.check(text).is_err()), "{wrong:?}");
    }
}
