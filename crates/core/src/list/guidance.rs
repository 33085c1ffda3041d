//! What people have said about each task: the messages that are kept, and those still queued.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::List;
use crate::model::Message;
use crate::{Text, limits};

/// The messages that are off the queue, and stay with their tasks.
#[derive(Default)]
pub(crate) struct KeptMessages {
    by_id: BTreeMap<u64, Arc<Message>>,
    by_task: BTreeSet<(Text, u64)>,
}

impl KeptMessages {
    pub fn get(&self, id: u64) -> Option<&Arc<Message>> {
        self.by_id.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Message>> {
        self.by_id.values()
    }

    /// Oldest first.
    pub fn of(&self, task: &Text) -> impl Iterator<Item = &Arc<Message>> {
        let ids = self.by_task.range((task.clone(), 0)..=(task.clone(), u64::MAX));
        ids.map(|(_, id)| &self.by_id[id])
    }

    pub(super) fn insert(&mut self, message: Arc<Message>) {
        self.by_task.insert((message.task.clone().unwrap_or_default(), message.id));
        self.by_id.insert(message.id, message);
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<Arc<Message>> {
        let message = self.by_id.remove(&id)?;
        self.by_task.remove(&(message.task.clone().unwrap_or_default(), id));
        Some(message)
    }
}

impl List {
    /// Oldest first.
    pub(crate) fn guidance(&self, task: &Text) -> Vec<Arc<Message>> {
        let queued = self.messages.values().filter(|message| message.is_for(Some(task), None));
        let all = self.kept.of(task).merge_by(queued, |kept, queued| kept.id < queued.id);
        let mut all: Vec<Arc<Message>> = all.cloned().collect();
        all.drain(..excess_guidance(&all));
        all
    }
}

/// How many of the oldest messages must go for the rest to be within the limits.
pub(crate) fn excess_guidance(oldest_first: &[Arc<Message>]) -> usize {
    let mut bytes = 0;
    let fitting = oldest_first.iter().rev().take(limits::GUIDANCE).take_while(|message| {
        bytes += message.text.len();
        bytes <= limits::GUIDANCE_BYTES
    });
    oldest_first.len() - fitting.count()
}
