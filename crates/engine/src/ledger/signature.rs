//! What decides a step's result in this build folder, to tell whether and why it must run again.

use gpukiln_base::{Digest, Fingerprint};
use serde::{Deserialize, Serialize};

use crate::step::{Action, Step};

/// Work that gpukiln does itself may change with it.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A step's description, in the pieces that `-v` tells apart.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    tool: [u8; 16],
    work: [u8; 16],
    files: [u8; 16],
}

impl Signature {
    pub fn of(step: &Step) -> Self {
        let short = |digest: Digest| *digest.as_bytes().first_chunk().expect("a hash has 32 bytes");
        let mut work = Fingerprint::roomy();
        match &step.action {
            Action::Run(command) | Action::Check(command) => command.describe(&mut work),
            Action::Write(bytes) => _ = work.add(bytes),
            Action::Symlink => {}
            Action::Task(task) => task.describe(work.add(VERSION)),
            Action::Script(script) => script.describe(work.add(VERSION)),
            Action::Subbuild(subbuild) => subbuild.describe(work.add(VERSION)),
        }
        let mut files = Fingerprint::roomy();
        for paths in [&step.inputs, &step.outputs] {
            files.add_all(paths.iter().map(|path| path.as_str()));
        }
        let tool = step.command().map(|command| short(command.tool.identity)).unwrap_or_default();
        Self { tool, work: short(work.finish()), files: short(files.finish()) }
    }

    pub fn difference(&self, now: &Self) -> Option<&'static str> {
        let pieces = [
            (self.tool != now.tool, "its tool changed"),
            (self.files != now.files, "its list of files changed"),
            (self.work != now.work, "its command changed"),
        ];
        pieces.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}
