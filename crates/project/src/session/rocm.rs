//! Settles the compiler and the architectures of a build that has HIP sources.

use std::collections::BTreeSet;

use gpukiln_base::{Error, Located, Result};
use gpukiln_compilers::Language;
use gpukiln_toolchains::{HIP_RUNTIME, Prefix, Setup};

use super::Session;

impl Session<'_> {
    pub(super) fn find_hip_compiler(&mut self, prefixes: &[Prefix]) -> Result<()> {
        let Setup { facts, toolchain, dependencies, target, .. } = &self.setup;
        let Some(runtime) = dependencies.get(HIP_RUNTIME) else { return Ok(()) };
        let products = self.project.products_in(Language::Hip, &|when| when.holds(facts));
        let Some((first, _)) = products.first() else { return Ok(()) };
        let hip = self.supply.workshop(prefixes).probe_hip(facts, toolchain, runtime)?;

        let called = Vec::from_iter(self.selection.hip_archs.iter().cloned().map(Located::nowhere));
        let written = self.project.manifest.project.hip_archs.as_ref();
        let layers = products.iter().flat_map(|(_, it)| it.parts_where(&|when| when.holds(facts)));
        let own = Vec::from_iter(layers.filter_map(|layer| layer.hip_archs.as_ref()));
        if let Some(empty) = own.iter().chain(&written).find(|archs| archs.is_empty()) {
            return Err(empty.error("`hip-archs` is empty").hint("name one, or remove the key"));
        }
        let chosen = Some(&called).filter(|it| !it.is_empty()).or(written.map(|it| &it.value));
        let mut named = chosen.into_iter().chain(own.iter().map(|it| &it.value)).flatten();
        named.try_for_each(|arch| hip.check(arch))?;

        let usual = target.recipe.hip.archs.iter().flatten().filter(|arch| hip.compiles_for(arch));
        let archs: BTreeSet<_> = match chosen {
            Some(chosen) => chosen.iter().map(|arch| arch.value.clone()).collect(),
            None => usual.cloned().collect(),
        };
        if archs.is_empty() {
            return Err(Error::invalid(format!(
                "`{first}` has HIP sources, and nothing says for which GPUs"
            ))
            .at(&first.place)
            .hint(
                "add `hip-archs = [\"gfx90a\"]` or the like to [project], or give `--hip-archs`",
            ));
        }
        (self.setup.toolchain.hip, self.setup.hip_archs) = (Some(hip), Vec::from_iter(archs));
        Ok(())
    }
}
