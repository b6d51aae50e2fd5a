//! Sorts sources into a library, programs and tests.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_project::manifest::Kind;
use gpukiln_toolchains::{Recipes, Shelf};

use super::plain_name;
use super::survey::Survey;

const TEST_FOLDERS: &[&str] = &["test", "tests", "testing", "unittest", "unittests"];
const EXAMPLE_FOLDERS: &[&str] =
    &["example", "examples", "samples", "demos", "bench", "benchmarks"];

pub struct Product<'a> {
    pub kind: Kind,
    pub name: String,
    pub sources: Vec<&'a Utf8PathBuf>,
    pub is_example: bool,
}

#[derive(Default)]
pub struct Layout<'a> {
    /// The library comes first, if there is one.
    pub products: Vec<Product<'a>>,
    /// Among tests or examples, with no `main` beside them.
    pub left_out: Vec<&'a Utf8PathBuf>,
}

/// A library's name in the manifest. It gets `lib` in front, and must not hide a dependency.
pub fn library_name(project: &str) -> String {
    let name =
        project.strip_prefix("lib").filter(|rest| rest.len() > 1 && !rest.starts_with("rar"));
    let name = plain_name(name.unwrap_or(project));
    let is_taken = Recipes::built_in(Shelf::Dependencies, &name).is_some();
    if is_taken { format!("{name}-lib") } else { name }
}

fn is_in(path: &Utf8Path, folders: &[&str]) -> bool {
    path.iter().any(|part| folders.contains(&part.to_lowercase().as_str()))
}

fn is_test(path: &Utf8Path) -> bool {
    let stem = path.file_stem().unwrap_or_default();
    is_in(path, TEST_FOLDERS)
        || stem == "test"
        || stem.starts_with("test_")
        || stem.ends_with("_test")
}

impl<'a> Layout<'a> {
    pub fn of(survey: &'a Survey, project: &str) -> Self {
        let (mains, others): (Vec<_>, Vec<_>) =
            survey.sources().partition(|it| survey.files[*it].has_main);
        let is_aside = |path: &&Utf8PathBuf| is_test(path) || is_in(path, EXAMPLE_FOLDERS);
        // Among the library's sources, a name such as `self_test.c` does not make a test by itself.
        let is_helper = |path: &&Utf8PathBuf| {
            let is_beside = |main: &&Utf8PathBuf| is_test(main) && main.parent() == path.parent();
            let is_surely_test = || {
                is_in(path, TEST_FOLDERS)
                    || survey.reached([*path]).iter().any(|file| file.uses_test_framework())
                    || mains.iter().any(is_beside)
            };
            is_in(path, EXAMPLE_FOLDERS) || is_test(path) && is_surely_test()
        };
        let (helpers, common): (Vec<_>, Vec<_>) = others.into_iter().partition(is_helper);
        let mut layout = Self::default();

        // With one program and no folder of public headers, the other sources are that program's.
        let has_interface = survey.files.keys().any(|path| path.starts_with("include"));
        let is_one_program = mains.len() == 1 && !is_aside(&mains[0]) && !has_interface;
        if !common.is_empty() && !is_one_program {
            let (name, sources) = (library_name(project), common.clone());
            layout.products.push(Product { kind: Kind::Lib, name, sources, is_example: false });
        }
        for &main in &mains {
            let is_near = |helper: &&&Utf8PathBuf| {
                is_aside(&main)
                    && is_test(main) == is_test(helper)
                    && helper.parent() == main.parent()
            };
            let mut sources = vec![main];
            sources.extend(helpers.iter().filter(is_near));
            sources.extend(common.iter().filter(|_| is_one_program));
            sources.sort();
            let kind = if is_test(main) { Kind::Test } else { Kind::Bin };
            let name = layout.free_name(kind, &program_name(main, project));
            layout.products.push(Product {
                kind,
                name,
                sources,
                is_example: is_in(main, EXAMPLE_FOLDERS),
            });
        }
        let is_used =
            |helper: &&Utf8PathBuf| layout.products.iter().any(|it| it.sources.contains(helper));
        layout.left_out = helpers.into_iter().filter(|helper| !is_used(helper)).collect();
        layout
    }

    fn free_name(&self, kind: Kind, name: &str) -> String {
        let mut names =
            [name.to_owned()].into_iter().chain((2..).map(|count| format!("{name}-{count}")));
        let is_free =
            |name: &String| !self.products.iter().any(|it| it.kind == kind && it.name == *name);
        names.find(is_free).expect("there is no end to them")
    }
}

/// The file's name; for `main.c`, that of its folder or of the project.
fn program_name(main: &Utf8Path, project: &str) -> String {
    let mut names = main.file_stem().into_iter().chain(main.iter().rev().skip(1));
    plain_name(
        names.find(|name| !["main", "src", "source", "app"].contains(name)).unwrap_or(project),
    )
}
