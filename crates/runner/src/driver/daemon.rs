//! The runner's connection to the daemon. No call blocks: each answer comes back as an event.

use std::sync::mpsc::Sender;

use tasklane_client::{CallId, Paths, Session, WhenAway, on, once_on};
use tasklane_core::protocol::{
    AckMessages, Claim, Envelope, Find, Get, Hello, Method, Notification, Record,
};
use tasklane_core::{Result, Text};

use super::jobs::Message;
use crate::coordinator::{AttemptId, EndCall, Event};

pub(super) struct Daemon {
    pub session: Session,
    list: Text,
    messages: Sender<Message>,
    claim: Option<CallId>,
}

impl Daemon {
    pub fn new(paths: &Paths, list: &Text, name: &Text, messages: Sender<Message>) -> Self {
        // As a worker's, its claims end with it. It leaves queued messages for the children.
        let hello = Hello {
            agent: Some(name.clone()),
            worker: true,
            ignore_messages: true,
            ..Hello::default()
        };
        let sender = messages.clone();
        let listener = move |notification| {
            if let Notification::RunEnded { run, .. } = notification {
                _ = sender.send(Event::RunEnded(run).into());
            }
        };
        let session = Session::new(paths.clone(), hello, WhenAway::Wait, listener);
        Self { session, list: list.clone(), messages, claim: None }
    }

    pub fn claim(&mut self, claim: &Claim) {
        self.claim = Some(self.send(once_on(&self.list), claim, Event::Claimed));
    }

    pub fn cancel_claim(&self) {
        if let Some(claim) = self.claim {
            self.session.cancel(claim);
        }
    }

    pub fn find(&self, find: &Find) {
        self.send(on(&self.list), find, Event::Found);
    }

    pub fn get(&self, attempt: AttemptId, get: &Get) {
        self.send(on(&self.list), get, move |got| Event::Got(attempt, got));
    }

    pub fn end(&self, attempt: AttemptId, call: &EndCall) {
        let ended = move |edited| Event::Ended(attempt, edited);
        let list = &self.list;
        match call {
            // With a key, the repeat of a completion succeeds even if its task has been reopened since.
            // That costs time, and matters only if a refusal would take a commit off the branch.
            EndCall::Complete(call) if call.next.is_some() => self.send(on(list), call, ended),
            EndCall::Complete(call) => self.send(once_on(list), call, ended),
            EndCall::Fail(call) => self.send(once_on(list), call, ended),
            EndCall::Release(call) => self.send(once_on(list), call, ended),
            EndCall::Hold(call) => self.send(once_on(list), call, ended),
            EndCall::Propose(call) => self.send(once_on(list), call, ended),
            EndCall::Record(call) => self.send(on(list), call, ended),
        };
    }

    pub fn refund(&self, record: &Record) {
        let task = record.task.clone();
        self.send(on(&self.list), record, |edited| Event::Refunded(task, edited));
    }

    pub fn acknowledge(&self, ack: &AckMessages) {
        self.session.send(&on(&self.list), ack);
    }

    fn send<M: Method>(
        &self,
        envelope: Envelope,
        params: &M,
        event: impl FnOnce(Result<M::Reply>) -> Event + Send + 'static,
    ) -> CallId {
        let messages = self.messages.clone();
        self.session
            .send_then(&envelope, params, move |reply| _ = messages.send(event(reply).into()))
    }
}
