//! Adds dependencies to a manifest.

mod conda_entry;
mod imported_targets;
mod manifest_text;

use std::str::FromStr;

use gpukiln_base::{Context, Error, Minimum, Result, Text};
use gpukiln_project::manifest::{Kind, Manifest};
use gpukiln_toolchains::Shelf;
use toml_edit::{Array, InlineTable};

pub use self::manifest_text::ManifestText;

/// A dependency as it is typed: `zlib`, `boost>=1.80`, `boost:thread+json` or `conda:libpng`.
#[derive(Clone)]
pub struct Wish {
    pub name: String,
    version: Option<String>,
    components: Vec<String>,
    /// It is conda-forge's package of this name, even if there is a recipe.
    is_package: bool,
}

impl FromStr for Wish {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let package = text.strip_prefix("conda:");
        let rest = package.unwrap_or(text);
        let (rest, version) = rest.split_at(rest.find(['@', '<', '>', '=']).unwrap_or(rest.len()));
        let (name, components) = rest.split_once(':').map_or((rest, None), |(a, b)| (a, Some(b)));
        let components = Vec::from_iter(components.into_iter().flat_map(|it| it.split('+')));
        for word in components.iter().chain([&name.trim()]) {
            Text::nowhere(word.to_string())
                .check_file_name()
                .map_err(|it| it.message().to_owned())?;
        }
        let version = (!version.is_empty()).then(|| version.trim_start_matches('@').to_owned());
        version.as_ref().map(|it| it.parse::<Minimum>()).transpose()?;
        let components = components.into_iter().map(String::from).collect();
        Ok(Self {
            name: name.trim().to_owned(),
            version,
            components,
            is_package: package.is_some(),
        })
    }
}

/// The table and the name of the product that is to use a new dependency. `None` where the manifest
/// builds nothing, and so is there for `exec`.
pub fn user<'m>(manifest: &'m Manifest, named: Option<&str>) -> Result<Option<[&'m str; 2]>> {
    let products = manifest.products().map(|(kind, name, _)| [kind.as_str(), name.as_str()]);
    let all =
        Vec::from_iter(products.chain(manifest.cmake.keys().map(|it| ["cmake", it.as_str()])));
    let has_only_tests = all.iter().all(|[table, _]| *table == Kind::Test.as_str());
    let is_meant = |id: &&[&str; 2]| match named {
        Some(name) => id[1] == name || id.join(".") == name,
        None => has_only_tests || id[0] != Kind::Test.as_str(),
    };
    match (&Vec::from_iter(all.iter().filter(is_meant))[..], named) {
        ([], None) => Ok(None),
        ([], Some(name)) => Err(Error::unknown("product", name, all.iter().map(|id| id[1]))),
        ([only], _) => Ok(Some(**only)),
        (several, _) => {
            let ids = Vec::from_iter(several.iter().map(|id| id.join(".")));
            Err(Error::invalid(format!("several products could use it: {}", ids.join(", ")))
                .hint(format!("say which, as in `--to {}`", ids[0])))
        }
    }
}

/// `target` is the one for which a package is looked up.
pub fn add(
    context: &Context,
    text: &mut ManifestText,
    wish: &Wish,
    user: Option<[&str; 2]>,
    target: Option<&Text>,
) -> Result<()> {
    let (project, name) = (text.project()?, wish.name.as_str());
    let manifest = &project.manifest;
    let mut keys = InlineTable::new();
    keys.extend(wish.version.iter().map(|version| ("version", version)));
    if !wish.components.is_empty() {
        keys.insert("components", Array::from_iter(&wish.components).into());
    }
    let is_own = manifest.builds(name) || manifest.cmake.contains_key(name);
    let is_known = manifest.dependencies.contains_key(name)
        || project.recipes.names(Shelf::Dependencies).iter().any(|it| it == name);
    if is_own && user.is_some_and(|[table, own]| own == name && ["lib", "cmake"].contains(&table)) {
        return Err(Error::invalid(format!("`{name}` cannot use itself"))
            .hint("name the product that uses it with `--to`"));
    }
    if !is_own {
        if wish.is_package || !is_known {
            keys.extend(conda_entry::look_up(context, text, name, &keys, target)?);
        }
        text.declare(name, &keys);
    }
    user.into_iter().for_each(|user| text.use_in(user, name));
    Ok(())
}
