//! Worked examples of the lifecycle table. In them `claimN` is the run that the nth claim returned.

use serde_json::{Value, json};

use crate::support::{Client, Home};

fn traces() -> Vec<Value> {
    include_str!("data/lifecycle-traces.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn every_trace_holds() {
    play(false);
}

#[test]
fn h1_h2_h3_h4_h5_h6_h7_every_trace_holds_with_the_daemon_killed_after_each_step() {
    play(true);
}

/// The traces go side by side, each in a list of its own, so that one kill serves them all.
fn play(kill_after_each_step: bool) {
    let (mut home, traces) = (Home::serving(), traces());
    let mut claims = vec![Vec::new(); traces.len()];
    for trace in &traces {
        home.connect()
            .ok("task.add", json!({ "list": trace["name"], "tasks": [{ "title": "Task" }] }));
    }
    for index in
        0..traces.iter().map(|trace| trace["steps"].as_array().unwrap().len()).max().unwrap()
    {
        if kill_after_each_step {
            home.restart("0s");
        }
        for (trace, claims) in traces.iter().zip(&mut claims) {
            let (list, Some(step)) = (&trace["name"], trace["steps"].get(index)) else { continue };
            if step["do"] == "restart" {
                home.restart("0s");
            }
            let mut client = home.connect();
            let accepted = step["do"] == "restart" || take_step(&mut client, list, step, claims);
            let task = &client.ok("task.get", json!({ "list": list, "task": "T1" }))["task"];
            let actual =
                json!({ "accepted": accepted, "status": task["status"], "owner": task["owner"] });
            assert_eq!(actual, step["expect"], "step {index} of {list}");
        }
    }
}

fn take_step(client: &mut Client, list: &Value, step: &Value, claims: &mut Vec<Value>) -> bool {
    let claim = step["run"].as_str().and_then(|run| run.strip_prefix("claim"));
    let run = claim.map_or(&step["run"], |number| &claims[number.parse::<usize>().unwrap() - 1]);
    if step["do"] == "event" {
        let mut metadata = json!({ "pi.todo/list-id": list, "pi.todo/task-id": "T1" });
        if let Some(attempt) = step.get("attempt") {
            metadata["tasklane/attempt"] = attempt.to_string().into();
        }
        let event = json!({
            "version": 2, "eventId": step.to_string(), "runId": run, "agentId": step["agent"],
            "parentSessionId": "parent", "status": step["status"], "timestamp": step["timestamp"],
            "metadata": metadata,
        });
        return client.ok("agent.lifecycle", event)["applied"] == true;
    }
    let mut params = json!({ "list": list, "task": "T1" });
    match step["do"] == "claim" {
        true => params["agent"] = step["agent"].clone(),
        false => params["run"] = run.clone(),
    }
    let reply = client.call(&format!("task.{}", step["do"].as_str().unwrap()), params).unwrap();
    claims.extend(reply["result"].get("run").cloned());
    reply.get("error").is_none()
}

#[test]
fn an_event_that_names_nothing_known_is_stale_not_an_error() {
    let home = Home::serving();
    let mut client = home.connect();
    client.add(&["a"]);
    let event = crate::support::running(&client.ok("task.claim", json!({ "agent": "w" })));
    let with = |pointer: &str, value: Value| {
        let mut event = event.clone();
        *event.pointer_mut(pointer).unwrap() = value;
        event
    };
    let stale = [
        json!({ "version": 1, "other": "shape" }),
        with("/version", json!(3)),
        with("/metadata", json!({})),
        with("/metadata/pi.todo~1list-id", json!("elsewhere")),
        with("/metadata/pi.todo~1task-id", json!("T9")),
    ];
    for event in stale {
        let reply = client.ok("agent.lifecycle", event);
        assert!(reply["applied"] == false && reply["reason"].is_string(), "{reply}");
    }
    assert_eq!(client.refused("agent.lifecycle", with("/timestamp", json!("noon"))), "invalid");
    assert_eq!(client.ok("agent.lifecycle", event)["applied"], true);
}
