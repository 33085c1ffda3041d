//! The daemon: it drives one [`tasklane_core::Engine`] for each list, and has no rules of its own.
//!
//! A request goes from its `connection` through `lanes` to the list's `actor`, which hands what
//! changed, with the reply, to the `writer`. The writer commits, and then writes to the `peer`.

mod actor;
mod admin;
mod connection;
mod driver;
mod history;
mod host;
mod journal;
mod lanes;
mod lines;
mod linux;
mod listener;
mod mail;
mod peer;
mod responder;
mod supervisor;
mod watch;
mod wire;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ractor::Actor;
use tasklane_core::protocol::Notification;
use tasklane_core::{Error, ErrorKind, Result};
use tasklane_store::Store;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, Notify, Semaphore};

use crate::lanes::Lanes;
use crate::listener::{Listener, Lock};
use crate::peer::Peers;
use crate::supervisor::Supervisor;
use crate::writer::Writer;

/// How long clients get to read their last replies when the daemon stops.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Config {
    pub database: PathBuf,
    /// Held for as long as the daemon runs.
    pub lock: PathBuf,
    pub socket: PathBuf,
    /// How long workers have to report their runs after a restart.
    pub grace: Duration,
}

/// What every part of the daemon shares.
struct Daemon {
    store: Arc<Store>,
    writer: Writer,
    lanes: Lanes,
    peers: Peers,
    grace: Duration,
    started: Instant,
    stop: Notify,
    /// Each load of a past revision holds a whole list in memory.
    loads: Semaphore,
    /// Held for a rename, so that two cannot each wait for a list that the other has.
    renames: Mutex<()>,
}

/// Serves until told to stop, by a request or a signal. `ready` is called once clients can connect.
///
/// The error is `conflict` if another daemon is already serving.
pub fn serve(config: Config, ready: impl FnOnce()) -> Result<()> {
    let _lock = Lock::take(&config.lock)?;
    linux::raise_descriptor_limit();
    let store = Arc::new(Store::open(&config.database)?);
    // One core is left to the writer. Long work steps aside, so one thread is enough.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores - 1).clamp(1, 4))
        .enable_all()
        .build()
        .map_err(|error| failure("start threads", error))?;
    let writer = runtime.block_on(run(config, store, ready))?;
    // With the tasks go the last holders of the writer, and with the writer the database closes.
    drop(runtime);
    writer.join().map_err(|_| failure("close the database", "the writer panicked"))
}

async fn run(
    config: Config,
    store: Arc<Store>,
    ready: impl FnOnce(),
) -> Result<std::thread::JoinHandle<()>> {
    let watch = |kind| signal(kind).map_err(|error| failure("watch for signals", error));
    let (mut terminate, mut interrupt) =
        (watch(SignalKind::terminate())?, watch(SignalKind::interrupt())?);
    let (supervisor, _) =
        Actor::spawn(None, Supervisor, ()).await.map_err(|error| failure("start", error))?;
    let (writer, thread) = Writer::start(store.clone(), supervisor.clone());
    let daemon = Arc::new(Daemon {
        store,
        writer,
        lanes: Lanes::new(supervisor.get_cell()),
        peers: Peers::default(),
        grace: config.grace,
        started: Instant::now(),
        stop: Notify::new(),
        loads: Semaphore::new(2),
        renames: Mutex::new(()),
    });
    supervisor::take_charge(&supervisor, &daemon)?;

    let listener = Listener::bind(&config.socket)?;
    tracing::info!("listening on {}", config.socket.display());
    ready();
    let accepting = tokio::spawn(listener.accept_all(daemon.clone()));
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = daemon.stop.notified() => {}
    }

    accepting.abort();
    _ = accepting.await;
    let peers = daemon.peers.stop(&Notification::Stopping {});
    daemon.lanes.drain().await;
    _ = daemon.writer.session().flush().await;
    _ = tokio::time::timeout(FAREWELL, async {
        for peer in peers {
            peer.wait_for_room(0).await;
        }
    })
    .await;
    daemon.writer.stop();
    tracing::info!("stopped");
    Ok(thread)
}

fn failure(what: &str, error: impl std::fmt::Display) -> Error {
    let hint = "Mend that, then run `tasklane serve` to see it start.";
    Error::new(ErrorKind::Unavailable, format!("the daemon cannot {what}: {error}"), hint)
}

/// For a request whose actor went away without an answer.
fn unanswered() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "the daemon, or its part for this list, stopped before it could answer",
        "Repeat the request, with its `key` if it has one.",
    )
}
