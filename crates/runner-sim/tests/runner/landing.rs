//! Each completion has one commit, and nothing else stays on the branch.

use std::time::Duration;

use tasklane_core::model::{Cause, Flag, Status};
use tasklane_runner::coordinator::{Conclusion, Halt};
use tasklane_runner_sim::{Behaviour, GitFailure, GitFault, GitStep, PatchKind, plain_config};

use crate::{causes, failures, last_record, run, status, with_slots, worlds};

#[test]
fn a_crash_between_landing_and_completion_lands_the_task_once() {
    for mut world in worlds(&["a"]) {
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.has_just_done(GitStep::Advance));
        world.kill_runner(runner);
        run(&mut world, plain_config());
        assert_eq!(world.children.len(), 1);
        assert_eq!(world.landed().len(), 1);
        assert_eq!(last_record(&world, "a").details.commit.unwrap(), world.landed()[0].id);
        assert_eq!(world.task("a").task.spec.summary.as_deref(), Some("Did the task"));
    }
}

#[test]
fn a_backup_restored_under_a_live_runner_lands_no_task_twice() {
    for mut world in worlds(&["a", "b"]) {
        world.back_up();
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.children.len() == 2);
        world.restore_backup();
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
        assert_eq!([status(&world, "a"), status(&world, "b")], [Status::Completed; 2]);
        assert_eq!(world.landed().len(), 2);
        assert_eq!(world.children.iter().filter(|child| child.assignment.id() == "a").count(), 1);
    }
}

#[test]
fn a_completion_that_is_sent_again_after_a_restart_counts_once() {
    for mut world in worlds(&["a"]) {
        let runner = world.start_runner(plain_config());
        world.run_until(|world| status(world, "a") == Status::Completed);
        world.restart_daemon(Duration::from_secs(1));
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
        assert_eq!(world.tally(runner).done, 1);
        assert_eq!(world.landed().len(), 1);
    }
}

#[test]
fn a_task_that_is_dropped_as_it_lands_is_taken_off_the_branch_and_kept() {
    for mut world in worlds(&["a"]) {
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.has_just_done(GitStep::Advance));
        world.drop_task("a");
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
        assert!(world.landed().is_empty());
        assert_eq!(last_record(&world, "a").details.kept.len(), 1);
    }
}

#[test]
fn a_commit_is_taken_back_if_git_fails_after_moving_the_branch() {
    for mut world in worlds(&["a"]) {
        let fault = GitFault { failure: GitFailure::Hang, takes_effect: true };
        world.git_faults.expect(GitStep::Advance, fault, 1);
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.landed().len() == 1);
        world.drop_task("a");
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
        assert!(world.landed().is_empty());
    }
}

#[test]
fn a_run_that_is_stopped_before_it_can_take_a_commit_back_names_it() {
    for mut world in worlds(&["a"]) {
        let fault = GitFault { failure: GitFailure::Hang, takes_effect: false };
        world.git_faults.expect(GitStep::Retract, fault, 1);
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.has_just_done(GitStep::Advance));
        world.drop_task("a");
        world.halt(runner, Halt::Stop);
        let Conclusion::Error(error) = world.run_to_conclusion(runner) else { panic!("no error") };
        assert!(error.hint.contains(&format!("git revert {}", world.landed()[0].id)));
    }
}

#[test]
fn a_commit_by_hand_during_the_check_has_the_result_checked_again() {
    for mut world in worlds(&["a"]) {
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.has_just_done(GitStep::Stack));
        world.commit_by_hand(PatchKind::Plain);
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
        assert_eq!(causes(&world, "a"), [None]);
        assert_eq!(world.landed()[0].tree.len(), 2);
    }
}

#[test]
fn a_conflict_in_a_file_that_the_set_up_reads_is_given_to_the_agent() {
    for mut world in worlds(&["a", "b"]) {
        let shared = Behaviour::writing(&[PatchKind::Shared]);
        world.behaviours.script("a", [shared.clone()]);
        world.behaviours.script("b", [Behaviour { takes: 2 * shared.takes, ..shared }]);
        run(&mut world, with_slots(2));
        assert_eq!(causes(&world, "b"), [Some(Cause::Conflict), None]);
        assert_eq!(failures(&world, "b"), 0);
        let situation = &world.children[2].situation;
        assert!(situation.set_up_failure.is_some());
        assert_eq!(situation.workspace.as_ref().unwrap().conflicts.len(), 1);
    }
}

#[test]
fn forcing_a_held_task_says_that_it_is_unchecked_and_where_its_work_is() {
    for mut world in worlds(&["a"]) {
        let question = Some(tasklane_runner_sim::ChildCall::Ask);
        world.behaviours.script("a", [Behaviour { call: question, ..Behaviour::good() }]);
        run(&mut world, plain_config());
        world.force("a");
        let details = last_record(&world, "a").details;
        assert_eq!(details.flags, [Flag::Unchecked]);
        assert_eq!(details.kept.len(), 1);
    }
}

#[test]
fn an_ignored_result_is_kept_when_the_rest_lands() {
    for mut world in worlds(&["a"]) {
        world.behaviours.script("a", [Behaviour::writing(&[PatchKind::Plain, PatchKind::Ignored])]);
        run(&mut world, plain_config());
        let details = last_record(&world, "a").details;
        assert_eq!(details.files_changed, 1);
        assert_eq!(details.kept.len(), 1);
    }
}
