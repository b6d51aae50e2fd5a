//! Values that know where they were written.

use std::fmt::{self, Display};
use std::ops::Deref;

use camino::{Utf8Component, Utf8Path};

use super::Place;
use crate::error::{Error, Result};

/// Leaves room, within a file system's 255, for what is added to a name.
const MAX_NAME_BYTES: usize = 200;

/// A value and where it was written. It compares and prints as the value alone.
#[derive(Clone, Debug, Default)]
pub struct Located<T> {
    pub value: T,
    /// `None` for a value that came from the command line or from a default.
    pub place: Option<Place>,
}

/// Text from a manifest or recipe.
pub type Text = Located<String>;

impl<T> Located<T> {
    pub fn nowhere(value: T) -> Self {
        Self { value, place: None }
    }

    /// Another value, blamed on the same place.
    pub fn with<U>(&self, value: U) -> Located<U> {
        Located { value, place: self.place.clone() }
    }

    /// An error in this value.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::invalid(message).at(&self.place)
    }
}

impl Text {
    /// Refuses a name that could not be one file's, so that no name leads out of a folder.
    pub fn check_file_name(&self) -> Result<()> {
        if self.len() > MAX_NAME_BYTES {
            let message = format!("this name is longer than {MAX_NAME_BYTES} bytes");
            return Err(self.error(message).hint("shorten it, as files are named after it"));
        }
        let is_plain = |c: char| c.is_alphanumeric() || "_-+.".contains(c);
        if self.starts_with(|c: char| c.is_alphanumeric() || c == '_') && self.chars().all(is_plain)
        {
            return Ok(());
        }
        Err(self
            .error(format!("`{self}` cannot be a name"))
            .hint("use letters, digits and `_`, and after the first also `-`, `+` and `.`"))
    }

    /// Refuses a `path`, which this text stands for, that leaves the `folder` it is relative to.
    pub fn check_below(&self, path: &Utf8Path, folder: &str) -> Result<()> {
        if path.is_absolute() || path.components().any(|part| part == Utf8Component::ParentDir) {
            return Err(self
                .error(format!("`{self}` leads out of {folder}"))
                .hint("give a relative path without `..`"));
        }
        Ok(())
    }

    /// This name is none of the `known` ones.
    pub fn unknown(&self, what: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
        Error::unknown(what, self, known).at(&self.place)
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Display> Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Located<T> {}

impl<T: Ord> PartialOrd for Located<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for Located<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.value.cmp(&other.value)
    }
}

impl std::borrow::Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.value
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.value
    }
}

#[cfg(feature = "schema")]
impl<T: schemars::JsonSchema> schemars::JsonSchema for Located<T> {
    crate::inline_schema!(|generator| generator.subschema_for::<T>());
}
