//! The command of gpukiln's that cures a failure.

use std::collections::BTreeMap;

use gpukiln_base::{Result, Text, Version};
use gpukiln_compilers::render::command_line;
use gpukiln_toolchains::fixes::{Values, fill, placeholders};
use gpukiln_toolchains::{Recipes, Shelf};
use indexmap::IndexMap;
use serde::Deserialize;

use super::log_pattern::Pattern;

/// The flags that take a value and replace an earlier one.
const SINGLE: [&str; 2] = ["--target", "--cuda-archs"];

/// `recipes/commands.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    targets: IndexMap<String, Version>,
    build: Vec<Build>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Build {
    sign: Text,
    command: Vec<String>,
    #[serde(default)]
    has_own_cuda: bool,
}

impl Commands {
    pub fn load(recipes: &Recipes) -> Result<Self> {
        recipes.get(Shelf::Tables, "commands")?.expect("it is built in").parse()
    }

    /// The first target whose CUDA is within these releases.
    pub fn target(&self, since: Option<Version>, until: Option<Version>) -> Option<&String> {
        let fits =
            |cuda: &Version| since.iter().all(|it| it <= cuda) && until.iter().all(|it| it >= cuda);
        self.targets.iter().find(|(_, cuda)| fits(cuda)).map(|(name, _)| name)
    }

    /// `exec` with `flags`, for the build system that these parts of a log show.
    pub fn for_log(&self, flags: &[String], texts: &[&[u8]]) -> Result<Option<String>> {
        let mut command = vec!["COMMAND".to_owned()];
        for build in &self.build {
            let sign = Pattern::new(build.sign.clone())?;
            let found = texts.iter().find_map(|text| sign.search(text).transpose()).transpose()?;
            let Some(values) = found else { continue };
            if build.has_own_cuda && flags.iter().any(|it| it == "--target") {
                return Ok(None);
            }
            command = build.command.iter().map(|word| fill(word, &values)).collect();
            break;
        }
        let words = ["gpukiln", "exec"].into_iter().chain(flags.iter().map(String::as_str));
        Ok(Some(command_line(words.chain(["--"]).chain(command.iter().map(String::as_str)))))
    }
}

/// The words of a recipe's `exec`. `None` if one of its values is not known.
pub fn flags(template: &str, values: &Values) -> Option<Vec<String>> {
    let is_known = placeholders(template).all(|name| values.contains_key(name));
    is_known.then(|| template.split_whitespace().map(|word| fill(word, values)).collect())
}

/// A call of gpukiln again, with `flags`. `args` are its own words, and `command` those that it ran.
/// `None` if that would be the same call.
pub fn repeat(args: &[String], flags: &[String], command: &[String]) -> Option<String> {
    let split = |words: &[String]| {
        let (mut single, mut others, mut words) = (BTreeMap::new(), Vec::new(), words.iter());
        while let Some(word) = words.next() {
            let (name, value) = word.split_once('=').map_or((&**word, None), |(a, b)| (a, Some(b)));
            match SINGLE.iter().find(|it| **it == name) {
                Some(name) => single.extend(
                    value.or_else(|| words.next().map(|it| &**it)).map(|it| (*name, it.to_owned())),
                ),
                None if word == "--" => {}
                None => others.push(word.clone()),
            }
        }
        (single, others)
    };
    let (before, (single, others)) = (split(args), split(flags));
    let mut after = before.clone();
    after.0.extend(single);
    if !others.is_empty() && !after.1.windows(others.len()).any(|it| it == others) {
        after.1.extend(others);
    }
    let named = after.0.iter().flat_map(|(name, value)| [*name, value]);
    let own = ["gpukiln"].into_iter().chain(after.1.iter().map(String::as_str)).chain(named);
    let command =
        command.first().map(|_| "--").into_iter().chain(command.iter().map(String::as_str));
    (after != before).then(|| command_line(own.chain(command)))
}
