//! One file for each command: its flags, and what it prints.

pub mod add;
pub mod build;
pub mod cache;
pub mod clean;
pub mod doctor;
pub mod env;
pub mod exec;
pub mod explain;
pub mod export;
pub mod init;
pub mod inspect;
pub mod launch;
pub mod lock;
pub mod matrix;
pub mod package;
pub mod plan;
pub mod remove;
pub mod repro;
pub mod run;
pub mod setup;
pub mod targets;
pub mod test;
pub mod toolchain;
pub mod wheel;
