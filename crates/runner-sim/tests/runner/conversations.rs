//! Agents that report what they do: resumes, outages, silence and budgets.

use std::time::Duration;

use tasklane_agents::OutageKind;
use tasklane_core::Text;
use tasklane_core::model::{Cause, Status};
use tasklane_runner::coordinator::{
    AgentProfile, BackoffPolicy, Budget, BudgetKind, Conclusion, Config, Occasion, WorkerKind,
};
use tasklane_runner_sim::{
    AGENT_BACKOFF, Behaviour, ChildCall, ChildExit, Downtime, PatchKind, TURN_TOKENS, World,
    plain_config,
};

use crate::{causes, failures, run, status, with_slots, worlds};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

fn resuming(tasks: &[&str]) -> impl Iterator<Item = World> {
    worlds(tasks).map(|mut world| {
        world.services.can_resume = true;
        world
    })
}

fn patient(slots: usize) -> Config {
    Config {
        backoff: Some(BackoffPolicy { patience: 12 * HOUR, ..AGENT_BACKOFF }),
        ..with_slots(slots)
    }
}

fn down(kind: OutageKind, from: Duration, length: Duration) -> Downtime {
    Downtime { agent: "agent".into(), kind, during: from..from + length }
}

/// Why each turn was taken, and whether it went on with a conversation.
fn turns(world: &World) -> Vec<(Occasion, bool)> {
    let situations = world.children.iter().map(|child| &child.situation);
    situations.map(|situation| (situation.occasion, situation.session.is_some())).collect()
}

#[test]
fn a_night_with_two_limits_and_an_hour_offline_loses_no_attempt() {
    let names: Vec<String> = (0..40).map(|number| format!("t{number}")).collect();
    let tasks: Vec<&str> = names.iter().map(String::as_str).collect();
    for slots in [1, 3] {
        for mut world in resuming(&tasks) {
            let downtimes = [
                down(OutageKind::Limit, 5 * MINUTE, 5 * HOUR),
                down(OutageKind::Unreachable, 5 * HOUR + 10 * MINUTE, HOUR),
                down(OutageKind::Limit, 6 * HOUR + 20 * MINUTE, 5 * HOUR),
            ];
            let ends = downtimes.each_ref().map(|downtime| downtime.during.end);
            world.services.downtimes.extend(downtimes);
            run(&mut world, patient(slots));

            for task in &tasks {
                assert_eq!(causes(&world, task), [None], "{task}");
            }
            // With no network there is no reset to go by, and tries are five minutes apart.
            for (end, most) in ends.into_iter().zip([MINUTE, 7 * MINUTE, MINUTE]) {
                let next = world.children.iter().find(|child| child.at >= end).unwrap();
                assert!(next.at - end <= most, "{:?} after {end:?}", next.at - end);
            }
            let in_first_limit =
                world.children.iter().filter(|child| (HOUR..ends[0]).contains(&child.at));
            assert_eq!(in_first_limit.count(), 0);
            let recorded = tasks
                .iter()
                .map(|task| world.task(task).totals.usage.unwrap().output_tokens.unwrap());
            assert_eq!(recorded.sum::<u64>(), world.services.tokens_sent);
        }
    }
}

#[test]
fn a_fallback_works_during_a_limit_and_the_first_agent_returns_after_it() {
    for mut world in resuming(&["a", "b", "c", "d"]) {
        world.services.downtimes.push(down(OutageKind::Limit, Duration::ZERO, 4 * MINUTE));
        let fallback = Some(AgentProfile { name: "other".into(), silence: None });
        run(&mut world, Config { fallback, ..patient(1) });
        let mut agents: Vec<Text> =
            world.children.iter().map(|child| child.situation.agent.clone().unwrap()).collect();
        agents.dedup();
        assert_eq!(agents, ["agent", "other", "agent"]);
        assert_eq!(causes(&world, "a"), [None]);
    }
}

#[test]
fn an_outage_that_outlasts_the_runs_patience_ends_it_and_costs_nothing() {
    for mut world in resuming(&["a", "b"]) {
        world.services.downtimes.push(down(OutageKind::Login, Duration::ZERO, 100 * HOUR));
        let runner = world.start_runner(patient(2));
        assert!(matches!(world.run_to_conclusion(runner), Conclusion::ServiceOutage(_)));
        assert!((11 * HOUR..13 * HOUR).contains(&world.now()));
        assert_eq!((status(&world, "a"), failures(&world, "a")), (Status::Pending, 0));
    }
}

#[test]
fn a_missing_report_gets_one_reminder_and_a_second_begins_a_new_conversation() {
    for mut world in resuming(&["a"]) {
        let mute = Behaviour { call: None, ..Behaviour::good() };
        world.behaviours.script("a", [mute.clone(), mute.clone(), mute]);
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::NoReport), None]);
        let attempt = [(Occasion::NewAttempt, false), (Occasion::Reminder, true)];
        assert_eq!(turns(&world), [attempt, attempt].concat());
    }
}

#[test]
fn a_failed_check_and_an_answer_go_on_with_the_conversation() {
    for mut world in resuming(&["a"]) {
        let asking = Behaviour { call: Some(ChildCall::Ask), ..Behaviour::good() };
        world.behaviours.script("a", [Behaviour::writing(&[PatchKind::BreaksCheck]), asking]);
        run(&mut world, plain_config());
        assert!(world.reopen("a", Some("Yes")));
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::CheckFailed), Some(Cause::Question), None]);
        assert_eq!(
            turns(&world),
            [false, true, true].map(|resumes| (Occasion::NewAttempt, resumes))
        );
    }
}

#[test]
fn no_report_is_final_while_steering_is_unread() {
    for mut world in resuming(&["a"]) {
        let whole = Behaviour { call: Some(ChildCall::Done("Did both")), ..Behaviour::good() };
        world.behaviours.script("a", [Behaviour::good(), whole]);
        let runner = world.start_runner(plain_config());
        world.run_until(|world| !world.children.is_empty());
        assert!(world.steer("a", "Do this too"));
        world.run_to_conclusion(runner);
        assert_eq!(causes(&world, "a"), [Some(Cause::Steered), None]);
        assert_eq!(world.landed()[0].message, "a: A task\n\nDid both");
        assert_eq!(turns(&world)[1], (Occasion::NewAttempt, true));
    }
}

#[test]
fn a_silent_agent_is_resumed_once_and_then_fails() {
    for mut world in resuming(&["a"]) {
        let hung = Behaviour { call: None, exit: ChildExit::Never, ..Behaviour::good() };
        world.behaviours.script("a", [hung.clone(), hung]);
        let worker =
            WorkerKind::Agent(AgentProfile { name: "agent".into(), silence: Some(5 * MINUTE) });
        run(&mut world, Config { worker, ..plain_config() });
        assert_eq!(causes(&world, "a"), [Some(Cause::Silence), None]);
        assert_eq!(turns(&world)[1], (Occasion::Silence, true));
    }
}

#[test]
fn at_a_budget_nothing_more_starts_and_finished_work_lands() {
    for mut world in resuming(&["a", "b", "c"]) {
        let budget = Budget { tokens: Some(2 * TURN_TOKENS), ..Budget::default() };
        let runner = world.start_runner(Config { budget, ..plain_config() });
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Budget(BudgetKind::Tokens));
        let statuses = ["a", "b", "c"].map(|task| status(&world, task));
        assert_eq!(statuses, [Status::Completed, Status::Completed, Status::Pending]);
    }
}

#[test]
fn far_past_a_budget_an_agent_is_stopped_at_no_cost_to_its_task() {
    for mut world in resuming(&["a"]) {
        let budget = Budget { tokens: Some(TURN_TOKENS / 2), ..Budget::default() };
        let runner = world.start_runner(Config { budget, ..plain_config() });
        assert_eq!(world.run_to_conclusion(runner), Conclusion::Budget(BudgetKind::Tokens));
        assert_eq!((causes(&world, "a"), failures(&world, "a")), (vec![Some(Cause::Budget)], 0));
        assert!(world.task("a").attempts[0].details.usage.is_some());
    }
}
