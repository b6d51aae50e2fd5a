//! Finds the compilers that are installed on the machine.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Os, Result, Text, Variables, folders};
use gpukiln_compilers::Language;
use indexmap::IndexSet;

use super::compiler::Compiler;
use super::{Located, Toolkit, Workshop};
use crate::compat;
use crate::facts::{Facts, Family};
use crate::recipes::CompilerRules;
use crate::recipes::compiler_rules::Programs;

/// The majors to try in names such as `gcc-13`, newest first.
pub(crate) const MAJORS: std::ops::RangeInclusive<u32> = 4..=30;

/// A C and a C++ compiler that belong together.
struct Pair {
    cc: Vec<String>,
    cxx: Vec<String>,
    origin: &'static str,
    /// The user named it, so it is not passed over for one that suits CUDA better.
    is_chosen: bool,
}

impl Workshop<'_> {
    pub(super) fn locate_system(&self, facts: &Facts, sdk: Option<&Utf8Path>) -> Result<Located> {
        let (rules, _) = self.rules_for(facts);
        let env = self.environment(facts)?;
        let mut reasons = Vec::new();
        let cuda = match self.managed_nvcc(facts)?.zip(facts.cuda()) {
            Some((nvcc, version)) => {
                reasons.push("the toolkit is the one that gpukiln.lock names".into());
                Some(Toolkit::assume(&nvcc, version))
            }
            None => self.find_cuda(&rules, &env, &mut reasons)?,
        };
        let args = self.compiler_args(facts, sdk)?;

        let (mut first, mut seen) = (None, IndexSet::new());
        let mut suitable = None;
        let known = self.named_pair(&rules)?.into_iter().chain(self.xcode_pair(facts)?);
        for pair in known.chain(self.pairs_on_path(&rules)) {
            let pair = Pair {
                cc: [pair.cc, args.clone()].concat(),
                cxx: [pair.cxx, args.clone()].concat(),
                ..pair
            };
            let compiler = match Compiler::probe(self, &pair.cc, Language::C, &env) {
                Err(error) if pair.is_chosen => return Err(error),
                Err(_) => continue,
                Ok(compiler) => compiler,
            };
            let found = format!("{} {}", compiler.family.title(), compiler.version);
            if self.target.recipe.tools.cc.is_none() && !self.is_declared(&compiler) {
                // This machine's own compilers are no near miss for another system.
                if self.target.platform.os == self.target.host.os {
                    seen.insert(found);
                }
                continue;
            }
            let mut facts = facts.clone();
            compiler.record_in(&mut facts);
            facts
                .versions
                .extend(cuda.iter().map(|cuda| ("cuda".to_owned(), cuda.version.clone())));
            if pair.is_chosen || cuda.as_ref().is_none_or(|cuda| self.suits(&facts, cuda)) {
                suitable = Some(pair);
                break;
            }
            reasons.push(format!("{} is {found}, which this CUDA does not accept", pair.cc[0]));
            first.get_or_insert(pair);
        }
        // With none that suits, the first goes on to a refusal that names versions and a cure.
        let pair =
            suitable.or(first).ok_or_else(|| self.no_compiler(facts, &Vec::from_iter(seen)))?;
        reasons.push(format!("{} comes from {}", pair.cc[0], pair.origin));
        let ar = self
            .named("AR", &self.target.recipe.tools.ar)?
            .map(|words| Utf8PathBuf::from(&words[0]));
        // GNU's `ar`, which may be first on a Mac's PATH, writes archives that Apple's linker refuses.
        let ar = ar.or(self.xcode_tool(facts, "ar")?);
        let ar = ar.or_else(|| self.context.env.which("ar")).unwrap_or_else(|| "ar".into());
        Ok(Located { cc: pair.cc, cxx: pair.cxx, ar, nvcc: cuda.map(|cuda| cuda.nvcc), reasons })
    }

    /// `declared` with the versions of the machine's compiler, before any toolkit is there.
    pub fn facts_of_compiler(&self, declared: &Facts) -> Result<Facts> {
        let (located, mut facts) = (self.locate_system(declared, None)?, declared.clone());
        Compiler::probe(self, &located.cc, Language::C, &self.environment(declared)?)?
            .record_in(&mut facts);
        Ok(facts)
    }

    /// What the tools would be called, if they were here.
    pub(super) fn usual_names(&self, facts: &Facts, sdk: Option<&Utf8Path>) -> Result<Located> {
        let (rules, _) = self.rules_for(facts);
        let (tools, args) = (&self.target.recipe.tools, self.compiler_args(facts, sdk)?);
        let family = if facts.family == Family::AppleClang { Family::Clang } else { facts.family };
        let usual = rules.programs.iter().find(|programs| programs.family == Some(family));
        let (cc, cxx) = usual.map_or(("cc", "c++"), |programs| (&programs.cc, &programs.cxx));
        // On a Mac, a plain `gcc` is Clang.
        let gcc = facts.version("gcc").filter(|_| facts.platform.os == Os::Macos);
        let suffix = gcc.map(|version| format!("-{}", version.major())).unwrap_or_default();
        let (cc, cxx) = (&format!("{cc}{suffix}"), &format!("{cxx}{suffix}"));
        let name = |tool: &Option<Text>, usual: &str| {
            tool.as_ref().map_or(usual, |tool| tool.as_str()).to_owned()
        };
        Ok(Located {
            cc: [vec![name(&tools.cc, cc)], args.clone()].concat(),
            cxx: [vec![name(&tools.cxx, cxx)], args].concat(),
            ar: name(&tools.ar, "ar").into(),
            nvcc: self.managed_nvcc(facts)?.or_else(|| Some(name(&tools.nvcc, "nvcc").into())),
            reasons: vec![],
        })
    }

    /// Whether the toolkit accepts the host compiler of `facts`.
    fn suits(&self, facts: &Facts, cuda: &Toolkit) -> bool {
        let nothing = compat::Demands {
            archs: &[],
            archs_are_default: true,
            standards: &[],
            allow_unsupported: false,
        };
        compat::check(self.recipes, facts, cuda.installed(), &nothing).is_ok()
    }

    fn is_declared(&self, compiler: &Compiler) -> bool {
        let declared = &self.target.recipe.compiler;
        // For one that gave only its banner, as a Linux GCC does when handed a Mac's flags.
        let is_plausible =
            || self.target.platform.os == Os::Linux || compiler.family == Family::AppleClang;
        declared.family.as_ref().is_none_or(|family| **family == compiler.family)
            && declared.version.as_ref().is_none_or(|version| compiler.version.is_within(version))
            && compiler
                .platform
                .map_or_else(is_plausible, |platform| platform == self.target.platform)
    }

    fn no_compiler(&self, facts: &Facts, seen: &[String]) -> Error {
        let version =
            facts.compiler_version().map(|version| format!(" {version}")).unwrap_or_default();
        let wanted = match self.target.recipe.compiler.family {
            Some(_) => format!("{}{version} for {}", facts.family.title(), facts.platform.subdir()),
            None => "a C compiler".to_owned(),
        };
        let found =
            if seen.is_empty() { "none".to_owned() } else { format!("only {}", seen.join(", ")) };
        let hint = match (facts.platform.os, facts.host.os, facts.family) {
            (Os::Linux, ..) => {
                "install it and put it on PATH, or name it in CC and CXX; a managed target such as \
                 linux-gcc brings its own"
            }
            (Os::Macos, Os::Linux, _) => {
                "build it on a Mac; from Linux, `--target mac-clang` brings a cross toolchain"
            }
            (Os::Macos, Os::Macos, Family::Gcc) => {
                "run `brew install gcc`, and put Homebrew's bin on PATH; the `gcc` that comes with \
                 macOS is Clang"
            }
            (Os::Macos, Os::Macos, _) => {
                "install an Xcode that has it, and choose that one with `xcode-select --switch` or \
                 DEVELOPER_DIR"
            }
        };
        Error::unavailable(format!(
            "{} needs {wanted}, and this machine has {found}",
            self.target.name
        ))
        .hint(hint)
    }

    /// The tool that the recipe or else the variable names, with any arguments after it.
    pub(crate) fn named(&self, variable: &str, key: &Option<Text>) -> Result<Option<Vec<String>>> {
        let env = &self.context.env;
        let Some(text) = key.as_ref().map(|key| key.as_str()).or(env.get(variable)) else {
            return Ok(None);
        };
        // A relative path in a recipe starts at the project, which is where steps run.
        let find = |name: &str| match (key, name.contains('/')) {
            (Some(_), true) => env.which(self.project.join(name).as_str()),
            _ => env.which(name),
        };
        let words =
            if find(text).is_some() { Some(vec![text.to_owned()]) } else { shlex::split(text) };
        let found = words.and_then(|mut words| {
            *words.first_mut()? = find(words.first()?)?.into();
            Some(words)
        });
        let origin = if key.is_some() { "the recipe" } else { variable };
        found.map(Some).ok_or_else(|| {
            Error::unavailable(format!("{origin} names `{text}`, which is no program here"))
                .at(key.as_ref().and_then(|key| key.place.as_ref()))
                .hint(format!("install it, or correct {origin}"))
        })
    }

    /// The pair that the recipe or the environment names. One of the two implies the other.
    fn named_pair(&self, rules: &CompilerRules) -> Result<Option<Pair>> {
        let tools = &self.target.recipe.tools;
        let origin =
            if tools.cc.is_some() || tools.cxx.is_some() { "the recipe" } else { "CC and CXX" };
        let variable = if self.context.env.get("CXX").is_some() { "CXX" } else { "CUDAHOSTCXX" };
        let sibling = |words: &[String], rename: fn(&Programs) -> (&str, &str)| {
            let path = Utf8Path::new(&words[0]);
            let renamed = rules.programs.iter().rev().map(rename).find_map(|(from, to)| {
                let (before, after) = path.file_name()?.rsplit_once(from)?;
                Some(path.with_file_name(format!("{before}{to}{after}")))
                    .filter(|path| path.is_file())
            });
            let usual = rules.programs.first().map_or("cc", |programs| rename(programs).1);
            vec![
                renamed
                    .or_else(|| self.context.env.which(usual))
                    .map_or_else(|| usual.to_owned(), Into::into),
            ]
        };
        let (cc, cxx) = match (self.named("CC", &tools.cc)?, self.named(variable, &tools.cxx)?) {
            (None, None) => return Ok(None),
            (Some(cc), Some(cxx)) => (cc, cxx),
            (Some(cc), None) => {
                (cc.clone(), sibling(&cc, |programs| (&programs.cc, &programs.cxx)))
            }
            (None, Some(cxx)) => (sibling(&cxx, |programs| (&programs.cxx, &programs.cc)), cxx),
        };
        Ok(Some(Pair { cc, cxx, origin, is_chosen: true }))
    }

    fn xcode_pair(&self, facts: &Facts) -> Result<Option<Pair>> {
        let pair = self.xcode_tool(facts, "clang")?.zip(self.xcode_tool(facts, "clang++")?);
        Ok(pair.map(|(cc, cxx)| Pair {
            cc: vec![cc.into()],
            cxx: vec![cxx.into()],
            origin: "xcrun",
            is_chosen: false,
        }))
    }

    fn pairs_on_path<'a>(&'a self, rules: &'a CompilerRules) -> impl Iterator<Item = Pair> + 'a {
        let plain = rules.programs.iter().map(|programs| (programs, String::new()));
        let versioned = rules.programs.iter().filter(|programs| programs.family.is_some());
        let versioned = versioned
            .flat_map(|programs| MAJORS.rev().map(move |major| (programs, format!("-{major}"))));
        plain.chain(versioned).flat_map(|(programs, suffix)| {
            let cxx_name = format!("{}{suffix}", programs.cxx);
            self.context.env.which_all(&format!("{}{suffix}", programs.cc)).into_iter().map(
                move |cc| {
                    let cxx = Some(cc.with_file_name(&cxx_name))
                        .filter(|cxx| cxx.is_file())
                        .map_or(cxx_name.clone(), Into::into);
                    Pair { cc: vec![cc.into()], cxx: vec![cxx], origin: "PATH", is_chosen: false }
                },
            )
        })
    }

    fn find_cuda(
        &self,
        rules: &CompilerRules,
        env: &Variables,
        reasons: &mut Vec<String>,
    ) -> Result<Option<Toolkit>> {
        let (keys, ambient) = (&self.target.recipe.cuda, &self.context.env);
        let key = &self.target.recipe.tools.nvcc;
        if keys.version.is_none() && keys.optional.is_none() && key.is_none() {
            return Ok(None);
        }
        let named = self.named("CUDACXX", key)?.map(|words| {
            (words[0].clone().into(), if key.is_some() { "the recipe" } else { "CUDACXX" })
        });
        let homes = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(|name| Some((ambient.path(name)?.join("bin/nvcc"), name)));
        let on_path = ambient.which_all("nvcc").into_iter().map(|nvcc| (nvcc, "PATH"));
        let roots = rules.cuda_roots.iter().flat_map(|roots| folders(roots).into_iter().rev());
        let usual = roots.map(|root| (root.join("bin/nvcc"), "the usual places"));

        let mut seen = Vec::new();
        for (nvcc, origin) in named.into_iter().chain(homes).chain(on_path).chain(usual) {
            if !nvcc.is_file() {
                if origin.starts_with("CUDA_") {
                    self.context.observer.warn(&format!("{origin} is set, but there is no {nvcc}"));
                }
                continue;
            }
            let cuda = Toolkit::probe(self, &nvcc, env)?;
            if key.is_some()
                || keys.version.as_ref().is_none_or(|version| cuda.version.is_within(version))
            {
                reasons.push(format!("{nvcc} comes from {origin}"));
                return Ok(Some(cuda));
            }
            seen.push(format!("{} at {nvcc}", cuda.version));
        }
        if keys.optional == Some(true) {
            reasons.push("no nvcc is in CUDACXX, CUDA_HOME, PATH or the usual places".into());
            return Ok(None);
        }
        let version =
            keys.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let found =
            if seen.is_empty() { "none".to_owned() } else { format!("only {}", seen.join(", ")) };
        let hint = match self.target.platform.os {
            Os::Linux => {
                "install that toolkit and set CUDA_HOME to it; a managed target such as \
                 linux-cuda12 brings its own"
            }
            Os::Macos => "build it on an Intel Mac that has that toolkit, with CUDA_HOME set to it",
        };
        Err(Error::unavailable(format!(
            "{} needs CUDA{version}, and this machine has {found}",
            self.target.name
        ))
        .hint(hint))
    }
}
