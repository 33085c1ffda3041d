//! Works through a list with child processes. To the daemon it is a client like any other.
//!
//! The [`coordinator`] makes every decision, and is pure. The `driver` does what it says: it calls the
//! daemon, and runs git and the user's programs, each as a `process` that cannot outlive the run.

pub mod coordinator;
mod driver;
mod excerpt;
mod key;
mod log;
mod options;
mod process;

pub use driver::{HaltHandle, Observation, Observer, Runner, with_git};
pub use key::slug;
pub use log::{LogPath, directory as log_directory};
pub use options::{CHECK_DIRECTORY_VARIABLE, CHECK_VARIABLE, Options, Prompt, Worker};
pub use process::{Spawn, reap};
