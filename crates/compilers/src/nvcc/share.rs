//! One run of cicc for several architectures.
//!
//! An architecture takes the PTX of an earlier one of its class when their preprocessed inputs are
//! the same bytes, and the code has none of the traits for which cicc looks at the architecture.
//! Whose PTX it takes follows from the sources alone, never from timing or from the cache.

use std::fs;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Result, files};
use gpukiln_engine::{Action, Command, RunStep, Script, Step, Work};
use memchr::memmem;
use serde::{Deserialize, Serialize};

/// Among cicc's outputs: the device code that is in use, as C.
pub const DEVICE_SOURCE: &str = "unit.cudafe1.gpu";

/// Architectures for which one release's cicc turns the same input into the same PTX.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CiccClass {
    pub archs: Vec<u32>,
    /// Functions whose code differs within the class.
    pub unless_calls: Vec<String>,
    /// Below this many threads, a launch bound gives each architecture its own register budget.
    pub min_launch_bound: u32,
}

impl CiccClass {
    /// `arch` is spelt as in `compute_86`.
    pub(super) fn has(&self, arch: &str) -> bool {
        let number = arch.strip_prefix("compute_").and_then(|number| number.parse().ok());
        number.is_some_and(|number| self.archs.contains(&number))
    }

    /// Whether what cicc made for one member is what it would make for the others.
    fn agrees_on(&self, device_source: &[u8], ptx: &[u8]) -> bool {
        // A program may also call a function by the name that it has in libdevice.
        let is_called = |name: &String| {
            has_word(device_source, name) || has_word(device_source, &format!("__nv_{name}"))
        };
        !self.unless_calls.iter().any(is_called)
            && launch_bounds(ptx).all(|threads| threads >= self.min_launch_bound)
    }
}

fn has_word(text: &[u8], word: &str) -> bool {
    let in_name = |at| text.get(at).is_some_and(|&b: &u8| b.is_ascii_alphanumeric() || b == b'_');
    memmem::find_iter(text, word)
        .any(|at| !in_name(at.wrapping_sub(1)) && !in_name(at + word.len()))
}

/// The threads that each `.maxntid 64, 1, 1` or `.reqntid` allows; 0 if it cannot be read.
fn launch_bounds(ptx: &[u8]) -> impl Iterator<Item = u32> {
    let directives = [".maxntid", ".reqntid"].into_iter();
    directives.flat_map(|name| memmem::find_iter(ptx, name).map(|at| at + name.len())).map(|at| {
        let line = ptx[at..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        let line = String::from_utf8_lossy(line);
        line.split(',').map(|size| size.trim().parse().unwrap_or(0)).fold(1, u32::saturating_mul)
    })
}

/// The cicc step of one architecture, as the later ones see it.
#[derive(Clone, Debug)]
pub struct Sibling {
    arch: String,
    input: Utf8PathBuf,
    /// Its arguments, but for the architecture.
    options: Vec<String>,
}

pub struct SharedCicc {
    command: Command,
    class: CiccClass,
    arch: String,
    input: Utf8PathBuf,
    ptx: Utf8PathBuf,
    device_source: Utf8PathBuf,
    /// The earlier architectures of the class, and their inputs.
    earlier: Vec<(String, Utf8PathBuf)>,
}

impl SharedCicc {
    /// The action for a cicc command. Adds what that reads to `inputs`, and itself to `siblings`.
    pub fn plan(
        command: Command,
        arch: &str,
        class: &CiccClass,
        siblings: &mut Vec<Sibling>,
        inputs: &mut Vec<Utf8PathBuf>,
        outputs: &[Utf8PathBuf],
    ) -> Action {
        let find = |files: &[Utf8PathBuf], end| {
            files.iter().find(|it| it.as_str().ends_with(end)).cloned()
        };
        // Code for link-time optimisation names its architecture in a form that is not text.
        let (Some(input), Some(ptx), Some(device_source), None) = (
            find(inputs, ".ii"),
            find(outputs, "/unit.ptx"),
            find(outputs, DEVICE_SOURCE),
            find(outputs, ".ltoir"),
        ) else {
            return Action::Run(command);
        };
        let options: Vec<String> =
            command.args.iter().filter(|arg| *arg != arch).cloned().collect();
        let earlier: Vec<_> = (siblings.iter())
            .filter(|sibling| class.has(&sibling.arch) && sibling.options == options)
            .map(|sibling| (sibling.arch.clone(), sibling.input.clone()))
            .collect();
        siblings.push(Sibling { arch: arch.into(), input: input.clone(), options });
        if earlier.is_empty() {
            return Action::Run(command);
        }
        inputs.extend(earlier.iter().map(|(_, input)| input.clone()));
        let (class, arch) = (class.clone(), arch.into());
        Action::Script(Arc::new(Self { command, class, arch, input, ptx, device_source, earlier }))
    }

    /// The plain cicc step on our input. For an earlier architecture with the same input, it has
    /// the cache key of that architecture's own step, so cicc does not run again.
    fn compile_for(&self, arch: &str, step: &Step) -> Step {
        let mut command = self.command.clone();
        for arg in command.args.iter_mut().filter(|arg| **arg == self.arch) {
            *arg = arch.into();
        }
        let inputs = step.inputs[..step.inputs.len() - self.earlier.len()].into();
        Step { action: Action::Run(command), inputs, ..step.clone() }
    }
}

impl Work for SharedCicc {
    fn describe(&self, hash: &mut Fingerprint) {
        self.command.describe(hash);
        hash.add_value(&(&self.class, &self.arch, &self.earlier));
    }
}

impl Script for SharedCicc {
    fn run(&self, step: &Step, root: &Utf8Path, run: &mut RunStep<'_>) -> Result<()> {
        let read = |path: &Utf8Path| fs::read(root.join(path)).cannot("read", path);
        let input = read(&self.input)?;
        let twin =
            self.earlier.iter().find(|(_, other)| files::has_content(&root.join(other), &input));
        if let Some((arch, _)) = twin {
            run(&self.compile_for(arch, step))?;
            let ptx = read(&self.ptx)?;
            if self.class.agrees_on(&read(&self.device_source)?, &ptx)
                && let Some(ptx) = retarget(&ptx, arch, &self.arch)
            {
                return files::write_atomically(&root.join(&self.ptx), ptx);
            }
        }
        run(&self.compile_for(&self.arch, step))
    }
}

fn retarget(ptx: &[u8], from: &str, to: &str) -> Option<Vec<u8>> {
    let [from, to] = [from, to].map(|arch| arch.replace("compute_", "\n.target sm_"));
    let at = memmem::find(ptx, from.as_bytes())?;
    Some([&ptx[..at], to.as_bytes(), &ptx[at + from.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_calls_and_small_blocks_are_not_shared() {
        let class = CiccClass {
            archs: vec![80, 86],
            unless_calls: vec!["cospif".into()],
            min_launch_bound: 128,
        };
        let agrees = |source: &str, ptx: &str| class.agrees_on(source.as_bytes(), ptx.as_bytes());
        assert!(agrees("sincospif(x); cospif2(x)", ".maxntid 128, 1, 1\n.reqntid 16, 8, 1\n"));
        assert!(!agrees("cospif(x)", "") && !agrees("__nv_cospif(x)", ""));
        assert!(!agrees("", ".maxntid 256, 1, 1\n.maxntid 64, 1, 1\n"));
        assert!(!agrees("", ".reqntid many\n"));
        assert!(class.has("compute_86") && !class.has("compute_86a") && !class.has("compute_89"));
    }
}
