//! How a program finds its shared libraries: in the build folder, and once it is installed.

mod dynamic;
pub mod run_paths;
pub mod stand_ins;

pub use self::dynamic::Dynamic;
