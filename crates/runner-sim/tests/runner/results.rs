//! What a result does decides how it lands.

use std::iter::repeat_n;

use tasklane_core::model::{Cause, Flag, Status};
use tasklane_git::FindingKind;
use tasklane_runner::coordinator::{Config, WorkerKind};
use tasklane_runner_sim::PatchKind::{Finding, Plain};
use tasklane_runner_sim::{Behaviour, ChildCall, plain_config};

use crate::{causes, failures, last_record, run, status, worlds};

const NEED_APPROVAL: [FindingKind; 4] = [
    FindingKind::ChangedCheckScript,
    FindingKind::Protected,
    FindingKind::LargeFile,
    FindingKind::Secret,
];

fn insisting() -> Behaviour {
    Behaviour { call: Some(ChildCall::Done("It has to be so")), ..Behaviour::writing(&[]) }
}

fn command() -> Config {
    Config { worker: WorkerKind::Command, ..plain_config() }
}

#[test]
fn an_agent_that_changes_nothing_is_told_once_and_then_completes_flagged() {
    for mut world in worlds(&["a"]) {
        world.behaviours.script("a", [Behaviour::writing(&[]), insisting()]);
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::Flagged), None]);
        assert_eq!(last_record(&world, "a").details.flags, [Flag::NoChange]);
        assert_eq!(world.task("a").task.spec.summary.as_deref(), Some("It has to be so"));
        assert_eq!(failures(&world, "a"), 0);
        assert!(world.landed().is_empty());
    }
}

#[test]
fn deleted_tests_and_a_changed_configuration_land_flagged_with_the_agents_reason() {
    let cases = [
        (FindingKind::DeletedTests, Flag::DeletedTests),
        (FindingKind::ChangedCheckConfig, Flag::ChangedCheck),
    ];
    for (kind, flag) in cases {
        for mut world in worlds(&["a"]) {
            world
                .behaviours
                .script("a", [Behaviour::writing(&[Plain, Finding(kind)]), insisting()]);
            run(&mut world, plain_config());
            assert_eq!(causes(&world, "a"), [Some(Cause::Flagged), None]);
            assert_eq!(last_record(&world, "a").details.flags, [flag]);
            assert_eq!(world.landed()[0].message, "a: A task\n\nDid the task\n\nIt has to be so");
        }
    }
}

#[test]
fn an_agent_that_puts_it_right_lands_with_no_flag() {
    for mut world in worlds(&["a"]) {
        world.behaviours.script("a", [Behaviour::writing(&[Finding(FindingKind::Secret)])]);
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::Flagged), None]);
        assert_eq!(last_record(&world, "a").details.flags, []);
    }
}

#[test]
fn work_that_is_only_on_a_side_branch_is_kept_and_its_task_is_held() {
    for mut world in worlds(&["a"]) {
        let elsewhere = Behaviour::writing(&[Finding(FindingKind::SideWork)]);
        world.behaviours.script("a", [elsewhere, insisting()]);
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::Flagged), Some(Cause::CannotLand)]);
        assert_eq!(status(&world, "a"), Status::OnHold);
        assert_eq!(last_record(&world, "a").details.kept.len(), 1);
    }
}

#[test]
fn an_approved_result_is_checked_and_lands_with_no_child() {
    for kind in NEED_APPROVAL {
        for mut world in worlds(&["a"]) {
            world.behaviours.script("a", [Behaviour::writing(&[Finding(kind)]), insisting()]);
            run(&mut world, plain_config());
            assert_eq!(status(&world, "a"), Status::AwaitingApproval);
            assert!(world.landed().is_empty());

            world.approve("a");
            run(&mut world, plain_config());
            assert_eq!(
                causes(&world, "a"),
                [Some(Cause::Flagged), Some(Cause::NeedsApproval), None]
            );
            assert_eq!(world.children.len(), 2);
            assert_eq!(world.landed().len(), 1);
        }
    }
}

#[test]
fn an_approval_is_for_one_diff_only() {
    for mut world in worlds(&["a"]) {
        let secret = Behaviour::writing(&[Finding(FindingKind::Secret)]);
        world.behaviours.script("a", [secret, insisting(), Behaviour::writing(&[Plain])]);
        run(&mut world, plain_config());
        world.approve("a");
        world.steer("a", "Add one more file");
        run(&mut world, plain_config());
        assert_eq!(status(&world, "a"), Status::AwaitingApproval);
        assert!(world.landed().is_empty());
    }
}

#[test]
fn what_a_killed_child_left_after_an_approval_is_finished_before_it_lands() {
    for mut world in worlds(&["a"]) {
        let secret = Behaviour::writing(&[Finding(FindingKind::Secret)]);
        world.behaviours.script("a", [secret, insisting()]);
        run(&mut world, plain_config());
        world.approve("a");
        world.steer("a", "Do without the key");
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.children.len() == 3);
        let has_written = world.now() + Behaviour::good().takes / 2;
        world.run_until(|world| world.now() > has_written);
        world.kill_runner(runner);
        run(&mut world, plain_config());
        assert_eq!(world.children.len(), 4);
        assert_eq!(status(&world, "a"), Status::Completed);
    }
}

#[test]
fn a_steer_that_a_command_never_reads_does_not_keep_its_approved_result_from_landing() {
    for mut world in worlds(&["a"]) {
        world.steer("a", "Mind the edge cases");
        world.behaviours.script("a", [Behaviour::writing(&[Finding(FindingKind::LargeFile)])]);
        run(&mut world, command());
        world.approve("a");
        run(&mut world, command());
        assert_eq!(world.children.len(), 1);
        assert_eq!(status(&world, "a"), Status::Completed);
    }
}

#[test]
fn a_nested_repository_or_an_escaping_link_never_lands_and_is_kept() {
    let kinds =
        [FindingKind::NestedRepository, FindingKind::EscapingLink, FindingKind::SubmoduleWork];
    for kind in kinds {
        for (config, children) in [(plain_config(), 2), (command(), 1)] {
            for mut world in worlds(&["a"]) {
                world
                    .behaviours
                    .script("a", [Behaviour::writing(&[Plain, Finding(kind)]), insisting()]);
                run(&mut world, config.clone());
                let record = last_record(&world, "a");
                assert_eq!(record.details.cause, Some(Cause::CannotLand));
                assert_eq!(record.details.kept.len(), 1);
                assert_eq!(status(&world, "a"), Status::OnHold);
                assert_eq!(world.children.len(), children);
                assert!(world.landed().is_empty());
            }
        }
    }
}

#[test]
fn a_plain_command_is_not_told_of_its_flags() {
    for mut world in worlds(&["a", "b", "c"]) {
        world.behaviours.script("a", [Behaviour::writing(&[])]);
        world.behaviours.script("b", [Behaviour::writing(&[Finding(FindingKind::DeletedTests)])]);
        world.behaviours.script("c", [Behaviour::writing(&[Finding(FindingKind::Protected)])]);
        run(&mut world, command());
        assert_eq!(last_record(&world, "a").details.flags, [Flag::NoChange]);
        assert_eq!(last_record(&world, "b").details.flags, [Flag::DeletedTests]);
        assert_eq!(causes(&world, "c"), [Some(Cause::NeedsApproval)]);
        assert_eq!(world.children.len(), 3);
    }
}

#[test]
fn a_review_that_always_sends_the_work_back_is_held_after_three_rounds() {
    for mut world in worlds(&["other"]) {
        world
            .add_tasks(serde_json::json!([{ "id": "a", "title": "A task", "review": "reviewer" }]));
        let unsatisfied = Behaviour { call: Some(ChildCall::SendBack), ..Behaviour::writing(&[]) };
        world.behaviours.script("a-review", repeat_n(unsatisfied, 10));
        run(&mut world, plain_config());
        assert_eq!(status(&world, "a-review"), Status::OnHold);
        assert_eq!(world.task("a").totals.completions, 4);
    }
}
