//! `[template.*]`: a file with values filled in.

use std::sync::Arc;

use gpukiln_base::Result;
use gpukiln_engine::{Action, Step};
use gpukiln_toolchains::Conditional;

use super::Planner;
use super::kind::StepKind;
use crate::tasks::Fill;

impl Planner<'_> {
    pub(super) fn plan_templates(&mut self) -> Result<()> {
        for (name, template) in &self.project.manifest.template {
            let Some(template) = template.select(&self.setup.facts) else { continue };
            let text = template
                .input
                .as_ref()
                .ok_or_else(|| name.error(format!("the template `{name}` has no `input`")))?;
            let [input] = self.input(&self.scope, text)?.try_into().map_err(|all: Vec<_>| {
                text.error(format!("`{text}` matches {} files", all.len()))
                    .hint("a template has one input; write a [template.*] for each")
            })?;
            let usual = text.with(
                input.file_name().unwrap_or_default().trim_end_matches(".in").replace("${", "$${"),
            );
            let named = template.output.as_ref().unwrap_or(&usual);
            let output = self.declare(&self.scope.clone(), named)?;
            let values = template
                .values
                .iter()
                .map(|(name, value)| Ok((name.to_string(), self.scope.expand(value)?)));
            let task = Arc::new(Fill {
                values: values.collect::<Result<_>>()?,
                placeholders: template.placeholders,
            });
            let step =
                StepKind::Template(task.clone()).step(name, input.as_str(), Action::Task(task));
            self.plan.steps.push(Step {
                inputs: vec![input],
                outputs: vec![output],
                origin: named.place.clone(),
                ..step
            });
        }
        Ok(())
    }
}
