//! Splits Clang's compile of a CUDA or HIP source into the driver's own jobs, so that the architectures
//! run side by side and are cached one by one.
//!
//! Only a call with `-cuid=` is split. Without it Clang names the unit after its path and all of its
//! options, and no job would outlast a change to either.

mod finishers;
pub(crate) mod front_end;
mod jobs;
mod template_call;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Probes, Result, files};
use gpukiln_engine::{Action, Command, Reads, Roots, Step, Tool};
use indexmap::{IndexMap, IndexSet};

use self::finishers::{ArchListIfRead, NameModule};
use self::jobs::{Jobs, intermediate};
use self::template_call::Request;
use crate::ask::{self, signs::ARCH_LIST};
use crate::options::{Driver, Line, Program};
use crate::substitution::{self, Split, Understood};

/// The programs that read nothing but the files in their arguments, and the share of a compile that
/// each takes.
const SELF_CONTAINED: &[(&str, u32)] =
    &[("ptxas", 20), ("fatbinary", 1), ("lld", 2), ("ld.lld", 2), ("clang-offload-bundler", 1)];

/// The option that gives Clang `name`, which no other unit of the program has, as that of this one.
pub fn unit_id(name: &str) -> String {
    format!("-cuid={}", Fingerprint::default().add(name).short())
}

/// Replaces each step that runs `clang` with its jobs. The last of those has the step's output and id.
pub fn split(steps: Vec<Step>, clang: &Arc<Tool>, roots: &Roots, probes: &Probes) -> Result<Split> {
    let mut known: IndexMap<Vec<String>, Understood<Jobs>> = IndexMap::new();
    let lament = |calls: &str| format!("Clang compiles all architectures of {calls} in one step");
    Split::of(steps, clang, lament, |whole, command, warnings| {
        if Driver::of(&clang.path, probes) != Some(Driver::Clang) {
            return Ok(Err(format!("{} is a wrapper", clang.path)));
        }
        let cwd = roots.absolute(command.cwd.as_deref().unwrap_or("".as_ref()));
        let line = Line::parse(Program::Gcc, command.argv().skip(1), &cwd);
        let request = match Request::new(&line, command, roots) {
            Ok(request) => request,
            Err(reason) => return Ok(Err(reason)),
        };
        if !known.contains_key(&request.template) {
            let jobs = jobs::ask(command, &request.template, roots, probes)?;
            warnings.extend(jobs.iter().flat_map(|jobs| jobs.warnings.clone()));
            known.insert(request.template.clone(), jobs);
        }
        match &known[&request.template] {
            Ok(jobs) => Assembly { whole, command, request: &request, roots, probes }.steps(jobs),
            Err(reason) => Ok(Err(reason.clone())),
        }
    })
}

/// Makes the steps of one call.
struct Assembly<'a> {
    whole: &'a Step,
    command: &'a Command,
    request: &'a Request,
    roots: &'a Roots,
    probes: &'a Probes,
}

impl Assembly<'_> {
    fn steps(&self, jobs: &Jobs) -> Result<Understood<Vec<Step>>> {
        let [output] = &self.whole.outputs[..] else {
            return Ok(Err("it has several outputs".into()));
        };
        let last_compile = jobs.lines.iter().rposition(|line| self.request.is_compiled_by(line));
        let (mut steps, mut made) = (Vec::new(), IndexSet::new());
        for (index, line) in jobs.lines.iter().enumerate() {
            let names = line.iter().filter_map(|word| Some(intermediate(word)?.1));
            let (read, written): (IndexSet<&str>, IndexSet<&str>) =
                names.partition(|it| made.contains(it));
            let is_last = index + 1 == jobs.lines.len();
            if written.is_empty() != is_last {
                return Ok(Err("one of its jobs has no output of its own".into()));
            }
            let in_work = |names: &IndexSet<&str>| {
                Vec::from_iter(names.iter().map(|it| self.work().join(it)))
            };
            let outputs = if is_last { vec![output.clone()] } else { in_work(&written) };
            let label =
                written.first().and_then(|name| Some(name.rsplit_once('.')?.0.split_once('-')?.1));
            let tool = self.tool(line[0].as_ref())?;
            let step = match self.request.is_compiled_by(line) {
                true => {
                    self.compile(&tool, &line[1..], label, Some(index) == last_compile, &mut steps)
                }
                false => self.helper(&tool, &line[1..], label),
            };
            steps.push(Step {
                inputs: [step.inputs.clone(), in_work(&read)].concat(),
                outputs,
                ..step
            });
            made.extend(written);
        }
        Ok(substitution::finish(self.whole, steps))
    }

    /// The folder of intermediate files. Another build's folders get nothing but the output.
    fn work(&self) -> Utf8PathBuf {
        let output = &self.whole.outputs[0];
        match self.roots.is_built(&self.roots.absolute(output)) {
            true => format!("{output}.clang").into(),
            false => self.roots.build.join("clang"),
        }
    }

    /// A planned path, for a command that runs where the whole one would.
    fn spelt(&self, path: &Utf8Path) -> Utf8PathBuf {
        if self.command.cwd.is_some() { self.roots.absolute(path) } else { path.to_owned() }
    }

    fn tool(&self, path: &Utf8Path) -> Result<Arc<Tool>> {
        let mut identity = Fingerprint::default();
        match self.roots.is_immutable(path) {
            true => identity.add(&*self.roots.to_stable(path.as_str())),
            false => identity.add(self.probes.identify(&[path.to_owned()])?.as_bytes()),
        };
        Ok(Arc::new(Tool::new(path, identity.add(self.command.tool.identity.as_bytes()).finish())))
    }

    fn words(&self, args: &[String], folder: &Utf8Path) -> Vec<String> {
        let placed = args.iter().map(|word| match intermediate(word) {
            Some((before, name, after)) => format!("{before}{}{after}", folder.join(name)),
            None => word.clone(),
        });
        placed.collect()
    }

    /// A run of the front end, for one architecture or for the host. What must run first goes into
    /// `steps`.
    fn compile(
        &self,
        tool: &Arc<Tool>,
        args: &[String],
        label: Option<&str>,
        writes_depfile: bool,
        steps: &mut Vec<Step>,
    ) -> Step {
        let (whole, name) = (self.whole, label.unwrap_or("host"));
        let mut args = self.request.fill(self.words(args, &self.spelt(&self.work())));
        let mut command =
            Command { tool: tool.clone(), reads: ask::FRONT_END, ..self.command.clone() };
        let mut inputs = whole.inputs.clone();
        let piece = |name: &str, command, inputs, percent| Step {
            inputs,
            after: whole.after.clone(),
            estimate: whole.estimate / 100 * percent,
            ..substitution::piece_of(whole, name, Action::Run(command))
        };
        if !writes_depfile {
            args = front_end::without_list(&args);
            command.file_lists.clear();
        }
        // Debug information may hold every macro, whether it is used or not.
        let mut mentions = args.iter().enumerate().filter(|(_, arg)| arg.contains(ARCH_LIST));
        if let (Some((at, define)), None) = (mentions.next(), mentions.next())
            && define.starts_with(&format!("-D{ARCH_LIST}="))
            && label.is_some()
            && !args.iter().any(|arg| arg == "-debug-info-macro")
        {
            let file = self.work().join(format!("{name}.defines"));
            let cwd = command.cwd.clone().unwrap_or_default();
            let scan = Command {
                args: front_end::listing_headers(&args, &self.spelt(&file)),
                finisher: Some(Arc::new(ArchListIfRead { define: define.clone(), cwd })),
                guards: vec![],
                depfile: None,
                file_lists: vec![],
                ..command.clone()
            };
            let scan = piece(&format!("headers {name}"), scan, inputs.clone(), 5);
            steps.push(Step { outputs: vec![file.clone()], ..scan });
            args[at] = format!("@{}", self.spelt(&file));
            inputs.push(file);
        }
        if let Some(own) = command.depfile.clone() {
            let depfile = if writes_depfile { own } else { self.work().join(format!("{name}.d")) };
            args = front_end::with_list(&args, &self.spelt(&depfile));
            command.depfile = Some(depfile);
        }
        if args.iter().any(|arg| arg == "-fgpu-rdc")
            && front_end::value(&args, "-fcuda-include-gpubinary").is_some()
        {
            command.finisher = Some(Arc::new(NameModule { unit: self.request.unit.clone() }));
        }
        piece(&format!("clang {name}"), Command { args, ..command }, inputs, 50)
    }

    /// Any other job. It runs among the intermediate files, whose names are the same everywhere.
    fn helper(&self, tool: &Arc<Tool>, args: &[String], label: Option<&str>) -> Step {
        let program = tool.path.file_name().unwrap_or_default();
        let percent = SELF_CONTAINED.iter().find(|(name, _)| *name == program).map(|(_, it)| *it);
        let (work, output) = (self.work(), self.roots.absolute(&self.whole.outputs[0]));
        let output = files::relative(&output, &self.roots.absolute(&work));
        let args = self.words(args, "".as_ref()).into_iter();
        let args = args.map(|word| self.request.with_output(&word, output.as_str())).collect();
        let command = Command {
            cwd: Some(work),
            is_placeless: percent.is_some(),
            reads: percent.map_or(Reads::Unknown, |_| Reads::InputsOnly),
            ambient: self.command.ambient.clone(),
            ..Command::new(tool, args, &self.command.env)
        };
        let name = format!("{program} {}", label.unwrap_or_default());
        let step = substitution::piece_of(self.whole, name.trim_end(), Action::Run(command));
        Step { estimate: self.whole.estimate / 100 * percent.unwrap_or(20), ..step }
    }
}
