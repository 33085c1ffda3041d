//! A claimed task, and what the records of its earlier attempts mean for this one.

use std::sync::Arc;

use tasklane_core::model::{Attempt, Cause, Ending, Flag, Kept, Message};
use tasklane_core::protocol::{Briefing, Claimed, Got, RunMetadata, TaskView};
use tasklane_core::{Text, Time};

use super::config::{AgentProfile, Config, WorkerKind};
use crate::key::task_key;

#[derive(Debug)]
pub struct Assignment {
    /// Slots are numbered from 1.
    pub slot: usize,
    pub agent: Text,
    pub worker: WorkerKind,
    /// The task as the claim left it.
    pub task: TaskView,
    pub key: String,
    /// The claimant's run. It never leaves the runner, so only the runner can complete the task.
    pub(crate) run: Text,
    /// The delegated run, by which the child reports.
    pub child_run: Text,
    pub metadata: RunMetadata,
    pub briefing: Briefing,
}

/// Tells an attempt from one with the same number, after a backup was restored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct AttemptStamp {
    pub number: u32,
    pub started_at: Option<Time>,
}

impl Assignment {
    /// `None` if the claim got nothing.
    pub(super) fn new(config: &Config, slot: usize, claimed: Claimed) -> Option<Self> {
        let task = *claimed.task?;
        let briefing = *claimed.briefing?;
        Some(Self {
            slot,
            agent: config.agent_name(slot),
            worker: config.worker_for(&task.spec),
            key: task_key(&briefing.identity, &task),
            run: claimed.run?,
            child_run: claimed.delegated_run?,
            metadata: claimed.metadata?,
            task,
            briefing,
        })
    }

    pub fn id(&self) -> &Text {
        &self.task.spec.id
    }

    pub fn attempt(&self) -> u32 {
        self.task.state.attempt
    }

    pub(super) fn stamp(&self) -> AttemptStamp {
        AttemptStamp { number: self.attempt(), started_at: self.task.state.started_at }
    }

    pub fn is_agent(&self) -> bool {
        self.agent_profile().is_some()
    }

    pub(super) fn agent_profile(&self) -> Option<&AgentProfile> {
        if let WorkerKind::Agent(agent) = &self.worker { Some(agent) } else { None }
    }

    /// The conversation that this attempt goes on with. After an agent has itself failed, a fresh
    /// one has the better chance.
    pub(super) fn session(&self) -> Option<&Text> {
        use Cause::{Crash, GaveBack, GaveUp, NoReport, Silence, TimeLimit};
        let has_failed =
            |record| has_cause(record, &[Crash, GaveBack, GaveUp, NoReport, Silence, TimeLimit]);
        let same_work =
            self.unfinished().take_while(|record| !was_taken_away(record) && !has_failed(record));
        same_work.filter_map(|record| record.details.session.as_ref()).next()
    }

    pub(super) fn git_task(&self, list: &str) -> tasklane_git::Task {
        // 0.4.0 kept no record of an attempt that completed its task, which left a gap in the numbers.
        let numbers = self.unfinished().zip((1..self.attempt()).rev());
        let unbroken = numbers.take_while(|(record, number)| record.attempt == *number);
        tasklane_git::Task {
            key: self.key.clone(),
            old_key: task_key(list, &self.task),
            id: self.id().to_string(),
            attempt: self.attempt(),
            completions: self.briefing.totals.completions,
            unfinished: unbroken.map(|(_, number)| number).collect(),
            plan: self.task.spec.source.as_deref().map(Into::into),
        }
    }

    /// The time tells this attempt from one with the same number, after a backup was restored.
    pub(super) fn is_current_in(&self, got: &Got) -> bool {
        let state = &got.task.state;
        state.owner.is_some()
            && state.attempt == self.attempt()
            && state.started_at == self.task.state.started_at
    }

    pub(super) fn record_in<'a>(&self, got: &'a Got) -> Option<&'a Attempt> {
        got.attempts.iter().find(|record| {
            record.attempt == self.attempt() && record.started_at == self.task.state.started_at
        })
    }

    /// Whether a person has said anything that a command may not have had before it reported.
    pub(super) fn has_unseen_guidance(&self, got: &Got) -> bool {
        let is_left_on_queue = !self.briefing.queued.is_empty();
        let last_id = |guidance: &[Arc<Message>]| guidance.last().map(|message| message.id);
        is_left_on_queue || last_id(&got.guidance) != last_id(&self.briefing.guidance)
    }

    /// The attempts since the task was last completed, newest first.
    fn unfinished(&self) -> impl Iterator<Item = &Attempt> {
        let newest_first = self.briefing.attempts.iter().rev();
        newest_first
            .take_while(|record| !matches!(record.outcome, Ending::Completed | Ending::SentBack))
    }

    /// How many attempts have ended for one of these causes since the task was last on hold.
    pub(super) fn count(&self, causes: &[Cause]) -> usize {
        let since_hold = self.unfinished().take_while(|record| {
            // A review that sends its work back is withdrawn too, but no person hears of that.
            record.outcome != Ending::Withdrawn || has_cause(record, &[Cause::SentBack])
        });
        since_hold.filter(|record| has_cause(record, causes)).count()
    }

    pub(super) fn would_be_held_by_a_failure(&self) -> bool {
        self.task.state.failures + 1 >= self.briefing.failure_limit
    }

    /// Whether the last attempt finished its work, which then did not land.
    pub(super) fn follows_whole_work(&self) -> bool {
        let causes = [Cause::CheckFailed, Cause::Conflict, Cause::UnresolvedConflict];
        self.unfinished().next().is_some_and(|last| has_cause(last, &causes))
    }

    /// An attempt that was cut short before any program ran may not have set that work aside.
    pub(super) fn follows_unwanted_work(&self) -> bool {
        let has_opened = |record: &&Attempt| {
            record.started_at.is_some()
                && (!was_cut_short(record) || record.details.work_ms.is_some())
        };
        let last = self.briefing.attempts.iter().rfind(has_opened);
        last.is_some_and(|record| was_taken_away(record) && !was_completed_by_runner(record))
    }

    pub(super) fn has_record_of(&self, kept: &Kept) -> bool {
        self.briefing.attempts.iter().any(|record| record.details.kept.contains(kept))
    }

    pub(super) fn was_told_of(&self, flag: Flag) -> bool {
        self.unfinished().any(|record| {
            has_cause(record, &[Cause::Flagged]) && record.details.flags.contains(&flag)
        })
    }

    pub(super) fn is_approved(&self, diff: &str) -> bool {
        self.unfinished()
            .any(|record| record.approved && record.details.diff.as_deref() == Some(diff))
    }

    /// Whether a result has been approved, and nothing has happened since that a child must see to.
    pub(super) fn has_approved_result(&self) -> bool {
        let Some(last) = self.unfinished().find(|record| !was_cut_short(record)) else {
            return false;
        };
        // A command may leave a steer on the queue for ever, so only a new one counts.
        let is_new_steer =
            |message: &Arc<Message>| message.task.is_some() && Some(message.at) >= last.started_at;
        last.approved && !self.briefing.queued.iter().any(is_new_steer)
    }

    pub(super) fn approved_report(&self) -> Option<&Text> {
        self.unfinished().find(|record| record.approved)?.summary.as_ref()
    }

    /// The attempt that first finished the work which this one goes on from. Later ones only repaired it.
    /// Steering changes what the work is, so the agent is then asked to sum it all up again.
    pub(super) fn author(&self) -> Option<&Attempt> {
        let same_work = self
            .unfinished()
            .take_while(|record| !was_taken_away(record) && !has_cause(record, &[Cause::Steered]));
        let has_finished = |record: &&Attempt| {
            let was_judged = has_cause(record, &[Cause::CheckFailed, Cause::Conflict]);
            (was_judged || record.summary.is_some())
                && !record.details.flags.contains(&Flag::NoChange)
        };
        same_work.filter(has_finished).last()
    }

    /// What the task came to before it was sent back or reopened. That work is on the branch too.
    pub(super) fn earlier_summaries(&self) -> impl Iterator<Item = &Text> {
        let completed = self.briefing.attempts.iter();
        completed
            .filter(|record| matches!(record.outcome, Ending::Completed | Ending::SentBack))
            .filter(|record| record.details.commit.is_some())
            .filter_map(|record| record.summary.as_ref())
    }
}

/// Whether a person or another worker ended the attempt, so that its work is no longer wanted.
pub(super) fn was_taken_away(record: &Attempt) -> bool {
    let lost_its_runner = matches!(record.outcome, Ending::Interrupted | Ending::Recovered);
    // The records of 0.4.0 have no start, and no cause whoever ended them.
    let could_have_cause = record.started_at.is_some();
    could_have_cause
        && !lost_its_runner
        && matches!(record.details.cause, None | Some(Cause::Forced))
}

pub(super) fn was_completed_by_runner(record: &Attempt) -> bool {
    record.is_completed() && record.details.cause.is_none()
}

/// Whether the attempt ended for a reason that says nothing of its task.
fn was_cut_short(record: &Attempt) -> bool {
    matches!(record.outcome, Ending::Interrupted | Ending::Recovered)
        || has_cause(record, &[Cause::Stopped, Cause::Budget, Cause::Git, Cause::RunnerFault])
}

pub(super) fn was_ended_by_its_child(record: &Attempt) -> bool {
    has_cause(record, &[Cause::Question, Cause::GaveUp, Cause::GaveBack, Cause::SentBack])
}

fn has_cause(record: &Attempt, causes: &[Cause]) -> bool {
    record.details.cause.is_some_and(|cause| causes.contains(&cause))
}
