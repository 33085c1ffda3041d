//! What a service manager gives, and is told. Without one, all of this does nothing.

use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;

use sd_notify::{NotifyState, notify};
use tasklane_core::{Error, ErrorKind, Result};
use tokio::task::block_in_place;

use crate::listener::refuse;
use crate::{Daemon, failure, operations};

/// How often the status line is written, if there is no watchdog to feed sooner.
const STATUS_PAUSE: Duration = Duration::from_secs(30);

pub fn inherited_socket() -> Result<Option<UnixListener>> {
    let socket = listenfd::ListenFd::from_env().take_unix_listener(0);
    socket.map_err(|error| {
        failure("use the socket that it was passed", error, crate::PASSED_SOCKET_HINT)
    })
}

/// Says that the daemon is ready, and then how it is. The watchdog is fed only by an answer.
pub async fn report(daemon: Arc<Daemon>) {
    if std::env::var_os("NOTIFY_SOCKET").is_none() {
        return;
    }
    _ = notify(&[NotifyState::Ready]);
    let pause =
        sd_notify::watchdog_enabled().map_or(STATUS_PAUSE, |limit| STATUS_PAUSE.min(limit / 4));
    loop {
        let mut roll_call = std::pin::pin!(async {
            daemon.lanes.roll_call().await;
            _ = daemon.writer.session().flush().await;
        });
        if tokio::time::timeout(pause, &mut roll_call).await.is_err() {
            _ = notify(&[NotifyState::Status("Waiting for a list or for the disk")]);
            roll_call.await;
        }
        let line = match block_in_place(|| operations::status(&daemon, None)) {
            Ok(status) => format!(
                "Lists: {}. Tasks in progress: {}. Workers: {}.",
                status.lists,
                status.in_progress,
                status.workers.len()
            ),
            Err(error) => error.message,
        };
        _ = notify(&[NotifyState::Watchdog, NotifyState::Status(&line)]);
        tokio::time::sleep(pause).await;
    }
}

pub fn reloading(reload: impl FnOnce()) {
    _ = notify(
        &[NotifyState::Reloading]
            .into_iter()
            .chain(NotifyState::monotonic_usec_now())
            .collect::<Vec<_>>(),
    );
    reload();
    _ = notify(&[NotifyState::Ready]);
}

pub fn stopping() {
    _ = notify(&[NotifyState::Stopping]);
}

/// Tells those who wait at systemd's socket why the daemon cannot start. They would wait for ever.
pub fn turn_away(socket: &UnixListener, error: &Error) {
    let refusal = Error { kind: ErrorKind::Unavailable, ..error.clone() };

    if socket.set_nonblocking(true).is_ok() {
        socket.incoming().map_while(Result::ok).for_each(|client| refuse(&client, refusal.clone()));
    }
}
