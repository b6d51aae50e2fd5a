//! Which packages a project needs on a target, and getting them locked and installed.

use gpukiln_base::{Context, Fingerprint, Result, Text};
use gpukiln_compilers::Language;
use gpukiln_toolchains::apple::sysroot;
use gpukiln_toolchains::{
    CUDA_RUNTIME, Catalog, CompilerRules, Condition, Entry, Facts, HIP_RUNTIME, PackageSet, Prefix,
    Role, Store, TOOLS, Target, Workshop, package_sets, users_sdk,
};

use super::Provision;
use crate::project::Project;

pub struct Supply<'a> {
    context: &'a Context,
    project: &'a Project,
    target: Target,
    rules: CompilerRules,
    /// For every feature and profile, so that choosing one never changes the lock.
    sets: Vec<PackageSet>,
    entry: Entry,
}

impl<'a> Supply<'a> {
    /// `extra` are dependencies to have besides those of the manifest.
    pub fn new(
        context: &'a Context,
        project: &'a Project,
        target: &Target,
        extra: &[Text],
    ) -> Result<Self> {
        let rules = CompilerRules::load(&project.recipes)?;
        let sets = package_sets(target, &rules)?;
        let mut supply =
            Self { context, project, target: target.clone(), rules, sets, entry: Entry::default() };
        let facts = target.declared_facts();
        let names = [
            supply.used(&|when| when.may_hold(&facts)),
            supply.asked_about(&facts),
            extra.to_vec(),
        ]
        .concat();
        for request in supply.catalog().closure(&names, &facts)? {
            supply.sets.extend(
                [request.package_set(&facts)?, request.test_package_set(&facts)?]
                    .into_iter()
                    .flatten(),
            );
        }
        Ok(supply)
    }

    pub fn catalog(&self) -> Catalog<'_> {
        Catalog {
            recipes: &self.project.recipes,
            project: &self.project.manifest,
            target: &self.target,
            takes_wheels: self.sets.iter().any(|set| set.wheels.is_some()),
        }
    }

    pub fn workshop<'w>(&'w self, prefixes: &'w [Prefix]) -> Workshop<'w> {
        Workshop {
            context: self.context,
            project: &self.project.root,
            recipes: &self.project.recipes,
            target: &self.target,
            rules: &self.rules,
            prefixes,
        }
    }

    /// The dependencies in use under the conditions that `keep` accepts.
    pub(super) fn used(&self, keep: &dyn Fn(&Condition) -> bool) -> Vec<Text> {
        let manifest = &self.project.manifest;
        let named =
            manifest.uses_where(keep).into_iter().filter(|name| !manifest.builds(name)).cloned();
        let runtimes = [(Language::Cuda, CUDA_RUNTIME), (Language::Hip, HIP_RUNTIME)];
        let implied = runtimes.into_iter().filter_map(|(language, runtime)| {
            Some(self.project.products_in(language, keep).first()?.0.with(runtime.to_owned()))
        });
        named.chain(implied).collect()
    }

    /// The dependencies whose version or presence the manifest's conditions turn on.
    pub(super) fn asked_about(&self, facts: &Facts) -> Vec<Text> {
        let conditions =
            self.project.manifest.conditions().into_iter().filter(|when| when.may_hold(facts));
        conditions
            .flat_map(Condition::subjects)
            .filter(|name| !TOOLS.contains(&name.as_str()))
            .cloned()
            .collect()
    }

    /// Brings the target's lock entry in line with the project. Returns how many sets it has.
    pub fn lock(&self, update: bool) -> Result<usize> {
        self.project.lock.refresh(self.context, &self.target, &self.sets, update)?;
        if let Some(twin) = self.target.twin() {
            Supply::new(self.context, self.project, &twin, &[])?.lock(update)?;
        }
        if let Some((tools, target)) = self.project.for_this_machine(&self.target)? {
            Supply::new(self.context, tools, &target, &[])?.lock(update)?;
        }
        Ok(self.sets.len())
    }

    /// Locks and installs one dependency, and no toolchain. `None` if it has no packages.
    pub fn fetch(mut self, name: &Text, facts: &Facts) -> Result<Option<Prefix>> {
        self.entry = self.project.lock.ensure(self.context, &self.target, &self.sets)?;
        let set = self.catalog().request(name, facts)?.package_set(facts)?;
        set.map(|set| self.prefix(&set, Provision::Install)).transpose()
    }

    /// Reads or completes the lock, and provides the toolchain's prefixes.
    pub fn toolchain(&mut self, provision: Provision) -> Result<Vec<Prefix>> {
        let lock = &self.project.lock;
        self.entry = match provision {
            Provision::Install => lock.ensure(self.context, &self.target, &self.sets)?,
            Provision::Assume => lock.entry(&self.target)?,
        };
        let (for_sysroot, tools): (Vec<&PackageSet>, Vec<&PackageSet>) = (self.sets.iter())
            .filter(|set| set.role == Role::Toolchain)
            .partition(|set| sysroot::SOURCES.contains(&set.name.as_str()));
        let own_sdk = !for_sysroot.is_empty() && users_sdk(&self.context.env)?.is_some();
        let mut prefixes: Vec<Prefix> =
            tools.iter().map(|set| self.prefix(set, provision)).collect::<Result<_>>()?;
        if let ([libcxx, sdk], false) = (&for_sysroot[..], own_sdk) {
            prefixes.push(self.sysroot(sdk, libcxx, provision)?);
        }
        prefixes.extend(self.workshop(&prefixes).backports(provision == Provision::Install)?);
        prefixes.extend(self.workshop(&prefixes).stand_ins(provision == Provision::Install)?);
        Ok(prefixes)
    }

    /// The generated stand-in for Apple's SDK. What it is made from is installed only to make it.
    fn sysroot(
        &self,
        sdk: &PackageSet,
        libcxx: &PackageSet,
        provision: Provision,
    ) -> Result<Prefix> {
        let store = Store::new(self.context);
        let packages =
            [sdk, libcxx].map(|set| self.entry.packages(set).unwrap_or_default()).concat();
        let mut contents = Fingerprint::default();
        contents
            .add(sysroot::REVISION.to_le_bytes())
            .add_all(packages.iter().map(|package| &package.sha256));
        let prefix = store.named(sysroot::PREFIX_NAME, &contents, packages);
        if provision == Provision::Install {
            store.fill(&prefix, || {
                let (sdk, libcxx) = (self.prefix(sdk, provision)?, self.prefix(libcxx, provision)?);
                self.context.observer.status("Generating", "a macOS sysroot");
                sysroot::generate(
                    &sysroot::Sources { sdk: &sdk.path, libcxx: &libcxx.path },
                    &prefix.path,
                )
            })?;
        }
        Ok(prefix)
    }

    pub(super) fn provide(
        &self,
        set: Option<PackageSet>,
        provision: Provision,
    ) -> Result<Option<(PackageSet, Prefix)>> {
        set.map(|set| self.prefix(&set, provision).map(|prefix| (set, prefix))).transpose()
    }

    fn prefix(&self, set: &PackageSet, provision: Provision) -> Result<Prefix> {
        let store = Store::new(self.context);
        let prefix = match (self.entry.packages(set), provision) {
            (Some(packages), _) => store.prefix(set, packages),
            (None, Provision::Assume) => store.prefix(set, &[]),
            // The probed facts led a recipe to packages that the declared ones did not.
            (None, Provision::Install) => {
                let others = self.sets.iter().filter(|other| other.name != set.name);
                let sets: Vec<PackageSet> = others.chain([set]).cloned().collect();
                let entry = self.project.lock.ensure(self.context, &self.target, &sets)?;
                store.prefix(set, entry.packages(set).unwrap_or_default())
            }
        };
        if provision == Provision::Install {
            store.install(set, &prefix)?;
        }
        Ok(prefix)
    }
}
