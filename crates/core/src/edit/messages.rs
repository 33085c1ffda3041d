//! Putting messages on the queue and taking them off. `engine::steering` delivers them.

use std::sync::Arc;

use super::Transaction;
use crate::list::{Key, excess_guidance};
use crate::model::{Message, MessageKind};
use crate::protocol::{AckMessages, CancelMessages, SendMessage};
use crate::{Error, Result, Text, limits};

impl Transaction<'_> {
    pub(super) fn send_message(&mut self, send: SendMessage) -> Result<()> {
        let SendMessage { task, agent, kind, text } = send;
        let task = match (task, &agent) {
            (Some(task), None) => {
                let key = self.list.resolve(&task)?;
                self.check_open(key)?;
                Some(self.list.id(key).clone())
            }
            (None, Some(agent)) => limits::check_name("`agent`", agent).map(|()| None)?,
            _ => {
                return Err(Error::invalid(
                    "there is no one recipient",
                    "Name a `task` or an `agent`.",
                ));
            }
        };
        let Some(text) = self.give_reason(Some(text))? else {
            return Err(Error::invalid("the message is blank", "Say something in `text`."));
        };
        limits::check("the queue", self.list.messages.len() + 1, limits::MESSAGES, "messages")
            .map_err(|error| Error {
                hint: "Cancel some: `tasklane queue cancel`.".into(),
                ..error
            })?;
        self.list.counters.message += 1;
        let (id, by, at) = (self.list.counters.message, self.record.by.clone(), self.now());
        self.put_message(
            id,
            Some(Message { id, kind, task, agent, text, by, at, kept: false }.into()),
        );
        self.reply.message_ids.push(id);
        Ok(())
    }

    /// An id that is not queued is passed over, so that an acknowledgement may be repeated.
    pub fn ack_messages(&mut self, AckMessages { ids }: AckMessages) -> Result<()> {
        for id in ids {
            let Some(message) = self.list.messages.get(&id) else { continue };
            if message.task.is_some() {
                self.keep(Message { kept: true, ..Message::clone(message) });
            } else {
                self.put_message(id, None);
            }
            self.reply.message_ids.push(id);
        }
        Ok(())
    }

    /// Keeps the reason that came with a decision about a task, unless an agent made it.
    pub(super) fn add_guidance(&mut self, key: Key, reason: Option<Text>) {
        let Some(text) = reason else { return };
        if self.scope.is_some_and(|scope| !scope.approve) {
            return;
        }
        self.list.counters.message += 1;
        self.keep(Message {
            id: self.list.counters.message,
            kind: MessageKind::Steer,
            task: Some(self.list.id(key).clone()),
            agent: None,
            text,
            by: self.record.by.clone(),
            at: self.now(),
            kept: true,
        });
    }

    fn keep(&mut self, message: Message) {
        let task = message.task.clone().unwrap_or_default();
        self.put_message(message.id, Some(message.into()));
        let kept: Vec<Arc<Message>> = self.list.kept.of(&task).cloned().collect();
        for oldest in &kept[..excess_guidance(&kept)] {
            self.put_message(oldest.id, None);
        }
    }

    pub(super) fn cancel_messages(&mut self, cancel: CancelMessages) -> Result<()> {
        let CancelMessages { mut ids, task, agent, all } = cancel;
        if ids.is_empty() && task.is_none() && agent.is_none() && !all {
            let hint = "Name `ids`, a `task` or an `agent`, or say `all`.";
            return Err(Error::invalid("no message is named", hint));
        }
        if let Some(id) = ids.iter().find(|id| !self.list.messages.contains_key(id)) {
            let hint = "It may have been received already; `tasklane queue` shows what is left.";
            return Err(Error::not_found(format!("message {id} is not queued"), hint));
        }
        let task = self.list.resolve_id(task.as_ref())?;
        let chosen =
            self.list.messages.values().filter(|m| all || m.is_for(task.as_ref(), agent.as_ref()));
        ids.extend(chosen.map(|message| message.id));
        for id in ids {
            if self.list.messages.contains_key(&id) {
                self.put_message(id, None);
                self.reply.message_ids.push(id);
            }
        }
        Ok(())
    }
}
