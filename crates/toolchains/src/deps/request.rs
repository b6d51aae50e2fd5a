//! What a project asks of a dependency, and the packages that it takes.

use std::collections::BTreeSet;

use gpukiln_base::{Error, FlagOr, Located, Minimum, Os, Result, Text};
use gpukiln_compilers::Linkage;

use super::{Declarations, DependencySpec};
use crate::facts::{Facts, Source};
use crate::layer::{Conditional, Layer};
use crate::packages::{PackageSet, Role, Wheels};
use crate::recipes::{DependencyRecipe, Recipes, Shelf, Target};
use crate::scope::Scope;

/// The recipes and the manifest's entries, for one target.
pub struct Catalog<'a> {
    pub recipes: &'a Recipes,
    pub project: &'a dyn Declarations,
    pub target: &'a Target,
    /// The toolkit's runtime is a wheel, so the libraries that go with it are as well.
    pub takes_wheels: bool,
}

/// A recipe with the variants that hold and the manifest's entry added to it.
#[derive(Clone, Debug)]
pub struct Request {
    pub name: Text,
    pub recipe: DependencyRecipe,
    pub spec: DependencySpec,
    pub source: Source,
    /// Each with who sets it.
    pub minimums: Vec<(Located<Minimum>, String)>,
    /// The project, and not a built-in recipe, names its packages.
    is_own: bool,
}

impl Catalog<'_> {
    pub fn request(&self, name: &Text, facts: &Facts) -> Result<Request> {
        if let Some(requires) = self.project.requirements_of_part(name, facts) {
            return Ok(Request::for_cmake_part(name, requires, facts));
        }
        let spec = self.project.spec(name).cloned().unwrap_or_default();
        let own = self.recipes.own(Shelf::Dependencies, name)?;
        let is_own = own.is_some() || !spec.conda.is_empty();
        let written: DependencyRecipe = match own
            .or_else(|| Recipes::built_in(Shelf::Dependencies, name))
        {
            Some(document) => document.parse()?,
            None if spec.is_inline() => DependencyRecipe::default(),
            None => return Err(name.unknown("dependency", self.recipes.names(Shelf::Dependencies))),
        };
        let is_replaced = written.replaceable == Some(true) && spec.is_inline();
        let written = if is_replaced { DependencyRecipe::default() } else { written };
        if is_own {
            let known = self.recipes.vocabulary(self.project);
            written
                .layers()
                .into_iter()
                .flat_map(|layer| &layer.when)
                .try_for_each(|when| when.validate(&known))?;
        }
        let source = self.source(&spec, &written);
        let mut recipe = written.select(&Facts { source, ..facts.clone() }).unwrap_or_else(|| {
            DependencyRecipe {
                unavailable: Some(name.with("the `when` of its recipe does not hold".into())),
                ..DependencyRecipe::default()
            }
        });
        for (theirs, ours) in
            [(&mut recipe.packages, &spec.conda), (&mut recipe.pkg_config, &spec.pkg_config)]
        {
            if !ours.is_empty() {
                theirs.clone_from(ours);
            }
        }
        if !self.takes_wheels || source == Source::System || !spec.conda.is_empty() {
            recipe.wheels = None;
        }
        recipe.add(&DependencyRecipe {
            header: spec.header.clone(),
            libs: Some(spec.libs.clone()).filter(|libs| !libs.is_empty()),
            defines: spec.defines.clone(),
            include_dirs: Some(spec.include_dirs.clone()).filter(|dirs| !dirs.is_empty()),
            tool: spec.tool,
            link: spec.link,
            ship: spec.ship,
            ..DependencyRecipe::default()
        });

        let of_manifest = spec.version.clone().map(|minimum| (minimum, "the manifest".to_owned()));
        let of_target = self
            .target
            .recipe
            .minimums
            .get(name)
            .map(|minimum| (minimum.clone(), format!("the target {}", self.target.name)));
        let minimums = of_manifest.into_iter().chain(of_target).collect();
        Ok(Request { name: name.clone(), recipe, spec, source, minimums, is_own })
    }

    /// Goes by what the target declares, as the lock must, and not by features or probes.
    fn source(&self, spec: &DependencySpec, recipe: &DependencyRecipe) -> Source {
        let facts = self.target.declared_facts();
        if spec.managed_when.as_ref().is_some_and(|when| when.holds(&facts)) {
            return Source::Managed;
        }
        // A target that downloads its toolkit downloads what goes with that, and its build tools.
        let goes_with_toolkit = recipe.needs_cuda() || recipe.tool == Some(true);
        let with_toolkit =
            (self.target.has_managed_cuda() && goes_with_toolkit).then_some(Source::Managed);
        (spec.source.or(with_toolkit).or_else(|| recipe.select(&facts)?.source))
            .unwrap_or(self.target.dependency_source())
    }

    /// The requests for `names` and for all that these require, each after what it requires.
    pub fn closure(&self, names: &[Text], facts: &Facts) -> Result<Vec<Request>> {
        fn visit(
            catalog: &Catalog<'_>,
            name: &Text,
            facts: &Facts,
            seen: &mut BTreeSet<String>,
            done: &mut Vec<Request>,
        ) -> Result<()> {
            if seen.insert(name.to_string()) {
                let request = catalog.request(name, facts)?;
                // One that cannot be had is refused under its own name, not one that it requires.
                let requires =
                    request.recipe.requires.iter().filter(|_| request.recipe.unavailable.is_none());
                for required in requires.cloned().chain(request.helper()) {
                    visit(catalog, &required, facts, seen, done)?;
                }
                done.push(request);
            }
            Ok(())
        }
        let (mut seen, mut done) = (BTreeSet::new(), Vec::new());
        names.iter().try_for_each(|name| visit(self, name, facts, &mut seen, &mut done))?;
        Ok(done)
    }
}

impl Request {
    /// A CMake part has no packages of its own.
    fn for_cmake_part(name: &Text, requires: Vec<Text>, facts: &Facts) -> Self {
        let recipe = DependencyRecipe { requires, ..DependencyRecipe::default() };
        Self {
            name: name.clone(),
            recipe,
            spec: DependencySpec::default(),
            source: facts.source,
            minimums: vec![],
            is_own: true,
        }
    }

    pub fn is_tool(&self) -> bool {
        self.recipe.tool == Some(true)
    }

    pub fn ships(&self) -> bool {
        self.recipe.ship != Some(false) && !self.is_tool()
    }

    pub fn linkage(&self) -> Linkage {
        self.recipe.link.unwrap_or(Linkage::Shared)
    }

    /// The components whose libraries must be there.
    pub(super) fn required_components(&self) -> Vec<Text> {
        let is_required = |name: &&Text| !self.recipe.optional_components.contains(name);
        self.spec.components.iter().filter(is_required).cloned().collect()
    }

    /// Patterns of its headers that must not reach nvcc.
    pub fn host_only(&self) -> Vec<String> {
        match &self.spec.host_only {
            Some(FlagOr::List(patterns)) => patterns.clone(),
            Some(FlagOr::Flag(true)) if self.recipe.headers.is_empty() => {
                self.recipe.header.iter().map(Text::to_string).collect()
            }
            Some(FlagOr::Flag(true)) => self.recipe.headers.clone(),
            _ => vec![],
        }
    }

    /// Refuses one that cannot be had on this target.
    pub fn check_available(&self, facts: &Facts) -> Result<()> {
        let Some(reason) = &self.recipe.unavailable else { return Ok(()) };
        let (name, target) = (&self.name, &facts.target);
        Err(Error::unavailable(format!(
            "`{name}` is not available on {target}: {}",
            Scope::of(facts).expand(reason)?
        ))
        .at(&name.place)
        .hint("choose another target, or put what uses it under a `when`"))
    }

    /// A managed library that only its `.pc` file describes needs pkg-config installed too.
    pub(super) fn helper(&self) -> Option<Text> {
        let needs_it = !self.packages().is_empty()
            && !self.recipe.pkg_config.is_empty()
            && self.recipe.libs.is_none();
        (needs_it && !self.is_tool()).then(|| self.name.with("pkg-config".to_owned()))
    }

    fn packages(&self) -> &[Text] {
        let recipe = &self.recipe;
        let for_components = !self.spec.components.is_empty()
            && self.spec.conda.is_empty()
            && !recipe.component_packages.is_empty();
        match self.source {
            Source::Managed if recipe.unavailable.is_some() => &[],
            Source::Managed if let Some(wheels) = &recipe.wheels => wheels,
            Source::Managed if for_components => &recipe.component_packages,
            Source::Managed => &recipe.packages,
            Source::System => &[],
        }
    }

    fn takes_only_headers(&self, facts: &Facts) -> bool {
        let (recipe, spec) = (&self.recipe, &self.spec);
        let has_no_components = !recipe.component_packages.is_empty() && spec.components.is_empty();
        let links_nothing =
            self.linkage() == Linkage::None || has_no_components || recipe.libs == Some(vec![]);
        let is_cross = facts.platform.os == Os::Linux && facts.platform != facts.host;
        is_cross && links_nothing && !recipe.header_packages.is_empty() && spec.conda.is_empty()
    }

    /// What to install to build with it.
    pub fn package_set(&self, facts: &Facts) -> Result<Option<PackageSet>> {
        let (prefix, role) =
            if self.is_tool() { (PackageSet::OF_TOOL, Role::Tool) } else { ("dep", Role::Library) };
        let Some(mut set) = self.set_of(prefix, role, self.packages(), facts)? else {
            return Ok(None);
        };
        if let Some(cuda) = facts.cuda().filter(|_| self.recipe.wheels.is_some()) {
            set.wheels = Some(Wheels {
                cuda: cuda.clone(),
                projects: set.specs.drain(..).map(|name| (name, facts.platform)).collect(),
                folder: String::new(),
                stubs: self.recipe.stubs.clone(),
                arch: facts.platform.arch,
            });
        } else if self.takes_only_headers(facts) {
            set.specs = Scope::of(facts).expand_texts(&self.recipe.header_packages)?;
            set.platform = facts.host;
        }
        if !self.spec.components.is_empty() {
            set.asked.push("with components".into());
        }
        if !self.recipe.version.as_ref().is_some_and(|probe| probe.of_standard) {
            set.requirements = self.minimums.iter().map(|(minimum, _)| minimum.0.clone()).collect();
        }
        Ok(Some(set))
    }

    /// What to install to run tests that use it.
    pub fn test_package_set(&self, facts: &Facts) -> Result<Option<PackageSet>> {
        if self.source == Source::System
            || facts.platform != facts.host
            || self.recipe.unavailable.is_some()
        {
            return Ok(None);
        }
        self.set_of("test", Role::TestSupport, &self.recipe.test_packages, facts)
    }

    fn set_of(
        &self,
        prefix: &str,
        role: Role,
        specs: &[Text],
        facts: &Facts,
    ) -> Result<Option<PackageSet>> {
        if specs.is_empty() {
            return Ok(None);
        }
        let expanded = Scope::of(facts).expand_texts(specs)?;
        let platform = if role == Role::Tool { facts.host } else { facts.platform };
        Ok(Some(PackageSet {
            oldest_system: facts.oldest_system().filter(|_| role != Role::Tool).cloned(),
            asked: specs.iter().filter(|_| self.is_own).map(Text::to_string).collect(),
            notice: self.recipe.notice.clone(),
            ..PackageSet::new(format!("{prefix}-{}", self.name), role, platform, expanded)
        }))
    }
}
