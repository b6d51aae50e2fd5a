//! Libraries: the static form, and what other builds need to know of either form.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Result;
use gpukiln_compilers::{Link, Linkage, render};
use gpukiln_engine::{Action, Command, Step};

use super::kind::StepKind;
use super::product::{Built, Object};
use super::usage::{Linked, has_cxx};
use super::{Content, Library, Planner};

impl Planner<'_> {
    pub(super) fn plan_library(&mut self, built: &Built) -> Result<()> {
        let product = &built.product;
        if built.objects.is_empty() {
            let settings = &product.settings;
            if settings.public_include.is_empty()
                && settings.public_headers.is_empty()
                && settings.public_uses.is_empty()
            {
                return Err(product
                    .name
                    .error(format!("{} has no sources and no headers in this build", product.id()))
                    .hint("add `sources`, or leave it out of this build with a `when`"));
            }
        } else {
            self.plan_shared(built)?;
            self.plan_archive(built)?;
        }
        if product.is_installed() && self.describes_libraries {
            let library = self.describe(built)?;
            self.plan.libraries.push(library);
        }
        Ok(())
    }

    fn plan_archive(&mut self, built: &Built) -> Result<()> {
        let (product, toolchain) = (&built.product, &self.setup.toolchain);
        let Some(archive) = &product.archive else { return Ok(()) };
        let name = archive.file_name().unwrap_or_default();
        let takes_from_others = product.is_separable() || built.below.has_uninstalled_library;
        let linked = if takes_from_others { self.linked(built, Linkage::Static) } else { vec![] };
        let own: Vec<&Object> = built.objects.iter().collect();
        let device_link = if product.is_separable() {
            self.device_link(built, &own, &linked, name)?
        } else {
            vec![]
        };
        // Other builds cannot link a library that is not installed, so this one takes it in.
        let absorbed =
            linked.iter().filter(|_| product.is_installed()).flat_map(|linked| match linked {
                Linked::Static(library) if !library.product.is_installed() => &library.objects[..],
                _ => &[],
            });
        let objects = built.objects.iter().chain(absorbed).map(|object| object.path.clone());
        let inputs: Vec<Utf8PathBuf> =
            objects.chain(device_link.last().map(|step| step.outputs[0].clone())).collect();

        let mut args = toolchain.archive_flags.clone();
        args.extend([archive].into_iter().chain(&inputs).map(|path| render::operand(path)));
        let step = StepKind::Archive { product: product.id() }.step(
            "",
            name,
            Action::Run(Command::new(&toolchain.ar, args, &toolchain.env)),
        );
        self.plan.steps.extend(device_link);
        self.plan.steps.push(Step {
            inputs,
            outputs: vec![archive.clone()],
            estimate: 20,
            origin: product.name.place.clone(),
            ..step
        });
        self.plan.goals.push(archive.clone());
        if product.is_installed() {
            self.install(
                Utf8Path::new("lib").join(name),
                Content::File(archive.clone()),
                &product.name.place,
            )?;
        }
        Ok(())
    }

    fn describe(&self, built: &Built) -> Result<Library> {
        let product = &built.product;
        let public: Vec<&str> =
            product.settings.public_uses.iter().map(|name| name.as_str()).collect();
        let shared_links =
            self.links_of(&self.linked_from(&public, product, Linkage::Shared), true)?;

        let linked = self.linked(built, Linkage::Static);
        let whole: Vec<Linked<'_>> = std::iter::once(Linked::Static(built)).chain(linked).collect();
        let mut static_links = self.links_of(&whole, true)?;
        static_links.retain(|link| {
            product.archive.as_ref().is_none_or(|archive| *link != Link::File(archive.clone()))
        });
        let objects = whole.iter().flat_map(Linked::static_objects);
        if has_cxx(objects) {
            static_links.extend(self.setup.toolchain.cxx_libs.iter().cloned().map(Link::Name));
        }

        let name = |path: &Utf8PathBuf| {
            path.file_name().filter(|_| !built.objects.is_empty()).map(str::to_owned)
        };
        Ok(Library {
            name: product.name.to_string(),
            link_name: product.stem.clone(),
            shared: product.shared.as_ref().and_then(|names| name(&names.file)),
            soname: product.shared.as_ref().and_then(|names| name(&names.soname)),
            archive: product.archive.as_ref().and_then(name),
            whole_archive: product.settings.whole_archive == Some(true),
            defines: built.interface.flags.defines.iter().cloned().collect(),
            shared_links,
            static_links,
        })
    }
}
