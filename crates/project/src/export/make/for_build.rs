//! The rules of a cross build's programs for the machine that builds.

use std::sync::Arc;

use gpukiln_compilers::render::{self, words};
use gpukiln_engine::Command;
use gpukiln_toolchains::Setup;

use super::Writer;
use super::line::Line;
use super::rules::Recipe;
use super::tools_mk::{call, if_present, run_paths, set};
use crate::plan::{PlannedStep, StepKind};

/// Their part of `tools.mk`.
pub fn tools(native: &Setup) -> String {
    let toolchain = &native.toolchain;
    let libraries = native.dependencies.values().flat_map(|it| it.lib_dirs.clone());
    let dirs = Vec::from_iter(toolchain.runtime_dirs.iter().cloned().chain(libraries));
    let lines = [
        set("DEFAULT_CC_FOR_BUILD", &call(&toolchain.cc)),
        set("DEFAULT_CXX_FOR_BUILD", &call(&toolchain.cxx)),
        set("DEFAULT_AR_FOR_BUILD", &call(&toolchain.ar)),
        set(
            "DEFAULT_LDFLAGS_FOR_BUILD",
            &[toolchain.link_flags.clone(), run_paths(&dirs)].concat(),
        ),
    ];
    if_present(&toolchain.cc.path, &lines.concat())
}

impl Writer<'_> {
    /// `None` for a command that is not of that machine's toolchain.
    pub(super) fn for_build(
        &mut self,
        step: &PlannedStep,
        product: &str,
        command: &Command,
        line: &mut Line,
    ) -> Option<Recipe> {
        let (native, output) = (self.native?, step.outputs[0].as_str());
        let toolchain = &native.toolchain;
        let tools = [("cc", &toolchain.cc), ("cxx", &toolchain.cxx), ("ar", &toolchain.ar)];
        let (tool, _) = tools.into_iter().find(|(_, tool)| Arc::ptr_eq(tool, &command.tool))?;
        let commands = match step.kind {
            StepKind::Archive { .. } => {
                line.remove(&toolchain.archive_flags);
                line.replace(&[output], Some("$@"));
                let archive = [words(["$(AR_FOR_BUILD)", "qcs"]), line.words(&self.places)];
                vec![words(["rm", "-f", "$@"]), archive.concat()]
            }
            StepKind::Link { .. } => {
                line.replace(&[output], Some("$@"));
                line.remove(&toolchain.link_flags);
                let own =
                    format!("$(call own_ldflags_for_build,$({}_FOR_BUILD))", tool.to_uppercase());
                let compiler = vec![format!("$(call {tool}_for_build)")];
                vec![
                    [compiler, line.words(&self.places), words([&own, "$(LDFLAGS_FOR_BUILD)"])]
                        .concat(),
                ]
            }
            _ => {
                line.free_compile(native, self.plan, &[]);
                command.depfile.iter().for_each(|it| _ = line.remove(&["-MD", "-MF", it.as_str()]));
                line.remove(&["-o", output]);
                line.remove(&[render::operand(&step.inputs[0])]);
                let flags =
                    self.variable(&format!("{product}.for_build"), line.words(&self.places));
                let lines = vec![format!("$(call compile,{tool}_for_build,{flags})")];
                return Some(Recipe { has_depfile: true, ..Recipe::new(&["other"], lines) });
            }
        };
        Some(Recipe::of(step, "$(@F)", &["other"], &commands))
    }
}
