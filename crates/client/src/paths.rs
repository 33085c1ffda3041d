//! Where things are. No `XDG_*` variable is read: agents strip them from their children, and one
//! user must never get two daemons.

use std::fs::{DirBuilder, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tasklane_core::Result;
use tasklane_core::protocol::Scope;

use crate::{Remote, read_toml, unavailable};

/// A socket's address holds 108 bytes, with its terminator.
const ADDRESS_BYTES_MAX: usize = 107;
const LOCK: &str = "daemon.lock";

#[derive(Clone, Debug)]
pub struct Paths {
    pub state: PathBuf,
    pub socket: PathBuf,
    /// The socket is that of a daemon which several users share.
    pub is_shared: bool,
    pub config: PathBuf,
    pub etc: PathBuf,
    /// The `tasklane` that is run in order to start a daemon.
    pub program: PathBuf,
    /// Where the daemon is, if not on this machine.
    pub remote: Option<Remote>,
    /// Declared on every connection that is made by way of these paths.
    pub scope: Option<Scope>,
}

/// A path by which a socket can be reached, however deep it lies.
pub struct SocketAddress {
    pub path: PathBuf,
    _directory: Option<File>,
}

impl Paths {
    /// Within the user's systemd units: the link by which their socket is enabled.
    pub const ENABLED_SOCKET: &str = "sockets.target.wants/tasklane.socket";

    /// From the variables, and else from `shared.socket` in the configuration.
    pub fn from_env() -> Result<Self> {
        let paths = Self::unconfigured()?;
        let mut shared = None;
        for file in [&paths.system_config(), &paths.config] {
            let configured = read_toml::<serde_json::Value>(file)?.unwrap_or_default();
            shared = configured["shared"]["socket"].as_str().map(PathBuf::from).or(shared);
        }
        Ok(paths.with_shared_socket(shared.unwrap_or_default()))
    }

    /// Uses that socket, unless it is empty or a variable chooses another.
    pub fn with_shared_socket(self, shared: PathBuf) -> Self {
        let shared = Some(shared).filter(|socket| !socket.as_os_str().is_empty());
        let is_chosen = variable("TASKLANE_HOME").or(variable("TASKLANE_SOCKET")).is_some();
        let socket = shared.clone().filter(|_| !is_chosen).unwrap_or(self.socket);
        Self { is_shared: shared.as_ref() == Some(&socket), socket, ..self }
    }

    /// As if there were no configuration.
    pub fn unconfigured() -> Result<Self> {
        let directory = |usual| {
            let found =
                variable("TASKLANE_HOME").or_else(|| Some(std::env::home_dir()?.join(usual)));
            found.ok_or_else(|| unavailable("there is no home directory", "Set TASKLANE_HOME."))
        };
        let state = directory(".local/state/tasklane")?;
        Ok(Self {
            socket: variable("TASKLANE_SOCKET").unwrap_or_else(|| state.join("tasklane.sock")),
            config: directory(".config/tasklane")?.join("config.toml"),
            etc: variable("TASKLANE_ETC").unwrap_or("/etc".into()),
            is_shared: false,
            program: "tasklane".into(),
            remote: None,
            scope: None,
            state,
        })
    }

    pub fn user_units() -> Option<PathBuf> {
        Some(std::env::home_dir()?.join(".config/systemd/user"))
    }

    /// Whether it is for systemd or an administrator to start the daemon, and never for a client.
    pub fn is_managed(&self) -> bool {
        let listens_here = || {
            let unit =
                std::fs::read_to_string(Self::user_units()?.join(Self::ENABLED_SOCKET)).ok()?;
            let path = unit.lines().find_map(|line| line.strip_prefix("ListenStream="))?;
            let from_home = path.strip_prefix("%h/").zip(std::env::home_dir());
            Some(
                from_home.map_or(path.replace("%%", "%").into(), |(path, home)| home.join(path))
                    == self.socket,
            )
        };
        self.is_shared || listens_here() == Some(true)
    }

    pub fn system_config(&self) -> PathBuf {
        self.etc.join("tasklane/config.toml")
    }

    pub fn database(&self) -> PathBuf {
        self.state.join("tasklane.redb")
    }

    pub fn lock(&self) -> PathBuf {
        self.state.join(LOCK)
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("daemon.log")
    }

    /// Whether the daemon is this home's own, and `file` lies in the state of another daemon.
    pub fn is_apart_from(&self, file: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let other = file.ancestors().find(|above| above.join(LOCK).exists());
        self.remote.is_none()
            && self.socket.starts_with(&self.state)
            && other.is_some_and(|other| real(other) != real(&self.state))
    }

    pub fn create_state(&self) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.state).map_err(|error| {
            let message = format!("cannot make {}: {error}", self.state.display());
            unavailable(message, "Set TASKLANE_HOME to a directory that you can write.")
        })
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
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
