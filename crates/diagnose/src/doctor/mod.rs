//! What was found where, and whether a build can work. Nothing is installed or built.

mod device_checks;
mod farm_check;
mod findings;
mod machine;
mod portability;
mod python_checks;
mod tools_found;

use std::sync::{Arc, Mutex};

use gpukiln_base::{Context, Error, ErrorKind, Event, Observer, Result, Text};
use gpukiln_project::manifest::{FILE_NAME, Manifest};
use gpukiln_project::{Project, Provision, Selection, Session, plan};
use gpukiln_toolchains::{Facts, Setup, Source};

pub use self::findings::{Report, Section, Severity};

/// Whatever stands in a build's way is part of the report. Only a wrong call, manifest or recipe
/// is an error. `python` names the one that a Python project is for.
pub fn examine(
    context: &Context,
    project: &Project,
    selection: &Selection,
    python: Option<&str>,
) -> Result<Report> {
    let has_manifest =
        project.manifest.products().next().is_some() || project.root.join(FILE_NAME).is_file();
    let mut report = Report::default();
    machine::describe(&mut report, &context.env, has_manifest.then_some(&project.root));
    let (asked, mut selection) = (&selection.target, selection.clone());
    // A manifest with products is about those, whatever else the folder can build.
    let patient = match project.manifest.products().next().is_none() || python.is_some() {
        true => python_checks::admit(&mut report, context, project, python, &mut selection)?,
        false => None,
    };
    let chosen_by = match (asked, &project.manifest.project.default_target) {
        (Some(_), _) => "it was asked for",
        (None, Some(_)) => "it is the default-target",
        (None, None) if selection.target.is_some() => "it fits this Python",
        (None, None) if has_manifest => "it is the default for this project and machine",
        (None, None) => "there is no project",
    };
    if !has_manifest || patient.is_some() {
        selection.is_for_other_builds = true;
    }
    if !has_manifest {
        selection.target.get_or_insert_with(|| Text::nowhere("host".to_owned()));
    }
    let target = project.target(selection.target.as_ref(), context.env.host())?;
    report.target.clone_from(&target.name);

    let (heard, warnings) = listen(context);
    let (unheard, _) = listen(context);
    let dependencies = project.manifest.dependencies.clone();
    let bare = project.with_manifest(Manifest { dependencies, ..Manifest::default() });
    let open = |context, project, selection: &Selection, provision| {
        Session::for_target(context, project, target.clone(), selection, provision)
    };
    let session = match open(&heard, project, &selection, Provision::Assume) {
        Ok(session) => {
            // Asking for absent system tools downloads nothing, and says what is missing.
            if !session.setup().toolchain.is_present && session.facts().source == Source::System {
                note(&mut report, open(&unheard, &bare, &lenient(&selection), Provision::Install))?;
            }
            Some(session)
        }
        // As much as can still be seen: past a refusal, or else without the project's dependencies.
        Err(error) => {
            note::<()>(&mut report, Err(error))?;
            let waived = Selection { allow_unsupported: true, ..selection.clone() };
            open(&unheard, project, &waived, Provision::Assume)
                .or_else(|_| open(&unheard, &bare, &lenient(&selection), Provision::Assume))
                .ok()
        }
    };

    if let Some(session) = &session {
        let setup = session.setup();
        tools_found::describe(&mut report, &project.recipes, setup, chosen_by)?;
        tools_found::describe_dependencies(&mut report, setup);
        patient.iter().try_for_each(|it| it.check_target(&mut report, context, setup))?;
        // A build stops at the first that is missing. One by one, all of them are seen.
        for name in unsettled_dependencies(project, setup, &selection)? {
            let alone = Selection { with: vec![name], ..lenient(&selection) };
            let opened = open(&unheard, &bare, &alone, Provision::Assume);
            if let Some(session) = note(&mut report, opened)? {
                tools_found::describe_dependencies(&mut report, session.setup());
            }
        }
        for fix in &setup.fixes {
            report.add("Fixes in force", &fix.id, format!("{} So {}.", fix.cause, fix.remedy));
        }
        if has_manifest && report.can_build() {
            let checked = plan(session).and_then(|mut plan| {
                let steps = plan.take_steps(true)?;
                portability::check(&mut report, &*context.observer, session, &plan, &steps)
            });
            note(&mut report, checked)?;
        }
    }
    for warning in warnings.0.lock().unwrap().iter() {
        report.complain(Severity::Warning, warning, &[]);
    }
    let toolkits = machine::check_toolkits(&mut report, &context.env);
    patient.iter().for_each(|it| it.check_toolkits(&mut report, &toolkits));
    device_checks::check(
        &mut report,
        &context.env,
        &project.recipes,
        session.as_ref().map(Session::setup),
    );
    farm_check::check(&mut report, context)?;
    report.problems.sort_by_key(|problem| problem.severity);
    Ok(report)
}

/// The facts of the build that `selection` means, if they can be had without installing anything.
pub fn facts(context: &Context, project: &Project, selection: &Selection) -> Option<Facts> {
    let (unheard, _) = listen(context);
    Some(Session::open(&unheard, project, selection, Provision::Assume).ok()?.facts().clone())
}

/// What the project uses and `setup`, which may have been made without it, lacks.
fn unsettled_dependencies(
    project: &Project,
    setup: &Setup,
    selection: &Selection,
) -> Result<Vec<Text>> {
    let manifest = &project.manifest;
    let features =
        manifest.enabled_features(&selection.features, !selection.no_default_features)?;
    let facts = Facts { features, ..setup.facts.clone() };
    let is_settled =
        |name: &Text| manifest.builds(name) || setup.dependencies.contains_key(name.as_str());
    let used = manifest.uses_where(&|when| when.holds(&facts));
    Ok(used.into_iter().filter(|name| !is_settled(name)).cloned().collect())
}

/// The same target, with nothing asked of it.
fn lenient(selection: &Selection) -> Selection {
    Selection {
        profile: selection.profile.clone(),
        allow_unsupported: true,
        ..Selection::default()
    }
}

fn note<T>(report: &mut Report, result: Result<T, Error>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Failed | ErrorKind::Unavailable) => {
            report.fail(&error);
            Ok(None)
        }
        other => other.map(Some),
    }
}

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Observer for Warnings {
    fn notify(&self, event: Event<'_>) {
        if let Event::Warning(text) = event {
            self.0.lock().unwrap().push(text.to_owned());
        }
    }
}

/// A context that shows nothing and keeps its warnings.
fn listen(context: &Context) -> (Context, Arc<Warnings>) {
    let warnings = Arc::<Warnings>::default();
    (Context { observer: warnings.clone(), ..context.clone() }, warnings)
}
