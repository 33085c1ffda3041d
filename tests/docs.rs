//! The examples in the documentation are true.

use std::collections::HashMap;

use crate::support::{Home, Ran, shows};

const PROTOCOL: &str = include_str!("../docs/protocol.md");

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_protocols_examples_run() {
    let home = Home::serving();
    let (mut client, mut runs) = (home.connect(), HashMap::<String, String>::new());
    let mut checked = 0;
    for line in blocks(PROTOCOL, "jsonrpc").flat_map(str::lines) {
        if let Some(request) = line.strip_prefix("→ ") {
            let with_runs = runs
                .iter()
                .fold(request.to_owned(), |request, (shown, real)| request.replace(shown, real));
            client.write(with_runs + "\n").unwrap();
        } else {
            let shown = serde_json::from_str(line.strip_prefix("← ").unwrap()).unwrap();
            let actual = client.next(|_| true).unwrap();
            assert!(
                actual["jsonrpc"] == "2.0" && shows(&shown, &actual, &mut runs),
                "{line}\n{actual}"
            );
            checked += 1;
        }
    }
    assert!(checked > 10);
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
