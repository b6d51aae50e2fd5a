//! Finds a manifest's mistakes whatever the target and features, so that none hides in a variant.

use std::collections::BTreeSet;

use gpukiln_base::{Result, Text, Version};
use gpukiln_compilers::{Linkage, is_identifier};
use gpukiln_toolchains::{Conditional, Vocabulary};

use super::{Check, Form, Kind, Manifest, Settings};

/// Planning recurses along `uses`, and no chain of them is longer than this.
const MAX_LIBRARIES: usize = 1_000;
const MAX_PROFILES: usize = 100;

impl Manifest {
    pub fn validate(&self, known: &Vocabulary, dependency_recipes: &[String]) -> Result<()> {
        if let Some(name) = self.lib.keys().chain(self.cmake.keys()).nth(MAX_LIBRARIES) {
            return Err(name
                .error(format!("there are more than {MAX_LIBRARIES} libraries and CMake parts"))
                .hint("merge libraries; within one, a group gives sources flags of their own"));
        }
        if let Some(name) = self.profile.keys().nth(MAX_PROFILES) {
            return Err(name.error(format!("there are more than {MAX_PROFILES} profiles")));
        }
        let products = self.products().map(|(_, name, _)| name);
        let tables =
            self.generate.keys().chain(self.template.keys()).chain(self.dependencies.keys());
        let tables = tables.chain(self.profile.keys());
        for name in products.chain(tables).chain(self.features.keys()).chain([&self.project.name]) {
            name.check_file_name()?;
        }
        if let Some(version) = &self.project.version {
            version.check_file_name()?;
            Version::leading(version)
                .ok_or_else(|| version.error("a version starts with a number, as in `1.2.3`"))?;
        }
        if let Some(target) =
            self.project.default_target.as_ref().filter(|target| !known.targets.contains(target))
        {
            return Err(target.unknown("target", &known.targets));
        }
        let mut implied = self.features.values().flatten();
        if let Some(name) = implied.find(|name| !self.features.contains_key(*name)) {
            return Err(name.unknown("feature", self.feature_names()));
        }
        self.conditions().into_iter().try_for_each(|condition| condition.validate(known))?;
        self.validate_dependencies(known, dependency_recipes)?;
        let of_matrix = self.matrix.iter().flat_map(|matrix| {
            let listed = matrix.profiles.iter().flat_map(|names| names.iter());
            listed.chain(matrix.include.iter().flat_map(|extra| &extra.profile))
        });
        let profiles = BTreeSet::from_iter(self.profile.keys().chain(of_matrix));
        profiles.into_iter().try_for_each(|name| self.tuning(Some(name)).map(drop))?;
        self.validate_cmake_parts()?;
        self.products()
            .try_for_each(|(kind, name, settings)| validate_product(kind, name, settings))?;
        self.check.iter().try_for_each(|(name, check)| validate_check(name, check))
    }

    fn validate_dependencies(&self, known: &Vocabulary, recipes: &[String]) -> Result<()> {
        // The lock is one for all features, and is made before any dependency is found.
        let of_target = Vocabulary {
            features: Some(vec![]),
            profiles: None,
            dependencies: vec![],
            targets: known.targets.clone(),
        };
        for (name, spec) in &self.dependencies {
            spec.managed_when.iter().try_for_each(|when| when.validate(&of_target))?;
            if self.builds(name) {
                return Err(name
                    .error(format!("`{name}` is both a dependency and built here"))
                    .hint("rename one of them"));
            }
            if !spec.is_inline() && !recipes.contains(name) {
                return Err(name.unknown("dependency", recipes).hint(format!(
                    "for one without a recipe, say how to get it: `{name} = {{ conda = \
                     \"{name}\", pkg-config = \"{name}\" }}`"
                )));
            }
        }
        match self
            .uses_where(&|_| true)
            .into_iter()
            .find(|name| !self.builds(name) && !known.dependencies.contains(name))
        {
            None => Ok(()),
            Some(name) => {
                let libraries = self.lib.keys().map(|name| &name.value);
                Err(name.unknown("dependency or library", libraries.chain(&known.dependencies)))
            }
        }
    }
}

fn validate_product(kind: Kind, name: &Text, settings: &Settings) -> Result<()> {
    let allowed: &[Form] = match kind {
        Kind::Lib => &[Form::Shared, Form::Static, Form::Module],
        Kind::Device => &[Form::Ptx, Form::Cubin, Form::Fatbin],
        Kind::Bin | Kind::Test => &[],
    };
    let mut archs = settings.parts_where(&|_| true).into_iter().flat_map(|part| &part.cuda_archs);
    if let Some(empty) = archs.find(|archs| archs.is_empty()) {
        return Err(empty
            .error("`cuda-archs` is empty")
            .hint("name one, or remove the key to take the project's"));
    }
    for layer in settings.layers() {
        let misplaced = |key: &str, home: &str| {
            name.error(format!("`{key}` has no meaning in [{kind}.{name}]"))
                .hint(format!("it is a key of {home}"))
        };
        if let Some(key) = layer.test_key().filter(|_| kind != Kind::Test) {
            return Err(misplaced(key, "[test.*]"));
        }
        if layer.per_source.is_some() && !allowed.is_empty() {
            return Err(misplaced("per-source", "[bin.*] and [test.*]"));
        }
        if layer.link == Some(Linkage::None) {
            return Err(
                name.error(format!("`link` in [{kind}.{name}] must be `shared` or `static`"))
            );
        }
        if let Some(forms) = &layer.kind {
            if allowed.is_empty() {
                return Err(misplaced("kind", "[lib.*] and [device.*]").at(&forms.place));
            }
            if forms.is_empty() || forms.iter().any(|form| !allowed.contains(form)) {
                let choices: Vec<&str> = allowed.iter().map(|form| form.as_str()).collect();
                return Err(forms.error(format!(
                    "the `kind` of [{kind}.{name}] is one or more of `{}`",
                    choices.join("`, `")
                )));
            }
        }
        for group in &layer.group {
            if let Some(key) = group.layers().into_iter().find_map(Settings::product_key) {
                return Err(group
                    .error(format!("`{key}` has no meaning in a group"))
                    .hint(format!("move it to [{kind}.{name}]")));
            }
            if group.layers().iter().all(|layer| layer.sources.is_empty()) {
                return Err(group.error("this group has no `sources`").hint(format!(
                    "a group's keys apply to its own sources; for all of them under a condition, \
                     write [[{kind}.{name}.variant]]"
                )));
            }
        }
    }
    Ok(())
}

fn validate_check(name: &Text, check: &Check) -> Result<()> {
    if let Some(name) = [Some(name), check.function.as_ref()]
        .into_iter()
        .flatten()
        .find(|name| !is_identifier(name))
    {
        return Err(name.error(format!("`{name}` is not a C identifier")));
    }
    if let Some(symbol) = check.symbol.as_ref().filter(|name| !name.split("::").all(is_identifier))
    {
        return Err(symbol
            .error(format!("`{symbol}` is not a C identifier"))
            .hint("for an expression or a type, use `compiles`"));
    }
    match [&check.function, &check.symbol, &check.compiles].into_iter().flatten().count() {
        1 => Ok(()),
        0 if !check.header.is_empty() => Ok(()),
        _ => Err(name
            .error(format!("the check `{name}` must ask one thing"))
            .hint("give it `header`, or one of `function`, `symbol` and `compiles`")),
    }
}
