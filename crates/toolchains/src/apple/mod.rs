//! What is special about building for macOS.

pub mod code_signature;
pub mod sysroot;
mod tbd;
