//! Many workers at once.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::Home;

const TASKS: usize = 2_000;
const WORKERS: usize = 64;

#[test]
fn each_task_of_a_random_graph_is_done_once_and_after_its_dependencies() {
    let home = Home::serving();
    let mut random = fastrand::Rng::with_seed(2);
    let mut pick = |index: usize| {
        (0..random.usize(..4).min(index))
            .map(|_| random.usize(index.saturating_sub(200)..index))
            .collect()
    };
    let graph: Vec<Vec<usize>> = (0..TASKS).map(&mut pick).collect();
    let task = |index: usize| {
        let depends_on: Vec<String> = graph[index].iter().map(usize::to_string).collect();
        json!({ "id": index.to_string(), "title": "Task", "depends_on": depends_on })
    };
    // Backwards, so that plan order is no help.
    home.connect()
        .ok("task.add", json!({ "tasks": (0..TASKS).rev().map(task).collect::<Value>() }));

    let times_done = Mutex::new(vec![0; TASKS]);
    let work = |worker: usize| {
        let mut client = home.worker(&format!("w{worker}"));
        let claim = json!({ "wait_ms": 600_000 });
        let mut claimed = client.ok("task.claim", claim.clone());
        while let Some(id) = claimed["task"]["id"].as_str() {
            let (index, mut times_done) =
                (id.parse::<usize>().unwrap(), times_done.lock().unwrap());
            assert!(
                graph[index].iter().all(|&dependency| times_done[dependency] == 1),
                "{id} came early"
            );
            times_done[index] += 1;
            drop(times_done);
            let next = worker.is_multiple_of(2).then_some(&claim);
            let mut completed = client
                .ok("task.complete", json!({ "task": id, "run": claimed["run"], "next": next }));
            assert_eq!(completed["completed"], json!([id]));
            claimed = if next.is_some() {
                completed["next"].take()
            } else {
                client.ok("task.claim", claim.clone())
            };
        }
        assert_eq!(claimed["outcome"], "finished");
    };
    std::thread::scope(|scope| {
        (0..WORKERS).for_each(|worker| drop(scope.spawn(move || work(worker))))
    });

    assert_eq!(times_done.into_inner().unwrap(), [1; TASKS]);
    let list = home.connect().ok("list.get", json!({}));
    assert_eq!([&list["counts"]["completed"], &list["revision"]], [TASKS, 1 + 2 * TASKS]);
}
