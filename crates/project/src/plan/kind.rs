//! What each step of a plan is for. Its id and its verb follow from that.

use std::sync::Arc;

use gpukiln_engine::{Action, Step};

use crate::parts::CmakeBuild;
use crate::tasks::{ConfigHeader, Embed, Fill};

pub type PlannedStep = Step<StepKind>;

/// A `product` is named as in the manifest: `lib.demo`. Exporters, which cannot run a task, find
/// its settings here.
#[derive(Clone)]
pub enum StepKind {
    Compile {
        product: String,
    },
    DeviceLink {
        product: String,
    },
    /// Joins device code that was compiled one architecture at a time.
    Pack {
        product: String,
    },
    Archive {
        product: String,
    },
    Link {
        product: String,
    },
    /// Gathers a Mach-O file's debug information.
    Dsym {
        product: String,
    },
    /// Turns a version script into options for Apple's linker.
    Exports {
        product: String,
    },
    /// Puts a public header where the product's users see it.
    Header {
        product: String,
    },
    /// One of the further names of a shared library.
    LibraryName,
    Embed {
        product: String,
        task: Arc<Embed>,
    },
    /// The header that declares a product's embedded kernels.
    KernelHeader {
        product: String,
    },
    CheckKernel {
        product: String,
    },
    CheckSource,
    Check,
    ConfigHeader(Arc<ConfigHeader>),
    Template(Arc<Fill>),
    Generate,
    PartToolchain,
    Part(Arc<CmakeBuild>),
    /// Makes a universal file.
    Join,
}

impl StepKind {
    /// A step with no files yet. `name` tells it from others of its kind and product, if there are any.
    pub fn step(self, name: &str, subject: impl Into<String>, action: Action) -> PlannedStep {
        let (word, verb, product) = self.naming();
        let pieces = [word].into_iter().chain(product).chain((!name.is_empty()).then_some(name));
        Step::new(Vec::from_iter(pieces).join(":"), verb, subject, action).with_kind(self)
    }

    pub fn product(&self) -> Option<&str> {
        self.naming().2
    }

    /// The start of its id, which JSON shows; what progress shows; and its product.
    fn naming(&self) -> (&'static str, &'static str, Option<&str>) {
        match self {
            Self::Compile { product } => ("compile", "Compiling", Some(product)),
            Self::DeviceLink { product } => ("device-link", "Linking", Some(product)),
            Self::Pack { product } => ("pack", "Packing", Some(product)),
            Self::Archive { product } => ("archive", "Archiving", Some(product)),
            Self::Link { product } => ("link", "Linking", Some(product)),
            Self::Dsym { product } => ("dsym", "Gathering", Some(product)),
            Self::Exports { product } => ("exports", "Translating", Some(product)),
            Self::Header { product } => ("header", "Linking", Some(product)),
            Self::LibraryName => ("symlink", "Linking", None),
            Self::Embed { product, .. } => ("embed", "Embedding", Some(product)),
            Self::KernelHeader { product } => ("kernels", "Writing", Some(product)),
            Self::CheckKernel { product } => ("check-kernel", "Checking", Some(product)),
            Self::CheckSource => ("check-source", "Writing", None),
            Self::Check => ("check", "Checking", None),
            Self::ConfigHeader(_) => ("config-header", "Writing", None),
            Self::Template(_) => ("template", "Filling", None),
            Self::Generate => ("generate", "Generating", None),
            Self::PartToolchain => ("cmake-toolchain", "Writing", None),
            Self::Part(_) => ("cmake", "Building", None),
            Self::Join => ("lipo", "Joining", None),
        }
    }
}
