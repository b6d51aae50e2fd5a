//! The format of `recipes/fixes/NAME.toml`.

use std::collections::BTreeMap;
use std::fmt;

use gpukiln_base::{Document, Located, Result, Text, words};
use gpukiln_compilers::{Define, Standard};
use serde::Deserialize;

use crate::condition::Condition;
use crate::recipes::{Recipes, Shelf};

/// One known failure: how to prevent it, how to recognise it, and what to say about it.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct FixRecipe {
    /// The file's name.
    #[serde(skip)]
    pub id: String,
    /// A headline.
    pub title: Option<String>,
    /// The builds that get `apply` or `refuse`.
    pub when: Option<Condition>,
    /// What to add to those builds.
    pub apply: Option<Located<Remedy>>,
    /// `true` stops those builds before they compile.
    #[serde(default)]
    pub refuse: Located<bool>,
    /// Why it fails, in a sentence or two. `{cuda}` and the like are filled with versions.
    pub cause: Text,
    /// What to do about it, in a sentence or two.
    pub fix: Text,
    /// Where gpukiln is a cure: the flags for `gpukiln exec`, which may be none.
    pub exec: Option<Text>,
    /// What to check on the machine where it failed.
    #[serde(default)]
    pub look: Vec<Look>,
    /// Links to reports of the failure.
    #[serde(default)]
    pub sources: Vec<String>,
    /// The failures that this one causes in turn, and so is listed before.
    #[serde(default)]
    pub leads_to: Vec<Text>,
    /// It covers a whole family, so any other recipe that knows the same lines is taken instead.
    #[serde(default)]
    pub general: bool,
    /// How it shows in a log. The first that matches gives the advice, so the most telling goes
    /// first.
    #[serde(default, rename = "match")]
    pub signatures: Vec<Located<Signature>>,
    /// Logs whose root cause is this failure.
    #[serde(default, rename = "example")]
    pub examples: Vec<Example>,
    /// Logs that only look like it.
    #[serde(default, rename = "counterexample")]
    pub counterexamples: Vec<Counterexample>,
}

/// What a fix adds to a build.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Remedy {
    /// `NAME` or `NAME=VALUE`, for every language.
    pub defines: Vec<Define>,
    /// For the C compiler.
    pub cflags: Vec<String>,
    /// For the C++ compiler.
    pub cxxflags: Vec<String>,
    /// For nvcc itself.
    pub cudaflags: Vec<String>,
    /// The oldest C++ standard in which nvcc compiles a product's sources.
    pub nvcc_std: Option<Standard>,
    /// For every link.
    pub ldflags: Vec<String>,
    /// Names for `-l`.
    pub libs: Vec<String>,
    /// Variables for every CMake build.
    pub cmake: BTreeMap<String, String>,
    /// Patterns of headers that must not reach nvcc.
    pub host_only: Vec<String>,
}

/// One way in which a failure shows in a log: a `pattern`, or a `message` about a `name`.
#[derive(Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Signature {
    /// A pattern for the line.
    pub pattern: Option<Text>,
    /// A key of `[messages]` in `recipes/logs.toml`.
    pub message: Option<Text>,
    /// A pattern for what the `message` is about.
    pub name: Option<Text>,
    /// A table that must have a row for the group `name`, whose columns become values.
    pub lookup: Option<Lookup>,
    /// Patterns that must all match close by.
    pub near: Vec<Text>,
    /// Patterns of which none may match close by.
    pub unless: Vec<Text>,
    /// How many lines on either side count as close.
    pub within: Option<usize>,
    /// What the log must show.
    pub when: Option<Condition>,
    /// What the log must not show.
    pub except: Option<Condition>,
    /// The line may be harmless or have another cause, so it counts only if nothing surer does.
    pub weak: bool,
    /// The line counts only where a look at the machine finds its cause.
    pub only_here: bool,
    /// In place of the recipe's `cause`.
    pub cause: Option<Text>,
    /// In place of the recipe's `fix`.
    pub fix: Option<Text>,
    /// In place of the recipe's `exec`.
    pub exec: Option<Text>,
}

words! {
    /// What a table must know of a name.
    Lookup {
        /// Which library or tool has this header, library, symbol or package.
        Owner = "owner",
        /// A name of CUDA's that later releases lack.
        RemovedName = "removed-name",
        /// One that earlier releases lack.
        NewerName = "newer-name",
        /// One that older GPUs lack.
        ArchName = "arch-name",
        /// One whose header is known.
        DeclaredName = "declared-name",
    }
}

words! {
    /// A question that the machine's files can answer.
    Look {
        /// Which toolkits there are, and whether another than the one on `PATH` would do.
        Toolkits = "toolkits",
        /// Which torch is installed, and for which CUDA.
        Torch = "torch",
        /// Whether a git submodule is empty.
        Submodules = "submodules",
        /// Whether a file is only Git LFS's pointer to it.
        Lfs = "lfs",
        /// Whether the header or library is somewhere that the build did not search.
        File = "file",
        /// What the libraries that should have a symbol export.
        Exports = "exports",
        /// Whether there is a driver, and whether this is a container.
        Driver = "driver",
    }
}

/// A log whose root cause is this failure.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// The lines that show it.
    pub log: Text,
    /// Pieces of the advice, or of the command, that it must get.
    #[serde(default)]
    pub says: Vec<Text>,
}

/// A log that only looks like this failure.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Counterexample {
    /// The lines that look like it.
    pub log: Text,
    /// The failure that it really is. Without this it must get no diagnosis at all.
    pub is: Option<Text>,
}

impl Remedy {
    /// Whether a build that runs no CMake is the same without it.
    pub fn is_only_for_cmake(&self) -> bool {
        let others = [
            &self.cflags,
            &self.cxxflags,
            &self.cudaflags,
            &self.ldflags,
            &self.libs,
            &self.host_only,
        ];
        self.defines.is_empty()
            && self.nvcc_std.is_none()
            && others.iter().all(|list| list.is_empty())
    }
}

/// As a list for people: "nvcc gets `-D_FORCE_INLINES`".
impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let libs = self.libs.iter().map(|name| format!("-l{name}"));
        let additions: [(&str, Vec<String>); 8] = [
            ("compilers get", self.defines.iter().map(|define| format!("-D{define}")).collect()),
            ("C gets", self.cflags.clone()),
            ("C++ gets", self.cxxflags.clone()),
            ("nvcc gets", self.cudaflags.clone()),
            (
                "nvcc's standard is at least",
                self.nvcc_std.iter().map(ToString::to_string).collect(),
            ),
            ("links get", self.ldflags.iter().cloned().chain(libs).collect()),
            (
                "CMake gets",
                self.cmake.iter().map(|(name, value)| format!("-D{name}={value}")).collect(),
            ),
            ("CUDA sources may not include", self.host_only.clone()),
        ];
        let additions = additions.iter().filter(|(_, words)| !words.is_empty());
        let phrases: Vec<_> =
            additions.map(|(who, words)| format!("{who} `{}`", words.join(" "))).collect();
        f.write_str(&phrases.join("; "))
    }
}

impl FixRecipe {
    /// Every recipe, in order of name.
    pub fn all(recipes: &Recipes) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for id in recipes.names(Shelf::Fixes) {
            if let Some(document) = recipes.get(Shelf::Fixes, &id)? {
                all.push(Self::named(id, document.parse()?)?);
            }
        }
        Ok(all)
    }

    /// The recipes that have a `when`, in order of name. Every build reads these, so of the
    /// built-in ones nothing else is parsed: neither the others, nor signatures and examples.
    pub(super) fn preventive(recipes: &Recipes) -> Result<Vec<Self>> {
        let mut documents = BTreeMap::new();
        for file in Shelf::Fixes.built_in().into_iter().flat_map(|folder| folder.files()) {
            let contents = file.contents();
            let head = &contents[..find(contents, "\n[[").unwrap_or(contents.len())];
            if find(head, "\nwhen = ").is_some() {
                let id = file.path().file_stem().unwrap_or_default().to_string_lossy();
                let name = format!("(built in) {}/{id}.toml", Shelf::Fixes.folder());
                documents.insert(id.into(), Document::new(name, &String::from_utf8_lossy(head)));
            }
        }
        for id in recipes.names(Shelf::Fixes) {
            if let Some(document) = recipes.own(Shelf::Fixes, &id)? {
                documents.insert(id, document);
            }
        }
        let mut preventive = Vec::new();
        for (id, document) in documents {
            preventive.push(Self::named(id, document.parse()?)?);
        }
        preventive.retain(|recipe| recipe.when.is_some());
        Ok(preventive)
    }

    fn named(id: String, recipe: Self) -> Result<Self> {
        let place = recipe.apply.as_ref().map(|apply| apply.with(()));
        let action = place.or(recipe.refuse.then(|| recipe.refuse.with(())));
        match (&recipe.when, action) {
            (None, Some(action)) => {
                Err(action.error(format!("the fix `{id}` does not say `when` it applies")).hint(
                    "add a condition such as `when = { cuda = \"<8\" }`, or `when = {}` for always",
                ))
            }
            _ => Ok(Self { id, ..recipe }),
        }
    }
}

fn find(text: &[u8], part: &str) -> Option<usize> {
    memchr::memmem::find(text, part.as_bytes())
}
