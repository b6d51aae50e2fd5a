//! Which features a call turns on.

use std::collections::BTreeSet;

use gpukiln_base::{Result, Text};

use super::Manifest;

const DEFAULT: &str = "default";

impl Manifest {
    pub fn feature_names(&self) -> impl Iterator<Item = &str> {
        self.features.keys().map(|name| name.as_str()).filter(|name| *name != DEFAULT)
    }

    /// The `asked` features, the default ones if wanted, and all that these turn on.
    pub fn enabled_features(&self, asked: &[Text], defaults: bool) -> Result<BTreeSet<String>> {
        let defaults = self.features.get(DEFAULT).filter(|_| defaults);
        let mut pending: Vec<&Text> = asked.iter().chain(defaults.into_iter().flatten()).collect();
        let mut enabled = BTreeSet::new();
        while let Some(name) = pending.pop() {
            let implied = self
                .features
                .get(name)
                .ok_or_else(|| name.unknown("feature", self.feature_names()))?;
            if enabled.insert(name.to_string()) {
                pending.extend(implied);
            }
        }
        enabled.remove(DEFAULT);
        Ok(enabled)
    }
}
