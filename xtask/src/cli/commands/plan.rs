//! `gpukiln plan`.

use std::process::ExitCode;

use gpukiln_base::{Event, Observer, Result};
use gpukiln_compilers::render;
use gpukiln_engine::{Action, Command};
use gpukiln_project::{PlannedStep, Provision, Session, further_steps, plan_steps};
use serde_json::json;

use crate::cli::App;

#[derive(clap::Args)]
pub struct Args {
    /// Include the steps that build the tests
    #[arg(long)]
    tests: bool,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let project = app.project()?;
    let session =
        Session::open(&app.context, &project, &app.shared.selection(), Provision::Assume)?;
    let mut steps = plan_steps(&session)?.take_steps(args.tests)?;
    steps.extend(further_steps(&session, args.tests)?);
    if !session.setup().toolchain.is_present {
        let note = format!(
            "the tools of {} are not here, so this plan follows the versions in its recipe",
            session.setup().target.name
        );
        app.terminal.notify(Event::Note(&note));
    }
    for fix in &session.setup().fixes {
        app.terminal.print(&format!("# fix {}: {}", fix.id, fix.cause));
    }
    for step in &steps {
        commands(step)
            .iter()
            .for_each(|(_, command)| app.terminal.print(&render::command_line(command.argv())));
        if commands(step).is_empty() {
            let outputs = render::command_line(step.outputs.iter().map(|output| output.as_str()));
            app.terminal.print(&format!("# gpukiln writes {outputs}"));
        }
    }
    app.terminal.json(|| {
        let described = steps.iter().flat_map(|step| {
            commands(step).into_iter().map(move |(id, command)| {
                let argv: Vec<&str> = command.argv().collect();
                json!({ "id": id, "argv": argv, "inputs": step.inputs, "outputs": step.outputs })
            })
        });
        let written = steps.iter().filter(|step| commands(step).is_empty());
        let fixes =
            session.setup().fixes.iter().map(|fix| json!({ "id": fix.id, "cause": fix.cause }));
        json!({
            "target": session.facts().target,
            "cwd": project.root,
            "versions": session.facts().versions,
            "steps": described.collect::<Vec<_>>(),
            "written": written.flat_map(|step| &step.outputs).collect::<Vec<_>>(),
            "fixes": fixes.collect::<Vec<_>>(),
        })
    });
    Ok(ExitCode::SUCCESS)
}

/// The commands of a step, each with its id.
fn commands(step: &PlannedStep) -> Vec<(String, &Command)> {
    match &step.action {
        Action::Subbuild(subbuild) => subbuild
            .commands()
            .into_iter()
            .map(|(name, command)| (format!("{}:{name}", step.id), command))
            .collect(),
        _ => Vec::from_iter(step.command().map(|command| (step.id.clone(), command))),
    }
}
