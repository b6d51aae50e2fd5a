//! The one pool of jobs, memory and cache that serves all compiles of a command under `exec`.
//!
//! The `exec` process is the [`Server`]. A compiler on `PATH` sends it the call over a socket, and
//! does what the reply says. No process outlives the command.

pub mod client;
mod server;
mod tally;
mod wire;

pub use self::server::Server;
pub use self::tally::Tally;

/// Names the socket to the processes below.
pub const POOL: &str = "GPUKILN_POOL";
