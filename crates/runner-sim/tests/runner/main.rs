//! Scripted runs, each on a few seeds, with the checker watching as it does in a random one.

mod account;
mod briefs;
mod conversations;
mod landing;
mod recovery;
mod results;

use std::num::NonZeroUsize;

use serde_json::json;
use tasklane_core::model::{Attempt, Cause, Status};
use tasklane_runner::coordinator::{Conclusion, Config};
use tasklane_runner_sim::{Scenario, World, plain_config, simulate};

/// The seed decides only how long each message and each job takes.
fn worlds(tasks: &[&str]) -> impl Iterator<Item = World> {
    let tasks: Vec<_> = tasks.iter().map(|id| json!({ "id": id, "title": "A task" })).collect();
    (0..10).map(move |seed| {
        let mut world = World::new(seed);
        assert!(world.add_tasks(tasks.clone().into()));
        world
    })
}

fn with_slots(slots: usize) -> Config {
    Config { slots: NonZeroUsize::new(slots).unwrap(), ..plain_config() }
}

/// Runs until nothing is left to take.
fn run(world: &mut World, config: Config) {
    let runner = world.start_runner(config);
    assert_eq!(world.run_to_conclusion(runner), Conclusion::Drained);
}

fn status(world: &World, task: &str) -> Status {
    world.task(task).task.state.status
}

fn failures(world: &World, task: &str) -> u32 {
    world.task(task).task.state.failures
}

/// A completion has none.
fn causes(world: &World, task: &str) -> Vec<Option<Cause>> {
    world.task(task).attempts.iter().map(|record| record.details.cause).collect()
}

fn last_record(world: &World, task: &str) -> Attempt {
    world.task(task).attempts.pop().unwrap()
}

#[test]
fn every_promise_holds_under_random_faults() {
    for seed in 0..100 {
        simulate(Scenario { seed, steps: 3_000, trace: false });
    }
}

#[test]
fn a_seed_replays_exactly() {
    let scenario = Scenario { seed: 1, steps: 3_000, trace: false };
    assert_eq!(simulate(scenario), simulate(scenario));
}
