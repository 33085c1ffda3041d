//! The daemon's life, from taking the lock to the last commit.

use std::io::IsTerminal;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ractor::Actor;
use tasklane_core::protocol::{Notification, RELEASE, StartedBy};
use tasklane_core::{Error, ErrorKind, Result, limits};
use tasklane_store::Store;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, Notify, Semaphore, watch};

use crate::descriptors::Descriptors;
use crate::lanes::Lanes;
use crate::listener::{Listener, Lock};
use crate::peer::Peers;
use crate::supervisor::{self, Supervisor};
use crate::users::Doorkeeper;
use crate::writer::Writer;
use crate::{Config, Daemon, RESOURCES_HINT, failure, linux, systemd, upkeep};

/// How long clients get to read their last replies when the daemon stops.
const FAREWELL: Duration = Duration::from_secs(1);

enum End {
    /// Clients are told, and wait for its return.
    Stopped,
    /// After these two, clients start another as they would after a crash.
    Idle,
    Uprooted(std::path::PathBuf),
}

/// Serves until told to stop, by a request or a signal. `ready` is called once clients can connect.
///
/// The error is `conflict` if another daemon is already serving.
pub fn serve(config: Config, ready: impl FnOnce()) -> Result<()> {
    // Before any thread starts, as it edits the environment.
    let inherited = systemd::inherited_socket()?;
    let _lock = Lock::take(&config.lock)?;
    let descriptors = Descriptors::new(linux::raise_descriptor_limit());
    let store = Store::open(&config.database).map(Arc::new).map_err(Error::from);
    let store = store.inspect_err(|error| {
        inherited.iter().for_each(|socket| systemd::turn_away(socket, error))
    })?;
    // One core is left to the writer. Long work steps aside, so one thread is enough.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores - 1).clamp(1, 4))
        // Past 256 ready connections the rest spill into this queue, where by default they starve.
        .global_queue_interval(3)
        .enable_all()
        .build()
        .map_err(|error| failure("start threads", error, RESOURCES_HINT))?;
    let (writer, end) = runtime.block_on(run(config, inherited, store, descriptors, ready))?;
    // With the tasks go the last holders of the writer, and with the writer the database closes.
    drop(runtime);
    let hint = "Nothing that was acknowledged is lost. Any `tasklane` command starts it again.";
    writer.join().map_err(|_| failure("close the database", "the writer panicked", hint))?;
    let End::Uprooted(path) = end else { return Ok(()) };
    let message = format!("the daemon has stopped, as {} was removed", path.display());
    Err(Error::new(ErrorKind::Unavailable, message, "Any command starts it again."))
}

async fn run(
    config: Config,
    inherited: Option<UnixListener>,
    store: Arc<Store>,
    descriptors: Descriptors,
    ready: impl FnOnce(),
) -> Result<(std::thread::JoinHandle<()>, End)> {
    let catch =
        |kind| signal(kind).map_err(|error| failure("watch for signals", error, RESOURCES_HINT));
    let (mut terminate, mut interrupt, mut hangup) = (
        catch(SignalKind::terminate())?,
        catch(SignalKind::interrupt())?,
        catch(SignalKind::hangup())?,
    );
    let started_by = match (&inherited, config.is_auto_started) {
        (Some(_), _) => StartedBy::Systemd,
        (None, true) => StartedBy::Command,
        (None, false) => StartedBy::Hand,
    };
    let (settings, doorkeeper) = ((config.settings)()?, Doorkeeper::new(config.group.as_deref())?);
    let (supervisor, _) = Actor::spawn(None, Supervisor, ())
        .await
        .map_err(|error| failure("start", error, RESOURCES_HINT))?;
    let (writer, thread) = Writer::start(store.clone(), supervisor.clone());
    let daemon = Arc::new(Daemon {
        store,
        writer,
        lanes: Lanes::new(supervisor.get_cell()),
        peers: Peers::default(),
        descriptors,
        awaited_lists: Semaphore::new(limits::AWAITED_LISTS).into(),
        settings: watch::Sender::new(settings),
        started: Instant::now(),
        started_by,
        directory: config.database.with_file_name(""),
        stop: Notify::new(),
        freed: Notify::new(),
        openings: Semaphore::new(8),
        loads: Semaphore::new(2),
        renames: Mutex::new(()),
    });
    supervisor::take_charge(&supervisor, &daemon)?;

    let own_socket = inherited.is_none().then(|| config.socket.clone());
    let listener = match inherited {
        Some(socket) => Listener::inherit(socket, doorkeeper)?,
        None => Listener::bind(&config.socket, doorkeeper)?,
    };
    let uprooting =
        upkeep::watch_files([config.database, config.lock].into_iter().chain(own_socket).collect());
    tracing::info!("version {} is listening on {}", RELEASE, config.socket.display());
    ready();
    let accepting = tokio::spawn(listener.accept_all(daemon.clone()));
    let chores = [
        tokio::spawn(systemd::report(daemon.clone())),
        tokio::spawn(upkeep::keep_house(daemon.clone())),
    ];

    // From a terminal, SIGHUP says that it has closed.
    let (is_at_terminal, idleness) = (std::io::stderr().is_terminal(), upkeep::idleness(&daemon));
    tokio::pin!(uprooting, idleness);
    let end = loop {
        tokio::select! {
            _ = terminate.recv() => break End::Stopped,
            _ = interrupt.recv() => break End::Stopped,
            _ = hangup.recv() => match is_at_terminal {
                true => break End::Stopped,
                false => systemd::reloading(|| reload(&daemon, (config.settings)())),
            },
            () = daemon.stop.notified() => break End::Stopped,
            () = &mut idleness, if config.is_auto_started => break End::Idle,
            path = &mut uprooting => break End::Uprooted(path),
        }
    };

    systemd::stopping();
    chores.iter().for_each(|chore| chore.abort());
    accepting.abort();
    _ = accepting.await;
    let peers =
        daemon.peers.stop(matches!(end, End::Stopped).then_some(&Notification::Stopping {}));
    daemon.lanes.drain().await;
    _ = daemon.writer.session().flush().await;
    _ = tokio::time::timeout(FAREWELL, async {
        for peer in peers {
            peer.wait_for_room(0).await;
        }
    })
    .await;
    daemon.writer.stop();
    tracing::info!("stopped{}", if matches!(end, End::Idle) { ", as it was idle" } else { "" });
    Ok((thread, end))
}

fn reload(daemon: &Daemon, settings: Result<crate::Settings>) {
    match settings {
        Ok(settings) => {
            daemon.settings.send_replace(settings);
            tracing::info!("reloaded the configuration");
        }
        Err(error) => tracing::error!("the configuration stays as it was: {error}"),
    }
}
