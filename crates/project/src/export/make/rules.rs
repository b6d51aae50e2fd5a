//! One rule for each step.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, platform};
use gpukiln_compilers::render::{self, words};
use gpukiln_engine::{Action, Command};

use super::Writer;
use super::escape::{self, wrapped};
use super::line::Line;
use crate::manifest::Placeholder;
use crate::plan::{PlannedStep, StepKind};

/// How a step is done, and what it waits for besides the step's own inputs.
pub struct Recipe {
    pub lines: Vec<String>,
    /// The kinds of settings that it runs again for; see `common.mk`.
    pub settings: &'static [&'static str],
    pub prerequisites: Vec<String>,
    /// It lists what it read in a file beside its target.
    pub has_depfile: bool,
}

impl Recipe {
    pub fn new(settings: &'static [&'static str], lines: Vec<String>) -> Self {
        Self { lines, settings, prerequisites: vec![], has_depfile: false }
    }

    /// Commands that are announced by the step's verb and `subject`.
    pub fn of(
        step: &PlannedStep,
        subject: &str,
        settings: &'static [&str],
        commands: &[Vec<String>],
    ) -> Self {
        let begin = format!("$(call begin,{},{subject})", step.verb);
        Self::new(
            settings,
            [begin].into_iter().chain(commands.iter().map(|it| quiet(it))).collect(),
        )
    }
}

pub fn quiet(words: &[String]) -> String {
    format!("$(Q){}", wrapped("", words, "\t    "))
}

/// The start of a command that prints `text`.
pub fn printing(text: &str) -> String {
    let (lines, rest) =
        text.rsplit_once('\n').map_or((None, text), |(lines, rest)| (Some(lines), rest));
    let lines = lines.into_iter().flat_map(|lines| lines.split('\n'));
    let lines: String = lines.map(|line| format!(" \\\n\t    {}", escape::word(line))).collect();
    match (lines.is_empty(), rest) {
        (true, _) => format!("printf %s {}", escape::word(rest)),
        (false, "") => format!("printf '%s\\n'{lines}"),
        (false, _) => format!("{{ printf '%s\\n'{lines}; printf %s {}; }}", escape::word(rest)),
    }
}

impl Writer<'_> {
    pub(super) fn rule(&mut self, step: &PlannedStep) -> Result<()> {
        let product = step.kind.product().filter(|name| escape::is_expressible(name.as_ref()));
        let product = product.unwrap_or("all");
        // The first input is the source. Other files outside the project are the machine's affair.
        let is_ours = |(index, path): &(usize, &Utf8PathBuf)| {
            *index == 0 || self.places.in_project(path).is_some()
        };
        let inputs = step.inputs.iter().enumerate().filter(is_ours).map(|(_, path)| path);
        let mut prerequisites = self.files(inputs)?;
        let outputs = self.files(&step.outputs)?;

        let objects = step.inputs.iter().take_while(|path| is_object(path)).count();
        let objects = (objects > 1).then(|| {
            let list = prerequisites.drain(..objects).collect();
            let variable = self.variable(&format!("{product}.objects"), list);
            prerequisites.insert(0, variable.clone());
            (&step.inputs[..objects], variable)
        });
        let line = |command: &Command| {
            let mut line = Line::new(&command.args);
            objects.iter().for_each(|(paths, variable)| _ = line.replace(paths, Some(variable)));
            line
        };
        let recipe = match (&step.kind, &step.action) {
            (StepKind::Part(build), _) => self.cmake(step, build)?,
            (_, Action::Run(command)) => self.run(step, product, command, line(command))?,
            (_, Action::Check(command)) => self.check(step, command),
            (_, Action::Write(bytes)) => {
                let command = printing(&String::from_utf8_lossy(bytes)) + " > $@";
                Recipe::of(step, "$(@F)", &["other"], &[vec![command]])
            }
            (_, Action::Symlink) => self.symlink(step, &outputs[0], &prerequisites[0]),
            (_, Action::Task(_) | Action::Script(_) | Action::Subbuild(_)) => self.task(step)?,
        };

        prerequisites.extend(recipe.prerequisites);
        prerequisites
            .extend(recipe.settings.iter().map(|kind| format!("$(BUILD)/settings/{kind}")));
        // Before 4.3, make cannot say that one command writes several files. So the others hang on
        // the first, which is made again when any is missing.
        let (target, others) = (&outputs[0], &outputs[1..]);
        prerequisites
            .extend(others.iter().map(|other| format!("$(if $(wildcard {other}),,FORCE)")));
        if !step.after.is_empty() {
            let after = self.files(&*step.after)?;
            prerequisites
                .extend(["|".to_owned(), self.variable(&format!("{product}.first"), after)]);
        }
        self.write_rule(target, &prerequisites, &recipe.lines);
        for other in others {
            self.write_rule(
                other,
                std::slice::from_ref(target),
                &words(["@test -e $@ && touch $@"]),
            );
        }
        self.depfiles.extend(recipe.has_depfile.then(|| format!("{target}.d")));
        Ok(())
    }

    fn run(
        &mut self,
        step: &PlannedStep,
        product: &str,
        command: &Command,
        mut line: Line,
    ) -> Result<Recipe> {
        if let Some(recipe) = self.for_build(step, product, command, &mut line) {
            return Ok(recipe);
        }
        let (toolchain, output) = (&self.setup.toolchain, step.outputs[0].as_str());
        if let StepKind::Archive { .. } = step.kind {
            line.remove(&toolchain.archive_flags);
            line.replace(&[output], Some("$@"));
            let archive =
                [words(["$(AR)", "$(or $(arflags),qcs)"]), line.words(&self.places)].concat();
            return Ok(Recipe::of(step, "$(@F)", &["link"], &[words(["rm", "-f", "$@"]), archive]));
        }
        let Some(compiler) = self.compiler(command) else { return self.generate(step, command) };
        if let StepKind::Link { .. } = step.kind {
            line.replace(&[output], Some("$@"));
            line.free_link(self.setup, &self.supplies);
            let link = [
                vec![format!("$(call {compiler})")],
                line.words(&self.places),
                link_flags(compiler),
            ];
            return Ok(Recipe::of(step, "$(@F)", &["link"], &[link.concat()]));
        }

        self.free(&mut line, command, compiler);
        line.remove(&["-o", output]);
        if let StepKind::DeviceLink { .. } = step.kind {
            let flags = self.variable(&format!("{product}.device_link"), line.words(&self.places));
            let link = vec![format!("$(call {compiler},{flags})"), "-o".into(), "$@".into()];
            return Ok(Recipe::of(step, "$(@F)", &["nvcc"], &[link]));
        }
        line.remove(&[render::operand(&step.inputs[0])]);
        let flags = self.variable(&format!("{product}.{compiler}"), line.words(&self.places));
        let (settings, call): (&[&str], _) = match compiler {
            "cc" => (&["cc"], format!("$(call compile,cc,{flags})")),
            "cxx" => (&["cxx"], format!("$(call compile,cxx,{flags})")),
            "nvcc" => (&["nvcc"], format!("$(call compile_cuda,{flags})")),
            _ => (&["cxx"], format!("$(call compile_offload,{compiler},{flags})")),
        };
        Ok(Recipe { has_depfile: true, ..Recipe::new(settings, vec![call]) })
    }

    /// The Makefile's function that calls this command's tool, if that is a compiler.
    fn compiler(&self, command: &Command) -> Option<&'static str> {
        let toolchain = &self.setup.toolchain;
        let for_gpus = toolchain.device_compilers().map(|(language, compiler)| {
            (if compiler.is_nvcc() { "nvcc" } else { language.as_str() }, compiler.tool())
        });
        let mut compilers =
            [("cc", &toolchain.cc), ("cxx", &toolchain.cxx)].into_iter().chain(for_gpus);
        compilers.find(|(_, tool)| Arc::ptr_eq(tool, &command.tool)).map(|(name, _)| name)
    }

    fn free(&self, line: &mut Line, command: &Command, compiler: &str) {
        let ambient: &[&str] = match compiler {
            "cc" => &["CFLAGS"],
            "cxx" => &["CXXFLAGS"],
            "hip" => &["CXXFLAGS", "HIPFLAGS"],
            _ => &["CXXFLAGS", "CUDAFLAGS"],
        };
        line.free_compile(self.setup, self.plan, ambient);
        line.free_includes(&self.supplies);
        if let Some(depfile) = &command.depfile {
            line.remove(&["-MD", "-MF", depfile.as_str()]);
        }
    }

    fn check(&mut self, step: &PlannedStep, command: &Command) -> Recipe {
        let (mut line, compiler) =
            (Line::new(&command.args), self.compiler(command).unwrap_or("cc"));
        self.free(&mut line, command, compiler);
        let links = !command.args.iter().any(|arg| arg == "-c");
        if links {
            line.free_link(self.setup, &self.supplies);
        }
        let name = step.outputs[0].file_name().unwrap_or_default();
        let flags = self.variable(&format!("check.{name}"), line.words(&self.places));
        let mut question = vec!["if".to_owned(), format!("$(call {compiler},{flags})")];
        question.extend(link_flags(compiler).into_iter().filter(|_| links));
        let has_depfile = compiler != "nvcc";
        question.extend(has_depfile.then(|| "-MD -MT $@ -MF $@.read".to_owned()));
        question.push("> $@.log 2>&1; then echo 1; else echo 0; fi > $@".into());
        let settings: &[&str] = if compiler == "nvcc" { &["nvcc"] } else { &["link"] };
        // A compile that fails may write no list, and that of an earlier run would never be satisfied.
        let mut recipe = Recipe::of(step, "$(@F)", settings, &[words([": > $@.read"]), question]);
        recipe.lines.push("@touch $@.read && $(depend) rule $@.read".into());
        Recipe { has_depfile, ..recipe }
    }

    fn generate(&mut self, step: &PlannedStep, command: &Command) -> Result<Recipe> {
        let (setup, outputs) = (self.setup, self.files(&step.outputs)?);
        let mut line = words(["$(with_tools)", "LC_ALL=C", "TZ=UTC"]);
        let ambient_path = self.env.get("PATH").unwrap_or_default();
        for (name, value) in command.env.iter() {
            if name == "PATH"
                && let Some(own) = value.strip_suffix(ambient_path)
            {
                let dirs = own.split(':').filter(|dir| !dir.is_empty()).map(Utf8PathBuf::from);
                self.tool_path.extend(dirs);
            } else if name != platform::LIBRARY_PATH && setup.toolchain.env.get(name) != Some(value)
            {
                line.push(self.places.word(&format!("{name}={value}")));
            }
        }
        line.push(self.program(&command.tool.path));
        line.extend(command.argv().skip(1).map(|arg| self.places.word(arg)));
        line.extend(self.files(&command.stdout)?.iter().map(|file| format!("> {file}")));
        let prepare = format!("rm -f {0} && mkdir -p $(dir {0})", outputs.join(" "));
        Ok(Recipe::of(step, "$(@F)", &["other"], &[vec![prepare], line, words(["test -e $@"])]))
    }

    /// A program by its bare name, if `PATH` or `TOOL_PATH` leads to it.
    pub(super) fn program(&mut self, path: &Utf8Path) -> String {
        let name = path.file_name().unwrap_or_default();
        let dir = path.parent().filter(|_| path.is_absolute()).map(Utf8Path::to_owned);
        if self.plan.roots.is_immutable(path) {
            self.tool_path.extend(dir.clone());
        }
        let is_found = dir.is_some_and(|dir| self.tool_path.contains(&dir))
            || self.env.which(name).as_deref() == Some(path);
        self.places.word(if is_found { name } else { path.as_str() })
    }

    fn symlink(&self, step: &PlannedStep, link: &str, target: &str) -> Recipe {
        let is_beside = step.outputs[0].parent() == step.inputs[0].parent();
        let text = if is_beside { "$(<F)" } else { "$(call quote,$(abspath $<))" };
        let lines = vec!["@mkdir -p $(@D)".to_owned(), format!("$(Q)ln -sf {text} $@")];
        let prerequisites = vec![format!("$(call unless_linked,{link},{target})")];
        Recipe { prerequisites, ..Recipe::new(&[], lines) }
    }

    fn task(&mut self, step: &PlannedStep) -> Result<Recipe> {
        let awk = |name: &str| format!("LC_ALL=C awk \"$$GPUKILN_{name}\"");
        let mut command = match &step.kind {
            StepKind::Embed { task: embed, .. } => {
                let dirs = embed.include_dirs.iter().map(|dir| self.places.word(dir.as_str()));
                [awk("EMBED"), format!("$@ {} $<", embed.symbol)].into_iter().chain(dirs).collect()
            }
            StepKind::Template(fill) => {
                let form = match fill.placeholders {
                    Some(Placeholder::At) => "@",
                    Some(Placeholder::Dollar) => "$",
                    None => "?",
                };
                let pairs = fill.values.iter().flat_map(|(name, value)| [name.as_str(), value]);
                let args = [form].into_iter().chain(pairs).map(|text| self.places.word(text));
                [awk("FILL"), "$<".into()].into_iter().chain(args).collect()
            }
            StepKind::ConfigHeader(header) => {
                let mut command = words(["for answer in"]);
                command.extend(self.files(&step.inputs[..header.names.len()])?);
                command.push("; do name=$$(basename $$answer);".into());
                command.push("grep -q 1 $$answer && echo \"$(hash)define $$name 1\"".into());
                command.push("|| echo \"/* $(hash)undef $$name */\"; done".into());
                command
            }
            StepKind::Exports { .. } => vec![awk("EXPORTS"), "$<".into()],
            _ => return Err(unsupported(step)),
        };
        command.push("> $@".into());
        let mut recipe = Recipe::of(step, "$(@F)", &["other"], &[command]);
        recipe.has_depfile = matches!(step.kind, StepKind::Embed { .. });
        recipe.lines.extend(recipe.has_depfile.then(|| "@$(depend) lines $@.read".to_owned()));
        Ok(recipe)
    }
}

pub fn unsupported(step: &PlannedStep) -> Error {
    Error::invalid(format!("a Makefile cannot do the step `{}`", step.id)).at(&step.origin)
}

fn link_flags(compiler: &str) -> Vec<String> {
    let own = format!("$({compiler}_ldflags)");
    words(["$(LDFLAGS)", &own, "$(dependency_ldflags)", "$(LDLIBS)"])
}

fn is_object(path: &Utf8Path) -> bool {
    path.is_relative()
        && path.extension() == Some("o")
        && !path.as_str().ends_with(".device-link.o")
}
