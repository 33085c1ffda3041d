//! The examples in the documentation are true.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Client, Home, Ran, shows};

const PROTOCOL: &str = include_str!("../docs/protocol.md");

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Checks each reply against the page. Returns every line that was sent or received.
fn run_examples(client: &mut Client) -> Vec<Value> {
    let mut runs = HashMap::<String, String>::new();
    let run = |line: &str| {
        if let Some(request) = line.strip_prefix("→ ") {
            let with_runs = runs
                .iter()
                .fold(request.to_owned(), |request, (shown, real)| request.replace(shown, real));
            client.write(format!("{with_runs}\n")).unwrap();
            return serde_json::from_str(&with_runs).unwrap();
        }
        let shown = serde_json::from_str(line.strip_prefix("← ").unwrap()).unwrap();
        let actual = client.next(|_| true).unwrap();
        assert!(
            actual["jsonrpc"] == "2.0" && shows(&shown, &actual, &mut runs),
            "{line}\n{actual}"
        );
        actual
    };
    blocks(PROTOCOL, "jsonrpc").flat_map(str::lines).map(run).collect()
}

#[test]
fn the_protocols_examples_run() {
    assert!(run_examples(&mut Home::serving().connect()).len() > 20);
}

#[test]
fn the_schema_accepts_the_examples_and_their_replies_and_refuses_what_the_daemon_does() {
    let home = Home::serving();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler
        .add_resource("urn:tasklane", serde_json::from_str(&home.ok("schema")).unwrap())
        .unwrap();
    let mut is_valid = |place: &str, value: &Value| {
        let schema = compiler.compile(&format!("urn:tasklane#{place}"), &mut schemas).unwrap();
        schemas.validate(value, schema).is_ok()
    };
    let (mut lines, mut client) = (run_examples(&mut home.connect()), home.connect());
    for (method, params) in [
        ("list.configure", json!({ "list": "demo", "goal": null, "resources": { "db": null } })),
        ("list.get", json!({ "list": "demo" })),
        ("task.get", json!({ "list": "demo", "task": "T1" })),
        ("list.log", json!({ "list": "demo" })),
        ("list.all", json!({})),
    ] {
        lines.push(json!({ "id": 1, "method": method, "params": params }));
        lines.push(json!({ "id": 1, "result": client.ok(method, params) }));
    }
    for (before, line) in lines.iter().zip(&lines[1..]) {
        let place = format!("/$defs/{}.result", before["method"].as_str().unwrap_or_default());
        assert!(
            is_valid("", line) && line.get("result").is_none_or(|result| is_valid(&place, result)),
            "{line}"
        );
    }
    for (method, params) in [
        ("task.add", json!({ "list": "l", "tasks": [{ "titel": "x" }] })),
        ("task.update", json!({ "list": "l", "task": "T1", "colour": null })),
        ("task.fail", json!({ "list": "l" })),
        ("task.get", json!({ "task": "T1" })),
        ("task.list", json!({ "list": "l", "status": ["gone"] })),
        ("task.nap", json!({})),
    ] {
        assert!(!is_valid("", &json!({ "id": 1, "method": method, "params": params })), "{params}");
    }
}

#[test]
fn the_guide_for_agents_can_be_followed() {
    let home = Home::serving();
    home.shell("tasklane add First; tasklane add Second").ok();
    let guide = home.ok("guide");
    let commands =
        guide.split('`').filter(|quoted| quoted.starts_with("tasklane ") && quoted.contains("RUN"));
    let mut checked = 0;
    for command in commands {
        home.ok("reopen T1 --force");
        let run = home.json("claim T1")["run"].take();
        home.shell(&command.replace("ID", "T1").replace("RUN", run.as_str().unwrap())).ok();
        checked += 1;
    }
    assert_eq!(checked, 5);
}

#[test]
fn every_method_is_documented() {
    let rows: Vec<&str> = PROTOCOL.lines().filter_map(|line| line.split('|').nth(1)).collect();
    for method in tasklane_core::protocol::METHODS {
        assert!(rows.iter().any(|row| row.contains(&format!("`{method}`"))), "{method}");
    }
}

#[test]
fn the_guide_can_be_followed() {
    let script: String = blocks(include_str!("../docs/guide.md"), "sh").collect();
    Home::serving().shell(&script).ends(0, "working on Write the migration");
}

#[test]
fn the_page_on_plans_can_be_followed() {
    let script: String = blocks(include_str!("../docs/plans.md"), "sh").collect();
    Home::serving().shell(&script).ends(0, "- [x] [P] Write the model");
}

#[test]
fn each_row_of_the_migration_tables_prints_what_it_says() {
    let (home, page) = (Home::serving(), include_str!("../docs/migrating.md"));
    let (set_up, tables) =
        (blocks(page, "sh").next().unwrap(), page.split("## Faults").next().unwrap());
    let rows = tables.lines().filter(|line| line.starts_with("| ") && !line.contains("| Prints |"));
    let mut checked = 0;
    for (number, row) in rows.enumerate() {
        let cells: Vec<String> =
            row.split(" | ").map(|cell| cell.trim_matches('`').replace("\\|", "|")).collect();
        let script = format!("set -e; {{\n{set_up}}} >/dev/null; set +e; {}", cells[1]);
        let ran = Ran::of(
            home.program("sh").args(["-c", &script]).env("TASKLANE_LIST", format!("row{number}")),
        );
        assert!(
            ran.out.contains(&cells[2]) || ran.err.contains(&cells[2]),
            "{row}\n{}{}",
            ran.out,
            ran.err
        );
        checked += 1;
    }
    assert!(checked > 90, "{checked}");
}

#[test]
fn the_walk_through_ends_with_a_merged_branch() {
    let home = Home::serving();
    let agent = r#"#!/bin/sh
        echo Thinking
        grep -q 'Yes, in English' $TASKLANE_BRIEF || [ $TASKLANE_TASK != T3 ] || exec tasklane hold -m 'In English?'
        echo : > ${TASKLANE_TITLE##* }; tasklane done"#;
    home.write("bin/claude", agent);
    let start = "chmod +x bin/claude; PATH=$PWD/bin:$PATH; unset TASKLANE_LIST; git init -q project; cd project
        git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Start\n";
    let steps: String = blocks(include_str!("../docs/unattended.md"), "sh").collect();
    let out = home.shell(&format!("{start}{steps}git ls-files")).ok();
    assert!(
        out.contains("$ tasklane reopen T3 -m 'YOUR ANSWER'\n")
            && out.ends_with("README.md\ngreet.sh\npart.sh\n"),
        "{out}"
    );
}

#[test]
fn the_runners_example_configuration_is_accepted() {
    let home = Home::serving();
    home.write(
        "state/config.toml",
        blocks(include_str!("../docs/runner-agents.md"), "toml").collect::<String>(),
    );
    home.shell("tasklane add Work --tool Read --review reviewer").ok();
    let shown = home.ok("run --dry-run --agent mine");
    assert!(
        shown.contains("my-agent --prompt-file BRIEF --read-only")
            && shown.contains("'Bash(cargo fmt *)' --model opus"),
        "{shown}"
    );
}

#[test]
fn the_command_reference_is_what_the_binary_prints() {
    let is_current = Home::new().ok("manual") == include_str!("../docs/commands.md");
    assert!(is_current, "run `cargo run -- manual > docs/commands.md`");
}

#[test]
fn the_page_on_the_service_can_be_followed() {
    let script: String = blocks(include_str!("../docs/service.md"), "sh").collect();
    Home::new()
        .shell(&format!("tasklane add Task\n{script}"))
        .ends(0, "Restored 1 list with 1 task");
}

/// The workspace has other binaries, and the README's first command names none.
#[test]
fn cargo_run_runs_tasklane() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&Ran::of(&mut cargo).ok()).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let defaults = packages.iter().filter_map(|package| package["default_run"].as_str());
    assert_eq!(defaults.collect::<Vec<_>>(), ["tasklane"]);
}
