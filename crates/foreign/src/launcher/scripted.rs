//! Calls that come through one of the scripts that `exec` and `env` put on `PATH`.

use camino::Utf8Path;
use gpukiln_base::{Env, files};
use gpukiln_compilers::options::{Arg, Role};
use gpukiln_toolchains::handoff;

use super::intake::Invocation;

/// The folders and the starts of the sources' names by which build systems try a compiler out.
const PROBE_FOLDERS: &[&str] = &["CMakeScratch", "CMakeTmp", "CompilerId", "meson-private"];
const PROBE_SOURCES: &[&str] = &[
    "conftest.",
    "flag_check.",
    "CMakeCUDACompilerId.",
    "CMakeCCompilerId.",
    "CMakeCXXCompilerId.",
];

/// Whether a build system is asking what the compiler can do, which only the compiler may answer.
pub fn is_probe(whole: &Invocation, cwd: &Utf8Path) -> bool {
    let starts = |name: &str, all: &[&str]| all.iter().any(|start| name.starts_with(start));
    let is_in_trial =
        |path: &Utf8Path| path.iter().rev().take(4).any(|it| starts(it, PROBE_FOLDERS));
    let mut sources = whole.line.operands().into_iter().map(Utf8Path::new);
    is_in_trial(cwd)
        || sources
            .any(|it| is_in_trial(it) || starts(it.file_name().unwrap_or_default(), PROBE_SOURCES))
}

/// The same compile with nothing of the scripts' folder in it, whose name changes with every option
/// of `exec`. nvcc's script gives the host compiler all that its own script would.
pub fn unwrap(whole: Invocation, env: &Env) -> Invocation {
    let real = |arg: &Arg| match (arg.role, arg.name) {
        (_, "-ccbin") => handoff::compiler_behind(&env.which(&whole.host_compiler(env))?),
        (Role::IncludeDir | Role::LibraryDir, _)
            if handoff::is_in_environment(arg.value.as_ref()) =>
        {
            Some(files::real_path(arg.value.as_ref()))
        }
        _ => None,
    };
    let mut args = whole.args.clone();
    let changes = whole.line.own().filter_map(|arg| Some((arg, real(arg)?)));
    for (arg, real) in changes {
        let places = (0..args.len()).filter(|&at| args[at..].starts_with(&arg.words));
        for at in Vec::from_iter(places) {
            let last = &mut args[at + arg.words.len() - 1];
            *last = format!("{}{real}", last.strip_suffix(&arg.value).unwrap_or_default());
        }
    }
    if args == whole.args {
        return whole;
    }
    Invocation::parse(&[vec![whole.compiler.to_string()], args].concat(), env).unwrap_or(whole)
}
