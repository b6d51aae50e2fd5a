//! A compiler's command line for a set of flags, and the step that runs it on one source.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;
use gpukiln_compilers::{Flags, Language, ask, lto, render};
use gpukiln_engine::{Action, Command, Root, Step};
use gpukiln_toolchains::Family;
use gpukiln_toolchains::device::DeviceCompiler;
use indexmap::IndexSet;

use super::Planner;
use super::kind::{PlannedStep, StepKind};
use crate::guards::{HostOnly, OnlyDeclared};

/// A tool's command line up to what differs between sources.
pub struct Invocation<'a> {
    command: Command,
    language: Language,
    /// `None` for C and C++.
    compiler: Option<&'a dyn DeviceCompiler>,
    has_gcc_lto: bool,
    /// Files that the user's own flags name.
    inputs: Vec<Utf8PathBuf>,
}

impl<'a> Planner<'a> {
    /// What the target and the fixes give every source.
    pub(super) fn base_flags(&self) -> Flags {
        let mut flags = self.setup.target_flags();
        flags.c.extend(self.setup.ambient("CFLAGS"));
        flags.cxx.extend(self.setup.ambient("CXXFLAGS"));
        flags.cuda.extend(self.setup.ambient("CUDAFLAGS"));
        flags.hip.extend(self.setup.ambient("HIPFLAGS"));
        flags
    }

    pub(super) fn invocation(&self, flags: &Flags, language: Language) -> Invocation<'a> {
        let (toolchain, profile) = (&self.setup.toolchain, self.setup.facts.profile.base);
        let mut flags = flags.clone();
        let renames = self.renames(&flags.system_includes, language);
        // HIP has a Clang of its own, whatever compiles the rest.
        let for_gcc = toolchain.keep_header_paths.clone().filter(|_| language != Language::Hip);
        flags.host.splice(0..0, renames.into_iter().chain(for_gcc));
        let compiler = toolchain.device_compiler(language);
        let (tool, args) = match compiler {
            Some(compiler) => (compiler.tool(), compiler.render(&flags, profile)),
            None => {
                (toolchain.host_compiler(language), render::for_compiler(&flags, language, profile))
            }
        };
        let mut command = Command::new(tool, args, &toolchain.env);
        let own = match language {
            Language::C => flags.c,
            Language::Cxx => flags.cxx,
            Language::Cuda => [flags.cuda, flags.cxx].concat(),
            Language::Hip => [flags.hip, flags.cxx].concat(),
        };
        command.reads = ask::COMPILER;
        command.guards.push(Arc::new(OnlyDeclared {
            dir: self.sources.dir.clone(),
            declared: self.sources.declared.clone(),
        }));
        if language == Language::Cuda {
            let guard = HostOnly::of(self.project, self.setup, self.selection.allow_unsupported);
            command.guards.extend(guard.map(|guard| Arc::new(guard) as _));
        }
        let has_gcc_lto = !language.is_for_gpus() && self.has_gcc_lto(&command.args);
        Invocation { command, language, compiler, has_gcc_lto, inputs: self.files_named_in(&own) }
    }

    pub(super) fn has_gcc_lto(&self, flags: &[String]) -> bool {
        self.setup.facts.family == Family::Gcc && lto::is_asked_for(flags)
    }

    /// Gives stable names to the folders that a source can read from. It names no others, so that
    /// the same source has the same cache key whichever features and toolkit are there besides.
    pub(super) fn renames(
        &self,
        system_includes: &IndexSet<Utf8PathBuf>,
        language: Language,
    ) -> Vec<String> {
        let toolchain = &self.setup.toolchain;
        let Some(option) = &toolchain.prefix_map else { return vec![] };
        let toolkit =
            toolchain.cuda.iter().filter(|_| language == Language::Cuda).map(|cuda| &cuda.root);
        let compiler = toolchain.host_compiler(language);
        let read: Vec<&Utf8PathBuf> = system_includes
            .iter()
            .chain(&compiler.include_dirs)
            .chain([&compiler.path])
            .chain(toolkit)
            .collect();
        let is_read =
            |root: &Root| !root.immutable || read.iter().any(|dir| dir.starts_with(&root.real));
        self.plan.roots.prefix_maps(is_read).iter().map(|map| format!("{option}={map}")).collect()
    }

    /// The files that words such as `@flags.rsp` or `-Wl,-T,link.ld` name.
    pub(super) fn files_named_in(&self, words: &[String]) -> Vec<Utf8PathBuf> {
        let names = words.iter().flat_map(|word| {
            [word.as_str()].into_iter().chain(word.split([',', '=', '@']).skip(1))
        });
        let paths = names
            .filter(|name| !name.is_empty() && !name.starts_with('-'))
            .map(|name| files::normalize(name.as_ref()));
        let is_input = |path: &Utf8PathBuf| match path.starts_with(&self.plan.roots.build) {
            true => self.sources.declared.contains(path),
            false => self.plan.roots.absolute(path).is_file(),
        };
        paths.filter(is_input).collect()
    }
}

impl Invocation<'_> {
    pub fn has_gcc_lto(&self) -> bool {
        self.has_gcc_lto
    }

    pub fn with_args(mut self, args: Vec<String>) -> Self {
        self.command.args.extend(args);
        self
    }

    /// `mode` is `-c`, `-ptx` or the like.
    pub fn step(
        &self,
        kind: StepKind,
        name: &str,
        source: &Utf8Path,
        mode: &str,
        output: &Utf8Path,
    ) -> PlannedStep {
        let mut command = self.command.clone();
        if self.has_gcc_lto {
            lto::make_reproducible(
                &mut command,
                &format!("{}:{name}", kind.product().unwrap_or_default()),
            );
        }
        if let Some(compiler) = self.compiler {
            command.args.extend(
                compiler.render_unit(&format!("{}:{name}", kind.product().unwrap_or_default())),
            );
        }
        if self.compiler.is_none_or(|compiler| compiler.has_depfiles()) {
            let depfile = Utf8PathBuf::from(format!("{output}.d"));
            command.args.extend(["-MD".to_owned(), "-MF".to_owned(), depfile.to_string()]);
            command.depfile = Some(depfile);
        }
        if Language::of_file(source) != Some(self.language) {
            let name = self.compiler.map_or(self.language.as_str(), |it| it.language_name());
            command.args.extend(render::words(["-x", name]));
        }
        command.args.extend([
            mode.to_owned(),
            render::operand(source),
            "-o".to_owned(),
            output.to_string(),
        ]);
        Step {
            inputs: std::iter::once(source.to_owned()).chain(self.inputs.iter().cloned()).collect(),
            outputs: vec![output.to_owned()],
            estimate: match self.language {
                Language::C => 100,
                Language::Cxx => 1_000,
                Language::Cuda | Language::Hip => 5_000,
            },
            ..kind.step(name, source.as_str(), Action::Run(command))
        }
    }
}
