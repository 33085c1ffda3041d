//! Completing, holding, reopening and dropping.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::{Authority, Transaction};
use crate::error::Problems;
use crate::list::Key;
use crate::model::spec::dedup;
use crate::model::{Spec, Status};
use crate::protocol::{Abandon, Complete, Transition};
use crate::{Error, ErrorKind, Result, Text};

pub(super) enum Target {
    Task(Key),
    Phase(Text),
}

impl Transaction<'_> {
    pub(super) fn complete(&mut self, complete: Complete) -> Result<()> {
        let Complete { task, phase, run, force, summary, evidence, expected_revision, .. } =
            complete;
        let named = task.as_ref().and_then(|task| self.list.resolve(task).ok());
        if run.is_some() && named.is_some_and(|key| self.list[key].state.completed_by == run) {
            return Ok(());
        }
        let authority = Authority { run: run.as_ref(), force };
        let key = match self.task_or_phase(task, phase, run.as_ref(), expected_revision)? {
            Target::Task(key) => key,
            Target::Phase(_) if summary.is_some() || !evidence.is_empty() => {
                return Err(Error::invalid("a phase has no result", "Give a summary to a task."));
            }
            phase => return self.complete_all(self.members(&phase), authority),
        };
        if self.list.status(key) == Status::Completed {
            return Ok(());
        }
        self.finish(key, authority)?;
        if summary.is_none() && evidence.is_empty() {
            return Ok(());
        }
        let mut spec = Spec::clone(&self.list[key].spec);
        spec.summary = summary.or(spec.summary);
        spec.evidence.extend(evidence);
        dedup(&mut spec.evidence);
        self.rewrite(key, spec)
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
                problems.note(self.finish(key, authority));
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

    fn finish(&mut self, key: Key, authority: Authority) -> Result<()> {
        let task = &self.list[key];
        let allowed = match task.state.status {
            Status::Pending | Status::InProgress => true,
            Status::OnHold => authority.force && !task.is_unapproved(),
            _ => false,
        };
        let is_claimed = task.state.status == Status::InProgress;
        let needs_force =
            !is_claimed && (task.state.attempt > 0 || task.state.status == Status::OnHold);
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
        if self.is_unverified_delegate(key, authority) {
            self.hand_back(key);
        } else {
            self.close(key, Status::Completed, None);
        }
        if let Some(run) = authority.run {
            self.list.stamp(key, |state| state.completed_by = Some(run.clone()));
        }
        Ok(())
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

    pub(super) fn hold(&mut self, hold: Transition) -> Result<()> {
        let (key, reason) = self.begin_transition(&hold)?;
        self.check_open(key)?;
        self.withdraw(key, hold.authority(), reason.clone())?;
        self.change_state(key, |state| {
            state.status = Status::OnHold;
            state.hold_reason = reason.or(state.hold_reason.take());
        });
        Ok(())
    }

    pub(super) fn reopen(&mut self, reopen: Transition) -> Result<()> {
        let (key, reason) = self.begin_transition(&reopen)?;
        let list = &*self.list;
        let is_gathered = !list.is_waiting(key) && list.subtasks(key).next().is_some();
        if list[key].spec.group && list.status(key) == Status::Completed && is_gathered {
            return Err(Error::conflict(
                format!("{} is a group whose subtasks are all finished", list.id(key)),
                "Reopen or add a subtask, and the group reopens with it.",
            ));
        }
        self.withdraw(key, reopen.authority(), reason)?;
        self.open(key);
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
            problems.note(self.withdraw(
                key,
                Authority { force: true, ..authority },
                reason.clone(),
            ));
            self.close(key, Status::Abandoned, reason.clone());
            self.report(key);
        }
        problems.finish()
    }

    pub(super) fn close(&mut self, key: Key, status: Status, reason: Option<Text>) {
        let now = self.now();
        self.change_state(key, |state| {
            (state.status, state.hold_reason, state.finished_at) = (status, reason, Some(now));
            (state.owner, state.runs, state.completed_by) = (None, None, None);
        });
    }

    /// Gives a task that is not in progress a fresh start.
    pub(super) fn open(&mut self, key: Key) {
        let unapproved = self.list[key].is_unapproved();
        self.change_state(key, |state| {
            state.reopened |= state.status.frees_dependents();
            state.status = if unapproved { Status::AwaitingApproval } else { Status::Pending };
            (state.hold_reason, state.finished_at, state.completed_by) = (None, None, None);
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
