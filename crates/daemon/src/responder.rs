//! The right and the duty to answer one request.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tasklane_core::protocol::Hello;
use tasklane_core::{Caller, ConnectionId, Error, Result};
use tokio::sync::OwnedSemaphorePermit;

use crate::peer::Peer;
use crate::{linux, unanswered, wire};

/// Dropped without an answer, as when an actor panics, it answers with an error.
pub struct Responder {
    pub peer: Arc<Peer>,
    /// Absent for a notification, and once answered.
    id: Option<Box<RawValue>>,
    hello: Arc<Hello>,
    /// The request's place among those that its connection may have in flight.
    permit: Option<OwnedSemaphorePermit>,
}

/// A line that waits for a commit.
pub enum Delivery {
    Reply(Responder, Vec<u8>),
    Notification(Arc<Peer>, Vec<u8>),
}

impl Responder {
    pub fn new(peer: &Arc<Peer>, id: Option<&RawValue>, permit: OwnedSemaphorePermit) -> Self {
        let hello = peer.hello.lock().clone();
        Self { peer: peer.clone(), id: id.map(RawValue::to_owned), hello, permit: Some(permit) }
    }

    pub fn prepare(self, result: Result<impl Serialize>) -> Delivery {
        let line = self.id.as_ref().map(|id| wire::response(id, result));
        Delivery::Reply(self, line.unwrap_or_default())
    }

    /// Only for an answer that shows nothing which is not yet on disk.
    pub fn answer(self, result: Result<impl Serialize>) {
        self.prepare(result).send();
    }

    pub fn refuse(self, error: Error) {
        self.answer(Err::<(), _>(error));
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            self.peer.send(&wire::response(id, Err::<(), _>(unanswered())));
        }
    }
}

impl Caller for Responder {
    fn connection(&self) -> ConnectionId {
        self.peer.id
    }

    fn hello(&self) -> &Hello {
        &self.hello
    }

    fn is_request(&self, id: &Value) -> bool {
        let own = self.id.as_ref().and_then(|own| serde_json::from_str::<Value>(own.get()).ok());
        own.as_ref() == Some(id)
    }

    fn has_gone(&self) -> bool {
        linux::has_hung_up(&self.peer.socket)
    }

    fn start_waiting(&mut self) {
        self.permit = None;
    }
}

impl Delivery {
    pub fn send(self) {
        match self {
            Self::Reply(mut responder, line) => {
                if responder.id.take().is_some() {
                    responder.peer.send(&line);
                }
            }
            Self::Notification(peer, line) => peer.send(&line),
        }
    }

    pub fn fail(self, error: &Error) {
        if let Self::Reply(responder, _) = self {
            responder.refuse(error.clone());
        }
    }
}
