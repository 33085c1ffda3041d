//! Starting and ending attempts, and who may end one.

use super::Transaction;
use super::records::{End, hold_if_exhausted};
use crate::list::Key;
use crate::list::locks::Lock;
use crate::model::{Action, Cause, Ending, Runs, Seat, Status};
use crate::protocol::{Claim, Transition};
use crate::{Error, ErrorKind, List, Result, Text};

/// What a caller shows in order to end an attempt.
#[derive(Clone, Copy)]
pub(crate) struct Authority<'a> {
    pub run: Option<&'a Text>,
    pub force: bool,
}

impl Transition {
    pub(super) fn authority(&self) -> Authority<'_> {
        Authority { run: self.run.as_ref(), force: self.force }
    }
}

impl Transaction<'_> {
    pub fn start_attempt(&mut self, key: Key, runs: Runs) {
        let now = self.now();
        self.record.action = Action::Claimed;
        self.record.by = runs.claimant.as_ref().map(|run| run.agent.clone());
        self.change_state(key, |state| {
            state.enter(Status::InProgress, None);
            state.attempt += 1;
            state.started_at = Some(now);
            state.runs = Some(runs.into());
        });
    }

    /// The task that a claim names, if it can start now. Naming it stands in for having its role.
    pub fn claimable(&mut self, name: &str, claim: &Claim) -> Result<Key> {
        let key = self.target(name, None, claim.expected_revision)?;
        let list = &*self.list;
        let (spec, state, id) = (&list[key].spec, &list[key].state, list.id(key));
        let wait = "Claim with no task and a wait, to be given the next that can start.";
        if let Some(owner) = state.owner() {
            return Err(Error::conflict(format!("{id} is already claimed by {owner}"), wait));
        }
        if !list.is_ready(key) {
            return Err(self.not_ready(key));
        }
        if list.settings().paused {
            let hint = "A person runs `tasklane resume`.";
            return Err(Error::new(ErrorKind::NotReady, "the list is paused", hint));
        }
        let has_role = claim.roles.is_empty() || spec.is_for(&claim.roles);
        if !has_role || !claim.labels.iter().all(|l| spec.labels.contains(l)) {
            let message = format!("{id} does not fit the roles and labels of this claim");
            return Err(Error::conflict(message, "Leave them out to take it all the same."));
        }
        if list.is_at_capacity() {
            let message = format!("the list is at its limit of {} in progress", list.running());
            return Err(Error::new(ErrorKind::AtCapacity, message, wait));
        }
        let Some(obstacle) = list.obstacle(key) else { return Ok(key) };
        let kind = match obstacle.lock {
            Lock::Resource(_) => ErrorKind::AtCapacity,
            Lock::Path(_) | Lock::Below(_) => ErrorKind::Conflict,
        };
        Err(Error::new(kind, list.describe_obstacle(key, &obstacle), wait))
    }

    pub(super) fn fail(&mut self, fail: Transition) -> Result<()> {
        self.give_up(fail, Ending::Failed, Cause::GaveUp)
    }

    pub(super) fn release(&mut self, release: Transition) -> Result<()> {
        self.give_up(release, Ending::Released, Cause::GaveBack)
    }

    fn give_up(
        &mut self,
        mut call: Transition,
        outcome: Ending,
        if_delegated: Cause,
    ) -> Result<()> {
        let (key, reason) = self.begin_transition(&call)?;
        if self.list.runs(key).is_none() {
            let message =
                format!("{} is {}, not in progress", self.list.id(key), self.list.status(key));
            return Err(Error::conflict(message, "There is no attempt to end."));
        }
        self.end_by_call(key, &mut call, End::new(outcome, reason), Some(if_delegated))
    }

    /// Ends the task's attempt, if it has one, with the details that the call may give.
    pub(super) fn end_by_call(
        &mut self,
        key: Key,
        call: &mut Transition,
        end: End,
        if_delegated: Option<Cause>,
    ) -> Result<()> {
        let given = call.details.take();
        self.check_may_end(key, call.authority())?;
        let details = self.details_of_call(key, call.authority(), given, if_delegated)?;
        if self.list.runs(key).is_some() {
            self.end_attempt(key, End { details, ..end });
        }
        Ok(())
    }

    /// Ends a run whose signal is lost, and with it the attempt if that depended on the run.
    /// Says whether the attempt ended.
    pub fn lose_run(&mut self, key: Key, seat: Seat, ending: Ending, reason: &str) -> bool {
        let Some(runs) = self.list.runs(key) else { return false };
        let ends_attempt = seat == runs.current() || (ending.is_failure() && runs.shares_signals());
        self.record.reason = Some(reason.into());
        if ends_attempt {
            self.end_attempt(key, End::new(ending, Some(reason.into())));
        } else {
            self.end_run(key, seat);
        }
        ends_attempt
    }

    /// Ends the current run, which went well but has not completed the task.
    pub(super) fn hand_back(&mut self, key: Key) {
        match self.list.runs(key) {
            Some(Runs { claimant: Some(_), delegate: Some(_), .. }) => {
                self.end_run(key, Seat::Delegate)
            }
            _ => {
                let reason = "its last run ended without completing it";
                self.end_attempt(key, End::new(Ending::Unfinished, Some(reason.into())));
            }
        }
    }

    /// Ends one of an attempt's two runs. The task is then the other's.
    pub(super) fn end_run(&mut self, key: Key, seat: Seat) {
        self.change_runs(key, |runs| runs.end(seat));
    }

    pub(super) fn change_runs(&mut self, key: Key, change: impl FnOnce(&mut Runs)) {
        self.change_state(key, |state| change(state.runs.as_mut().expect("it is in progress")));
    }

    pub(super) fn end_attempt(&mut self, key: Key, end: End) {
        let is_failure = end.outcome.is_failure();
        let limit = self.list.settings().failure_limit();
        self.push_record(key, end);
        self.change_state(key, |state| {
            state.enter(Status::Pending, None);
            if is_failure {
                state.failures += 1;
                hold_if_exhausted(state, limit);
            }
        });
    }

    /// Finds the task that a call is about, and checks the run and revision that the call names.
    pub fn target(&mut self, name: &str, run: Option<&Text>, expected: Option<u64>) -> Result<Key> {
        let key = match (self.list.resolve(name), run) {
            (Err(_), Some(_)) if self.list.last_attempt(name) > 0 => {
                return Err(stale_run(format!("{name} has been removed")));
            }
            (found, _) => found?,
        };
        self.check_run(key, run)?;
        self.expect_revision(key, expected)?;
        Ok(key)
    }

    pub(super) fn begin_transition(
        &mut self,
        transition: &Transition,
    ) -> Result<(Key, Option<Text>)> {
        let Transition { task, run, reason, expected_revision, .. } = transition;
        let key = self.target(task, run.as_ref(), *expected_revision)?;
        self.subject = Some(key);
        Ok((key, self.give_reason(reason.clone())?))
    }

    /// A run that a call names must be live, even with `force`.
    pub(super) fn check_run(&mut self, key: Key, run: Option<&Text>) -> Result<()> {
        let Some(run) = run else { return Ok(()) };
        let Some((_, live)) = self.list.runs(key).and_then(|runs| runs.find(run)) else {
            return Err(stale_run(whereabouts(self.list, key)));
        };
        self.record.by = Some(live.agent.clone());
        self.speakers.push((self.list.id(key).clone(), run.clone()));
        Ok(())
    }

    /// For a call about many tasks, whose run may be that of any.
    pub(super) fn authority<'a>(
        &mut self,
        run: Option<&'a Text>,
        force: bool,
    ) -> Result<Authority<'a>> {
        if let Some(id) = run {
            let holds =
                |key: &Key| self.list.runs(*key).is_some_and(|runs| runs.find(id).is_some());
            let key = self.list.in_progress().find(holds);
            self.check_run(key.ok_or_else(|| stale_run("no task has it".into()))?, run)?;
        }
        Ok(Authority { run, force })
    }

    pub(super) fn check_may_end(
        &mut self,
        key: Key,
        Authority { run, force }: Authority,
    ) -> Result<()> {
        let Some(runs) = self.list.runs(key) else { return Ok(()) };
        match run {
            Some(run) if runs.find(run).is_some() => {}
            _ if force => self.record.forced = true,
            // Any run that was named is live, but on another task.
            _ => {
                let hint = "Its holder passes the `run` that the claim returned. A person can insist with `force`.";
                return Err(Error::new(ErrorKind::RunRequired, whereabouts(self.list, key), hint));
            }
        }
        Ok(())
    }

    /// Dropping or removing a task frees its dependents, so it must not get round a check either.
    pub(super) fn check_may_discard(&mut self, key: Key, authority: Authority) -> Result<()> {
        if self.is_unverified_delegate(key, authority) {
            return Err(Error::conflict(
                format!("only the claimant of {} can drop or remove it", self.list.id(key)),
                "Complete the task with a summary, or fail or hold it with a reason.",
            ));
        }
        self.check_may_end(key, authority)
    }

    /// Whether the caller is a delegated run whose work the claimant means to check.
    pub(super) fn is_unverified_delegate(&self, key: Key, authority: Authority) -> bool {
        self.list.runs(key).is_some_and(|runs| runs.verify)
            && self.seat(key, authority) == Some(Seat::Delegate)
    }

    /// Which of the task's live runs the caller has shown, if any.
    pub(super) fn seat(&self, key: Key, authority: Authority) -> Option<Seat> {
        let (seat, _) = self.list.runs(key)?.find(authority.run?)?;
        Some(seat)
    }
}

fn whereabouts(list: &List, key: Key) -> String {
    let (id, state) = (list.id(key), &list[key].state);
    match state.owner() {
        Some(owner) => format!("{id} is in progress with {owner} (attempt {})", state.attempt),
        None => format!("{id} is {}", state.status),
    }
}

fn stale_run(whereabouts: String) -> Error {
    Error::new(
        ErrorKind::StaleRun,
        format!("that run is not live: {whereabouts}"),
        "Stop working on the task, and claim again.",
    )
}
