//! Shared libraries, modules, programs and tests.

mod macho;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Os, Result};
use gpukiln_compilers::options::{Line, Program, Role};
use gpukiln_compilers::render::{self, words};
use gpukiln_compilers::{Language, Link, Linkage, ask, find_library, last_mentions, lto};
use gpukiln_engine::{Action, Command, Step};
use gpukiln_toolchains::CUDA_RUNTIME;
use indexmap::IndexSet;

use super::kind::StepKind;
use super::product::{Built, Object, Product};
use super::usage::{Linked, has_cxx};
use super::{Content, Planner};
use crate::guards::NeedsPic;
use crate::loading::run_paths;
use crate::manifest::Kind;

#[derive(Clone, Copy)]
enum Image<'a> {
    Shared { soname: &'a str },
    Module,
    Program,
}

impl Planner<'_> {
    /// A library's shared form with its links, and its module form.
    pub(super) fn plan_shared(&mut self, built: &Built) -> Result<()> {
        let (product, objects) = (&built.product, built.objects.iter().collect::<Vec<_>>());
        if let Some(module) = &product.module {
            self.plan_image(built, &objects, Image::Module, module, "lib")?;
            self.plan.loaded.push(module.clone());
        }
        let Some(names) = &product.shared else { return Ok(()) };
        let file_name = |path: &Utf8Path| path.file_name().unwrap_or_default().to_owned();
        self.plan_image(
            built,
            &objects,
            Image::Shared { soname: &file_name(&names.soname) },
            &names.file,
            "lib",
        )?;
        for (link, target) in [(&names.soname, &names.file), (&names.plain, &names.soname)]
            .into_iter()
            .filter(|(link, target)| link != target)
        {
            let step =
                StepKind::LibraryName.step(&file_name(link), file_name(link), Action::Symlink);
            self.plan.steps.push(Step {
                inputs: vec![target.clone()],
                outputs: vec![link.clone()],
                origin: product.name.place.clone(),
                ..step
            });
            self.plan.goals.push(link.clone());
            if product.is_installed() {
                self.install(
                    Utf8Path::new("lib").join(file_name(link)),
                    Content::Link(file_name(target)),
                    &product.name.place,
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn plan_programs(&mut self, built: &Built) -> Result<()> {
        let (product, settings) = (&built.product, &built.product.settings);
        if built.objects.is_empty() {
            return Err(product
                .name
                .error(format!("{} has no sources in this build", product.id()))
                .hint("add `sources`, or leave it out of this build with a `when`"));
        }
        let per_source = settings.per_source == Some(true);
        let programs: Vec<(&String, Vec<&Object>)> = match per_source {
            false => vec![(&product.stem, built.objects.iter().collect())],
            true => {
                let common = built.objects.iter().filter(|object| object.own_stem.is_none());
                let own = built
                    .objects
                    .iter()
                    .filter_map(|object| Some((object.own_stem.as_ref()?, object)));
                own.map(|(stem, object)| {
                    (stem, std::iter::once(object).chain(common.clone()).collect())
                })
                .collect()
            }
        };
        for (stem, objects) in programs {
            if matches!(stem.as_str(), "." | "..") {
                let message = format!("a source of {} would make a program `{stem}`", product.id());
                return Err(product.name.error(message).hint("rename that file, or `exclude` it"));
            }
            let program = self.program_path(product, stem);
            self.plan_image(built, &objects, Image::Program, &program, "bin")?;
            if product.kind == Kind::Test {
                self.plan_test(built, if per_source { stem } else { &product.name }, program)?;
            }
        }
        Ok(())
    }

    fn plan_image(
        &mut self,
        built: &Built,
        objects: &[&Object],
        image: Image<'_>,
        output: &Utf8Path,
        folder: &str,
    ) -> Result<()> {
        let (product, toolchain) = (&built.product, &self.setup.toolchain);
        let name = output.file_name().unwrap_or_default();
        let script = self.plan_version_script(product)?;
        let linked = self.linked(built, product.settings.link.unwrap_or(Linkage::Shared));
        let device_link = self.device_link(built, objects, &linked, name)?;
        let mut inputs: Vec<Utf8PathBuf> =
            objects.iter().map(|object| object.path.clone()).collect();
        inputs.extend(device_link.last().map(|step| step.outputs[0].clone()));

        let ldflags = self.scope.expand_all(&product.settings.ldflags)?;
        let mut links = self.libs(&product.settings.libs, &ldflags, &linked)?;
        links.extend(self.device_runtime(built));
        links.extend(self.links_of(&linked, false)?);

        let mut args = self.image_flags(image);
        args.extend(["-o".to_owned(), output.to_string()]);
        args.extend(inputs.iter().map(|input| render::operand(input)));
        if let Some((file, words)) = script {
            args.extend(words);
            inputs.push(file);
        }
        args.extend_from_slice(&ldflags);
        args.extend(links.iter().flat_map(render::link));
        args.extend(self.base_link_flags());
        args.extend(self.object_prefix_flags());

        // What shared libraries need in turn is not linked, but GNU ld wants to see it.
        let (mut indirect, after) = (IndexSet::new(), Vec::from_iter(built.below.sonames.clone()));
        let mut stamps = self.part_variables.for_links(&product.settings);
        for dependency in built.below.dependencies.iter().map(|it| &self.setup.dependencies[it]) {
            indirect.extend(dependency.lib_dirs.iter().cloned());
            stamps.extend(self.stamps_among(&[dependency]));
        }
        indirect.extend((!after.is_empty()).then(|| self.build_dir().join("lib")));
        if self.setup.facts.platform.os == Os::Linux {
            args.extend(
                indirect.iter().flat_map(|dir| render::to_linker("-rpath-link", dir.as_str())),
            );
        }
        inputs.extend(self.link_inputs(&args, &links, &ldflags));
        inputs.extend(self.frameworks(product, &args)?);
        for item in &linked {
            if let Linked::Static(library) = item {
                stamps.extend(self.part_variables.for_links(&library.product.settings));
            }
        }
        self.wait_for(&stamps, &mut inputs);

        let statics = linked.iter().flat_map(Linked::static_objects);
        let mut all_objects = objects.iter().copied().chain(statics);
        let is_cxx = has_cxx(all_objects.clone());
        let driver = if is_cxx { &toolchain.cxx } else { &toolchain.cc };
        let mut command = Command {
            reads: ask::COMPILER,
            guards: vec![Arc::new(NeedsPic)],
            ..Command::new(driver, args, &toolchain.env)
        };
        if all_objects.any(|object| object.has_gcc_lto) {
            lto::make_reproducible(&mut command, name);
        }
        let step = StepKind::Link { product: product.id() }.step(name, name, Action::Run(command));
        self.plan.steps.extend(device_link);
        self.plan.steps.push(Step {
            inputs: inputs.clone(),
            after: after.into(),
            outputs: vec![output.to_owned()],
            estimate: 200,
            origin: product.name.place.clone(),
            ..step
        });
        if product.kind != Kind::Test {
            self.plan.goals.push(output.to_owned());
        }
        if product.is_installed() {
            let installed = Utf8Path::new(folder).join(name);
            self.plan_dsym(product, output, &inputs, &installed)?;
            self.install(installed, Content::Binary(output.to_owned()), &product.name.place)?;
        }
        Ok(())
    }

    /// The file that says what a product exports, and the words that hand it to the linker.
    fn plan_version_script(
        &mut self,
        product: &Product,
    ) -> Result<Option<(Utf8PathBuf, Vec<String>)>> {
        let Some(key) = &product.settings.version_script else { return Ok(None) };
        let script = self.sources.matches(&self.sources.pattern(&self.scope, key)?, key)?.remove(0);
        Ok(Some(match self.setup.facts.platform.os {
            Os::Linux => (script.clone(), render::to_linker("--version-script", script.as_str())),
            Os::Macos => {
                let exports = self.plan_exports(product, script);
                (exports.clone(), vec![format!("@{exports}")])
            }
        }))
    }

    /// What makes it this kind of file, and lets it find the libraries beside it wherever it lies.
    fn image_flags(&self, image: Image<'_>) -> Vec<String> {
        let to_lib = if matches!(image, Image::Program) { "/../lib" } else { "" };
        let os = self.setup.facts.platform.os;
        let mut flags = match (os, image) {
            (Os::Linux, Image::Shared { soname }) => {
                words(["-shared", &format!("-Wl,-soname,{soname}")])
            }
            (Os::Linux, Image::Module) => words(["-shared"]),
            (Os::Macos, Image::Shared { soname }) => self.dylib_flags(soname),
            (Os::Macos, Image::Module) => words(["-bundle", "-Wl,-undefined,dynamic_lookup"]),
            (_, Image::Program) => vec![],
        };
        flags.push(format!("-Wl,-rpath,{}{to_lib}", run_paths::origin(os)));
        flags
    }

    /// What the toolchain, the target and the fixes give every link.
    pub(super) fn base_link_flags(&self) -> Vec<String> {
        [self.setup.target_link_flags(), self.setup.ambient("LDFLAGS")].concat()
    }

    /// The link line for `linked`. For other builds (`exported`), only what is installed is named.
    pub(super) fn links_of(&self, linked: &[Linked<'_>], exported: bool) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        for item in linked {
            match item {
                Linked::Dependency(dependency) => links.extend_from_slice(&dependency.links),
                Linked::Shared(library) => links.extend(
                    library.product.shared.iter().map(|names| Link::File(names.plain.clone())),
                ),
                Linked::Static(library) => {
                    let (product, settings) = (&library.product, &library.product.settings);
                    // All of an archive is its objects, on any linker and without its device link.
                    if settings.whole_archive == Some(true) && !exported {
                        links.extend(
                            library.objects.iter().map(|object| Link::File(object.path.clone())),
                        );
                    } else if !library.objects.is_empty() && (product.is_installed() || !exported) {
                        links.extend(product.archive.clone().map(Link::File));
                    }
                    // Its options for the linker itself are about its own shared form.
                    let ldflags = self.scope.expand_all(&settings.ldflags)?;
                    let passed_on = ldflags.iter().enumerate().filter(|(index, flag)| {
                        !flag.starts_with("-Wl,")
                            && *flag != "-Xlinker"
                            && ldflags[..*index].last().is_none_or(|before| before != "-Xlinker")
                    });
                    links.extend(passed_on.map(|(_, flag)| Link::Flag(flag.clone())));
                    links.extend(self.libs(&settings.libs, &ldflags, linked)?);
                    links.extend(self.device_runtime(library));
                }
            }
        }
        Ok(last_mentions(&links, |link| matches!(link, Link::Flag(_))))
    }

    /// What separable code needs in order to launch kernels from kernels.
    fn device_runtime(&self, built: &Built) -> Option<Link> {
        let runtime = self.setup.dependencies.get(CUDA_RUNTIME)?;
        let dirs = runtime.lib_dirs.iter().chain(&self.setup.toolchain.cxx.library_dirs);
        let is_needed = built.product.is_separable()
            && built.objects.iter().any(|it| it.language == Language::Cuda);
        is_needed
            .then(|| {
                find_library("cudadevrt", dirs, self.setup.facts.platform.os, Linkage::Static)
            })?
            .map(Link::File)
    }

    /// The libraries and scripts that a link is known to read, and that a Makefile must list. The
    /// runner learns the rest when the link runs.
    pub(super) fn link_inputs(
        &self,
        args: &[String],
        links: &[Link],
        ldflags: &[String],
    ) -> Vec<Utf8PathBuf> {
        let roots = &self.plan.roots;
        let options = args.iter().map(String::as_str).filter(|arg| !arg.ends_with(".o"));
        let line = Line::parse(Program::Gcc, options, &roots.project);
        let dirs: Vec<Utf8PathBuf> = line
            .values(Role::LibraryDir)
            .map(|dir| roots.absolute(dir))
            .chain(self.setup.toolchain.cc.library_dirs.iter().cloned())
            .collect();
        let by_name = line.values(Role::Library).flat_map(|name| {
            [Linkage::Shared, Linkage::Static]
                .map(|linkage| find_library(name, &dirs, self.setup.facts.platform.os, linkage))
        });
        let by_path = links.iter().flat_map(|link| match link {
            Link::File(path) => vec![path.clone()],
            Link::Flag(flag) => self.files_named_in(std::slice::from_ref(flag)),
            _ => vec![],
        });
        let all = by_path.chain(by_name.flatten()).chain(self.files_named_in(ldflags));
        all.filter(|path| !roots.is_immutable(path)).collect::<IndexSet<_>>().into_iter().collect()
    }
}
