//! Holds the runner to its five promises. It shares no rule with the coordinator.
//!
//! `facts` and `causes` note what really happened. Each other file judges one promise by that.

mod account;
mod causes;
mod exclusion;
mod facts;
mod landing;
mod progress;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tasklane_core::model::Attempt;
use tasklane_core::protocol::Got;
use tasklane_core::{Text, Time};
use tasklane_runner::coordinator::{Conclusion, Notice};

pub use self::account::Tally;
pub use self::facts::AttemptKey;
use self::facts::{AttemptFacts, RunFacts};
use crate::env::Env;
use crate::git::{Patch, Repository};
use crate::jobs::Jobs;
use crate::runner::{Holder, RunnerId};
use crate::world::World;

const DONE: &str = "Done means landed and checked";
const KEPT: &str = "No work is lost";
const EXCLUSIVE: &str = "Yours stays yours";
const GOES_ON: &str = "The night goes on";
const TRUE_ACCOUNT: &str = "The account is true";

#[derive(Default)]
pub struct Checker {
    runs: BTreeMap<RunnerId, RunFacts>,
    attempts: BTreeMap<AttemptKey, AttemptFacts>,
    /// The records of attempts that ended before their runner began them, if it ever did.
    early_records: BTreeMap<AttemptKey, Attempt>,
    /// Who wrote each patch that no child has undone.
    authors: BTreeMap<Patch, AttemptKey>,
    /// The commits on which the check has passed.
    passed: BTreeSet<String>,
    /// The commits that have been on the branch.
    advanced: BTreeSet<String>,
    /// The commits that the daemon has taken a completion for.
    completed: BTreeSet<Text>,
    approved: BTreeSet<Text>,
    steered: BTreeSet<Text>,
    restored_at: Option<Time>,
    now: Duration,
    steps_this_instant: u64,
}

impl Checker {
    pub fn on_task_changed(&mut self, got: &Got, repository: &Repository, env: &mut Env) {
        for record in &got.attempts {
            let key = AttemptKey::of_record(&got.task.spec.id, record);
            let Some(facts) = self.attempts.get_mut(&key) else {
                self.early_records.insert(key, record.clone());
                continue;
            };
            if facts.record.as_ref() == Some(record) {
                continue;
            }
            // An attempt ends a second time if a restored backup has it in progress.
            let old = facts.record.replace(record.clone());
            let is_new = old.is_none_or(|old| old.ended_at != record.ended_at);
            if is_new {
                facts.ended_at = Some(env.now);
                let cause = record.details.cause.map(|cause| format!(" ({cause:?})"));
                env.count(format!("attempt: {:?}{}", record.outcome, cause.unwrap_or_default()));
                self.check_completion(&key, record, repository);
            }
            self.check_charge(&key, record);
            self.check_cause(&key, record);
        }
    }

    pub fn on_notice(
        &mut self,
        runner: RunnerId,
        notice: Notice,
        repository: &Repository,
        env: &mut Env,
    ) {
        match notice {
            Notice::Ready => self.run(runner).ready_at = Some(env.now),
            Notice::Began(assignment) => self.on_began(runner, assignment),
            Notice::Kept { places, .. } => self.run(runner).named.extend(places),
            Notice::Ended(ended) => {
                self.check_work_is_named(&ended, repository);
                self.on_ended(runner, &ended);
            }
            Notice::Refunded(task, record) => {
                env.count("attempt: refunded");
                self.on_refunded(runner, &task, *record);
            }
            _ => {}
        }
    }

    pub fn on_unlock(&mut self, holder: Holder, jobs: &Jobs, repository: &Repository) {
        exclusion::check_has_no_job(holder, jobs);
        self.check_refused_commits(holder, repository);
    }

    pub fn check_conclusion(&self, runner: RunnerId, conclusion: &Conclusion, world: &World) {
        exclusion::check_nothing_is_left(runner, world);
        self.check_stranded_commit_is_told(runner, conclusion);
        self.check_reason_to_end(runner, conclusion, world);
        self.check_tally(runner);
    }

    pub fn check_end(&self, world: &World) {
        landing::check_completions_stand(world);
        self.check_all_work_exists(&world.repository);
    }
}
