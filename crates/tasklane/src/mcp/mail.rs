//! What a model has yet to be told: queued messages, and that a task is no longer its own.

use std::sync::Arc;
use std::time::Instant;

use tasklane_client::on;
use tasklane_core::model::Message;
use tasklane_core::protocol::{AckMessages, Got, ListMessages, Notification, TakeMessages};
use tasklane_core::{ErrorKind, Result, Text};

use super::desk::{Books, Desk, Holding, MAIL_CHARS};
use crate::hook::Talker;
use crate::words::{self, model};

/// How many times in a lease a claim is renewed, while its agent is heard from.
const RENEWALS: u32 = 16;
const MORE: &str = "… (continued in the next reply)";
const CONTINUED: &str = "(continued) …";

pub struct Letter {
    pub task: Option<Text>,
    /// Who had the task, if it is no longer held.
    pub talker: Option<Talker>,
    content: Content,
    /// How many of its characters earlier replies had room for.
    told: usize,
}

enum Content {
    /// Still on the daemon's queue, where a person may cancel it.
    Queued(Arc<Message>),
    Lost,
    Words(String),
}

impl Books {
    pub(super) fn file(&mut self, notification: &Notification) {
        match notification {
            Notification::Message { message, .. } => self.receive([message.clone()]),
            Notification::RunEnded { run, .. } => self.lose(run),
            _ => {}
        }
    }

    pub(super) fn receive(&mut self, messages: impl IntoIterator<Item = Arc<Message>>) {
        for message in messages {
            // After a restart the daemon sends it again.
            if !self.has_letter(message.id) {
                let (task, content) = (message.task.clone(), Content::Queued(message));
                self.letters.push(Letter { task, talker: None, content, told: 0 });
            }
        }
    }

    pub(super) fn has_letter(&self, id: u64) -> bool {
        self.letters.iter().any(|letter| letter.queued_id() == Some(id))
    }

    /// Leaves the task's messages to whoever has it next.
    pub(super) fn forward_mail(&mut self, task: &Text) {
        self.letters.retain(|letter| letter.task.as_ref() != Some(task));
    }

    fn lose(&mut self, run: &Text) {
        if let Some(Holding { task, talker, .. }) = self.remove_holding(run) {
            self.forward_mail(&task);
            self.letters.push(Letter { task: Some(task), talker, content: Content::Lost, told: 0 });
        }
    }

    /// What is left to be told of its task is still for the same talker.
    pub(super) fn remove_holding(&mut self, run: &Text) -> Option<Holding> {
        let holding = self.holdings.extract_if(.., |holding| holding.run == run).next()?;
        for letter in
            self.letters.iter_mut().filter(|letter| letter.task.as_ref() == Some(&holding.task))
        {
            letter.talker.clone_from(&holding.talker);
        }
        Some(holding)
    }
}

impl Letter {
    pub fn is_of_loss(&self) -> bool {
        matches!(self.content, Content::Lost)
    }

    fn queued_id(&self) -> Option<u64> {
        if let Content::Queued(message) = &self.content { Some(message.id) } else { None }
    }
}

impl Desk {
    /// A tool call shows that the agent is alive. Nothing is pushed to an assigned run, so it asks.
    pub(super) fn renew_claims(&self) {
        let is_due = |holding: &Holding| {
            self.terms.assignment.is_some()
                || (!self.terms.lease.is_zero()
                    && holding.renewed.elapsed() > self.terms.lease / RENEWALS)
        };
        self.ask_for_mail(is_due, false);
    }

    /// Asking renews the runs, and finds out which have ended.
    pub(super) fn ask_for_mail(&self, chosen: impl Fn(&Holding) -> bool, turn_ended: bool) {
        let mut books = self.books.lock();
        let ask = |holding: &mut Holding| {
            holding.renewed = Instant::now();
            let (task, run) = (Some(holding.task.clone()), Some(holding.run.clone()));
            (holding.run.clone(), TakeMessages { task, run, agent: None, turn_ended })
        };
        let asks: Vec<_> = books.holdings.iter_mut().filter(|held| chosen(held)).map(ask).collect();
        drop(books);
        for (run, take) in asks {
            match self.session.call(&on(&self.terms.list), &take) {
                Ok(taken) => self.books.lock().receive(taken.messages),
                Err(error) if error.kind == ErrorKind::StaleRun => self.books.lock().lose(&run),
                // The tool's own call will meet it too.
                Err(_) => {}
            }
        }
    }

    /// Subagents share a desk, so a task's messages go only with a reply that is surely its holder's.
    pub(super) fn mail_with_reply(&self, about: Option<&Text>) -> String {
        let held = self.books.lock().holdings.clone();
        let is_a_subagents = |holding: &Holding| {
            holding.talker.as_ref().is_some_and(|talker| talker.subagent.is_some())
        };
        let mail = self.deliver(|letter| {
            let Some(task) = letter.task.as_ref().filter(|&task| about != Some(task)) else {
                return true;
            };
            // The rest of what was said of a task that is finished has nobody else to go to.
            let is_over = !letter.is_of_loss() && held.iter().all(|holding| holding.task != task);
            is_over || held.iter().all(|only| only.task == task && !is_a_subagents(only))
        });
        if mail.is_empty() { mail } else { format!("\n\n{mail}") }
    }

    /// As many of the chosen letters as fit in a reply. The rest wait for the next, and a message
    /// stays on the daemon's queue until its end is told.
    pub(super) fn deliver(&self, chosen: impl Fn(&Letter) -> bool) -> String {
        let (mut text, mut room) = (String::new(), MAIL_CHARS - MORE.len() - "\n\n".len());
        while room > MORE.len() {
            let next = self.books.lock().letters.extract_if(.., |letter| chosen(letter)).next();
            let Some(mut letter) = next else { break };
            let words = self.wording(&letter);
            let lead = if letter.told > 0 { CONTINUED } else { "" };
            let (now, later) = model::split(model::split(&words, letter.told).1, room - lead.len());
            if let Content::Queued(message) = &letter.content
                && self.was_cancelled(message, later.is_empty())
            {
                continue;
            }
            room = room.saturating_sub(lead.len() + now.chars().count() + 1);
            text.extend(["\n", lead, now]);
            if !later.is_empty() {
                text += MORE;
                letter.told += now.chars().count();
                if letter.is_of_loss() {
                    letter.content = Content::Words(words.clone());
                }
                self.books.lock().letters.insert(0, letter);
            }
        }
        text.trim_start().into()
    }

    /// One that `is_told` to its end is acknowledged in the asking.
    fn was_cancelled(&self, Message { id, task, agent, .. }: &Message, is_told: bool) -> bool {
        if is_told {
            let taken = self.change(&AckMessages { ids: vec![*id] });
            return taken.is_ok_and(|taken| taken.message_ids.is_empty());
        }
        let queued = self.read(&ListMessages { task: task.clone(), agent: agent.clone() });
        queued.is_ok_and(|queued| queued.messages.iter().all(|other| other.id != *id))
    }

    /// Acknowledges the chosen messages, and forgets those that were cancelled meanwhile.
    pub(super) fn take_off_queue(&self, chosen: impl Fn(&Letter) -> bool) {
        self.keep_words(chosen, |ids| Ok(self.change(&AckMessages { ids })?.message_ids));
    }

    /// The same, but they stay on the queue. So the daemon sees that a report came before they were read.
    pub(super) fn copy_from_queue(&self, chosen: impl Fn(&Letter) -> bool) {
        self.keep_words(chosen, |_| {
            let queued = self.read(&ListMessages::default())?.messages;
            Ok(queued.iter().map(|message| message.id).collect())
        });
    }

    /// `confirm` is given the ids of the chosen messages, and returns those that still stand.
    fn keep_words(
        &self,
        chosen: impl Fn(&Letter) -> bool,
        confirm: impl FnOnce(Vec<u64>) -> Result<Vec<u64>>,
    ) {
        let books = self.books.lock();
        let ids: Vec<u64> = books
            .letters
            .iter()
            .filter(|letter| chosen(letter))
            .filter_map(Letter::queued_id)
            .collect();
        drop(books);
        if ids.is_empty() {
            return;
        }
        let Ok(standing) = confirm(ids.clone()) else { return };
        self.books.lock().letters.retain_mut(|letter| match &letter.content {
            Content::Queued(message)
                if ids.contains(&message.id) && standing.contains(&message.id) =>
            {
                letter.content = Content::Words(model::message(message));
                true
            }
            Content::Queued(message) => !ids.contains(&message.id),
            _ => true,
        });
    }

    fn wording(&self, letter: &Letter) -> String {
        match &letter.content {
            Content::Queued(message) => model::message(message),
            Content::Words(words) => words.clone(),
            Content::Lost => {
                let id = letter.task.clone().unwrap_or_default();
                let now = self.got(&id).map_or(
                    "It has been removed.".into(),
                    |Got { task, attempts, .. }| {
                        let past = attempts.last();
                        let past = past.filter(|past| past.attempt == task.state.attempt);
                        let ending = past
                            .map(|past| format!("\nAttempt {}", words::attempt::headline(past)));
                        format!("Now: {}{}", self.row(&task), ending.unwrap_or_default())
                    },
                );
                format!("{id} is no longer yours, so do no more work on it. {now}")
            }
        }
    }
}
