//! Serves other people's builds: their environment and their compiles.

pub mod exec;
mod launcher;
pub mod service;

pub use self::launcher::{Compilers, Launcher, Reply, Rest, Served};
