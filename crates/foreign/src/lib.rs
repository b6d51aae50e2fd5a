//! Serves other people's builds: their environment and their compiles.

pub mod exec;
mod launcher;

pub use self::launcher::{Call, Launcher, Reply};
