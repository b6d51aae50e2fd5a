//! From a session to the steps of a build. Planning lists folders, and otherwise touches nothing.

mod archive;
mod checks;
mod compile;
mod device_steps;
mod for_each;
mod generate;
mod headers;
mod invocation;
mod kernels;
mod kind;
mod link;
mod part_steps;
mod part_users;
mod product;
mod sources;
mod template;
mod test_runs;
#[cfg(test)]
mod tests;
mod toolmaker;
mod usage;
mod wanted;

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Error, Place, Result, Text, Version, files};
use gpukiln_compilers::{Define, Link};
use gpukiln_engine::{Graph, Roots};
use gpukiln_toolchains::handoff::Environment;
use gpukiln_toolchains::{Scope, Setup};

pub use self::kind::{PlannedStep, StepKind};
use self::part_users::PartVariables;
use self::product::{Below, Built, Product};
use self::sources::Sources;
pub use self::test_runs::Test;
pub use self::wanted::Goal;
use crate::manifest::Kind;
use crate::parts::Part;
use crate::project::Project;
use crate::session::{Selection, Session};

/// `${gen}`, in the build folder.
const GENERATED: &str = "gen";

/// Everything that a build does. The runner and every exporter read this and nothing else.
pub struct Plan {
    /// One for each command as a person would type it.
    pub steps: Vec<PlannedStep>,
    pub roots: Roots,
    /// What `build` makes: all but the tests.
    pub goals: Vec<Utf8PathBuf>,
    /// Device code and modules, which programs find by themselves while they run.
    loaded: Vec<Utf8PathBuf>,
    /// By their place in the install tree.
    pub installs: BTreeMap<Utf8PathBuf, Content>,
    /// For each public header there, the products that it belongs to.
    header_owners: BTreeMap<Utf8PathBuf, Vec<String>>,
    pub libraries: Vec<Library>,
    pub tests: Vec<Test>,
    /// For each CMake part that sets `ctest`, what all its tests have in common.
    pub suites: Vec<Test>,
    /// Folders that compilers search, and so must hold nothing but what the steps put there.
    pub searched: Vec<Utf8PathBuf>,
    /// What must be installed before the steps of CMake parts can run.
    pub environments: Vec<Environment>,
    /// The variables of the manifest.
    pub(crate) scope: Scope,
}

/// What an entry of the install tree is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// A copy of this file.
    File(Utf8PathBuf),
    /// A library or program that was linked here, and whose run-time needs come with it.
    Binary(Utf8PathBuf),
    /// A link to this name beside it.
    Link(String),
    Text(String),
}

impl Content {
    pub(crate) fn is_executable(&self, root: &Utf8Path) -> bool {
        match self {
            Self::Binary(_) => true,
            Self::File(path) => files::is_executable(&root.join(path)),
            Self::Link(_) | Self::Text(_) => false,
        }
    }
}

/// An installed library, as other builds need to know it.
#[derive(Clone, Debug)]
pub struct Library {
    /// Its name in the manifest.
    pub name: String,
    /// Its name after `-l`.
    pub link_name: String,
    /// The names of its files in `lib`.
    pub shared: Option<String>,
    pub soname: Option<String>,
    pub archive: Option<String>,
    pub whole_archive: bool,
    /// What its users must compile with.
    pub defines: Vec<Define>,
    /// What its users link besides: with the shared form, and with the static one.
    pub shared_links: Vec<Link>,
    pub static_links: Vec<Link>,
}

pub fn plan(session: &Session<'_>) -> Result<Plan> {
    make(session, true)
}

/// A plan without [`Plan::libraries`], whose lists grow with the square of a chain's length.
pub fn plan_steps(session: &Session<'_>) -> Result<Plan> {
    make(session, false)
}

fn make(session: &Session<'_>, describes_libraries: bool) -> Result<Plan> {
    let roots = session.roots();
    let scope = project_scope(session.project(), session.setup(), &roots.build)?;
    let mut planner = Planner { describes_libraries, ..Planner::new(session, roots, scope) };
    let toolmaker = session.toolmaker().map(|tools| planner.toolmaker(tools)).transpose()?;
    let products = planner.select_products()?;
    planner.plan_cmake_parts()?;
    planner.plan_checks()?;
    planner.plan_templates()?;
    planner.plan_generators(toolmaker.as_ref())?;
    for product in &products {
        match (product.kind, &product.settings.program) {
            (Kind::Device, _) => planner.plan_device_code(product)?,
            (_, Some(program)) => planner.plan_test_of(product, program)?,
            _ => planner.plan_product(product)?,
        }
    }
    planner.plan_extra_installs()?;
    match toolmaker {
        Some(toolmaker) => planner.take_in(toolmaker)?,
        None => planner.tie_generators_to(planner.tools_libraries()),
    }

    Ok(Plan { scope: planner.scope, ..planner.plan })
}

impl Plan {
    /// Takes out the steps of `build`, and with `tests` those of the tests as well.
    pub fn take_steps(&mut self, tests: bool) -> Result<Vec<PlannedStep>> {
        let programs = self.tests.iter().filter(|_| tests).map(|test| &test.program);
        let is_needed = Graph::new(&self.steps)?.needed_for(self.goals.iter().chain(programs));
        let steps = std::mem::take(&mut self.steps).into_iter().zip(is_needed);
        Ok(steps.filter_map(|(step, is_needed)| is_needed.then_some(step)).collect())
    }
}

/// Where a program that is not installed yet finds its shared libraries: in the absolute build
/// `folder`, in `first`, in the toolchain and in these dependencies.
pub fn library_path<'n>(
    setup: &Setup,
    folder: &Utf8Path,
    dependencies: impl IntoIterator<Item = &'n String>,
    first: &[Utf8PathBuf],
) -> String {
    let own = folder.join("lib");
    // A stub only serves the linker; loaded, it would hide the machine's driver.
    let theirs = dependencies
        .into_iter()
        .flat_map(|name| &setup.dependencies[name].lib_dirs)
        .filter(|dir| !dir.ends_with("stubs"));
    let dirs = [&own].into_iter().chain(first).chain(&setup.toolchain.runtime_dirs).chain(theirs);
    dirs.map(|dir| dir.as_str()).collect::<Vec<_>>().join(":")
}

/// A plan in the making. Each module beside this one adds the methods for one kind of step.
struct Planner<'a> {
    context: &'a Context,
    project: &'a Project,
    selection: &'a Selection,
    setup: &'a Setup,
    parts: &'a [Part],
    /// Gets what is made. For the toolmaker, it is inside the build folder.
    folder: Utf8PathBuf,
    /// Has the project's programs that generators can run.
    programs: Utf8PathBuf,
    scope: Scope,
    part_variables: PartVariables,
    sources: Sources,
    /// What a compile waits for, as any of it may be a header.
    generated: Arc<[Utf8PathBuf]>,
    /// The same for a generator's own tool: only what is made without such tools.
    generated_early: Arc<[Utf8PathBuf]>,
    /// The answers of the checks that every source gets.
    checks_header: Option<Utf8PathBuf>,
    /// The libraries planned so far.
    built: BTreeMap<String, Built>,
    describes_libraries: bool,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn new(session: &'a Session<'a>, roots: Roots, scope: Scope) -> Self {
        let (project, parts, folder) =
            (session.project(), session.parts(), session.dir().join("work"));
        let generated_dir = roots.build.join(GENERATED);
        Self {
            context: session.context(),
            project,
            selection: session.selection(),
            setup: session.setup(),
            parts,
            scope,
            part_variables: PartVariables::new(parts, &project.manifest),
            sources: Sources {
                root: roots.project.clone(),
                dir: generated_dir.clone(),
                declared: vec![],
            },
            generated: Arc::default(),
            generated_early: Arc::default(),
            checks_header: None,
            built: BTreeMap::new(),
            describes_libraries: false,
            plan: Plan {
                steps: vec![],
                goals: vec![],
                loaded: vec![],
                installs: BTreeMap::new(),
                header_owners: BTreeMap::new(),
                libraries: vec![],
                tests: vec![],
                suites: vec![],
                environments: vec![],
                scope: Scope::default(),
                searched: vec![generated_dir, folder.join("include"), folder.join("kernels")],
                roots,
            },
            programs: folder.join("bin"),
            folder,
        }
    }

    fn build_dir(&self) -> &Utf8Path {
        &self.folder
    }

    fn absolute_build_dir(&self) -> Utf8PathBuf {
        self.plan.roots.absolute(self.build_dir())
    }

    fn plan_product(&mut self, product: &Product) -> Result<()> {
        let interface = self.plan_interface(product)?;
        let objects = self.plan_objects(product, &interface)?;
        let built = Built { product: product.clone(), interface, objects, below: Below::default() };
        let built = Built { below: self.below(&built), ..built };
        if product.kind == Kind::Lib {
            self.plan_library(&built)?;
            self.built.insert(product.name.to_string(), built);
            return Ok(());
        }
        self.plan_programs(&built)
    }

    fn install(&mut self, to: Utf8PathBuf, content: Content, origin: &Option<Place>) -> Result<()> {
        if let Content::File(path) | Content::Binary(path) = &content {
            self.plan.goals.push(path.clone());
        }
        match self.plan.installs.insert(to.clone(), content.clone()) {
            Some(other) if other != content => {
                Err(Error::invalid(format!("two different files would be installed as {to}"))
                    .at(origin)
                    .hint("rename one, or keep one out with `install = false`"))
            }
            _ => Ok(()),
        }
    }

    /// A path from the manifest that must stay below the folder it is relative to.
    fn path_below(&self, scope: &Scope, text: &Text, folder: &str) -> Result<Utf8PathBuf> {
        let path = files::normalize(scope.expand(text)?.as_ref());
        let path = path.strip_prefix(&self.sources.dir).unwrap_or(&path);
        text.check_below(path, folder)?;
        Ok(path.to_owned())
    }
}

fn project_scope(project: &Project, setup: &Setup, build_dir: &Utf8Path) -> Result<Scope> {
    let manifest = &project.manifest;
    let about = &manifest.project;
    let mut scope = setup.scope();
    scope.set_version(
        "project",
        &Version::leading(about.version()).unwrap_or_else(|| Version::new(&[0])),
    );
    scope
        .set("project.name", &about.name)
        .set("project.version", about.version())
        .set("project.dir", &project.root);
    scope
        .set("gen", build_dir.join(GENERATED))
        .set("device.dir", build_dir.join("share").join(about.name.as_str()));
    scope.set(
        "cuda.archs",
        setup.archs.iter().map(|arch| arch.name()).collect::<Vec<_>>().join(","),
    );
    for feature in manifest.feature_names() {
        scope.set(format!("feature.{feature}"), u8::from(setup.facts.features.contains(feature)));
    }
    for (name, value) in manifest.vars_in_order() {
        if scope.get(name).is_some() {
            return Err(name
                .error(format!("`{name}` is one of gpukiln's own variables"))
                .hint("choose another name"));
        }
        let value = scope.expand(value)?;
        scope.set(name.as_str(), value);
    }
    Ok(scope)
}
