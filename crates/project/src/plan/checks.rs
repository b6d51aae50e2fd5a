//! `[check]`: questions for the compiler, and the headers that hold their answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8PathBuf;
use gpukiln_base::{Result, Text};
use gpukiln_compilers::{Flags, Language, is_identifier, render};
use gpukiln_engine::{Action, Step};
use gpukiln_toolchains::device::DeviceCode;

use super::Planner;
use super::kind::StepKind;
use super::usage::Linked;
use crate::manifest::Check;
use crate::tasks::ConfigHeader;

/// The header that every source gets, for the checks that name none.
const FORCED_HEADER: &str = "gpukiln-checks.h";

impl Planner<'_> {
    pub(super) fn plan_checks(&mut self) -> Result<()> {
        let mut headers: BTreeMap<Text, Vec<(String, Utf8PathBuf)>> = BTreeMap::new();
        for (name, check) in &self.project.manifest.check {
            if check.when.as_ref().is_none_or(|when| when.holds(&self.setup.facts)) {
                let header =
                    check.config_header.clone().unwrap_or_else(|| name.with(FORCED_HEADER.into()));
                headers
                    .entry(header)
                    .or_default()
                    .push((name.to_string(), self.plan_check(name, check)?));
            }
        }
        for (header, checks) in headers {
            let output = self.declare(&self.scope.clone(), &header)?;
            if *header == FORCED_HEADER {
                self.checks_header = Some(output.clone());
            }
            let (names, inputs) = checks.into_iter().unzip();
            let task = Arc::new(ConfigHeader { names });
            let step = StepKind::ConfigHeader(task.clone()).step(
                &header,
                header.as_str(),
                Action::Task(task),
            );
            self.plan.steps.push(Step {
                inputs,
                outputs: vec![output],
                origin: header.place,
                ..step
            });
        }
        Ok(())
    }

    /// Returns the file that gets the answer.
    fn plan_check(&mut self, name: &Text, check: &Check) -> Result<Utf8PathBuf> {
        let language = check.language();
        let compiler = self.setup.toolchain.device_compiler(language);
        if language.is_for_gpus() && (compiler.is_none() || check.function.is_some()) {
            let title = language.as_str().to_uppercase();
            let besides =
                if language == Language::Hip { "HIP sources in the build, and " } else { "" };
            return Err(name.error(format!("the check `{name}` cannot be made in {title} here")).hint(
                format!("a {title} check only compiles, and needs {besides}`when = {{ has = \"{language}\" }}`"),
            ));
        }
        if let Some(library) = check.uses.iter().find(|name| self.project.manifest.builds(name)) {
            return Err(library.error(
                "a check runs before the project is built, so it can use only dependencies",
            ));
        }
        let folder = self.build_dir().join("checks");
        let extension = match language {
            Language::C => "c",
            Language::Cxx => "cpp",
            Language::Cuda => "cu",
            Language::Hip => "hip",
        };
        let (source, answer) =
            (folder.join(format!("{name}.{extension}")), folder.join(name.as_str()));
        let write = StepKind::CheckSource.step(
            name,
            source.as_str(),
            Action::Write(self.program(check, language)?.into()),
        );

        let mut flags = self.base_flags();
        flags.add(&Flags {
            defines: self.scope.parse_all(&check.defines)?.into_iter().collect(),
            includes: check
                .include
                .iter()
                .map(|folder| self.sources.folder(&self.scope, folder))
                .collect::<Result<_>>()?,
            c_standard: check.std.filter(|standard| !standard.is_cxx),
            cxx_standard: check.std.filter(|standard| standard.is_cxx),
            ..Flags::default()
        });
        let used = self.interface_of(&check.uses);
        flags.add(&used.flags);
        let (cuda_archs, hip_archs) = (&self.setup.archs[..], &self.setup.hip_archs[..]);
        let code = DeviceCode { cuda_archs, hip_archs, ..DeviceCode::default() };
        let code = compiler.and_then(|compiler| compiler.render_code(&code).ok());
        let mut step = self.invocation(&flags, language).with_args(code.unwrap_or_default()).step(
            StepKind::Check,
            name,
            &source,
            "-c",
            &folder.join(format!("{name}.out")),
        );
        let Action::Run(mut command) = step.action else {
            unreachable!("a compile runs a command")
        };
        if check.function.is_some() {
            let dependencies =
                self.setup.dependencies.closure(check.uses.iter().map(|it| it.as_str()));
            let linked: Vec<Linked<'_>> =
                dependencies.into_iter().map(Linked::Dependency).collect();
            let links =
                [self.libs(&check.libs, &[], &linked)?, self.links_of(&linked, false)?].concat();
            command.args.retain(|arg| arg != "-c");
            command.args.extend(links.iter().flat_map(render::link).chain(self.base_link_flags()));
            step.inputs.extend(self.link_inputs(&command.args, &links, &[]));
        }
        let texts = [&check.defines, &check.include, &check.libs].into_iter().flatten();
        self.wait_for(&(&used.staged | &self.part_variables.named_in(texts)), &mut step.inputs);
        let check = Step {
            subject: name.to_string(),
            action: Action::Check(command),
            outputs: vec![answer.clone()],
            origin: name.place.clone(),
            ..step
        };
        self.plan.steps.extend([Step { outputs: vec![source], ..write }, check]);
        Ok(answer)
    }

    fn program(&self, check: &Check, language: Language) -> Result<String> {
        let includes: String = self
            .scope
            .expand_all(&check.header)?
            .iter()
            .map(|header| format!("#include <{header}>\n"))
            .collect();
        let body = match (&check.function, &check.symbol, &check.compiles) {
            // With no header to declare it, any prototype serves: only the linker is asked.
            (Some(function), ..) if includes.is_empty() => format!(
                "#ifdef __cplusplus\nextern \"C\"\n#endif\nchar {function}(void);\nchar \
                 (*volatile gpukiln_address)(void) = {function};\nint main(void) {{ return \
                 !gpukiln_address; }}\n"
            ),
            (Some(function), ..) => format!(
                "void (*volatile gpukiln_address)(void) = (void (*)(void))&{function};\nint \
                 main(void) {{ return !gpukiln_address; }}\n"
            ),
            (_, Some(symbol), _) => {
                // A using-declaration names an overloaded function, which an expression cannot.
                let mention = match language {
                    Language::C => format!("(void){symbol};"),
                    _ => format!("using ::{symbol};"),
                };
                let unless_macro = match is_identifier(symbol) {
                    true => format!("#ifndef {symbol}"),
                    false => "#if 1".to_owned(),
                };
                format!("int main(void) {{\n{unless_macro}\n{mention}\n#endif\nreturn 0;\n}}\n")
            }
            (.., Some(text)) => self.scope.expand(text)? + "\n",
            _ => "int gpukiln_check;\n".to_owned(),
        };
        Ok(includes + &body)
    }
}
