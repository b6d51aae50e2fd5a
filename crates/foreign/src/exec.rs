//! Readies a target for another build system, and that build's own command.

use std::process::Command;

use gpukiln_base::{Context, Env, Error, Os, Result, Text, Version};
use gpukiln_project::manifest::Manifest;
use gpukiln_project::{Project, Provision, Selection, Session};
use gpukiln_toolchains::handoff::Changes;
use gpukiln_toolchains::{Facts, Source};
use walkdir::WalkDir;

/// How many files to look through for a CUDA source, where no manifest says whether there is one.
const MAX_FILES: usize = 20_000;
/// Before a colon, it says that a package follows.
const CONDA: &str = "conda";

/// The dependency's name in an item of `--with`, and what follows its colon.
fn read_wish(wish: &str) -> (String, Option<&str>) {
    match wish.split_once(':') {
        Some((CONDA, spec)) => {
            let name =
                spec.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c)).next();
            (format!("{CONDA}-{}", name.unwrap_or_default()), Some(spec))
        }
        Some((name, components)) => (name.to_owned(), Some(components)),
        None => (wish.to_owned(), None),
    }
}

/// Enters `conda:SPEC` or `NAME:COMPONENT+COMPONENT` in the manifest's `[dependencies]`.
pub fn declare(manifest: &mut Manifest, wish: &str) -> Result<()> {
    let (name, Some(rest)) = read_wish(wish) else { return Ok(()) };
    if name.ends_with('-') || rest.split('+').any(str::is_empty) {
        return Err(Error::invalid(format!("`--with {wish}` lacks a name"))
            .hint("write it as `conda:libpng`, `conda:libpng=1.6` or `boost:filesystem+thread`"));
    }
    let text = |text: &str| Text::nowhere(text.to_owned());
    let spec = manifest.dependencies.entry(text(&name)).or_default();
    if wish.starts_with(&format!("{CONDA}:")) {
        spec.conda.push(text(rest));
        spec.source = Some(Source::Managed);
    } else {
        spec.components.extend(rest.split('+').map(text));
    }
    Ok(())
}

/// The session for a build that will run `command`, if that is known. It has the dependencies `with`,
/// and the tools that the command plainly needs.
pub fn session<'a>(
    context: &'a Context,
    project: &'a Project,
    selection: Selection,
    with: &[String],
    command: &[String],
) -> Result<Session<'a>> {
    let (env, manifest) = (&context.env, &project.manifest);
    let mut selection = Selection { is_for_other_builds: true, ..selection };
    let is_open = selection.target.is_none() && manifest.project.default_target.is_none();
    if is_open && env.host().os == Os::Linux && manifest.products().next().is_none() {
        selection.target = has_cuda_sources(project).then(|| Text::nowhere("linux-cuda12".into()));
    }
    let target = project.target(selection.target.as_ref(), env.host())?;
    target.check_single("another build system")?;

    let program = command.first().map_or("", String::as_str);
    let installs = target.source == Source::Managed || target.has_managed_cuda();
    let lacks = |tool| installs && env.which(tool).is_none();
    let is_cmake_project = env.cwd.join("CMakeLists.txt").is_file();
    let cmake = ["cmake", "ctest"].contains(&program) || is_cmake_project && lacks("cmake");
    let wants_ninja = program == "ninja" || command.iter().any(|word| word.contains("Ninja"));
    let tools = [("cmake", cmake), ("ninja", wants_ninja && lacks("ninja"))];
    let tools = tools.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name));
    let named = with.iter().map(|wish| read_wish(wish).0).chain(tools.map(String::from));
    selection.with =
        manifest.spare_dependencies().into_iter().chain(named.map(Text::nowhere)).collect();
    Session::for_target(context, project, target, &selection, Provision::Install)
}

fn has_cuda_sources(project: &Project) -> bool {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = WalkDir::new(&project.root).sort_by_file_name().into_iter();
    let mut entries = entries.filter_entry(is_visible).flatten().take(MAX_FILES);
    entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "cu"))
}

/// The user's command in that environment.
pub fn command(env: &Env, facts: &Facts, words: &[String], changes: &Changes) -> Result<Command> {
    let value = |name: &str| changes.get(name).and_then(Option::as_deref);
    let program = which::which_in(&words[0], value("PATH"), &env.cwd).map_err(|_| {
        Error::invalid(format!("`{}` is not a program on this target's PATH", words[0]))
            .hint("install it, or add a tool that has a recipe with `--with NAME`")
    })?;
    let mut command = Command::new(program);
    command.args(&words[1..]);
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if words[0] == "cmake" && needs_toolchain_argument(facts, &words[1..]) {
        command
            .args(value("CMAKE_TOOLCHAIN_FILE").map(|it| format!("-DCMAKE_TOOLCHAIN_FILE={it}")));
    }
    if let Some(jobserver) = env.jobserver() {
        // Keeps the tokens of an outer make open for an inner one.
        jobserver.configure(&mut command);
    }
    Ok(command)
}

/// CMake takes its toolchain file from the environment only from 3.21 on.
fn needs_toolchain_argument(facts: &Facts, args: &[String]) -> bool {
    const OTHER_MODES: &[&str] = &["--build", "--install", "--open", "--version", "-E", "-P"];
    let is_settled =
        |arg: &String| OTHER_MODES.contains(&arg.as_str()) || arg.contains("CMAKE_TOOLCHAIN_FILE");
    facts.version("cmake").is_some_and(|version| *version < Version::new(&[3, 21]))
        && !args.iter().any(is_settled)
}
