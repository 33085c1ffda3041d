//! The real engine, with a journal in memory.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use tasklane_core::model::{Change, Process, Revision};
use tasklane_core::protocol::{Find, Get, Got, Hello, Notification, Query, Reply, TaskView};
use tasklane_core::{
    Caller, ConnectionId, Effect, Engine, Host, Input, List, Now, Result, Text, Time,
};

use crate::connection::{Connection, Incoming, Outgoing, Request};
use crate::env::Env;
use crate::runner::RunnerId;

pub const LIST: &str = "night";
/// How long a worker has to report its runs after a restart.
const GRACE: Duration = Duration::from_secs(15);

pub struct Daemon {
    engine: Engine<Ticket, Machine>,
    pub is_up: bool,
    /// When a task last changed.
    pub changed_at: Duration,
    /// Since when some task has been ready without a break.
    pub ready_since: Option<Duration>,
    journal: Vec<Revision>,
    /// How much of the journal the backup has.
    backup: Option<usize>,
    connections: Vec<Rc<Connection>>,
}

/// What came of one input, besides the messages to runners.
#[derive(Default)]
pub struct Handled {
    pub changed: BTreeSet<Text>,
    /// The reply to a command.
    pub reply: Option<Result<Reply>>,
}

struct Ticket {
    id: Option<u64>,
    connection: Rc<Connection>,
}

struct Machine {
    now: Duration,
    rng: Rng,
}

impl Daemon {
    pub fn new(env: &mut Env) -> Self {
        Self {
            engine: load(&[], env),
            is_up: true,
            changed_at: env.now,
            ready_since: None,
            journal: Vec::new(),
            backup: None,
            connections: Vec::new(),
        }
    }

    pub fn stop(&mut self, env: &mut Env) {
        self.is_up = false;
        for connection in self.connections.drain(..) {
            connection.is_broken.set(true);
            connection.push(Incoming::Lost, env);
        }
    }

    pub fn start(&mut self, env: &mut Env) {
        self.engine = load(&self.journal, env);
        self.is_up = true;
        self.ready_since = None;
        self.note_change(env.now);
    }

    pub fn back_up(&mut self) {
        self.backup = Some(self.journal.len());
    }

    pub fn has_backup(&self) -> bool {
        self.backup.is_some()
    }

    /// It takes effect at the next start.
    pub fn restore(&mut self) {
        self.journal.truncate(self.backup.expect("a backup was made"));
    }

    pub fn connect(
        &mut self,
        runner: Option<RunnerId>,
        hello: Hello,
        env: &mut Env,
    ) -> Rc<Connection> {
        let connection = Rc::new(Connection::new(env.number(), runner, hello));
        if runner.is_some() {
            self.connections.push(connection.clone());
        }
        connection
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.engine.next_deadline().filter(|_| self.is_up)
    }

    pub fn tick(&mut self, env: &mut Env) -> Handled {
        self.handle(Input::Tick, env)
    }

    pub fn receive(
        &mut self,
        connection: Rc<Connection>,
        message: Outgoing,
        env: &mut Env,
    ) -> Handled {
        let input = match message {
            Outgoing::Request { id, key, request } => {
                let caller = Ticket { id, connection };
                match *request {
                    Request::Edit(edit) => Input::Edit { caller, key, edit },
                    Request::Work(work) => Input::Work { caller, key, work },
                    Request::Query(query) => Input::Query { caller, query },
                }
            }
            Outgoing::Cancel(id) => {
                Input::Cancel { connection: ConnectionId(connection.id), id: id.into() }
            }
            Outgoing::Close => {
                self.connections.retain(|other| other.id != connection.id);
                Input::Closed(ConnectionId(connection.id))
            }
        };
        self.handle(input, env)
    }

    fn handle(&mut self, input: Input<Ticket>, env: &mut Env) -> Handled {
        self.engine.host.now = env.now;
        self.engine.handle(input);
        let mut handled = Handled::default();
        for revision in self.engine.output.revisions.drain(..) {
            handled.changed.extend(revision.changes.iter().filter_map(changed_task));
            self.journal.push(revision);
        }
        if !handled.changed.is_empty() {
            self.note_change(env.now);
        }
        for (ticket, reply) in self.engine.output.replies.drain(..) {
            match (ticket.connection.runner, ticket.id) {
                (Some(_), Some(id)) => {
                    ticket.connection.push(Incoming::Reply(id, reply.into()), env)
                }
                (None, Some(_)) => handled.reply = Some(reply),
                (_, None) => {}
            }
        }
        for effect in self.engine.output.effects.drain(..) {
            for connection in &self.connections {
                match &effect {
                    Effect::RequestStatus => connection.push(Incoming::StatusRequest, env),
                    Effect::Push(to, Notification::RunEnded { run, .. })
                        if to.0 == connection.id =>
                    {
                        connection.push(Incoming::RunEnded(run.clone()), env)
                    }
                    _ => {}
                }
            }
        }
        handled
    }

    pub fn get(&self, task: &str) -> Option<Got> {
        match self.engine.list().query(&Query::Get(Get { task: task.into(), at: None })) {
            Ok(Reply::Got(got)) => Some(got),
            _ => None,
        }
    }

    pub fn tasks(&self) -> Vec<TaskView> {
        let find = Find { limit: Some(1_000), blockers: Some(0), ..Find::default() };
        self.engine.list().find(&find).unwrap_or_default().tasks
    }

    fn note_change(&mut self, now: Duration) {
        let is_any_ready = self.engine.list().summary().ready > 0;
        self.changed_at = now;
        self.ready_since = is_any_ready.then(|| self.ready_since.unwrap_or(now));
    }

    pub fn open(&self) -> usize {
        self.engine.list().summary().describe(LIST.into()).counts.open()
    }
}

fn load(journal: &[Revision], env: &mut Env) -> Engine<Ticket, Machine> {
    let mut list = List::new(LIST.into());
    for revision in journal {
        list.replay(revision.clone());
    }
    Engine::new(list, Machine { now: env.now, rng: env.rng.fork() }, GRACE)
}

fn changed_task(change: &Change) -> Option<Text> {
    match change {
        Change::Task(task) => Some(task.spec.id.clone()),
        Change::State(id, _) => Some(id.clone()),
        _ => None,
    }
}

pub fn wall_time(now: Duration) -> Time {
    Time::from_millis(now.as_millis() as i64)
}

impl Caller for Ticket {
    fn connection(&self) -> ConnectionId {
        ConnectionId(self.connection.id)
    }

    fn hello(&self) -> &Hello {
        &self.connection.hello
    }

    fn is_request(&self, id: &Value) -> bool {
        self.id.is_some_and(|own| *id == own)
    }

    fn has_gone(&self) -> bool {
        self.connection.is_closed.get()
    }

    fn start_waiting(&mut self) {}
}

impl Host for Machine {
    fn now(&self) -> Now {
        Now { wall: wall_time(self.now), uptime: self.now }
    }

    fn random(&mut self) -> u128 {
        self.rng.u128(..)
    }

    fn process(&self, _: u32) -> Option<Process> {
        None
    }

    /// A runner leaves messages for its children, which have no lasting connection.
    fn listener(&self, _: &str, _: Option<ConnectionId>) -> Option<ConnectionId> {
        None
    }
}
