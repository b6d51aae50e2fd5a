//! From a target's name to its recipes, added up for the machine that builds.

use std::collections::BTreeSet;

use gpukiln_base::{Arch, Error, Located, Os, Platform, Result, Text, Version};

use crate::device::CudaCompiler;
use crate::facts::{Facts, Family, Source};
use crate::layer::Layer;
use crate::recipes::{Recipes, Shelf, ToolchainRecipe};

const MAX_EXTENDS: usize = 32;

/// A toolchain recipe with everything that it extends, as this machine sees it.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub platform: Platform,
    /// The machine that builds.
    pub host: Platform,
    pub source: Source,
    pub recipe: ToolchainRecipe,
    /// Only the keys that the project's own files set. A lock must follow these, but outlives a
    /// change to a built-in recipe.
    pub own: ToolchainRecipe,
    duty: Duty,
}

/// What a target is loaded for.
#[derive(Clone, Debug, PartialEq)]
enum Duty {
    Main,
    /// The second architecture of a universal target.
    Twin,
    /// The programs that generators run in the cross build of this name.
    Generators(String),
}

impl Target {
    pub fn load(recipes: &Recipes, name: &Text, host: Platform) -> Result<Self> {
        if let Some((base, tool, version)) = split_version(recipes, name) {
            // The limit on a name's length also ends this recursion.
            name.check_file_name()?;
            return Self::load(recipes, &base, host)?.with_version(name, tool, version);
        }
        let (mut recipe, mut own) = (ToolchainRecipe::default(), ToolchainRecipe::default());
        for (layer, is_own) in chain(recipes, name)?.iter().rev() {
            for layer in [Some(layer), layer.on.get(&host.os)].into_iter().flatten() {
                recipe.native = recipe.native.filter(|_| layer.triple.is_none());
                recipe.add(layer);
                if *is_own {
                    own.add(layer);
                }
            }
        }
        let mut platform = recipe.triple.as_ref().map_or(Ok(host), platform_of)?;
        // The first architecture is the one whose tests run.
        if (recipe.is_universal() || recipe.native == Some(true)) && platform.os == host.os {
            platform = host;
        }
        let source = recipe.source.unwrap_or(if recipe.tools.cc.is_some() {
            Source::System
        } else {
            Source::Managed
        });
        let target =
            Self { name: name.to_string(), platform, host, source, recipe, own, duty: Duty::Main };
        target.validate()?;
        Ok(target)
    }

    /// The other half of a universal target.
    pub fn twin(&self) -> Option<Self> {
        let arch = if self.platform.arch == Arch::X86_64 { Arch::Aarch64 } else { Arch::X86_64 };
        let platform = Platform { arch, ..self.platform };
        (self.recipe.is_universal() && self.duty == Duty::Main).then(|| Self {
            platform,
            duty: Duty::Twin,
            ..self.clone()
        })
    }

    /// In a cross build: the target whose programs this machine runs.
    pub fn for_generators(&self, recipes: &Recipes) -> Result<Option<Self>> {
        if self.platform == self.host {
            return Ok(None);
        }
        let usual = match (self.source, self.host.os) {
            (Source::Managed, Os::Linux) => "linux-gcc",
            _ => "host",
        };
        let name =
            self.recipe.generator_target.clone().unwrap_or_else(|| Text::nowhere(usual.into()));
        let target = Self::load(recipes, &name, self.host)?;
        if target.platform != self.host || target.recipe.is_universal() {
            return Err(name
                .error(format!(
                    "{name} does not build for this machine, so generators could not run"
                ))
                .hint("name a target such as `linux-gcc` or `host` in `generator-target`"));
        }
        Ok(Some(Self { duty: Duty::Generators(self.lock_name()), ..target }))
    }

    /// Refuses a universal target for `work` that has room for one architecture only.
    pub fn check_single(&self, work: &str) -> Result<()> {
        match self.recipe.is_universal() {
            false => Ok(()),
            true => Err(Error::invalid(format!(
                "{work} takes one architecture, and {} has two",
                self.name
            ))
            .hint(
                "use mac-clang and mac-clang-x86_64, and join their results with `lipo -create`",
            )),
        }
    }

    /// Its name in the lock.
    pub fn lock_name(&self) -> String {
        match &self.duty {
            Duty::Main => self.name.clone(),
            Duty::Twin => format!("{}/{}", self.name, self.platform.arch),
            Duty::Generators(served) => format!("{served}/generators"),
        }
    }

    /// Where its dependencies come from, unless the manifest says. Homebrew has only the Mac's own
    /// architecture, so a build for the other takes conda-forge's.
    pub fn dependency_source(&self) -> Source {
        let is_foreign = self.recipe.is_universal() || self.platform.arch != self.host.arch;
        let on_a_mac = self.host.os == Os::Macos && self.platform.os == Os::Macos;
        if on_a_mac && is_foreign { Source::Managed } else { self.source }
    }

    /// Whether it has the machine's compilers and conda-forge's CUDA.
    pub fn has_managed_cuda(&self) -> bool {
        let cuda = &self.recipe.cuda;
        self.source == Source::System
            && cuda.source == Some(Source::Managed)
            && cuda.version.is_some()
    }

    /// This target under `name`, with another version of one of its tools.
    fn with_version(mut self, name: &Text, tool: &str, version: Version) -> Result<Self> {
        let cuda = &mut self.recipe.cuda;
        if tool == "cuda" && cuda.version.is_none() && self.source == Source::System {
            (cuda.source, cuda.optional) = (Some(Source::Managed), None);
        } else if self.declared_facts().version(tool).is_none() {
            return Err(name.error(format!("{} has no version of {tool} to replace", self.name)));
        }
        for recipe in [&mut self.recipe, &mut self.own] {
            let key = if tool == "cuda" {
                &mut recipe.cuda.version
            } else {
                &mut recipe.compiler.version
            };
            *key = Some(name.with(version.clone()));
        }
        Ok(Self { name: name.to_string(), ..self })
    }

    /// What the recipe says, before any tool has been asked.
    pub fn declared_facts(&self) -> Facts {
        let recipe = &self.recipe;
        let usual = if self.platform.os == Os::Macos { Family::AppleClang } else { Family::Gcc };
        let family = recipe.compiler.family.as_deref().copied().unwrap_or(usual);
        let versions = [
            (family.as_str(), &recipe.compiler.version),
            ("cuda", &recipe.cuda.version),
            ("glibc", &recipe.glibc),
            ("macos", &recipe.macos),
        ];
        let versions = versions
            .into_iter()
            .filter_map(|(name, version)| Some((name.to_owned(), version.as_deref()?.clone())));
        Facts {
            target: self.name.clone(),
            platform: self.platform,
            host: self.host,
            source: self.source,
            family,
            cuda_compiler: recipe.cuda.compiler.as_deref().copied().unwrap_or_default(),
            profile: Default::default(),
            features: BTreeSet::new(),
            versions: versions.collect(),
        }
    }

    /// The versions that the project's own recipes ask of a package set, as the lock records them.
    pub fn asked_of(&self, set: &str) -> Vec<String> {
        let Self { own, .. } = self;
        let shown = |key: &str, value: Option<String>| value.map(|value| format!("{key} {value}"));
        let version = |key, version: &Option<Located<Version>>| {
            shown(key, version.as_ref().map(Located::to_string))
        };
        let asked = match set {
            "cuda" => vec![version("cuda", &own.cuda.version)],
            _ => vec![
                shown("extends", own.extends.as_ref().map(Text::to_string)),
                shown("triple", own.triple.as_ref().map(Text::to_string)),
                shown("family", own.compiler.family.as_ref().map(Located::to_string)),
                version("version", &own.compiler.version),
                version("glibc", &own.glibc),
                version("macos", &own.macos),
                // An entry without this has compilers for the triple's processor.
                shown("for", self.follows_host().then(|| self.platform.subdir().into())),
            ],
        };
        asked.into_iter().flatten().collect()
    }

    /// Whether `native` has given it another processor than its triple's.
    fn follows_host(&self) -> bool {
        let written = self.recipe.triple.as_ref().and_then(|triple| platform_of(triple).ok());
        self.recipe.native == Some(true) && written.is_some_and(|it| it != self.platform)
    }

    fn validate(&self) -> Result<()> {
        let recipe = &self.recipe;
        if let Some(key) =
            recipe.universal.as_ref().filter(|key| ***key && self.platform.os != Os::Macos)
        {
            return Err(key
                .error("only macOS has universal files")
                .hint("add `extends = \"mac-clang\"`, or remove the key"));
        }
        let is_clang = recipe.compiler.family.as_deref() == Some(&Family::Clang);
        if let Some(key) =
            recipe.cuda.compiler.as_ref().filter(|it| ***it == CudaCompiler::Clang && !is_clang)
        {
            return Err(key
                .error("Clang compiles CUDA only where it is the target's C++ compiler")
                .hint("add `compiler = { family = \"clang\" }`, or extend linux-clang-cuda"));
        }
        let missing = [
            (
                "compiler = { family = \"gcc\", version = \"13\" }",
                recipe.compiler.version.is_none(),
            ),
            ("glibc = \"2.28\"", self.platform.os == Os::Linux && recipe.glibc.is_none()),
            ("macos = \"13.0\"", self.platform.os == Os::Macos && recipe.macos.is_none()),
        ];
        match missing
            .into_iter()
            .find(|(_, is_missing)| *is_missing && self.source == Source::Managed)
        {
            None => Ok(()),
            Some((example, _)) => Err(Error::invalid(format!(
                "toolchains/{}.toml does not say what to install",
                self.name
            ))
            .hint(format!(
                "add a line such as `{example}`, or `extends = \"linux-gcc\"`, or `source = \
                 \"system\"`"
            ))),
        }
    }
}

/// Reads `linux-cuda12+gcc12` as a target, a tool and a version, unless a recipe has that name.
fn split_version(recipes: &Recipes, name: &Text) -> Option<(Text, &'static str, Version)> {
    let (base, last) = name.rsplit_once('+')?;
    let (tool, version) = ["cuda", "gcc", "clang"]
        .into_iter()
        .find_map(|tool| Some((tool, last.strip_prefix(tool)?.parse().ok()?)))?;
    let has_file = recipes.names(Shelf::Toolchains).contains(name);
    (!has_file).then(|| (name.with(base.to_owned()), tool, version))
}

/// The recipe and those that it extends, each with whether it is the project's own.
fn chain(recipes: &Recipes, name: &Text) -> Result<Vec<(ToolchainRecipe, bool)>> {
    let mut chain = Vec::new();
    let mut seen: Vec<String> = Vec::new();
    let mut next = Some(name.clone());
    while let Some(name) = next {
        // A project's recipe that extends its own name means the built-in one that it overrides.
        let overridden = seen.last() == Some(&name).map(|name| &name.value)
            && chain.last().is_some_and(|(_, is_own)| *is_own);
        let built_in = Recipes::built_in(Shelf::Toolchains, &name);
        if seen.contains(&name) && !(overridden && built_in.is_some()) {
            let message = format!("`extends` does not end: {} -> {name}", seen.join(" -> "));
            return Err(name.error(message).hint("remove one `extends` of the cycle"));
        }
        if seen.len() == MAX_EXTENDS {
            return Err(name
                .error(format!("`extends` chains more than {MAX_EXTENDS} recipes"))
                .hint("merge some of them"));
        }
        let own = if overridden { None } else { recipes.own(Shelf::Toolchains, &name)? };
        let is_own = own.is_some();
        let document = own
            .or(built_in)
            .ok_or_else(|| name.unknown("target", recipes.names(Shelf::Toolchains)))?;
        let recipe: ToolchainRecipe = document.parse()?;
        if let Some(key) = recipe.on.values().find_map(|layer| layer.extends.as_ref()) {
            return Err(key
                .error("`extends` cannot depend on the machine that builds")
                .hint("move it to the top of the file"));
        }
        seen.push(name.value);
        next = recipe.extends.clone();
        chain.push((recipe, is_own));
    }
    Ok(chain)
}

pub fn platform_of(triple: &Text) -> Result<Platform> {
    use target_lexicon::{Architecture, OperatingSystem, Triple};
    let platform = triple.replace("arm64-", "aarch64-").parse().ok().and_then(|triple: Triple| {
        let os = match triple.operating_system {
            OperatingSystem::Linux => Os::Linux,
            OperatingSystem::Darwin(_) | OperatingSystem::MacOSX(_) => Os::Macos,
            _ => return None,
        };
        let arch = match triple.architecture {
            Architecture::X86_64 => Arch::X86_64,
            Architecture::Aarch64(_) => Arch::Aarch64,
            _ => return None,
        };
        Some(Platform { os, arch })
    });
    platform.ok_or_else(|| {
        triple.error(format!("gpukiln cannot build for `{triple}`")).hint(
            "it builds for Linux and macOS on x86_64 and aarch64, as in \
             `x86_64-unknown-linux-gnu` and `aarch64-apple-darwin`",
        )
    })
}
