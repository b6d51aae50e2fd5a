//! Checks that stop a build with a better message than the tools would give.

mod chain;
mod declared;
mod host_only;
mod kernel_check;
mod pic;

pub use self::declared::OnlyDeclared;
pub use self::host_only::HostOnly;
pub use self::kernel_check::KernelCheck;
pub use self::pic::NeedsPic;
