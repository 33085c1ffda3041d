//! An engine with a clock, processes and connections that the test controls.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tasklane_core::history::last_edit;
use tasklane_core::model::{Process, Revision};
use tasklane_core::protocol::{Frame, Hello, Request, Stored};
use tasklane_core::{
    Caller, ConnectionId, Effect, Engine, Error, Host, Input, List, Now, Rewind, Time,
};

pub const GRACE_MS: u64 = 15_000;
/// A connection that never says `hello`.
pub const PLAIN: u64 = 0;

/// Sends a request on the plain connection, and returns its result.
#[macro_export]
macro_rules! ok {
    ($sim:expr, $method:expr, $($params:tt)+) => {
        $sim.call($crate::sim::PLAIN, $method, serde_json::json!($($params)+)).unwrap()
    };
}

/// Sends a request that must be refused with this kind and change nothing. Returns the error.
#[macro_export]
macro_rules! refused {
    ($sim:expr, $kind:ident, $method:expr, $($params:tt)+) => {{
        let (revision, tasks) = ($sim.revision(), $sim.tasks());
        let error = $sim.call($crate::sim::PLAIN, $method, serde_json::json!($($params)+)).unwrap_err();
        assert_eq!(error.kind, tasklane_core::ErrorKind::$kind, "{error}");
        assert_eq!(($sim.revision(), $sim.tasks()), (revision, tasks));
        error
    }};
}

pub struct Ticket {
    id: u64,
    connection: u64,
    hello: Hello,
    gone: Rc<Cell<bool>>,
}

#[derive(Clone, Default)]
pub struct World {
    pub now: Now,
    pub processes: BTreeSet<u32>,
    connections: BTreeMap<u64, (Hello, Rc<Cell<bool>>)>,
    randoms: u128,
}

pub struct Sim {
    pub engine: Engine<Ticket, World>,
    pub journal: Vec<Revision>,
    pub effects: Vec<Effect>,
    replies: BTreeMap<u64, Result<Value, Error>>,
    requests: u64,
}

impl Caller for Ticket {
    fn connection(&self) -> ConnectionId {
        ConnectionId(self.connection)
    }

    fn hello(&self) -> &Hello {
        &self.hello
    }

    fn is_request(&self, id: &Value) -> bool {
        *id == self.id
    }

    fn has_gone(&self) -> bool {
        self.gone.get()
    }

    fn start_waiting(&mut self) {}
}

impl Host for World {
    fn now(&self) -> Now {
        self.now
    }

    fn random(&mut self) -> u128 {
        self.randoms += 1;
        self.randoms
    }

    fn process(&self, pid: u32) -> Option<Process> {
        self.processes.contains(&pid).then_some(Process { pid, start: 0, boot: 0 })
    }

    fn listener(&self, agent: &str, connection: Option<ConnectionId>) -> Option<ConnectionId> {
        let is_named = |hello: &Hello| hello.worker && hello.agent.as_deref() == Some(agent);
        let named = self.connections.iter().find(|(_, (hello, _))| is_named(hello));
        let found = connection.or(named.map(|(&id, _)| ConnectionId(id)))?;
        let hello = self.connections.get(&found.0);
        hello.is_none_or(|(hello, _)| !hello.ignore_messages).then_some(found)
    }
}

impl Sim {
    pub fn new() -> Self {
        let engine = Engine::new(
            List::new("list".into()),
            World::default(),
            Duration::from_millis(GRACE_MS),
        );
        Self {
            engine,
            journal: Vec::new(),
            effects: Vec::new(),
            replies: BTreeMap::new(),
            requests: 0,
        }
    }

    /// With tasks written as `"b:a,c"`: an id, which is the title too, and its dependencies.
    pub fn of(tasks: &[&str]) -> Self {
        let task = |text: &&str| {
            let (id, after) = text.split_once(':').unwrap_or((text, ""));
            json!({ "id": id, "title": id, "depends_on": after.split_terminator(',').collect::<Vec<_>>() })
        };
        Self::with(tasks.iter().map(task).collect())
    }

    /// A task without a title is called by its id.
    pub fn with(tasks: Value) -> Self {
        let mut sim = Self::new();
        sim.add(tasks);
        sim
    }

    pub fn add(&mut self, mut tasks: Value) -> Value {
        for task in
            tasks.as_array_mut().unwrap().iter_mut().filter(|task| task.get("title").is_none())
        {
            task["title"] = task["id"].clone();
        }
        ok!(self, "task.add", { "tasks": tasks })
    }

    pub fn connect(&mut self, agent: &str, worker: bool) -> u64 {
        self.hello(json!({ "agent": agent, "worker": worker }))
    }

    pub fn hello(&mut self, hello: Value) -> u64 {
        self.requests += 1;
        let hello: Hello = serde_json::from_value(hello).unwrap();
        self.engine.host.connections.insert(self.requests, (hello, Rc::default()));
        self.requests
    }

    /// The client is gone, but the engine has not been told yet.
    pub fn vanish(&mut self, connection: u64) {
        self.engine
            .host
            .connections
            .remove(&connection)
            .into_iter()
            .for_each(|(_, gone)| gone.set(true));
    }

    pub fn close(&mut self, connection: u64) {
        self.vanish(connection);
        self.input(Input::Closed(ConnectionId(connection)));
    }

    pub fn kill(&mut self, pid: u32) {
        let process = self.engine.host.process(pid).unwrap();
        self.engine.host.processes.remove(&pid);
        self.input(Input::Exited(process));
    }

    /// Moves the clock on, stopping at each deadline on the way.
    pub fn pass(&mut self, millis: u64) {
        let end = self.engine.host.now.uptime + Duration::from_millis(millis);
        loop {
            let next = self.engine.next_deadline().filter(|&deadline| deadline <= end);
            let uptime = next.unwrap_or(end);
            self.engine.host.now =
                Now { uptime, wall: Time::from_millis(uptime.as_millis() as i64) };
            let Some(_) = next else { return };
            self.input(Input::Tick);
        }
    }

    /// Keeps only what was stored.
    pub fn restart(&mut self) {
        let world = World { connections: BTreeMap::new(), ..self.engine.host.clone() };
        self.engine = Engine::new(self.at(self.revision()), world, Duration::from_millis(GRACE_MS));
        self.collect();
    }

    /// Replayed from the journal.
    pub fn at(&self, revision: u64) -> List {
        let mut list = List::new("list".into());
        self.journal[..revision as usize].iter().for_each(|revision| list.replay(revision.clone()));
        list
    }

    pub fn input(&mut self, input: Input<Ticket>) {
        self.engine.handle(input);
        self.collect();
    }

    fn collect(&mut self) {
        let output = &mut self.engine.output;
        self.journal.append(&mut output.revisions);
        self.effects.append(&mut output.effects);
        for (ticket, reply) in output.replies.drain(..) {
            assert!(self.replies.insert(ticket.id, reply.map(|reply| json!(reply))).is_none());
        }
        assert_eq!(self.journal.len() as u64, self.revision());
    }

    pub fn ticket(&mut self, connection: u64) -> Ticket {
        self.requests += 1;
        let (hello, gone) =
            self.engine.host.connections.get(&connection).cloned().unwrap_or_default();
        Ticket { id: self.requests, connection, hello, gone }
    }

    /// Returns the request's id, under which its reply can be collected.
    pub fn send(&mut self, connection: u64, method: &str, params: Value) -> u64 {
        let caller = self.ticket(connection);
        let (id, line) = (caller.id, json!({ "method": method, "params": params }).to_string());
        let (key, request) = match Frame::parse(line.as_bytes()).ok().unwrap().request() {
            Ok((envelope, request)) => (envelope.key, request),
            Err(error) => {
                self.replies.insert(id, Err(error));
                return id;
            }
        };
        let rewind =
            |caller, key, rewind: Rewind| Input::Rewind { caller, key, rewind: rewind.into() };
        self.input(match request {
            Request::Edit(edit) => Input::Edit { caller, key, edit },
            Request::Work(work) => Input::Work { caller, key, work },
            Request::Query(query) => Input::Query { caller, query },
            Request::Stored(Stored::Restore(restore)) => {
                rewind(caller, key, Rewind::Restore { past: self.at(restore.at), restore })
            }
            Request::Stored(Stored::Undo(_)) => {
                let newest_first = self.journal.iter().rev().cloned().map(Ok::<_, Error>);
                let edit = last_edit(caller.hello.agent.as_deref(), newest_first).unwrap();
                let undo =
                    edit.map(|edit| Rewind::Undo { before: self.at(edit.revision - 1), edit });
                rewind(caller, key, undo.unwrap_or(Rewind::NothingToUndo))
            }
            other => panic!("{other:?} is not for an engine"),
        });
        id
    }

    /// `None` while the request is waiting.
    pub fn reply(&mut self, request: u64) -> Option<Value> {
        self.replies.remove(&request).map(Result::unwrap)
    }

    pub fn call(&mut self, connection: u64, method: &str, params: Value) -> Result<Value, Error> {
        let request = self.send(connection, method, params);
        self.replies.remove(&request).expect("the request does not wait")
    }

    pub fn revision(&self) -> u64 {
        self.engine.list().revision()
    }

    pub fn tasks(&self) -> Vec<Value> {
        tasks_of(self.engine.list())
    }

    pub fn task(&mut self, id: &str) -> Value {
        ok!(self, "task.get", { "task": id })["task"].take()
    }

    /// All that `task.get` says.
    pub fn got(&mut self, id: &str) -> Value {
        ok!(self, "task.get", { "task": id })
    }

    /// Claims a task as a runner does, and returns the claimant's run and the child's.
    pub fn delegate(&mut self, id: &str) -> (Value, Value) {
        let runner = self.connect("slot", true);
        let claim = json!({ "task": id, "verify": true, "delegate": true });
        let mut claimed = self.call(runner, "task.claim", claim).unwrap();
        (claimed["run"].take(), claimed["delegated_run"].take())
    }

    pub fn status(&mut self, id: &str) -> Value {
        self.task(id)["status"].take()
    }

    pub fn ids(&self) -> String {
        ids(&self.tasks())
    }

    pub fn ready(&mut self) -> String {
        ids(ok!(self, "task.list", { "ready": true })["tasks"].as_array().unwrap())
    }

    pub fn blockers(&mut self, id: &str) -> String {
        ids(self.task(id)["blocked_by"].as_array().unwrap())
    }

    /// Claims a named task, and returns the run.
    pub fn claim(&mut self, id: &str) -> Value {
        ok!(self, "task.claim", { "agent": "w", "task": id })["run"].take()
    }

    /// The id of the task that an ordinary claim gets, or else its outcome.
    pub fn next(&mut self) -> Value {
        self.next_with(json!({}))
    }

    pub fn next_with(&mut self, mut params: Value) -> Value {
        params["agent"] = "w".into();
        got(&ok!(self, "task.claim", params))
    }

    /// Completes a task, whoever has it.
    pub fn finish(&mut self, id: &str) -> Value {
        ok!(self, "task.complete", { "task": id, "force": true })
    }

    /// Sends a lifecycle event for the task's present attempt, and says whether it was applied.
    pub fn event(
        &mut self,
        connection: u64,
        task: &str,
        (agent, run): (&str, &Value),
        status: &str,
    ) -> bool {
        self.pass(1);
        let attempt = self.task(task)["attempt"].to_string();
        let event = json!({
            "version": 2, "eventId": "same", "runId": run, "agentId": agent, "parentSessionId": "p",
            "status": status, "timestamp": self.engine.host.now.wall,
            "metadata": { "pi.todo/list-id": "list", "pi.todo/task-id": task, "tasklane/attempt": attempt },
        });
        self.call(connection, "agent.lifecycle", event).unwrap()["applied"] == true
    }
}

/// Every task, as a client would see it.
pub fn tasks_of(list: &List) -> Vec<Value> {
    let query =
        serde_json::from_value(json!({ "method": "task.list", "params": { "limit": 1000 } }));
    let page = list.query(&query.unwrap()).map(|page| json!(page));
    page.map_or(Vec::new(), |page| page["tasks"].as_array().unwrap().clone())
}

pub fn ids(tasks: &[Value]) -> String {
    tasks.iter().map(|task| task["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The id of the task in a claim's reply, or else its outcome.
pub fn got(claimed: &Value) -> Value {
    claimed.pointer("/task/id").unwrap_or(&claimed["outcome"]).clone()
}

/// One field of each entry of an array, which may have been left out as empty.
pub fn column(entries: &Value, field: &str) -> Value {
    entries.as_array().into_iter().flatten().map(|entry| entry[field].clone()).collect()
}
