//! The products that this build has, with their variants added and their files named.

use camino::Utf8PathBuf;
use gpukiln_base::{Error, Os, Result, Text, Version};
use gpukiln_compilers::{Flags, Language};
use gpukiln_toolchains::Conditional;
use gpukiln_toolchains::device::Unable;
use indexmap::IndexSet;

use super::Planner;
use crate::manifest::{Form, Kind, Settings};

#[derive(Clone, Debug)]
pub struct Product {
    pub kind: Kind,
    pub name: Text,
    pub settings: Settings,
    /// The groups whose conditions hold.
    pub groups: Vec<Settings>,
    /// Its files are named after this.
    pub stem: String,
    pub shared: Option<SharedNames>,
    pub archive: Option<Utf8PathBuf>,
    pub module: Option<Utf8PathBuf>,
    /// A generator runs it, or a program that uses it.
    pub is_tool: bool,
}

/// `libx.so.1.2.3`, `libx.so.1` and `libx.so`.
#[derive(Clone, Debug)]
pub struct SharedNames {
    pub file: Utf8PathBuf,
    pub soname: Utf8PathBuf,
    pub plain: Utf8PathBuf,
}

/// A product whose objects are planned.
pub struct Built {
    pub product: Product,
    pub interface: Interface,
    pub objects: Vec<Object>,
    pub below: Below,
}

/// What a product uses, directly or not. Each adds to that of the libraries that it uses, so that a
/// long chain is not walked for every one of its members.
#[derive(Default)]
pub struct Below {
    /// Each after those that it requires.
    pub dependencies: IndexSet<String>,
    /// The nearest shared libraries on each way down, which are linked after all the others.
    pub sonames: IndexSet<Utf8PathBuf>,
    pub has_uninstalled_library: bool,
}

/// What compiling against something takes.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub flags: Flags,
    /// What steps must put in place first: headers, and the stamps of CMake parts.
    pub staged: IndexSet<Utf8PathBuf>,
    /// Those whose flags it has.
    pub dependencies: IndexSet<String>,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub path: Utf8PathBuf,
    pub language: Language,
    /// GCC makes its code only at the link.
    pub has_gcc_lto: bool,
    /// The stem of its source, if that is one of the product's own `sources`.
    pub own_stem: Option<String>,
}

impl Interface {
    pub fn add(&mut self, other: &Self) {
        self.flags.add(&other.flags);
        self.staged.extend(other.staged.iter().cloned());
        self.dependencies.extend(other.dependencies.iter().cloned());
    }
}

impl Product {
    /// As in the manifest: `lib.demo`.
    pub fn id(&self) -> String {
        format!("{}.{}", self.kind, self.name)
    }

    /// Everything that it uses, in any way.
    pub fn uses(&self) -> impl Iterator<Item = &Text> {
        let groups = self.groups.iter().flat_map(|group| &group.uses);
        self.settings.public_uses.iter().chain(&self.settings.uses).chain(groups)
    }

    pub fn is_separable(&self) -> bool {
        self.settings.separable == Some(true) || self.uses_device_lto()
    }

    pub fn uses_device_lto(&self) -> bool {
        self.settings.device_lto == Some(true)
    }

    /// The error for what its device compiler cannot do.
    pub fn refusal(&self, unable: Unable) -> Error {
        Error::unavailable(format!("{}: {}", self.id(), unable.message))
            .at(&self.name.place)
            .hint(unable.hint)
    }

    pub fn is_installed(&self) -> bool {
        self.settings.install.unwrap_or(self.kind != Kind::Test)
    }

    pub fn has_form(&self, form: Form) -> bool {
        let usual: &[Form] = match self.kind {
            Kind::Lib => &[Form::Shared, Form::Static],
            Kind::Device => &[Form::Fatbin],
            Kind::Bin | Kind::Test => &[],
        };
        self.settings
            .kind
            .as_ref()
            .map_or(usual.contains(&form), |forms| forms.iter().any(|given| **given == form))
    }
}

impl Planner<'_> {
    /// The products whose conditions hold, each after the libraries that it uses.
    pub(super) fn select_products(&mut self) -> Result<Vec<Product>> {
        let (manifest, facts) = (&self.project.manifest, &self.setup.facts);
        let selected = manifest
            .products()
            .filter_map(|(kind, name, settings)| Some((kind, name, settings.select(facts)?)));
        let products = selected
            .map(|(kind, name, settings)| self.product(kind, name, settings))
            .collect::<Result<Vec<_>>>()?;
        let mut ordered = Vec::new();
        for product in &products {
            self.order(product, &products, &mut vec![], &mut ordered)?;
        }

        let generators: Vec<_> =
            manifest.generate.values().filter_map(|generator| generator.select(facts)).collect();
        // In a cross build generators run other copies, and these are programs like any other.
        let is_run = |product: &Product| {
            self.setup.is_native() && generators.iter().any(|it| it.runs(&product.id()))
        };
        let mut for_tools: Vec<Text> = Vec::new();
        for product in ordered.iter_mut().rev() {
            product.is_tool =
                is_run(product) || product.kind == Kind::Lib && for_tools.contains(&product.name);
            for_tools.extend(product.uses().filter(|_| product.is_tool).cloned());
            let program = matches!(product.kind, Kind::Bin | Kind::Test)
                .then(|| self.program_path(product, &product.stem));
            let library = product
                .module
                .as_ref()
                .or(product.shared.as_ref().map(|names| &names.file))
                .or(product.archive.as_ref());
            if let Some(path) = program.as_ref().or(library) {
                self.scope.set(product.id(), path);
            }
        }
        Ok(ordered)
    }

    pub(super) fn program_path(&self, product: &Product, stem: &str) -> Utf8PathBuf {
        self.build_dir().join(product.kind.as_str()).join(stem)
    }

    fn product(&self, kind: Kind, name: &Text, settings: Settings) -> Result<Product> {
        let file_name = |text: &Text| {
            let expanded = text.with(self.scope.expand(text)?);
            expanded.check_file_name().map(|()| expanded.value)
        };
        let groups =
            settings.group.iter().filter_map(|group| group.select(&self.setup.facts)).collect();
        let stem = file_name(settings.output_name.as_ref().unwrap_or(name))?;
        let version = self.project.manifest.project.version();
        let major = Version::leading(version).map_or(0, |version| version.major()).to_string();
        let soversion = settings.soversion.as_ref().map_or(Ok(major), file_name)?;
        let mut product = Product {
            kind,
            name: name.clone(),
            settings,
            groups,
            stem,
            shared: None,
            archive: None,
            module: None,
            is_tool: false,
        };

        let (lib, stem) = (self.build_dir().join("lib"), &product.stem);
        let versioned = |suffix: &str| match self.setup.facts.platform.os {
            Os::Linux => lib.join(format!("lib{stem}.so{suffix}")),
            Os::Macos => lib.join(format!("lib{stem}{suffix}.dylib")),
        };
        let names = || SharedNames {
            file: versioned(&format!(".{version}")),
            soname: versioned(&format!(".{soversion}")),
            plain: versioned(""),
        };
        product.shared = product.has_form(Form::Shared).then(names);
        product.archive = product.has_form(Form::Static).then(|| lib.join(format!("lib{stem}.a")));
        product.module = product.has_form(Form::Module).then(|| lib.join(format!("{stem}.so")));
        Ok(product)
    }

    fn order<'p>(
        &self,
        product: &'p Product,
        all: &'p [Product],
        path: &mut Vec<&'p str>,
        ordered: &mut Vec<Product>,
    ) -> Result<()> {
        if ordered.iter().any(|done| done.kind == product.kind && done.name == product.name) {
            return Ok(());
        }
        // Only a library can be used, so only one can be in a cycle.
        path.push(if product.kind == Kind::Lib { &product.name } else { "" });
        for name in product.uses().filter(|name| self.project.manifest.lib.contains_key(*name)) {
            if let Some(start) = path.iter().position(|user| *user == name.as_str()) {
                let message =
                    format!("`uses` has a cycle: {} -> {name}", path[start..].join(" -> "));
                return Err(name
                    .error(message)
                    .hint("move what they share into a library of its own"));
            }
            let used = all
                .iter()
                .find(|other| other.kind == Kind::Lib && other.name == *name)
                .ok_or_else(|| {
                    Error::invalid(format!(
                        "{} uses `{name}`, whose `when` does not hold in this build",
                        product.id()
                    ))
                    .at(&name.place)
                    .hint("put this use under the same condition")
                })?;
            self.order(used, all, path, ordered)?;
        }
        path.pop();
        ordered.push(product.clone());
        Ok(())
    }
}
