//! `[generate.*]`: the user's own commands, and the bookkeeping of `${gen}`.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, Result, Text, files, platform};
use gpukiln_compilers::render;
use gpukiln_engine::{Action, Command, Reads, Step, Tool};
use gpukiln_toolchains::{Conditional, Dependency, Scope};
use indexmap::IndexSet;

use super::kind::StepKind;
use super::toolmaker::Toolmaker;
use super::{Planner, library_path};
use crate::manifest::Generator;

/// What all generators have in common.
struct Workplace {
    scope: Scope,
    /// For the project's own programs.
    library_path: String,
}

impl Planner<'_> {
    pub(super) fn plan_generators(&mut self, toolmaker: Option<&Toolmaker<'_>>) -> Result<()> {
        let (manifest, facts) = (&self.project.manifest, &self.setup.facts);
        let mut generators: Vec<_> = manifest
            .generate
            .iter()
            .filter_map(|(name, generator)| Some((name, generator.select(facts)?)))
            .collect();
        // In the order of the file, so that a pattern in `${gen}` sees the outputs of those above.
        generators.sort_by_key(|(name, _)| name.place.as_ref().map(|place| place.span().start));
        let maker = toolmaker.map_or(&*self, |toolmaker| &toolmaker.planner);
        let mut workplace = Workplace {
            scope: self.scope.clone(),
            library_path: library_path(
                maker.setup,
                &maker.absolute_build_dir(),
                maker.setup.dependencies.keys(),
                &[],
            ),
        };
        toolmaker.inspect(|toolmaker| toolmaker.name_programs(&mut workplace.scope));
        for (name, generator) in &generators {
            let inputs = generator
                .inputs
                .iter()
                .map(|text| self.input(&workplace.scope, text))
                .collect::<Result<Vec<_>>>()?
                .concat();
            match generator.per_input {
                Some(true) => inputs.iter().try_for_each(|input| {
                    self.plan_generator(name, generator, &workplace, std::slice::from_ref(input))
                })?,
                _ => self.plan_generator(name, generator, &workplace, &inputs)?,
            }
        }

        let (mut early, mut late) = (Vec::new(), Vec::new());
        for step in
            self.plan.steps.iter().filter(|step| {
                step.outputs.iter().all(|output| output.starts_with(&self.sources.dir))
            })
        {
            let mut generated =
                step.inputs.iter().filter(|input| input.starts_with(&self.sources.dir));
            if let Some(input) =
                generated.clone().find(|input| !self.sources.declared.contains(input))
            {
                return Err(Error::invalid(format!(
                    "`{}` reads {input}, which no step writes",
                    step.id
                ))
                .at(&step.origin)
                .hint("add it to the `outputs` of a generator"));
            }
            let needs_tool = step.inputs.iter().any(|input| self.is_program(input))
                || generated.any(|input| !early.contains(input));
            if needs_tool { &mut late } else { &mut early }.extend(step.outputs.iter().cloned());
        }
        self.generated = [&early[..], &late].concat().into();
        self.generated_early = early.into();
        self.plan.goals.extend_from_slice(&self.generated);
        Ok(())
    }

    /// The project's shared libraries that the programs of generators load.
    pub(super) fn tools_libraries(&self) -> Vec<Utf8PathBuf> {
        let built = self.built.values().filter(|it| it.product.is_tool && !it.objects.is_empty());
        built.filter_map(|built| Some(built.product.shared.as_ref()?.soname.clone())).collect()
    }

    /// Makes those libraries inputs of whatever runs such a program.
    pub(super) fn tie_generators_to(&mut self, libraries: Vec<Utf8PathBuf>) {
        for step in &mut self.plan.steps {
            if step.inputs.iter().any(|input| input.starts_with(&self.programs)) {
                step.inputs.extend_from_slice(&libraries);
            }
        }
    }

    /// The files of a pattern. A file in `${gen}` that is named outright may be declared later.
    pub(super) fn input(&self, scope: &Scope, text: &Text) -> Result<Vec<Utf8PathBuf>> {
        let pattern = self.sources.pattern(scope, text)?;
        match pattern.is_literal() && pattern.base().starts_with(self.build_dir()) {
            true => Ok(vec![pattern.base().to_owned()]),
            false => self.sources.matches(&pattern, text),
        }
    }

    /// Notes that a step writes this file in `${gen}`.
    pub(super) fn declare(&mut self, scope: &Scope, text: &Text) -> Result<Utf8PathBuf> {
        let below = self.path_below(scope, text, "`${gen}`")?;
        if below.file_name().is_none() {
            return Err(text.error(format!("`{text}` does not name a file")));
        }
        let path = self.sources.dir.join(below);
        let nests = |other: &&Utf8PathBuf| {
            **other != path && (other.starts_with(&path) || path.starts_with(other))
        };
        if let Some(other) = self.sources.declared.iter().find(nests) {
            return Err(text
                .error(format!("{} would be both a file and a folder", other.min(&path)))
                .hint("`outputs` are files; their folders are made for you"));
        }
        self.sources.declared.push(path.clone());
        Ok(path)
    }

    fn is_program(&self, path: &Utf8Path) -> bool {
        path.starts_with(&self.programs)
    }

    fn plan_generator(
        &mut self,
        name: &Text,
        generator: &Generator,
        workplace: &Workplace,
        inputs: &[Utf8PathBuf],
    ) -> Result<()> {
        let mut scope = workplace.scope.clone();
        if let Some(input) = inputs.first() {
            scope
                .set("input", render::operand(input))
                .set("input.stem", input.file_stem().unwrap_or_default());
            scope.set("input.name", input.file_name().unwrap_or_default());
            scope.set("input.dir", files::normalize(input.parent().unwrap_or(input)));
        }
        let mut named: Vec<&Text> = generator.outputs.iter().collect();
        named.extend(generator.stdout.iter().filter(|stdout| !generator.outputs.contains(stdout)));
        let outputs =
            named.iter().map(|text| self.declare(&scope, text)).collect::<Result<Vec<_>>>()?;
        let (Some(first), Some((program, words))) =
            (named.first(), generator.command.split_first())
        else {
            return Err(name
                .error(format!("the generator `{name}` needs a `command` and `outputs`"))
                .hint("outputs are named relative to `${gen}`"));
        };
        scope
            .set("output", &outputs[0])
            .set("output.dir", outputs[0].parent().unwrap_or(&outputs[0]));

        let mut args = Vec::new();
        for word in words {
            match word.as_str() {
                "${inputs}" => args.extend(inputs.iter().map(|input| render::operand(input))),
                "${outputs}" => args.extend(outputs.iter().map(Utf8PathBuf::to_string)),
                _ => args.push(scope.expand(word)?),
            }
        }
        let dependencies =
            self.setup.dependencies.closure(generator.uses.iter().map(|it| it.as_str()));
        let tool = self.generator_tool(&program.with(scope.expand(program)?), &dependencies)?;

        // A script or a program of the project counts as an input without being listed.
        let words: Vec<String> = args
            .iter()
            .cloned()
            .chain([tool.path.to_string()].into_iter().filter(|_| tool.path.is_relative()))
            .collect();
        let programs = words
            .iter()
            .map(|word| files::normalize(word.as_ref()))
            .filter(|path| self.is_program(path));
        let implied: Vec<Utf8PathBuf> = self
            .files_named_in(&words)
            .into_iter()
            .chain(programs)
            .filter(|path| !outputs.contains(path))
            .collect();
        let all_inputs: IndexSet<_> = inputs.iter().cloned().chain(implied).collect();
        let mut all_inputs = Vec::from_iter(all_inputs);
        let texts = generator.command.iter().chain(&generator.inputs).chain(generator.env.values());
        let stamps = &self.stamps_among(&dependencies) | &self.part_variables.named_in(texts);
        self.wait_for(&stamps, &mut all_inputs);
        let runs_own_program = all_inputs.iter().any(|input| self.is_program(input));

        let mut env = (*self.setup.toolchain.env).clone();
        let path =
            dependencies.iter().filter_map(|dependency| dependency.bin_dir()).map(String::from);
        env.insert(
            "PATH".into(),
            path.chain(self.context.env.get("PATH").map(str::to_owned))
                .collect::<Vec<_>>()
                .join(":"),
        );
        if runs_own_program {
            env.insert(platform::LIBRARY_PATH.into(), workplace.library_path.clone());
        }
        for (name, value) in &generator.env {
            env.insert(name.to_string(), scope.expand(value)?);
        }
        let stdout = generator
            .stdout
            .as_ref()
            .and_then(|stdout| named.iter().position(|text| *text == stdout))
            .map(|index| outputs[index].clone());
        let command = Command {
            stdout,
            reads: Reads::Unknown,
            // It is the user's own program, and might take `@FILE` for anything.
            takes_response_file: false,
            ..Command::new(&Arc::new(tool), args, &Arc::new(env))
        };
        let subject = outputs[0].strip_prefix(&self.sources.dir).unwrap_or(&outputs[0]).to_string();
        let name = match generator.per_input {
            Some(true) => format!("{name}:{}", inputs[0]),
            _ => name.to_string(),
        };
        let step = StepKind::Generate.step(&name, subject, Action::Run(command));
        self.plan.steps.push(Step {
            inputs: all_inputs,
            outputs,
            estimate: 200,
            origin: first.place.clone(),
            ..step
        });
        Ok(())
    }

    /// A path is the project's own; a name is looked for in the dependencies and then on `PATH`.
    fn generator_tool(&self, program: &Text, dependencies: &[&Dependency]) -> Result<Tool> {
        let context = self.context;
        let mut identity = Fingerprint::default();
        for dependency in dependencies {
            identity.add_all(dependency.prefix.iter().map(|prefix| prefix.id()));
            identity.add_all(dependency.program.iter().map(|program| *program.identity.as_bytes()));
        }
        let path = Utf8Path::new(program.as_str());
        if program.contains('/') && path.is_relative() || self.is_program(path) {
            return Ok(Tool::new(path, identity.finish()));
        }
        let installed = dependencies
            .iter()
            .filter_map(|dependency| Some(dependency.bin_dir()?.join(path)))
            .find(|path| path.is_file());
        match installed.or_else(|| context.env.which(program)) {
            Some(path) if self.plan.roots.is_immutable(&path) => Ok(Tool::new(
                &path,
                identity.add(&*self.plan.roots.to_stable(path.as_str())).finish(),
            )),
            Some(path) => Ok(Tool::new(
                &path,
                identity
                    .add(context.probes.identify(std::slice::from_ref(&path))?.as_bytes())
                    .finish(),
            )),
            None if !self.setup.toolchain.is_present
                || dependencies
                    .iter()
                    .flat_map(|it| &it.prefix)
                    .any(|prefix| !prefix.is_installed()) =>
            {
                Ok(Tool::new(path, identity.finish()))
            }
            None if program.contains(' ') => {
                Err(program.error(format!("there is no program `{program}`")).hint(
                    "`command` is a list of words, and no shell reads it; for one, write \
                     `[\"sh\", \"-c\", \"...\"]`",
                ))
            }
            None => Err(Error::unavailable(format!(
                "there is no program `{program}` on PATH or in this generator's `uses`"
            ))
            .at(&program.place)
            .hint(format!(
                "install it, or add `{program} = {{ conda = \"{program}\", tool = true }}` to \
                 [dependencies] and to its `uses`"
            ))),
        }
    }
}
