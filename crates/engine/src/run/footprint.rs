//! What a run rests on and what it left, once it is known that nothing moved while it ran.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Stamp, files};
use rustc_hash::{FxHashMap, FxHashSet};

use super::done::Done;
use super::worker::Worker;
use crate::look::{Answer, Aspect, Look};
use crate::site::Site;
use crate::step::{Action, Reads, Step};
use crate::watch::{Change, Trace};

/// Paths are absolute.
#[derive(Default)]
pub struct Footprint {
    /// What it asked, beyond the contents of the step's inputs, and what it was told.
    pub answers: Vec<(Utf8PathBuf, Aspect, Answer)>,
    /// The files that it wrote beside the declared ones.
    pub side_outputs: Vec<(Utf8PathBuf, Change)>,
    pub programs: Vec<Utf8PathBuf>,
    pub ran_script: bool,
    /// Its result may depend on the project's place without showing it.
    pub knows_project: bool,
    /// It left something that the cache cannot put back.
    pub is_unstorable: bool,
}

impl Worker<'_> {
    /// Enters a command's trace in `done`. `scratch` are files that only served to run it.
    pub(super) fn footprint(
        &self,
        step: &Step,
        site: &Site<'_>,
        mut trace: Trace,
        scratch: &[Utf8PathBuf],
        done: &mut Done,
    ) -> Footprint {
        let mut footprint = Footprint::default();
        if trace.has_connected {
            done.doubt("it talks to a server, which may read anything");
        }
        if let Reads::Asked(inquiry) = site.command.reads {
            let read = trace.looks.iter().filter(|look| look.aspect == Aspect::Content);
            let read: Vec<&Utf8Path> = read.map(|look| &*look.path).collect();
            let unseen = inquiry.unseen(site.command, site.roots, &read);
            unseen.doubt.into_iter().for_each(|why| done.doubt(why));
            trace.looks.extend(unseen.processor.then(|| Look::take("".into(), Aspect::Processor)));
            footprint.knows_project = unseen.project;
        }
        trace.looks.retain(|look| !scratch.contains(&look.path));
        footprint.answers = self.confirm(step, site, &mut trace, done);
        self.sort_changes(step, site, trace.changes, scratch, &mut footprint, done);
        Footprint { programs: trace.programs, ran_script: trace.ran_script, ..footprint }
    }

    /// Asks each of the trace's questions again, and has the ledger watch it.
    pub(super) fn confirm(
        &self,
        step: &Step,
        site: &Site<'_>,
        trace: &mut Trace,
        done: &mut Done,
    ) -> Vec<(Utf8PathBuf, Aspect, Answer)> {
        let (roots, respell) = (site.roots, |path: &Utf8Path| site.respell(path));
        trace.doubt.take().into_iter().for_each(|why| done.doubt(why));
        trace.changes.iter_mut().for_each(|(path, _)| *path = respell(path));
        let inputs: FxHashSet<Utf8PathBuf> =
            step.inputs.iter().map(|it| roots.absolute(it)).collect();
        let outputs: FxHashSet<Utf8PathBuf> =
            step.outputs.iter().map(|it| roots.absolute(it)).collect();
        let (mut answers, mut folders) = (FxHashMap::default(), FxHashMap::default());
        for look in trace.looks.drain(..) {
            let mut look = Look { path: respell(&look.path), ..look };
            let is_built = roots.is_built(&look.path);
            if is_built && look.path.as_str().contains("..") {
                // The build folder has no links to folders.
                let normal = files::normalize(&look.path);
                look.path = if roots.is_built(&normal) { normal } else { look.path };
            }
            if site.is_scenery(&look) || outputs.contains(&look.path) {
                continue;
            }
            if look.found_nothing() && !is_built {
                look.path = first_missing(&look.path, &mut folders).to_owned();
            }
            let key = (look.path, look.aspect);
            if answers.contains_key(&key) {
                continue;
            }
            let (seen, answer) = self.job.ledger.ask_again(roots.spelling(&key.0), key.1);
            if look.answer.is_some_and(|then| then != answer)
                || look.stamp.is_some_and(|then| Some(then) != Stamp::of(&key.0))
            {
                done.doubt(format!("{} changed while it ran", roots.spelling(&key.0)));
            }
            if key.1 != Aspect::Content || !inputs.contains(&key.0) {
                done.read.push(seen);
                answers.insert(key, answer);
            }
        }
        answers.into_iter().map(|((path, aspect), answer)| (path, aspect, answer)).collect()
    }

    fn sort_changes(
        &self,
        step: &Step,
        site: &Site<'_>,
        changes: Vec<(Utf8PathBuf, Change)>,
        scratch: &[Utf8PathBuf],
        footprint: &mut Footprint,
        done: &mut Done,
    ) {
        let (roots, command) = (site.roots, site.command);
        let declared = step.outputs.iter().chain(&command.file_lists).map(|it| roots.absolute(it));
        let declared: FxHashSet<Utf8PathBuf> = declared
            .map(|it| if roots.is_built(&it) { it } else { site.respell(&files::real_path(&it)) })
            .collect();
        // Nothing reads what these leave in the build folder.
        let leaves_waste = command.is_placeless || matches!(step.action, Action::Check(_));
        for (path, change) in changes {
            let (name, is_built) = (roots.spelling(&path), roots.is_built(&path));
            if declared.contains(&path) && change != Change::Edited
                || scratch.contains(&path)
                || is_built && leaves_waste
                || site.is_litter(&path) && change != Change::Edited && change != Change::Begun
            {
                continue;
            }
            match change {
                Change::Removed => done.doubt(format!("it removes {name}")),
                Change::Edited => done.doubt(format!("it changes {name}, which it also reads")),
                Change::Begun if !is_built => done.doubt(format!("it adds to {name}")),
                // Only of a compiler do we know that it writes a file whatever it finds there.
                Change::ReplacedAfterLook { was_there: true }
                    if !is_built && !matches!(command.reads, Reads::Asked(_)) =>
                {
                    done.doubt(format!("it changes {name}, which it also looks at"));
                }
                _ => {
                    footprint.is_unstorable |= !files::is_replaceable(&path);
                    let change = if is_built { Change::Replaced } else { change };
                    footprint.side_outputs.push((path, change));
                }
            }
        }
    }
}

/// The first part of a path that is not there: one `include/sys` stands for all of `<sys/*.h>`.
fn first_missing<'p>(path: &'p Utf8Path, known: &mut FxHashMap<Utf8PathBuf, bool>) -> &'p Utf8Path {
    let mut is_missing = |dir: &Utf8Path| {
        known.get(dir).copied().unwrap_or_else(|| {
            *known.entry(dir.to_owned()).or_insert(fs::symlink_metadata(dir).is_err())
        })
    };
    path.ancestors().skip(1).take_while(|dir| is_missing(dir)).last().unwrap_or(path)
}
