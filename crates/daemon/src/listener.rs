//! Becoming the one daemon, and accepting connections.

use std::fs::{File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use interprocess::local_socket::traits::tokio::Listener as _;
use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::local_socket::ListenerOptionsExt;
use interprocess::os::unix::uds_local_socket::tokio as uds;
use serde_json::value::RawValue;
use tasklane_core::{Error, ErrorKind, Result};
use tokio::net::unix::UCred;
use tokio::task::block_in_place;

use crate::complaint::Complaint;
use crate::descriptors::Seat;
use crate::users::{Admission, Doorkeeper};
use crate::{Daemon, connection, failure, linux, wire};

static FAILURES: Complaint = Complaint::new();
static CROWDS: Complaint = Complaint::new();
static STRANGERS: Complaint = Complaint::new();

/// The kernel lets go of it however the daemon ends.
pub struct Lock(#[expect(dead_code, reason = "held, not read")] File);

impl Lock {
    pub fn take(path: &Path) -> Result<Self> {
        let hint =
            "Set TASKLANE_HOME to a directory that you can write, on a disk with free space.";
        let fail = |error: io::Error| failure(&format!("lock {}", path.display()), error, hint);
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

pub struct Listener {
    socket: uds::Listener,
    doorkeeper: Arc<Doorkeeper>,
    /// The file that it made, and its inode.
    file: Option<(PathBuf, u64)>,
}

impl Listener {
    /// Only for the holder of the [`Lock`], to whom a socket that nobody answers on is a leftover.
    pub fn bind(path: &Path, doorkeeper: Doorkeeper) -> Result<Self> {
        let bind = || {
            let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
            if is_socket && UnixStream::connect(path).is_err() {
                std::fs::remove_file(path)?;
            }
            let options = ListenerOptions::new().name(path.to_fs_name::<GenericFilePath>()?);
            let socket =
                options.reclaim_name(false).mode(0o600).create_tokio_as::<uds::Listener>()?;
            if doorkeeper.group.is_some() {
                std::os::unix::fs::chown(path, None, doorkeeper.group)?;
                std::fs::set_permissions(path, Permissions::from_mode(0o660))?;
            }
            let file = Some((path.into(), path.metadata()?.ino()));
            io::Result::Ok(Self { socket, doorkeeper: doorkeeper.into(), file })
        };
        let hint = "Set TASKLANE_SOCKET to a free path in a directory that you can write.";
        bind().map_err(|error| failure(&format!("listen on {}", path.display()), error, hint))
    }

    pub fn inherit(socket: UnixListener, doorkeeper: Doorkeeper) -> Result<Self> {
        let socket = uds::Listener::try_from(OwnedFd::from(socket));
        let socket = socket.map_err(|error| {
            failure("use the socket that it was passed", error, crate::PASSED_SOCKET_HINT)
        })?;
        Ok(Self { socket, doorkeeper: doorkeeper.into(), file: None })
    }

    pub async fn accept_all(self, daemon: Arc<Daemon>) {
        loop {
            match self.socket.accept().await {
                Ok(stream) => _ = self.seat(&daemon, stream),
                Err(error) => {
                    FAILURES.make(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// One too many is closed before the next is accepted, so that a burst uses up no descriptors.
    fn seat(&self, daemon: &Arc<Daemon>, stream: uds::Stream) -> io::Result<()> {
        let peer = stream.inner().peer_cred()?;
        let socket = UnixStream::from(OwnedFd::try_from(stream)?);
        match daemon.descriptors.seat(peer.pid()) {
            Ok(seat) => {
                tokio::spawn(admit(daemon.clone(), self.doorkeeper.clone(), socket, peer, seat));
            }
            Err(error) => {
                let process = peer.pid().unwrap_or(0);
                CROWDS.make(format_args!("refused a connection from process {process}: {error}"));
                refuse(&socket, error);
            }
        }
        Ok(())
    }
}

impl Drop for Listener {
    /// If its file was removed, another daemon's may be there by now.
    fn drop(&mut self) {
        let own = self
            .file
            .iter()
            .filter(|(path, inode)| path.metadata().is_ok_and(|file| file.ino() == *inode));
        own.for_each(|(path, _)| _ = std::fs::remove_file(path));
    }
}

async fn admit(
    daemon: Arc<Daemon>,
    doorkeeper: Arc<Doorkeeper>,
    socket: UnixStream,
    peer: UCred,
    seat: Seat,
) {
    let ask = || doorkeeper.admit(peer.uid(), peer.gid());
    match if doorkeeper.group.is_some() { block_in_place(ask) } else { ask() } {
        Admission::Private => connection::serve(daemon, socket, seat, None).await,
        Admission::Shared(user) => connection::serve(daemon, socket, seat, Some(user)).await,
        Admission::Refused => {
            STRANGERS.make(format_args!("refused a connection from the user {}", peer.uid()));
            let hint = "Use a daemon of your own, or ask to be added to its group.";
            let message = "this daemon does not serve your user";
            refuse(&socket, Error::new(ErrorKind::Forbidden, message, hint));
        }
    }
}

/// For a client that has yet to ask anything.
pub fn refuse(socket: &UnixStream, error: Error) {
    _ = linux::send(socket, &wire::response(RawValue::NULL, Err::<(), _>(error)));
}
