//! Where things are. No `XDG_*` variable is read: agents strip them from their children, and one
//! user must never get two daemons.

use std::fs::{DirBuilder, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tasklane_core::Result;

use crate::{Remote, unavailable};

/// A socket's address holds 108 bytes, with its terminator.
const ADDRESS_BYTES_MAX: usize = 107;

#[derive(Clone, Debug)]
pub struct Paths {
    pub state: PathBuf,
    pub socket: PathBuf,
    pub config: PathBuf,
    /// The `tasklane` that is run in order to start a daemon.
    pub program: PathBuf,
    /// Where the daemon is, if not on this machine.
    pub remote: Option<Remote>,
}

/// A path by which a socket can be reached, however deep it lies.
pub struct SocketAddress {
    pub path: PathBuf,
    _directory: Option<File>,
}

impl Paths {
    pub fn from_env() -> Result<Self> {
        let variable =
            |name| std::env::var_os(name).and_then(|value| std::path::absolute(value).ok());
        let directory = |usual| {
            let found =
                variable("TASKLANE_HOME").or_else(|| Some(std::env::home_dir()?.join(usual)));
            found.ok_or_else(|| unavailable("there is no home directory", "Set TASKLANE_HOME."))
        };
        let (state, config) = (
            directory(".local/state/tasklane")?,
            directory(".config/tasklane")?.join("config.toml"),
        );
        let socket = variable("TASKLANE_SOCKET").unwrap_or_else(|| state.join("tasklane.sock"));
        Ok(Self { state, socket, config, program: "tasklane".into(), remote: None })
    }

    pub fn database(&self) -> PathBuf {
        self.state.join("tasklane.redb")
    }

    pub fn lock(&self) -> PathBuf {
        self.state.join("daemon.lock")
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("daemon.log")
    }

    pub fn create_state(&self) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.state).map_err(|error| {
            let message = format!("cannot make {}: {error}", self.state.display());
            unavailable(message, "Set TASKLANE_HOME to a directory that you can write.")
        })
    }
}

impl SocketAddress {
    pub fn of(socket: &Path) -> Self {
        let through_directory = |(directory, name): (&Path, _)| {
            let directory = File::open(directory).ok()?;
            let path =
                Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string()).join(name);
            Some(Self { path, _directory: Some(directory) })
        };
        let is_deep = socket.as_os_str().len() > ADDRESS_BYTES_MAX;
        let parts = socket.parent().zip(socket.file_name()).filter(|_| is_deep);
        parts.and_then(through_directory).unwrap_or(Self { path: socket.into(), _directory: None })
    }
}
