//! What calls cost in a large list, and what tasks that are passed over cost a claim.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::graphs::{Shape, id, tasks};
use crate::load::{Tasklane, drive};
use crate::server::{Client, Server};
use crate::stats::{median, millis, spread};

const SIZES: [usize; 2] = [100, 100_000];
const SHAPES: [Shape; 3] = [Shape::Chain, Shape::Fan, Shape::Layers];
const REPEATS: usize = 21;
const PASSED_OVER: usize = 10_000;
const CLAIMS: usize = 2_000;

pub fn run() {
    let lists = SIZES.into_iter().flat_map(|size| SHAPES.map(|shape| (shape, size)));
    let columns: Vec<_> =
        lists.map(|(shape, size)| (format!("{shape:?} of {size}"), calls(shape, size))).collect();
    let cells = |cell: &dyn Fn(&(String, Column)) -> String| {
        columns.iter().map(cell).collect::<Vec<_>>().join(" | ")
    };
    println!(
        "| Median ms | {} |\n|---|{}",
        cells(&|(name, _)| name.clone()),
        "--:|".repeat(columns.len())
    );
    for (row, (call, _)) in columns[0].1.iter().enumerate() {
        println!("| {call} | {} |", cells(&|(_, column)| format!("{:.2}", column[row].1)));
    }

    println!(
        "\n| {PASSED_OVER} ready tasks passed over for | Time to claim and complete, against none |\n|---|--:|"
    );
    let obstacles: [(&str, Fields); 3] = [
        ("their role", |_| json!({ "role": "other" })),
        ("one path", |_| json!({ "paths": ["src"] })),
        ("a path each", |index| json!({ "paths": [format!("src/{index}.rs")] })),
    ];
    for (reason, fields) in obstacles {
        println!(
            "| {reason} | {} |",
            spread((0..5).map(|_| claim_rate(0, fields) / claim_rate(PASSED_OVER, fields)))
        );
    }
}

/// Of the task with this index.
type Fields = fn(usize) -> Value;
type Column = Vec<(&'static str, f64)>;

fn calls(shape: Shape, size: usize) -> Column {
    let server = Server::tasklane();
    let mut client = server.client();
    client.add(&tasks(&shape.graph(size)));
    let (first, middle, last) = (id(0), id(size / 2), id(size - 1));
    let mut time = |repeats: usize, method: &str, params: &dyn Fn(usize) -> Value| {
        median((0..repeats).map(|repeat| exchange(&mut client, method, params(repeat))))
    };
    let mut column = vec![
        (
            "`task.add`",
            time(
                REPEATS,
                "task.add",
                &|n| json!({ "tasks": [{ "id": format!("new{n}"), "title": "New" }] }),
            ),
        ),
        (
            "`task.update`",
            time(
                REPEATS,
                "task.update",
                &|n| json!({ "task": middle, "title": format!("Take {n}") }),
            ),
        ),
        (
            "`task.depend`, of the first task",
            time(REPEATS, "task.depend", &|n| json!({ "task": first, "add": [format!("new{n}")] })),
        ),
        (
            "`task.move`",
            time(REPEATS, "task.move", &|n| json!({ "task": id(n + 2), "before": middle })),
        ),
        ("`task.list`, 100 tasks", time(REPEATS, "task.list", &|_| json!({}))),
        ("`task.list`, text search", time(5, "task.list", &|_| json!({ "text": "nowhere" }))),
        ("`list.digest`", time(REPEATS, "list.digest", &|_| json!({}))),
        ("`task.why`, of the last task", time(REPEATS, "task.why", &|_| json!({ "task": last }))),
        ("`list.log`, 100 revisions", time(5, "list.log", &|_| json!({}))),
        ("`task.get` at a revision", time(5, "task.get", &|_| json!({ "task": last, "at": 2 }))),
        ("`list.fork`", time(5, "list.fork", &|n| json!({ "to": format!("fork{n}") }))),
    ];
    let command =
        |arguments: &[&str]| {
            let mut command = server.command(arguments);
            median((0..REPEATS).map(|_| {
                millis(|| assert!(command.stdout(Stdio::null()).status().unwrap().success()))
            }))
        };
    column.extend([
        ("`tasklane add`, whole process", command(&["add", "Another"])),
        ("`tasklane list`, whole process", command(&["list"])),
        ("`tasklane why`, whole process", command(&["why", &last])),
    ]);
    column
}

fn exchange(client: &mut Client, method: &str, params: Value) -> f64 {
    millis(|| {
        client.send(method, params);
        client.receive()
    })
}

/// With `count` tasks ahead in the plan that the worker cannot take. The time of the first claim,
/// which finds that out, is included.
fn claim_rate(count: usize, fields: Fields) -> f64 {
    let server = Server::tasklane();
    let mut client = server.client();
    client.add(&[json!({ "title": "Hold src", "paths": ["src"] })]);
    client.call("task.claim", json!({ "agent": "holder" }));
    let titled = |mut task: Value| {
        task["title"] = "Task".into();
        task
    };
    let wanted = (0..CLAIMS + 1).map(|index| json!({ "paths": [format!("docs/{index}.md")] }));
    client.add(&(0..count).map(fields).chain(wanted).map(titled).collect::<Vec<_>>());
    drive(&server, &Tasklane, 1, true, CLAIMS).tasks_per_second
}
