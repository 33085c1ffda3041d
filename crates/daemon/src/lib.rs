//! The daemon: it drives one [`tasklane_core::Engine`] for each list, and has no rules of its own.
//!
//! A request goes from its `connection` through `lanes` to the list's `actor`, which hands what
//! changed, with the reply, to the `writer`. The writer commits, and then writes to the `peer`.

mod actor;
mod admin;
mod complaint;
mod connection;
mod descriptors;
mod driver;
mod history;
mod host;
mod journal;
mod lanes;
mod lines;
mod linux;
mod listener;
mod mail;
mod memory;
mod operations;
mod peer;
mod responder;
mod service;
mod supervisor;
mod systemd;
mod upkeep;
mod users;
mod watch;
mod wire;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tasklane_core::protocol::StartedBy;
use tasklane_core::{Error, ErrorKind, Result};
use tasklane_store::Store;
use tokio::sync::{Mutex, Notify, Semaphore};

pub use listener::Lock;
pub use service::serve;

use crate::descriptors::Descriptors;
use crate::lanes::Lanes;
use crate::peer::Peers;
use crate::writer::Writer;

pub struct Config {
    pub database: PathBuf,
    /// Held for as long as the daemon runs.
    pub lock: PathBuf,
    /// Unless systemd passes one.
    pub socket: PathBuf,
    /// Its members may connect too, each to lists of their own.
    pub group: Option<String>,
    /// A command started it, and the next will again. So it may leave when it is idle.
    pub is_auto_started: bool,
    /// Called at the start, and at each SIGHUP.
    pub settings: Box<dyn Fn() -> Result<Settings>>,
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// How long workers have to report their runs after a restart.
    pub grace: Duration,
    /// How long an auto-started daemon stays with no client and no open attempt. Zero is for ever.
    pub idle: Duration,
    /// How long revisions are kept.
    pub history: Duration,
}

/// What every part of the daemon shares.
struct Daemon {
    store: Arc<Store>,
    writer: Writer,
    lanes: Lanes,
    peers: Peers,
    descriptors: Descriptors,
    /// Each list that is waited for before it is made costs an actor.
    awaited_lists: Arc<Semaphore>,
    settings: tokio::sync::watch::Sender<Settings>,
    started: Instant,
    started_by: StartedBy,
    /// Of the database, where a backup is made.
    directory: PathBuf,
    stop: Notify,
    /// A list or some history has been deleted.
    freed: Notify,
    /// Each list that is being opened takes a thread, and each thread keeps some memory.
    openings: Semaphore,
    /// Each load of a past revision holds a whole list in memory.
    loads: Semaphore,
    /// Held for a rename, so that two cannot each wait for a list that the other has.
    renames: Mutex<()>,
}

const RESOURCES_HINT: &str =
    "The system may be short of threads, descriptors or memory: `ulimit -a` shows your limits.";
const PASSED_SOCKET_HINT: &str = "Its socket unit must have one `ListenStream` with a path. \
                                  `tasklane service install` writes such a unit.";

fn failure(what: &str, error: impl std::fmt::Display, hint: &str) -> Error {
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
