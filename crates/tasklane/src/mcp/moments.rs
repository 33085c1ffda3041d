//! What a desk says to its host's hooks.
//!
//! A host may share one server among conversations and subagents. A claim is known to be a talker's
//! once that talker's hook has shown its ticket, and until then no hook hears of it.

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::protocol::{Digest, Get, TakeMessages};

use super::desk::{Desk, Holding};
use super::mail::Letter;
use crate::hook::{Moment, Talker, Visit};

impl Desk {
    /// Words for the model, or none.
    pub(super) fn attend(&self, Visit { moment, talker }: Visit) -> String {
        match moment {
            Moment::Start => self.recap(&talker),
            Moment::AfterTool { ticket } => {
                let mut books = self.books.lock();
                let claimed =
                    books.holdings.iter_mut().find(|holding| Some(holding.ticket) == ticket);
                claimed.into_iter().for_each(|holding| holding.talker = Some(talker.clone()));
                drop(books);
                self.mail_for(&talker, false)
            }
            Moment::TurnEnd { is_busy } => match self.mail_for(&talker, true) {
                none if none.is_empty() && !is_busy => self.remind(&talker),
                mail => mail,
            },
            Moment::End => {
                let is_over = |other: &Talker| other.conversation == talker.conversation;
                self.give_back(
                    |held| held.talker.as_ref().is_some_and(is_over),
                    "its conversation ended",
                );
                String::new()
            }
        }
    }

    fn is_theirs(&self, known: &Option<Talker>, talker: &Talker) -> bool {
        // Such a server has one conversation.
        let is_private = self.terms.assignment.is_some() || self.terms.bridged;
        known.as_ref().map_or(is_private && talker.subagent.is_none(), |known| known == talker)
    }

    fn tasks_of(&self, talker: &Talker) -> Vec<Text> {
        let books = self.books.lock();
        let theirs =
            books.holdings.iter().filter(|holding| self.is_theirs(&holding.talker, talker));
        theirs.map(|holding| holding.task.clone()).collect()
    }

    /// For a model that has just begun, or has forgotten.
    fn recap(&self, talker: &Talker) -> String {
        let own = self.tasks_of(talker);
        if self.terms.assignment.is_some() {
            let got = own.first().and_then(|id| self.got(id).ok());
            let brief = got
                .map(|got| format!("Your task is {}.\n{}", got.task.spec.id, self.page(&got, 0)));
            return brief.unwrap_or_default();
        }
        let is_live = self.describe().is_ok_and(|list| list.counts.open() > 0);
        let digest = is_live.then(|| self.read(&Digest { at: None }).ok()).flatten();
        let own = (!own.is_empty()).then(|| format!("Yours, still to finish: {}.", own.join(", ")));
        digest.map(|digest| digest.text).into_iter().chain(own).join("\n")
    }

    fn mail_for(&self, talker: &Talker, turn_ended: bool) -> String {
        self.ask_for_mail(|holding| self.is_theirs(&holding.talker, talker), turn_ended);
        let is_agent = talker.subagent.is_none();
        if is_agent && turn_ended {
            let taken = self.read(&TakeMessages { turn_ended, ..TakeMessages::default() });
            self.books.lock().receive(taken.into_iter().flat_map(|taken| taken.messages));
        }
        let own = self.tasks_of(talker);
        let held: Vec<Text> =
            self.books.lock().holdings.iter().map(|holding| holding.task.clone()).collect();
        self.deliver(|letter: &Letter| match &letter.task {
            // To be told to stop is no reason for another turn.
            Some(_) if letter.is_of_loss() => !turn_ended && self.is_theirs(&letter.talker, talker),
            Some(task) if held.contains(task) => own.contains(task),
            Some(_) => letter.talker.as_ref().map_or(is_agent, |known| known == talker),
            None => is_agent,
        })
    }

    /// Once for each claim, whatever the host does to prevent loops.
    fn remind(&self, talker: &Talker) -> String {
        let is_delegated = |task: &Text| {
            let got = self.read(&Get { task: task.clone(), at: None });
            self.terms.assignment.is_none()
                && got.is_ok_and(|got| got.runs.iter().any(|run| run.delegated))
        };
        let delegated: Vec<Text> = self.tasks_of(talker).into_iter().filter(is_delegated).collect();
        let mut books = self.books.lock();
        let mut theirs: Vec<&mut Holding> = books
            .holdings
            .iter_mut()
            .filter(|holding| {
                self.is_theirs(&holding.talker, talker) && !delegated.contains(&holding.task)
            })
            .collect();
        let first_time = |holding: &mut &mut Holding| {
            (!std::mem::replace(&mut holding.was_reminded, true)).then(|| holding.task.clone())
        };
        let tasks = theirs.iter_mut().filter_map(first_time).join(", ");
        if !tasks.is_empty() {
            return format!(
                "You still hold {tasks}. Call todo_update with status completed and a summary, or failed \
                 or on_hold and a reason. If the work is still going on, or waits for the user's answer, say so and stop."
            );
        }
        // What a subagent leaves unfinished falls to the agent that started it.
        for holding in theirs.into_iter().filter(|_| talker.subagent.is_some()) {
            (holding.talker, holding.was_reminded) =
                (Some(Talker { subagent: None, ..talker.clone() }), false);
        }
        String::new()
    }
}
