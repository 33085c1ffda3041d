//! Runs the simulation for as long as asked.

use std::time::Instant;

use clap::Parser;
use tasklane_runner_sim::{Counts, Scenario, simulate};

/// Simulates tasklane's runner under faults, one seed after another
#[derive(Parser)]
struct Args {
    /// The first seed [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// How many seeds
    #[arg(long, default_value_t = 1_000)]
    seeds: u64,
    /// Go on for this long instead, such as 8h
    #[arg(long = "for", value_name = "DURATION", conflicts_with = "seeds")]
    duration: Option<humantime::Duration>,
    /// Events for each seed, before faults stop
    #[arg(long, default_value_t = 3_000)]
    steps: u64,
    /// Print each event
    #[arg(long)]
    trace: bool,
}

fn main() {
    let Args { seed, seeds, duration, steps, trace } = Args::parse();
    let first = seed.unwrap_or_else(|| fastrand::u32(..).into());
    let began = Instant::now();
    let mut done = 0;
    let mut totals = Counts::new();
    while duration.map_or(done < seeds, |duration| began.elapsed() < *duration) {
        for (what, count) in simulate(Scenario { seed: first + done, steps, trace }) {
            *totals.entry(what).or_default() += count;
        }
        done += 1;
    }
    for (what, count) in totals {
        println!("{count:>10} {what}");
    }
    println!("Every promise held for {} steps, over {done} seeds from {first}.", done * steps);
}
