//! Running a program so that nothing that it starts outlives it, or the runner.
//!
//! A `launcher` has its programs started by a `reaper`, a process of our own. If the runner dies, the
//! reaper kills them. If the reaper dies, the runner does, and if both do, the `registry` lets the next
//! runner.

mod interrupter;
mod launcher;
mod reaper;
mod registry;
mod table;
mod wire;

pub use interrupter::Interrupter;
pub use launcher::{LaunchError, Launcher, Stop};
pub use reaper::reap;
pub use wire::Spawn;
