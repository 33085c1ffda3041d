//! Writing the record of an attempt as it ends, and adding to it afterwards.

use super::{Authority, Transaction};
use crate::list::Key;
use crate::model::{Attempt, Cause, Details, Ending, Recorded, Seat, State, Status};
use crate::protocol::Record;
use crate::{Error, ErrorKind, Result, Text, Time, excerpt, limits};

/// How an attempt ends.
pub(super) struct End {
    pub outcome: Ending,
    pub reason: Option<Text>,
    /// The result that came with the call. A delegated run's report takes its place.
    pub summary: Option<Text>,
    pub details: Details,
}

impl End {
    pub fn new(outcome: Ending, reason: Option<Text>) -> Self {
        Self { outcome, reason, summary: None, details: Details::default() }
    }
}

impl Transaction<'_> {
    /// The details for the attempt that a call ends: those that its claimant gave, or else
    /// `if_delegated` as the cause, if the caller is its delegated run.
    pub(super) fn details_of_call(
        &mut self,
        key: Key,
        authority: Authority,
        given: Option<Box<Details>>,
        if_delegated: Option<Cause>,
    ) -> Result<Details> {
        let seat = self.seat(key, authority);
        let Some(mut details) = given else {
            let cause = if_delegated.filter(|_| seat == Some(Seat::Delegate));
            return Ok(Details { cause, ..Details::default() });
        };
        if seat != Some(Seat::Claimant) {
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("only the claimant of {} can give `details`", self.list.id(key)),
                "Pass the `run` that the claim returned, or leave `details` out.",
            ));
        }
        details.tidy()?;
        self.shown_attempt = Some((key, self.list[key].state.attempt));
        Ok(*details)
    }

    /// Records the attempt in progress. If there is none, it records what befell the last.
    pub(super) fn push_record(&mut self, key: Key, end: End) {
        self.store_implied_record(key);
        let task = &self.list[key];
        let state = &task.state;
        let known_notes = state.records.as_ref().and_then(|records| records.known_notes());
        let report = state.runs.as_ref().and_then(|runs| runs.report.as_ref());
        let is_forced = end.details.cause == Some(Cause::Forced);
        let record = Attempt {
            agent: state.owner().or(self.record.by.as_ref().filter(|_| is_forced)).cloned(),
            reason: end.reason,
            notes: task.spec.notes.clone().filter(|notes| Some(notes) != known_notes),
            summary: report.map_or(end.summary, |report| report.summary.clone()),
            started_at: state.started_at.filter(|_| state.runs.is_some()),
            details: end.details,
            ..Attempt::new(state.attempt, end.outcome, self.now())
        };
        self.log_details(key, &record.details);
        self.change_state(key, |state| state.records_mut().push(record));
    }

    /// Comes before any change to what an implied record is read from.
    pub(super) fn store_implied_record(&mut self, key: Key) {
        if let Some(record) = self.list[key].implied_record() {
            self.change_state(key, |state| {
                state.agent = None;
                state.records_mut().push(record);
            });
        }
    }

    pub(super) fn add_to_record(&mut self, request: Record) -> Result<()> {
        let Record { task, attempt, started_at, mut details, refund } = request;
        let key = self.list.resolve(&task)?;
        details.tidy()?;
        self.store_implied_record(key);
        let index = self.find_record(key, attempt, started_at)?;
        let old = self.list[key].state.stored_attempts()[index].details.clone();
        if old.diff.is_some() && details.diff.is_some() && old.diff != details.diff {
            return Err(Error::conflict(
                format!("attempt {attempt} of {} has another `diff`", self.list.id(key)),
                "An approval is given for one result. Propose another in a new attempt.",
            ));
        }
        let mut new = old.clone();
        new.fill_in(*details);
        self.log_details(key, &new);
        self.change_state(key, |state| {
            let records = state.records_mut();
            records.totals.recount(&old, &new);
            records.attempts[index].details = new;
        });
        let mut reason = format!("attempt {attempt}");
        if refund && is_standing_failure(&self.list[key].state, index) {
            self.take_back_failure(key, index);
            reason += " no longer counts as a failure";
        }
        self.record.reason = Some(reason.into());
        self.subject = Some(key);
        self.shown_attempt = Some((key, attempt));
        Ok(())
    }

    fn find_record(&self, key: Key, attempt: u32, started_at: Option<Time>) -> Result<usize> {
        let id = self.list.id(key);
        let state = &self.list[key].state;
        let is_meant = |start: Option<Time>| started_at.is_none() || started_at == start;
        if state.runs.is_some() && state.attempt == attempt && is_meant(state.started_at) {
            return Err(Error::conflict(
                format!("attempt {attempt} of {id} has not ended"),
                "Give `details` with the call that ends it.",
            ));
        }
        let index = state.records.as_ref().and_then(|records| records.position(attempt));
        index.filter(|&index| is_meant(state.stored_attempts()[index].started_at)).ok_or_else(
            || {
                Error::not_found(
                    format!("{id} has no record of attempt {attempt}"),
                    format!("`tasklane show {id}` lists the attempts that are on record."),
                )
            },
        )
    }

    fn take_back_failure(&mut self, key: Key, index: usize) {
        let limit = self.list.settings().failure_limit();
        let is_unapproved = self.list[key].is_unapproved();
        self.change_state(key, |state| {
            state.records_mut().attempts[index].outcome = Ending::Released;
            state.failures -= 1;
            if state.exhausted {
                let status = if is_unapproved { Status::AwaitingApproval } else { Status::Pending };
                state.enter(status, None);
                hold_if_exhausted(state, limit);
            }
        });
    }

    fn log_details(&mut self, key: Key, details: &Details) {
        let Details { cause, commit, flags, .. } = details;
        let is_telling = cause.is_some() || commit.is_some() || !flags.is_empty();
        if is_telling && self.record.recorded.len() < limits::NAMED_TASKS {
            self.record.recorded.push(Recorded {
                task: self.list.id(key).clone(),
                cause: *cause,
                commit: commit.clone(),
                flags: flags.clone(),
            });
        }
    }
}

pub(super) fn hold_if_exhausted(state: &mut State, limit: u32) {
    if state.failures < limit {
        return;
    }
    let mut reason = match state.failures {
        1 => "failed once".into(),
        count => format!("failed {count} times"),
    };
    let last = state.stored_attempts().iter().rfind(|record| record.outcome.is_failure());
    if let Some(last) = last.and_then(|record| record.reason.as_ref()) {
        reason += &format!(": {}", excerpt(last, 500));
    }
    state.enter(Status::OnHold, Some(reason.into()));
    state.exhausted = true;
}

/// Reopening forgives all failures, so those that stand are the latest.
fn is_standing_failure(state: &State, index: usize) -> bool {
    let since = &state.stored_attempts()[index..];
    let failures = since.iter().filter(|record| record.outcome.is_failure()).count();
    since[0].outcome.is_failure() && failures <= state.failures as usize
}
