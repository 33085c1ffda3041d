//! Done means landed and checked.

use std::collections::BTreeSet;

use tasklane_core::Text;
use tasklane_core::model::{Attempt, Cause, Ending, Flag};
use tasklane_git::FindingKind;
use tasklane_runner::coordinator::Conclusion;

use super::{AttemptKey, Checker, DONE};
use crate::git::{Commit, Patch, PatchKind, Repository, digest};
use crate::runner::{Holder, RunnerId};
use crate::world::World;

pub(super) fn needs_approval(kind: FindingKind) -> bool {
    use FindingKind::{ChangedCheckScript, LargeFile, Protected, Secret};
    matches!(kind, ChangedCheckScript | Protected | LargeFile | Secret)
}

fn never_lands(kind: FindingKind) -> bool {
    use FindingKind::{EscapingLink, NestedRepository, SubmoduleWork};
    matches!(kind, NestedRepository | EscapingLink | SubmoduleWork)
}

pub(super) fn can_keep_from_landing(kind: FindingKind) -> bool {
    never_lands(kind) || kind == FindingKind::SideWork
}

fn flag_for(kind: FindingKind) -> Flag {
    match kind {
        FindingKind::DeletedTests => Flag::DeletedTests,
        FindingKind::ChangedCheckConfig | FindingKind::ChangedCheckScript => Flag::ChangedCheck,
        FindingKind::SideWork => Flag::SideWork,
        FindingKind::Protected => Flag::Protected,
        FindingKind::LargeFile => Flag::LargeFile,
        FindingKind::Secret => Flag::Secret,
        FindingKind::NestedRepository => Flag::NestedRepository,
        FindingKind::EscapingLink => Flag::EscapingLink,
        FindingKind::SubmoduleWork => Flag::SubmoduleWork,
    }
}

impl Checker {
    /// Judges each commit at the moment when it reaches the branch.
    pub(super) fn check_new_commits(&mut self, holder: Holder, repository: &Repository) {
        let advanced = repository.advanced_by(holder);
        for id in advanced {
            if !self.advanced.insert(id.clone()) {
                continue;
            }
            let run = self.run(holder.runner);
            run.has_tried_retracting = false;
            run.completing = None;
            run.was_refused = false;
            let has_check = run.config.has_check;
            let is_checked = advanced.last().is_some_and(|head| self.passed.contains(head));
            assert!(
                is_checked || !has_check,
                "{DONE}: {id} landed, and no tree with it has passed"
            );
            self.check_may_land(repository.on_branch(id).expect("it has just landed"), repository);
        }
    }

    fn check_may_land(&self, commit: &Commit, repository: &Repository) {
        let Commit { id, source, patches, .. } = commit;
        let task = commit.task.as_ref().expect("a runner made it");
        assert!(source.is_finished, "{DONE}: {id} has work that no child finished");
        assert!(!source.has_markers, "{DONE}: {id} has conflict markers");
        let findings = || patches.iter().filter_map(Patch::finding);
        assert!(!findings().any(never_lands), "{DONE}: {id} has what may never land: {patches:?}");
        let is_approved = self.approved.contains(digest(source.tracked()).as_str());
        assert!(is_approved || !findings().any(needs_approval), "{DONE}: nobody approved {id}");

        let tasks = repository.branch().filter_map(|other| other.task.as_ref());
        let twins =
            tasks.filter(|other| other.key == task.key && other.completions == task.completions);
        assert_eq!(twins.count(), 1, "{DONE}: {} has two commits for one completion", task.id);

        for author in patches.iter().filter_map(|patch| self.authors.get(patch)) {
            let facts = &self.attempts[author];
            let was_taken_away = facts.record.as_ref().is_some_and(|record| {
                record.outcome == Ending::Withdrawn && record.details.cause.is_none()
            });
            // The attempt itself may not have heard yet. It must then take the commit back.
            let is_unwanted =
                was_taken_away && !facts.predates_restore && author.number != task.attempt;
            assert!(!is_unwanted, "{DONE}: {id} has the work of {author:?}, which a person ended");
        }
    }

    pub(super) fn check_completion(
        &mut self,
        key: &AttemptKey,
        record: &Attempt,
        repository: &Repository,
    ) {
        let details = &record.details;
        if !record.is_completed() || details.cause == Some(Cause::Forced) {
            assert_eq!(details.commit, None, "{DONE}: {key:?} did not land, and names a commit");
            return;
        }
        let facts = &self.attempts[key];
        let config = &self.runs[&facts.runner].config;
        let mut flags = BTreeSet::new();
        if !config.has_check {
            flags.insert(Flag::Unchecked);
        }
        if let Some(id) = &details.commit {
            let commit = repository.on_branch(id);
            let commit = commit.unwrap_or_else(|| {
                panic!("{DONE}: {key:?} names {id}, which is not on the branch")
            });
            let is_own = commit.task.as_ref().is_some_and(|task| task.id == key.task);
            assert!(is_own, "{DONE}: {key:?} names another's commit");
            let is_new = self.completed.insert(id.clone());
            assert!(
                is_new || self.restored_at.is_some(),
                "{DONE}: {id} stands for two completions"
            );
            let files: Vec<Text> = commit
                .patches
                .iter()
                .map(|patch| patch.path().display().to_string().into())
                .collect();
            assert_eq!(details.files_changed as usize, files.len(), "{DONE}: the files of {key:?}");
            assert!(files.starts_with(&details.files), "{DONE}: the files of {key:?}");
            flags.extend(commit.source.patches.iter().filter_map(Patch::finding).map(flag_for));
        } else {
            let is_checked = facts.has_passed_check || !config.has_check;
            assert!(is_checked, "{DONE}: {key:?} is completed, and did not pass the check");
            assert!(
                facts.has_done_its_task,
                "{DONE}: {key:?} is completed, and its child did not finish"
            );
            if config.is_isolated {
                let patches = &repository.workspaces[&facts.assignment.key].patches;
                let tree = &repository.tip().tree;
                let unlanded = patches
                    .iter()
                    .find(|patch| patch.kind != PatchKind::Ignored && !tree.contains(patch));
                assert_eq!(
                    unlanded, None,
                    "{DONE}: {key:?} is completed, and its work is not on the branch"
                );
                flags.extend(patches.iter().filter_map(Patch::finding).map(flag_for));
                if facts.assignment.task.spec.reviews.is_none() {
                    flags.insert(Flag::NoChange);
                }
            }
        }
        assert_eq!(details.flags, Vec::from_iter(flags), "{DONE}: the flags of {key:?}");
    }

    /// Once the lock is let go of, others may build on what is on the branch.
    pub(super) fn check_refused_commits(&mut self, holder: Holder, repository: &Repository) {
        for id in repository.advanced_by(holder) {
            let is_completed = self.completed.contains(id.as_str());
            let run = self.run(holder.runner);
            if is_completed || run.has_lost_daemon {
                continue;
            }
            assert!(
                run.has_tried_retracting,
                "{DONE}: {id} stays on the branch, with no completion"
            );
            run.has_stranded_commit |= run.was_refused;
        }
    }

    pub(super) fn check_stranded_commit_is_told(&self, runner: RunnerId, conclusion: &Conclusion) {
        let is_failure = matches!(conclusion, Conclusion::Error(_) | Conclusion::Faults(_));
        assert!(
            is_failure || !self.runs[&runner].has_stranded_commit,
            "{DONE}: a refused commit stays on the branch, and the run ends as {conclusion:?}"
        );
    }
}

pub(super) fn check_completions_stand(world: &World) {
    for task in world.daemon.tasks() {
        for id in world
            .task(&task.spec.id)
            .attempts
            .iter()
            .filter_map(|record| record.details.commit.as_ref())
        {
            assert!(world.repository.on_branch(id).is_some(), "{DONE}: {id} has left the branch");
        }
    }
}
