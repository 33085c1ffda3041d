//! What the daemon costs to start, and to keep.

use std::time::Duration;

use tempfile::TempDir;

use crate::graphs::{Shape, tasks};
use crate::server::{Client, Server, tasklane};
use crate::stats::{millis, spread};

const STARTS: usize = 30;
const SETTLING: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(30);

pub fn run() {
    println!("| `tasklane add`, with no daemon running | ms |\n|---|--:|");
    let home = || TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    println!("| No database yet | {} |", spread((0..STARTS).map(|_| cold(&home()))));
    for size in [1_000, 10_000, 100_000] {
        let home = home();
        command(&home, &["lists"]);
        Client::at(&home.path().join("tasklane.sock")).add(&tasks(&Shape::Layers.graph(size)));
        command(&home, &["stop"]);
        println!("| A list of {size} | {} |", spread((0..STARTS).map(|_| cold(&home))));
    }

    let [empty, used] = [(); 2].map(|()| Server::tasklane());
    used.client().add(&tasks(&Shape::Layers.graph(1_000)));
    let servers = [
        ("tasklane, empty", empty),
        ("tasklane, with 1000 tasks", used),
        ("Redis, empty", crate::redis::start(&Vec::new()).0),
    ];
    std::thread::sleep(SETTLING);
    let before = servers.each_ref().map(|(_, server)| processor_ms(server.pid()));
    std::thread::sleep(IDLE);
    println!("\n| Idle for {} s | Resident MB | CPU ms |\n|---|--:|--:|", IDLE.as_secs());
    for ((name, server), before) in servers.iter().zip(before) {
        println!(
            "| {name} | {:.1} | {:.2} |",
            resident_mb(server),
            processor_ms(server.pid()) - before
        );
    }
}

fn command(home: &TempDir, arguments: &[&str]) {
    assert!(tasklane(home.path(), arguments).output().unwrap().status.success());
}

fn cold(home: &TempDir) -> f64 {
    let time = millis(|| command(home, &["add", "Task"]));
    command(home, &["stop"]);
    time
}

fn resident_mb(server: &Server) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    first_number(status.split_once("VmRSS:").unwrap().1) * 1024.0 / 1e6
}

pub fn processor_ms(pid: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let times =
        threads.map(|thread| std::fs::read_to_string(thread.unwrap().path().join("schedstat")));
    times.map(|times| first_number(&times.unwrap())).sum::<f64>() / 1e6
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
