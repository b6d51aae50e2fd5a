//! One step for each source.

use std::collections::BTreeSet;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Located, Result};
use gpukiln_compilers::{CudaArch, Define, Flags, HipArch, Language, is_header};
use gpukiln_engine::Step;
use gpukiln_toolchains::device::DeviceCode;
use rustc_hash::FxHashSet;

use super::invocation::Invocation;
use super::kind::StepKind;
use super::product::{Interface, Object, Product};
use super::usage::runtimes;
use super::{Planner, for_each};
use crate::manifest::Settings;

/// A plan of this size takes about a gigabyte.
const MAX_STEPS: usize = 250_000;

/// Sources that are compiled alike.
pub struct Batch {
    pub sources: Vec<(Located<Utf8PathBuf>, Language)>,
    pub flags: Flags,
    /// The defines that `for-each` gives this batch.
    pub combination: Vec<Define>,
    /// Sorted.
    pub archs: Vec<CudaArch>,
    pub hip_archs: Vec<HipArch>,
    pub after: Arc<[Utf8PathBuf]>,
    is_group: bool,
}

impl Batch {
    pub fn code(&self, product: &Product) -> DeviceCode<'_> {
        DeviceCode {
            cuda_archs: &self.archs,
            hip_archs: &self.hip_archs,
            is_separable: product.is_separable(),
            has_lto: product.uses_device_lto(),
        }
    }
}

impl<'a> Planner<'a> {
    pub(super) fn plan_objects(
        &mut self,
        product: &Product,
        interface: &Interface,
    ) -> Result<Vec<Object>> {
        let folder = self.build_dir().join("obj").join(product.id());
        let (mut objects, kernels) = self.plan_kernels(product, interface)?;
        let mut names: FxHashSet<String> = objects
            .iter()
            .filter_map(|object| object.path.file_name())
            .map(str::to_lowercase)
            .collect();
        for (index, batch) in self.batches(product, interface, &kernels)?.iter().enumerate() {
            let combination: Vec<String> =
                batch.combination.iter().map(Define::to_string).collect();
            let combination = combination.join(" ");
            let mut invocations: [Option<Invocation<'_>>; 4] = Default::default();
            for (source, language) in &batch.sources {
                let invocation = match &mut invocations[*language as usize] {
                    Some(invocation) => invocation,
                    empty => empty.insert(self.object_invocation(product, batch, *language)?),
                };
                let name = object_name(source, &combination, index, &names);
                let (kind, path) =
                    (StepKind::Compile { product: product.id() }, folder.join(&name));
                let mut step = invocation.step(kind, &name, source, "-c", &path);
                if !combination.is_empty() {
                    step.subject = format!("{source} ({combination})");
                }
                self.plan.steps.push(Step {
                    after: batch.after.clone(),
                    origin: source.place.clone(),
                    ..step
                });
                names.insert(name.to_lowercase());
                let own_stem = source.file_stem().filter(|_| !batch.is_group).map(str::to_owned);
                let has_gcc_lto = invocation.has_gcc_lto();
                objects.push(Object { path, language: *language, has_gcc_lto, own_stem });
            }
        }
        Ok(objects)
    }

    fn object_invocation(
        &self,
        product: &Product,
        batch: &Batch,
        language: Language,
    ) -> Result<Invocation<'a>> {
        let compiler = self.setup.toolchain.device_compiler(language);
        let code = compiler.map(|compiler| compiler.render_code(&batch.code(product))).transpose();
        let code = code.map_err(|unable| product.refusal(unable))?;
        Ok(self.invocation(&batch.flags, language).with_args(code.unwrap_or_default()))
    }

    /// The GPU architectures of a product or of one of its groups, sorted.
    pub(super) fn archs(
        &self,
        product: &Product,
        group: Option<&Settings>,
    ) -> Result<Vec<CudaArch>> {
        let of_group = group.and_then(|group| group.cuda_archs.as_ref());
        if let Some(archs) = of_group.filter(|_| product.is_separable()) {
            return Err(archs
                .error(format!(
                    "{} is device-linked, so it has one list of `cuda-archs`",
                    product.id()
                ))
                .hint("move this group's sources to a library of their own"));
        }
        let Some(own) = of_group.or(product.settings.cuda_archs.as_ref()) else {
            return Ok(self.setup.archs.clone());
        };
        Ok(own.iter().map(|arch| **arch).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn hip_archs(&self, product: &Product, group: Option<&Settings>) -> Vec<HipArch> {
        let own =
            group.and_then(|it| it.hip_archs.as_ref()).or(product.settings.hip_archs.as_ref());
        let sorted = own.map(|own| BTreeSet::from_iter(own.iter().map(|arch| arch.value.clone())));
        sorted.map_or_else(|| self.setup.hip_archs.clone(), Vec::from_iter)
    }

    /// The product's own sources and those of its groups, once for each combination of defines.
    pub(super) fn batches(
        &self,
        product: &Product,
        interface: &Interface,
        private: &Interface,
    ) -> Result<Vec<Batch>> {
        let settings = &product.settings;
        let grouped = product
            .groups
            .iter()
            .map(|group| self.sources_of(product, group))
            .collect::<Result<Vec<_>>>()?;
        let mut own = self.sources_of(product, settings)?;
        let claimed: FxHashSet<&str> =
            grouped.iter().flatten().map(|(source, _)| source.as_str()).collect();
        own.retain(|(source, _)| !claimed.contains(source.as_str()));
        let languages = own.iter().chain(grouped.iter().flatten()).map(|(_, language)| *language);
        let runtimes = runtimes(languages);

        let lists = [(settings, &own)].into_iter().chain(product.groups.iter().zip(&grouped));
        let mut compiles = self.plan.steps.len();
        for (settings, sources) in lists {
            compiles += for_each::count(&settings.for_each)? * sources.len().max(1);
        }
        if compiles > MAX_STEPS {
            return Err(product
                .name
                .error(format!("with {}, the build has more than {MAX_STEPS} steps", product.id()))
                .hint("shorten the lists of `for-each`, or build in several projects"));
        }

        let generated = if product.is_tool { &self.generated_early } else { &self.generated };
        let mut common = Interface {
            dependencies: Default::default(),
            flags: self.base_flags(),
            staged: self.part_variables.for_compiles(settings),
        };
        common.flags.add(&self.flags_of(settings)?);
        common.add(private);
        if !generated.is_empty() {
            common.flags.includes.insert(self.sources.dir.clone());
            common.flags.forced_includes.extend(self.checks_header.clone());
        }
        common.add(interface);
        common.add(&self.interface_of(&settings.uses));
        common.add(&self.interface_of(&runtimes));

        let mut batches = Vec::new();
        for (sources, group) in std::iter::once((own, None))
            .chain(grouped.into_iter().zip(product.groups.iter().map(Some)))
        {
            let mut sum = common.clone();
            if let Some(group) = group {
                sum.flags.add(&self.flags_of(group)?);
                sum.staged.extend(self.part_variables.for_compiles(group));
                sum.add(&self.interface_of(&group.uses));
            }
            let after: Arc<[Utf8PathBuf]> = generated.iter().cloned().chain(sum.staged).collect();
            let tables = &group.unwrap_or(settings).for_each;
            for combination in for_each::combinations(&self.scope, tables)? {
                let mut flags = sum.flags.clone();
                // They come last, and so win.
                flags.defines.retain(|define| !combination.contains(define));
                flags.defines.extend(combination.iter().cloned());
                batches.push(Batch {
                    sources: sources.clone(),
                    flags,
                    combination,
                    archs: self.archs(product, group)?,
                    hip_archs: self.hip_archs(product, group),
                    after: after.clone(),
                    is_group: group.is_some(),
                });
            }
        }
        Ok(batches)
    }

    fn sources_of(
        &self,
        product: &Product,
        settings: &Settings,
    ) -> Result<Vec<(Located<Utf8PathBuf>, Language)>> {
        let exclude = [&product.settings.exclude[..], &settings.exclude].concat();
        let forced = settings.language.or(product.settings.language);
        let mut sources = Vec::new();
        for file in self.sources.files(&self.scope, &settings.sources, &exclude)? {
            match forced.or_else(|| product.kind.language_of(&file)) {
                _ if is_header(&file) => {}
                Some(language) => sources.push((file, language)),
                None => {
                    return Err(file
                        .error(format!("{file} is not C, C++, CUDA or HIP by its name"))
                        .hint(
                            "narrow the pattern, `exclude` the file, or say which `language` it \
                             is; OpenCL goes under `kernels`",
                        ));
                }
            }
        }
        Ok(sources)
    }

    fn flags_of(&self, settings: &Settings) -> Result<Flags> {
        let standard = |is_cxx| {
            settings
                .std
                .iter()
                .rfind(|standard| standard.is_cxx == is_cxx)
                .map(|standard| **standard)
        };
        Ok(Flags {
            defines: self.scope.parse_all(&settings.defines)?.into_iter().collect(),
            includes: settings
                .include
                .iter()
                .map(|folder| self.sources.folder(&self.scope, folder))
                .collect::<Result<_>>()?,
            pic: settings.pic,
            c_standard: standard(false),
            cxx_standard: standard(true),
            c: self.scope.expand_all(&settings.cflags)?,
            cxx: self.scope.expand_all(&settings.cxxflags)?,
            cuda: self.scope.expand_all(&settings.cudaflags)?,
            hip: self.scope.expand_all(&settings.hipflags)?,
            ..Flags::default()
        })
    }
}

/// An archive knows its members by name alone, and a Mac's disk ignores case. So a name that is
/// `taken`, in lower case, gets a hash.
fn object_name(
    source: &Utf8Path,
    combination: &str,
    batch: usize,
    taken: &FxHashSet<String>,
) -> String {
    let file_name = source.file_name().unwrap_or_default();
    let hashed = |salt: usize| {
        let hash = Fingerprint::default()
            .add_all([source.as_str(), combination, &salt.to_string()])
            .short();
        format!("{file_name}.{}.o", &hash[..8])
    };
    let plain = combination.is_empty().then(|| format!("{file_name}.o"));
    let mut names = plain.into_iter().chain(std::iter::once_with(|| hashed(0)));
    names.find(|name| !taken.contains(&name.to_lowercase())).unwrap_or_else(|| hashed(batch + 1))
}
