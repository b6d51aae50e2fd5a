//! Finds a dependency's headers, libraries and version, in its prefix or on the machine.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use gpukiln_base::{Context, Error, Result, Text, files};
use gpukiln_compilers::{Flags, Link, Linkage, find_library};
use indexmap::IndexSet;

use super::pkg_config::Description;
use super::sites::Site;
use super::{Dependencies, Dependency, Request};
use crate::facts::Facts;
use crate::packages::{Package, PackageSet, Prefix};
use crate::recipes::Recipes;
use crate::scope::Scope;
use crate::toolchain::Toolchain;

pub struct Finder<'a> {
    pub context: &'a Context,
    pub recipes: &'a Recipes,
    pub toolchain: &'a Toolchain,
    pub facts: &'a Facts,
    /// Has the roots of the toolkit and of what has been found so far.
    pub scope: &'a Scope,
    pub found: &'a Dependencies,
}

impl Finder<'_> {
    /// `installed` is the request's set and its prefix, if it has one.
    pub fn find(
        &self,
        request: Request,
        installed: Option<(PackageSet, Prefix)>,
    ) -> Result<Dependency> {
        let packaged = installed
            .as_ref()
            .and_then(|(set, prefix)| set.main_package(&prefix.packages))
            .and_then(Package::version);
        let prefix = installed.map(|(_, prefix)| prefix);
        let is_present =
            self.toolchain.is_present && prefix.as_ref().is_none_or(Prefix::is_installed);
        let mut dependency = match (request.is_tool(), is_present) {
            (true, _) => self.find_tool(request, prefix, is_present)?,
            (false, true) => self.find_library(request, prefix)?,
            (false, false) => self.assume(request, prefix)?,
        };
        let probe = dependency.request.recipe.version.as_ref();
        let fixed = probe.and_then(|probe| probe.fixed.as_ref());
        let fixed = fixed.map(|text| self.scope.parse(text)).transpose()?;
        let is_standard = probe.is_some_and(|probe| probe.of_standard);
        dependency.version = fixed.or(dependency.version).or(packaged.filter(|_| !is_standard));
        if is_present {
            self.check_minimums(&dependency)?;
        }
        Ok(dependency)
    }

    fn find_library(&self, request: Request, prefix: Option<Prefix>) -> Result<Dependency> {
        let header =
            request.recipe.header.as_ref().map(|header| self.scope.expand(header)).transpose()?;
        let libs = self.library_names(&request, &request.spec.components)?;
        let required =
            self.library_names(&request, &request.required_components())?.unwrap_or_default();
        let (os, compiler) = (self.facts.platform.os, &self.toolchain.cxx);
        let mut lacking = None;
        let sites = self.sites(&request, prefix.as_ref())?;
        let origins: Vec<String> = sites.iter().map(|site| site.origin.clone()).collect();
        for Site { origin, about } in sites {
            // A root must have the header itself; pkg-config leaves out the compiler's own folders.
            let is_root = about.prefix.is_some() && about.version.is_none();
            let own_dirs = compiler
                .include_dirs
                .iter()
                .chain(&self.toolchain.cc.include_dirs)
                .filter(|_| !is_root);
            let dirs: Vec<&Utf8PathBuf> = about.include_dirs.iter().chain(own_dirs).collect();
            let file = header.as_ref().and_then(|header| {
                dirs.iter().map(|dir| dir.join(header)).find(|file| file.is_file())
            });
            if header.is_some() && file.is_none() {
                continue;
            }
            let lib_dirs = || {
                about
                    .lib_dirs
                    .iter()
                    .chain(&compiler.library_dirs)
                    .chain(&self.toolchain.cc.library_dirs)
            };
            let locate = |name: &String| {
                find_library(name, lib_dirs(), os, request.linkage()).map(Link::File)
            };
            let links: Vec<Link> = match &libs {
                _ if request.linkage() == Linkage::None => vec![],
                Some(libs) if about.libs.is_empty() || !request.spec.components.is_empty() => {
                    if let Some(name) = required.iter().find(|name| locate(name).is_none()) {
                        if prefix.is_some() {
                            self.check_components(&request, &about.lib_dirs)?;
                        }
                        lacking.get_or_insert(format!("its library `{name}`"));
                        continue;
                    }
                    libs.iter().filter_map(locate).collect()
                }
                // A package that says nothing of its libraries usually has one of its own name.
                None if is_root => {
                    find_library(&request.name, &about.lib_dirs, os, request.linkage())
                        .map(Link::File)
                        .into_iter()
                        .collect()
                }
                _ => {
                    let given =
                        |name: &String| find_library(name, &about.lib_dirs, os, request.linkage());
                    about
                        .libs
                        .iter()
                        .map(|name| {
                            given(name).map_or_else(|| Link::Name(name.clone()), Link::File)
                        })
                        .collect()
                }
            };
            if request.spec.link == Some(Linkage::Static)
                && let Some(Link::File(file)) = links.first()
                && file.extension() != Some("a")
            {
                let warning = format!(
                    "{} (from {origin}) has no static form, so its shared one is linked",
                    request.name
                );
                self.context.observer.warn(&warning);
            }
            let mut dependency = self.describe(request, prefix, origin, about, links)?;
            if let (Some(probe), Some(header), Some(file)) =
                (&dependency.request.recipe.version, &header, &file)
                && !probe.macros.is_empty()
            {
                dependency.version = probe.read(
                    &self.context.probes,
                    self.toolchain,
                    &dependency.flags,
                    header,
                    file,
                )?;
            }
            return Ok(dependency);
        }
        let lacking = lacking.or(header.map(|header| format!("its header <{header}>")));
        Err(self.not_found(&request, &lacking.unwrap_or_else(|| "its .pc file".into()), &origins))
    }

    /// A package has all the components there are, so one that it lacks is the manifest's mistake.
    fn check_components(&self, request: &Request, lib_dirs: &IndexSet<Utf8PathBuf>) -> Result<()> {
        let mut libs = request.recipe.libs.iter().flatten();
        let Some((before, after)) = libs.find_map(|lib| lib.split_once("${component}")) else {
            return Ok(());
        };
        let files = lib_dirs.iter().filter_map(|dir| dir.read_dir_utf8().ok()).flatten().flatten();
        let known: BTreeSet<String> = files
            .filter_map(|file| {
                let stem = file.file_name().strip_prefix("lib")?.split('.').next()?;
                Some(stem.strip_prefix(before)?.strip_suffix(after)?.to_owned())
            })
            .collect();
        match request.required_components().iter().find(|name| !known.contains(name.as_str())) {
            Some(name) => Err(name.unknown(&format!("{} component", request.name), known)),
            None => Ok(()),
        }
    }

    /// A library as its recipe describes it, where there is nothing to look at.
    fn assume(&self, request: Request, prefix: Option<Prefix>) -> Result<Dependency> {
        let roots = request.recipe.roots.iter().filter(|root| !root.contains("${env."));
        let root = prefix.as_ref().map(|prefix| prefix.path.clone()).or_else(|| {
            roots.filter_map(|root| self.scope.expand(root).ok()).next().map(Into::into)
        });
        let below = |name: &str| root.iter().map(|root| root.join(name)).collect();
        let about = Description {
            include_dirs: below("include"),
            lib_dirs: below("lib"),
            prefix: root.clone(),
            ..Description::default()
        };
        let libs = self
            .library_names(&request, &request.required_components())?
            .filter(|_| request.linkage() != Linkage::None)
            .unwrap_or_default();
        let search = about
            .lib_dirs
            .iter()
            .filter(|_| !libs.is_empty())
            .map(|dir| Link::Flag(format!("-L{dir}")));
        let links = search.chain(libs.iter().cloned().map(Link::Name)).collect();
        self.describe(request, prefix, "its recipe alone".into(), about, links)
    }

    fn describe(
        &self,
        request: Request,
        prefix: Option<Prefix>,
        origin: String,
        about: Description,
        mut links: Vec<Link>,
    ) -> Result<Dependency> {
        let (recipe, compiler) = (&request.recipe, &self.toolchain.cc);
        let mut scope = self.scope.clone();
        scope.set("root", about.prefix.as_deref().unwrap_or("/usr".as_ref()));
        let bundled = recipe
            .bundled
            .as_ref()
            .map(|folder| self.recipes.unpack(&self.context.home, folder))
            .transpose()?;
        // Unpacked headers are named after their contents, and where they lie must not matter.
        let unpacked =
            bundled.clone().filter(|dir| dir.starts_with(self.context.home.join("bundled")));
        let (prefix, origin) = match unpacked.filter(|_| prefix.is_none()) {
            Some(path) => (Some(Prefix::unpacked(&request.name, path)?), "gpukiln itself".into()),
            None => (prefix, origin),
        };
        // Naming one of the compiler's own folders again would change their order.
        let includes = bundled
            .into_iter()
            .chain(about.include_dirs)
            .filter(|dir| !compiler.include_dirs.contains(dir));
        let flags = Flags {
            defines: about.defines.into_iter().chain(scope.parse_all(&recipe.defines)?).collect(),
            system_includes: includes.collect(),
            forced_includes: scope
                .expand_all(&recipe.forced_includes)?
                .into_iter()
                .map(Into::into)
                .collect(),
            host: [about.compile_flags, scope.expand_all(&recipe.flags)?].concat(),
            ..Flags::default()
        };
        // A framework is part of macOS, so there is never a reason to open it at run time instead.
        links.extend(scope.expand_all(&recipe.frameworks)?.into_iter().map(Link::Framework));
        if request.linkage() != Linkage::None {
            links.extend(scope.expand_all(&recipe.system_libs)?.into_iter().map(Link::Name));
            links.extend(
                about
                    .link_flags
                    .into_iter()
                    .chain(scope.expand_all(&recipe.link_flags)?)
                    .map(Link::Flag),
            );
        }
        let lib_dirs = about
            .lib_dirs
            .into_iter()
            .filter(|dir| !compiler.library_dirs.contains(&files::real_path(dir)))
            .collect();
        Ok(Dependency {
            request,
            version: about.version,
            origin,
            root: about.prefix,
            prefix,
            flags,
            links,
            lib_dirs,
            program: None,
        })
    }

    /// `None` where the recipe does not say.
    fn library_names(&self, request: &Request, components: &[Text]) -> Result<Option<Vec<String>>> {
        let recipe = &request.recipe;
        let statics = recipe.static_libs.as_ref().filter(|_| request.linkage() == Linkage::Static);
        let Some(libs) = statics.or(recipe.libs.as_ref()) else { return Ok(None) };
        let mut names = Vec::new();
        for lib in libs {
            if !lib.contains("${component}") {
                names.push(self.scope.expand(lib)?);
                continue;
            }
            for component in components {
                names.push(self.scope.clone().set("component", component).expand(lib)?);
            }
        }
        Ok(Some(names))
    }

    fn check_minimums(&self, dependency: &Dependency) -> Result<()> {
        let Dependency { request, version, origin, .. } = dependency;
        let name = &request.name;
        for (minimum, setter) in &request.minimums {
            let Some(version) = version else {
                self.context.observer.warn(&format!(
                    "{name} does not say its version, so {minimum} was not checked"
                ));
                continue;
            };
            if !minimum.0.matches(version) {
                let hint = request
                    .recipe
                    .hint
                    .as_ref()
                    .map(|hint| format!(" ({hint})"))
                    .unwrap_or_default();
                return Err(Error::unavailable(format!(
                    "found {name} {version} (from {origin}), but {setter} needs {minimum}"
                ))
                .at(&minimum.place)
                .hint(format!(
                    "get one that fits{hint}, choose another target, or change the requirement"
                )));
            }
        }
        Ok(())
    }

    pub(super) fn not_found(&self, request: &Request, what: &str, origins: &[String]) -> Error {
        let places = if origins.is_empty() {
            "the folders of pkg-config".to_owned()
        } else {
            origins.join(", ")
        };
        let hint = request.recipe.hint.as_ref().and_then(|hint| self.scope.expand(hint).ok());
        Error::unavailable(format!("cannot find `{}`: {what} is not in {places}", request.name))
            .at(&request.name.place)
            .hint(hint.unwrap_or_else(|| {
                "install it, or correct its `conda`, `pkg-config`, `header` and `libs` in \
                 [dependencies]"
                    .into()
            }))
    }
}
