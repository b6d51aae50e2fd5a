//! Writes and reads the command lines of GCC, Clang and nvcc, and splits compiles for GPUs into steps.

pub mod ask;
mod comments;
mod cuda_arch;
mod flags;
pub mod gpu_code;
mod hip_arch;
mod language;
mod libraries;
pub mod lto;
mod manners;
pub mod nvcc;
pub mod offload;
pub mod options;
pub mod render;
pub mod shipping;
mod substitution;

pub use self::cuda_arch::{ArchChoice, Code, CudaArch};
pub use self::flags::{Define, Flags, Profile, is_identifier};
pub use self::hip_arch::HipArch;
pub use self::language::{Language, Standard, is_header};
pub use self::libraries::{Link, Linkage, find_library, last_mentions, library_name, link_name};
pub use self::manners::{HABITS, appetite};
pub use self::substitution::Split;
