//! `gpukiln run`.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result};
use gpukiln_compilers::render::command_line;
use gpukiln_project::{Build, Content, Goal, Session, Test, plan_steps};
use serde_json::Value;

use super::build;
use crate::cli::terminal::GOOD;
use crate::cli::{App, tee};
use crate::testing;

#[derive(clap::Args)]
pub struct Args {
    /// The program [default: the only one]
    name: Option<String>,

    #[command(flatten)]
    pub common: build::Common,

    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (mut command, mut summary) = prepare(app, args)?;
    let program = command.get_program().display().to_string();
    if !app.terminal.is_json {
        // It takes our place, and so has the terminal, the signals and the exit status to itself.
        return Err(command.exec()).cannot("run", program);
    }
    let (status, _) = tee::run(command, true).cannot("run", program)?;
    let code = tee::shell_code(status);
    summary["status"] = code.into();
    app.terminal.json(|| summary);
    Ok(code.into())
}

/// Builds, and lets go of the build folder.
fn prepare(app: &App, args: &Args) -> Result<(Command, Value)> {
    let (start, runner, project) = (Instant::now(), args.common.runner(app)?, app.project()?);
    let session = args.common.open(app, &project)?;
    let (name, plan) = (args.name.as_deref(), plan_steps(&session)?);
    let linked =
        Vec::from_iter(plan.programs().into_iter().map(|(id, path)| Program::of(id, path)));
    let perform = |goal| build::perform(app, &session, &runner, &args.common, goal, start);
    let (build, program) = match choose(&linked, name) {
        Ok(program) => {
            let build = perform(Goal::Program(program.goal(&linked).to_owned()))?;
            let path = installed(&build, &program.path).unwrap_or_else(|| program.path.clone());
            (build, path)
        }
        // What a CMake part installs is known only once it is built.
        Err(_) if !session.parts().is_empty() && (name.is_some() || linked.is_empty()) => {
            let build = perform(Goal::All)?;
            let places = build.contents.keys().filter(|it| it.parent() == Some("bin".as_ref()));
            let all = Vec::from_iter(places.map(|place| Program::of("", &build.out.join(place))));
            let path = choose(&all, name)?.path.clone();
            (build, path)
        }
        Err(error) => return Err(error),
    };
    let shown = app.show(&project.root.join(&program));
    let words = std::iter::once(&shown).chain(&args.args).map(String::as_str);
    let command = testing::plain_command(&session, &as_test(app, &session, program, &args.args))?;
    app.terminal.line(GOOD, "Running", &command_line(words));
    Ok((command, build::summary(&session, &build)))
}

struct Program {
    /// As in `bin.demo`.
    product: String,
    path: Utf8PathBuf,
}

impl Program {
    fn of(product: &str, path: &Utf8Path) -> Self {
        Self { product: product.to_owned(), path: path.to_owned() }
    }

    fn file_name(&self) -> &str {
        self.path.file_name().unwrap_or_default()
    }

    /// The name that builds it and none of the others.
    fn goal(&self, all: &[Self]) -> &str {
        let has_siblings = all.iter().filter(|it| it.product == self.product).count() > 1;
        if has_siblings { self.file_name() } else { &self.product }
    }
}

fn choose<'p>(all: &'p [Program], name: Option<&str>) -> Result<&'p Program> {
    let is_meant = |program: &&Program| {
        let own = program.product.strip_prefix("bin.").unwrap_or_default();
        name.is_none_or(|name| [program.product.as_str(), own].contains(&name))
    };
    let by_file = all.iter().find(|it| Some(it.file_name()) == name);
    let meant = by_file.map_or_else(|| Vec::from_iter(all.iter().filter(is_meant)), |it| vec![it]);
    match (&meant[..], name) {
        ([only], _) => Ok(only),
        _ if all.is_empty() => Err(Error::invalid("this build has no program to run")
            .hint("add a [bin.NAME] table; `gpukiln test` runs the tests")),
        ([], Some(name)) => {
            Err(Error::unknown("program", name, all.iter().map(Program::file_name)))
        }
        (several, _) => {
            let names = Vec::from_iter(several.iter().map(|it| it.file_name()));
            Err(Error::invalid(format!("there are several programs: {}", names.join(", ")))
                .hint(format!("name one, as in `gpukiln run {}`", command_line([names[0]]))))
        }
    }
}

/// Its copy in the install tree, which has the project's other files around it.
fn installed(build: &Build, linked: &Utf8Path) -> Option<Utf8PathBuf> {
    let is_copy = |content: &Content| matches!(content, Content::Binary(file) if file == linked);
    let (place, _) = build.contents.iter().find(|(_, content)| is_copy(content))?;
    Some(build.out.join(place))
}

fn as_test(app: &App, session: &Session<'_>, program: Utf8PathBuf, args: &[String]) -> Test {
    Test {
        name: program.file_name().unwrap_or_default().to_owned(),
        program,
        args: args.to_vec(),
        dir: Some(app.context.env.cwd.clone()),
        dependencies: session.setup().dependencies.keys().cloned().collect(),
        ..Test::default()
    }
}
