//! Steps that only device code has: the device link, and PTX, cubin and fatbin files as products.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Located, Result};
use gpukiln_compilers::{Code, CudaArch, Flags, Language, Link, last_mentions};
use gpukiln_engine::{Action, Step};
use gpukiln_toolchains::CUDA_RUNTIME;
use gpukiln_toolchains::device::{DeviceCode, DeviceFile, DeviceLink, Making};
use indexmap::IndexSet;

use super::compile::Batch;
use super::kind::{PlannedStep, StepKind};
use super::part_users::Stamps;
use super::product::{Built, Interface, Object, Product};
use super::usage::Linked;
use super::{Content, Planner};
use crate::manifest::Form;

impl Planner<'_> {
    /// The steps that link the relocatable device code of `objects`, of the static libraries in
    /// `linked` and of their `libs`, if there is any. The last one's object registers all of that code, so the
    /// host linker has no reason to take the one that each archive carries for other builds.
    pub(super) fn device_link(
        &self,
        built: &Built,
        objects: &[&Object],
        linked: &[Linked<'_>],
        name: &str,
    ) -> Result<Vec<PlannedStep>> {
        let Some(cuda) = &self.setup.toolchain.cuda else { return Ok(vec![]) };
        let (product, toolchain) = (&built.product, &self.setup.toolchain);
        let statics = linked.iter().filter_map(|linked| match linked {
            Linked::Static(library) => Some((&library.product, library.objects.iter().collect())),
            _ => None,
        });
        let separable: Vec<(&Product, Vec<&Object>)> = std::iter::once((product, objects.to_vec()))
            .chain(statics)
            .filter(|(product, _)| product.is_separable())
            .collect();
        let relocatable = separable
            .iter()
            .flat_map(|(_, objects)| objects)
            .filter(|object| object.language == Language::Cuda);
        let mut inputs: Vec<Utf8PathBuf> = relocatable.map(|object| object.path.clone()).collect();
        if separable.is_empty() || self.setup.archs.is_empty() {
            return Ok(vec![]);
        }
        let (prebuilt, mut stamps) = self.prebuilt_device_code(product, linked)?;
        if inputs.is_empty() && prebuilt.is_empty() {
            return Ok(vec![]);
        }

        let output =
            self.build_dir().join("obj").join(product.id()).join(format!("{name}.device-link.o"));
        let Flags { opt_level, debug, cuda: cudaflags, .. } = self.base_flags();
        let mut flags = Flags {
            opt_level,
            debug,
            cuda: cudaflags,
            host: self.renames(&IndexSet::new(), Language::Cuda),
            // It defines a function for each object, which is nothing for a library to export.
            cxx: vec!["-fvisibility=hidden".into()],
            ..Flags::default()
        };
        flags.cuda.extend(self.scope.expand_all(&product.settings.cudaflags)?);
        let link = DeviceLink {
            flags: &flags,
            profile: self.setup.facts.profile.base,
            code: DeviceCode {
                cuda_archs: &self.archs(product, None)?,
                has_lto: separable.iter().any(|(product, _)| product.uses_device_lto()),
                ..DeviceCode::default()
            },
            objects: &inputs,
            libraries: &prebuilt,
            output: &output,
            env: &toolchain.env,
        };
        let jobs = cuda.compiler.device_link(&link);
        inputs.extend(prebuilt.iter().filter_map(Link::file).cloned());
        stamps.extend(self.part_variables.named_in(&product.settings.cudaflags));
        self.wait_for(&stamps, &mut inputs);
        let steps = jobs.into_iter().map(|job| {
            let name = format!("{name} {}", job.name);
            let (kind, name) = (StepKind::DeviceLink { product: product.id() }, name.trim_end());
            Step {
                inputs: job.inputs.unwrap_or_else(|| inputs.clone()),
                outputs: job.outputs,
                estimate: 2_000,
                origin: product.name.place.clone(),
                ..kind.step(name, format!("device code of {name}"), Action::Run(job.command))
            }
        });
        Ok(steps.collect())
    }

    /// What a link takes ready-made and may hold relocatable device code, and the parts that make it.
    fn prebuilt_device_code(
        &self,
        product: &Product,
        linked: &[Linked<'_>],
    ) -> Result<(Vec<Link>, Stamps)> {
        let (mut links, mut stamps, mut products) = (Vec::new(), Stamps::new(), vec![product]);
        let is_static =
            |link: &Link| link.file().is_some_and(|it| matches!(it.extension(), Some("a" | "o")));
        for item in linked {
            match item {
                Linked::Static(library) => products.push(&library.product),
                Linked::Shared(_) => {}
                Linked::Dependency(_) if item.name() == CUDA_RUNTIME => {}
                Linked::Dependency(used) => {
                    match self.parts.iter().find(|it| it.name == used.request.name) {
                        Some(part) if part.has(Language::Cuda) => {
                            links.extend(part.libraries(&self.scope)?);
                            stamps.insert(part.stamp());
                        }
                        _ => links.extend(used.links.iter().filter(|it| is_static(it)).cloned()),
                    }
                }
            }
        }
        for Product { settings, .. } in products {
            let ldflags = self.scope.expand_all(&settings.ldflags)?;
            links
                .extend(self.libs(&settings.libs, &ldflags, linked)?.into_iter().filter(is_static));
            stamps.extend(self.part_variables.for_links(settings));
        }
        Ok((last_mentions(&links, |_| false), stamps))
    }

    /// `[device.*]`.
    pub(super) fn plan_device_code(&mut self, product: &Product) -> Result<()> {
        let interface = self.plan_interface(product)?;
        let folder = Utf8Path::new("share").join(self.project.manifest.project.name.as_str());
        for batch in self.batches(product, &interface, &Interface::default())? {
            let values: String = batch
                .combination
                .iter()
                .flat_map(|define| &define.value)
                .map(|value| format!("-{}", value.replace(|c: char| !c.is_alphanumeric(), "_")))
                .collect();
            for (source, language) in &batch.sources {
                let stem = product
                    .settings
                    .output_name
                    .as_ref()
                    .map_or(source.file_stem().unwrap_or_default(), |_| &product.stem);
                let unit = Unit { product, batch: &batch, source, language: *language };
                for file in device_files(product, &batch.archs, *language) {
                    let name = format!("{stem}{values}{}", file.ending());
                    let output = self.build_dir().join(&folder).join(&name);
                    self.plan_device_file(&unit, file, &name, &output)?;
                    self.plan.goals.push(output.clone());
                    self.plan.loaded.push(output.clone());
                    if product.is_installed() {
                        self.install(folder.join(name), Content::File(output), &source.place)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn plan_device_file(
        &mut self,
        unit: &Unit<'_>,
        file: DeviceFile,
        name: &str,
        output: &Utf8Path,
    ) -> Result<()> {
        let (Unit { product, batch, source, language }, toolchain) = (*unit, &self.setup.toolchain);
        let compiler = toolchain.device_compiler(language).ok_or_else(|| {
            source
                .error(format!("{source} is {language}, which has no device code"))
                .hint("remove `language`")
        })?;
        let step =
            match compiler.making(file, &batch.code(product)).map_err(|it| product.refusal(it))? {
                Making::Compile { args, mode } => {
                    let kind = StepKind::Compile { product: product.id() };
                    self.invocation(&batch.flags, language)
                        .with_args(args)
                        .step(kind, name, source, mode, output)
                }
                Making::Pack(files, packer) => {
                    let mut parts = Vec::new();
                    for file in files {
                        let name = format!("{name}{}", file.ending());
                        let path = self.build_dir().join("obj").join(product.id()).join(&name);
                        if parts.iter().all(|(_, known)| *known != path) {
                            self.plan_device_file(unit, file, &name, &path)?;
                            parts.push((file, path));
                        }
                    }
                    let action = Action::Run(packer.pack(&parts, output, &toolchain.env));
                    Step {
                        inputs: parts.into_iter().map(|(_, path)| path).collect(),
                        outputs: vec![output.to_owned()],
                        ..StepKind::Pack { product: product.id() }.step(name, name, action)
                    }
                }
            };
        self.plan.steps.push(Step {
            subject: format!("{source} to {name}"),
            after: batch.after.clone(),
            origin: source.place.clone(),
            ..step
        });
        Ok(())
    }
}

/// One source of a `[device.*]` table, with one set of flags.
#[derive(Clone, Copy)]
struct Unit<'a> {
    product: &'a Product,
    batch: &'a Batch,
    source: &'a Located<Utf8PathBuf>,
    language: Language,
}

/// The files that one source gives.
fn device_files(product: &Product, archs: &[CudaArch], language: Language) -> Vec<DeviceFile> {
    // HIP's compiler says why it has no such file.
    let any = [CudaArch { number: 0, suffix: None, code: Code::Default }];
    let archs = if language == Language::Hip { &any } else { archs };
    let ptx = archs.iter().map(|&arch| (Form::Ptx, DeviceFile::Ptx(arch)));
    let real = archs.iter().filter(|arch| arch.code != Code::Virtual);
    let cubins = real.map(|&arch| (Form::Cubin, DeviceFile::Cubin(arch)));
    let all = ptx.chain(cubins).chain([(Form::Fatbin, DeviceFile::Fatbin)]);
    let mut files =
        Vec::from_iter(all.filter(|(form, _)| product.has_form(*form)).map(|(_, file)| file));
    files.dedup_by_key(|file| file.ending());
    files
}
