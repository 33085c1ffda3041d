//! When to claim a task, and when there is no more to claim.

use std::collections::BTreeSet;
use std::time::Duration;

use tasklane_core::protocol::{Claim, Claimed, Find, Page};
use tasklane_core::{ErrorKind, Result};

use super::assignment::Assignment;
use super::config::Config;
use super::context::Context;
use super::messages::{Command, Conclusion};
use super::outage::{OutageDetector, Outlook};

/// How many ready tasks a probe chooses from.
const PROBE_CHOICES: usize = 200;

pub(super) struct Claims {
    pub outages: OutageDetector,
    free_slots: BTreeSet<usize>,
    /// How many more tasks may be finished.
    tasks_left: Option<usize>,
    request: Option<Request>,
    /// The last claim got nothing, and this runner has changed nothing since it was sent.
    is_drained: bool,
    resume_at: Option<Duration>,
}

/// The one request that is under way for a free slot.
struct Request {
    slot: usize,
    kind: RequestKind,
    /// Something changed after it was sent, so an empty answer proves nothing.
    is_outdated: bool,
    is_cancelled: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum RequestKind {
    Next,
    ProbeChoices,
    Probe,
}

impl Claims {
    pub fn new(config: &Config) -> Self {
        Self {
            outages: OutageDetector::new(config.backoff),
            free_slots: (1..=config.slots.get()).collect(),
            tasks_left: config.max_tasks,
            request: None,
            is_drained: false,
            resume_at: None,
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.resume_at
    }

    /// Claims if a slot may. Returns why the run is over, if it is. `attempts` are under way.
    pub fn poll(&mut self, attempts: usize, context: &mut Context) -> Option<Conclusion> {
        self.resume_at = None;
        if self.request.is_some() {
            return None;
        }
        let conclusion = match self.outages.outlook(context.now) {
            _ if context.halt.is_some() => Conclusion::Halted,
            _ if self.tasks_left.is_some_and(|left| attempts >= left) => Conclusion::MaxTasks,
            Outlook::GiveUp => Conclusion::Outage,
            Outlook::WaitUntil(time) => {
                self.resume_at = Some(time);
                return None;
            }
            Outlook::Go if self.is_drained && !(context.config.follow && attempts == 0) => {
                Conclusion::Drained
            }
            Outlook::Go => {
                let slot = self.free_slots.pop_first()?;
                self.outages.note_claim(context.now);
                match self.outages.is_in_outage() {
                    true => self.find_probe(slot, context),
                    false => self.claim_next(slot, context),
                }
                return None;
            }
        };
        (attempts == 0).then_some(conclusion)
    }

    fn claim_next(&mut self, slot: usize, context: &mut Context) {
        let claim = Claim {
            wait_ms: Some(u64::MAX),
            follow: self.is_drained,
            until_idle: !self.is_drained,
            ..context.config.claim(slot)
        };
        self.send(slot, RequestKind::Next, Command::Claim(claim), context);
    }

    fn find_probe(&mut self, slot: usize, context: &mut Context) {
        let Claim { roles, labels, .. } = context.config.claim(slot);
        let find = Find {
            ready: Some(true),
            roles: Some(roles),
            labels,
            blockers: Some(0),
            limit: Some(PROBE_CHOICES),
            ..Find::default()
        };
        self.send(slot, RequestKind::ProbeChoices, Command::Find(find), context);
    }

    fn send(&mut self, slot: usize, kind: RequestKind, command: Command, context: &mut Context) {
        self.request = Some(Request { slot, kind, is_outdated: false, is_cancelled: false });
        context.command(command);
    }

    pub fn on_found(&mut self, page: Result<Page>, context: &mut Context) {
        let Request { slot, is_cancelled, .. } = self.request.take().expect("a page was asked for");
        if is_cancelled {
            self.free_slots.insert(slot);
            return;
        }
        // The claim that follows meets any error too.
        let ready = page.unwrap_or_default().tasks;
        match self.outages.choose_probe(ready.iter().map(|task| &task.spec.id)) {
            Some(task) => {
                let claim = Claim { task: Some(task.clone()), ..context.config.claim(slot) };
                self.send(slot, RequestKind::Probe, Command::Claim(claim), context);
            }
            None => self.claim_next(slot, context),
        }
    }

    pub fn on_claimed(
        &mut self,
        claimed: Result<Claimed>,
        context: &mut Context,
    ) -> Result<Option<Assignment>> {
        let request = self.request.take().expect("a claim was sent");
        let slot = request.slot;
        let error = match claimed.map(|claimed| Assignment::new(&context.config, slot, claimed)) {
            Ok(Some(assignment)) => {
                self.is_drained = false;
                return Ok(Some(assignment));
            }
            nothing => nothing.err(),
        };
        if request.kind == RequestKind::Probe && !request.is_cancelled {
            // Another worker has that task by now, or its reservations are not free.
            self.claim_next(slot, context);
            return Ok(None);
        }
        self.free_slots.insert(slot);
        if !request.is_outdated {
            self.is_drained = true;
            self.outages.reset();
        }
        match error {
            // A follower waits for its list to be made.
            Some(error) if context.config.follow && error.kind == ErrorKind::NotFound => Ok(None),
            Some(error) if !request.is_cancelled => Err(error),
            _ => Ok(None),
        }
    }

    /// The claim that may ride on this slot's completion, which saves a commit.
    pub fn next_with_completion(&self, slot: usize, context: &Context) -> Option<Claim> {
        let is_open =
            context.halt.is_none() && self.tasks_left.is_none() && self.outages.is_quiet();
        // With a workspace, the slot has that to close first.
        (is_open && !context.config.is_isolated).then(|| context.config.claim(slot))
    }

    /// Keeps the next task that is freed from being handed to this runner.
    pub fn cancel(&mut self, context: &mut Context) {
        self.note_change();
        if let Some(request) = &mut self.request
            && !request.is_cancelled
        {
            request.is_cancelled = true;
            if request.kind == RequestKind::Next {
                context.command(Command::CancelClaim);
            }
        }
    }

    /// This runner may have changed what there is to claim.
    pub fn note_change(&mut self) {
        self.is_drained = false;
        if let Some(request) = &mut self.request {
            request.is_outdated = true;
        }
    }

    pub fn count_finished_task(&mut self) {
        self.tasks_left = self.tasks_left.map(|left| left.saturating_sub(1));
    }

    pub fn free(&mut self, slot: usize) {
        self.free_slots.insert(slot);
        self.note_change();
    }
}
