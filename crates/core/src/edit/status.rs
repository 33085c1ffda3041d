//! Completing, holding, reopening and dropping.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashSet;

use super::records::End;
use super::{Authority, Transaction};
use crate::error::Problems;
use crate::list::Key;
use crate::model::spec::dedup;
use crate::model::{Action, Cause, Details, Ending, Message, Report, Spec, Status};
use crate::protocol::{Abandon, Complete, Transition};
use crate::{Error, ErrorKind, Result, Text};

pub(super) enum Target {
    Task(Key),
    Phase(Text),
}

impl Transaction<'_> {
    pub(super) fn complete(&mut self, complete: Complete) -> Result<()> {
        let Complete { task, phase, run, force, mut summary, evidence, details, .. } = complete;
        if let Some(key) = task.as_ref().and_then(|task| self.list.resolve(task).ok())
            && run.is_some()
            && self.list[key].state.completed_by == run
        {
            self.shown_attempt = details.map(|_| (key, self.list[key].state.attempt));
            return Ok(());
        }
        let authority = Authority { run: run.as_ref(), force };
        let key = match self.task_or_phase(task, phase, run.as_ref(), complete.expected_revision)? {
            Target::Task(key) => key,
            Target::Phase(_) if summary.is_some() || !evidence.is_empty() || details.is_some() => {
                return Err(Error::invalid("a phase has no result", "Give a summary to a task."));
            }
            phase => return self.complete_all(self.members(&phase), authority),
        };
        let details = self.details_of_call(key, authority, details, None)?;
        if self.list.status(key) == Status::Completed {
            return Ok(());
        }
        let is_forced = self.check_may_complete(key, authority)?;
        if summary.is_some() || !evidence.is_empty() {
            let mut spec = Spec::clone(&self.list[key].spec);
            spec.summary = summary.clone().or(spec.summary);
            spec.evidence.extend(evidence);
            dedup(&mut spec.evidence);
            self.rewrite(key, spec)?;
            // The record has it as it was tidied.
            summary = summary.and(self.list[key].spec.summary.clone());
        }
        let end = End { summary, details, ..End::new(Ending::Completed, None) };
        self.finish(key, authority, is_forced, end);
        Ok(())
    }

    /// Completes the open ones of these tasks, each after those that it waits for.
    fn complete_all(&mut self, members: Vec<Key>, authority: Authority) -> Result<()> {
        let mut problems = Problems::default();
        let mut left: HashSet<Key> = members.iter().copied().collect();
        let mut queue = VecDeque::from(members.clone());
        let is_work =
            |this: &Self, key| this.list.status(key).is_open() && !this.list[key].spec.group;
        while let Some(key) = queue.pop_front() {
            if is_work(self, key) && !self.list.is_waiting(key) && left.remove(&key) {
                if let Some(is_forced) = problems.note(self.check_may_complete(key, authority)) {
                    self.finish(key, authority, is_forced, End::new(Ending::Completed, None));
                }
                self.report(key);
                let known = self.woken.len();
                self.settle(&mut problems);
                queue.extend(&self.woken[known..]);
            }
        }
        problems.finish()?;
        let waiting = members.into_iter().find(|key| left.contains(key) && is_work(self, *key));
        waiting.map_or(Ok(()), |key| Err(self.not_ready(key)))
    }

    /// Says whether it takes `force`.
    fn check_may_complete(&mut self, key: Key, authority: Authority) -> Result<bool> {
        let task = &self.list[key];
        let allowed = match task.state.status {
            Status::Pending | Status::InProgress => true,
            Status::OnHold => authority.force && !task.needs_decision(),
            _ => false,
        };
        let is_claimed = task.state.status == Status::InProgress;
        // A scope lets no task be completed without a claim, unless by force.
        let overrides_scope = self.scope.is_some() && authority.force;
        let needs_force = !is_claimed
            && (task.state.attempt > 0 || task.state.status == Status::OnHold || overrides_scope);
        let is_free = allowed && !task.spec.group && !self.list.is_waiting(key);
        self.check_may_end(key, authority)?;
        if !is_free {
            return Err(self.not_ready(key));
        }
        if needs_force && !authority.force {
            return Err(Error::new(
                ErrorKind::RunRequired,
                format!("{} has been attempted before, and is not claimed now", self.list.id(key)),
                "Claim it and complete it with that run. A person can insist with `force`.",
            ));
        }
        self.record.forced |= needs_force;
        Ok(needs_force || (is_claimed && self.seat(key, authority).is_none()))
    }

    /// Completes the task, unless its claimant has yet to check the caller's work.
    fn finish(&mut self, key: Key, authority: Authority, is_forced: bool, mut end: End) {
        let task = &self.list[key];
        let mut implied_agent = None;
        if self.is_unverified_delegate(key, authority) {
            self.record.action = Action::Reported;
            let is_for_task = |message: &Arc<Message>| message.is_for(Some(&task.spec.id), None);
            let has_unread_messages = self.list.messages.values().any(is_for_task);
            let report = Report { summary: end.summary, has_unread_messages };
            self.change_runs(key, |runs| runs.report = Some(report.into()));
            self.hand_back(key);
        } else {
            if is_forced {
                let last = task.state.stored_attempts().last();
                end.details.kept = last.map(|last| last.details.kept.clone()).unwrap_or_default();
                end.details.mark_forced();
                self.push_record(key, end);
            } else if let Some(runs) = &task.state.runs {
                let is_plain = task.state.records.is_none()
                    && runs.report.is_none()
                    && end.summary == task.spec.summary
                    && end.details == Details::default();
                if is_plain {
                    implied_agent = task.state.owner().cloned();
                } else {
                    self.push_record(key, end);
                }
            }
            self.close(key, Status::Completed, None);
        }
        self.list.stamp(key, |state| {
            state.agent = implied_agent;
            state.completed_by = authority.run.filter(|_| !is_forced).cloned();
        });
    }

    pub(super) fn not_ready(&self, key: Key) -> Error {
        let (id, status) = (self.list.id(key), self.list.status(key));
        let why = format!("`tasklane why {id}` says what would free it.");
        let (message, hint) = match status {
            Status::AwaitingApproval => {
                (format!("{id} awaits approval"), format!("A person runs `tasklane approve {id}`."))
            }
            Status::Pending | Status::InProgress if self.list.is_waiting(key) => {
                (format!("{id} waits for {}", self.list.name_blockers(key)), why)
            }
            Status::Pending => (format!("{id} is a group, which ends with its subtasks"), why),
            _ => (format!("{id} is {status}"), format!("To work on it, `tasklane reopen {id}`.")),
        };
        Error::new(ErrorKind::NotReady, message, hint)
    }

    pub(super) fn hold(&mut self, mut hold: Transition) -> Result<()> {
        let (key, reason) = self.begin_transition(&hold)?;
        self.check_open(key)?;
        let end = End::new(Ending::Withdrawn, reason.clone());
        self.end_by_call(key, &mut hold, end, Some(Cause::Question))?;
        let holder = self.scoped_agent().cloned();
        self.change_state(key, |state| {
            // Holding a task again does not make someone else's hold the caller's.
            let is_own = state.status != Status::OnHold || state.agent == holder;
            let reason = reason.or(state.hold_reason.take());
            state.enter(Status::OnHold, reason);
            state.agent = holder.filter(|_| is_own);
        });
        Ok(())
    }

    pub(super) fn reopen(&mut self, mut reopen: Transition) -> Result<()> {
        let (key, reason) = self.begin_transition(&reopen)?;
        let list = &*self.list;
        let is_gathered = !list.is_waiting(key) && list.subtasks(key).next().is_some();
        if list[key].spec.group && list.status(key) == Status::Completed && is_gathered {
            return Err(Error::conflict(
                format!("{} is a group whose subtasks are all finished", list.id(key)),
                "Reopen or add a subtask, and the group reopens with it.",
            ));
        }
        self.end_by_call(key, &mut reopen, End::new(Ending::Withdrawn, reason.clone()), None)?;
        self.open(key);
        self.add_guidance(key, reason);
        Ok(())
    }

    pub(super) fn abandon(&mut self, abandon: Abandon) -> Result<()> {
        let Abandon { task, phase, run, force, reason, expected_revision } = abandon;
        let target = self.task_or_phase(task, phase, run.as_ref(), expected_revision)?;
        let authority = Authority { run: run.as_ref(), force };
        let reason = self.give_reason(reason)?;
        let named = self.members(&target);
        // Dropping a rejected task is how its dependents are let go on.
        let mut doomed: Vec<Key> = named.clone();
        doomed.retain(|&key| !self.list.status(key).frees_dependents());
        let (mut stack, mut seen) = (named, HashSet::default());
        while let Some(key) = stack.pop() {
            doomed.extend(Some(key).filter(|&key| self.list.status(key).is_open()));
            stack.extend(self.list.subtasks(key).filter(|&subtask| seen.insert(subtask)));
        }
        if let Target::Task(key) = target
            && doomed.is_empty()
            && self.list.status(key) == Status::Completed
        {
            self.check_open(key)?;
        }
        self.list.sort_in_plan_order(&mut doomed);
        let mut problems = Problems::default();
        for key in doomed {
            problems.note(self.check_may_discard(key, authority));
            if self.list.runs(key).is_some() {
                self.end_attempt(key, End::new(Ending::Withdrawn, reason.clone()));
            }
            self.close(key, Status::Abandoned, reason.clone());
            self.report(key);
        }
        problems.finish()
    }

    pub(super) fn close(&mut self, key: Key, status: Status, reason: Option<Text>) {
        let now = self.now();
        self.change_state(key, |state| {
            state.enter(status, reason);
            state.finished_at = Some(now);
        });
    }

    /// Gives a task that is not in progress a fresh start.
    pub(super) fn open(&mut self, key: Key) {
        let unapproved = self.list[key].is_unapproved();
        self.store_implied_record(key);
        self.change_state(key, |state| {
            if state.status == Status::Completed {
                let totals = &mut state.records_mut().totals;
                totals.completions = totals.completions.saturating_add(1);
            }
            state.reopened |= state.status.frees_dependents();
            state.enter(if unapproved { Status::AwaitingApproval } else { Status::Pending }, None);
            state.finished_at = None;
            state.proposed = false;
            state.failures = 0;
        });
    }

    pub(super) fn check_open(&self, key: Key) -> Result<()> {
        let (id, status) = (self.list.id(key), self.list.status(key));
        if status.is_open() {
            return Ok(());
        }
        let hint = format!("Reopen it first: `tasklane reopen {id}`.");
        Err(Error::conflict(format!("{id} is {status}"), hint))
    }

    /// No target never means every task.
    pub(super) fn task_or_phase(
        &mut self,
        task: Option<Text>,
        phase: Option<Text>,
        run: Option<&Text>,
        expected_revision: Option<u64>,
    ) -> Result<Target> {
        match (task, phase) {
            (Some(task), None) => self.target(&task, run, expected_revision).map(Target::Task),
            (None, Some(phase)) => {
                self.list.check_phase(phase.trim())?;
                self.expect_list_revision(expected_revision)?;
                self.authority(run, false)?;
                Ok(Target::Phase(phase.trim().into()))
            }
            _ => Err(Error::invalid("there is no one target", "Name a `task` or a `phase`.")),
        }
    }

    /// In plan order.
    pub(super) fn members(&self, target: &Target) -> Vec<Key> {
        let mut members = match target {
            Target::Task(key) => vec![*key],
            Target::Phase(name) => self.list.phase_tasks(name).collect(),
        };
        self.list.sort_in_plan_order(&mut members);
        members
    }
}
