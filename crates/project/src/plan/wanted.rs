//! Cuts a plan down to what some of its products or tests need.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result};
use gpukiln_engine::Graph;
use gpukiln_toolchains::Conditional;

use super::{Content, Plan, PlannedStep, StepKind, Test};
use crate::manifest::Kind;
use crate::session::Session;

/// What to build.
#[derive(Clone, Debug, Default)]
pub enum Goal {
    /// All but the tests.
    #[default]
    All,
    AllAndTests,
    /// By name, as in `demo`, or with their table, as in `bin.demo`.
    Products(Vec<String>),
    /// One of those, and what it may load while it runs.
    Program(String),
    /// Those whose names contain one of these, and what they may run or load.
    Tests(Vec<String>),
}

impl Goal {
    pub fn is_partial(&self) -> bool {
        !matches!(self, Self::All | Self::AllAndTests)
    }

    pub fn has_tests(&self) -> bool {
        matches!(self, Self::AllAndTests | Self::Tests(_))
    }
}

impl Plan {
    /// Leaves the goals, tests and installed files that `goal` asks for.
    pub(crate) fn narrow(&mut self, session: &Session<'_>, goal: &Goal) -> Result<()> {
        let mut goals = Vec::new();
        match goal {
            Goal::All | Goal::AllAndTests => return Ok(()),
            Goal::Products(names) => {
                for name in names {
                    goals.extend(self.files_of(session, name)?);
                }
            }
            Goal::Program(name) => {
                goals = self.files_of(session, name)?;
                self.add_run_time_needs(&mut goals, vec![])?;
            }
            Goal::Tests(filters) => {
                // Only CTest knows the names of a part's tests, once that is built.
                if self.suites.is_empty() {
                    Test::check_filters(&self.tests, filters)?;
                }
                self.tests.retain(|test| test.is_chosen_by(filters));
                goals = self.files_for_tests(session)?;
            }
        }
        self.goals = goals;
        self.keep_installs()
    }

    /// The programs of `[bin.*]`, each with the place where it is linked.
    pub fn programs(&self) -> Vec<(&str, &Utf8Path)> {
        let folder = self.roots.build.join(Kind::Bin.as_str());
        let links = self.steps.iter().filter(|step| matches!(step.kind, StepKind::Link { .. }));
        let links = links.filter(|step| step.outputs[0].parent() == Some(&folder));
        links.filter_map(|step| Some((step.kind.product()?, &*step.outputs[0]))).collect()
    }

    fn files_of(&self, session: &Session<'_>, name: &str) -> Result<Vec<Utf8PathBuf>> {
        let (manifest, facts) = (&session.project().manifest, session.facts());
        let is_meant = |table: &str, own: &str| name == own || name == format!("{table}.{own}");
        let named = manifest.products().filter(|(kind, own, _)| is_meant(kind.as_str(), own));
        let named = named.filter(|(.., settings)| settings.select(facts).is_some());
        let ids = Vec::from_iter(named.map(|(kind, own, _)| format!("{kind}.{own}")));
        let is_its = |step: &&PlannedStep| {
            // With `per-source`, a program has the name of its source.
            let is_program = matches!(step.kind, StepKind::Link { .. })
                && step.outputs[0].file_name() == Some(name);
            step.kind.product().is_some_and(|id| ids.iter().any(|it| it == id) || is_program)
        };
        let parts = session.parts().iter().filter(|part| is_meant("cmake", &part.name));
        let outputs = self.steps.iter().filter(is_its).flat_map(|step| step.outputs.clone());
        let files = Vec::from_iter(outputs.chain(parts.map(|part| part.stamp())));
        if !files.is_empty() || !ids.is_empty() {
            return Ok(files);
        }
        let products = manifest.products().map(|(kind, own, _)| (kind.as_str(), own));
        let all = Vec::from_iter(products.chain(manifest.cmake.keys().map(|own| ("cmake", own))));
        Err(match all.iter().find(|(table, own)| is_meant(table, own)) {
            Some((_, own)) => own
                .error(format!("`{name}` is not in this build, as its `when` does not hold"))
                .hint("choose the target or the features that it needs"),
            None => Error::unknown("product", name, all.iter().map(|(_, own)| own)),
        })
    }

    fn files_for_tests(&self, session: &Session<'_>) -> Result<Vec<Utf8PathBuf>> {
        let has_suite = |name: &str| self.suites.iter().any(|suite| suite.name == name);
        let parts = session.parts().iter().filter(|part| has_suite(&part.name));
        let mut goals = Vec::from_iter(parts.map(|part| part.stamp()));
        let mut texts = Vec::new();
        for test in &self.tests {
            let own = test.args.iter().chain(test.env.values()).map(String::as_str);
            let own = Vec::from_iter(own.chain([test.program.as_str()]));
            // A script that is told of nothing may use anything.
            if !own.iter().any(|text| text.contains(self.roots.build.as_str())) {
                goals.extend_from_slice(&self.goals);
            }
            goals.push(test.program.clone());
            texts.extend(own);
        }
        for part in session.parts() {
            let is_named = texts.iter().any(|text| text.contains(part.prefix().as_str()));
            goals.extend(is_named.then(|| part.stamp()));
        }
        self.add_run_time_needs(&mut goals, texts)?;
        Ok(goals)
    }

    /// Adds what no link shows: kernels and modules, which programs find by themselves, and the
    /// files that `texts`, a define or a template names.
    fn add_run_time_needs<'p>(
        &'p self,
        goals: &mut Vec<Utf8PathBuf>,
        mut texts: Vec<&'p str>,
    ) -> Result<()> {
        let build = self.roots.build.as_str();
        let is_needed = Graph::new(&self.steps)?.needed_for(goals.iter());
        for (step, _) in self.steps.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed) {
            let words = step.command().into_iter().flat_map(|command| command.argv());
            texts.extend(words.filter(|word| word.contains("-D") && word.contains('=')));
            if let StepKind::Template(fill) = &step.kind {
                texts.extend(fill.values.values().map(String::as_str));
            }
        }
        let texts = BTreeSet::from_iter(texts.into_iter().filter(|text| text.contains(build)));
        let outputs = self.steps.iter().flat_map(|step| &step.outputs);
        let named = outputs.filter(|file| texts.iter().any(|text| names(text, file)));
        goals.extend(self.loaded.iter().chain(named).cloned());
        Ok(())
    }

    /// Keeps, of the install tree, what the goals make and what needs no making.
    fn keep_installs(&mut self) -> Result<()> {
        let graph = Graph::new(&self.steps)?;
        let mut is_needed = graph.needed_for(self.goals.iter());
        // A shared library goes by all of its names.
        for &index in &graph.order {
            let step = &self.steps[index];
            if matches!(step.kind, StepKind::LibraryName)
                && graph.needs[index].iter().all(|&need| is_needed[need])
            {
                is_needed[index] = true;
                self.goals.extend_from_slice(&step.outputs);
            }
        }
        let is_there = |file: &Utf8Path| graph.producer(file).is_none_or(|index| is_needed[index]);
        // A new header must not come to lie beside an old library.
        let products = |state: bool| {
            let steps = self.steps.iter().zip(&is_needed).filter(|(_, it)| **it == state);
            BTreeSet::from_iter(steps.filter_map(|(step, _)| step.kind.product()))
        };
        let unbuilt = &products(false) - &products(true);
        let is_left_out =
            |owners: &Vec<String>| owners.iter().all(|owner| unbuilt.contains(owner.as_str()));
        self.installs.retain(|place, content| match content {
            _ if self.header_owners.get(place).is_some_and(is_left_out) => false,
            Content::File(file) | Content::Binary(file) => is_there(file),
            Content::Link(_) => is_there(&self.roots.build.join(place)),
            Content::Text(_) => true,
        });
        for library in &mut self.libraries {
            let is_gone = |name: &mut String| !is_there(&self.roots.build.join("lib").join(name));
            library.archive.take_if(is_gone);
            library.shared.take_if(is_gone);
        }
        self.libraries.retain(|library| library.archive.is_some() || library.shared.is_some());
        Ok(())
    }
}

/// Whether `text` has this path, and not just one that starts with it.
fn names(text: &str, file: &Utf8Path) -> bool {
    let goes_on = |c: char| c.is_alphanumeric() || "_-+".contains(c);
    text.split(file.as_str()).skip(1).any(|rest| !rest.starts_with(goes_on))
}
