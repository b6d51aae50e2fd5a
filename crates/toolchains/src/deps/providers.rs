//! Which dependency a header or a library belongs to.

use globset::GlobSet;
use gpukiln_base::{Error, Result, globs};
use gpukiln_compilers::Linkage;
use regex::Regex;

use crate::layer::Conditional;
use crate::recipes::{DependencyRecipe, Recipes, Shelf};

pub struct Providers(Vec<Provider>);

struct Provider {
    name: String,
    headers: GlobSet,
    /// What follows `-l`, and what pkg-config and CMake call it, in lower case.
    libraries: Vec<String>,
    needs_cuda: bool,
}

impl Providers {
    pub fn new(recipes: &Recipes) -> Result<Self> {
        let mut all = Vec::new();
        for name in recipes.names(Shelf::Dependencies) {
            let Some(document) = recipes.get(Shelf::Dependencies, &name)? else { continue };
            let recipe: DependencyRecipe = document.parse()?;
            let layers = recipe.layers();
            // Such headers stand in for another's, which is the one that a source asks for.
            if layers.iter().any(|it| it.bundled.is_some() || it.link == Some(Linkage::None)) {
                continue;
            }
            let headers = layers
                .iter()
                .flat_map(|it| it.header.iter().map(|it| &it.value).chain(&it.headers));
            let libraries = layers.iter().flat_map(|it| {
                let linked = it.libs.iter().chain(&it.static_libs).flatten();
                linked.chain(&it.pkg_config).chain(&it.also_called).map(|name| name.to_lowercase())
            });
            all.extend(globs(headers.map(String::as_str)).map(|headers| Provider {
                headers,
                libraries: libraries.chain([name.clone()]).collect(),
                needs_cuda: recipe.needs_cuda(),
                name,
            }));
        }
        Ok(Self(all))
    }

    /// `header` is as `#include` names it.
    pub fn of(&self, header: &str) -> Option<&str> {
        self.0.iter().find(|it| it.headers.is_match(header)).map(|it| it.name.as_str())
    }

    /// As `--with` takes it: `boost:thread` for `boost_thread`.
    pub fn of_library(&self, library: &str) -> Option<String> {
        let library = library.to_lowercase();
        self.0.iter().find_map(|Provider { name, libraries, .. }| {
            libraries.iter().find_map(|known| match known.strip_suffix("${component}") {
                Some(start) => Some(format!("{name}:{}", library.strip_prefix(start)?)),
                None => (*known == library).then(|| name.clone()),
            })
        })
    }

    pub fn needs_cuda(&self, name: &str) -> bool {
        self.0.iter().any(|it| it.name == name && it.needs_cuda)
    }

    /// Names the cure of a compile that failed for want of a header.
    pub fn advise(recipes: &Recipes, error: Error) -> Error {
        let missing = Regex::new(r"fatal error: '?([^\s:']+)(?:' file not found|: No such file)")
            .expect("the pattern is fixed");
        let hint = missing.captures(error.log()).and_then(|found| {
            let (header, providers) = (&found[1], Self::new(recipes).ok()?);
            Some(match providers.of(header) {
                Some(name) => format!(
                    "<{header}> comes with `{name}`: add that to the `uses` of what includes it"
                ),
                None => format!(
                    "add the folder or the dependency that has <{header}>; if the source is for \
                     another system or an option, `exclude` it or turn that option off"
                ),
            })
        });
        hint.into_iter().fold(error, Error::hint)
    }
}
