//! Every combination that `[matrix]` names: built and tested here, or handed to a CI service.
//!
//! [`expand`] makes the cells, [`select`] narrows them, and either [`run`] turns them into a
//! [`Report`] or [`emit`] into jobs. [`render`] writes a report in the forms that others read.

mod campaign;
mod cell_log;
pub mod emit;
mod expand;
pub mod formats;
mod report;
mod select;

pub use self::campaign::Campaign;
pub use self::expand::{Cell, expand};
pub use self::report::{CellResult, Report, Status};
pub use self::select::{Filter, Shard};
