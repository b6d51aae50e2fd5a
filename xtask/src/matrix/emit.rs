//! Cells as the jobs of a CI service, each on a machine that can run its tests.

use gpukiln_base::{Error, Fingerprint, PlatformName, Result, words};
use gpukiln_compilers::render::command_line;
use gpukiln_project::Project;
use gpukiln_project::manifest::matrix_table::{GitlabRunner, Machine};
use gpukiln_toolchains::Shelf;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Cell;

/// GitHub refuses a larger matrix.
const MOST_GITHUB_JOBS: usize = 256;
/// Where GitLab's jobs leave their reports for the last one.
const REPORTS: &str = "target/gpukiln-reports";

words!(Service { Github = "github", Gitlab = "gitlab" });

pub struct Emitter<'a> {
    machines: Vec<Machine>,
    /// For every job.
    flags: &'a [String],
}

impl<'a> Emitter<'a> {
    pub fn new(project: &Project, flags: &'a [String]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            runner: Vec<Machine>,
        }
        let table = project.recipes.get(Shelf::Tables, "runners")?.expect("it is built in");
        let own = project.manifest.matrix.iter().flat_map(|matrix| matrix.runner.clone());
        Ok(Self { machines: own.chain(table.parse::<Table>()?.runner).collect(), flags })
    }

    /// The value of a job's `strategy.matrix`.
    pub fn github(&self, cells: &[Cell]) -> Result<Value> {
        if cells.len() > MOST_GITHUB_JOBS {
            let count = cells.len();
            let message =
                format!("GitHub takes {MOST_GITHUB_JOBS} jobs, and there are {count} cells");
            return Err(Error::invalid(message).hint("filter them, or divide them with `--shard`"));
        }
        let jobs = cells.iter().map(|cell| {
            let labels = self.machine(cell, Service::Github, |machine| machine.github.as_ref())?;
            Ok(json!({
                "name": cell.name,
                "id": id(cell),
                "target": cell.facts.target,
                "profile": cell.facts.profile.name(),
                "features": cell.feature_names().join(","),
                "runner": if let [label] = labels.as_slice() { json!(label) } else { json!(labels) },
                "args": self.args(cell),
            }))
        });
        Ok(json!({ "include": jobs.collect::<Result<Vec<_>>>()? }))
    }

    /// A child pipeline: a job for each cell, and one that joins their reports.
    pub fn gitlab(&self, cells: &[Cell]) -> Result<Value> {
        let home = "target/gpukiln-home";
        let mut pipeline = json!({
            "stages": ["cells", "report"],
            "matrix report": {
                "stage": "report",
                "when": "always",
                "script": [format!(
                    "gpukiln matrix merge {REPORTS}/*.json --report matrix.json --markdown matrix.md"
                )],
                "artifacts": { "when": "always", "paths": ["matrix.json", "matrix.md"] },
            },
        });
        for cell in cells {
            let GitlabRunner { tags, image } =
                self.machine(cell, Service::Gitlab, |machine| machine.gitlab.as_ref())?;
            let [report, junit] =
                ["json", "xml"].map(|kind| format!("{REPORTS}/{}.{kind}", id(cell)));
            let args = self.args(cell);
            let job = &mut pipeline[&cell.name];
            *job = json!({
                "stage": "cells",
                "variables": { "GPUKILN_HOME": format!("$CI_PROJECT_DIR/{home}") },
                // The packages, not the prefixes: those hold only in the folder they were made in.
                "cache": {
                    "key": { "prefix": cell.facts.target, "files": ["gpukiln.lock"] },
                    "paths": [format!("{home}/packages")],
                },
                "script": [format!("gpukiln matrix {args} --report {report} --junit {junit}")],
                "artifacts": { "when": "always", "paths": [report], "reports": { "junit": junit } },
            });
            if !tags.is_empty() {
                job["tags"] = json!(tags);
            }
            if let Some(image) = image {
                job["image"] = json!(image);
            }
        }
        Ok(pipeline)
    }

    /// The kinds of machine that the services would give this cell.
    pub fn platforms(&self, cell: &Cell) -> impl Iterator<Item = PlatformName> {
        let github = self.machines_for(cell).find(|machine| machine.github.is_some());
        let gitlab = self.machines_for(cell).find(|machine| machine.gitlab.is_some());
        let machines = github.into_iter().chain(gitlab);
        machines.map(|machine| machine.platform.unwrap_or(cell.facts.platform.name()))
    }

    fn machines_for(&self, cell: &Cell) -> impl Iterator<Item = &Machine> {
        self.machines.iter().filter(|machine| machine.when.holds(&cell.facts))
    }

    fn machine<T>(
        &self,
        cell: &Cell,
        service: Service,
        pick: impl Fn(&Machine) -> Option<&T>,
    ) -> Result<&T> {
        self.machines_for(cell).find_map(pick).ok_or_else(|| {
            Error::invalid(format!("no {service} runner takes the cell {}", cell.name))
                .hint(format!("add a [[matrix.runner]] with `when` and `{service}`"))
        })
    }

    fn args(&self, cell: &Cell) -> String {
        command_line(
            ["--cell", &cell.name].into_iter().chain(self.flags.iter().map(String::as_str)),
        )
    }
}

/// Names a cell's file, artifact or cache, in characters that all of those allow.
fn id(cell: &Cell) -> String {
    let plain =
        cell.name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' });
    let hash = Fingerprint::default().add(&cell.name).short();
    format!("{}-{}", plain.take(80).collect::<String>(), &hash[..6])
}

/// Block-style YAML in which every value is JSON, so that no text can be taken for syntax.
pub fn to_yaml(value: &Value) -> String {
    let is_word = |key: &str| key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let entries = value.as_object().into_iter().flatten().map(|(key, value)| {
        let key = if is_word(key) { key.clone() } else { json!(key).to_string() };
        match value {
            Value::Object(_) => format!("{key}:\n  {}", to_yaml(value).replace('\n', "\n  ")),
            _ => format!("{key}: {value}"),
        }
    });
    entries.collect::<Vec<_>>().join("\n")
}
