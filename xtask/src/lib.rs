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
//! [`Ptx`] gives a build script the PTX of its kernels, with no manifest.
//!
//! Another repository's `xtask` is the whole command, from a `main` that calls `cli::main`.

mod api;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod editing;
#[cfg(feature = "cli")]
mod fixed_pattern;
#[cfg(feature = "cli")]
mod init;
#[cfg(feature = "cli")]
mod matrix;
#[cfg(feature = "cli")]
mod repro;
#[cfg(feature = "cli")]
mod shipment;
#[cfg(feature = "cli")]
mod testing;

pub use gpukiln_base::{Error, ErrorKind, Result};
pub use gpukiln_compilers::Profile;

pub use self::api::{Artifacts, Build, Ptx, Tools};
