//! Follows `uses`: what a product compiles against, and what it links.

use camino::Utf8PathBuf;
use gpukiln_base::{Result, Text};
use gpukiln_compilers::options::{Line, Program, Role};
use gpukiln_compilers::{Flags, Language, Link, Linkage, find_library};
use gpukiln_toolchains::{CUDA_RUNTIME, Dependency, HIP_RUNTIME};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::Planner;
use super::product::{Below, Built, Interface, Object, Product};

/// One thing that a link takes in.
#[derive(Clone, Copy)]
pub enum Linked<'a> {
    Shared(&'a Built),
    Static(&'a Built),
    Dependency(&'a Dependency),
}

impl<'a> Linked<'a> {
    /// The objects that a link may take from it.
    pub fn static_objects(&self) -> &'a [Object] {
        if let Self::Static(library) = self { &library.objects } else { &[] }
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::Shared(built) | Self::Static(built) => &built.product.name,
            Self::Dependency(dependency) => &dependency.request.name,
        }
    }
}

/// Whether some of these objects need the C++ library.
pub fn has_cxx<'a>(objects: impl IntoIterator<Item = &'a Object>) -> bool {
    objects.into_iter().any(|object| object.language != Language::C)
}

/// The dependencies that sources in these languages bring with them.
pub fn runtimes(languages: impl Iterator<Item = Language> + Clone) -> Vec<&'static str> {
    let all = [(Language::Cuda, CUDA_RUNTIME), (Language::Hip, HIP_RUNTIME)].into_iter();
    all.filter_map(|(wanted, name)| languages.clone().any(|it| it == wanted).then_some(name))
        .collect()
}

impl Built {
    /// The names in its `uses`, with those that device code implies.
    fn used_names(&self) -> Vec<&str> {
        let languages = self.objects.iter().map(|object| object.language);
        let implied =
            runtimes(languages.chain(self.product.is_separable().then_some(Language::Cuda)));
        self.product.uses().map(|name| name.as_str()).chain(implied).collect()
    }
}

impl Planner<'_> {
    pub(super) fn interface_of(&self, names: &[impl AsRef<str>]) -> Interface {
        let mut sum = Interface::default();
        let names = names.iter().map(AsRef::as_ref);
        names.clone().filter_map(|name| self.built.get(name)).for_each(|it| sum.add(&it.interface));
        let dependencies = self.setup.dependencies.closure(names);
        sum.dependencies.extend(dependencies.iter().map(|it| it.request.name.to_string()));
        // A dependency's words count once, however many ways lead to it.
        sum.flags = Flags { host: vec![], c: vec![], cxx: vec![], cuda: vec![], ..sum.flags };
        sum.dependencies.iter().for_each(|it| sum.flags.add(&self.setup.dependencies[it].flags));
        sum.staged.extend(self.stamps_among(&dependencies));
        sum
    }

    /// What `user` links, each before what it needs in turn, as a linker wants them.
    pub(super) fn linked<'s>(&'s self, user: &'s Built, preference: Linkage) -> Vec<Linked<'s>> {
        self.linked_from(&user.used_names(), &user.product, preference)
    }

    pub(super) fn linked_from<'s>(
        &'s self,
        names: &[&str],
        user: &Product,
        preference: Linkage,
    ) -> Vec<Linked<'s>> {
        let mut order = Vec::new();
        self.visit(names, &mut order, &mut FxHashSet::default(), &|built| {
            let product = &built.product;
            // Device code cannot be linked across a shared library's edge.
            let wants_static =
                preference == Linkage::Static || user.is_separable() && product.is_separable();
            let is_static = built.objects.is_empty()
                || product.archive.is_some() && (wants_static || product.shared.is_none());
            match (is_static, &product.shared) {
                (true, _) => Some(Linked::Static(built)),
                (false, Some(_)) => Some(Linked::Shared(built)),
                // A module is loaded at run time; using one takes only its headers.
                (false, None) => None,
            }
        });
        order.reverse();
        order
    }

    /// Sums up what is loaded with `user`, or went into what is.
    pub(super) fn below(&self, user: &Built) -> Below {
        let mut below = Below::default();
        for name in user.used_names().into_iter().rev() {
            let Some(library) = self.built.get(name) else {
                let mut order = Vec::new();
                self.visit(&[name], &mut order, &mut FxHashSet::default(), &|_| None);
                below.dependencies.extend(order.iter().map(|it| it.name().to_owned()));
                continue;
            };
            let (product, theirs) = (&library.product, &library.below);
            below.dependencies.extend(theirs.dependencies.iter().cloned());
            below.has_uninstalled_library |=
                theirs.has_uninstalled_library || !product.is_installed();
            match product.shared.as_ref().filter(|_| !library.objects.is_empty()) {
                Some(names) => _ = below.sonames.insert(names.soname.clone()),
                None => below.sonames.extend(theirs.sonames.iter().cloned()),
            }
        }
        below
    }

    fn visit<'s>(
        &'s self,
        names: &[&str],
        order: &mut Vec<Linked<'s>>,
        seen: &mut FxHashSet<&'s str>,
        choose: &dyn Fn(&'s Built) -> Option<Linked<'s>>,
    ) {
        for name in names.iter().rev() {
            let linked = match self.built.get(*name) {
                Some(built) => choose(built),
                None => self.setup.dependencies.get(*name).map(Linked::Dependency),
            };
            let Some(linked) = linked.filter(|_| !seen.contains(*name)) else {
                continue;
            };
            seen.insert(linked.name());
            let names_of = |names: &'s [Text]| names.iter().map(|name| name.as_str()).collect();
            let next: Vec<&str> = match linked {
                Linked::Shared(built) => names_of(&built.product.settings.public_uses),
                Linked::Static(built) => built.used_names(),
                Linked::Dependency(dependency) => names_of(&dependency.request.recipe.requires),
            };
            self.visit(&next, order, seen, choose);
            order.push(linked);
        }
    }

    /// A product's `libs`. Those that lie in a folder of its `ldflags` or of a dependency are taken
    /// by path, so that a change to them is seen.
    pub(super) fn libs(
        &self,
        libs: &[Text],
        ldflags: &[String],
        linked: &[Linked<'_>],
    ) -> Result<Vec<Link>> {
        if libs.is_empty() {
            return Ok(vec![]);
        }
        let ldflags = Line::of(Program::Gcc, ldflags, &self.plan.roots.project);
        let mut dirs: IndexSet<Utf8PathBuf> =
            ldflags.values(Role::LibraryDir).map(|dir| self.plan.roots.absolute(dir)).collect();
        for linked in linked {
            if let Linked::Dependency(dependency) = linked {
                dirs.extend(dependency.lib_dirs.iter().cloned());
            }
        }
        let libs = libs.iter().map(|text| {
            let name = self.scope.expand(text)?;
            if name.contains('/') || name.ends_with(".a") || name.ends_with(".o") {
                let pattern = self.sources.pattern(&self.scope, text)?;
                return Ok(self
                    .sources
                    .matches(&pattern, text)?
                    .into_iter()
                    .map(Link::File)
                    .collect());
            }
            let name = name.strip_prefix("-l").unwrap_or(&name);
            let file = find_library(name, &dirs, self.setup.facts.platform.os, Linkage::Shared);
            Ok(vec![file.map_or_else(|| Link::Name(name.to_owned()), Link::File)])
        });
        Ok(libs.collect::<Result<Vec<Vec<Link>>>>()?.concat())
    }
}
