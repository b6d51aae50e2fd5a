//! Putting a compiler's own steps in the place of its calls.

use std::sync::Arc;

use gpukiln_base::Result;
use gpukiln_engine::{Action, Command, Step, Tool};
use indexmap::IndexSet;

/// Why a call stays whole. "It" is the call.
pub(crate) type Understood<T> = std::result::Result<T, String>;

#[derive(Default)]
pub struct Split {
    pub steps: Vec<Step>,
    /// What the compiler said of its command lines.
    pub warnings: IndexSet<String>,
    /// Why calls stayed whole.
    pub notes: Vec<String>,
}

impl Split {
    /// Replaces each step that runs `tool` with its `pieces`. `lament` says, of those that have none,
    /// who runs whole and what that costs.
    pub(crate) fn of(
        steps: Vec<Step>,
        tool: &Arc<Tool>,
        lament: impl Fn(&str) -> String,
        mut pieces: impl FnMut(&Step, &Command, &mut IndexSet<String>) -> Result<Understood<Vec<Step>>>,
    ) -> Result<Self> {
        let mut split = Self::default();
        let mut whole: Vec<(String, String, usize)> = vec![];
        for step in steps {
            let pieces = match &step.action {
                Action::Run(command) if Arc::ptr_eq(&command.tool, tool) => {
                    pieces(&step, command, &mut split.warnings)?
                }
                _ => {
                    split.steps.push(step);
                    continue;
                }
            };
            match pieces {
                Ok(pieces) => split.steps.extend(pieces),
                Err(reason) => {
                    match whole.iter_mut().find(|(known, ..)| *known == reason) {
                        Some((.., others)) => *others += 1,
                        None => whole.push((reason, step.subject.clone(), 0)),
                    }
                    split.steps.push(step);
                }
            }
        }
        split.notes.extend(whole.into_iter().map(|(reason, first, others)| {
            let others = if others == 0 { String::new() } else { format!(" and {others} more") };
            format!("{}: {reason}", lament(&(first + &others)))
        }));
        Ok(split)
    }
}

/// One of the steps that stand for `whole`, with no files yet.
pub(crate) fn piece_of(whole: &Step, name: &str, action: Action) -> Step {
    let (id, subject) = (format!("{} {name}", whole.id), format!("{} ({name})", whole.subject));
    Step {
        unit: Some(whole.unit.clone().unwrap_or_else(|| whole.id.as_str().into())),
        origin: whole.origin.clone(),
        ..Step::new(id, whole.verb, subject, action)
    }
}

/// Gives the last step the name of the whole step.
pub(crate) fn finish(whole: &Step, mut steps: Vec<Step>) -> Understood<Vec<Step>> {
    if let Some(last) = steps.last_mut() {
        last.id = whole.id.clone();
        last.subject = whole.subject.clone();
    }
    let mut ids: Vec<&str> = steps.iter().map(|step| step.id.as_str()).collect();
    ids.sort_unstable();
    if ids.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err("its plan repeats a step".into());
    }
    Ok(steps)
}
