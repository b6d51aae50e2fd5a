//! Reads the TOML files that people write, and remembers where each value stood.

mod de;
mod located;
mod schema_macros;
mod shapes;
mod syntax;
mod words;

use std::fmt::{self, Debug};
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use camino::Utf8Path;
use serde::de::DeserializeOwned;

pub use self::located::{Located, Text};
pub use self::shapes::{FlagOr, TextOr};
use crate::error::{Error, IoContext, Result};
use crate::text;

/// Far above any real manifest, recipe or lock.
const MAX_BYTES: u64 = 16 << 20;

/// The text of a manifest or recipe, with the name that errors show for it.
pub struct Document {
    name: String,
    text: String,
}

impl Document {
    pub fn new(name: impl Into<String>, text: &str) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.replace("\r\n", "\n") })
    }

    pub fn read(path: &Utf8Path, name: &str) -> Result<Arc<Self>> {
        let mut bytes = Vec::new();
        let file = fs::File::open(path).cannot("read", path)?;
        text::reader(file).take(MAX_BYTES + 1).read_to_end(&mut bytes).cannot("read", path)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::invalid(format!("{name} is larger than {} MiB", MAX_BYTES >> 20))
                .hint("name sources with patterns such as `src/**/*.c` instead of one by one"));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
            Error::invalid(format!("{name}:{line}: the text is not UTF-8"))
                .hint("save the file with the UTF-8 encoding, as TOML requires")
        })?;
        Ok(Self::new(name, text))
    }

    fn place(self: &Arc<Self>, span: Range<usize>) -> Place {
        Place { document: self.clone(), span }
    }

    /// Whether the two differ at most in layout and comments.
    pub fn says_the_same_as(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        let [ours, theirs] = [self, other].map(|document| document.parse::<toml::Table>().ok());
        ours.is_some() && ours == theirs
    }

    /// Reads the document as a `T`, leniently: one value serves where a list is expected, and a
    /// number serves as the text that it was written as, so `12.10` is never 12.1.
    pub fn parse<T: DeserializeOwned>(self: &Arc<Self>) -> Result<T> {
        de::read(self, syntax::parse(self)?)
    }
}

/// A stretch of a [`Document`].
#[derive(Clone)]
pub struct Place {
    document: Arc<Document>,
    span: Range<usize>,
}

impl Place {
    pub fn file_name(&self) -> &str {
        &self.document.name
    }

    pub fn text(&self) -> &str {
        &self.document.text
    }

    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }
}

impl Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{:?}", self.file_name(), self.span)
    }
}
