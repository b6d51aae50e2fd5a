//! Finds recipes: those compiled in, and a project's own, which add to them and override by name.

pub mod compiler_rules;
pub mod dependency_recipe;
pub mod toolchain_recipe;

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Document, Error, Fingerprint, Result, files};
use include_dir::{Dir, include_dir};

pub use self::compiler_rules::CompilerRules;
pub use self::dependency_recipe::DependencyRecipe;
pub use self::toolchain_recipe::{CudaKeys, Target, ToolPaths, ToolchainRecipe, platform_of};
use crate::condition::Vocabulary;
use crate::deps::Declarations;

static TOOLCHAINS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/toolchains");
static RECIPES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

/// A folder of recipes, as it is named beside a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Toolchains,
    Dependencies,
    Fixes,
    /// The tables at the top of `recipes/`, such as `cuda`.
    Tables,
}

impl Shelf {
    pub fn folder(self) -> &'static str {
        match self {
            Self::Toolchains => "toolchains",
            Self::Dependencies => "recipes/deps",
            Self::Fixes => "recipes/fixes",
            Self::Tables => "recipes",
        }
    }

    pub fn built_in(self) -> Option<&'static Dir<'static>> {
        match self {
            Self::Toolchains => Some(&TOOLCHAINS),
            Self::Dependencies => RECIPES.get_dir("deps"),
            Self::Fixes => RECIPES.get_dir("fixes"),
            Self::Tables => Some(&RECIPES),
        }
    }
}

/// The recipes that one project, or no project, sees.
#[derive(Clone, Debug, Default)]
pub struct Recipes {
    project: Option<Utf8PathBuf>,
}

impl Recipes {
    /// `Recipes::default()` has only the built-in ones.
    pub fn of_project(root: &Utf8Path) -> Self {
        Self { project: Some(root.to_owned()) }
    }

    /// The names on a shelf, in order.
    pub fn names(&self, shelf: Shelf) -> Vec<String> {
        let built_in =
            shelf.built_in().into_iter().flat_map(Dir::files).map(|file| file.path().to_owned());
        let own = self
            .project
            .iter()
            .flat_map(|root| fs::read_dir(root.join(shelf.folder())))
            .flatten()
            .flatten();
        let names = built_in.chain(own.map(|entry| entry.path())).filter_map(|path| {
            let name = path.file_name()?.to_str()?.strip_suffix(".toml")?;
            is_recipe_name(name).then(|| name.to_owned())
        });
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The project's recipe of this name, else the built-in one.
    pub fn get(&self, shelf: Shelf, name: &str) -> Result<Option<Arc<Document>>> {
        Ok(self.own(shelf, name)?.or_else(|| Self::built_in(shelf, name)))
    }

    /// The project's recipe of this name, unless it is only a copy of the built-in one.
    pub fn own(&self, shelf: Shelf, name: &str) -> Result<Option<Arc<Document>>> {
        let shown = format!("{}/{name}.toml", shelf.folder());
        let root = self.project.as_ref().filter(|_| is_recipe_name(name));
        let path = root.map(|root| root.join(&shown)).filter(|path| path.is_file());
        let own = path.map(|path| Document::read(&path, &shown)).transpose()?;
        Ok(own.filter(|own| Self::built_in(shelf, name).is_none_or(|it| !it.says_the_same_as(own))))
    }

    pub fn built_in(shelf: Shelf, name: &str) -> Option<Arc<Document>> {
        let folder = shelf.built_in()?;
        let text = folder.get_file(folder.path().join(format!("{name}.toml")))?.contents_utf8()?;
        Some(Document::new(format!("(built in) {}/{name}.toml", shelf.folder()), text))
    }

    /// The names that a recipe's conditions may use in this project.
    pub fn vocabulary(&self, project: &dyn Declarations) -> Vocabulary {
        let mut dependencies = self.names(Shelf::Dependencies);
        dependencies.extend(project.names());
        Vocabulary {
            features: None,
            profiles: None,
            dependencies,
            targets: self.names(Shelf::Toolchains),
        }
    }

    /// A folder beside the dependency recipes, as files on disk.
    pub fn unpack(&self, home: &Utf8Path, folder: &str) -> Result<Utf8PathBuf> {
        let own =
            self.project.as_ref().map(|root| root.join(Shelf::Dependencies.folder()).join(folder));
        if let Some(own) = own.filter(|own| own.is_dir()) {
            return Ok(own);
        }
        let unknown = || {
            Error::invalid(format!(
                "a recipe names the folder recipes/deps/{folder}, which does not exist"
            ))
        };
        let top = RECIPES.get_dir(format!("deps/{folder}")).ok_or_else(unknown)?;
        let (mut pending, mut contents) = (vec![top], Vec::new());
        while let Some(dir) = pending.pop() {
            pending.extend(dir.dirs());
            contents.extend(dir.files().filter_map(|file| {
                Some((file.path().strip_prefix(top.path()).ok()?.to_str()?, file.contents()))
            }));
        }
        let id = Fingerprint::default()
            .add_all(contents.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]))
            .short();
        let unpacked = home.join("bundled").join(id);
        contents
            .iter()
            .try_for_each(|(name, bytes)| files::write_if_changed(&unpacked.join(name), bytes))?;
        Ok(unpacked)
    }
}

/// Folders are named after targets and dependencies, so `..` and `a/b` cannot be either.
fn is_recipe_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains('/')
}
