//! `cargo bench` measures the release binary, beside Redis where Redis can do the same job.
//! Name sections to run only those: `cargo bench -- throughput`. See `docs/performance.md`.

mod agents;
mod board;
mod graphs;
mod import;
mod latency;
mod load;
mod redis;
mod runner;
mod scale;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../../../tests/support/screen.rs"]
mod screen;
mod server;
mod service;
mod stats;
mod throughput;

fn main() {
    let sections: [(&str, fn()); 8] = [
        ("throughput", throughput::run),
        ("latency", latency::run),
        ("scale", scale::run),
        ("import", import::run),
        ("agents", agents::run),
        ("runner", runner::run),
        ("service", service::run),
        ("board", board::run),
    ];
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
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
