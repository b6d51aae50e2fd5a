//! The calls that the launcher takes, with nothing about them in doubt.

use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Env;
use gpukiln_compilers::Language;
use gpukiln_compilers::options::{Arg, Goal, Line, Program, Role, is_source};

/// With one of these set, a compiler writes files that no option names.
const WRITING_VARIABLES: &[&str] =
    &["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "CC_PRINT_", "CC_LOG_"];

/// nvcc reads these before and after its own arguments.
pub const NVCC_FLAGS: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// Any call of a compiler.
pub struct Invocation {
    /// Absolute.
    pub compiler: Utf8PathBuf,
    pub is_nvcc: bool,
    /// As they were given.
    pub args: Vec<String>,
    pub line: Line,
}

/// One that makes one file: of one source, or as a device link of several objects.
pub struct Call {
    pub whole: Invocation,
    /// These are as the call spells them. `source` is the first of the `inputs`.
    pub source: String,
    pub inputs: Vec<String>,
    pub output: String,
    pub depfile: Option<String>,
}

impl std::ops::Deref for Call {
    type Target = Invocation;

    fn deref(&self) -> &Invocation {
        &self.whole
    }
}

/// The errors here are the reason that a call is left to the compiler. "It" is the call.
impl Invocation {
    pub fn parse(words: &[String], env: &Env) -> Result<Self, String> {
        let (name, args) = words.split_first().ok_or("it is empty")?;
        let compiler = env.which(name).ok_or_else(|| format!("there is no program `{name}`"))?;
        let is_nvcc = compiler.file_name().is_some_and(|name| name.contains("nvcc"));
        let [before, after] =
            NVCC_FLAGS.map(|name| env.get(name).filter(|_| is_nvcc).unwrap_or_default());
        let all = before.split_whitespace().chain(args.iter().map(|arg| &**arg));
        let program = if is_nvcc { Program::Nvcc } else { Program::Gcc };
        let line = Line::parse(program, all.chain(after.split_whitespace()), &env.cwd);

        Ok(Self { compiler, is_nvcc, args: args.to_vec(), line })
    }

    pub fn check_is_orderly(&self, env: &Env) -> Result<(), String> {
        let writes = |name: &&String| WRITING_VARIABLES.iter().any(|start| name.starts_with(start));
        if let Some(name) = env.all().keys().find(writes) {
            return Err(format!("{name} is set"));
        }
        let mut variables = NVCC_FLAGS.iter().filter_map(|name| env.get(name));
        if self.is_nvcc && variables.any(|flags| flags.contains(['"', '\\'])) {
            return Err("nvcc's variables have quotes in them".into());
        }
        // nvcc hands its words to a shell.
        let is_expanded = |value: &str| self.is_nvcc && value.contains(['$', '`']);
        let odd = self.line.all().find(|arg| {
            matches!(arg.role, Role::Erratic | Role::ResponseFile)
                || is_open_file(&arg.value)
                || is_expanded(&arg.value)
        });
        odd.map_or(Ok(()), |arg| Err(format!("it has `{}`", arg.text())))
    }

    /// Whether it compiles or links, and cannot be kept waiting by whatever feeds or reads it.
    pub fn is_plain_work(&self, cwd: &Utf8Path) -> bool {
        let is_stream = |arg: &Arg| arg.name == "-" || arg.value == "-" || is_open_file(&arg.value);
        let operands = self.line.operands();
        self.line.goal() != Goal::Text
            && !operands.is_empty()
            && operands.iter().all(|operand| cwd.join(operand).is_file())
            && !self.line.all().any(is_stream)
    }

    /// The compiler that nvcc will start.
    pub fn host_compiler(&self, env: &Env) -> String {
        let named = self.line.last("-ccbin").or(env.get("NVCC_CCBIN")).unwrap_or("gcc");
        if env.cwd.join(named).is_dir() { format!("{named}/gcc") } else { named.to_owned() }
    }
}

fn is_open_file(value: &str) -> bool {
    ["/dev/", "/proc/"].iter().any(|start| value.starts_with(start))
}

impl Call {
    pub fn new(whole: Invocation, cwd: &Utf8Path) -> Result<Self, String> {
        let line = &whole.line;
        let inputs = Vec::from_iter(line.operands().into_iter().map(String::from));
        let usual = match (line.goal_option(), &inputs[..]) {
            (Some((Goal::Object | Goal::Code, goal)), [source]) => usual_output(source, goal, line),
            (Some((Goal::DeviceLink, _)), [_, ..]) if !inputs.iter().any(|it| is_source(it)) => {
                line.own().all(|arg| arg.role != Role::Goal(Goal::Code)).then(|| "a_dlink.o".into())
            }
            _ => return Err("it does not compile one source to one file".into()),
        };
        let output =
            line.last("-o").map(String::from).or(usual).ok_or("it does not name its output")?;
        let (source, depfile) = (inputs[0].clone(), depfile(line, &output));
        let call = Self { whole, source, inputs, output, depfile };
        call.inputs.iter().try_for_each(|input| call.check_files(input, cwd)).map(|()| call)
    }

    /// We put new files where the compiler might write through a link, or refuse.
    fn check_files(&self, input: &str, cwd: &Utf8Path) -> Result<(), String> {
        let source = cwd.join(input);
        let source =
            source.metadata().ok().filter(|it| it.is_file()).ok_or("its source is no file")?;
        for name in [&self.output].into_iter().chain(&self.depfile) {
            let path = cwd.join(name);
            let is_plain = path.symlink_metadata().map_or(true, |file| {
                let is_source = (file.dev(), file.ino()) == (source.dev(), source.ino());
                file.is_file() && file.nlink() == 1 && !file.permissions().readonly() && !is_source
            });
            let has_name = name != "-" && path.file_name().is_some_and(|it| name.ends_with(it));
            if !is_plain || !has_name || !path.parent().is_some_and(Utf8Path::is_dir) {
                return Err(format!("`{name}` is no plain place to write to"));
            }
        }
        Ok(())
    }

    pub fn language(&self) -> Language {
        match self.line.last("-x") {
            _ if self.is_nvcc || self.line.gpu_language().is_some() => Language::Cxx,
            Some(name) if name.contains("++") => Language::Cxx,
            None if Language::of_file(self.source.as_ref()) == Some(Language::Cxx) => Language::Cxx,
            _ => Language::C,
        }
    }
}

/// In the working folder, with the source's stem.
fn usual_output(source: &str, goal: &str, line: &Line) -> Option<String> {
    let is_usual = |name| ["c", "c++", "cu", "cuda", "hip"].contains(&name);
    if !line.last("-x").map_or(is_source(source), is_usual)
        || line.named(&["-emit-llvm", "--cuda-device-only"]).next().is_some()
    {
        return None;
    }
    let extension = match goal {
        "-c" | "-dc" | "-dw" => "o",
        "-S" => "s",
        other => &other[1..],
    };
    Some(format!("{}.{extension}", Utf8Path::new(source).file_stem()?))
}

fn depfile(line: &Line, output: &str) -> Option<String> {
    let request = line.all().filter(|arg| ["-MD", "-MMD"].contains(&arg.name)).last()?;
    Some(match line.last("-MF") {
        // As in `-Wp,-MD,FILE`.
        _ if !request.value.is_empty() => request.value.clone(),
        Some(named) => named.to_owned(),
        None => Utf8Path::new(output).with_extension("d").into(),
    })
}
