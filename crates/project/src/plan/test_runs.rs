//! `[test.*]`: what to run, once it is built.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result, Text, Variables};

use super::Planner;
use super::product::{Built, Product};
use crate::manifest::Needs;
use crate::parts::Part;

#[derive(Clone, Debug, Default)]
pub struct Test {
    pub name: String,
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
    pub env: Variables,
    /// Where it runs, if not in the project's root.
    pub dir: Option<Utf8PathBuf>,
    pub needs: Needs,
    pub timeout: Option<u64>,
    /// Every dependency that it loads, however indirectly.
    pub dependencies: Vec<String>,
    /// Further folders of libraries that it loads.
    pub library_dirs: Vec<Utf8PathBuf>,
    /// For a runner of tests: what it prints when it has skipped one, and yet succeeds.
    pub skip_mark: Option<&'static str>,
}

impl Test {
    /// No filters choose every test.
    pub fn is_chosen_by(&self, filters: &[String]) -> bool {
        filters.is_empty() || filters.iter().any(|filter| self.name.contains(filter))
    }

    /// Refuses a filter that chooses none of `tests`.
    pub(crate) fn check_filters(tests: &[Self], filters: &[String]) -> Result<()> {
        match filters.iter().find(|filter| !tests.iter().any(|test| test.name.contains(*filter))) {
            Some(filter) => Err(Error::unknown("test", filter, tests.iter().map(|it| &it.name))),
            None => Ok(()),
        }
    }
}

impl Planner<'_> {
    /// A test that is built from its own sources.
    pub(super) fn plan_test(
        &mut self,
        built: &Built,
        name: &str,
        program: Utf8PathBuf,
    ) -> Result<()> {
        let dependencies = built.below.dependencies.iter().cloned().collect();
        let test = self.describe_test(&built.product)?;
        self.plan.tests.push(Test { name: name.to_owned(), program, dependencies, ..test });
        Ok(())
    }

    /// CTest runs a part's tests, since it knows their fixtures, time limits and rules for passing.
    pub(super) fn plan_suite(&mut self, part: &Part, cmake: &Utf8Path) {
        let used = self.setup.dependencies.closure([part.name.as_str()]).into_iter();
        self.plan.suites.push(Test {
            name: part.name.to_string(),
            program: cmake.with_file_name("ctest"),
            dir: Some(part.work.join("build")),
            dependencies: used.map(|dependency| dependency.request.name.to_string()).collect(),
            needs: part.settings.needs.clone(),
            skip_mark: Some("***Skipped"),
            ..Test::default()
        });
    }

    /// A test that runs a script, or a program that is built elsewhere in the project.
    pub(super) fn plan_test_of(&mut self, product: &Product, program: &Text) -> Result<()> {
        if !product.settings.sources.is_empty() || !product.groups.is_empty() {
            return Err(program
                .error(format!("{} has both `sources` and a `program`", product.id()))
                .hint("remove one; a test with `sources` runs what is built from them"));
        }
        let path = self.sources.path(&self.scope, program)?;
        let is_built = self.plan.roots.absolute(&path).starts_with(self.absolute_build_dir());
        if !is_built && !self.plan.roots.absolute(&path).is_file() {
            return Err(program.error(format!("there is no file `{path}`")).hint(
                "`program` is a path from the manifest's folder, or a variable such as `${bin.NAME}`",
            ));
        }
        // Nothing says which of them that program loads.
        let dependencies = self.setup.dependencies.keys().cloned().collect();
        let test = self.describe_test(product)?;
        self.plan.tests.push(Test { program: path, dependencies, ..test });
        Ok(())
    }

    fn describe_test(&self, product: &Product) -> Result<Test> {
        let (settings, mut scope) = (&product.settings, self.scope.clone());
        let dir = settings.dir.as_ref().map(|dir| self.sources.folder(&scope, dir)).transpose()?;
        if dir.is_some() {
            // What is built is otherwise named from the project's root.
            scope.rebase(self.build_dir(), &self.absolute_build_dir());
        }
        let env =
            settings.env.iter().map(|(name, value)| Ok((name.to_string(), scope.expand(value)?)));
        Ok(Test {
            name: product.name.to_string(),
            args: scope.expand_all(&settings.args)?,
            env: env.collect::<Result<_>>()?,
            dir,
            needs: settings.needs.clone(),
            timeout: settings.timeout,
            ..Test::default()
        })
    }
}
