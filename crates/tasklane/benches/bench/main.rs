//! `cargo bench` measures the release binary, beside Redis where Redis can do the same job.
//! Name sections to run only those: `cargo bench -- throughput`. See `docs/performance.md`.

mod agents;
mod board;
mod calls;
mod goals;
mod graphs;
mod import;
mod latency;
mod load;
mod obstacles;
mod redis;
mod runner;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../../../tests/support/screen.rs"]
mod screen;
mod server;
mod service;
mod stats;
mod throughput;
mod workspaces;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Numbers on the command line choose the tasks in `calls`, the workers in `throughput`, and the
/// files in `workspaces`.
fn sizes() -> Option<Vec<usize>> {
    let sizes: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    (!sizes.is_empty()).then_some(sizes)
}

fn main() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let sections: [(&str, fn()); 11] = [
        ("throughput", throughput::run),
        ("goals", goals::run),
        ("calls", calls::run),
        ("latency", latency::run),
        ("obstacles", obstacles::run),
        ("import", import::run),
        ("agents", agents::run),
        ("runner", runner::run),
        ("workspaces", workspaces::run),
        ("service", service::run),
        ("board", board::run),
    ];
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| arg.starts_with(char::is_alphabetic)).collect();
    if let Some(unknown) =
        chosen.iter().find(|name| sections.iter().all(|(known, _)| known != name))
    {
        panic!("there is no section `{unknown}`, only {:?}", sections.map(|(name, _)| name));
    }
    for (name, run) in sections {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!("\n## {name}\n");
            run();
        }
    }
}
