//! Delivering queued messages, at least once.
//!
//! A message stays in the list until its recipient acknowledges it or goes on to complete a task.
//! Only the fact that it was sent is kept here, and that is forgotten when the recipient is lost.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Caller, ConnectionId, Effect, Engine, Host, worker_connection};
use crate::model::{Message, MessageKind, QueueMode};
use crate::protocol::{AckMessages, Messages, Notification, TakeMessages};
use crate::{Error, List, Result, Text};

struct Sent {
    agent: Text,
    /// If it is a worker's.
    connection: Option<ConnectionId>,
}

/// By message id.
#[derive(Default)]
pub(super) struct Deliveries(HashMap<u64, Sent>);

impl Deliveries {
    /// The messages for a task or its agent that ride on a reply.
    pub fn offer(
        &mut self,
        list: &List,
        caller: &impl Caller,
        task: Option<&Text>,
        agent: &Text,
        turn_ended: bool,
    ) -> Vec<Arc<Message>> {
        if list.messages.is_empty() || caller.hello().ignore_messages {
            return Vec::new();
        }
        let room = |mode| if mode == QueueMode::All { usize::MAX } else { 1 };
        let steers = room(list.settings().steer_mode);
        let follow_ups = if turn_ended { room(list.settings().follow_up_mode) } else { 0 };
        let due = |kind| {
            let unsent = list.messages.values().filter(|message| !self.0.contains_key(&message.id));
            unsent.filter(move |message| message.kind == kind && message.is_for(task, Some(agent)))
        };
        let due =
            due(MessageKind::Steer).take(steers).chain(due(MessageKind::FollowUp).take(follow_ups));
        let messages: Vec<Arc<Message>> = due.cloned().collect();
        let connection = worker_connection(caller);
        self.0.extend(messages.iter().map(|m| (m.id, Sent { agent: agent.clone(), connection })));
        messages
    }

    /// What the agent was sent before it completed this task, unless it is for another that is open.
    pub fn received(&self, list: &List, task: &Text, agent: &Text) -> AckMessages {
        let is_over = |other: &Text| {
            other == task || list.task(other).is_none_or(|t| !t.state.status.is_open())
        };
        let sent = list
            .messages
            .values()
            .filter(|m| self.0.get(&m.id).is_some_and(|sent| sent.agent == agent));
        AckMessages {
            ids: sent.filter(|m| m.task.as_ref().is_none_or(is_over)).map(|m| m.id).collect(),
        }
    }

    /// The agent no longer holds the task, so what it was sent meanwhile is due again.
    pub fn forget_holder(&mut self, list: &List, task: &Text, agent: &Text) {
        self.0.retain(|id, _| {
            list.messages.get(id).is_some_and(|m| !m.is_for(Some(task), Some(agent)))
        });
    }

    pub fn forget_connection(&mut self, connection: ConnectionId) {
        self.0.retain(|_, sent| sent.connection != Some(connection));
    }
}

impl<C: Caller, H: Host> Engine<C, H> {
    pub(super) fn take_messages(&mut self, caller: &C, take: TakeMessages) -> Result<Messages> {
        let agent = take.agent.as_ref().or(caller.hello().agent.as_ref());
        let messages = match (&take.task, &take.run, agent) {
            (Some(task), Some(run), _) => {
                let speakers = self.hear_from(caller, task, run)?;
                self.messages_for_runs(caller, &speakers, take.turn_ended)
            }
            (None, None, Some(agent)) => {
                self.deliveries.offer(&self.list, caller, None, agent, take.turn_ended)
            }
            _ => {
                let hint = "Give a `task` and its `run`, or an `agent`.";
                return Err(Error::invalid("it is not clear whose messages are meant", hint));
            }
        };
        Ok(Messages { messages })
    }

    /// A task's messages are for its current run alone.
    pub(super) fn messages_for_runs(
        &mut self,
        caller: &C,
        runs: &[(Text, Text)],
        turn_ended: bool,
    ) -> Vec<Arc<Message>> {
        let mut messages = Vec::new();
        for (task, run) in runs {
            if let Some(current) = self.liveness.current(task).filter(|pulse| pulse.run.id == run) {
                let agent = &current.run.agent;
                messages.extend(self.deliveries.offer(
                    &self.list,
                    caller,
                    Some(task),
                    agent,
                    turn_ended,
                ));
            }
        }
        messages
    }

    /// Sends steers to workers that are connected. One at a time, each waits until the last is off
    /// the queue.
    pub(super) fn push_steers(&mut self) {
        let Self { list, liveness, host, deliveries: Deliveries(sent), output, .. } = self;
        sent.retain(|id, _| list.messages.contains_key(id));
        let mut recipients = HashSet::default();
        for message in list.messages.values().filter(|message| message.kind == MessageKind::Steer) {
            let has_turn = list.settings().steer_mode == QueueMode::All
                || recipients.insert((&message.task, &message.agent));
            if !has_turn || sent.contains_key(&message.id) {
                continue;
            }
            let holder = message.task.as_ref().and_then(|task| liveness.current(task));
            let holder = holder.filter(|pulse| pulse.connection.is_some());
            let recipient = holder.map(|pulse| (&pulse.run.agent, pulse.connection));
            let Some((agent, bound)) =
                recipient.or(message.agent.as_ref().map(|agent| (agent, None)))
            else {
                continue;
            };
            if let Some(connection) = host.listener(agent, bound) {
                sent.insert(
                    message.id,
                    Sent { agent: agent.clone(), connection: Some(connection) },
                );
                let (list, message) = (list.name().clone(), message.clone());
                output
                    .effects
                    .push(Effect::Push(connection, Notification::Message { list, message }));
            }
        }
    }
}
