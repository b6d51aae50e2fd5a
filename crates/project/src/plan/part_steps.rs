//! The step of each `[cmake.*]` part.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use gpukiln_base::platform::LIBRARY_PATH;
use gpukiln_base::{Fingerprint, Result, Variables, Version, files};
use gpukiln_compilers::{Profile, render};
use gpukiln_engine::{Action, Command, Step, Tool};
use gpukiln_toolchains::Store;
use gpukiln_toolchains::handoff::{Additions, CLIENT, cmake_quote};

use super::kind::StepKind;
use super::{Planner, library_path};
use crate::loading::run_paths;
use crate::manifest::CmakePart;
use crate::parts::{CmakeBuild, Gathering, PLACEHOLDER, Part, link_launcher};

/// Changes the run paths of a Mach-O file.
const EDITOR: &str = "install_name_tool";

impl Planner<'_> {
    pub(super) fn plan_cmake_parts(&mut self) -> Result<()> {
        self.parts.iter().try_for_each(|part| self.plan_cmake_part(part))
    }

    fn plan_cmake_part(&mut self, part: &Part) -> Result<()> {
        let (setup, name) = (self.setup, &part.name);
        let dependencies = part.uses(&setup.dependencies, &self.project.root);
        let mut stamps = self.stamps_among(&dependencies);
        let CmakePart { cflags, cxxflags, cudaflags, ldflags, .. } = &part.settings;
        stamps.extend(
            self.part_variables
                .named_in([cflags, cxxflags, cudaflags, ldflags].into_iter().flatten()),
        );
        stamps.shift_remove(&part.stamp());
        let names: Vec<String> =
            dependencies.iter().map(|used| used.request.name.to_string()).collect();
        let header_paths = Vec::from_iter(setup.toolchain.keep_header_paths.clone());
        let additions = part.additions(setup, &dependencies, &self.scope, header_paths)?;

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

        let mut env = self.cmake_environment(&Additions::new(setup, &dependencies));
        // Open MPI's wrappers fail without a home, and the user's could change the result.
        env.entry("HOME".into()).or_insert(work.to_string());
        env.insert("DESTDIR".into(), work.join("stage").into());
        let library_dirs = dependencies.iter().flat_map(|used| used.lib_dirs.clone());
        let library_dirs = setup.toolchain.runtime_dirs.iter().cloned().chain(library_dirs);
        let links = link_launcher::Settings {
            os: setup.facts.platform.os,
            build: work.join("build"),
            library_dirs: library_dirs.filter(|dir| !dir.ends_with("stubs")).collect(),
        };
        env.insert(link_launcher::Settings::VARIABLE.into(), serde_json::json!(links).to_string());
        // For what the project runs or opens without having linked it in its build folder.
        let own = [work.join("build"), work.join("build/lib"), links.elsewhere()];
        env.insert(
            LIBRARY_PATH.into(),
            library_path(setup, &self.absolute_build_dir(), &names, &own),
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
        let (keep_depfiles, keep_going): (&[&str], &[&str]) = if has_ninja {
            (&["--", "-d", "keepdepfile"], &["-k", "0"])
        } else {
            (&[], &["--", "-k"])
        };
        let editor = additions.binary_tools().into_iter().find(|(name, _)| *name == EDITOR);
        let editor = editor.map(|(_, path)| path).or_else(|| self.context.env.which(EDITOR));
        let editor = Tool::new(editor.unwrap_or(EDITOR.into()), setup.toolchain.ar.identity);
        let gathering = Gathering {
            os: links.os,
            install_prefix: files::normalize(
                &Utf8Path::new("/").join(&all["CMAKE_INSTALL_PREFIX"]),
            ),
            private: vec![
                Store::new(self.context).folder(),
                self.plan.roots.absolute(self.build_dir()),
                PLACEHOLDER.into(),
            ],
            editor: Command::new(&Arc::new(editor), vec![], &env),
            library_dirs: links.library_dirs,
            project_lib: self.plan.roots.absolute(self.build_dir()).join("lib"),
        };
        let toolchain = &setup.toolchain;
        let compilers = [&toolchain.cc, &toolchain.cxx, &toolchain.ar]
            .into_iter()
            .chain(toolchain.device_compilers().map(|(_, compiler)| compiler.tool()));
        let task = Arc::new(CmakeBuild {
            source: part.dir.clone(),
            work: part.work.clone(),
            defines,
            libs: self.scope.expand_all(&part.settings.libs)?,
            stands_alone: !self.project.manifest.uses_part(name),
            may_use_cuda: toolchain.cuda.is_some(),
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
            keep_going,
            gathering,
            // `cmake --install` is newer than the oldest CMake that a target accepts.
            install: command(&["-P", build.join("cmake_install.cmake").as_str()]),
        });

        if part.settings.ctest == Some(true) {
            self.plan_suite(part, &task.configure.tool.path);
        }

        let write = StepKind::PartToolchain.step(
            name,
            toolchain_file.as_str(),
            Action::Write((additions.cmake_toolchain_file() + &self.cmake_extras(part)?).into()),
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
    fn cmake_extras(&self, part: &Part) -> Result<String> {
        let mut text = String::from("\n# For this part\n");
        // CMake puts its build type's flags after the rest, where they would undo these.
        for (language, flags) in [("C", &part.settings.cflags), ("CXX", &part.settings.cxxflags)] {
            for flag in self.scope.expand_all(flags)? {
                if flag == "-UNDEBUG"
                    || flag
                        .strip_prefix("-O")
                        .is_some_and(|it| it.chars().all(char::is_alphanumeric))
                {
                    text +=
                        &format!("add_compile_options($<$<COMPILE_LANGUAGE:{language}>:{flag}>)\n");
                }
            }
        }
        // CMake pastes this into commands as it is, and only some of those go through a shell.
        let launcher = self.context.launcher.as_ref();
        if let Some(launcher) =
            launcher.filter(|path| !path.as_str().contains(['"', '$', '`', '\\', '<', ';']))
        {
            let rule = cmake_quote(&format!("\"{launcher}\" {} --", link_launcher::COMMAND));
            text += &format!(
                "get_property(gpukiln_is_trial GLOBAL PROPERTY IN_TRY_COMPILE)\n\
                 if(NOT gpukiln_is_trial)\n  set_property(DIRECTORY PROPERTY RULE_LAUNCH_LINK {rule})\nendif()\n"
            );
        }
        Ok(text)
    }

    fn cmake_tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.setup.dependencies.get(name)?.program.as_ref()
    }

    /// The cache entries that every part gets, unless its `defines` say otherwise.
    fn cmake_settings(&self) -> BTreeMap<String, String> {
        let (setup, facts) = (self.setup, &self.setup.facts);
        let prefix = self.selection.install_prefix.as_ref().map_or(PLACEHOLDER, |dir| dir.as_str());
        let (profile, is_debug) = (&facts.profile, facts.profile.base == Profile::Debug);
        let fixed = [
            ("CMAKE_BUILD_TYPE", if is_debug { "Debug" } else { "Release" }),
            (
                "CMAKE_POSITION_INDEPENDENT_CODE",
                if setup.target.recipe.pic == Some(false) { "OFF" } else { "ON" },
            ),
            ("CMAKE_INSTALL_PREFIX", prefix),
            ("CMAKE_INSTALL_LIBDIR", "lib"),
            ("CMAKE_EXPORT_COMPILE_COMMANDS", "ON"),
            // A run path that is patched at install time leaves the length of the old one behind.
            ("CMAKE_BUILD_WITH_INSTALL_RPATH", "ON"),
            ("CMAKE_INSTALL_RPATH", &run_paths::usual(facts.platform.os).join(";")),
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
            // These come after the toolchain file's flags, so only they can set the level.
            if profile.flags.opt_level.is_some() || profile.flags.debug.is_some() {
                let kind = profile.base.as_str().to_uppercase();
                let flags = render::for_profile(&profile.flags, profile.base).join(" ");
                settings.insert(format!("CMAKE_{language}_FLAGS_{kind}"), flags);
            }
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
        // What a project compiles by other means than CMake's rules is watched as its own work.
        env.insert(CLIENT.into(), String::new());
        env.insert("GPUKILN_HOME".into(), context.home.to_string());
        env.insert("GPUKILN_BASE_DIR".into(), self.project.root.to_string());
        env.extend(self.selection.shortcuts.switches().map(|(_, name)| (name.into(), "1".into())));
        env
    }
}
