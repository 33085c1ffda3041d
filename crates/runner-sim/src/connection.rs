//! A socket to the daemon. It delays messages, and keeps their order.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tasklane_core::protocol::{Edit, Hello, Query, Reply, Work};
use tasklane_core::{Result, Text};

use crate::env::{Env, Event};
use crate::runner::RunnerId;

/// The longest that a message takes.
pub const DELAY: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Connection {
    pub id: u64,
    /// `None` for a command that makes one call, which is answered at once.
    pub runner: Option<RunnerId>,
    pub hello: Hello,
    /// The daemon has gone, and with it whatever was on its way.
    pub is_broken: Cell<bool>,
    /// The client has gone. What it sent still arrives.
    pub is_closed: Cell<bool>,
    last_request_at: Cell<Duration>,
    last_reply_at: Cell<Duration>,
}

#[derive(Clone, Debug)]
pub enum Request {
    Edit(Edit),
    Work(Work),
    Query(Query),
}

pub enum Outgoing {
    Request { id: Option<u64>, key: Option<Text>, request: Box<Request> },
    Cancel(u64),
    Close,
}

pub enum Incoming {
    Reply(u64, Box<Result<Reply>>),
    RunEnded(Text),
    StatusRequest,
    Lost,
}

impl Connection {
    pub fn new(id: u64, runner: Option<RunnerId>, hello: Hello) -> Self {
        Self { id, runner, hello, ..Self::default() }
    }

    pub fn send(self: &Rc<Self>, message: Outgoing, env: &mut Env) {
        let at = next_arrival(&self.last_request_at, env);
        env.at(at, Event::ToDaemon(self.clone(), message.into()));
    }

    pub fn push(self: &Rc<Self>, message: Incoming, env: &mut Env) {
        let at = next_arrival(&self.last_reply_at, env);
        env.at(at, Event::ToRunner(self.clone(), message.into()));
    }
}

fn next_arrival(last: &Cell<Duration>, env: &mut Env) -> Duration {
    last.set(last.get().max(env.now + env.up_to(DELAY)));
    last.get()
}
