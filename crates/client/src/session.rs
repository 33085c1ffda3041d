//! A worker's connection, shared by its threads.
//!
//! One thread reads. When the daemon goes away it reconnects, reports the runs that are held, and
//! sends again whatever was not answered.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tasklane_core::protocol::{Cancel, Envelope, Hello, Lifecycle, Method, Notification};
use tasklane_core::{Error, ErrorKind, Result, Text};

use crate::connection::{TRIES, gave_up, reach};
use crate::wire::{self, Incoming};
use crate::{Paths, launch};

/// The runs that it holds end when it is dropped.
pub struct Session(Arc<Shared>);

struct Shared {
    paths: Paths,
    hello: Hello,
    state: Mutex<State>,
}

struct State {
    stream: UnixStream,
    last_id: u64,
    pending: BTreeMap<u64, Pending>,
    /// For each run, the event that says that it is running.
    held: HashMap<Text, Lifecycle>,
    /// The session is winding down: nothing waits, neither for a task nor for the daemon.
    hurried: bool,
    /// Why there will be no more replies.
    ended: Option<Error>,
}

struct Pending {
    lines: String,
    tries: usize,
    reply: SyncSender<Result<Box<RawValue>>>,
}

impl Session {
    pub fn open(paths: Paths, hello: Hello) -> Result<Self> {
        hello.check()?;
        let stream = launch::connect_or_start(&paths)?;
        let (pending, held) = Default::default();
        let state = State { stream, last_id: 0, pending, held, hurried: false, ended: None };
        let shared =
            Arc::new(Shared { paths, hello: Hello { worker: true, ..hello }, state: state.into() });
        shared.greet(&mut shared.state.lock());
        let reader = shared.clone();
        std::thread::spawn(move || reader.read_all());
        Ok(Self(shared))
    }

    /// The request may be sent more than once, so a change needs a key or a run.
    /// A run that the reply grants is held from then on, until [`Session::let_go`].
    pub fn call<M: Method>(&self, envelope: &Envelope, params: &M) -> Result<M::Reply> {
        let (reply, result) = sync_channel(1);
        let mut state = self.0.state.lock();
        state.ended.clone().map_or(Ok(()), Err)?;
        state.last_id += 1;
        let id = state.last_id;
        state.pending.insert(
            id,
            Pending { lines: wire::request(Some(id), envelope, params), tries: 0, reply },
        );
        state.transmit(id);
        drop(state);
        wire::decode(&result.recv().unwrap_or_else(|_| Err(closed()))?)
    }

    /// Ends every wait, now and from now on.
    pub fn hurry(&self) {
        let mut state = self.0.state.lock();
        state.hurried = true;
        state.pending.keys().for_each(|&id| state.notify(&Cancel { id: id.into() }));
    }

    pub fn let_go(&self, run: &str) {
        self.0.state.lock().held.remove(run);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.hurried, state.ended) = (true, Some(closed()));
        _ = state.stream.shutdown(Shutdown::Both);
    }
}

impl State {
    /// A failed write is the reader's to find out about.
    fn write(&self, lines: &str) {
        _ = (&self.stream).write_all(lines.as_bytes());
    }

    fn notify(&self, params: &impl Method) {
        self.write(&wire::request(None, &Envelope::default(), params));
    }

    fn transmit(&self, id: u64) {
        self.write(&self.pending[&id].lines);
        if self.hurried {
            self.notify(&Cancel { id: id.into() });
        }
    }

    fn report_runs(&self) {
        self.held.values().for_each(|event| self.notify(event));
    }

    /// Done before the caller hears of the run, so that no restart can fall in between.
    fn hold(&mut self, result: &RawValue) {
        #[derive(Deserialize)]
        struct Grant {
            run: Option<Text>,
            task: Option<Owned>,
            #[serde(default)]
            metadata: Map<String, Value>,
            next: Option<Box<Grant>>,
        }

        #[derive(Deserialize)]
        struct Owned {
            owner: Option<Text>,
        }

        let grant = serde_json::from_str::<Grant>(result.get()).ok();
        let grant = grant.map(|mut grant| grant.next.take().map_or(grant, |next| *next));
        if let Some(Grant {
            run: Some(run),
            task: Some(Owned { owner: Some(agent_id) }),
            metadata,
            ..
        }) = grant
        {
            let (version, timestamp) = (2.into(), SystemTime::now().into());
            let (event_id, run_id) = (run.clone(), run.clone());
            let event = Lifecycle {
                version,
                event_id,
                run_id,
                agent_id,
                timestamp,
                metadata,
                ..Lifecycle::default()
            };
            self.held.insert(run, event);
        }
    }
}

impl Shared {
    fn greet(&self, state: &mut State) {
        state.notify(&self.hello);
        state.report_runs();
        state.pending.keys().for_each(|&id| state.transmit(id));
    }

    fn read_all(&self) {
        let error = loop {
            let was_stopped = self.read_until_lost();
            if let Some(error) = self.state.lock().ended.clone() {
                break error;
            }
            match reach(&self.paths, was_stopped, || !self.state.lock().hurried) {
                Ok(stream) => {
                    let mut state = self.state.lock();
                    if let Some(error) = state.ended.clone() {
                        break error;
                    }
                    state.stream = stream;
                    self.greet(&mut state);
                }
                Err(error) => break error,
            }
        };
        let mut state = self.state.lock();
        std::mem::take(&mut state.pending)
            .into_values()
            .for_each(|call| _ = call.reply.send(Err(error.clone())));
        state.ended = Some(error);
    }

    /// Says whether the daemon was stopped on purpose.
    fn read_until_lost(&self) -> bool {
        let Ok(stream) = self.state.lock().stream.try_clone() else { return false };
        let (mut reader, mut was_stopped) = (BufReader::new(stream), false);
        while let Ok(incoming) = wire::read(&mut reader) {
            match incoming {
                Incoming::Reply { id: Some(id), result } => self.settle(id, result, was_stopped),
                Incoming::Notification(Notification::StatusRequest { .. }) => {
                    self.state.lock().report_runs()
                }
                Incoming::Notification(Notification::Stopping {}) => was_stopped = true,
                _ => {}
            }
        }
        was_stopped
    }

    fn settle(&self, id: u64, mut result: Result<Box<RawValue>>, is_stopping: bool) {
        let mut state = self.state.lock();
        let Some(pending) = state.pending.get_mut(&id) else { return };
        match &result {
            Err(error) if error.kind == ErrorKind::Unavailable && is_stopping => return,
            Err(error) if error.kind == ErrorKind::Unavailable => {
                pending.tries += 1;
                if pending.tries < TRIES {
                    return state.transmit(id);
                }
                result = Err(gave_up(&self.paths));
            }
            Err(_) => {}
            Ok(result) => state.hold(result),
        }
        state.pending.remove(&id).into_iter().for_each(|call| _ = call.reply.send(result.clone()));
    }
}

fn closed() -> Error {
    crate::unavailable("the session has ended", "Open another.")
}
