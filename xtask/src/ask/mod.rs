//! What GCC, Clang and their linkers say that they read, for where they cannot be watched.
//!
//! Their word is taken only if the program is a true compiler and the tables account for every
//! option of the call.

mod headers;
mod includes;
mod libraries;
mod signs;

use camino::{Utf8Path, Utf8PathBuf};

use crate::look::{self, Aspect};
use crate::options::{Driver, Goal, Line, Program, Role, is_source};
use crate::roots::Roots;
use crate::step::{Asking, Command, Forecast, Inquiry, Reads, Unseen};

/// For a call of a compiler's driver, whether it compiles or links.
pub const COMPILER: Reads = Reads::Asked(&Compiler);

type Questions = Vec<(Utf8PathBuf, Aspect)>;

/// A failure says why it is not known. "It" is the command.
type Known<T> = Result<T, String>;

#[derive(Debug)]
struct Compiler;

impl Inquiry for Compiler {
    fn before(&self, asking: &Asking<'_>) -> Known<Forecast> {
        let (driver, line) = understand(asking)?;
        let files = line.response_files.iter().map(|file| (look::tidy(file), Aspect::Content));
        let mut forecast = Forecast { questions: files.collect(), args: vec![] };
        let links = line.goal() == Goal::Link;
        let sources: Vec<&str> = match links {
            true => line.operands().into_iter().filter(|name| is_source(name)).collect(),
            false => line.operands(),
        };
        match sources[..] {
            [] => {}
            [source] => forecast.questions.extend(headers::ask(asking, driver, &line, source)?),
            _ => return Err("it compiles several sources".into()),
        }
        if links {
            forecast.args = libraries::report_args(asking, &line);
        }
        Ok(forecast)
    }

    fn after(&self, asking: &Asking<'_>) -> Known<Questions> {
        libraries::read_report(asking, &understand(asking)?.1)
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

fn understand(asking: &Asking<'_>) -> Known<(Driver, Line)> {
    let command = asking.command;
    let program = asking.cwd.join(&command.tool.path);
    let driver = match Driver::of(&program, asking.probes) {
        None => return Err(format!("{} is a wrapper, which may read anything", command.tool.path)),
        Some(Driver::Nvcc) => return Err("nvcc does not say all that its programs read".into()),
        Some(driver) => driver,
    };
    let line = Line::parse(Program::Gcc, command.argv().skip(1), asking.cwd);
    match line.unaccounted() {
        Some(arg) if arg.role == Role::Unknown => {
            Err(format!("`{}` is an unknown option", arg.text()))
        }
        Some(arg) => Err(format!("`{}` may use files that no tool lists", arg.text())),
        None => Ok((driver, line)),
    }
}
