//! Nothing that hangs, fails or is killed stops the other tasks, or costs its own a failure unfairly.

use std::time::Duration;

use tasklane_core::model::{Cause, Status};
use tasklane_runner::coordinator::{Conclusion, Config, Halt};
use tasklane_runner_sim::{
    Behaviour, ChildExit, GitFailure, GitFault, GitStep, TIME_LIMIT, World, plain_config,
};

use crate::{causes, failures, run, status, with_slots, worlds};

const HANG: GitFault = GitFault { failure: GitFailure::Hang, takes_effect: false };

fn never_reporting() -> Behaviour {
    Behaviour { call: None, exit: ChildExit::Never, ..Behaviour::good() }
}

fn pass(world: &mut World, time: Duration) {
    let end = world.now() + time;
    world.run_until(|world| world.now() >= end);
}

#[test]
fn a_killed_reaper_costs_no_failure_and_stops_no_other_task() {
    for mut world in worlds(&["a", "b"]) {
        let runner = world.start_runner(Config { has_set_up: false, ..with_slots(2) });
        world.run_until(|world| world.children.len() == 2);
        world.kill_reaper();
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
        let mut both = [causes(&world, "a"), causes(&world, "b")];
        both.sort_by_key(Vec::len);
        assert_eq!(both, [vec![None], vec![Some(Cause::RunnerFault), None]]);
        assert_eq!(world.tally(runner).failed, 0);
    }
}

#[test]
fn failing_git_costs_no_failure_and_stops_no_other_task() {
    use GitStep::{Advance, Close, NoteSetUp, Open, Publish, Snapshot, Stack};
    for step in [Open, NoteSetUp, Snapshot, Publish, Stack, Advance, Close] {
        for takes_effect in [false, true] {
            for mut world in worlds(&["a", "b"]) {
                let fault = GitFault { failure: GitFailure::Error, takes_effect };
                world.git_faults.expect(step, fault, 3);
                run(&mut world, plain_config());
                assert_eq!(world.landed().len(), 2, "{step:?}");
                assert_eq!(failures(&world, "a"), 0, "{step:?}");
                assert_eq!(causes(&world, "b"), [None], "{step:?}");
            }
        }
    }
}

#[test]
fn a_task_for_which_git_always_fails_is_held_and_the_others_go_on() {
    for mut world in worlds(&["a", "b"]) {
        let fault = GitFault { failure: GitFailure::Error, takes_effect: false };
        world.git_faults.expect(GitStep::Open, fault, 9);
        run(&mut world, plain_config());
        assert_eq!([status(&world, "a"), status(&world, "b")], [Status::OnHold, Status::Completed]);
        assert_eq!(failures(&world, "a"), 0);
    }
}

#[test]
fn git_that_times_out_costs_no_failure_and_is_not_waited_for_twice() {
    for mut world in worlds(&["a"]) {
        world.git_faults.expect(GitStep::Snapshot, HANG, 1);
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::Git), None]);
        assert_eq!(failures(&world, "a"), 0);
    }
}

#[test]
fn a_stop_ends_the_run_within_seconds_whichever_git_call_hangs() {
    use GitStep::{
        Advance, Close, NoteSetUp, Open, OpenCheckTree, Prepare, Publish, Snapshot, Stack,
    };
    for step in [Prepare, OpenCheckTree, Open, NoteSetUp, Snapshot, Publish, Stack, Advance, Close]
    {
        for mut world in worlds(&["a"]) {
            world.git_faults.expect(step, HANG, 1);
            let runner = world.start_runner(Config { timeout: None, ..plain_config() });
            pass(&mut world, TIME_LIMIT);
            let stopped_at = world.now();
            world.halt(runner, Halt::Stop);
            assert_eq!(world.run_to_conclusion(runner), Conclusion::Halted, "{step:?}");
            assert!(world.now() - stopped_at < Duration::from_secs(7), "{step:?}");
            assert_eq!(failures(&world, "a"), 0, "{step:?}");
        }
    }
}

#[test]
fn a_child_that_reports_and_never_exits_is_stopped_and_its_work_lands() {
    for (exit, seconds) in [(ChildExit::Never, 30), (ChildExit::NeverSilent, 120)] {
        for mut world in worlds(&["a"]) {
            world.behaviours.script("a", [Behaviour { exit, ..Behaviour::good() }]);
            let runner = world.start_runner(Config { has_set_up: false, ..plain_config() });
            world.run_to_conclusion(runner);
            assert_eq!(causes(&world, "a"), [None]);
            let after_report = world.tally(runner).work - Behaviour::good().takes;
            assert!((seconds..seconds + 6).contains(&after_report.as_secs()), "{after_report:?}");
        }
    }
}

#[test]
fn a_child_that_hangs_fails_at_its_time_limit() {
    for mut world in worlds(&["a"]) {
        world.behaviours.script("a", [never_reporting()]);
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::TimeLimit), None]);
        assert_eq!(failures(&world, "a"), 1);
    }
}

/// The checker fails the test if two children overlap.
#[test]
fn after_a_hold_and_a_reopen_another_runner_waits_until_the_first_child_is_gone() {
    for mut world in worlds(&["a"]) {
        world.behaviours.script("a", [never_reporting()]);
        let config =
            Config { is_isolated: false, has_set_up: false, follow: true, ..plain_config() };
        world.start_runner(config.clone());
        world.start_runner(config);
        pass(&mut world, Duration::from_mins(5));
        world.hold("a");
        world.reopen("a", None);
        world.run_until(|world| status(world, "a") == Status::Completed);
        assert_eq!(world.children.len(), 2);
        assert_ne!(world.children[0].assignment.agent, world.children[1].assignment.agent);
    }
}

#[test]
fn the_next_run_starts_nothing_while_a_killed_runners_child_lives() {
    for mut world in worlds(&["a"]) {
        let config = Config { has_set_up: false, has_check: false, ..plain_config() };
        let runner = world.start_runner(config.clone());
        world.run_until(|world| world.children.len() == 1);
        world.kill_runner(runner);
        run(&mut world, config);
        assert_eq!(world.landed().len(), 1);
    }
}
