//! Steps that only device code has: the device link, and PTX, cubin and fatbin files as products.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Result;
use gpukiln_compilers::{Code, CudaArch, Flags, Language, Link, ask, last_mentions, render};
use gpukiln_engine::{Action, Command, Step};
use gpukiln_toolchains::CUDA_RUNTIME;
use indexmap::IndexSet;

use super::kind::{PlannedStep, StepKind};
use super::part_users::Stamps;
use super::product::{Built, Interface, Object, Product};
use super::usage::Linked;
use super::{Content, Planner};
use crate::manifest::Form;

impl Planner<'_> {
    /// The step that links the relocatable device code of `objects`, of the static libraries in
    /// `linked` and of their `libs`, if there is any. Its object registers all of that code, so the
    /// host linker has no reason to take the one that each archive carries for other builds.
    pub(super) fn device_link(
        &self,
        built: &Built,
        objects: &[&Object],
        linked: &[Linked<'_>],
        name: &str,
    ) -> Result<Option<PlannedStep>> {
        let Some(cuda) = &self.setup.toolchain.cuda else { return Ok(None) };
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
            return Ok(None);
        }
        let (prebuilt, mut stamps) = self.prebuilt_device_code(product, linked)?;
        if inputs.is_empty() && prebuilt.is_empty() {
            return Ok(None);
        }

        let output =
            self.build_dir().join("obj").join(product.id()).join(format!("{name}.device-link.o"));
        let mut flags = Flags {
            cuda: self.base_flags().cuda,
            host: self.renames(&IndexSet::new(), Language::Cuda),
            // It defines a function for each object, which is nothing for a library to export.
            cxx: vec!["-fvisibility=hidden".into()],
            ..Flags::default()
        };
        flags.cuda.extend(self.scope.expand_all(&product.settings.cudaflags)?);
        let mut args = render::for_nvcc(
            &flags,
            self.setup.facts.profile,
            &toolchain.cxx.path,
            &toolchain.cxx.args,
        );
        args.extend(render::gencodes(&self.archs(product, None)?, false));
        args.extend(
            separable
                .iter()
                .any(|(product, _)| product.uses_device_lto())
                .then(|| "-dlto".to_owned()),
        );
        args.push("-dlink".into());
        args.extend(inputs.iter().map(|input| render::operand(input)));
        args.extend(prebuilt.iter().flat_map(render::link));
        args.extend(["-o".to_owned(), output.to_string()]);
        inputs.extend(prebuilt.iter().filter_map(Link::file).cloned());
        stamps.extend(self.part_variables.named_in(&product.settings.cudaflags));
        self.wait_for(&stamps, &mut inputs);
        let action = Action::Run(Command {
            reads: ask::COMPILER,
            ..Command::new(&cuda.nvcc, args, &toolchain.env)
        });
        let step = StepKind::DeviceLink { product: product.id() }.step(
            name,
            format!("device code of {name}"),
            action,
        );
        Ok(Some(Step {
            inputs,
            outputs: vec![output],
            estimate: 2_000,
            origin: product.name.place.clone(),
            ..step
        }))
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
            for (source, _) in &batch.sources {
                let stem = product
                    .settings
                    .output_name
                    .as_ref()
                    .map_or(source.file_stem().unwrap_or_default(), |_| &product.stem);
                for (form, suffix, mut args) in device_files(product, &batch.archs) {
                    let name = format!("{stem}{values}{suffix}.{form}");
                    let output = self.build_dir().join(&folder).join(&name);
                    args.extend(product.is_separable().then(|| "-rdc=true".to_owned()));
                    let invocation = self.invocation(&batch.flags, Language::Cuda).with_args(args);
                    let step = invocation.step(
                        StepKind::Compile { product: product.id() },
                        &name,
                        source,
                        &format!("-{form}"),
                        &output,
                    );
                    self.plan.steps.push(Step {
                        subject: format!("{source} to {name}"),
                        after: batch.after.clone(),
                        origin: source.place.clone(),
                        ..step
                    });
                    self.plan.goals.push(output.clone());
                    if product.is_installed() {
                        self.install(folder.join(name), Content::File(output), &source.place)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// For each file that one source gives: its form, what its name ends in, and nvcc's arguments.
fn device_files(product: &Product, archs: &[CudaArch]) -> Vec<(Form, String, Vec<String>)> {
    let single = |form, name: String| (form, format!(".{name}"), vec![format!("-arch={name}")]);
    let ptx = archs.iter().map(|arch| single(Form::Ptx, format!("compute_{}", arch.name())));
    let cubins = archs
        .iter()
        .filter(|arch| arch.code != Code::Virtual)
        .map(|arch| single(Form::Cubin, format!("sm_{}", arch.name())));
    let fatbin = (Form::Fatbin, String::new(), render::gencodes(archs, product.uses_device_lto()));
    let mut files: Vec<_> =
        ptx.chain(cubins).chain([fatbin]).filter(|(form, ..)| product.has_form(*form)).collect();
    files.dedup();
    files
}
