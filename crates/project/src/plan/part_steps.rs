//! The step of each `[cmake.*]` part.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpukiln_base::platform::LIBRARY_PATH;
use gpukiln_base::{Fingerprint, Os, Result, Variables, Version};
use gpukiln_compilers::{Profile, render};
use gpukiln_engine::{Action, Command, Step, Tool};
use gpukiln_toolchains::handoff::Additions;

use super::kind::StepKind;
use super::{Planner, library_path};
use crate::parts::{CmakeBuild, Part};

impl Planner<'_> {
    pub(super) fn plan_cmake_parts(&mut self) -> Result<()> {
        self.parts.iter().try_for_each(|part| self.plan_cmake_part(part))
    }

    fn plan_cmake_part(&mut self, part: &Part) -> Result<()> {
        let (setup, name) = (self.setup, &part.name);
        let dependencies = part.uses(&setup.dependencies, &self.project.root);
        let stamps = self.stamps_among(&dependencies);
        let names: Vec<String> =
            dependencies.iter().map(|used| used.request.name.to_string()).collect();
        let additions = Additions::new(setup, &dependencies);

        let work = self.plan.roots.absolute(&part.work);
        let (build, toolchain_file) = (part.work.join("build"), part.work.join("toolchain.cmake"));
        let defines = part
            .settings
            .defines
            .iter()
            .map(|(name, value)| Ok((name.to_string(), self.scope.expand(value)?)));
        let defines: BTreeMap<String, String> = defines.collect::<Result<_>>()?;
        let mut all = self.cmake_settings();
        all.insert("CMAKE_TOOLCHAIN_FILE".into(), work.join("toolchain.cmake").into());
        all.extend(defines.clone());

        let mut env = self.cmake_environment(&additions);
        // Open MPI's wrappers fail without a home, and the user's could change the result.
        env.entry("HOME".into()).or_insert(work.to_string());
        env.insert("DESTDIR".into(), work.join("stage").into());
        // The project may run what it builds, before that is where its run path points.
        env.insert(
            LIBRARY_PATH.into(),
            library_path(
                self.setup,
                &self.plan.roots,
                &names,
                &[work.join("build"), work.join("build/lib")],
            ),
        );
        let cmake = self
            .cmake_tool("cmake")
            .expect("a part requires cmake, whose recipe names its program");
        let env = Arc::new(env);
        let command = |args: &[&str]| {
            Command::new(cmake, args.iter().map(|arg| arg.to_string()).collect(), &env)
        };

        let has_ninja = self.cmake_tool("ninja").is_some();
        let source = render::operand(&part.dir);
        let mut configure = command(&[
            "-S",
            &source,
            "-B",
            build.as_str(),
            "-G",
            if has_ninja { "Ninja" } else { "Unix Makefiles" },
            "--no-warn-unused-cli",
        ]);
        configure.args.extend(all.iter().map(|(name, value)| format!("-D{name}={value}")));
        let keep_depfiles: &[&str] = if has_ninja { &["--", "-d", "keepdepfile"] } else { &[] };
        let toolchain = &setup.toolchain;
        let compilers = [&toolchain.cc, &toolchain.cxx, &toolchain.ar]
            .into_iter()
            .chain(toolchain.cuda.iter().map(|cuda| &cuda.nvcc));
        let task = Arc::new(CmakeBuild {
            source: part.dir.clone(),
            work: part.work.clone(),
            defines,
            libs: self.scope.expand_all(&part.settings.libs)?,
            stands_alone: !self.project.manifest.uses_part(name),
            archs: setup.archs.iter().map(|arch| arch.name()).collect(),
            compilers: Fingerprint::default()
                .add_all(compilers.map(|tool| tool.identity.as_bytes()))
                .finish(),
            takes_job_tokens: setup
                .facts
                .version("ninja")
                .is_some_and(|ninja| *ninja >= Version::new(&[1, 13])),
            configure,
            build: command(
                &[&["--build", build.as_str(), "--clean-first"], keep_depfiles].concat(),
            ),
            // `cmake --install` is newer than the oldest CMake that a target accepts.
            install: command(&["-P", build.join("cmake_install.cmake").as_str()]),
        });

        if part.settings.ctest == Some(true) {
            self.plan_suite(part, &task.configure.tool.path);
        }

        let write = StepKind::PartToolchain.step(
            name,
            toolchain_file.as_str(),
            Action::Write((additions.cmake_toolchain_file() + &self.cmake_header_paths()).into()),
        );
        let step = StepKind::Part(task.clone()).step(
            name,
            format!("{name} with CMake"),
            Action::Subbuild(task),
        );
        let inputs =
            part.files.iter().cloned().chain([toolchain_file.clone()]).chain(stamps).collect();
        self.plan.steps.push(Step { outputs: vec![toolchain_file], ..write });
        self.plan.steps.push(Step {
            inputs,
            outputs: vec![part.stamp()],
            unit: Some(step.id.as_str().into()),
            estimate: 10_000,
            origin: name.place.clone(),
            ..step
        });
        self.plan.goals.push(part.stamp());
        Ok(())
    }

    /// What a part's toolchain file has beyond that of someone else's build.
    fn cmake_header_paths(&self) -> String {
        let Some(flag) = &self.setup.toolchain.keep_header_paths else { return String::new() };
        let lines = [("C", ""), ("CXX", ""), ("CUDA", "-Xcompiler=")].map(|(language, through)| {
            format!("string(APPEND CMAKE_{language}_FLAGS_INIT \" {through}{flag}\")\n")
        });
        lines.concat()
    }

    fn cmake_tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.setup.dependencies.get(name)?.program.as_ref()
    }

    /// The cache entries that every part gets, unless its `defines` say otherwise.
    fn cmake_settings(&self) -> BTreeMap<String, String> {
        let (setup, facts) = (self.setup, &self.setup.facts);
        let here = if facts.platform.os == Os::Macos { "@loader_path" } else { "$ORIGIN" };
        let fixed = [
            ("CMAKE_BUILD_TYPE", if facts.profile == Profile::Debug { "Debug" } else { "Release" }),
            (
                "CMAKE_POSITION_INDEPENDENT_CODE",
                if setup.target.recipe.pic == Some(false) { "OFF" } else { "ON" },
            ),
            ("CMAKE_INSTALL_PREFIX", CmakeBuild::INSTALL_PREFIX),
            ("CMAKE_INSTALL_LIBDIR", "lib"),
            // A run path that is patched at install time leaves the length of the old one behind.
            ("CMAKE_BUILD_WITH_INSTALL_RPATH", "ON"),
            ("CMAKE_INSTALL_RPATH", &format!("{here};{here}/../lib")),
            ("CMAKE_INSTALL_NAME_DIR", "@rpath"),
        ];
        let mut settings: BTreeMap<String, String> =
            fixed.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        settings.extend(
            self.cmake_tool("ninja")
                .map(|ninja| ("CMAKE_MAKE_PROGRAM".into(), ninja.path.to_string())),
        );
        for language in ["C", "CXX", "CUDA"] {
            let launcher = self.context.launcher.iter().map(|launcher| {
                (format!("CMAKE_{language}_COMPILER_LAUNCHER"), format!("{launcher};launch"))
            });
            settings.extend(launcher);
            // Left to itself, `ranlib` writes the time into an archive.
            if setup.toolchain.archive_flags.iter().any(|flags| flags.ends_with('D')) {
                let rules = [
                    ("CREATE", "<CMAKE_AR> qcD <TARGET> <LINK_FLAGS> <OBJECTS>"),
                    ("APPEND", "<CMAKE_AR> qD <TARGET> <LINK_FLAGS> <OBJECTS>"),
                    ("FINISH", "<CMAKE_RANLIB> -D <TARGET>"),
                ];
                let name = |stage| format!("CMAKE_{language}_ARCHIVE_{stage}");
                settings.extend(rules.map(|(stage, rule)| (name(stage), rule.to_owned())));
            }
        }
        // Some of these are needed before CMake reads a toolchain file.
        settings.extend(setup.fixes.iter().flat_map(|fix| fix.remedy.cmake.clone()));
        settings
    }

    fn cmake_environment(&mut self, additions: &Additions<'_>) -> Variables {
        let (setup, context) = (self.setup, self.context);
        let mut env = (*setup.toolchain.env).clone();
        if setup.toolchain.is_present {
            // Projects call tools by bare name and ask pkg-config; the toolchain file has the rest.
            let is_wanted = |name: &str| {
                name == "PATH" || name.starts_with("PKG_CONFIG") || name.starts_with("CMAKE_POLICY")
            };
            let environment = additions.environment(context);
            let changes = environment.changes.iter().filter(|(name, _)| is_wanted(name));
            env.extend(changes.filter_map(|(name, value)| Some((name.clone(), value.clone()?))));
            self.plan.environments.push(environment);
        }
        env.insert("GPUKILN_HOME".into(), context.home.to_string());
        env.insert("GPUKILN_BASE_DIR".into(), self.project.root.to_string());
        if self.selection.no_shared_cicc {
            env.insert("GPUKILN_NO_SHARED_CICC".into(), "1".into());
        }
        env
    }
}
