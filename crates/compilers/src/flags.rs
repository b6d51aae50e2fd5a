//! Compiler flags as types. They become words for a tool in `render` and nowhere else.

use std::fmt::{self, Display};
use std::str::FromStr;

use camino::Utf8PathBuf;
use gpukiln_base::{serde_as_text, words};
use indexmap::IndexSet;

use crate::language::Standard;

words! {
    /// How much to optimise.
    #[derive(Default)]
    Profile {
        /// `-O3 -DNDEBUG`.
        #[default]
        Release = "release",
        /// `-O0 -g`, with line information for device code.
        Debug = "debug",
    }
}

/// `NAME` or `NAME=VALUE`, where the value is any text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Define {
    /// With its parameters, if it has any.
    pub name: String,
    pub value: Option<String>,
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl FromStr for Define {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        if !is_identifier(name.split('(').next().unwrap_or(name)) {
            return Err(format!(
                "`{text}` is not a define: write `NAME` or `NAME=VALUE`, without `-D`"
            ));
        }
        if text.contains(['\n', '\r', '\0']) {
            return Err(format!(
                "the define `{name}` has a line break, where the preprocessor would cut it"
            ));
        }
        Ok(Self { name: name.to_owned(), value: value.map(str::to_owned) })
    }
}

impl Display for Define {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{}={value}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

serde_as_text!(Define);

/// How to compile. Sets are only ever added together, so adding one flag never drops another.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// These two take the place of the profile's.
    pub opt_level: Option<u64>,
    pub debug: Option<bool>,
    pub defines: IndexSet<Define>,
    pub includes: IndexSet<Utf8PathBuf>,
    /// Searched after `includes`, and quiet about warnings.
    pub system_includes: IndexSet<Utf8PathBuf>,
    /// Read before every source.
    pub forced_includes: IndexSet<Utf8PathBuf>,
    pub pic: Option<bool>,
    pub c_standard: Option<Standard>,
    pub cxx_standard: Option<Standard>,
    /// For the host compiler in every language, such as `-fopenmp`.
    pub host: Vec<String>,
    pub c: Vec<String>,
    /// For C++, and for the host half of a CUDA source.
    pub cxx: Vec<String>,
    /// For the compiler of CUDA sources, in nvcc's words or in Clang's.
    pub cuda: Vec<String>,
    pub hip: Vec<String>,
    /// Takes the place of an older `cxx_standard` where nvcc compiles.
    pub nvcc_standard: Option<Standard>,
}

impl Flags {
    pub fn has_debug_information(&self, profile: Profile) -> bool {
        self.debug.unwrap_or(profile == Profile::Debug)
    }

    /// Adds `other`, whose single settings win where it has them.
    pub fn add(&mut self, other: &Self) {
        self.opt_level = other.opt_level.or(self.opt_level);
        self.debug = other.debug.or(self.debug);
        self.defines.extend(other.defines.iter().cloned());
        self.includes.extend(other.includes.iter().cloned());
        self.system_includes.extend(other.system_includes.iter().cloned());
        self.forced_includes.extend(other.forced_includes.iter().cloned());
        self.pic = other.pic.or(self.pic);
        self.c_standard = other.c_standard.or(self.c_standard);
        self.cxx_standard = other.cxx_standard.or(self.cxx_standard);
        // Words are not deduplicated: `-Xpreprocessor` means something each time.
        self.host.extend_from_slice(&other.host);
        self.c.extend_from_slice(&other.c);
        self.cxx.extend_from_slice(&other.cxx);
        self.cuda.extend_from_slice(&other.cuda);
        self.hip.extend_from_slice(&other.hip);
        self.nvcc_standard = other.nvcc_standard.or(self.nvcc_standard);
    }
}
