//! Yours stays yours, as far as the coordinator decides it: programs keep to their own
//! directories, a task has one child at a time, and a run leaves nothing behind.

use tasklane_runner::coordinator::{GitJob, Job, Owner};

use super::{Checker, EXCLUSIVE};
use crate::env::Env;
use crate::git::{Repository, directory};
use crate::jobs::{Jobs, Running};
use crate::runner::{Holder, RunnerId};
use crate::session::Purpose;
use crate::world::World;

impl Checker {
    pub fn on_job_started(
        &mut self,
        job: &Running,
        others: &Jobs,
        repository: &Repository,
        env: &mut Env,
    ) {
        check_has_no_job(job.holder, others);
        let run = self.run(job.holder.runner);
        run.has_tried_retracting |= matches!(job.job, Job::Git(GitJob::Retract));
        if run.config.is_isolated {
            check_place(job, repository);
        }
        if job.is_child() {
            let rivals = others
                .values()
                .filter(|other| other.is_child() && other.task_key() == job.task_key());
            for rival in rivals {
                self.check_overlap(job, rival, env);
            }
        }
    }

    /// One overlap is allowed. With no workspace, a plain command's first attempt does not look for
    /// processes, as that would slow every task, and a restored backup can make an attempt the first.
    fn check_overlap(&self, child: &Running, rival: &Running, env: &mut Env) {
        let key = child.attempt.as_ref().expect("a child has a task");
        let rival_key = rival.attempt.as_ref().expect("a child has a task");
        let facts = &self.attempts[key];
        let rival_facts = &self.attempts[rival_key];
        let is_known_gap = !self.runs[&facts.runner].config.is_isolated
            && !facts.assignment.is_agent()
            && key.number == 1
            && facts.runner != rival_facts.runner
            && rival_facts.predates_restore;
        assert!(is_known_gap, "{EXCLUSIVE}: {key:?} has a child beside that of {rival_key:?}");
        env.count("known gap: two runners' commands on one task, after a restore");
    }
}

fn check_place(job: &Running, repository: &Repository) {
    let Some(program) = job.program() else { return };
    let top = program.place.as_ref().map(|place| &place.top);
    let is_own = match (job.holder.owner, job.task_key()) {
        (Owner::Attempt(_), Some(key)) => {
            let holder = repository.workspaces.get(key).and_then(|workspace| workspace.holder);
            top == Some(&directory(key)) && holder == Some(job.holder)
        }
        _ => top == Some(&directory("check")) && repository.check_tree(job.holder).is_some(),
    };
    assert!(is_own, "{EXCLUSIVE}: a program of {:?} runs in {top:?}", job.holder);
}

pub(super) fn check_has_no_job(holder: Holder, jobs: &Jobs) {
    assert!(jobs.values().all(|job| job.holder != holder), "{EXCLUSIVE}: {holder:?} has a job");
}

pub(super) fn check_nothing_is_left(runner: RunnerId, world: &World) {
    let has_job = world.jobs.values().any(|job| job.holder.runner == runner);
    assert!(!has_job, "{EXCLUSIVE}: {runner:?} ends with a job under way");
    let has_lock = world.repository.holders().any(|holder| holder.runner == runner);
    assert!(!has_lock, "{EXCLUSIVE}: {runner:?} ends with a lock or a directory");
    let session = &world.runners[&runner].session;
    assert!(session.held.is_empty(), "{EXCLUSIVE}: {runner:?} ends with a run");
    let call =
        session.pending().find(|call| !matches!(call, Purpose::Get(_) | Purpose::Acknowledge));
    assert_eq!(call, None, "{EXCLUSIVE}: {runner:?} ends with a call under way");
}
