//! Universal files: a project is built once for each architecture, and `lipo` joins the results.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, files};
use gpukiln_compilers::render;
use gpukiln_engine::{Action, Command, Roots, Step};
use gpukiln_toolchains::{Facts, Toolchain};

use crate::install::Contents;
use crate::plan::{self, Content, PlannedStep, StepKind};
use crate::session::Session;

/// Adds the twin's tree to `contents`. Returns the steps that make the joined files.
pub fn join(
    toolchain: &Toolchain,
    roots: &Roots,
    contents: &mut Contents,
    twins: Contents,
) -> Vec<PlannedStep> {
    let Some(apple) = &toolchain.apple else { return vec![] };
    let mut steps = Vec::new();
    for (name, twin) in twins {
        let content = contents.entry(name.clone()).or_insert_with(|| twin.clone());
        let is_code = matches!(content, Content::Binary(_)) || is_code(&name);
        let (
            Content::File(own) | Content::Binary(own),
            Content::File(other) | Content::Binary(other),
        ) = (content, twin)
        else {
            continue;
        };
        if !is_code || *own == other {
            continue;
        }
        let joined = roots.build.join("universal").join(&name);
        let inputs = vec![std::mem::replace(own, joined.clone()), other];
        let mut args = vec!["-create".to_owned(), "-output".to_owned(), joined.to_string()];
        args.extend(inputs.iter().map(|input| render::operand(input)));
        let action = Action::Run(Command::new(&apple.lipo, args, &toolchain.env));
        let step = StepKind::Join.step(name.as_str(), name.as_str(), action);
        steps.push(Step { inputs, outputs: vec![joined], ..step });
    }
    steps
}

fn is_code(name: &Utf8Path) -> bool {
    matches!(name.extension(), Some("a" | "dylib" | "so"))
        || name.parent().is_some_and(|folder| folder.ends_with("Resources/DWARF"))
}

/// Refuses two built trees in which a file that cannot be joined, such as a generated header, differs.
pub fn check_alike(root: &Utf8Path, contents: &Contents, twins: &Contents) -> Result<()> {
    let digest = |path: &Utf8PathBuf| files::digest_file(&root.join(path)).ok();
    let differs = |(name, content): &(&Utf8PathBuf, &Content)| match (content, twins.get(*name)) {
        (Content::File(own), Some(Content::File(other))) => {
            !is_code(name) && own != other && digest(own) != digest(other)
        }
        (Content::Binary(_), Some(Content::Binary(_))) | (_, None) => false,
        (_, Some(twin)) => *content != twin,
    };
    contents.iter().find(differs).map_or(Ok(()), |(name, _)| {
        Err(Error::failed(format!(
            "{name} differs between arm64 and x86_64, and a universal tree has only one"
        ))
        .hint("make it the same for both, with `#if defined(__aarch64__)` around what differs"))
    })
}

/// The steps of a universal build that the plan of `session` lacks: the twin's, and the joins.
pub fn further_steps(session: &Session<'_>, tests: bool) -> Result<Vec<PlannedStep>> {
    let Some(twin) = session.twin() else { return Ok(vec![]) };
    let (mut own, mut other) = (plan::plan(session)?, plan::plan(twin)?);
    let mut steps = other.take_steps(tests)?;
    steps.iter_mut().for_each(|step| step.id = twin_id(twin.facts(), &step.id));
    steps.extend(join(&session.setup().toolchain, &own.roots, &mut own.installs, other.installs));
    Ok(steps)
}

/// Tells a step of the twin from its namesake.
pub fn twin_id(twin: &Facts, id: &str) -> String {
    format!("{}:{id}", twin.platform.arch)
}
