//! The DOT export, drawn by Graphviz.

use serde_json::{Value, json};

use crate::support::Home;

#[test]
fn graphviz_draws_the_dot_export_with_every_title_as_text() {
    let home = Home::serving();
    let titles = ["say \"hi\" \\", "a\nb -> c }", "[`x`] <b> &amp; \\N"];
    let mut client = home.connect();
    client.ok(
        "list.configure",
        json!({ "phases": [{ "name": "\"one\\" }, { "name": "empty", "after": ["\"one\\"] }] }),
    );
    let tasks = json!([
        { "title": titles[0], "phase": "\"one\\" },
        { "title": titles[1], "depends_on": ["T1"] },
        { "title": titles[2], "parent": "T2" },
    ]);
    client.ok("task.add", json!({ "tasks": tasks }));

    let drawing: Value =
        serde_json::from_str(&home.shell("tasklane export --format dot | dot -Tjson").ok())
            .unwrap();
    let strokes = drawing["objects"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|object| object["_ldraw_"].as_array())
        .flatten();
    let mut texts: Vec<&str> = strokes.filter_map(|stroke| stroke["text"].as_str()).collect();
    texts.sort();
    assert_eq!(
        texts,
        ["\"one\\", "T1: say \"hi\" \\", "T2: a b -> c }", "T3: [`x`] <b> &amp; \\N", "empty"]
    );
    assert_eq!(drawing["edges"].as_array().unwrap().len(), 3);
}
