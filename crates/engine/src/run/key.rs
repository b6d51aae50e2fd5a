//! The name under which a command's results are cached. It is the same in every checkout.

use gpukiln_base::{Digest, Fingerprint};

use crate::cache;
use crate::habits::Habits;
use crate::site::Site;
use crate::step::{Action, Command, Step};

#[derive(Clone, Copy)]
pub struct Keys {
    pub usual: Digest,
    /// Takes its place for a result that came without messages.
    pub silent: Option<Digest>,
}

/// `inputs` are the contents of the step's inputs.
pub fn all(
    step: &Step,
    site: &Site<'_>,
    habits: &Habits,
    inputs: &[Digest],
    was_asked: bool,
) -> Keys {
    let Some(gist) = &site.command.gist else {
        return Keys { usual: of(step, site, habits, inputs, was_asked), silent: None };
    };
    let command = Command { args: gist.args.clone(), ..site.command.clone() };
    let site = Site::new(site.roots, &command, None);
    let key = |content| of(step, &site, habits, &[content], was_asked);
    Keys { usual: key(gist.content), silent: gist.silent_content.map(key) }
}

fn of(step: &Step, site: &Site<'_>, habits: &Habits, inputs: &[Digest], was_asked: bool) -> Digest {
    let (command, roots, mut key) = (site.command, site.roots, Fingerprint::default());
    let is_check = matches!(step.action, Action::Check(_));
    // A list of files cannot be given a folder whose name it would have to escape.
    let takes_lists = command.file_lists.is_empty() || roots.all().iter().all(|it| it.is_plain());
    key.add(cache::GENERATION)
        .add(command.tool.identity.as_bytes())
        .add([is_check, was_asked, takes_lists].map(u8::from));
    command.describe_renamed(&mut key, |text| roots.to_stable(text), habits.is_text);
    key.add(site.name_of_declared(&site.cwd));
    for paths in [&step.inputs[..], &step.outputs, &command.file_lists, command.stdout.as_slice()] {
        key.add_all(paths.iter().map(|path| site.name_of_declared(path)));
    }
    key.add_all(inputs.iter().map(Digest::as_bytes)).finish()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::habits::{Appetite, ResponseFile};
    use crate::ledger::Signature;
    use crate::roots::Roots;
    use crate::step::Tool;

    const HABITS: Habits = Habits {
        out_of_memory: &[],
        breakdowns: &[],
        messages: |log| vec![log],
        is_text: |previous, _| previous == "--say",
        response_file: |_, _, _| ResponseFile { text: String::new(), args: vec![] },
        appetite: |_| Appetite { kind: String::new(), bytes: 0 },
        uncommented: |_| None,
        packer: None,
    };

    /// A step as text, in which `ROOT` stands for the project's folder.
    #[derive(Clone, Copy)]
    struct Case {
        root: &'static str,
        tool: &'static str,
        version: &'static str,
        args: &'static str,
        env: (&'static str, &'static str),
        ambient: &'static str,
        cwd: &'static str,
        input: &'static str,
        content: &'static str,
        output: &'static str,
        was_asked: bool,
    }

    const USUAL: Case = Case {
        root: "/src",
        tool: "/usr/bin/tool",
        version: "1",
        args: "--from ROOT/include",
        env: ("PATH", "/bin"),
        ambient: "a",
        cwd: "",
        input: "a.txt",
        content: "text",
        output: "build/a.out",
        was_asked: false,
    };

    fn hashes(case: Case) -> (Digest, Signature) {
        let tool = Arc::new(Tool::new(case.tool, blake3::hash(case.version.as_bytes())));
        let args = case.args.split(' ').map(|arg| arg.replace("ROOT", case.root)).collect();
        let variable = |(name, value): (&str, &str)| Arc::new([(name.into(), value.into())].into());
        let command = Command {
            ambient: variable(("OTHER", case.ambient)),
            cwd: Some(case.cwd.into()),
            ..Command::new(&tool, args, &variable(case.env))
        };
        let step = Step {
            inputs: vec![case.input.into()],
            outputs: vec![case.output.into()],
            ..Step::new("id", "Doing", "it", Action::Run(command.clone()))
        };
        let roots = Roots::new(case.root.as_ref(), "build".as_ref(), &[]);
        let (site, content) =
            (Site::new(&roots, &command, None), blake3::hash(case.content.as_bytes()));
        (of(&step, &site, &HABITS, &[content], case.was_asked), Signature::of(&step))
    }

    #[test]
    fn a_key_covers_what_decides_a_result_and_not_where_things_are() {
        let (same_key, other_key) = (true, false);
        for (change, case, key, reason_to_run) in [
            (
                "checkout",
                Case { root: "/elsewhere", ..USUAL },
                same_key,
                Some("its command changed"),
            ),
            (
                "tool's place",
                Case { tool: "/opt/tool", ..USUAL },
                same_key,
                Some("its command changed"),
            ),
            (
                "PATH",
                Case { env: ("PATH", "/opt"), ..USUAL },
                same_key,
                Some("its command changed"),
            ),
            ("ambient variable", Case { ambient: "b", ..USUAL }, same_key, None),
            (
                "tool's name",
                Case { tool: "/usr/bin/other", ..USUAL },
                other_key,
                Some("its command changed"),
            ),
            ("tool", Case { version: "2", ..USUAL }, other_key, Some("its tool changed")),
            (
                "argument",
                Case { args: "--from ROOT/other", ..USUAL },
                other_key,
                Some("its command changed"),
            ),
            (
                "variable",
                Case { env: ("MODE", "x"), ..USUAL },
                other_key,
                Some("its command changed"),
            ),
            ("folder", Case { cwd: "sub", ..USUAL }, other_key, Some("its command changed")),
            (
                "input",
                Case { input: "b.txt", ..USUAL },
                other_key,
                Some("its list of files changed"),
            ),
            (
                "output",
                Case { output: "build/b.out", ..USUAL },
                other_key,
                Some("its list of files changed"),
            ),
            // The ledger has these beside the signature.
            ("content", Case { content: "edited", ..USUAL }, other_key, None),
            ("way of learning", Case { was_asked: true, ..USUAL }, other_key, None),
        ] {
            let (before, after) = (hashes(USUAL), hashes(case));
            assert_eq!(before.0 == after.0, key, "{change}");
            assert_eq!(before.1.difference(&after.1), reason_to_run, "{change}");
        }
    }

    #[test]
    fn a_folder_in_text_for_the_result_ties_the_key_to_its_checkout() {
        let [here, there] =
            ["/src", "/elsewhere"].map(|root| Case { root, args: "--say ROOT", ..USUAL });
        assert_ne!(hashes(here).0, hashes(there).0);
    }
}
