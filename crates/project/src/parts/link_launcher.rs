//! Stands before each link of a CMake part, as the launcher does before its compiles.
//!
//! A part's programs are linked with the run paths that they will have in the install tree, because
//! patching those later leaves traces of the build folder. So that the part can still run them,
//! they get stand-ins for their libraries.

use std::process::{Command, ExitStatus};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, IoContext, Os, Result, Scratch, files};
use gpukiln_compilers::options::{Goal, Line, Program, Role, gcc_words};
use gpukiln_compilers::{HABITS, library_name, render};
use gpukiln_engine::Tool;
use serde::{Deserialize, Serialize};

use super::gnu_options;
use crate::loading::{Dynamic, run_paths, stand_ins};

/// gpukiln's hidden command for this.
pub const COMMAND: &str = "link-part";

/// What the build tells its links, through a variable. Paths are absolute.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub os: Os,
    /// CMake's build folder.
    pub build: Utf8PathBuf,
    /// Where the libraries of the toolchain and of the part's dependencies are.
    pub library_dirs: Vec<Utf8PathBuf>,
}

impl Settings {
    pub const VARIABLE: &str = "GPUKILN_PART";

    /// Has a stand-in for each library that the part has linked so far.
    fn linked(&self) -> Utf8PathBuf {
        self.build.join("CMakeFiles/gpukiln-linked")
    }

    /// Has those for the programs that the part puts among its sources, where gpukiln adds nothing.
    pub fn elsewhere(&self) -> Utf8PathBuf {
        self.build.join("CMakeFiles/gpukiln-loaded")
    }
}

/// Runs a command that CMake takes for part of a link, which may also be `ar` or a device link.
pub fn run(env: &Env, program: &str, given: &[String]) -> Result<ExitStatus> {
    let start = |args: &[String]| Command::new(program).args(args).status().cannot("run", program);
    let settings = env.get(Settings::VARIABLE).and_then(|it| serde_json::from_str(it).ok());
    let mut args: Vec<String> = given.iter().flat_map(|arg| expand(arg, &env.cwd)).collect();
    let line = Line::of(Program::Gcc, &args, &env.cwd);
    let output = line.values(Role::Output).last().map(|output| env.absolute(output));
    let output = output.filter(|it| line.goal() == Goal::Link && it.extension() != Some("o"));
    let (Some(settings), Some(output)): (Option<Settings>, _) = (settings, output) else {
        return start(given);
    };

    let is_shared =
        |path: &Utf8PathBuf| library_name(path).is_some() && path.extension() != Some("a");
    let libraries = line.values(Role::Operand).map(|it| env.absolute(it)).filter(is_shared);
    let mut dirs: Vec<Utf8PathBuf> = libraries.filter_map(|it| Some(it.parent()?.into())).collect();
    // A project that sets run paths of its own replaces ours.
    if !dirs.is_empty() {
        let present: Vec<&str> = line.named(&["-rpath"]).flat_map(|list| list.split(':')).collect();
        let absent =
            run_paths::usual(settings.os).into_iter().filter(|it| !present.contains(&&**it));
        args.extend(absent.flat_map(|path| render::to_linker("-rpath", &path)));
    }
    if settings.os == Os::Macos {
        args = gnu_options::translate(&args, &env.cwd)?;
    }
    let scratch = given.iter().any(|it| it.starts_with('@') && !args.contains(it));
    let scratch = scratch.then(|| Scratch::inside(&settings.build)).transpose()?;
    if let Some(path) = scratch.as_ref().map(|scratch| scratch.join("arguments")) {
        let file = (HABITS.response_file)(&Tool::new(program, [0; 32].into()), &path, &args);
        files::write_atomically(&path, file.text)?;
        args = file.args;
    }
    let status = start(&args)?;
    if !status.success() || !output.is_file() {
        return Ok(status);
    }

    // The machine's own are found anyway, and its C library must never be stood in for.
    let is_near = |dir: &Utf8PathBuf| {
        !["/usr/lib", "/usr/lib64", "/lib", "/lib64"].iter().any(|it| dir.starts_with(it))
    };
    dirs.retain(|dir| is_near(dir) && !dir.join("libc.so").exists() && !dir.ends_with("stubs"));
    dirs.extend([settings.linked()].into_iter().chain(settings.library_dirs.clone()));
    if let Some(soname) = Dynamic::of(&output)?.soname.filter(|name| !name.contains('/')) {
        stand_ins::make(&settings.linked().join(soname), &output)?;
    }
    // Not beside the program, where a project may copy its libraries itself.
    let folder = match output.starts_with(&settings.build) {
        true => files::normalize(&output.join("../../lib")),
        false => settings.elsewhere(),
    };
    stand_ins::supply(&output, &dirs, &folder).map(|()| status)
}

/// `@rpath/libx.dylib` and the like are no files, and stay.
fn expand(arg: &str, cwd: &Utf8Path) -> Vec<String> {
    let text = arg.strip_prefix('@').and_then(|file| std::fs::read_to_string(cwd.join(file)).ok());
    text.map_or_else(|| vec![arg.to_owned()], |text| gcc_words(&text))
}
