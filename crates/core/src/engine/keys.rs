//! Idempotency keys: a request that changed something gets the same answer when it is repeated.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Caller, Done, Engine, Host};
use crate::edit::{Rewind, Transaction};
use crate::model::{Answer, Change};
use crate::{Error, Result, Text, fingerprint};

/// A request's key, and what the request was.
pub(super) struct Memo {
    key: Text,
    fingerprint: u64,
}

impl Memo {
    pub fn new(key: Option<Text>, request: &impl Serialize) -> Option<Self> {
        key.map(|key| Self { key, fingerprint: fingerprint(request) })
    }

    /// Leaves out what was loaded for the request, which differs once it has been carried out.
    pub fn of_rewind(key: Option<Text>, rewind: &Rewind) -> Option<Self> {
        match rewind {
            Rewind::Restore { restore, .. } => Self::new(key, &("restore", restore)),
            Rewind::Undo { .. } | Rewind::NothingToUndo => Self::new(key, &"undo"),
        }
    }
}

impl<C: Caller, H: Host> Engine<C, H> {
    /// Runs an edit, unless it has been run under this key.
    pub(super) fn edit_once(
        &mut self,
        caller: &C,
        memo: Option<Memo>,
        edit: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Done<()>> {
        if let Some(reply) = self.recall(memo.as_ref())? {
            return Ok(Done { value: (), reply, speakers: Vec::new() });
        }
        let revision = self.list.revision();
        let done = self.transact(Some(caller), edit)?;
        self.remember(memo, revision, &done.reply);
        Ok(done)
    }

    pub(super) fn recall<T: DeserializeOwned>(&self, memo: Option<&Memo>) -> Result<Option<T>> {
        let Some(memo) = memo else { return Ok(None) };
        let Some(answer) = self.list.answers.get(&memo.key, self.now.wall) else { return Ok(None) };
        let repeated = serde_json::from_str(&answer.json).ok();
        repeated.filter(|_| answer.fingerprint == memo.fingerprint).map(Some).ok_or_else(|| {
            let message = format!("the key `{}` was used for a different request", memo.key);
            Error::conflict(message, "Give each request a key of its own.")
        })
    }

    /// Stores the reply with the revision that the request made, if it made one after `revision`.
    pub(super) fn remember(&mut self, memo: Option<Memo>, revision: u64, reply: &impl Serialize) {
        let made = self.output.revisions.last_mut().filter(|made| made.revision > revision);
        let Some((Memo { key, fingerprint }, made)) = memo.zip(made) else { return };
        let json = serde_json::to_string(reply).expect("replies are JSON");
        let answer = Arc::new(Answer { key, at: self.now.wall, fingerprint, json });
        made.changes.push(Change::Answer(answer.clone()));
        self.list.answers.insert(answer);
    }
}
