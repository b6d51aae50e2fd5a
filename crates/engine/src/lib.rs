//! Runs the steps that are out of date, through a cache, and sees what they read.

mod cache;
mod clock;
pub mod depfile;
mod executor;
mod habits;
mod ledger;
pub mod look;
pub mod parcel;
#[cfg(feature = "remote-cache")]
mod remote;
pub mod roots;
mod run;
mod site;
mod step;
mod watch;

pub use self::cache::{Cache, Caching, DiskCache, Stored};
pub use self::executor::{
    Execution, Executor, Farming, Memory, Need, Pool, Request, Share, Slot, Trip, Usage,
};
#[cfg(feature = "remote-cache")]
pub use self::executor::{FarmTrial, try_farm};
pub use self::habits::{Appetite, Habits, ResponseFile};
pub use self::ledger::Ledger;
pub use self::roots::{Root, Roots};
pub use self::run::{Job, Report, Runner};
pub use self::site::Site;
pub use self::step::{
    Action, Asking, Command, Commands, Finisher, Forecast, Gist, Graph, Guard, Inquiry, Inspection,
    LOCATIONS, Reads, RunStep, Script, Step, Subbuild, SubbuildEnd, Task, Tool, Unseen, Work,
};
pub use self::watch::{Relay, Watcher};
