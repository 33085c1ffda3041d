//! What people have said about a task stays with it.

use serde_json::{Value, json};
use tasklane_core::{Input, List, limits};

use crate::ok;
use crate::sim::{PLAIN, Sim, column};

fn guidance(sim: &mut Sim, id: &str) -> Value {
    column(&sim.got(id)["guidance"], "text")
}

fn steer(sim: &mut Sim, text: &str) -> Value {
    ok!(sim, "message.send", { "task": "a", "text": text })["message_ids"].take()
}

#[test]
fn all_that_was_said_and_not_cancelled_stays_until_the_task_goes() {
    let mut sim = Sim::with(json!([{ "id": "a", "needs_approval": true }, { "id": "b" }]));
    ok!(sim, "task.decide", { "task": "a", "approve": true, "reason": "Gently" });
    let revision = sim.task("a")["revision"].take();
    ok!(sim, "message.send", { "task": "a", "text": "Later", "kind": "follow_up" });
    let heard = steer(&mut sim, "Heard");
    let mistake = steer(&mut sim, "Mistake");
    ok!(sim, "message.send", { "agent": "w", "text": "Not about it" });
    ok!(sim, "message.ack", { "ids": heard });
    ok!(sim, "message.cancel", { "ids": mistake });
    assert_eq!(sim.task("a")["revision"], revision);
    ok!(sim, "task.hold", { "task": "a", "reason": "Which port?" });
    ok!(sim, "task.reopen", { "task": "a", "reason": "8080" });

    sim.restart();
    let said = json!(["Gently", "Later", "Heard", "8080"]);
    assert_eq!([guidance(&mut sim, "a"), guidance(&mut sim, "b")], [said.clone(), json!([])]);
    assert_eq!(
        column(&ok!(sim, "message.list", { "task": "a" })["messages"], "text"),
        json!(["Later"])
    );

    let mut fork = Sim::new();
    let mut source = List::new("source".into());
    source.replay(sim.engine.list().snapshot());
    let caller = fork.ticket(PLAIN);
    fork.input(Input::Fork { caller, key: None, source: source.into() });
    fork.restart();
    assert_eq!(guidance(&mut fork, "a"), said);

    ok!(sim, "task.remove", { "task": "a" });
    sim.add(json!([{ "id": "a" }]));
    assert_eq!(guidance(&mut sim, "a"), json!([]));
}

#[test]
fn undoing_an_answer_takes_it_back() {
    let mut sim = Sim::with(json!([{ "id": "a", "status": "on_hold" }]));
    let person = sim.connect("ada", false);
    sim.call(person, "task.reopen", json!({ "task": "a", "reason": "Wrong" })).unwrap();
    assert_eq!(sim.got("a")["guidance"][0]["by"], "ada");
    sim.call(person, "list.undo", json!({})).unwrap();
    assert_eq!([sim.status("a"), guidance(&mut sim, "a")], [json!("on_hold"), json!([])]);
}

#[test]
fn the_oldest_guidance_goes_first() {
    let mut sim = Sim::of(&["a"]);
    for number in 0..limits::GUIDANCE + 2 {
        let ids = steer(&mut sim, &number.to_string());
        ok!(sim, "message.ack", { "ids": ids });
    }
    let newest: Vec<String> = (2..limits::GUIDANCE + 2).map(|number| number.to_string()).collect();
    assert_eq!(guidance(&mut sim, "a"), json!(newest));

    let long = ["x", "y", "z"].map(|letter| letter.repeat(limits::TEXT_BYTES));
    for text in &long {
        steer(&mut sim, text);
    }
    assert_eq!(guidance(&mut sim, "a"), json!(long[1..]));
}
