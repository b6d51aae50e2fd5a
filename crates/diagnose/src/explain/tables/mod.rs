//! What is known of a name in a log: the tables behind a recipe's `lookup`.

mod cuda_names;
mod owners;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use gpukiln_base::{Error, Os, Result, Version};
use gpukiln_toolchains::Recipes;
use gpukiln_toolchains::fixes::{Lookup, Values};

use self::cuda_names::CudaNames;
pub use self::owners::{Owners, Subject, demangle};
use super::cure_command::Commands;

/// The values that tables give.
pub const COLUMNS: &[&str] = &[
    "name", "product", "header", "since", "until", "sm", "sm-until", "instead", "yours", "owner",
    "get", "with", "link", "symbol", "advice", "target",
];

/// Each is read when a log first names something that it may have.
pub struct Tables {
    recipes: Recipes,
    cuda_names: OnceCell<Result<CudaNames>>,
    owners: OnceCell<Result<Owners>>,
    commands: OnceCell<Result<Commands>>,
}

impl Tables {
    pub fn new(recipes: &Recipes) -> Self {
        Self {
            recipes: recipes.clone(),
            cuda_names: OnceCell::new(),
            owners: OnceCell::new(),
            commands: OnceCell::new(),
        }
    }

    pub fn commands(&self) -> Result<&Commands> {
        self.commands.get_or_init(|| Commands::load(&self.recipes)).as_ref().map_err(Error::clone)
    }

    fn cuda_names(&self) -> Result<&CudaNames> {
        self.cuda_names
            .get_or_init(|| CudaNames::load(&self.recipes))
            .as_ref()
            .map_err(Error::clone)
    }

    pub fn owners(&self) -> Result<&Owners> {
        self.owners.get_or_init(|| Owners::load(&self.recipes)).as_ref().map_err(Error::clone)
    }

    /// Whether the table has a row for the name among a match's `values`.
    pub fn knows(&self, lookup: Lookup, subject: Subject, values: &Values) -> Result<bool> {
        let Some(name) = whole_name(values) else { return Ok(false) };
        let column = match lookup {
            Lookup::Owner => match self.owners()?.of(subject, &name) {
                Some(owner) if owner.is_listed() && subject == Subject::Symbol => "header",
                owner => return Ok(owner.is_some()),
            },
            Lookup::RemovedName => "until",
            Lookup::NewerName => "since",
            Lookup::ArchName => "sm",
            Lookup::DeclaredName => "header",
        };
        Ok(self.cuda_names()?.row(&name).contains_key(column))
    }

    /// Adds what the tables say to a match's `values`. Returns false where the `versions` show that the
    /// row is not the cause.
    pub fn complete(
        &self,
        lookup: Option<Lookup>,
        subject: Subject,
        values: &mut Values,
        versions: &BTreeMap<String, Version>,
        os: Option<Os>,
    ) -> Result<bool> {
        let Some(name) = whole_name(values) else { return Ok(true) };
        if subject == Subject::Symbol {
            values.insert("symbol".into(), demangle(&name));
        }
        let lookup = match lookup {
            None | Some(Lookup::Owner) => {
                let owner = self.owners()?.of(subject, &name);
                // What the log says outranks the table.
                for (column, value) in owner.into_iter().flat_map(|it| it.columns(os)) {
                    values.entry(column).or_insert(value);
                }
                return Ok(true);
            }
            Some(lookup) => lookup,
        };
        values.extend(self.cuda_names()?.row(&name));
        values.insert("name".into(), name);
        let Some(yours) = versions.get(&values["product"].to_lowercase()) else { return Ok(true) };
        let yours = yours.truncated(2);
        values.insert("yours".into(), yours.to_string());
        let release = |column: &str| Version::leading(values.get(column)?);
        Ok(match lookup {
            Lookup::RemovedName => release("until").is_some_and(|until| yours > until),
            Lookup::NewerName => release("since").is_some_and(|since| yours < since),
            Lookup::ArchName => release("sm-until").is_none_or(|until| yours <= until),
            Lookup::Owner | Lookup::DeclaredName => true,
        })
    }
}

/// With its namespace or class, if the message gives that apart.
fn whole_name(values: &Values) -> Option<String> {
    let name = values.get("name")?;
    Some(values.get("scope").map_or_else(|| name.clone(), |scope| format!("{scope}::{name}")))
}
