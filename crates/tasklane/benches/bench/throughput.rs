//! Durable tasks a second, against Redis. The two take turns, each on a fresh server.

use crate::graphs::{Shape, tasks};
use crate::load::{Measured, Tasklane, drive};
use crate::redis;
use crate::server::Server;
use crate::stats::{median, spread};

const ROUNDS: usize = 5;
/// Workers, and the tasks that they complete: about a second's worth.
const LOADS: [(usize, usize); 3] = [(1, 4_000), (8, 15_000), (64, 50_000)];
/// So that the last workers still find a task.
const SPARE_TASKS: usize = 4_096;

pub fn run() {
    println!(
        "| Plan | Calls | Workers | tasklane /s | Redis /s | Ratio | tasklane p99 ms | Redis p99 ms |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    for shape in [Shape::Independent, Shape::Layers] {
        for (fused, calls) in [(true, "with `next`"), (false, "two calls")] {
            for (workers, goal) in LOADS {
                let rounds: Vec<_> =
                    (0..ROUNDS).map(|_| round(shape, fused, workers, goal)).collect();
                let rate =
                    |side: usize| median(rounds.iter().map(|round| round[side].tasks_per_second));
                let p99 = |side: usize| median(rounds.iter().map(|round| round[side].p99_millis));
                let ratio = spread(
                    rounds
                        .iter()
                        .map(|[ours, theirs]| ours.tasks_per_second / theirs.tasks_per_second),
                );
                println!(
                    "| {shape:?} | {calls} | {workers} | {:.0} | {:.0} | {ratio} | {:.2} | {:.2} |",
                    rate(0),
                    rate(1),
                    p99(0),
                    p99(1),
                );
            }
        }
    }
}

fn round(shape: Shape, fused: bool, workers: usize, goal: usize) -> [Measured; 2] {
    let graph = shape.graph(goal + SPARE_TASKS);
    let ours = {
        let server = Server::tasklane();
        server.client().add(&tasks(&graph));
        drive(&server, &Tasklane, workers, fused, goal)
    };
    let (server, dialect) = redis::start(&graph);
    [ours, drive(&server, &dialect, workers, fused, goal)]
}
