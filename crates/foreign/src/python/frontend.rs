//! Reads from a command which Python it builds for, which folders it builds, and how.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, Question};

use super::interpreter::Interpreter;

/// The options of pip, uv and build whose value could be taken for a project's folder.
const TAKE_A_FOLDER: &str = "-t --target --prefix --root --src -w --wheel-dir -d --dest -f \
    --find-links --cache-dir -o --outdir --out-dir -p --python --project --directory";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frontend {
    Pip,
    Uv,
    Build,
    /// `python setup.py`.
    Setup,
    /// Any other Python program, which may have torch compile something as it runs.
    Script,
}

#[derive(Debug, PartialEq)]
pub struct Order {
    pub frontend: Frontend,
    pub python: Utf8PathBuf,
    /// Those that may be projects. Empty if it names none.
    pub dirs: Vec<Utf8PathBuf>,
    /// What follows the front end's name.
    pub args: Vec<String>,
    /// Other commands run before it, and may change the environment.
    pub is_preceded: bool,
}

impl Order {
    pub fn read(words: &[String], env: &Env) -> Option<Self> {
        let start = words.iter().position(|word| word != "env" && assignment(word).is_none())?;
        let env = &env.with(words[..start].iter().filter_map(|word| assignment(word)));
        let (program, args) = words[start..].split_first()?;
        let name = program.rsplit('/').next()?;
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let of_script =
            || interpreter_of(&env.absolute(env.which(program)?), &name[stem.len()..], env);
        match (stem, args) {
            ("sh" | "bash" | "dash" | "zsh", [flags, script, ..]) if flags.ends_with('c') => {
                Self::read_script(script, env)
            }
            ("pip", _) => Self::of_pip(of_script()?, args, env),
            ("pyproject-build", _) => Some(Self::new(Frontend::Build, of_script()?, args, env)),
            ("uv", _) => Self::of_uv(&[env.which(program)?.into()], args, env),
            ("python", _) => Self::of_python(Interpreter::locate(program, env)?, args, env),
            _ => None,
        }
    }

    /// The last command of a shell's script that builds, or else the first that is a Python.
    fn read_script(script: &str, env: &Env) -> Option<Self> {
        let (mut env, mut found) = (env.clone(), None::<Self>);
        let words = shlex::split(&script.replace(['\n', ';'], " ; "))?;
        let commands = words.split(|word| ["&&", "||", ";", "|"].contains(&word.as_str()));
        let mut is_preceded = false;
        for command in commands.filter(|command| !command.is_empty()) {
            match (command[0].as_str(), command.get(1)) {
                ("cd", Some(dir)) => env.cwd = env.absolute(dir),
                ("." | "source", Some(file)) if file.ends_with("bin/activate") => {
                    let bin = env.absolute(file).parent()?.to_owned();
                    let path = format!("{bin}:{}", env.get("PATH").unwrap_or_default());
                    env = env.with([("PATH", &*path), ("VIRTUAL_ENV", bin.parent()?.as_str())]);
                }
                _ => {
                    let order = Self::read(command, &env).map(|it| Self { is_preceded, ..it });
                    let builds = |it: &Self| it.frontend != Frontend::Script;
                    found = order.filter(|it| builds(it) || found.is_none()).or(found);
                    is_preceded = true;
                }
            }
        }
        found
    }

    fn of_python(python: Utf8PathBuf, args: &[String], env: &Env) -> Option<Self> {
        let is_switch =
            |arg: &String| arg.len() == 2 && arg.starts_with('-') && !arg.contains(['m', 'c']);
        let args = &args[args.iter().take_while(|arg| is_switch(arg)).count()..];
        let (module, rest) = match args {
            [flag, module, rest @ ..] if flag == "-m" => (Some(module.as_str()), rest),
            [first, rest @ ..] => (first.strip_prefix("-m"), rest),
            [] => (None, args),
        };
        let script = args.first().map(|script| env.absolute(script));
        Some(match (module, script.filter(|it| it.ends_with("setup.py"))) {
            (Some("pip"), _) => Self::of_pip(python, rest, env)?,
            (Some("build"), _) => Self::new(Frontend::Build, python, rest, env),
            (Some("uv"), _) => Self::of_uv(&[python.into(), "-m".into(), "uv".into()], rest, env)?,
            (_, Some(script)) => Self {
                dirs: Vec::from_iter(script.parent().map(Utf8Path::to_owned)),
                ..Self::new(Frontend::Setup, python, rest, env)
            },
            _ => Self { dirs: vec![], ..Self::new(Frontend::Script, python, &[], env) },
        })
    }

    fn of_pip(own: Utf8PathBuf, args: &[String], env: &Env) -> Option<Self> {
        args.iter().find(|arg| ["install", "wheel"].contains(&arg.as_str()))?;
        let named = value(args, &["--python"]).or(env.get("PIP_PYTHON"));
        let python = named.map_or(Some(own), |name| Interpreter::locate(name, env))?;
        let mut order = Self::new(Frontend::Pip, python, args, env);
        // pip takes this variable for the value that the flag sets, so it reads backwards.
        let setting = env.get("PIP_NO_BUILD_ISOLATION").map(str::to_lowercase);
        if setting.is_some_and(|it| ["0", "false", "no", "off"].contains(&&*it)) {
            order.args.push("--no-build-isolation".into());
        }
        Some(order)
    }

    /// uv has many ways to choose a Python, and says which it takes.
    fn of_uv(uv: &[String], args: &[String], env: &Env) -> Option<Self> {
        let has = |word: &str| args.iter().any(|arg| arg == word);
        let is_of_project = ["sync", "run", "add"].into_iter().any(has);
        (is_of_project || has("build") || has("pip") && has("install")).then_some(())?;
        let mut question = [&uv[1..], &["python".into(), "find".into()]].concat();
        question.extend(has("--system").then(|| "--system".to_owned()));
        question.extend(has("pip").then(|| "--no-project".to_owned()));
        question.extend(["--directory".to_owned(), env.cwd.to_string()]);
        question
            .extend(value(args, &["--python", "-p"]).or(env.get("UV_PYTHON")).map(String::from));
        let question =
            Question { program: uv[0].as_ref(), args: &question, env: env.all(), stdin: "" };
        let answer = question.ask().ok().filter(|answer| answer.success)?;
        let mut order = Self::new(Frontend::Uv, env.absolute(answer.stdout.trim_end()), args, env);
        if is_of_project || has("build") && order.dirs.is_empty() {
            order.dirs = vec![env.cwd.clone()];
        }
        if env.get("UV_NO_BUILD_ISOLATION").is_some() {
            order.args.push("--no-build-isolation".into());
        }
        Some(order)
    }

    fn new(frontend: Frontend, python: Utf8PathBuf, args: &[String], env: &Env) -> Self {
        let is_value =
            |at: usize| at > 0 && TAKE_A_FOLDER.split_whitespace().any(|it| it == args[at - 1]);
        let operands = args.iter().enumerate().filter(|(at, _)| !is_value(*at)).map(|(_, arg)| {
            let arg = arg.strip_prefix("--editable=").or(arg.strip_prefix("-e")).unwrap_or(arg);
            arg.split('[').next().unwrap_or_default()
        });
        // To pip and uv, a bare name is a package's even where a folder has it too.
        let is_path = |arg: &&str| match frontend {
            Frontend::Build => !arg.is_empty(),
            _ => arg.starts_with('.') || arg.contains('/'),
        };
        let dirs = operands.filter(is_path).map(|arg| env.absolute(arg));
        let mut dirs = Vec::from_iter(dirs.filter(|dir| dir.is_dir()));
        if frontend == Frontend::Build && dirs.is_empty() {
            dirs.push(env.cwd.clone());
        }
        Self { frontend, python, dirs, args: args.to_vec(), is_preceded: false }
    }

    /// Whether what it builds is for this machine alone.
    pub fn stays_here(&self) -> bool {
        let makes_wheel = |arg: &String| match self.frontend {
            Frontend::Uv => arg == "build",
            _ => ["wheel", "bdist_wheel"].contains(&arg.as_str()),
        };
        // `pip install wheel` is no such command.
        let verbs = self.args.iter().take_while(|arg| *arg != "install");
        self.frontend != Frontend::Build && !{ verbs }.any(makes_wheel)
    }

    /// The flag that would let the build see the environment, if the command lacks it.
    pub fn missing_flag(&self) -> Option<&'static str> {
        let flag = match self.frontend {
            Frontend::Pip | Frontend::Uv => "--no-build-isolation",
            Frontend::Build => "--no-isolation",
            Frontend::Setup | Frontend::Script => return None,
        };
        let is_it = |arg: &String| {
            let short = arg.strip_prefix('-').filter(|it| it.chars().all(|c| "nswxv".contains(c)));
            arg.starts_with(flag)
                || arg == "--no-use-pep517"
                || self.frontend == Frontend::Build && short.is_some_and(|it| it.contains('n'))
        };
        (!self.args.iter().any(is_it)).then_some(flag)
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| gpukiln_compilers::is_identifier(name))
}

fn value<'a>(args: &'a [String], names: &[&str]) -> Option<&'a str> {
    args.iter().enumerate().find_map(|(at, arg)| match arg.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None => args.get(at + 1).filter(|_| names.contains(&arg.as_str())).map(String::as_str),
    })
}

/// The Python that a script's first line names. Where that names a shell, as in pyenv's shims and in
/// environments with long paths, the Python lies beside the script.
fn interpreter_of(script: &Utf8Path, version: &str, env: &Env) -> Option<Utf8PathBuf> {
    let mut line = String::new();
    _ = BufReader::new(File::open(script).ok()?.take(4096)).read_line(&mut line);
    let is_python =
        |word: &&str| word.rsplit('/').next().is_some_and(|it| it.starts_with("python"));
    let named = line.strip_prefix("#!").and_then(|line| line.split_whitespace().find(is_python));
    let beside = [version, "3"].map(|version| script.with_file_name(format!("python{version}")));
    let mut names = named.into_iter().chain(beside.iter().map(|path| path.as_str()));
    names.find_map(|name| Interpreter::locate(name, env))
}

#[cfg(test)]
mod tests {
    use gpukiln_base::{Scratch, files};

    use super::*;

    #[test]
    fn commands_as_people_type_them() {
        let root = Scratch::new().unwrap();
        for name in ["bin/python3", "bin/python", "v/bin/python"] {
            files::write_executable(&root.join(name), "").unwrap();
        }
        files::write_executable(&root.join("bin/pip3"), "#!/usr/bin/env bash\n").unwrap();
        files::write_executable(&root.join("bin/pip"), format!("#!{}/v/bin/python\n", &*root))
            .unwrap();
        files::write_atomically(&root.join("ext/setup.py"), "").unwrap();
        let env =
            Env::of_another([("PATH".into(), format!("{}/bin", &*root))].into(), root.to_owned());
        let read = |line: &str| {
            let Some(order) = Order::read(&shlex::split(line).unwrap(), &env) else {
                return "".into();
            };
            let paths = [&order.python].into_iter().chain(&order.dirs);
            let paths =
                Vec::from_iter(paths.map(|path| String::from(files::relative(path, &root))));
            let flag = order.missing_flag().unwrap_or("open");
            format!("{:?} {} {flag}", order.frontend, paths.join(" "))
        };
        for (line, expected) in [
            ("pip install .", "Pip v/bin/python . --no-build-isolation"),
            ("pip3 wheel -w ./v -e ./ext[gpu] --no-build-isolation", "Pip bin/python3 ext open"),
            ("pip3 --python v install ext", "Pip v/bin/python --no-build-isolation"),
            (
                "env PIP_NO_BUILD_ISOLATION=0 python -u -mpip install ext/",
                "Pip bin/python ext open",
            ),
            ("python3 -m build -wn", "Build bin/python3 . open"),
            ("python3 -m build --outdir v ext", "Build bin/python3 ext --no-isolation"),
            ("v/bin/python ext/setup.py develop", "Setup v/bin/python ext open"),
            ("python train.py ./ext", "Script bin/python open"),
            (
                "sh -ec '. v/bin/activate; cd ext && A=1 python setup.py build && python3 t.py'",
                "Setup v/bin/python ext open",
            ),
            ("pip list", ""),
            ("make install", ""),
        ] {
            assert_eq!(read(line), expected, "{line}");
        }
    }
}
