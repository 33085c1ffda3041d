//! How the caller runs git for this crate.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

/// Runs git and waits on this crate's behalf, so that the caller's limits bind both.
pub trait Executor {
    /// Runs `git` to its end, with no terminal.
    fn run(&self, invocation: Invocation) -> Result<Output, Halted>;

    /// Sleeps between two tries of a lock.
    fn pause(&self, duration: Duration) -> Result<(), Halted>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// What follows `git`.
    pub arguments: Vec<OsString>,
    /// Changes to the environment, in order. `None` removes a variable.
    pub variables: Vec<(String, Option<OsString>)>,
    pub directory: PathBuf,
    /// All of standard input. It must be written while the output is being read.
    pub input: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Why an executor gave up.
#[derive(Clone, Debug, PartialEq)]
pub enum Halted {
    Interrupted,
    TimedOut(Duration),
    CannotRun(String),
}
