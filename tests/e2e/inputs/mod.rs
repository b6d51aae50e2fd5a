//! A step's record has all that the step read, looked for and wrote.

mod changes;
mod poison;
mod sharing;
mod strace;
