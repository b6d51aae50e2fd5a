//! Checks a failure's likely causes on the machine where it happened. It only reads: nothing is run.

mod checkout;
mod exports;
mod site_packages;
mod toolkits;
mod whereabouts;

use std::borrow::Cow;

use camino::Utf8Path;
use gpukiln_base::{Env, Os, Version};
use gpukiln_toolchains::Facts;
use gpukiln_toolchains::fixes::Look;

use super::tables::{Subject, Tables};

/// A failure, and the machine.
pub struct Case<'a> {
    pub env: &'a Env,
    pub facts: Option<&'a Facts>,
    pub tables: &'a Tables,
    /// What the message is about; empty if it names nothing.
    pub name: &'a str,
    pub subject: Subject,
    /// The lines around it.
    pub context: Cow<'a, str>,
    /// The CUDA releases that would do.
    pub since: Option<Version>,
    pub until: Option<Version>,
}

struct Clue {
    /// A sentence.
    found: String,
    /// Set where that settles the cause.
    fix: Option<String>,
}

impl Clue {
    fn fact(found: String) -> Self {
        Self { found, fix: None }
    }

    fn cause(found: String, fix: String) -> Self {
        Self { found, fix: Some(fix) }
    }
}

impl Case<'_> {
    /// What was found, up to the first look that settles the cause, and that one's fix.
    pub fn examine(&self, looks: &[Look]) -> (Vec<String>, Option<String>) {
        let mut all = Vec::new();
        for Clue { found, fix } in looks.iter().filter_map(|look| self.look(*look)) {
            all.push(found);
            if fix.is_some() {
                return (all, fix);
            }
        }
        (all, None)
    }

    fn look(&self, look: Look) -> Option<Clue> {
        match look {
            Look::Toolkits => toolkits::look(self),
            Look::Torch => site_packages::look(self),
            Look::Submodules => checkout::submodules(self),
            Look::Lfs => checkout::lfs_pointer(self),
            Look::File => whereabouts::look(self),
            Look::Exports => exports::look(self),
            Look::Driver => self.driver(),
        }
    }

    /// Whether the build had the machine's own tools and libraries, and not those of a managed target.
    fn uses_the_machines(&self) -> bool {
        self.facts.is_none_or(|it| it.source == gpukiln_toolchains::Source::System)
    }

    /// The words around the failure that could be paths.
    fn paths(&self) -> impl Iterator<Item = &str> {
        let is_edge = |c: char| !(c.is_ascii_alphanumeric() || "_-+./@~".contains(c));
        self.context.split(is_edge).filter(|word| word.contains(['/', '.']))
    }

    fn driver(&self) -> Option<Clue> {
        let exists = |path: &str| Utf8Path::new(path).exists();
        if self.env.host().os != Os::Linux {
            return None;
        }
        // WSL has the second.
        let has_device = exists("/dev/nvidiactl") || exists("/dev/dxg");
        Some(match (has_device, exists("/.dockerenv") || exists("/run/.containerenv")) {
            (true, _) => Clue::fact("The driver's device is there.".into()),
            (false, true) => Clue::cause(
                "This is a container, and it was given no GPU: there is no /dev/nvidiactl.".into(),
                "Start it with `docker run --gpus all`, which needs NVIDIA's Container Toolkit on the host. \
                 `docker build` has no GPU, so name the architectures there, and run GPU code later."
                    .into(),
            ),
            (false, false) => Clue::fact("No NVIDIA driver is loaded: there is no /dev/nvidiactl.".into()),
        })
    }
}
