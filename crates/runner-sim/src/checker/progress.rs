//! The night goes on: limits bind, nothing waits for no reason, and no task pays for another's fault.

use std::time::Duration;

use tasklane_core::model::{Attempt, Cause, Ending};
use tasklane_runner::coordinator::Conclusion;

use super::{AttemptKey, Checker, GOES_ON};
use crate::behaviour::ChildExit;
use crate::connection::DELAY;
use crate::jobs::{Running, State};
use crate::runner::RunnerId;
use crate::world::World;

/// The time for a few messages, and for SIGKILL to follow SIGTERM.
const SLACK: Duration = Duration::from_secs(7);
const STOP_MAX: Duration = Duration::from_secs(20);
/// How long a child may stay after its report, and how long in silence if it has been steered.
const AFTER_REPORT_MAX: Duration = Duration::from_mins(2);
const AFTER_STEERED_REPORT_MAX: Duration = Duration::from_mins(10);
/// It is longer than any pause in an outage.
const IDLE_MAX: Duration = Duration::from_mins(17);
const STEPS_AN_INSTANT_MAX: u64 = 1_000;

impl Checker {
    pub fn on_step(&mut self, now: Duration) {
        self.steps_this_instant = if now == self.now { self.steps_this_instant + 1 } else { 0 };
        self.now = now;
        assert!(self.steps_this_instant < STEPS_AN_INSTANT_MAX, "{GOES_ON}: time stands still");
    }

    pub fn on_claim(&mut self, runner: RunnerId) {
        assert!(!self.run(runner).is_halted, "{GOES_ON}: {runner:?} claims after a halt");
    }

    pub fn check_progress(&self, world: &World) {
        for job in world.jobs.values().filter(|job| job.program().is_some() && !job.is_orphan) {
            if let Some(limit) = self.runs[&job.holder.runner].config.timeout {
                let is_in_time = self.now <= job.began + limit + SLACK;
                assert!(is_in_time, "{GOES_ON}: a program of {:?} outlasts its limit", job.attempt);
            }
            let is_needed =
                self.time_to_leave(job, world).is_none_or(|time| self.now <= time + SLACK);
            assert!(
                is_needed,
                "{GOES_ON}: a program of {:?} outlasts its attempt or its report",
                job.attempt
            );
        }
        for &runner in world.runners.keys() {
            let is_in_time =
                self.runs[&runner].stopped_at.is_none_or(|time| self.now <= time + STOP_MAX);
            assert!(is_in_time, "{GOES_ON}: {runner:?} was stopped, and has not ended");
            assert!(
                !self.is_idle_beside_work(runner, world),
                "{GOES_ON}: {runner:?} leaves a ready task"
            );
        }
    }

    fn time_to_leave(&self, job: &Running, world: &World) -> Option<Duration> {
        let key = job.attempt.as_ref()?;
        let facts = &self.attempts[key];
        let connected_at = world.runners[&facts.runner].session.connected_at?;
        if facts.predates_restore {
            return None;
        }
        let Some(child) = &job.child else { return Some(facts.ended_at?.max(connected_at)) };
        let is_ended_by_person =
            facts.record.as_ref().is_some_and(|record| record.details.cause.is_none());
        let (since, allowed) = match (facts.ended_at, child.reported_at) {
            (Some(ended_at), _) if is_ended_by_person => (ended_at, Duration::ZERO),
            (Some(ended_at), _) => (ended_at, AFTER_REPORT_MAX),
            (None, Some(reported_at)) if !self.steered.contains(&key.task) => {
                (reported_at, AFTER_REPORT_MAX)
            }
            (None, Some(reported_at)) if child.behaviour.exit == ChildExit::Never => {
                (reported_at, AFTER_STEERED_REPORT_MAX)
            }
            (None, _) => return None,
        };
        Some(since.max(connected_at) + allowed)
    }

    fn is_idle_beside_work(&self, runner: RunnerId, world: &World) -> bool {
        let run = &self.runs[&runner];
        let Some(ready_at) = run.ready_at else { return false };
        if self.now < world.daemon.changed_at.max(ready_at) + IDLE_MAX {
            return false;
        }
        let is_winding_up = run.is_halted || run.failed_jobs > 0 || run.config.max_tasks.is_some();
        // It may have given up on an outage, and be waiting for its last attempts.
        let may_have_given_up =
            run.config.backoff.is_some() && !run.crashed.is_empty() && !run.under_way.is_empty();
        let is_git_hung =
            world.jobs.values().any(|job| job.state == State::Hung && job.program().is_none());
        let has_free_slot = run.under_way.len() < run.config.slots.get();
        let is_awaiting_child = run.under_way.iter().any(|key| self.attempts[key].record.is_some());
        has_free_slot
            && !(is_winding_up || may_have_given_up || is_git_hung || is_awaiting_child)
            && world.daemon.is_up
            && world.daemon.ready_since.is_some()
    }

    pub(super) fn check_charge(&self, key: &AttemptKey, record: &Attempt) {
        use Cause::{
            CheckFailed, Crash, GaveUp, NoReport, Outage, SetUp, Silence, TimeLimit,
            UnresolvedConflict,
        };
        let facts = &self.attempts[key];
        let run = &self.runs[&facts.runner];
        if !record.outcome.is_failure() || !facts.has_sound_record() {
            return;
        }
        let is_fair = match (record.outcome, record.details.cause) {
            (Ending::Interrupted, _) => run.is_killed || run.has_lost_daemon,
            (_, Some(GaveUp)) => true,
            _ if facts.met_clear_outage && run.config.backoff.is_some() => false,
            // A refund comes too late if a person has forgiven the failure already.
            (
                _,
                Some(
                    cause @ (CheckFailed | Crash | NoReport | Outage | SetUp | Silence | TimeLimit
                    | UnresolvedConflict),
                ),
            ) => facts.causes.contains(&cause),
            _ => false,
        };
        assert!(is_fair, "{GOES_ON}: {key:?} is charged {record:?}, after {:?}", facts.causes);
    }

    pub(super) fn check_reason_to_end(
        &self,
        runner: RunnerId,
        conclusion: &Conclusion,
        world: &World,
    ) {
        let run = &self.runs[&runner];
        let has_reason = match conclusion {
            Conclusion::Drained => {
                // A task may have become ready while the last answer was on its way.
                let is_news = |since| self.now <= since + DELAY;
                !run.config.follow && world.daemon.ready_since.is_none_or(is_news)
            }
            Conclusion::MaxTasks => run.config.max_tasks.is_some_and(|most| run.told.len() >= most),
            Conclusion::Outage => run.config.backoff.is_some() && !run.crashed.is_empty(),
            Conclusion::ServiceOutage(outage) => world.services.has_failed(&outage.agent),
            Conclusion::Budget(_) => {
                run.config.budget.tokens.is_some_and(|most| world.services.tokens_sent >= most)
            }
            Conclusion::Halted => run.is_halted,
            Conclusion::SetUpFails(_) => run.ready_at.is_none(),
            Conclusion::Faults(_) => run.failed_jobs >= if run.ready_at.is_some() { 3 } else { 1 },
            Conclusion::Error(_) => run.failed_jobs > 0 || run.has_lost_daemon,
        };
        assert!(has_reason, "{GOES_ON}: {runner:?} has no reason to end as {conclusion:?}");
    }

    pub fn check_finishing(&self, deadline: Duration, world: &World) {
        if self.now < deadline {
            return;
        }
        let open = world.daemon.tasks().into_iter().filter(|task| task.state.status.is_open());
        let open: Vec<_> = open.map(|task| (task.spec.id.clone(), task.state.attempt)).collect();
        panic!(
            "{GOES_ON}: the work does not finish. These are open, after so many attempts: {open:?}"
        );
    }
}
