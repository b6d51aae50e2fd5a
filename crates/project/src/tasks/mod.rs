//! The steps that gpukiln does itself, without a process.

mod config_header;
mod embed;
mod fill;
mod inline;
mod kernel_text;
mod symbol_lists;

pub use self::config_header::ConfigHeader;
pub use self::embed::Embed;
pub use self::fill::Fill;
pub use self::symbol_lists::{Translate, export_flags};
