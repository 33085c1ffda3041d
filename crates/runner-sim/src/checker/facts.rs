//! What really happened to each run and each attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tasklane_core::model::{Attempt, Cause};
use tasklane_core::protocol::Complete;
use tasklane_core::{ErrorKind, Text, Time};
use tasklane_git::Kept;
use tasklane_runner::coordinator::{Assignment, AttemptId, Config, EndCall, Event, Halt};

use super::Checker;
use super::account::Told;
use crate::daemon::wall_time;
use crate::git::Patch;
use crate::runner::RunnerId;

/// The time tells two attempts with one number apart, after a backup was restored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptKey {
    pub task: Text,
    pub number: u32,
    started_at: Option<Time>,
}

pub(super) struct RunFacts {
    pub config: Config,
    pub ready_at: Option<Duration>,
    pub is_halted: bool,
    pub stopped_at: Option<Duration>,
    pub is_killed: bool,
    /// How many of its jobs have failed for no fault of a task.
    pub failed_jobs: usize,
    /// A call failed, so it cannot know what the daemon did.
    pub has_lost_daemon: bool,
    /// It has tried to take back the commit that it now has on the branch.
    pub has_tried_retracting: bool,
    /// It could not take back a commit that the daemon had refused.
    pub has_stranded_commit: bool,
    /// The attempt that it last tried to complete with a commit, and whether the daemon refused.
    pub completing: Option<AttemptId>,
    pub was_refused: bool,
    pub under_way: BTreeSet<AttemptKey>,
    /// The tasks for which a child or a set-up has failed.
    pub crashed: BTreeSet<Text>,
    /// The places that its notices have named.
    pub named: Vec<Kept>,
    pub told: Vec<(AttemptKey, Told)>,
}

pub(super) struct AttemptFacts {
    pub runner: RunnerId,
    pub assignment: Arc<Assignment>,
    /// The daemon's record as it was last seen.
    pub record: Option<Attempt>,
    pub ended_at: Option<Duration>,
    /// A backup was restored after it began, so the daemon may have forgotten any part of it.
    pub predates_restore: bool,
    /// Each thing that went wrong, as a record would name it.
    pub causes: Vec<Cause>,
    /// Its agent named an outage, and this run had no earlier reason to doubt the task.
    pub met_clear_outage: bool,
    pub has_done_its_task: bool,
    pub has_passed_check: bool,
    pub work_time: Duration,
    pub check_time: Duration,
    /// The patches that it found or wrote.
    pub in_care: BTreeSet<Patch>,
    /// The patches that each branch had when git named it.
    pub branches: BTreeMap<String, Vec<Patch>>,
    pub is_closed: bool,
}

impl AttemptKey {
    pub fn of(assignment: &Assignment) -> Self {
        let started_at = assignment.task.state.started_at;
        Self { task: assignment.id().clone(), number: assignment.attempt(), started_at }
    }

    pub fn of_record(task: &Text, record: &Attempt) -> Self {
        Self { task: task.clone(), number: record.attempt, started_at: record.started_at }
    }
}

impl AttemptFacts {
    /// Whether its record can be held to what happened.
    pub fn has_sound_record(&self) -> bool {
        !self.predates_restore
    }
}

impl Checker {
    pub(super) fn run(&mut self, runner: RunnerId) -> &mut RunFacts {
        self.runs.get_mut(&runner).expect("the runner was started")
    }

    pub(super) fn attempt(&mut self, key: &AttemptKey) -> &mut AttemptFacts {
        self.attempts.get_mut(key).expect("the attempt has begun")
    }

    pub fn on_runner_started(&mut self, runner: RunnerId, config: &Config) {
        let facts = RunFacts {
            config: config.clone(),
            ready_at: None,
            is_halted: false,
            stopped_at: None,
            is_killed: false,
            failed_jobs: 0,
            has_lost_daemon: false,
            has_tried_retracting: false,
            has_stranded_commit: false,
            completing: None,
            was_refused: false,
            under_way: BTreeSet::new(),
            crashed: BTreeSet::new(),
            named: Vec::new(),
            told: Vec::new(),
        };
        self.runs.insert(runner, facts);
    }

    pub(super) fn on_began(&mut self, runner: RunnerId, assignment: Arc<Assignment>) {
        let key = AttemptKey::of(&assignment);
        let record = self.early_records.remove(&key);
        let facts = AttemptFacts {
            runner,
            assignment,
            ended_at: record.as_ref().map(|_| self.now),
            record,
            predates_restore: key.started_at <= self.restored_at,
            causes: Vec::new(),
            met_clear_outage: false,
            has_done_its_task: false,
            has_passed_check: false,
            work_time: Duration::ZERO,
            check_time: Duration::ZERO,
            in_care: BTreeSet::new(),
            branches: BTreeMap::new(),
            is_closed: false,
        };
        self.run(runner).under_way.insert(key.clone());
        self.attempts.insert(key, facts);
    }

    pub fn on_halt(&mut self, runner: RunnerId, halt: Halt, now: Duration) {
        let run = self.run(runner);
        run.is_halted = true;
        if halt != Halt::Drain {
            run.stopped_at.get_or_insert(now);
        }
    }

    pub fn on_runner_killed(&mut self, runner: RunnerId) {
        self.run(runner).is_killed = true;
    }

    pub fn on_call_failed(&mut self, runner: RunnerId) {
        self.run(runner).has_lost_daemon = true;
    }

    pub fn on_restore(&mut self) {
        self.restored_at = Some(wall_time(self.now));
        for facts in self.attempts.values_mut() {
            facts.predates_restore = true;
        }
    }

    pub fn on_steered(&mut self, task: &str) {
        self.steered.insert(task.into());
    }

    pub fn on_approved(&mut self, diff: Text) {
        self.approved.insert(diff);
    }

    pub fn on_end_call(&mut self, runner: RunnerId, id: AttemptId, call: &EndCall) {
        if let EndCall::Complete(Complete { details: Some(details), .. }) = call
            && details.commit.is_some()
        {
            self.run(runner).completing = Some(id);
        }
    }

    pub fn on_event(&mut self, runner: RunnerId, event: &Event) {
        if let Event::Ended(id, Err(error)) = event {
            let run = self.run(runner);
            run.was_refused |= run.completing == Some(*id) && error.is_refusal();
            if error.kind == ErrorKind::NotReady {
                self.note_cause_for_all(runner, Cause::NotReady);
            }
        }
    }

    pub(super) fn note_cause_for_all(&mut self, runner: RunnerId, cause: Cause) {
        for key in self.run(runner).under_way.clone() {
            self.attempt(&key).causes.push(cause);
        }
    }
}
