//! The compilers of a target: installed or found, and then asked what they are.

mod compiler;
mod managed;
mod sdk;
mod system;
mod toolkit;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Digest, Fingerprint, Result, Variables, Version};
use gpukiln_compilers::Language;
use gpukiln_compilers::options::Driver;
use gpukiln_engine::Tool;

pub(crate) use self::compiler::Compiler;
pub use self::managed::package_sets;
pub use self::sdk::{Apple, users_sdk};
pub(crate) use self::system::MAJORS;
pub use self::toolkit::{Cuda, Toolkit, native_archs};
use crate::deps::Dependency;
use crate::device::{ClangHip, DeviceCompiler, Kit};
use crate::facts::{Facts, Source};
use crate::layer::Conditional;
use crate::packages::Prefix;
use crate::recipes::{CompilerRules, Recipes, Target};
use crate::scope::Scope;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub cc: Arc<Tool>,
    pub cxx: Arc<Tool>,
    pub ar: Arc<Tool>,
    pub cuda: Option<Cuda>,
    /// Set where the build has HIP sources.
    pub hip: Option<Hip>,
    /// Set for macOS.
    pub apple: Option<Apple>,
    /// The whole environment of its commands.
    pub env: Arc<Variables>,
    pub link_flags: Vec<String>,
    pub archive_flags: Vec<String>,
    /// What a C program adds in order to link C++ code.
    pub cxx_libs: Vec<String>,
    pub prefix_map: Option<String>,
    pub keep_header_paths: Option<String>,
    pub object_prefix: Option<String>,
    /// Where the shared libraries lie that its results need.
    pub runtime_dirs: Vec<Utf8PathBuf>,
    /// The words that run one of its programs on this machine's processor, if it takes any.
    pub emulator: Vec<String>,
    pub prefixes: Vec<Prefix>,
    /// `false` where the tools are absent, and all of this is what the recipe declares.
    pub is_present: bool,
    /// Why these tools and not others.
    pub reasons: Vec<String>,
}

pub type Hip = Arc<ClangHip>;

/// Where a toolchain's programs are. A compiler is its path and the arguments that are part of it.
struct Located {
    cc: Vec<String>,
    cxx: Vec<String>,
    ar: Utf8PathBuf,
    nvcc: Option<Utf8PathBuf>,
    reasons: Vec<String>,
}

/// What is needed to make a [`Toolchain`].
pub struct Workshop<'a> {
    pub context: &'a Context,
    /// Where the recipe's relative paths start.
    pub project: &'a Utf8Path,
    pub recipes: &'a Recipes,
    pub target: &'a Target,
    pub rules: &'a CompilerRules,
    /// The prefixes of [`package_sets`].
    pub prefixes: &'a [Prefix],
}

impl Workshop<'_> {
    /// Finds the tools, and replaces the declared versions in `facts` with theirs.
    pub fn probe(&self, facts: &mut Facts) -> Result<Toolchain> {
        let sdk = self.sdk(facts)?;
        let mut located = match self.target.source {
            Source::Managed => self.locate_managed(facts, sdk.as_deref())?,
            Source::System => self.locate_system(facts, sdk.as_deref())?,
        };
        let env = self.environment(facts)?;
        let cc = Compiler::probe(self, &located.cc, Language::C, &env)?;
        // A machine without a C++ compiler can still build C.
        let cxx = match Utf8Path::new(&located.cxx[0]).is_absolute() {
            true => Some(Compiler::probe(self, &located.cxx, Language::Cxx, &env)?),
            false => None,
        };
        cxx.as_ref().unwrap_or(&cc).record_in(facts);
        let (mut cc, mut cxx) =
            (cc.tool, cxx.map_or_else(|| assumed(&located.cxx), |cxx| cxx.tool));
        if let Some(sdk) = &sdk {
            located.reasons.push(format!("the SDK is {sdk}"));
            self.bind_to_sdk(&mut cc, sdk)?;
            self.bind_to_sdk(&mut cxx, sdk)?;
        }
        let cuda =
            located.nvcc.as_ref().map(|nvcc| Toolkit::probe(self, nvcc, &env)).transpose()?;
        facts.versions.remove("cuda");
        facts.versions.extend(cuda.iter().map(|cuda| ("cuda".to_owned(), cuda.version.clone())));
        let ar = Tool::new(&located.ar, self.identify(std::slice::from_ref(&located.ar))?);
        let toolchain = self.assemble(facts, [cc, cxx, ar], cuda, sdk)?;
        Ok(Toolchain { is_present: true, reasons: located.reasons, ..toolchain })
    }

    /// The compiler that goes with HIP's `runtime`.
    pub fn probe_hip(
        &self,
        facts: &Facts,
        toolchain: &Toolchain,
        runtime: &Dependency,
    ) -> Result<Hip> {
        let (root, unknown) =
            (runtime.root.as_deref().unwrap_or("/usr".as_ref()), Version::new(&[5]));
        let kit = Kit {
            program: &root.join("bin/hipcc"),
            root,
            include_dir: None,
            version: runtime.version.as_ref().unwrap_or(&unknown),
            // Its programs are Clang's, and its libraries are read like headers.
            identity: Fingerprint::default().finish(),
            host: &toolchain.cxx,
        };
        ClangHip::probe(self, facts, &kit).map(Arc::new)
    }

    /// The toolchain as its recipe declares it, for planning where the tools are absent.
    pub fn assume(&self, facts: &Facts) -> Result<Toolchain> {
        let sdk = match self.target.source {
            Source::Managed => self.sdk(facts)?,
            Source::System => self.sdk(facts).unwrap_or_default(),
        };
        let located = match self.target.source {
            Source::Managed => self.locate_managed(facts, sdk.as_deref())?,
            Source::System => self.usual_names(facts, sdk.as_deref())?,
        };
        let cuda =
            located.nvcc.zip(facts.cuda()).map(|(nvcc, version)| Toolkit::assume(&nvcc, version));
        self.assemble(
            facts,
            [&located.cc, &located.cxx, &vec![located.ar.into()]].map(|words| assumed(words)),
            cuda,
            sdk,
        )
    }

    fn assemble(
        &self,
        facts: &Facts,
        tools: [Tool; 3],
        toolkit: Option<Toolkit>,
        sdk: Option<Utf8PathBuf>,
    ) -> Result<Toolchain> {
        let (rules, scope) = self.rules_for(facts);
        let [cc, cxx, ar] = tools.map(Arc::new);
        // Other compilers pass for GCC, and do not take all its flags.
        let is_gcc = self.target.source == Source::Managed
            || [&cc, &cxx]
                .iter()
                .all(|it| Driver::of(&it.path, &self.context.probes) == Some(Driver::Gcc));
        Ok(Toolchain {
            cuda: toolkit.map(|toolkit| Cuda::new(self, facts, toolkit, &cxx)).transpose()?,
            hip: None,
            cc,
            cxx,
            ar,
            apple: self.apple(facts, sdk)?,
            env: Arc::new(self.environment(facts)?),
            link_flags: scope.expand_all(&rules.link_flags)?,
            archive_flags: rules.archive_flags.unwrap_or_default(),
            cxx_libs: rules.cxx_libs.unwrap_or_default(),
            prefix_map: rules.prefix_map.filter(|flag| !flag.is_empty()),
            keep_header_paths: rules.keep_header_paths.filter(|flag| is_gcc && !flag.is_empty()),
            object_prefix: rules.object_prefix,
            runtime_dirs: scope
                .expand_all(&rules.runtime_dirs)?
                .into_iter()
                .map(Into::into)
                .collect(),
            emulator: scope.expand_all(&rules.emulator)?,
            prefixes: self.prefixes.to_vec(),
            is_present: false,
            reasons: vec![],
        })
    }

    pub(crate) fn rules_for(&self, facts: &Facts) -> (CompilerRules, Scope) {
        let mut scope = Scope::of(facts);
        for prefix in self.prefixes {
            scope.set(format!("{}.root", prefix.name), &prefix.path);
        }
        (self.rules.select(facts).unwrap_or_default(), scope)
    }

    /// What is part of every call of the C and C++ compilers.
    fn compiler_args(&self, facts: &Facts, sdk: Option<&Utf8Path>) -> Result<Vec<String>> {
        let (rules, scope) = self.rules_for(facts);
        let mut args = scope.expand_all(&rules.args)?;
        args.extend(sdk.into_iter().flat_map(|sdk| ["-isysroot".to_owned(), sdk.to_string()]));
        Ok(args)
    }

    pub(crate) fn environment(&self, facts: &Facts) -> Result<Variables> {
        let (rules, scope) = self.rules_for(facts);
        let ambient = &self.context.env;
        let mut env = Variables::new();
        for name in &rules.pass_env {
            env.extend(ambient.get(name).map(|value| (name.clone(), value.to_owned())));
        }
        for (name, value) in &rules.env {
            env.insert(name.clone(), scope.expand(value)?);
        }
        // nvcc starts its steps through `sh`, so even a managed build has the system's folders.
        let own =
            self.prefixes.iter().map(|prefix| format!("{}/bin:", prefix.path)).collect::<String>();
        let system = ambient.get("PATH").filter(|_| self.target.source == Source::System);
        env.insert("PATH".into(), own + system.unwrap_or("/usr/bin:/bin"));
        env.insert(
            "SOURCE_DATE_EPOCH".into(),
            ambient.get("SOURCE_DATE_EPOCH").unwrap_or("0").into(),
        );
        Ok(env)
    }

    /// What stands for these programs in cache keys: the name of their prefix, or their contents.
    fn identify(&self, programs: &[Utf8PathBuf]) -> Result<Digest> {
        let in_prefix = |program: &Utf8PathBuf| {
            self.prefixes.iter().find_map(|prefix| {
                Some(format!("{}/{}", prefix.id(), program.strip_prefix(&prefix.path).ok()?))
            })
        };
        match programs.first().and_then(in_prefix) {
            Some(name) => Ok(Fingerprint::default().add(name).finish()),
            None => self.context.probes.identify(programs),
        }
    }
}

fn assumed(words: &[String]) -> Tool {
    Tool {
        args: words[1..].to_vec(),
        ..Tool::new(&words[0], Fingerprint::default().add_all(words).finish())
    }
}

impl Toolchain {
    /// The compiler that reads this language's headers: for CUDA, nvcc's host compiler.
    pub fn host_compiler(&self, language: Language) -> &Arc<Tool> {
        match (language, &self.hip) {
            (Language::C, _) => &self.cc,
            (Language::Hip, Some(hip)) => hip.tool(),
            _ => &self.cxx,
        }
    }

    /// `None` for C and C++.
    pub fn device_compiler(&self, language: Language) -> Option<&dyn DeviceCompiler> {
        match language {
            Language::C | Language::Cxx => None,
            Language::Cuda => self.cuda.as_ref().map(|cuda| &*cuda.compiler),
            Language::Hip => self.hip.as_ref().map(|hip| &**hip as _),
        }
    }

    /// Each with its language.
    pub fn device_compilers(&self) -> impl Iterator<Item = (Language, &dyn DeviceCompiler)> {
        [Language::Cuda, Language::Hip]
            .into_iter()
            .filter_map(|it| Some((it, self.device_compiler(it)?)))
    }
}
