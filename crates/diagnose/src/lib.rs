//! Says what is wrong with a log, a machine or a source, and what to do about it.

pub mod doctor;
pub mod explain;
pub mod inspect;
mod linux_only;
pub mod needs;
