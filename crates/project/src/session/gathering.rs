//! Finds the dependencies and CMake parts that a build uses. Each can make conditions hold that
//! bring in more.

use gpukiln_base::{Error, ErrorKind, Result, Text, Version};
use gpukiln_compilers::Language;
use gpukiln_toolchains::{CUDA_RUNTIME, Conditional, Finder, Request, Setup};

use super::{Provision, Session};
use crate::manifest::CMAKE_TOOLS;
use crate::parts::Part;

/// The first with the file API, through which it says what it read.
const OLDEST_CMAKE: &[u64] = &[3, 14];

impl Session<'_> {
    pub(super) fn find_dependencies(&mut self, extra: &[Text], provision: Provision) -> Result<()> {
        // Those that a condition asks about come first, as the answer decides what else is used.
        for name in self.supply.asked_about(&self.setup.facts) {
            self.add_if_available(name, provision)?;
        }
        loop {
            let mut names = self.supply.used(&|when| when.holds(&self.setup.facts));
            names.extend_from_slice(extra);
            names.retain(|name| !self.setup.dependencies.contains_key(name.as_str()));
            if names.is_empty() {
                return Ok(());
            }
            self.add_dependencies(&names, provision)?;
        }
    }

    fn add_dependencies(&mut self, names: &[Text], provision: Provision) -> Result<()> {
        let requests = self.supply.catalog().closure(names, &self.setup.facts)?;
        requests.iter().try_for_each(|request| request.check_available(&self.setup.facts))?;
        for request in requests {
            let name = request.name.to_string();
            if self.setup.dependencies.contains_key(&name) {
                continue;
            }
            if self.project.manifest.cmake.contains_key(name.as_str()) {
                self.add_cmake_part(request, provision)?;
                continue;
            }
            let installed =
                self.supply.provide(request.package_set(&self.setup.facts)?, provision)?;
            let (context, project) = (self.context, self.project);
            let Setup { toolchain, facts, dependencies: found, .. } = &self.setup;
            let finder = Finder {
                context,
                recipes: &project.recipes,
                toolchain,
                facts,
                scope: &self.setup.scope(),
                found,
            };
            let dependency = finder.find(request, installed)?;
            self.setup
                .facts
                .versions
                .extend(dependency.version.clone().map(|version| (name.clone(), version)));
            self.setup.dependencies.add(dependency);
        }
        Ok(())
    }

    fn add_cmake_part(&mut self, mut request: Request, provision: Provision) -> Result<()> {
        let (name, root) = (request.name.clone(), &self.project.root);
        let (declared, written) =
            self.project.manifest.cmake.get_key_value(&name).expect("the caller looked");
        let settings = written.select(&self.setup.facts).ok_or_else(|| {
            name.error(format!("`{name}` is used, but its `when` does not hold in this build"))
                .hint("put this use under the same condition")
        })?;
        if let Some(cmake) =
            self.setup.facts.version("cmake").filter(|it| **it < Version::new(OLDEST_CMAKE))
        {
            return Err(Error::unavailable(format!(
                "a CMake part needs CMake {} or later, and this is {cmake}",
                Version::new(OLDEST_CMAKE)
            ))
            .at(&declared.place)
            .hint("take conda-forge's with `cmake = { source = \"managed\" }` in [dependencies]"));
        }
        let part =
            Part::new(declared, settings, root, &self.dir.join("work"), &self.setup.scope())?;
        self.add_if_available(name.with(CMAKE_TOOLS[1].into()), provision)?;
        if part.has(Language::Cuda) && self.setup.toolchain.cuda.is_some() {
            request.recipe.requires.push(name.with(CUDA_RUNTIME.into()));
            self.add_dependencies(&[name.with(CUDA_RUNTIME.into())], provision)?;
        }
        let dependency =
            part.dependency(request, root, &self.setup.scope(), &self.setup.toolchain.cxx_libs)?;
        self.setup.dependencies.add(dependency);
        self.parts.push(part);
        Ok(())
    }

    fn add_if_available(&mut self, name: Text, provision: Provision) -> Result<()> {
        match self.add_dependencies(&[name], provision) {
            Err(error) if error.kind() == ErrorKind::Unavailable => Ok(()),
            other => other,
        }
    }
}
