//! What a run and its commits say of the work.

use std::time::Duration;

use tasklane_core::model::{Cause, Status};
use tasklane_runner::coordinator::{Conclusion, Config};
use tasklane_runner_sim::{
    AGENT_BACKOFF, Behaviour, ChildCall, ChildExit, Outage, PatchKind, plain_config,
};

use crate::{causes, failures, run, status, with_slots, worlds};

fn reporting(summary: &'static str, behaviour: Behaviour) -> Behaviour {
    Behaviour { call: Some(ChildCall::Done(summary)), ..behaviour }
}

#[test]
fn a_commit_and_a_summary_describe_the_work_and_not_its_last_repair() {
    for mut world in worlds(&["a"]) {
        let first = Behaviour::writing(&[PatchKind::Shared, PatchKind::BreaksCheck]);
        let script = [
            reporting("Added the parser", first),
            reporting("Resolved the merge conflict", Behaviour::good()),
        ];
        world.behaviours.script("a", script);
        let runner = world.start_runner(plain_config());
        world.run_until(|world| world.children.len() == 1);
        world.commit_by_hand(PatchKind::Shared);
        world.run_to_conclusion(runner);
        assert_eq!(causes(&world, "a"), [Some(Cause::Conflict), None]);
        assert_eq!(world.landed()[0].message, "a: A task\n\nAdded the parser");
        assert_eq!(world.task("a").task.spec.summary.as_deref(), Some("Added the parser"));
    }
}

#[test]
fn a_task_is_done_once_and_its_time_leaves_out_the_wait_for_the_check() {
    for mut world in worlds(&["a", "b", "c"]) {
        world.behaviours.script("a", [Behaviour::writing(&[PatchKind::BreaksCheck])]);
        let runner = world.start_runner(Config { has_set_up: false, ..with_slots(3) });
        world.run_to_conclusion(runner);
        let tally = world.tally(runner);
        assert_eq!(tally.done, 3);
        assert_eq!(tally.failed, 1);
        assert!(tally.work - 4 * Behaviour::good().takes < Duration::from_secs(2));
        assert_eq!(world.task("a").totals.completions, 1);
    }
}

#[test]
fn an_outage_takes_back_exactly_the_failures_that_it_caused() {
    for mut world in worlds(&["slow", "a", "b", "c"]) {
        let crash = Behaviour { call: None, exit: ChildExit::Code(1), ..Behaviour::good() };
        world.behaviours.script("slow", [crash]);
        let runner = world.start_runner(Config { max_tasks: Some(1), ..plain_config() });
        assert_eq!(world.run_to_conclusion(runner), Conclusion::MaxTasks);

        let config = Config { has_set_up: false, backoff: Some(AGENT_BACKOFF), ..with_slots(3) };
        world.outage = Some(Outage::Network);
        let runner = world.start_runner(config);
        world.run_until(|world| world.children.len() == 8);
        world.outage = None;
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
        assert_eq!(world.tally(runner).failed, 0);
        assert_eq!(["slow", "a", "b", "c"].map(|task| failures(&world, task)), [1, 0, 0, 0]);
    }
}

#[test]
fn a_usage_limit_costs_no_attempt_on_a_serial_plan() {
    for mut world in worlds(&["a"]) {
        world.outage = Some(Outage::UsageLimit);
        let runner = world.start_runner(Config { backoff: Some(AGENT_BACKOFF), ..plain_config() });
        world.run_until(|world| world.now() > Duration::from_hours(1));
        world.outage = None;
        world.run_to_conclusion(runner);
        assert_eq!(status(&world, "a"), Status::Completed);
        assert_eq!(failures(&world, "a"), 0);
    }
}

#[test]
fn a_task_that_is_given_back_three_times_is_held_with_no_failure() {
    for mut world in worlds(&["a"]) {
        let unwilling = Behaviour { call: Some(ChildCall::GiveBack), ..Behaviour::good() };
        world.behaviours.script("a", std::iter::repeat_n(unwilling, 10));
        run(&mut world, plain_config());
        assert_eq!(status(&world, "a"), Status::OnHold);
        assert_eq!(failures(&world, "a"), 0);
        assert_eq!(world.children.len(), 3);
    }
}
