//! What decides a step's result, hashed in two ways: as it stands, to tell whether and why it must
//! run here, and with the folders under their stable names, to find it in the cache.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::conditions::LOCATIONS;
use super::site::Site;
use crate::files::{Digest, Fingerprint};
use crate::step::{Action, Command, Step};

/// A step's description, in the parts that `-v` tells apart.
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
            Action::Run(command) | Action::Check(command) => {
                describe(command, &mut work, |text| text.into());
                // The ledger has the very places where a search went, which these decide.
                let variable = |name| command.env.get(name).map_or("", String::as_str);
                work.add(variable("PATH")).add(variable("HOME"));
                work.add(command.tool.path.as_str())
                    .add_all(command.stdout.iter().map(|it| it.as_str()));
            }
            Action::Write(bytes) => _ = work.add(bytes),
            other => _ = work.add(format!("{} {other:?}", env!("CARGO_PKG_VERSION"))),
        }
        let mut files = Fingerprint::roomy();
        for paths in [&step.inputs, &step.outputs] {
            files.add_all(paths.iter().map(|path| path.as_str()));
        }
        let tool = step.command().map(|command| short(command.tool.identity)).unwrap_or_default();
        Self { tool, work: short(work.finish()), files: short(files.finish()) }
    }

    pub fn difference(&self, now: &Self) -> Option<&'static str> {
        let parts = [
            (self.tool != now.tool, "its tool changed"),
            (self.files != now.files, "its list of files changed"),
            (self.work != now.work, "its command changed"),
        ];
        parts.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

/// The cache's key for a command whose inputs have these contents.
pub fn cache_key(step: &Step, site: &Site<'_>, inputs: &[Digest], was_asked: bool) -> Digest {
    let (command, roots, mut key) = (site.command, site.roots, Fingerprint::default());
    let is_check = matches!(step.action, Action::Check(_));
    // A list of files cannot be given a folder whose name it would have to escape.
    let takes_lists = command.file_lists.is_empty() || roots.all().iter().all(|it| it.is_plain());
    key.add(crate::cache::GENERATION)
        .add(command.tool.identity.as_bytes())
        .add([is_check, was_asked, takes_lists].map(u8::from));
    describe(command, &mut key, |text| roots.to_stable(text));
    key.add(site.name_of_declared(&site.cwd));
    for paths in [&step.inputs[..], &step.outputs, &command.file_lists, command.stdout.as_slice()] {
        key.add_all(paths.iter().map(|path| site.name_of_declared(path)));
    }
    key.add_all(inputs.iter().map(Digest::as_bytes)).finish()
}

fn describe<'a>(
    command: &'a Command,
    hash: &mut Fingerprint,
    rename: impl Fn(&'a str) -> Cow<'a, str>,
) {
    hash.add(command.tool.path.file_name().unwrap_or_default());
    let mut previous = "";
    for arg in command.argv().skip(1) {
        // A define is text for the program, even where it spells one of the folders.
        let is_define = previous == "-D" || arg.trim_start_matches('\'').starts_with("-D");
        hash.add(&*if is_define { arg.into() } else { rename(arg) });
        previous = arg;
    }
    for (name, value) in command.env.iter().filter(|(name, _)| !LOCATIONS.contains(&name.as_str()))
    {
        hash.add(name).add(&*rename(value));
    }
    let settings = command.finisher.iter().flat_map(|finisher| finisher.settings());
    hash.add_all(settings.map(|setting| rename(setting).into_owned()));
    hash.add_all(&command.circumstances);
    hash.add_all(command.guards.iter().map(|guard| format!("{guard:?}")));
}
