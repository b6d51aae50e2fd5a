//! Turns a target's recipes into installed tools, found dependencies and applied fixes.

pub mod apple;
pub mod compat;
mod condition;
mod deps;
pub mod device;
mod facts;
pub mod fixes;
pub mod handoff;
mod layer;
pub mod libstdcxx;
mod packages;
mod recipes;
mod scope;
mod setup;
mod toolchain;
mod tuning;

pub use self::condition::{Condition, TOOLS, Vocabulary};
pub use self::deps::{
    CUDA_RUNTIME, Catalog, Declarations, Dependencies, Dependency, DependencySpec, Finder,
    HIP_RUNTIME, Providers, Request, WrittenSpec, read_specs,
};
pub use self::facts::{Facts, Family, Source};
pub use self::layer::{Conditional, Layer};
pub use self::packages::{
    Entry, Installed, Licence, LockFile, Package, PackageSet, Prefix, Role, Store,
};
pub use self::recipes::{
    CompilerRules, CudaKeys, DependencyRecipe, Recipes, Shelf, Target, ToolPaths, ToolchainRecipe,
    platform_of,
};
pub use self::scope::Scope;
pub use self::setup::Setup;
pub use self::toolchain::{Cuda, Hip, Toolchain, Workshop, native_archs, package_sets, users_sdk};
pub use self::tuning::Tuning;
