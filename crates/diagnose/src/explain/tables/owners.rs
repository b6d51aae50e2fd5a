//! `recipes/owners.toml`: which library or tool has a header, a symbol or a package, and how to get it.

use globset::GlobSet;
use gpukiln_base::{Os, Result, globs};
use gpukiln_toolchains::fixes::Values;
use gpukiln_toolchains::{Recipes, Shelf};
use indexmap::IndexMap;
use serde::Deserialize;

/// What a name in a log is the name of.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Header,
    Library,
    Symbol,
    /// For CMake or pkg-config; also a program.
    Package,
}

/// Each of the first four has patterns with spaces between them.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Row {
    headers: String,
    libraries: String,
    symbols: String,
    packages: String,
    listed: bool,
    apt: Option<String>,
    dnf: Option<String>,
    brew: Option<String>,
    conda: Option<String>,
    pip: Option<String>,
    with: Option<String>,
    advice: Option<String>,
}

pub struct Owner {
    title: String,
    row: Row,
    headers: GlobSet,
    symbols: GlobSet,
    /// These two are in lower case.
    libraries: GlobSet,
    packages: GlobSet,
}

pub struct Owners(Vec<Owner>);

impl Subject {
    /// `message` is a key of `[messages]` in `recipes/logs.toml`.
    pub fn of(message: Option<&str>) -> Self {
        match message {
            Some("missing-header") => Self::Header,
            Some("missing-library" | "unloadable-library") => Self::Library,
            Some("undefined-symbol") => Self::Symbol,
            _ => Self::Package,
        }
    }
}

impl Owners {
    pub fn load(recipes: &Recipes) -> Result<Self> {
        let document = recipes.get(Shelf::Tables, "owners")?.expect("it is built in");
        let owner = |(title, row): (String, Row)| {
            let set = |patterns: &str| globs(patterns.split_whitespace());
            let packages = format!("{} {}", row.packages, title.replace(' ', "-"));
            Ok(Owner {
                headers: set(&row.headers)?,
                symbols: set(&row.symbols)?,
                libraries: set(&row.libraries.to_lowercase())?,
                packages: set(&packages.to_lowercase())?,
                title,
                row,
            })
        };
        document
            .parse::<IndexMap<String, Row>>()?
            .into_iter()
            .map(owner)
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn of(&self, subject: Subject, name: &str) -> Option<&Owner> {
        let first = |fits: &dyn Fn(&Owner) -> bool| self.0.iter().find(|it| fits(it));
        match subject {
            Subject::Header => first(&|it| it.headers.is_match(name)),
            Subject::Library => first(&|it| it.has_library(name)),
            Subject::Symbol => {
                let name = demangle(name);
                let name = name.rsplit(' ').next().unwrap_or_default();
                first(&|it| it.symbols.is_match(name))
            }
            // `CUDA::cublas` and `CUDA_cublas_LIBRARY` are known by their middle, `Eigen3::Eigen` by its start.
            Subject::Package => {
                let name = name.to_lowercase();
                let inner = name.strip_prefix("cuda::").or(name.strip_prefix("cuda_"));
                let names = [Some(name.as_str()), inner, name.split("::").next()];
                let mut names = names.into_iter().flatten();
                names.find_map(|name| {
                    first(&|it| it.packages.is_match(name) || it.has_library(name))
                })
            }
        }
    }
}

impl Owner {
    pub fn title(&self) -> &str {
        &self.title
    }

    /// Its main package at conda-forge.
    pub fn conda_package(&self) -> Option<&str> {
        self.row.conda.as_deref()?.split(' ').next()
    }

    /// Whether only the names in `recipes/cuda-names.toml` are its symbols.
    pub fn is_listed(&self) -> bool {
        self.row.listed
    }

    /// `name` is what follows `-l`, or a file's.
    pub fn has_library(&self, name: &str) -> bool {
        let file = name.rsplit('/').next().unwrap_or_default().to_lowercase();
        let stem = file.strip_prefix("lib").unwrap_or(&file).split('.').next().unwrap_or_default();
        self.libraries.is_match(stem.trim_end_matches("_static"))
    }

    /// `get` has the commands that install it on that system.
    pub fn columns(&self, os: Option<Os>) -> Values {
        let Row { apt, dnf, brew, conda, pip, with, advice, libraries, .. } = &self.row;
        let managers = [
            ("apt install", apt, Some(Os::Linux)),
            ("dnf install", dnf, Some(Os::Linux)),
            ("brew install", brew, Some(Os::Macos)),
            ("conda install -c conda-forge", conda, None),
            ("pip install", pip, None),
        ];
        let commands =
            managers.into_iter().filter(|(.., only)| only.zip(os).is_none_or(|(a, b)| a == b));
        let commands =
            commands.filter_map(|(start, names, _)| Some(format!("`{start} {}`", names.as_ref()?)));
        let get = match Vec::from_iter(commands).as_slice() {
            [] => None,
            [only] => Some(only.clone()),
            [others @ .., last] => Some(format!("{} or {last}", others.join(", "))),
        };
        let one_package =
            conda.as_ref().filter(|it| !it.contains(' ')).map(|it| format!("conda:{it}"));
        let link =
            libraries.split(' ').next().filter(|it| !it.is_empty() && !it.contains(['*', '{']));
        let columns = [
            ("owner", Some(self.title.clone())),
            ("get", get),
            ("with", with.clone().or(one_package).filter(|it| !it.is_empty())),
            ("link", link.map(|it| format!("-l{it}"))),
            ("advice", advice.clone()),
        ];
        columns.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }
}

/// A symbol as its source has it, without parameters.
pub fn demangle(symbol: &str) -> String {
    // Mach-O has one underscore more, and a log's pattern may have taken one.
    let mangled = format!("_{}", symbol.trim_start_matches('_'));
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = mangled.starts_with("_Z").then(|| cpp_demangle::Symbol::new(&mangled).ok());
    let plain = parsed.flatten().and_then(|it| it.demangle_with_options(&options).ok());
    plain.map_or_else(
        || symbol.to_owned(),
        |it| it.replace("{vtable(", "vtable for ").replace(")}", ""),
    )
}
