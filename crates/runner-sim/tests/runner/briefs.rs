//! What a child is told.

use serde_json::json;
use tasklane_core::model::Cause;
use tasklane_runner_sim::{Behaviour, ChildCall, ChildStart, PatchKind, plain_config};

use crate::{causes, run, worlds};

fn guidance(child: &ChildStart) -> Vec<&str> {
    child.assignment.briefing.guidance.iter().map(|message| message.text.as_str()).collect()
}

#[test]
fn an_answer_and_a_steer_reach_every_later_attempt() {
    for mut world in worlds(&["a"]) {
        let asking = Behaviour { call: Some(ChildCall::Ask), ..Behaviour::good() };
        world.behaviours.script("a", [asking, Behaviour::writing(&[PatchKind::BreaksCheck])]);
        run(&mut world, plain_config());
        world.reopen("a", Some("Use SQLite"));
        world.steer("a", "Keep the old schema");
        run(&mut world, plain_config());
        assert_eq!(causes(&world, "a"), [Some(Cause::Question), Some(Cause::CheckFailed), None]);
        for child in &world.children[1..] {
            assert_eq!(guidance(child), ["Use SQLite", "Keep the old schema"]);
            assert!(child.situation.workspace.as_ref().unwrap().has_work);
        }
    }
}

#[test]
fn a_reviewer_is_told_the_commit_and_a_later_phase_the_summaries() {
    for mut world in worlds(&["other"]) {
        world.set_phases(json!([{ "name": "first" }, { "name": "second", "after": ["first"] }]));
        world.add_tasks(json!([
            { "id": "a", "title": "A task", "phase": "first", "review": "reviewer" },
            { "id": "b", "title": "A task", "phase": "second" },
        ]));
        run(&mut world, plain_config());
        let input_of = |task: &str| {
            let child = world.children.iter().find(|child| child.assignment.id() == task).unwrap();
            child.assignment.briefing.inputs.iter().find(|input| input.id == "a").unwrap()
        };
        assert_eq!(input_of("a-review").commits, [world.landed()[1].id.as_str()]);
        assert_eq!(input_of("b").summary.as_deref(), Some("Did the task"));
    }
}
