//! Serves other people's builds: their environment, their compiles and their wheels.

pub mod exec;
mod launcher;
pub mod python;
pub mod service;
pub mod wheel;

pub use self::launcher::{Compilers, Launcher, Reply, Rest, Served};
