//! `check`, and a goal for each test.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Arch, Os, Result, Variables};
use gpukiln_compilers::render;

use super::Writer;
use super::rules::quiet;
use crate::plan::{PlannedStep, Test};

impl Writer<'_> {
    pub(super) fn check_goals(&mut self, steps: &[PlannedStep]) -> Result<()> {
        let mut goals = Vec::new();
        for test in &self.plan.tests {
            let program = match test.dir {
                Some(_) => self.plan.roots.absolute(&test.program),
                None if test.program.as_str().contains('/') => test.program.clone(),
                None => Utf8Path::new(".").join(&test.program),
            };
            let words = [vec![program.into()], test.args.clone()].concat();
            let command = self.test_command("TEST", test, &words);
            // A program that no rule names is a script, or comes from a CMake part.
            let is_made = steps.iter().any(|step| step.outputs.contains(&test.program));
            let needed = self.files(is_made.then_some(&test.program))?;
            self.check_goal(&mut goals, &test.name, needed, &command);
        }
        for suite in &self.plan.suites {
            let command = self.test_command("CTEST", suite, &[]);
            self.check_goal(&mut goals, &suite.name, vec![], &command);
        }
        self.write_rule("check", &goals, &[]);
        Ok(())
    }

    fn check_goal(
        &mut self,
        goals: &mut Vec<String>,
        name: &str,
        mut needed: Vec<String>,
        command: &[String],
    ) {
        let mut goal = format!("check-{name}");
        while goals.contains(&goal) {
            goal.push('_');
        }
        needed.push("all".into());
        self.text += &format!("\n.PHONY: {goal}");
        self.write_rule(&goal, &needed, &[quiet(command)]);
        goals.push(goal);
    }

    /// Calls `script`, one of the Makefile's own, with what the test needs and then `words`.
    fn test_command(&mut self, script: &str, test: &Test, words: &[String]) -> Vec<String> {
        let setup = self.setup;
        let system = match (setup.facts.platform.os, setup.facts.platform.arch) {
            (Os::Linux, Arch::Aarch64) if !setup.is_native() => "Linux aarch64",
            (Os::Linux, _) => "Linux *",
            (Os::Macos, Arch::Aarch64) => "Darwin arm64",
            (Os::Macos, Arch::X86_64) => "Darwin x86_64",
        };
        let wants_opencl =
            test.needs.opencl_device == Some(true) || test.needs.work_group_size.is_some();
        let devices = [
            ("cuda", test.needs.cuda_device == Some(true)),
            ("hip", test.needs.hip_device == Some(true)),
            ("opencl", wants_opencl),
        ];
        let mut needs: Vec<String> = devices
            .iter()
            .filter(|(_, is_needed)| *is_needed)
            .map(|(it, _)| it.to_string())
            .collect();

        let (mut env, mut launcher) = (Variables::new(), Vec::new());
        for dependency in test.dependencies.iter().map(|name| &setup.dependencies[name]) {
            let (recipe, mut scope) = (&dependency.request.recipe, setup.scope());
            // The others are about the drivers that `gpukiln test` installs.
            let values = recipe.test_env.iter();
            env.extend(
                values.filter_map(|(name, it)| Some((name.clone(), scope.expand(it).ok()?))),
            );
            if let (Some(words), Some(ranks)) = (&recipe.launcher, &test.needs.mpi_ranks) {
                launcher = scope.set("ranks", ranks).expand_all(words).unwrap_or_default();
                needs.extend(launcher.first().cloned());
                self.tool_path.extend(dependency.bin_dir().filter(|dir| dir != "/usr/bin"));
            }
        }
        env.extend(test.env.clone());

        let seconds = test.timeout.map(|seconds| seconds.to_string()).unwrap_or_default();
        let arguments = [test.name.clone(), system.to_owned(), needs.join(" "), seconds]
            .into_iter()
            .chain(launcher)
            .chain(words.iter().cloned());
        let enter =
            |dir: &Utf8PathBuf| format!("cd {} &&", self.places.word(&render::operand(dir)));
        let mut command: Vec<String> = test.dir.iter().map(enter).collect();
        command.push("$(for_tests)".into());
        command
            .extend(env.iter().map(|(name, value)| self.places.word(&format!("{name}={value}"))));
        if !setup.toolchain.emulator.is_empty() {
            // CTest has been told of the emulator.
            let words =
                if test.skip_mark.is_some() { "$(if $(EMULATOR),env)" } else { "$(EMULATOR)" };
            command.push(format!("$(call quote,GPUKILN_EMULATOR={words})"));
        }
        command.push(format!("sh -c \"$$GPUKILN_{script}\" test"));
        command.extend(arguments.map(|word| self.places.word(&word)));
        command
    }
}
