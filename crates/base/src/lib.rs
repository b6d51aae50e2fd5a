//! Errors, files, processes, versions, and TOML that knows its positions.

mod context;
mod document;
mod environment;
mod error;
mod event;
pub mod files;
mod fingerprint;
pub mod lineage;
mod pattern;
pub mod platform;
mod probe;
pub mod process;
pub mod sealed;
pub mod size;
mod stamp;
pub mod temporary;
pub mod text;
mod version;

#[cfg(feature = "schema")]
#[doc(hidden)]
pub use schemars;

pub use self::context::Context;
pub use self::document::{Document, FlagOr, Located, Place, Text, TextOr};
pub use self::environment::{Env, Variables};
pub use self::error::{Error, ErrorKind, IoContext, Result, suggest};
pub use self::event::{Event, Observer, Outcome, Silent};
pub use self::fingerprint::{Digest, Fingerprint};
pub use self::pattern::{Pattern, folders, globs};
pub use self::platform::{Arch, Os, Platform, PlatformName};
pub use self::probe::{Answer, Probes, Question};
pub use self::stamp::{COARSE_TICK, Stamp, TICK};
pub use self::temporary::Scratch;
pub use self::version::{Minimum, Requirement, Version};
