//! A model of the client's `Session`. After a restart it reports its runs, and repeats its calls.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tasklane_core::protocol::{Claimed, Edited, Hello, Lifecycle, Reply, Work};
use tasklane_core::{Error, ErrorKind, Result, Text};
use tasklane_runner::coordinator::{self, AttemptId};

use crate::connection::{Connection, Incoming, Outgoing, Request};
use crate::daemon::{Daemon, wall_time};
use crate::env::{Env, Event};
use crate::runner::RunnerId;

const RECONNECT: Duration = Duration::from_secs(1);
/// It outlasts the daemon's grace, so the runner's tasks are taken from it.
const SLOW_RECONNECT: Duration = Duration::from_secs(40);

pub struct Session {
    runner: RunnerId,
    name: Text,
    connection: Option<Rc<Connection>>,
    /// `None` while it has no connection.
    pub connected_at: Option<Duration>,
    is_connecting: bool,
    is_hurried: bool,
    pending: BTreeMap<u64, Call>,
    pub held: BTreeMap<Text, Lifecycle>,
}

struct Call {
    purpose: Purpose,
    key: Option<Text>,
    request: Box<Request>,
    is_cancelled: bool,
}

/// Which event the reply becomes.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    Claim,
    Find,
    Get(AttemptId),
    End(AttemptId),
    Refund(Text),
    Acknowledge,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Unique,
    None,
}

impl Session {
    pub fn new(runner: RunnerId, name: Text) -> Self {
        Self {
            runner,
            name,
            connection: None,
            connected_at: None,
            is_connecting: false,
            is_hurried: false,
            pending: BTreeMap::new(),
            held: BTreeMap::new(),
        }
    }

    pub fn pending(&self) -> impl Iterator<Item = &Purpose> {
        self.pending.values().map(|call| &call.purpose)
    }

    pub fn call(&mut self, purpose: Purpose, key: Key, request: Request, env: &mut Env) {
        let id = env.number();
        let key = (key == Key::Unique).then(|| format!("key-{id}").into());
        self.pending
            .insert(id, Call { purpose, key, request: request.into(), is_cancelled: false });
        self.transmit(id, env);
        if self.connection.is_none() && !self.is_connecting {
            self.connect_within(RECONNECT, env);
        }
    }

    pub fn cancel_claim(&mut self, env: &mut Env) {
        let claim = self.pending.iter_mut().find(|(_, call)| call.purpose == Purpose::Claim);
        if let Some((&id, call)) = claim {
            call.is_cancelled = true;
            self.write(Outgoing::Cancel(id), env);
        }
    }

    pub fn hurry(&mut self, env: &mut Env) {
        self.is_hurried = true;
        for &id in self.pending.keys() {
            self.write(Outgoing::Cancel(id), env);
        }
        self.connect_within(RECONNECT, env);
    }

    pub fn close(&self, env: &mut Env) {
        if let Some(connection) = &self.connection {
            connection.is_closed.set(true);
            connection.send(Outgoing::Close, env);
        }
    }

    /// Returns the failures of the calls that may not wait for the daemon.
    pub fn connect(&mut self, daemon: &mut Daemon, env: &mut Env) -> Vec<coordinator::Event> {
        self.is_connecting = false;
        if self.connection.is_some() || (self.pending.is_empty() && self.held.is_empty()) {
            return Vec::new();
        }
        if !daemon.is_up {
            self.connect_within(if self.is_hurried { RECONNECT } else { 5 * RECONNECT }, env);
            return if self.is_hurried { self.fail_calls() } else { Vec::new() };
        }
        let agent = Some(self.name.clone());
        let hello = Hello { agent, worker: true, ignore_messages: true, ..Hello::default() };
        self.connection = Some(daemon.connect(Some(self.runner), hello, env));
        self.connected_at = Some(env.now);
        self.report_runs(env);
        for &id in self.pending.keys() {
            if self.pending[&id].key.is_some() {
                env.count("connection: call with a key sent on a new connection");
            }
            self.transmit(id, env);
        }
        Vec::new()
    }

    pub fn receive(&mut self, message: Incoming, env: &mut Env) -> Option<coordinator::Event> {
        match message {
            Incoming::Reply(id, reply) => {
                let call = self.pending.remove(&id).expect("a call is answered once");
                match &*reply {
                    Ok(Reply::Claimed(claimed)) => self.hold(claimed, env),
                    Ok(Reply::Edited(Edited { next: Some(claimed), .. })) => {
                        self.hold(claimed, env)
                    }
                    _ => {}
                }
                return event_of(call.purpose, *reply);
            }
            Incoming::RunEnded(run) => {
                self.held.remove(&run);
                return Some(coordinator::Event::RunEnded(run));
            }
            Incoming::StatusRequest => self.report_runs(env),
            Incoming::Lost => {
                self.connection = None;
                self.connected_at = None;
                let is_slow = !self.is_hurried && env.chance(0.2);
                self.connect_within(if is_slow { SLOW_RECONNECT } else { RECONNECT }, env);
            }
        }
        None
    }

    fn connect_within(&mut self, longest: Duration, env: &mut Env) {
        self.is_connecting = true;
        env.within(longest, Event::Connect(self.runner));
    }

    fn write(&self, message: Outgoing, env: &mut Env) {
        if let Some(connection) = &self.connection {
            connection.send(message, env);
        }
    }

    fn transmit(&self, id: u64, env: &mut Env) {
        let Call { key, request, is_cancelled, .. } = &self.pending[&id];
        self.write(
            Outgoing::Request { id: Some(id), key: key.clone(), request: request.clone() },
            env,
        );
        if self.is_hurried || *is_cancelled {
            self.write(Outgoing::Cancel(id), env);
        }
    }

    fn report_runs(&self, env: &mut Env) {
        for event in self.held.values() {
            let request = Request::Work(Work::Lifecycle(event.clone())).into();
            self.write(Outgoing::Request { id: None, key: None, request }, env);
        }
    }

    fn fail_calls(&mut self) -> Vec<coordinator::Event> {
        let error = Error::new(ErrorKind::Unavailable, "the daemon has been stopped", "Start it.");
        let calls = std::mem::take(&mut self.pending).into_values();
        calls.filter_map(|call| event_of(call.purpose, Err(error.clone()))).collect()
    }

    fn hold(&mut self, claimed: &Claimed, env: &Env) {
        let Some(task) = &claimed.task else { return };
        let metadata = serde_json::json!(claimed.metadata);
        for run in claimed.run.iter().chain(&claimed.delegated_run) {
            let event = Lifecycle {
                version: 2.into(),
                event_id: run.clone(),
                run_id: run.clone(),
                agent_id: task.state.owner.clone().unwrap_or_default(),
                timestamp: wall_time(env.now),
                metadata: metadata.as_object().cloned().unwrap_or_default(),
                ..Lifecycle::default()
            };
            self.held.insert(run.clone(), event);
        }
    }
}

fn event_of(purpose: Purpose, reply: Result<Reply>) -> Option<coordinator::Event> {
    use coordinator::Event::{Claimed, Ended, Found, Got, Refunded};
    Some(match (purpose, reply) {
        (Purpose::Acknowledge, _) => return None,
        (Purpose::Claim, Ok(Reply::Claimed(claimed))) => Claimed(Ok(claimed)),
        (Purpose::Claim, Err(error)) => Claimed(Err(error)),
        (Purpose::Find, Ok(Reply::Page(page))) => Found(Ok(page)),
        (Purpose::Find, Err(error)) => Found(Err(error)),
        (Purpose::Get(id), Ok(Reply::Got(got))) => Got(id, Ok(got)),
        (Purpose::Get(id), Err(error)) => Got(id, Err(error)),
        (Purpose::End(id), Ok(Reply::Edited(edited))) => Ended(id, Ok(edited)),
        (Purpose::End(id), Err(error)) => Ended(id, Err(error)),
        (Purpose::Refund(task), Ok(Reply::Edited(edited))) => Refunded(task, Ok(edited)),
        (Purpose::Refund(task), Err(error)) => Refunded(task, Err(error)),
        (purpose, Ok(reply)) => unreachable!("{reply:?} does not answer {purpose:?}"),
    })
}
