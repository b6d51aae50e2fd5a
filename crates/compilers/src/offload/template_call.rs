//! A call of Clang with its names taken out, so that calls which differ only in those are asked about
//! once.

use camino::Utf8Path;
use gpukiln_engine::{Command, Roots};

use crate::options::{Goal, Line, Program, Role};
use crate::render::words;
use crate::substitution::Understood;

/// The driver wants its source to exist.
const SOURCE: &str = "/dev/null";
const OUTPUT: &str = "__gpukiln_output";
const UNIT: &str = "-cuid=__gpukiln_unit";

/// Beside those that the tables account for: what they lead to shows in the jobs.
const SHOWN_BY_JOBS: &[&str] =
    &["-B", "-Xcuda-ptxas", "-mllvm", "--gcc-toolchain=", "--gcc-install-dir=", "-resource-dir"];

pub struct Request {
    /// The arguments to ask with.
    pub template: Vec<String>,
    /// The option that names the unit.
    pub unit: String,
    source: String,
    output: String,
}

impl Request {
    pub fn new(line: &Line, command: &Command, roots: &Roots) -> Understood<Self> {
        let odd =
            line.all().find(|arg| !arg.is_accounted_for() && !SHOWN_BY_JOBS.contains(&arg.name));
        if let Some(arg) = odd {
            return Err(format!("`{}` is not split", arg.text()));
        }
        // The driver's own are read now, before any step has run.
        if let Some((_, file)) = line.response_files.iter().find(|(_, file)| roots.is_built(file)) {
            return Err(format!("it takes options from {}", roots.spelling(file)));
        }
        let (Some(language), &[source], Some(output), Goal::Object | Goal::Code) =
            (line.gpu_language(), &line.operands()[..], line.last("-o"), line.goal())
        else {
            return Err("it does not compile one source to one named file".into());
        };
        let unit = line.last("-cuid=").ok_or("it has no `-cuid=`")?;

        // A list that only the guards read is made anew, for each job.
        let keeps_depfile = command.depfile.is_none();
        if line.all().any(|arg| arg.role == Role::Depfile && arg.program != Program::Gcc) {
            return Err("it asks the preprocessor itself for a depfile".into());
        }
        let kept = line.own().filter(|arg| match arg.role {
            Role::Operand | Role::Output | Role::Language => false,
            Role::Depfile => keeps_depfile,
            _ => arg.name != "-cuid=",
        });
        let mut template = Vec::from_iter(kept.flat_map(|arg| arg.words.clone()));
        if keeps_depfile && line.last("-MD").or(line.last("-MMD")).is_some() {
            let file = Utf8Path::new(output).with_extension("d");
            if line.last("-MF").is_none() {
                template.extend(words(["-MF", file.as_str()]));
            }
            if line.last("-MT").or(line.last("-MQ")).is_none() {
                template.extend(words(["-MQ", output]));
            }
        }
        template.extend(words([UNIT, "-x", language.as_str(), SOURCE, "-o", OUTPUT]));
        Ok(Self {
            template,
            unit: format!("-cuid={unit}"),
            source: source.into(),
            output: output.into(),
        })
    }

    /// Whether this job is the front end on the source.
    pub fn is_compiled_by(&self, job: &[String]) -> bool {
        job.get(1).is_some_and(|arg| arg == "-cc1") && job.last().is_some_and(|arg| arg == SOURCE)
    }

    /// The arguments of such a job, with the call's names in them.
    pub fn fill(&self, mut args: Vec<String>) -> Vec<String> {
        let name = Utf8Path::new(&self.source).file_name().unwrap_or_default();
        let mut after_option = args.iter_mut().skip_while(|arg| *arg != "-main-file-name").skip(1);
        after_option.next().into_iter().for_each(|arg| *arg = name.into());
        args.pop();
        let filled = args.iter().map(|arg| match arg.as_str() {
            UNIT => self.unit.clone(),
            _ => self.with_output(arg, &self.output),
        });
        filled.chain([self.source.clone()]).collect()
    }

    pub fn with_output(&self, word: &str, output: &str) -> String {
        word.replace(OUTPUT, output)
    }
}
