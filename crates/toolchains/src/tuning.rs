//! A profile, with all that it inherits.

use std::fmt;

use gpukiln_compilers::{Flags, Profile};

#[derive(Clone, Debug)]
pub struct Tuning {
    /// The profile that it comes down to.
    pub base: Profile,
    /// Its own name first, and the base's last.
    pub names: Vec<String>,
    /// What it adds to the base.
    pub flags: Flags,
    pub link_flags: Vec<String>,
}

impl Tuning {
    pub fn of(base: Profile) -> Self {
        Self { base, names: vec![base.to_string()], flags: Flags::default(), link_flags: vec![] }
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    pub fn has_debug_information(&self) -> bool {
        self.flags.has_debug_information(self.base)
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self::of(Profile::default())
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
