//! `[cmake.*]` parts, which CMake builds with the Makefile's compilers and flags.

use camino::Utf8PathBuf;
use gpukiln_base::{Result, files};
use gpukiln_compilers::Language;
use gpukiln_compilers::render::words;
use gpukiln_toolchains::Setup;
use gpukiln_toolchains::handoff::Additions;
use regex::Regex;

use super::line::Line;
use super::rules::{Recipe, quiet, unsupported};
use super::{Writer, escape};
use crate::loading::run_paths;
use crate::parts::{CmakeBuild, Part};
use crate::plan::{PlannedStep, StepKind};

/// The entries of gpukiln's toolchain file that hold on any machine.
const PORTABLE: &[&str] =
    &["CMAKE_CUDA_ARCHITECTURES", "CMAKE_OSX_ARCHITECTURES", "CMAKE_OSX_DEPLOYMENT_TARGET"];

/// Entries with these in their names say what the Makefile's variables say instead.
const REPLACED: &[&str] = &[
    "_COMPILER",
    "_INIT",
    "CMAKE_TOOLCHAIN_FILE",
    "CMAKE_MAKE_PROGRAM",
    "CMAKE_INSTALL_PREFIX",
    "_WITH_INSTALL_RPATH",
];

/// Leaves out the toolchain files, and has make look for a part's files when it runs. A compile is
/// redone whenever a part that it uses is, as no rule names the headers that the part installs.
pub fn adapt(parts: &[Part], steps: &mut Vec<PlannedStep>) {
    let stamps: Vec<Utf8PathBuf> = parts.iter().map(Part::stamp).collect();
    steps.retain(|step| !matches!(step.kind, StepKind::PartToolchain));
    for step in steps {
        if matches!(step.kind, StepKind::Part(_)) {
            step.inputs.retain(|input| stamps.contains(input));
        }
        step.inputs.extend(step.after.iter().filter(|path| stamps.contains(path)).cloned());
    }
}

/// The `-D` options that this machine's toolchain needs, as a cross compiler's sysroot.
pub fn local_options(setup: &Setup) -> Vec<String> {
    let entries = entries(&Additions::of_all(setup));
    let is_local = |(name, _): &(String, String)| !PORTABLE.contains(&name.as_str());
    entries.into_iter().filter(is_local).map(|(name, value)| format!("-D{name}={value}")).collect()
}

fn entries(additions: &Additions<'_>) -> Vec<(String, String)> {
    let entry = Regex::new(r#"(?m)^set\(((?:CMAKE|OpenMP)_\w+) "((?:[^"\\]|\\.)*)""#);
    let escape = Regex::new(r"\\(.)").expect("the pattern is fixed");
    let text = additions.cmake_toolchain_file();
    let entries = entry.as_ref().expect("the pattern is fixed").captures_iter(&text);
    let kept = entries.filter(|found| !REPLACED.iter().any(|word| found[1].contains(word)));
    kept.map(|found| (found[1].to_owned(), escape.replace_all(&found[2], "$1").into())).collect()
}

impl Writer<'_> {
    pub(super) fn cmake(&mut self, step: &PlannedStep, build: &CmakeBuild) -> Result<Recipe> {
        let setup = self.setup;
        let name = build.work.file_name().unwrap_or_default();
        let part = self.parts.iter().find(|part| part.work == build.work).ok_or_else(|| {
            unsupported(step).hint("in a cross build, let a generator's program use no CMake part")
        })?;
        let used = part.uses(&setup.dependencies, &self.plan.roots.project);
        let additions = part.additions(setup, &used, &self.plan.scope, vec![])?;

        let has_toolkit = self.supplies.has_toolkit;
        let mut flags = |language| {
            let mut line = Line::new(&additions.compile_args(language));
            line.replace_host(&setup.toolchain.host_compiler(language).args, None);
            line.free_includes(&self.supplies);
            let kind = if language == Language::Cxx { "cxx" } else { language.as_str() };
            self.variable(&format!("cmake.{name}.{kind}"), line.words(&self.places))
        };
        let mut env = vec![
            ("CC", "$(CC)".to_owned()),
            ("CXX", "$(CXX)".to_owned()),
            ("CFLAGS", format!("{} $(CPPFLAGS) $(CFLAGS)", flags(Language::C))),
            ("CXXFLAGS", format!("{} $(CPPFLAGS) $(CXXFLAGS)", flags(Language::Cxx))),
        ];
        if has_toolkit {
            let own = flags(Language::Cuda);
            env.extend(match additions.clang_cuda() {
                Some(_) => vec![
                    ("CUDACXX", "$(firstword $(CUDACXX))".to_owned()),
                    ("CUDAFLAGS", format!("{own} $(CPPFLAGS) $(CXXFLAGS) $(CUDAFLAGS)")),
                ],
                None => vec![
                    ("CUDACXX", "$(NVCC)".to_owned()),
                    ("CUDAHOSTCXX", "$(firstword $(host_compiler))".to_owned()),
                    ("CUDAFLAGS", format!("{own} $(host_flags) $(NVCCFLAGS)")),
                ],
            });
            env.push((
                "CUDA_PATH",
                "$(abspath $(or $(cuda_include:%=%..),$(CUDA_HOME)))".to_owned(),
            ));
        }
        let mut link = Line::new(&additions.link_args());
        link.free_link(setup, &self.supplies);
        let link = self.variable(&format!("cmake.{name}.link"), link.words(&self.places));
        env.push(("LDFLAGS", format!("{link} $(LDFLAGS) $(cxx_ldflags) $(dependency_ldflags)")));

        let planned =
            build.configure.args.iter().filter_map(|arg| arg.strip_prefix("-D")?.split_once('='));
        let planned = planned.filter(|(name, _)| {
            build.defines.contains_key(*name) || !REPLACED.iter().any(|word| name.contains(word))
        });
        let portable =
            entries(&additions).into_iter().filter(|(name, _)| PORTABLE.contains(&name.as_str()));
        let is_library = |root: &&camino::Utf8Path| {
            used.iter().any(|it| !it.request.is_tool() && it.root.as_deref() == Some(root))
        };
        let roots: Vec<&str> =
            additions.roots().into_iter().filter(is_library).map(|it| it.as_str()).collect();
        let search =
            (!roots.is_empty()).then(|| format!("-DCMAKE_PREFIX_PATH={}", roots.join(";")));
        let options = (portable.map(|(name, value)| format!("-D{name}={value}")))
            .chain(search)
            .chain([format!(
                "-DCMAKE_BUILD_RPATH={}",
                run_paths::usual(setup.facts.platform.os).join(";")
            )])
            .chain(planned.map(|(name, value)| format!("-D{name}={value}")));
        let options = options.map(|option| self.places.word(&option)).collect();
        let options = self.variable(&format!("cmake.{name}.options"), options);

        let (work, source) = (self.places.file(&build.work)?, self.places.file(&build.source)?);
        let cmake = self.program(&build.configure.tool.path);
        let mut command = words(["$(with_tools)"]);
        command.extend(env.iter().map(|(name, value)| format!("$(call quote,{name}={value})")));
        command.extend([
            format!("sh -c \"$$GPUKILN_CMAKE\" cmake {work}"),
            escape::word(&build.libs.join(" ")),
            build.stands_alone.to_string(),
            match build.defines.contains_key("CMAKE_INSTALL_PREFIX") {
                true => escape::word(build.gathering.install_prefix.as_str()),
                false => "$(final_prefix)".into(),
            },
            format!("$(or $(CMAKE),{cmake}) -S {source}"),
            "$(call quote,-DCMAKE_MAKE_PROGRAM=$(this_make))".into(),
            format!("$(cmake_flags) {options}"),
        ]);

        let here = files::relative(self.out, &self.plan.roots.absolute(&build.source));
        let here =
            if here == "." || !escape::is_expressible(&here) { ".build".into() } else { here };
        let mut recipe = Recipe::of(step, name, &["link", "nvcc"], &[]);
        recipe.lines.push(format!("$(share_jobs){}", quiet(&command)));
        if !build.defines.contains_key("CMAKE_INSTALL_PREFIX") {
            recipe.prerequisites.push(format!("$(call if_prefix_changed,{work})"));
        }
        recipe.prerequisites.push(format!("$(call if_changed,{work}/stamp,{source},{here})"));
        Ok(Recipe { has_depfile: true, ..recipe })
    }

    /// The commands that install what the parts made, which is only known once they have run.
    pub(super) fn install_cmake_parts(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for part in self.parts {
            let prefix = self.places.file(&part.prefix())?;
            if part.settings.install != Some(false) {
                lines.push(format!("$(Q)cp -RP {prefix}/. $(to)"));
                continue;
            }
            for name in self.setup.scope().expand_all(&part.settings.libs)? {
                let files = format!("{prefix}/lib/{}.*", escape::word(&format!("lib{name}")));
                lines.push(format!("$(Q)install -d $(to)/lib && cp -RP {files} $(to)/lib"));
            }
        }
        Ok(lines)
    }
}
