//! What must hold for a cached result to serve: worked out after a run, and tested before the next.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Fingerprint;
use memchr::memmem;

use super::footprint::Footprint;
use super::worker::Worker;
use crate::cache::{Condition, Subject};
use crate::ledger::Seen;
use crate::look::{self, Answer, Aspect};
use crate::roots::{PROJECT, Root};
use crate::site::Site;
use crate::step::LOCATIONS;
use crate::watch::Change;

/// The starts of the variables' names that change the wording of messages.
const LOCALE: &[&str] = &["LANG", "LC_", "COLUMNS"];

pub struct Judge<'a> {
    pub site: &'a Site<'a>,
    pub worker: &'a Worker<'a>,
}

impl Judge<'_> {
    /// `texts` are its log and its lists of files, under stable names.
    pub fn conditions(
        &self,
        footprint: &Footprint,
        outputs: &[Utf8PathBuf],
        texts: &[&str],
    ) -> Vec<Condition> {
        let (site, name) = (self.site, self.site.namer());
        let search_path: Vec<Utf8PathBuf> = site.search_path().collect();
        let program = |path: &Utf8Path| {
            let rank = search_path.iter().position(|dir| path.parent() == Some(dir))?;
            Some((rank, path.file_name()?.to_owned()))
        };
        let drops_comments = site.command.drops_comments && texts[0].is_empty();
        let uncommented = drops_comments.then(|| self.with_idle_comments(footprint));
        let uncommented = uncommented.flatten().unwrap_or_default();
        let (mut conditions, mut subjects) = (vec![], vec![]);
        for (path, aspect, answer) in &footprint.answers {
            // Which folders a search passes on its way to a program is the machine's affair.
            if let Some((rank, file)) = program(path) {
                let is_passed = !search_path[..rank].iter().any(|dir| dir.join(&file).is_file());
                subjects.push(Subject::Program(file));
                if answer.is_none() && is_passed && site.roots.find(path).is_none() {
                    continue;
                }
            }
            let (name, holds) =
                if *aspect == Aspect::Processor { Default::default() } else { name(path) };
            conditions.push(match (aspect, answer, uncommented.get(path)) {
                (Aspect::Content, Some(content), Some(&rest)) => Condition {
                    subject: Subject::Uncommented(name, *content.as_bytes()),
                    answer: Some(rest),
                },
                _ => Condition { subject: Subject::File(name, *aspect), answer: *answer },
            });
            subjects.extend(holds);
        }
        subjects.extend(
            footprint.programs.iter().filter_map(|it| Some(Subject::Program(program(it)?.1))),
        );
        for (path, change) in &footprint.side_outputs {
            let (name, holds) = name(path);
            subjects.extend(holds);
            if let Change::ReplacedAfterLook { was_there } = change {
                let answer = look::NO_LINK.filter(|_| *was_there);
                conditions.push(Condition { subject: Subject::Place(name), answer });
            }
        }

        let here = |root: &str| Subject::Folder { root: root.into(), levels: 0 };
        subjects.extend(self.mentioned_roots(outputs, texts).map(|root| here(&root.stable)));
        subjects.extend(footprint.knows_project.then(|| here(PROJECT)));
        let heeds_ambient = footprint.ran_script || site.command.heeds_ambient;
        subjects.extend(
            (heeds_ambient && !site.command.ambient.is_empty()).then_some(Subject::Ambient),
        );
        subjects.extend((!texts[0].is_empty()).then_some(Subject::Locale));
        subjects.sort();
        subjects.dedup();
        conditions.extend(
            subjects.into_iter().map(|it| Condition { answer: self.answer(&it), subject: it }),
        );
        conditions.sort_by(|a, b| a.subject.cmp(&b.subject));
        conditions
    }

    /// A result that holds a folder's real name serves only where that folder is.
    fn mentioned_roots(
        &self,
        outputs: &[Utf8PathBuf],
        texts: &[&str],
    ) -> impl Iterator<Item = &Root> {
        let mut unmentioned: Vec<&Root> = self.site.roots.all().iter().collect();
        let files = outputs.iter().map(|output| fs::read(output).ok());
        for bytes in files.chain(texts.iter().map(|text| Some(text.as_bytes().to_vec()))) {
            let lacks = |root: &Root, bytes: &[u8]| {
                memmem::find(bytes, root.real.as_str().as_bytes()).is_none()
            };
            unmentioned.retain(|root| bytes.as_ref().is_some_and(|bytes| lacks(root, bytes)));
        }
        // A depfile or a line marker spells such a name in a way of its own.
        let has_lists = !self.site.command.file_lists.is_empty();
        unmentioned.retain(|root| !has_lists || root.is_plain());
        self.site
            .roots
            .all()
            .iter()
            .filter(move |root| !unmentioned.iter().any(|it| it.stable == root.stable))
    }

    pub fn all_hold(&self, conditions: &[Condition]) -> bool {
        conditions.iter().all(|condition| self.holds(condition))
    }

    fn holds(&self, Condition { subject, answer }: &Condition) -> bool {
        let is_unchanged = match subject {
            Subject::Uncommented(name, content) => {
                self.ask(&self.site.path_of(name), Aspect::Content).1 == Some((*content).into())
            }
            _ => false,
        };
        is_unchanged || self.answer(subject) == *answer
    }

    /// What the ledger must watch, so that a result which these conditions allowed stays right.
    /// `None` if one no longer holds.
    pub fn to_watch(&self, conditions: &[Condition]) -> Option<Vec<Seen>> {
        let mut watched = vec![];
        for condition @ Condition { subject, answer } in conditions {
            match subject {
                Subject::Uncommented(name, _) => {
                    let (seen, _) = self.ask(&self.site.path_of(name), Aspect::Content);
                    watched.push(self.holds(condition).then_some(seen)?);
                }
                Subject::File(name, aspect) => {
                    let (seen, now) = self.ask(&self.site.path_of(name), *aspect);
                    watched.push((now == *answer).then_some(seen)?);
                }
                Subject::Program(name) => {
                    let places = self.site.search_path().map(|dir| dir.join(name));
                    let passed = places.take_while(|place| !place.is_file());
                    let passed = passed.filter(|place| !self.site.roots.is_immutable(place));
                    watched.extend(passed.map(|place| self.ask(&place, Aspect::Link).0));
                }
                _ => {}
            }
        }
        Some(watched)
    }

    fn ask(&self, path: &Utf8Path, aspect: Aspect) -> (Seen, Answer) {
        let path = if aspect == Aspect::Processor { "".as_ref() } else { path };
        self.worker.job.ledger.ask(self.site.roots.spelling(path), aspect)
    }

    fn answer(&self, subject: &Subject) -> Answer {
        let (site, command) = (self.site, self.site.command);
        let text = |text: &str| Some(blake3::hash(text.as_bytes()));
        match subject {
            Subject::File(name, aspect) => self.ask(&site.path_of(name), *aspect).1,
            Subject::Uncommented(name, _) => {
                let path = site.path_of(name);
                self.uncommented(&path, self.ask(&path, Aspect::Content).1?)
            }
            Subject::Place(name) => look::NO_LINK.filter(|_| site.path_of(name).exists()),
            Subject::Program(name) => {
                let found = site.search_path().map(|dir| dir.join(name)).find(|it| it.is_file())?;
                text(&site.roots.to_stable(found.as_str()))
            }
            Subject::Folder { root, levels } => {
                let root = site.roots.all().iter().find(|known| known.stable == *root)?;
                let folder = if *levels == 0 { &root.real } else { &root.absolute };
                text(folder.ancestors().nth(*levels)?.as_str())
            }
            Subject::Locale => {
                let is_locale = |name: &str| LOCALE.iter().any(|start| name.starts_with(start));
                self.variables(command.ambient.iter().filter(|(name, _)| is_locale(name)))
            }
            Subject::Ambient => {
                let locations =
                    command.env.iter().filter(|(name, _)| LOCATIONS.contains(&&name[..]));
                self.variables(command.ambient.iter().chain(locations))
            }
        }
    }

    fn variables<'v>(&self, variables: impl Iterator<Item = (&'v String, &'v String)>) -> Answer {
        let mut all = Fingerprint::default();
        for (name, value) in variables {
            // make's jobserver has a new address in every run.
            let words = value.split(' ').filter(|word| !word.starts_with("--jobserver-"));
            all.add(name).add_all(words.map(|word| self.site.roots.to_stable(word).into_owned()));
        }
        Some(all.finish())
    }
}
