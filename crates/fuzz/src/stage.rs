//! An engine, and as little of a daemon as it takes to bring it lines and to send its replies.

use std::time::Duration;

use serde_json::{Value, json};
use tasklane_core::history::last_edit;
use tasklane_core::model::{Process, Revision};
use tasklane_core::protocol::{
    Control, Frame, Hello, Page, Query, Reply, Request, Stored, TaskView, WireError,
};
use tasklane_core::{
    Caller, ConnectionId, Engine, Error, Host, Input, List, Now, Result, Rewind, Text, Time,
};

const GRACE: Duration = Duration::from_secs(15);
/// Two of these outlast a key.
const PASS_MAX: Duration = Duration::from_secs(13 * 60 * 60);
pub const PROCESS: Process = Process { pid: 1, start: 0, boot: 0 };

pub struct Stage {
    engine: Engine<Ticket, World>,
    pub journal: Vec<Revision>,
    pub unanswered: usize,
    hello: Hello,
    connection: ConnectionId,
}

pub struct Ticket {
    id: String,
    connection: ConnectionId,
    hello: Hello,
}

#[derive(Clone, Default)]
struct World {
    now: Now,
    randoms: u128,
}

impl Stage {
    pub fn new(list: List) -> Self {
        let (engine, hello) = (Engine::new(list, World::default(), GRACE), Hello::default());
        Self { engine, journal: Vec::new(), unanswered: 0, hello, connection: ConnectionId(0) }
    }

    pub fn list(&self) -> &List {
        self.engine.list()
    }

    /// Returns the last reply that came of the line, if it was for the engine.
    pub fn receive(&mut self, line: &[u8]) -> Option<Result<Reply>> {
        let input = Frame::parse(line).map_err(|(_, error)| error).and_then(|frame| {
            let (envelope, request) = frame.request()?;
            let id = frame.id.map(ToString::to_string).unwrap_or_default();
            let caller = Ticket { id, connection: self.connection, hello: self.hello.clone() };
            Ok(self.route(caller, envelope.key, request))
        });
        match input {
            Ok(input) => self.handle(input?),
            Err(error) => Some(sent(Err(error))),
        }
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Reply> {
        let line = json!({ "method": method, "params": params }).to_string();
        self.receive(line.as_bytes()).expect("the request is answered at once")
    }

    fn route(
        &mut self,
        caller: Ticket,
        key: Option<Text>,
        request: Request,
    ) -> Option<Input<Ticket>> {
        let rewind =
            |caller, key, rewind: Rewind| Input::Rewind { caller, key, rewind: rewind.into() };
        let input = match request {
            Request::Edit(edit) => Input::Edit { caller, key, edit },
            Request::Work(work) => Input::Work { caller, key, work },
            Request::Query(query) => Input::Query { caller, query },
            Request::Stored(Stored::Restore(restore)) => {
                rewind(caller, key, Rewind::Restore { past: self.at(restore.at)?, restore })
            }
            Request::Stored(Stored::Undo(undo)) => {
                let newest_first = self.journal.iter().rev().cloned().map(Ok::<_, Error>);
                let edit = last_edit(undo.agent.as_deref(), newest_first).ok()??;
                rewind(caller, key, Rewind::Undo { before: self.at(edit.revision - 1)?, edit })
            }
            // The script goes on in the fork.
            Request::Stored(Stored::Fork(fork)) => {
                let source = self.at(fork.at.unwrap_or(self.list().revision()))?.into();
                self.journal.clear();
                self.engine.load(List::new("fork".into()));
                Input::Fork { caller, key, source }
            }
            Request::Control(Control::Cancel(cancel)) => {
                return Some(Input::Cancel { connection: self.connection, id: cancel.id });
            }
            // Each opens a connection of its own.
            Request::Control(Control::Hello(hello)) if hello.check().is_ok() => {
                (self.hello, self.connection) = (hello, ConnectionId(self.connection.0 + 1));
                return None;
            }
            Request::Control(_) | Request::Stored(_) => return None,
        };
        self.unanswered += 1;
        Some(input)
    }

    pub fn handle(&mut self, input: Input<Ticket>) -> Option<Result<Reply>> {
        self.engine.handle(input);
        let output = &mut self.engine.output;
        for revision in output.revisions.drain(..) {
            serde_json::to_vec(&revision.event(&"list".into(), None)).expect("an event is JSON");
            self.journal.push(revision);
        }
        output.effects.clear();
        self.unanswered -= output.replies.len();
        output.replies.drain(..).fold(None, |_, (_, reply)| Some(sent(reply)))
    }

    /// Moves the clock to the next deadline.
    pub fn pass(&mut self) {
        let now = self.engine.host.now.uptime;
        let uptime =
            self.engine.next_deadline().unwrap_or(Duration::MAX).clamp(now, now + PASS_MAX);
        self.engine.host.now = Now { uptime, wall: Time::from_millis(uptime.as_millis() as i64) };
        self.handle(Input::Tick);
    }

    /// Closes every connection, and calls off the recoveries, which outlast theirs.
    pub fn close(&mut self) {
        for connection in (0..=self.connection.0).map(ConnectionId) {
            self.handle(Input::Closed(connection));
            self.handle(Input::Cancel { connection, id: "*".into() });
        }
    }

    /// Keeps only what was stored.
    pub fn restart(&mut self) {
        let list = self.at(self.list().revision()).expect("the present is in the journal");
        self.engine = Engine::new(list, self.engine.host.clone(), GRACE);
        self.unanswered = 0;
    }

    /// Replayed from the journal. No list that an engine made may be taken for a damaged one.
    pub fn at(&self, revision: u64) -> Option<List> {
        let mut list = List::new("list".into());
        self.journal.get(..revision as usize)?.iter().for_each(|entry| list.replay(entry.clone()));
        assert_eq!(list.find_damage(), None);
        Some(list)
    }
}

/// The first thousand, as a client sees them.
pub fn tasks(list: &List) -> Vec<TaskView> {
    let query = json!({ "method": "task.list", "params": { "limit": 1000 } });
    match list.query(&serde_json::from_value::<Query>(query).unwrap()) {
        Ok(Reply::Page(Page { tasks, .. })) => tasks,
        _ => Vec::new(),
    }
}

fn sent(reply: Result<Reply>) -> Result<Reply> {
    let line = match &reply {
        Ok(reply) => serde_json::to_vec(reply),
        Err(error) => serde_json::to_vec(&WireError::from(error.clone())),
    };
    assert!(!line.expect("a reply is JSON").contains(&b'\n'));
    reply
}

impl Caller for Ticket {
    fn connection(&self) -> ConnectionId {
        self.connection
    }

    fn hello(&self) -> &Hello {
        &self.hello
    }

    fn is_request(&self, id: &Value) -> bool {
        id == "*" || serde_json::from_str::<Value>(&self.id).is_ok_and(|own| own == *id)
    }

    fn has_gone(&self) -> bool {
        false
    }

    fn start_waiting(&mut self) {}
}

impl Host for World {
    fn now(&self) -> Now {
        self.now
    }

    fn random(&mut self) -> u128 {
        // The list's identity takes 0, so that the seeds can name their runs from 1.
        self.randoms += 1;
        self.randoms - 1
    }

    fn process(&self, pid: u32) -> Option<Process> {
        (pid == PROCESS.pid).then_some(PROCESS)
    }

    fn listener(&self, _: &str, connection: Option<ConnectionId>) -> Option<ConnectionId> {
        connection
    }
}
