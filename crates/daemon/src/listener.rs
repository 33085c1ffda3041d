//! Becoming the one daemon, and accepting connections.

use std::fs::{File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use interprocess::local_socket::traits::tokio::Listener as _;
use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket::tokio as uds;
use tasklane_core::{Error, Result};

use crate::{Daemon, connection, failure};

/// The kernel lets go of it however the daemon ends.
pub struct Lock(#[expect(dead_code, reason = "held, not read")] File);

impl Lock {
    pub fn take(path: &Path) -> Result<Self> {
        let fail = |error: io::Error| failure(&format!("lock {}", path.display()), error);
        let mut file = File::options().create(true).append(true).open(path).map_err(fail)?;
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0).map_err(fail)?;
                writeln!(file, "{}", std::process::id()).map_err(fail)?;
                Ok(Self(file))
            }
            Err(TryLockError::Error(error)) => Err(fail(error)),
            Err(TryLockError::WouldBlock) => {
                let pid = std::fs::read_to_string(path).unwrap_or_default();
                Err(Error::conflict(
                    format!("a daemon is already running, as process {}", pid.trim()),
                    "Use that one, or end it with `tasklane stop`.",
                ))
            }
        }
    }
}

/// Removes its socket file when dropped.
pub struct Listener(uds::Listener);

impl Listener {
    /// Only for the holder of the [`Lock`], to whom a socket that nobody answers on is a leftover.
    pub fn bind(path: &Path) -> Result<Self> {
        let bind = || {
            let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
            if is_socket && UnixStream::connect(path).is_err() {
                std::fs::remove_file(path)?;
            }
            let name = path.to_fs_name::<GenericFilePath>()?;
            let listener = ListenerOptions::new().name(name).create_tokio_as::<uds::Listener>()?;
            std::fs::set_permissions(path, Permissions::from_mode(0o600))?;
            io::Result::Ok(Self(listener))
        };
        bind().map_err(|error| failure(&format!("listen on {}", path.display()), error))
    }

    pub async fn accept_all(self, daemon: Arc<Daemon>) {
        loop {
            match self.accept().await {
                Ok(Some(socket)) => drop(tokio::spawn(connection::serve(daemon.clone(), socket))),
                Ok(None) => tracing::warn!("refused a connection from another user"),
                Err(error) => {
                    // Most likely out of descriptors, which only others' closing can mend.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// A task is a prompt that someone's agent will act on, so no other user may write one.
    async fn accept(&self) -> io::Result<Option<UnixStream>> {
        let stream = self.0.accept().await?;
        let uid = stream.inner().peer_cred()?.uid();
        let is_ours = uid == rustix::process::geteuid().as_raw() || uid == 0;
        is_ours.then(|| OwnedFd::try_from(stream).map(UnixStream::from)).transpose()
    }
}
