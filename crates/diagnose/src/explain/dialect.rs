//! `recipes/logs.toml`: how tools write their logs, whatever the failure.

use std::collections::BTreeMap;

use gpukiln_base::{Os, Result, Text, Version};
use gpukiln_toolchains::{Recipes, Shelf};
use serde::Deserialize;

use super::log_pattern::Pattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    prefixes: Vec<Text>,
    messages: BTreeMap<String, Vec<Text>>,
    versions: BTreeMap<String, Vec<Text>>,
    systems: Systems,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Systems {
    macos: Text,
    linux: Text,
}

pub struct Dialect {
    pub prefixes: Vec<Text>,
    messages: BTreeMap<String, Vec<Text>>,
    versions: Vec<(String, Pattern)>,
    /// macOS first: a log of a cross build shows signs of both.
    systems: [(Os, Pattern); 2],
}

impl Dialect {
    pub fn load(recipes: &Recipes) -> Result<Self> {
        let mut table: Table =
            Recipes::built_in(Shelf::Tables, "logs").expect("it is built in").parse()?;
        if let Some(own) = recipes.own(Shelf::Tables, "logs")? {
            // Built-in recipes need messages that a project's copy may be too old to have.
            let mut messages = table.messages;
            table = own.parse()?;
            messages.append(&mut table.messages);
            table.messages = messages;
        }
        let mut versions = Vec::new();
        for (tool, patterns) in table.versions {
            for pattern in patterns {
                versions.push((tool.clone(), Pattern::new(pattern)?));
            }
        }
        let Systems { macos, linux } = table.systems;
        let systems = [(Os::Macos, Pattern::new(macos)?), (Os::Linux, Pattern::new(linux)?)];
        Ok(Self { prefixes: table.prefixes, messages: table.messages, versions, systems })
    }

    /// A pattern for each way in which a tool says `message` of `name`.
    pub fn wordings(&self, message: &Text, name: &Text) -> Result<Vec<Pattern>> {
        let wordings = self.messages.get(message.as_str());
        let wordings = wordings.ok_or_else(|| message.unknown("message", self.messages.keys()))?;
        let group = format!("(?<name>{name})");
        wordings
            .iter()
            .map(|wording| Pattern::new(name.with(wording.replace('%', &group))))
            .collect()
    }

    /// The things whose version a log can give away.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.versions.iter().map(|(tool, _)| tool.as_str())
    }

    /// Adds the versions that `text` gives away to those already known.
    pub fn read_versions(&self, text: &[u8], known: &mut BTreeMap<String, Version>) -> Result<()> {
        for (tool, pattern) in &self.versions {
            if !known.contains_key(tool) {
                let version =
                    pattern.search(text)?.and_then(|values| values.get("v")?.parse().ok());
                known.extend(version.map(|version| (tool.clone(), version)));
            }
        }
        Ok(())
    }

    /// The system that the build is for, if any of these parts of its log shows it.
    pub fn read_system(&self, texts: &[&[u8]]) -> Result<Option<Os>> {
        for (os, pattern) in &self.systems {
            let regex = pattern.regex()?;
            if texts.iter().any(|text| regex.is_match(text)) {
                return Ok(Some(*os));
            }
        }
        Ok(None)
    }
}
