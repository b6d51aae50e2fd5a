//! gpukiln builds CUDA, OpenCL, C and C++ code with a toolchain that is described in a file,
//! installed on demand and locked.
//!
//! Most people run it as a command. As a library it serves two callers.
//!
//! A build script builds a manifest's library and tells cargo how to link it:
//!
//! ```no_run
//! fn main() -> gpukiln::Result<()> {
//!     print!("{}", gpukiln::Build::new("gpukiln.toml").build()?.cargo_lines("demo")?);
//!     Ok(())
//! }
//! ```
//!
//! Another repository's `xtask` is the whole command, from a `main` that calls `cli::main`.

// Much of the library serves only the command. The build with all features finds what serves nobody.
#![cfg_attr(not(all(feature = "cli", feature = "managed")), allow(dead_code, unused_imports))]

mod api;
mod apple;
mod ask;
mod build;
mod cache;
#[cfg(feature = "cli")]
pub mod cli;
mod cmake;
mod compat;
mod condition;
mod context;
mod ctest;
mod cuda_arch;
mod depfile;
mod deps;
mod doctor;
mod document;
mod env;
mod error;
mod event;
mod exec;
mod explain;
mod export;
mod facts;
mod files;
mod fixes;
mod flags;
mod guards;
mod init;
mod install;
mod language;
mod launcher;
mod layer;
mod link;
mod linux_only;
mod lists;
mod look;
mod manifest;
mod matrix;
mod needs;
mod nvcc;
mod options;
mod packages;
mod pattern;
mod plan;
mod platform;
mod probe;
mod process;
mod project;
mod recipes;
mod render;
mod repro;
mod roots;
mod run;
mod scope;
mod sealed;
mod session;
mod step;
mod testing;
mod toolchain;
mod universal;
mod version;
mod watch;

pub use api::{Artifacts, Build, Tools};
pub use error::{Error, ErrorKind, Result};
pub use facts::Profile;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, ..Default::default() }
}
