//! One file for each command: its flags, and what it prints.

pub mod build;
pub mod cache;
pub mod clean;
pub mod doctor;
pub mod env;
pub mod exec;
pub mod explain;
pub mod export;
pub mod init;
pub mod launch;
pub mod lock;
pub mod matrix;
pub mod plan;
pub mod repro;
pub mod setup;
pub mod targets;
pub mod test;
pub mod toolchain;
pub mod wheel;
