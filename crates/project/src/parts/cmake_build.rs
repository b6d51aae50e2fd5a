//! Configures, builds and installs one CMake project.
//!
//! CMake goes by modification times, and keeps whatever an earlier configuration found. Neither is
//! good enough here, so each run compiles everything again, which the cache makes cheap, and starts
//! from an empty folder unless only C, C++ or CUDA text has changed.

use std::collections::BTreeMap;
use std::fs;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Digest, Fingerprint, Result, files};
use gpukiln_compilers::{Language, is_header};
use gpukiln_engine::{Command, Commands, Step, Subbuild, SubbuildEnd, Work, depfile};

use super::part_files::is_binary;
use super::{Gathering, built_archs, generated, prefix};

/// Paths are relative to the project.
pub struct CmakeBuild {
    pub source: Utf8PathBuf,
    /// Holds `build`, `stage` and `prefix`.
    pub work: Utf8PathBuf,
    /// The manifest's own, which an exporter repeats.
    pub defines: BTreeMap<String, String>,
    pub libs: Vec<String>,
    /// Nothing uses it, so if it installs nothing, all that it builds is its result.
    pub stands_alone: bool,
    /// The target has a toolkit, so its objects may hold device code.
    pub may_use_cuda: bool,
    /// Stands for the compilers that its toolchain file names.
    pub compilers: Digest,
    pub takes_job_tokens: bool,
    pub configure: Command,
    pub build: Command,
    /// What `build` gets besides, to go on after an error.
    pub keep_going: &'static [&'static str],
    pub install: Command,
    pub gathering: Gathering,
}

impl CmakeBuild {
    /// What the configuration rests on.
    fn configuration(&self, step: &Step, root: &Utf8Path) -> String {
        let mut key = Fingerprint::default();
        self.describe(&mut key);
        for input in &step.inputs {
            key.add(input.as_str());
            if !is_header(input) && Language::of_file(input).is_none() {
                key.add_all(files::digest_file(&root.join(input)).map(|digest| *digest.as_bytes()));
            }
        }
        key.short()
    }

    /// The files that CMake, the compilers and the linker say they read, other than its own.
    fn consulted(
        &self,
        root: &Utf8Path,
        began: SystemTime,
    ) -> (Vec<Utf8PathBuf>, Vec<Utf8PathBuf>) {
        let (work, source) = (root.join(&self.work), files::normalize(&root.join(&self.source)));
        let build = work.join("build");
        let (mut by_cmake, mut by_tools) = (Vec::new(), Vec::new());
        for path in files::entries(&build).into_iter().map(|name| build.join(name)) {
            let text = || fs::read_to_string(&path).unwrap_or_default();
            if path.extension() == Some("d") {
                by_tools.extend(depfile::parse(&text()).iter().map(|name| build.join(name)));
            } else if path.file_name().is_some_and(|name| name.starts_with("cmakeFiles-v1-")) {
                let reply: serde_json::Value = serde_json::from_str(&text()).unwrap_or_default();
                let inputs = reply["inputs"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|input| input["isCMake"] != true);
                by_cmake
                    .extend(inputs.filter_map(|input| Some(source.join(input["path"].as_str()?))));
            }
        }
        let generated = generated::read(root, &self.work);
        let is_made_here = |path: &Utf8Path| {
            let is_generated =
                generated.iter().any(|file| files::normalize(&root.join(file)) == path);
            let is_new =
                || path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time >= began);
            is_generated
                || path.starts_with(&work)
                || path.starts_with(&source) && is_binary(path) && is_new()
        };
        let [by_cmake, by_tools] = [by_cmake, by_tools].map(|paths| {
            let mut paths: Vec<Utf8PathBuf> =
                paths.iter().map(|path| files::normalize(path)).collect();
            paths.sort();
            paths.dedup();
            paths.retain(|path| path.is_file() && !is_made_here(path));
            paths
        });
        (by_cmake, by_tools)
    }
}

impl Work for CmakeBuild {
    fn describe(&self, hash: &mut Fingerprint) {
        self.commands().iter().for_each(|(_, command)| _ = hash.add_all(command.argv()));
        let (env, cmake) = (&self.configure.env, self.configure.tool.identity);
        hash.add_value(&(env, cmake, self.compilers, &self.libs, self.stands_alone));
    }
}

impl Subbuild for CmakeBuild {
    fn commands(&self) -> Vec<(&'static str, &Command)> {
        vec![("configure", &self.configure), ("build", &self.build), ("install", &self.install)]
    }

    fn takes_job_tokens(&self) -> bool {
        self.takes_job_tokens
    }

    fn folder(&self) -> &Utf8Path {
        &self.work
    }

    /// Ninja starts a line with `[12/300]`, and make with `[ 4%]`.
    fn progress<'l>(&self, line: &'l str) -> Option<&'l str> {
        let (count, what) = line.strip_prefix('[')?.split_once("] ")?;
        let is_count = count.chars().all(|c| c.is_ascii_digit() || " /%".contains(c));
        (is_count && !what.starts_with("Cleaning")).then(|| count.trim())
    }

    fn run(
        &self,
        step: &Step,
        root: &Utf8Path,
        commands: &mut dyn Commands,
    ) -> Result<SubbuildEnd> {
        let (work, began) = (root.join(&self.work), SystemTime::now());
        let (build, mark) = (work.join("build"), work.join("build/gpukiln-configured"));
        let configuration = || {
            let digests = self
                .consulted(root, began)
                .0
                .into_iter()
                .filter_map(|path| files::digest_file(&path).ok());
            Fingerprint::default()
                .add(self.configuration(step, root))
                .add_all(digests.map(|digest| *digest.as_bytes()))
                .short()
        };
        if !files::has_content(&mark, configuration().as_bytes()) || !commands.keep_configuration()
        {
            files::remove_own(&build)?;
            // The stand-ins of programs at the top of the build folder.
            files::remove_own(&work.join("lib"))?;
            // Asks CMake to list the files that it reads.
            files::write_atomically(&build.join(".cmake/api/v1/query/cmakeFiles-v1"), "")?;
            generated::record(root, &self.work, &self.source, || {
                commands.configure(&self.configure)
            })?;
        }
        let configured = configuration();
        // A build that fails or is killed may leave anything behind.
        files::remove_file(&mark)?;
        let mut build_all = self.build.clone();
        build_all.args.extend(
            self.keep_going.iter().filter(|_| commands.keeps_going()).map(|it| it.to_string()),
        );
        let log = commands.run(&build_all)?;
        if self.may_use_cuda {
            built_archs::record(&work)?;
        }
        files::remove_own(&work.join("stage"))?;
        commands.run(&self.install)?;
        files::write_atomically(
            &root.join(&step.outputs[0]),
            prefix::gather(self, root, commands).map_err(|error| error.at(&step.origin))?,
        )?;
        files::write_atomically(&mark, configured)?;

        let (by_cmake, by_tools) = self.consulted(root, began);
        let is_chatter = |line: &&str| {
            ["[", "Cleaning...", "ninja: ", "-- ", "Consolidate "]
                .iter()
                .any(|start| line.starts_with(start))
        };
        let log =
            log.lines().filter(|line| !is_chatter(line)).map(|line| format!("{line}\n")).collect();
        Ok(SubbuildEnd { consulted: [by_cmake, by_tools].concat(), log })
    }
}
