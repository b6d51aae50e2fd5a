//! The calls that the launcher takes: one source to one file, with nothing about it in doubt.

use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Env;
use gpukiln_compilers::Language;
use gpukiln_compilers::options::{Goal, Line, Program, Role, is_source};

/// With one of these set, a compiler writes files that no option names.
const WRITING_VARIABLES: &[&str] =
    &["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "CC_PRINT_", "CC_LOG_"];

/// nvcc reads these before and after its own arguments.
pub const NVCC_FLAGS: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

pub struct Call {
    /// Absolute.
    pub compiler: Utf8PathBuf,
    pub is_nvcc: bool,
    /// As they were given.
    pub args: Vec<String>,
    pub line: Line,
    /// These three are as the call spells them.
    pub source: String,
    pub output: String,
    pub depfile: Option<String>,
}

impl Call {
    /// Fails with the reason that the call is left to the compiler. "It" is the call.
    pub fn parse(words: &[String], env: &Env) -> Result<Self, String> {
        let (name, args) = words.split_first().ok_or("it is empty")?;
        let compiler = env.which(name).ok_or_else(|| format!("there is no program `{name}`"))?;
        let is_nvcc = compiler.file_name().is_some_and(|name| name.contains("nvcc"));
        let writes = |name: &&String| WRITING_VARIABLES.iter().any(|start| name.starts_with(start));
        if let Some(name) = env.all().keys().find(writes) {
            return Err(format!("{name} is set"));
        }
        let [before, after] =
            NVCC_FLAGS.map(|name| env.get(name).filter(|_| is_nvcc).unwrap_or_default());
        if [before, after].iter().any(|flags| flags.contains(['"', '\\'])) {
            return Err("nvcc's variables have quotes in them".into());
        }
        let all = before.split_whitespace().chain(args.iter().map(|arg| &**arg));
        let program = if is_nvcc { Program::Nvcc } else { Program::Gcc };
        let line = Line::parse(program, all.chain(after.split_whitespace()), &env.cwd);

        let is_open_file = |value: &str| ["/dev/", "/proc/"].iter().any(|it| value.starts_with(it));
        // nvcc hands its words to a shell.
        let is_expanded = |value: &str| is_nvcc && value.contains(['$', '`']);
        let odd = line.all().find(|arg| {
            matches!(arg.role, Role::Erratic | Role::ResponseFile)
                || is_open_file(&arg.value)
                || is_expanded(&arg.value)
        });
        if let Some(arg) = odd {
            return Err(format!("it has `{}`", arg.text()));
        }
        let (Some((Goal::Object | Goal::Code, goal)), [source]) =
            (line.goal_option(), &line.operands()[..])
        else {
            return Err("it does not compile one source to one file".into());
        };
        let output = match line.last("-o") {
            Some(output) => output.to_owned(),
            None => usual_output(source, goal, &line).ok_or("it does not name its output")?,
        };
        let (source, depfile) = (source.to_string(), depfile(&line, &output));
        let call = Self { compiler, is_nvcc, args: args.to_vec(), line, source, output, depfile };
        call.check_files(&env.cwd).map(|()| call)
    }

    /// We put new files where the compiler might write through a link, or refuse.
    fn check_files(&self, cwd: &Utf8Path) -> Result<(), String> {
        let source = cwd.join(&self.source);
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
            _ if self.is_nvcc => Language::Cxx,
            Some(name) if name.contains("++") => Language::Cxx,
            None if Language::of_file(self.source.as_ref()) == Some(Language::Cxx) => Language::Cxx,
            _ => Language::C,
        }
    }

    /// The compiler that nvcc will start.
    pub fn host_compiler(&self, env: &Env) -> String {
        let named = self.line.last("-ccbin").or(env.get("NVCC_CCBIN")).unwrap_or("gcc");
        if env.cwd.join(named).is_dir() { format!("{named}/gcc") } else { named.to_owned() }
    }
}

/// In the working folder, with the source's stem.
fn usual_output(source: &str, goal: &str, line: &Line) -> Option<String> {
    if !is_source(source) || line.last("-x").is_some() || line.last("-emit-llvm").is_some() {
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
