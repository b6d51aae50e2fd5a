//! What GCC, Clang and their linkers say that they read, for where they cannot be watched.
//!
//! Their word is taken only if the program is a true compiler and the tables account for every
//! option of the call.

mod includes;
mod linker;
mod preprocessor;
pub(crate) mod signs;

use std::fs::File;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Probes;
use gpukiln_engine::look::{self, Aspect};
use gpukiln_engine::{Asking, Command, Forecast, Inquiry, Reads, Roots, Unseen};

pub(crate) use self::preprocessor::preprocessing;
use crate::options::{Driver, Goal, Line, Program, Role, is_source};

/// For a call of a compiler's driver, whether it compiles or links.
pub const COMPILER: Reads = Reads::Asked(&Compiler);

/// For `clang -cc1`, as Clang's driver would start it for options that the tables account for.
pub(crate) const FRONT_END: Reads = Reads::Asked(&FrontEnd);

/// Variables that bring in options or programs of their own.
const REDIRECTIONS: [&str; 4] =
    ["COMPILER_PATH", "GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS", "GCC_COMPARE_DEBUG"];

type Questions = Vec<(Utf8PathBuf, Aspect)>;

/// A failure says why it is not known. "It" is the command.
type Known<T> = Result<T, String>;

struct Compiler;

impl Inquiry for Compiler {
    fn before(&self, asking: &Asking<'_>) -> Known<Forecast> {
        let Asking { command, roots, cwd, probes, .. } = *asking;
        let (driver, line) = understand(command, cwd, probes)?;
        let files = line.response_files.iter().map(|(_, file)| (look::tidy(file), Aspect::Content));
        let mut forecast = Forecast { questions: files.collect(), args: vec![] };
        forecast.questions.extend(helpers(command, roots, cwd, driver)?);
        let links = line.goal() == Goal::Link;
        let sources: Vec<&str> = match links {
            true => line.operands().into_iter().filter(|name| is_source(name)).collect(),
            false => line.operands(),
        };
        match sources[..] {
            [] => {}
            [source] => {
                forecast.questions.extend(preprocessor::ask(asking, driver, &line, source)?)
            }
            _ => return Err("it compiles several sources".into()),
        }
        if links {
            forecast.args = linker::report_args(asking, &line);
        }
        Ok(forecast)
    }

    fn after(&self, asking: &Asking<'_>) -> Known<Questions> {
        linker::read_report(asking, &understand(asking.command, asking.cwd, asking.probes)?.1)
    }

    fn unseen(&self, command: &Command, roots: &Roots, read: &[&Utf8Path]) -> Unseen {
        signs::unseen(command, roots, read)
    }

    /// Clang looks for the machine's distribution, for defaults that a locked toolchain sets itself.
    fn irrelevant(&self) -> &'static [&'static str] {
        &[
            "/etc/os-release",
            "/usr/lib/os-release",
            "/etc/lsb-release",
            "/etc/debian_version",
            "/etc/redhat-release",
            "/etc/SuSE-release",
            "/etc/gentoo-release",
        ]
    }
}

struct FrontEnd;

impl Inquiry for FrontEnd {
    fn before(&self, asking: &Asking<'_>) -> Known<Forecast> {
        Ok(Forecast { questions: preprocessor::ask_front_end(asking)?, args: vec![] })
    }

    fn after(&self, _: &Asking<'_>) -> Known<Questions> {
        Ok(vec![])
    }

    fn unseen(&self, command: &Command, roots: &Roots, read: &[&Utf8Path]) -> Unseen {
        Compiler.unseen(command, roots, read)
    }

    fn irrelevant(&self) -> &'static [&'static str] {
        &[]
    }
}

/// Fails unless it is a true compiler, and the tables account for every option.
pub(crate) fn understand(
    command: &Command,
    cwd: &Utf8Path,
    probes: &Probes,
) -> Known<(Driver, Line)> {
    let program = cwd.join(&command.tool.path);
    let driver = match Driver::of(&program, probes) {
        None => return Err(format!("{} is a wrapper, which may read anything", command.tool.path)),
        Some(Driver::Nvcc) => return Err("nvcc does not say all that its programs read".into()),
        Some(driver) => driver,
    };
    if let Some(name) = REDIRECTIONS.iter().find(|name| command.env.contains_key(**name)) {
        return Err(format!("{name} makes its compiler another"));
    }
    let line = Line::parse(Program::Gcc, command.argv().skip(1), cwd);
    if line.gpu_language().is_some() {
        return Err("Clang does not say what its programs for GPUs read".into());
    }
    match line.unaccounted() {
        Some(arg) if arg.role == Role::Unknown => {
            Err(format!("`{}` is an unknown option", arg.text()))
        }
        Some(arg) => Err(format!("`{}` may use files that no tool lists", arg.text())),
        None => Ok((driver, line)),
    }
}

/// The assembler and the linker that a compiler of the system finds on `PATH`.
pub(crate) fn helpers(
    command: &Command,
    roots: &Roots,
    cwd: &Utf8Path,
    driver: Driver,
) -> Known<Questions> {
    let mut questions = vec![];
    let folders = command.env.get("PATH").filter(|_| !roots.is_immutable(&command.tool.path));
    for name in ["as", "ld"].into_iter().skip(usize::from(driver != Driver::Gcc)) {
        for folder in folders.into_iter().flat_map(|folders| folders.split(':')) {
            let place = look::tidy(&cwd.join(folder).join(name));
            let start = start_of(&place);
            if start.as_ref().is_some_and(|start| start.starts_with(b"#!")) {
                return Err(format!("{place} is a wrapper, which may read anything"));
            }
            questions.push((place, Aspect::Content));
            if start.is_some() {
                break;
            }
        }
    }
    Ok(questions)
}

/// Enough of a file to tell its kind.
fn start_of(file: &Utf8Path) -> Option<Vec<u8>> {
    let mut start = vec![];
    File::open(file).ok()?.take(8).read_to_end(&mut start).ok().map(|_| start)
}
