//! What a link for macOS needs that one for Linux does not.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, Version};
use gpukiln_compilers::options::{Line, Program};
use gpukiln_compilers::render;
use gpukiln_engine::{Action, Command, Step};
use gpukiln_toolchains::apple::sysroot;

use crate::plan::product::Product;
use crate::plan::{Content, Planner, StepKind};
use crate::tasks::Translate;

impl Planner<'_> {
    pub(super) fn dylib_flags(&self, soname: &str) -> Vec<String> {
        let version = Version::leading(self.project.manifest.project.version())
            .unwrap_or_else(|| Version::new(&[0]));
        // The three numbers share 32 bits, and the linker refuses one that is too large.
        let major = version.major().min(0xffff);
        let current =
            format!("{major}.{}.{}", version.minor().min(0xff), version.patch().min(0xff));
        let (name, compatible) = (format!("@rpath/{soname}"), format!("{major}.0.0"));
        let options = [
            ("-install_name", name),
            ("-compatibility_version", compatible),
            ("-current_version", current),
        ];
        let options = options.into_iter().flat_map(|(option, value)| [option.to_owned(), value]);
        ["-dynamiclib".to_owned()].into_iter().chain(options).collect()
    }

    /// A linked file names the objects that hold its debug information. This keeps the build
    /// folder out of those names.
    pub(super) fn object_prefix_flags(&self) -> Vec<String> {
        let folder = format!("{}/", self.plan.roots.absolute(self.build_dir()));
        let option = self.setup.toolchain.object_prefix.iter();
        option.flat_map(|option| render::to_linker(option, &folder)).collect()
    }

    /// Plans the response file that stands for a version script.
    pub(super) fn plan_exports(&mut self, product: &Product, script: Utf8PathBuf) -> Utf8PathBuf {
        let file = self.build_dir().join("exports").join(product.id());
        if !self.plan.steps.iter().any(|step| step.outputs.contains(&file)) {
            let action = Action::Task(std::sync::Arc::new(Translate));
            let step =
                StepKind::Exports { product: product.id() }.step("", script.as_str(), action);
            let origin = product.settings.version_script.as_ref().and_then(|key| key.place.clone());
            self.plan.steps.push(Step {
                inputs: vec![script],
                outputs: vec![file.clone()],
                origin,
                ..step
            });
        }
        file
    }

    /// The stubs of the frameworks that a link names. The generated sysroot has only one, so a
    /// project that needs another is told before any source fails to find its headers.
    pub(super) fn frameworks(
        &self,
        product: &Product,
        args: &[String],
    ) -> Result<Vec<Utf8PathBuf>> {
        let toolchain = &self.setup.toolchain;
        let sdk = toolchain.apple.as_ref().and_then(|apple| apple.sdk.as_ref());
        let Some(sdk) = sdk.filter(|_| toolchain.is_present) else { return Ok(vec![]) };
        let line = Line::of(Program::Gcc, args, &self.plan.roots.project);
        let own = line.named(&["-F"]).map(|folder| self.plan.roots.absolute(folder));
        let folders: Vec<_> = own.chain([sdk.join("System/Library/Frameworks")]).collect();
        let is_generated =
            toolchain.prefixes.iter().any(|prefix| prefix.name == sysroot::PREFIX_NAME);

        let mut stubs = Vec::new();
        for name in line.named(&["-framework", "-weak_framework"]) {
            let mut candidates = folders.iter().flat_map(|folder| {
                ["", ".tbd"].map(|end| folder.join(format!("{name}.framework/{name}{end}")))
            });
            match candidates.find(|file| file.is_file()) {
                Some(stub) => stubs.push(stub),
                None if is_generated => {
                    return Err(Error::unavailable(format!(
                        "{} links the framework {name}, and the cross toolchain has only OpenCL",
                        product.id()
                    ))
                    .at(&product.name.place)
                    .hint("set SDKROOT to a macOS SDK of your own, or build on a Mac"));
                }
                None => {}
            }
        }
        stubs.retain(|stub| !self.plan.roots.is_immutable(stub));
        Ok(stubs)
    }

    /// Mach-O leaves debug information in the objects, so a debug tree needs it gathered beside
    /// each file, where debuggers look. `objects` are what the link read.
    pub(super) fn plan_dsym(
        &mut self,
        product: &Product,
        image: &Utf8Path,
        objects: &[Utf8PathBuf],
        installed: &Utf8Path,
    ) -> Result<()> {
        let toolchain = &self.setup.toolchain;
        let dsymutil = toolchain.apple.as_ref().and_then(|apple| apple.dsymutil.as_ref());
        let Some(dsymutil) = dsymutil.filter(|_| self.setup.facts.profile.has_debug_information())
        else {
            return Ok(());
        };
        let name = image.file_name().unwrap_or_default();
        let in_bundle =
            |image| Utf8PathBuf::from(format!("{image}.dSYM/Contents/Resources/DWARF/{name}"));
        let output = in_bundle(image);
        let mut args = vec!["--flat".to_owned(), "-o".to_owned(), output.to_string()];
        if toolchain.object_prefix.is_some() {
            args.extend(["--oso-prepend-path".to_owned(), self.build_dir().to_string()]);
        }
        args.push(render::operand(image));
        let action = Action::Run(Command::new(dsymutil, args, &toolchain.env));
        let step =
            StepKind::Dsym { product: product.id() }.step(name, format!("{name}.dSYM"), action);
        self.plan.steps.push(Step {
            inputs: [&[image.to_owned()], objects].concat(),
            outputs: vec![output.clone()],
            origin: product.name.place.clone(),
            ..step
        });
        self.install(in_bundle(installed), Content::File(output), &product.name.place)
    }
}
