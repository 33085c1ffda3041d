//! A lasting connection, shared by its threads.
//!
//! One thread connects and reads. When the daemon goes away it reconnects, reports the runs that are
//! held, and sends again whatever was not answered. With neither, it waits for the next call.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Write};
use std::marker::PhantomData;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::SystemTime;

use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tasklane_core::protocol::{
    Cancel, Claim, Complete, Envelope, Hello, Lifecycle, Method, Notification, RunMetadata,
};
use tasklane_core::{Error, ErrorKind, Result, Text};

use crate::Paths;
use crate::connection::{TRIES, gave_up, is_worth_settling, stopped};
use crate::launch::{self, Start};
use crate::wire::{self, Incoming};

/// The runs that it holds end when it is dropped.
pub struct Session(Arc<Shared>);

/// What a call does when the daemon has been stopped, or the link to it is down.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenAway {
    /// Waits for its return.
    Wait,
    /// Starts it, or fails, as a command does.
    Insist,
}

/// A request whose reply has not been taken.
pub struct Call<T> {
    pub id: CallId,
    result: Receiver<Result<Box<RawValue>>>,
    reply: PhantomData<fn() -> T>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(u64);

struct Shared {
    paths: Paths,
    hello: Hello,
    when_away: WhenAway,
    listener: Box<dyn Fn(Notification) + Send + Sync>,
    state: Mutex<State>,
    /// There is a new reason to connect, or to stop trying.
    stirred: Condvar,
}

#[derive(Default)]
struct State {
    stream: Option<UnixStream>,
    last_id: u64,
    pending: BTreeMap<CallId, Pending>,
    /// For each run, the event that says that it is running.
    held: HashMap<Text, Lifecycle>,
    /// The daemon was stopped on purpose, or has just failed to start.
    leave_stopped: bool,
    /// The session is winding down: nothing waits, neither for a task nor for the daemon.
    hurried: bool,
    dropped: bool,
}

struct Pending {
    lines: String,
    tries: usize,
    cancelled: bool,
    may_grant: bool,
    /// If not, it was made after the daemon had gone, whether or not that was known yet.
    was_sent: bool,
    reply: OnReply,
}

type OnReply = Box<dyn FnOnce(Result<Box<RawValue>>) + Send>;

impl Session {
    /// Connects at the first call. `listener` is given each notification, on the thread that reads
    /// replies, so it must not wait for one.
    pub fn new(
        paths: Paths,
        hello: Hello,
        when_away: WhenAway,
        listener: impl Fn(Notification) + Send + Sync + 'static,
    ) -> Self {
        let (listener, (state, stirred)) = (Box::new(listener), Default::default());
        let shared = Arc::new(Shared { paths, hello, when_away, listener, state, stirred });
        let reader = shared.clone();
        std::thread::spawn(move || {
            while let Some(stream) = reader.connect() {
                reader.read_until_lost(stream);
            }
        });
        Self(shared)
    }

    /// The request may be sent more than once, so a change needs a key or a run.
    /// A run that the reply grants is held from then on, until it ends or [`Session::let_go`].
    pub fn call<M: Method>(&self, envelope: &Envelope, params: &M) -> Result<M::Reply> {
        self.send(envelope, params).wait()
    }

    /// Requests about one list take effect in the order in which they are sent.
    pub fn send<M: Method>(&self, envelope: &Envelope, params: &M) -> Call<M::Reply> {
        self.send_named(M::NAME, envelope, params)
    }

    /// For a caller that only passes requests on.
    pub fn send_named<T>(
        &self,
        method: &str,
        envelope: &Envelope,
        params: &impl Serialize,
    ) -> Call<T> {
        let (sender, result) = sync_channel(1);
        let id =
            self.start(method, envelope, params, Box::new(move |reply| _ = sender.send(reply)));
        Call { id, result, reply: PhantomData }
    }

    /// `then` is given the reply on the thread that reads replies, so it must not use the session.
    pub fn send_then<M: Method>(
        &self,
        envelope: &Envelope,
        params: &M,
        then: impl FnOnce(Result<M::Reply>) + Send + 'static,
    ) -> CallId {
        let decode = |reply: Result<Box<RawValue>>| then(reply.and_then(|raw| wire::decode(&raw)));
        self.start(M::NAME, envelope, params, Box::new(decode))
    }

    fn start(
        &self,
        method: &str,
        envelope: &Envelope,
        params: &impl Serialize,
        reply: OnReply,
    ) -> CallId {
        let mut state = self.0.state.lock();
        state.last_id += 1;
        let id = CallId(state.last_id);
        let may_grant = [Claim::NAME, Complete::NAME].contains(&method);
        let lines = wire::named_request(Some(id.0), method, envelope, params);
        let pending =
            Pending { lines, tries: 0, cancelled: false, may_grant, was_sent: false, reply };
        state.pending.insert(id, pending);
        state.transmit(id);
        if state.stream.is_none() {
            self.0.stirred.notify_one();
        }
        id
    }

    /// Ends one call's wait for a task.
    pub fn cancel(&self, id: CallId) {
        let mut state = self.0.state.lock();
        if let Some(pending) = state.pending.get_mut(&id) {
            pending.cancelled = true;
            state.notify(&Cancel { id: id.0.into() });
        }
    }

    /// Ends every wait, now and from now on.
    pub fn hurry(&self) {
        let mut state = self.0.state.lock();
        state.hurried = true;
        state.pending.keys().for_each(|id| state.notify(&Cancel { id: id.0.into() }));
        self.0.stirred.notify_one();
    }

    pub fn let_go(&self, run: &str) {
        self.0.state.lock().held.remove(run);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.dropped = true;
        state.stream.iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        self.0.stirred.notify_one();
    }
}

impl<T: DeserializeOwned> Call<T> {
    pub fn wait(self) -> Result<T> {
        let closed = || crate::unavailable("the session has ended", "Open another.");
        wire::decode(&self.result.recv().unwrap_or_else(|_| Err(closed()))?)
    }
}

/// The event which says that a run of the attempt is running, or has just begun to.
pub fn running(run: Text, agent_id: Text, metadata: &RunMetadata) -> Lifecycle {
    Lifecycle {
        version: 2.into(),
        event_id: run.clone(),
        run_id: run,
        agent_id,
        timestamp: SystemTime::now().into(),
        metadata: serde_json::from_value(serde_json::json!(metadata)).unwrap_or_default(),
        ..Lifecycle::default()
    }
}

impl State {
    /// Says whether it could. Connecting again is left to the reader.
    fn write(&self, lines: &str) -> bool {
        self.stream.as_ref().is_some_and(|mut stream| stream.write_all(lines.as_bytes()).is_ok())
    }

    fn notify(&self, params: &impl Method) {
        self.write(&wire::request(None, &Envelope::default(), params));
    }

    fn transmit(&mut self, id: CallId) {
        let is_sent = self.write(&self.pending[&id].lines);
        let pending = self.pending.get_mut(&id).expect("it was just read");
        pending.was_sent |= is_sent;
        if self.hurried || pending.cancelled {
            self.notify(&Cancel { id: id.0.into() });
        }
    }

    fn report_runs(&self) {
        self.held.values().for_each(|event| self.notify(event));
    }

    fn fail_calls(&mut self, error: &Error) {
        for call in std::mem::take(&mut self.pending).into_values() {
            (call.reply)(Err(error.clone()));
        }
    }

    /// Done before the caller hears of the run, so that no restart can fall in between.
    fn hold(&mut self, result: &RawValue) {
        #[derive(Deserialize)]
        struct Grant {
            run: Option<Text>,
            delegated_run: Option<Text>,
            task: Option<Owned>,
            metadata: Option<RunMetadata>,
            next: Option<Box<Grant>>,
        }

        #[derive(Deserialize)]
        struct Owned {
            owner: Option<Text>,
        }

        let grant = serde_json::from_str::<Grant>(result.get()).ok();
        let grant = grant.map(|mut grant| grant.next.take().map_or(grant, |next| *next));
        let Some(Grant { run, delegated_run, task: Some(task), metadata: Some(metadata), .. }) =
            grant
        else {
            return;
        };
        let agent = task.owner.unwrap_or_default();
        for run in run.into_iter().chain(delegated_run) {
            self.held.insert(run.clone(), running(run, agent.clone(), &metadata));
        }
    }
}

impl Shared {
    /// Returns the side to read, or `None` once the session is dropped.
    fn connect(&self) -> Option<UnixStream> {
        let mut state = self.state.lock();
        let mut pauses = launch::pauses_for(&self.paths);
        while !state.dropped {
            if state.pending.is_empty() && state.held.is_empty() {
                self.stirred.wait(&mut state);
                continue;
            }
            let start = if self.must_leave_stopped(&state) { Start::No } else { Start::IfAbsent };
            let reached = MutexGuard::unlocked(&mut state, || launch::connect(&self.paths, start));
            let is_patient = self.when_away == WhenAway::Wait && !state.hurried;
            match reached {
                Ok(Some(stream)) if !state.dropped => {
                    (state.stream, state.leave_stopped) = (stream.try_clone().ok(), false);
                    state.notify(&self.hello);
                    state.report_runs();
                    for id in Vec::from_iter(state.pending.keys().copied()) {
                        state.transmit(id);
                    }
                    return Some(stream);
                }
                Ok(None) if !is_patient && self.must_leave_stopped(&state) => {
                    state.fail_calls(&stopped())
                }
                Ok(_) => {}
                Err(_) if is_patient && self.paths.remote.is_some() => {}
                Err(error) => {
                    state.leave_stopped = true;
                    state.fail_calls(&error);
                }
            }
            self.stirred.wait_for(&mut state, pauses.next().unwrap_or_default());
        }
        None
    }

    /// A new call starts the daemon as a command would. One that was under way when it stopped does not.
    fn must_leave_stopped(&self, state: &State) -> bool {
        let insists = self.when_away == WhenAway::Insist && !state.hurried;
        state.leave_stopped && !(insists && state.pending.values().any(|call| !call.was_sent))
    }

    fn read_until_lost(&self, stream: UnixStream) {
        let mut reader = BufReader::new(stream);
        while let Ok(incoming) = wire::read(&mut reader) {
            match incoming {
                // The daemon has no room for this connection, and trying again at once would spin.
                Incoming::Reply { id: None, .. } => std::thread::sleep(launch::PAUSE_MAX),
                Incoming::Reply { id: Some(id), result } => self.settle(CallId(id), result),
                Incoming::Notification(notification) => self.hear(notification),
            }
        }
        self.state.lock().stream = None;
    }

    fn hear(&self, notification: Notification) {
        match &notification {
            Notification::StatusRequest { .. } => self.state.lock().report_runs(),
            Notification::RunEnded { run, .. } => drop(self.state.lock().held.remove(run)),
            Notification::Stopping {} => self.state.lock().leave_stopped = true,
            _ => {}
        }
        (self.listener)(notification);
    }

    fn settle(&self, id: CallId, mut result: Result<Box<RawValue>>) {
        let mut state = self.state.lock();
        let is_stopping = state.leave_stopped;
        let Some(pending) = state.pending.get_mut(&id) else { return };
        match &result {
            Err(error) if error.kind == ErrorKind::Unavailable && is_stopping => return,
            Err(error)
                if error.kind == ErrorKind::Unavailable
                    || is_worth_settling(error, pending.tries) =>
            {
                pending.tries += 1;
                if pending.tries < TRIES {
                    return state.transmit(id);
                }
                result = Err(gave_up(&self.paths));
            }
            Ok(result) if pending.may_grant => state.hold(result),
            _ => {}
        }
        if let Some(call) = state.pending.remove(&id) {
            (call.reply)(result);
        }
    }
}
