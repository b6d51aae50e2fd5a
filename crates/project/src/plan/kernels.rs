//! `kernels`: the steps that make OpenCL sources C symbols, and the header that declares them.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Result;
use gpukiln_compilers::{Flags, Language};
use gpukiln_engine::{Action, Step};

use super::Planner;
use super::kind::StepKind;
use super::product::{Interface, Object, Product};
use crate::guards::KernelCheck;
use crate::tasks::Embed;

impl Planner<'_> {
    /// Returns the kernels' objects, and what it takes to include the header that declares them.
    pub(super) fn plan_kernels(
        &mut self,
        product: &Product,
        interface: &Interface,
    ) -> Result<(Vec<Object>, Interface)> {
        let kernels = self.sources.files(
            &self.scope,
            &product.settings.kernels,
            &product.settings.exclude,
        )?;
        if kernels.is_empty() {
            return Ok(Default::default());
        }
        let (id, folder) = (product.id(), self.build_dir().join("kernels").join(product.id()));
        let own = product
            .settings
            .include
            .iter()
            .map(|folder| self.sources.folder(&self.scope, folder))
            .collect::<Result<Vec<_>>>()?;
        let mut visible = interface.clone();
        visible.add(&self.interface_of(&product.settings.uses));
        let texts = product.settings.include.iter().chain(&product.settings.clflags);
        visible.staged.extend(self.part_variables.named_in(texts));
        let include_dirs =
            [own, Vec::from_iter(visible.flags.includes), vec![self.sources.dir.clone()]].concat();
        let generated = if product.is_tool { &self.generated_early } else { &self.generated };
        let after: Arc<[Utf8PathBuf]> = generated.iter().cloned().chain(visible.staged).collect();
        let compiler =
            self.invocation(&Flags { pic: product.settings.pic, ..self.base_flags() }, Language::C);

        let check = KernelCheck::new(
            self.context,
            &self.project.manifest,
            self.setup,
            &self.scope,
            &product.settings,
            &include_dirs,
        )?;

        let (mut objects, mut symbols) = (Vec::new(), Vec::<(String, &Utf8Path)>::new());
        for kernel in &kernels {
            let symbol = identifier(kernel.file_name().unwrap_or_default());
            if let Some((_, other)) = symbols.iter().find(|(known, _)| *known == symbol) {
                return Err(kernel
                    .error(format!("{other} and {kernel} would both be the symbol `{symbol}`"))
                    .hint("rename one of them"));
            }
            let (source, object) = (
                folder.join(format!("{symbol}.c")),
                self.build_dir().join("obj").join(&id).join(format!("{symbol}.o")),
            );
            let task =
                Arc::new(Embed { symbol: symbol.clone(), include_dirs: include_dirs.clone() });
            let kind = StepKind::Embed { product: id.clone(), task: task.clone() };
            let embed = kind.step(&symbol, kernel.as_str(), Action::Task(task));
            let kind = StepKind::Compile { product: id.clone() };
            let compile = compiler.step(kind, &format!("{symbol}.o"), &source, "-c", &object);
            self.plan.steps.push(Step {
                inputs: vec![kernel.value.clone()],
                after: after.clone(),
                outputs: vec![source],
                origin: kernel.place.clone(),
                ..embed
            });
            self.plan.steps.push(Step { subject: kernel.to_string(), ..compile });
            if let Some(check) = &check {
                let stamp = folder.join(format!("{symbol}.checked"));
                let step = check.step(id.clone(), &symbol, kernel, stamp.clone());
                self.plan.steps.push(Step { after: after.clone(), ..step });
                self.plan.goals.push(stamp);
            }
            let has_gcc_lto = compiler.has_gcc_lto();
            objects.push(Object {
                path: object,
                language: Language::C,
                has_gcc_lto,
                own_stem: None,
            });
            symbols.push((symbol, kernel));
        }

        let name = format!("{}_kernels.h", identifier(&product.name));
        let header = StepKind::KernelHeader { product: id }.step(
            "",
            &name,
            Action::Write(declarations(&symbols).into()),
        );
        let staged = vec![folder.join(name)];
        self.plan.steps.push(Step { outputs: staged.clone(), ..header });
        Ok((
            objects,
            Interface {
                dependencies: Default::default(),
                flags: Flags { includes: [folder].into(), ..Flags::default() },
                staged: staged.into_iter().collect(),
            },
        ))
    }
}

fn identifier(name: &str) -> String {
    let prefix = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    prefix.to_owned() + &name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn declarations(symbols: &[(String, &Utf8Path)]) -> String {
    let mut text = String::from(
        "/* Written by gpukiln. Each text ends in a NUL that its size does not count. */\n#pragma \
         once\n#include <stddef.h>\n",
    );
    text += "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
    for (symbol, _) in symbols {
        text += &format!("extern const char {symbol}[];\nextern const size_t {symbol}_size;\n");
    }
    text + "#ifdef __cplusplus\n}\n#endif\n"
}
