//! AMD's GPU architectures, as manifests and command lines spell them.

use std::fmt::{self, Display};
use std::str::FromStr;

use gpukiln_base::serde_as_text;

/// A processor, and the features that its code needs on or off: `gfx90a:xnack-`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HipArch(String);

impl HipArch {
    /// What follows `gfx`, without the features.
    pub fn isa(&self) -> &str {
        self.0.split(':').next().unwrap_or_default().trim_start_matches("gfx")
    }
}

impl FromStr for HipArch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let mut pieces = name.split(':');
        let is_processor = pieces.next().and_then(|it| it.strip_prefix("gfx")).is_some_and(|isa| {
            isa.starts_with(|c: char| c.is_ascii_digit())
                && isa.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        });
        let is_feature =
            |it: &str| matches!(it.strip_suffix(['+', '-']), Some("sramecc" | "xnack"));
        match is_processor && pieces.all(is_feature) {
            true => Ok(Self(name)),
            false => Err(format!(
                "`{text}` is not one of AMD's architectures, such as `gfx1030` or `gfx90a:xnack-`"
            )),
        }
    }
}

impl Display for HipArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(HipArch);
