//! Stored records that are well-formed, but that no command could have made.

use std::sync::Arc;

use tasklane_core::model::{Change, Counters, Revision, Runs, Spec, State, Status, Task};

use crate::sim::Sim;

#[test]
fn a_list_that_breaks_the_rules_is_found_to_be_damaged() {
    let sim = Sim::of(&["a", "b:a"]);
    let sound = || State { position: 1, ..State::default() };
    let state = |id: &str, state| Change::State(id.into(), Arc::new(state));
    let task = |spec| {
        Change::Task(Task { spec: Spec { id: "a".into(), ..spec }.into(), state: sound().into() })
    };
    let no_runs = Some(Runs::default().into());
    let cases = [
        (state("c", sound()), "c is changed"),
        (Change::Removed("a".into(), 0), "a is missing"),
        (task(Spec { parent: Some("c".into()), ..Spec::default() }), "c is missing"),
        (task(Spec { depends_on: vec!["b".into()].into(), ..Spec::default() }), "cycle"),
        (task(Spec { parent: Some("a".into()), ..Spec::default() }), "cycle"),
        (state("a", State { status: Status::InProgress, ..sound() }), "runs"),
        (state("a", State { status: Status::InProgress, runs: no_runs, ..sound() }), "runs"),
        (state("a", State { position: u64::MAX, ..sound() }), "range"),
        (state("a", State { attempt: u32::MAX, ..sound() }), "range"),
        (Change::Counters(Counters { task: u64::MAX, ..Counters::default() }), "range"),
    ];
    for (change, words) in cases {
        let mut list = sim.at(1);
        assert_eq!(list.find_damage(), None);
        list.replay(Revision { revision: 2, changes: vec![change], ..Revision::default() });
        assert!(list.find_damage().is_some_and(|damage| damage.contains(words)), "{words}");
    }
}

#[test]
fn a_name_that_is_stored_twice_counts_once() {
    let (mut sim, twice) = (Sim::of(&["a"]), || vec!["x".into(); 2].into());
    let Change::Task(task) = &mut sim.journal[0].changes[1] else { unreachable!() };
    let spec = Arc::make_mut(&mut task.spec);
    (spec.labels, spec.resources, spec.paths) = (twice(), twice(), twice());
    sim.restart();
    assert_eq!(sim.next(), "a");
    sim.finish("a");
    assert_eq!(sim.next(), "finished");
}
