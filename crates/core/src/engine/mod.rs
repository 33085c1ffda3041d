//! A list with those who are waiting on it and working for it.
//!
//! The driver calls [`Engine::handle`], then drains [`Engine::output`]: it stores the revisions,
//! and only then sends the replies. It passes [`Input::Tick`] at [`Engine::next_deadline`].

mod claims;
mod keys;
mod liveness;
mod recovery;
mod reports;
mod steering;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use self::claims::Waiter;
use self::keys::Memo;
use self::liveness::Liveness;
use self::recovery::Recovery;
use self::steering::Deliveries;
use crate::edit::{Rewind, Transaction};
use crate::model::{Change, Process, Revision};
use crate::protocol::{Edit, Edited, Hello, Notification, Query, Reply, Work};
use crate::{Error, List, Now, Result, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionId(pub u64);

/// Where a request came from. The engine hands it back with the reply, exactly once.
pub trait Caller {
    fn connection(&self) -> ConnectionId;
    fn hello(&self) -> &Hello;
    fn is_request(&self, id: &Value) -> bool;
    /// Asked just before a waiter is given a task, as word of its going may still be on the way.
    fn has_gone(&self) -> bool;
    /// The reply will not come soon.
    fn start_waiting(&mut self);
}

/// All that the engine learns of the world, besides its inputs.
pub trait Host {
    fn now(&self) -> Now;
    fn random(&mut self) -> u128;
    /// The live process with this pid.
    fn process(&self, pid: u32) -> Option<Process>;
    /// The connection to push messages to: this one if it is given, else that of the agent.
    fn listener(&self, agent: &str, connection: Option<ConnectionId>) -> Option<ConnectionId>;
}

pub enum Input<C> {
    Edit {
        caller: C,
        key: Option<Text>,
        edit: Edit,
    },
    Work {
        caller: C,
        key: Option<Text>,
        work: Work,
    },
    Rewind {
        caller: C,
        key: Option<Text>,
        rewind: Box<Rewind>,
    },
    /// Makes this list a copy of another.
    Fork {
        caller: C,
        key: Option<Text>,
        source: Box<List>,
    },
    Query {
        caller: C,
        query: Query,
    },
    Cancel {
        connection: ConnectionId,
        id: Value,
    },
    Closed(ConnectionId),
    Exited(Process),
    Tick,
}

impl<C> Input<C> {
    pub fn into_caller(self) -> Option<C> {
        match self {
            Self::Edit { caller, .. }
            | Self::Work { caller, .. }
            | Self::Rewind { caller, .. }
            | Self::Fork { caller, .. }
            | Self::Query { caller, .. } => Some(caller),
            Self::Cancel { .. } | Self::Closed(_) | Self::Exited(_) | Self::Tick => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Pass `Input::Exited` when the process exits, or at once if it has.
    Watch(Process),
    Unwatch(Process),
    /// Send a status request to every worker, after the replies so far: one may bring it a run.
    RequestStatus,
    /// Like a reply, this waits for the revisions to be stored.
    Push(ConnectionId, Notification),
}

pub struct Output<C> {
    pub revisions: Vec<Revision>,
    pub replies: Vec<(C, Result<Reply>)>,
    pub effects: Vec<Effect>,
}

pub struct Engine<C, H> {
    pub output: Output<C>,
    pub host: H,
    list: List,
    now: Now,
    grace: Duration,
    liveness: Liveness,
    /// In order of arrival.
    waiters: BTreeMap<u64, Waiter<C>>,
    waiter_deadlines: BTreeSet<(Duration, u64)>,
    arrivals: u64,
    recoveries: Vec<Recovery<C>>,
    deliveries: Deliveries,
}

/// What is left of a transaction that was not refused.
struct Done<T> {
    value: T,
    reply: Edited,
    /// The live runs that it named, each with its task.
    speakers: Vec<(Text, Text)>,
}

impl<C: Caller, H: Host> Engine<C, H> {
    /// Takes up a stored list. Runs that lived by a connection have `grace` to report again.
    pub fn new(list: List, host: H, grace: Duration) -> Self {
        let mut engine = Self {
            output: Output { revisions: Vec::new(), replies: Vec::new(), effects: Vec::new() },
            now: host.now(),
            host,
            list: List::default(),
            grace,
            liveness: Liveness::default(),
            waiters: BTreeMap::new(),
            waiter_deadlines: BTreeSet::new(),
            arrivals: 0,
            recoveries: Vec::new(),
            deliveries: Deliveries::default(),
        };
        engine.load(list);
        engine
    }

    /// Goes on with another list under the same name, as after a rename. Waiters keep their places.
    pub fn load(&mut self, list: List) {
        self.now = self.host.now();
        let old = std::mem::replace(&mut self.list, list);
        for key in old.in_progress() {
            self.liveness.track(old.id(key), None, None, self.now, &mut self.output.effects);
        }
        for key in self.list.in_progress() {
            let (id, runs) = (self.list.id(key), self.list.runs(key));
            self.liveness.track(id, runs, None, self.now, &mut self.output.effects);
        }
        self.deliveries = Deliveries::default();
        self.recover_after_restart();
        self.settle_waiters();
    }

    pub fn list(&self) -> &List {
        &self.list
    }

    /// Whether the engine could be dropped and made again from the store with nothing lost.
    pub fn is_idle(&self) -> bool {
        self.list.running() == 0 && self.waiters.is_empty() && self.recoveries.is_empty()
    }

    /// On the clock of `Now::uptime`.
    pub fn next_deadline(&self) -> Option<Duration> {
        let waiter = self.waiter_deadlines.first().map(|&(deadline, _)| deadline);
        let recoveries = self.recoveries.iter().map(|recovery| recovery.deadline);
        recoveries.chain(waiter).chain(self.liveness.next_expiry()).min()
    }

    pub fn handle(&mut self, input: Input<C>) {
        self.now = self.host.now();
        let revision = self.list.revision();
        match input {
            Input::Edit { caller, key, edit } => self.edit(caller, key, edit),
            Input::Work { caller, key, work } => self.work(caller, key, work),
            Input::Rewind { caller, key, rewind } => {
                let memo = Memo::of_rewind(key, &rewind);
                let reply =
                    self.edit_once(&caller, memo, |transaction| transaction.rewind(&rewind));
                self.reply(caller, reply.map(|done| Reply::Edited(done.reply)));
            }
            Input::Fork { caller, key, source } => {
                let reply = self.fork(&caller, key, *source);
                self.reply(caller, reply.map(Reply::Edited));
            }
            Input::Query { caller, query } => {
                let reply = self.list.query(&query).map(|reply| self.with_progress(reply));
                self.reply(caller, reply);
            }
            Input::Cancel { connection, id } => {
                let is_named =
                    |caller: &C| caller.connection() == connection && caller.is_request(&id);
                self.end_waits(is_named);
                self.call_off_recoveries(is_named);
            }
            Input::Closed(connection) => {
                self.end_waits(|caller| caller.connection() == connection);
                self.deliveries.forget_connection(connection);
                self.interrupt(self.liveness.on_connection(connection), "its connection closed");
            }
            Input::Exited(process) => {
                self.interrupt(self.liveness.of_process(process), "its process exited");
            }
            Input::Tick => {
                self.interrupt(self.liveness.expired(self.now), "its lease ran out");
                self.time_out_waiters();
            }
        }
        self.conclude_recoveries();
        if self.list.revision() != revision {
            self.settle_waiters();
            self.push_steers();
        }
        self.list.compact();
    }

    fn work(&mut self, caller: C, key: Option<Text>, work: Work) {
        let reply = match work {
            Work::Claim(claim) => return self.claim(caller, key, claim),
            Work::Recover(recover) => return self.recover(caller, key, recover),
            Work::Heartbeat(heartbeat) => self.heartbeat(&caller, heartbeat).map(Reply::Messages),
            Work::Lifecycle(event) => self.lifecycle(&caller, key, &event).map(Reply::Applied),
            Work::TakeMessages(take) => self.take_messages(&caller, take).map(Reply::Messages),
        };
        self.reply(caller, reply);
    }

    fn fork(&mut self, caller: &C, key: Option<Text>, mut source: List) -> Result<Edited> {
        let memo = Memo::new(key, &("fork", source.name()));
        if let Some(forked) = self.recall(memo.as_ref())? {
            return Ok(forked);
        }
        source.check_exists()?;
        if self.list.exists() {
            return Err(Error::list_exists(self.list.name()));
        }
        let identity = self.new_identity();
        let by = caller.hello().agent.clone();
        let revision = source.fork(self.list.name().clone(), identity, self.now.wall, by);
        let forked = Edited { revision: revision.revision, ..Edited::default() };
        self.list = source;
        self.output.revisions.push(revision);
        self.remember(memo, 0, &forked);
        Ok(forked)
    }

    fn new_identity(&mut self) -> u64 {
        self.host.random() as u64
    }

    fn reply(&mut self, caller: C, reply: Result<Reply>) {
        self.output.replies.push((caller, reply));
    }

    /// Runs one command. Even if it is refused, the runs that it named have shown signs of life.
    fn transact<T>(
        &mut self,
        caller: Option<&C>,
        command: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<Done<T>> {
        let spare_identity = self.list.counters.identity.is_none().then(|| self.new_identity());
        let mut transaction =
            Transaction::begin(&mut self.list, self.now.wall, caller.map(Caller::hello));
        transaction.spare_identity = spare_identity;
        let result = command(&mut transaction);
        let speakers = std::mem::take(&mut transaction.speakers);
        let outcome = transaction.end(result);
        let connection = caller.and_then(worker_connection);
        let done = outcome.map(|(value, reply, revision)| {
            revision.into_iter().for_each(|revision| self.commit(revision, connection));
            (value, reply)
        });
        for (task, run) in &speakers {
            self.liveness.renew(task, run, connection, self.now);
        }
        done.map(|(value, reply)| Done { value, reply, speakers })
    }

    /// Runs that begin in this revision, and live by a connection, live by `connection`.
    fn commit(&mut self, revision: Revision, connection: Option<ConnectionId>) {
        for (id, state) in revision.changes.iter().filter_map(Change::task) {
            let runs = state.and_then(|state| state.runs.as_deref());
            for (holder, run) in self.liveness.ending(id, runs) {
                if Some(holder) != connection {
                    self.output.effects.push(run_ended(holder, &self.list, id, run));
                }
            }
            let left =
                self.liveness.track(id, runs, connection, self.now, &mut self.output.effects);
            if let Some(agent) = left {
                self.deliveries.forget_holder(&self.list, id, &agent);
            }
        }
        self.output.revisions.push(revision);
    }

    /// Progress is never stored, so the list cannot tell of it.
    fn with_progress(&self, mut reply: Reply) -> Reply {
        if let Reply::Got(got) = &mut reply {
            for (run, progress) in
                got.runs.iter_mut().zip(self.liveness.progress(&got.task.spec.id))
            {
                run.progress = progress;
            }
        }
        reply
    }
}

fn run_ended(holder: ConnectionId, list: &List, task: &str, run: &Text) -> Effect {
    let (list, task, run) = (list.name().clone(), task.into(), run.clone());
    Effect::Push(holder, Notification::RunEnded { list, task, run })
}

fn worker_connection(caller: &impl Caller) -> Option<ConnectionId> {
    caller.hello().worker.then(|| caller.connection())
}

/// The instant `millis` from now.
fn deadline(now: Now, millis: u64) -> Duration {
    now.uptime + Duration::from_millis(millis)
}
