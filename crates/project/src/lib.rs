//! Turns a manifest into a plan, and a plan into an install tree or a Makefile.

mod build;
mod clean;
mod ctest;
pub mod export;
mod guards;
pub mod install;
mod loading;
pub mod manifest;
mod parts;
mod plan;
mod project;
mod rehearsal;
mod session;
mod tasks;
mod universal;

pub use self::build::{Build, Options, build};
pub use self::clean::clean;
pub use self::loading::Dynamic;
pub use self::parts::{Part, link_launcher};
pub use self::plan::{
    Content, Goal, Library, Plan, PlannedStep, StepKind, Test, library_path, plan, plan_steps,
};
pub use self::project::{OUTPUT_DIR, Project};
pub use self::rehearsal::{Compile, Rehearsal, rehearse};
pub use self::session::{Provision, Selection, Session, Supply};
pub use self::universal::further_steps;
