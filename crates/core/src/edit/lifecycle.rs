//! What an agent's lifecycle event does. The order of the checks is that of the table in
//! `docs/protocol.md`.

use serde_json::Value;

use super::Transaction;
use super::records::End;
use crate::list::Key;
use crate::model::{Action, Ending, Run, RunStatus, Seat, Signals};
use crate::protocol::Lifecycle;
use crate::{Result, limits};

/// Why an event was stale.
type Stale = &'static str;

impl Transaction<'_> {
    /// `on_worker` says that the event came on a worker's connection, by which its run now lives.
    pub fn lifecycle(&mut self, event: &Lifecycle, on_worker: bool) -> Result<Option<Stale>> {
        if let Some(fault) = event.fault() {
            return Ok(Some(fault));
        }
        limits::check_name("`runId`", &event.run_id)?;
        limits::check_name("`agentId`", &event.agent_id)?;
        (self.record.action, self.record.by) = (Action::Reported, Some(event.agent_id.clone()));
        Ok(self.report_on_run(event, on_worker).err())
    }

    fn report_on_run(&mut self, event: &Lifecycle, on_worker: bool) -> Result<(), Stale> {
        let key = event.task().and_then(|id| self.list.key(id)).ok_or("no such list or task")?;
        let runs = self.list.runs(key).ok_or("the task is not in progress")?;
        let attempt = self.list[key].state.attempt;
        let named = event.metadata.get(Lifecycle::ATTEMPT_KEY).filter(|named| !named.is_null());
        if named.is_some_and(|named| !names_attempt(named, attempt)) {
            return Err("the event is about another attempt");
        }
        match runs.find(&event.run_id) {
            Some((seat, _)) => self.hear_live_run(key, seat, event.status, on_worker),
            None if Run::is_own_id(&event.run_id) || runs.ended.contains(&event.run_id) => {
                return Err("the run has ended");
            }
            None if named.is_none() && attempt > 1 => {
                return Err("after the first attempt, a new run must carry `tasklane/attempt`");
            }
            None if runs.ended.len() >= limits::ENDED_RUNS => {
                return Err(
                    "the attempt has had too many runs; release the task and claim it again",
                );
            }
            None => self.hear_new_run(key, event, on_worker)?,
        }
        if event.status.is_active() {
            self.speakers.push((self.list.id(key).clone(), event.run_id.clone()));
        }
        Ok(())
    }

    fn hear_live_run(&mut self, key: Key, seat: Seat, status: RunStatus, on_worker: bool) {
        if status.is_active() {
            self.change_runs(key, |runs| {
                if let Some(run) = runs.seat_mut(seat) {
                    run.status = status;
                    run.signals.connection |= on_worker;
                }
            });
        } else if self.list.runs(key).is_some_and(|runs| runs.current() != seat) {
            self.end_run(key, seat);
        } else if status == RunStatus::Completed {
            self.hand_back(key);
        } else {
            self.break_attempt(key, status);
        }
    }

    fn hear_new_run(&mut self, key: Key, event: &Lifecycle, on_worker: bool) -> Result<(), Stale> {
        let state = &self.list[key].state;
        let runs = state.runs.as_ref().expect("the task is in progress");
        let is_from_owner = state.owner() == Some(&event.agent_id) && runs.delegate.is_none();
        let stale = if runs.delegated_at.is_some_and(|began| began >= event.timestamp) {
            "a later run has superseded it"
        } else if event.status.is_active() {
            let (id, agent) = (event.run_id.clone(), event.agent_id.clone());
            let signals = Signals { connection: on_worker, ..Signals::default() };
            self.change_runs(key, |runs| {
                runs.end(Seat::Delegate);
                runs.delegate = Some(Run { id, agent, status: event.status, signals });
                runs.delegated_at = Some(event.timestamp);
                runs.report = None;
            });
            return Ok(());
        } else if event.status != RunStatus::Completed && is_from_owner {
            self.break_attempt(key, event.status);
            return Ok(());
        } else {
            "the run ended before it was known"
        };
        self.change_runs(key, |runs| runs.ended.push(event.run_id.clone()));
        Err(stale)
    }

    fn break_attempt(&mut self, key: Key, status: RunStatus) {
        let (action, ending, reason) = match status {
            RunStatus::Stopped => (Action::Released, Ending::Stopped, "the agent was stopped"),
            RunStatus::Failed => (Action::Failed, Ending::Failed, "the agent failed"),
            _ => (Action::Interrupted, Ending::Interrupted, "the agent was interrupted"),
        };
        (self.record.action, self.record.reason) = (action, Some(reason.into()));
        self.end_attempt(key, End::new(ending, Some(reason.into())));
    }
}

/// We send a string, but some hosts turn it into a number on the way.
fn names_attempt(named: &Value, attempt: u32) -> bool {
    *named == attempt || named.as_str().is_some_and(|text| text.parse() == Ok(attempt))
}
